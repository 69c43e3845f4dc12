"""ForestImputer imputes missing values accurately, and preserves all other values and types."""

import datetime as dt
import io
import pickle
from decimal import Decimal
from zoneinfo import ZoneInfo

import bosky
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from bosky import _core
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

NOON = dt.datetime(2020, 6, 1, 12, tzinfo=dt.UTC)
# There are two distinct rows, so the other columns determine each value.
COLUMNS = {
    "float": pa.array([0.5, 8.25], pa.float32()),
    "integer": pa.array([2**60 + 1, 2**60 + 4]),
    "small": pa.array([1, 7], pa.int8()),
    "flag": pa.array([True, False]),
    "word": pa.array(["cat", "a longer word"]),
    "level": pa.array(["low", "high"]).cast(pa.dictionary(pa.int8(), pa.string())),
    "time": pa.array([NOON, NOON + dt.timedelta(200)], pa.timestamp("us", "Europe/Paris")),
    "date": pa.array([dt.date(1999, 1, 1), dt.date(2001, 1, 1)]),
    "span": pa.array([dt.timedelta(1), dt.timedelta(seconds=5)]),
    "money": pa.array([Decimal("1.10"), Decimal("20.05")]),
}


def make_imputer(**params):
    return bosky.ForestImputer(**{"n_estimators": 20, "random_state": 0} | params)


def make_arrow_table(has_missing):
    rows = np.arange(80)
    return pa.table(
        {
            name: values.take(pa.array(rows % 2, mask=has_missing & (rows // 2 == column)))
            for column, (name, values) in enumerate(COLUMNS.items())
        }
    )


def mask_random_values(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)


@parametrize_with_checks([make_imputer(n_estimators=3)])
def test_imputer_passes_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.to_batches()[0],
        pl.from_arrow,
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
        lambda table: (
            table.to_pandas(
                types_mapper={pa.int64(): pd.Int64Dtype(), pa.int8(): pd.Int8Dtype()}.get
            )
            .astype({"flag": "boolean"})
            .set_axis([3] * 80)
        ),
    ],
    ids=["arrow", "batch", "polars", "pandas-arrow", "pandas"],
)
def test_frames_are_imputed_and_keep_their_dtypes(convert):
    incomplete, complete = (
        convert(make_arrow_table(has_missing=True)),
        convert(make_arrow_table(has_missing=False)),
    )
    imputed = make_imputer().fit_transform(incomplete)
    assert type(imputed) is type(complete)
    assert incomplete.equals(convert(make_arrow_table(has_missing=True)))
    if isinstance(complete, pd.DataFrame):
        assert imputed.dtypes.equals(complete.dtypes)
        pd.testing.assert_frame_equal(imputed.astype(object), complete.astype(object))
    else:
        assert imputed.schema == complete.schema
        assert pa.table(imputed).to_pylist() == pa.table(complete).to_pylist()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_transform_accepts_an_all_missing_column_and_unseen_levels(frame):
    fitted = make_imputer().fit(frame({"pet": ["cat", "dog"] * 20, "kilos": [4.0, 30.0] * 20}))

    def impute_columns(**columns):
        return pa.table(fitted.transform(frame(columns))).to_pydict()

    assert impute_columns(pet=[None], kilos=[29.0]) == {"pet": ["dog"], "kilos": [29.0]}
    assert impute_columns(pet=["cat"], kilos=[None]) == {"pet": ["cat"], "kilos": [4.0]}
    assert impute_columns(pet=["emu", None], kilos=[30.0, 4.0])["pet"] == ["emu", "cat"]


def test_object_and_numeric_levels_are_imputed():
    bands = pd.cut(np.arange(40) % 2, [-1, 0, 1])
    frame = pd.DataFrame({"band": bands, "x": np.arange(40) % 2})
    incomplete = frame.assign(band=frame["band"].mask(frame.index < 2))
    pd.testing.assert_frame_equal(make_imputer().fit_transform(incomplete), frame)
    codes = np.array([[10, 0], [30, 0], [10, 0], [np.nan, 0]])
    assert make_imputer(categorical_features=[0]).fit_transform(codes)[3, 0] == 10
    rows = [["cat", 4], ["dog", 30]] * 20
    assert make_imputer().fit(rows).transform([[None, 30]]).tolist() == [["dog", 30]]


def test_imputation_is_invariant_to_batch_pickling_threads_and_scale():
    X = mask_random_values(load_wine().data[:, :6])
    fitted = make_imputer(n_jobs=1).fit(X)
    imputed = fitted.transform(X)
    assert_array_equal(imputed[~np.isnan(X)], X[~np.isnan(X)])
    assert np.isfinite(imputed).all()
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).transform(X[5:9]), imputed[5:9])
    assert_array_equal(make_imputer(n_jobs=3).fit_transform(X), imputed)
    assert_array_equal(make_imputer().fit_transform(X * 2.0**-40), imputed * 2.0**-40)


def test_columns_without_a_forest_get_their_mean():
    X = np.array([[1, 5], [2, 5], [6, np.nan]])
    assert_allclose(make_imputer(skip_complete=True).fit(X).transform([[np.nan, np.nan]]), [[3, 5]])
    assert_allclose(make_imputer().fit_transform([[0.1], [np.nan], [0.2]]), [[0.1], [0.15], [0.2]])


@pytest.mark.parametrize("is_missing_in_fit", [True, False])
@pytest.mark.parametrize(("link", "noise_count"), [(np.positive, 0), (np.square, 3)])
def test_correlated_columns_missing_together_are_imputed(link, noise_count, is_missing_in_fit):
    rng = np.random.default_rng(0)
    predictors = rng.uniform(-1.7, 1.7, size=(1000, 1 + noise_count))
    latent = link(predictors[:, :1]) + rng.normal(0, 0.3, size=(1000, 1))
    complete = np.c_[latent + rng.normal(0, 0.05, size=(1000, 6)), predictors]
    X = complete.copy()
    X[:300, :6] = np.nan
    errors = (make_imputer().fit(X if is_missing_in_fit else X[300:]).transform(X) - complete)[
        :300, :6
    ]
    # The noise alone gives 0.30, and the column means about 0.95.
    assert np.sqrt(np.mean(errors**2)) < 0.42


def test_duplicate_categorical_columns_missing_together_are_imputed():
    x = np.random.default_rng(0).uniform(size=600)
    labels = np.array(["a", "b", "c"])[(3 * x).astype(int)]
    X = pd.DataFrame(dict.fromkeys("pqrs", np.where(np.arange(600) < 150, None, labels)) | {"x": x})
    assert (make_imputer().fit_transform(X)["p"][:150] == labels[:150]).mean() > 0.95


def test_integers_stored_as_floats_are_imputed_with_integers():
    rng = np.random.default_rng(0)
    columns = {"flag": rng.integers(2, size=300), "code": rng.choice([1, 2, 5], 300)}
    complete = pd.DataFrame(columns | {"count": rng.integers(1000, size=300), "x": rng.random(300)})
    X = pd.read_csv(
        io.StringIO(complete.mask(rng.random(complete.shape) < 0.1).to_csv(index=False))
    )
    imputed = make_imputer().fit_transform(X)
    assert imputed.dtypes.equals(X.dtypes)
    assert (set(imputed["flag"]), set(imputed["code"])) == ({0, 1}, {1, 2, 5})
    assert (imputed["count"] % 1 == 0).all()


def test_cross_validation_accepts_a_column_that_is_empty_in_one_fold():
    X = np.random.default_rng(0).normal(size=(90, 3))
    X[20:, 2] = np.nan
    pipeline = make_pipeline(make_imputer(), LinearRegression())
    assert cross_val_score(pipeline, X, X[:, 0], cv=3, error_score="raise").min() > 0.99


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(("value", "expected"), [(1.5, 0), ("text", None), (NOON, None)])
def test_column_empty_in_training_accepts_any_type(frame, value, expected):
    fitted = make_imputer().fit(frame({"x": [1.0, 2.0, 3.0], "empty": [None] * 3}))
    imputed = fitted.transform(frame({"x": [1.0, None], "empty": [value, None]}))
    assert pa.table(imputed).to_pydict() == {"x": [1, 2], "empty": [value, expected]}


DISTINCT_VALUES = {
    "integer": lambda count: 1000 + count,
    "large integer": lambda count: 2**62 + count,
    "decimal": lambda count: Decimal(count) / 100,
    "date": lambda count: dt.date(2000, 1, 1) + dt.timedelta(count),
    "datetime": lambda count: dt.datetime(2000, 1, 1) + dt.timedelta(hours=count),
    "zoned": lambda count: (NOON + dt.timedelta(count)).astimezone(ZoneInfo("Europe/Paris")),
    "ISO date": lambda count: str(dt.date(2000, 1, 1) + dt.timedelta(count)),
    "ISO time": lambda count: str(dt.datetime(2000, 1, 1) + dt.timedelta(hours=count)),
    "time": lambda count: dt.time(count // 60, count % 60),
    "duration": lambda count: dt.timedelta(minutes=count),
    "numpy time": lambda count: np.datetime64("2000-01-01") + count,
    "pandas time": lambda count: pd.Timestamp("2000-01-01") + pd.Timedelta(count),
    "period": lambda count: pd.Period("2000-01", "M") + count,
}


@pytest.mark.parametrize("dtype", [object, None])
@pytest.mark.parametrize("name", DISTINCT_VALUES)
def test_a_column_of_distinct_values_is_imputed_in_its_own_type(name, dtype):
    counts = np.random.default_rng(0).permutation(500).tolist()
    make_value = DISTINCT_VALUES[name]
    values = [None if row < 20 else make_value(count) for row, count in enumerate(counts)]
    dtype = dtype or ("Int64" if "integer" in name else None)
    X = pd.DataFrame({"value": pd.Series(values, dtype=dtype), "count": counts})
    imputed = make_imputer().fit_transform(X)["value"]
    for actual, count in zip(imputed[:20], counts, strict=False):
        assert type(actual) is type(imputed[20])
        assert actual in [make_value(other) for other in range(max(count - 9, 0), count + 10)]


@pytest.mark.parametrize("name", DISTINCT_VALUES)
def test_the_pickle_does_not_grow_with_a_columns_distinct_values(name):
    sizes = []
    for row_count in (100, 1400):
        values = pd.Series(map(DISTINCT_VALUES[name], range(row_count)), dtype=object)
        X = pd.DataFrame({"value": values, "x": np.arange(row_count)})
        sizes.append(len(pickle.dumps(make_imputer(n_estimators=1, max_depth=1).fit(X))))
    assert sizes[1] < sizes[0] + 200


def test_identifiers_pass_through_and_are_not_stored():
    emails = [None, *(f"marker{row}@example.com" for row in range(99))]
    X = pd.DataFrame({"email": emails, "x": mask_random_values(np.arange(100.0))})
    fitted = make_imputer().fit(X)
    imputed = fitted.transform(X)
    pd.testing.assert_series_equal(imputed["email"], X["email"])
    assert imputed["x"].notna().all()
    assert b"marker" not in pickle.dumps(fitted)


def test_no_leaf_holds_a_training_value():
    X = mask_random_values(np.random.default_rng(0).normal(size=(300, 3)))
    _, forests, _, initial_forests = make_imputer().fit(X)._imputer
    for column, forest in forests + initial_forests:
        for tree in range(forest.tree_count):
            assert not np.isin(_core.compute_node_values(forest, tree), X[:, column]).any()


def test_invalid_input_is_rejected():
    with pytest.raises(ValueError, match="infinity, in column 1"):
        make_imputer().fit([[0, 1], [1, 2]]).transform([[0, np.inf]])
    with pytest.raises(TypeError, match="Sparse"):
        make_imputer().fit(scipy.sparse.eye_array(3))
    with pytest.raises(ValueError, match="min_samples_leaf"):
        make_imputer(min_samples_leaf=0).fit([[1], [2]])


def test_categorical_error_is_lower_than_mode_imputation(shared_data):
    X, _ = shared_data("votes")
    is_hidden = (np.random.default_rng(0).random(X.shape) < 0.1) & X.notna().to_numpy()
    incomplete = X.mask(is_hidden)
    by_forest, by_mode = (
        make_imputer().fit_transform(incomplete),
        incomplete.fillna(incomplete.mode().iloc[0]),
    )
    errors = [(imputed != X).to_numpy()[is_hidden].mean() for imputed in (by_forest, by_mode)]
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_error_is_at_most_that_of_iterative_imputer():
    X = load_wine().data
    peer = IterativeImputer(RandomForestRegressor(random_state=0), max_iter=5)
    actual_error, peer_error = (
        np.mean(((imputer.fit_transform(mask_random_values(X)) - X) / X.std(axis=0)) ** 2)
        for imputer in (bosky.ForestImputer(random_state=0), peer)
    )
    assert actual_error <= peer_error
