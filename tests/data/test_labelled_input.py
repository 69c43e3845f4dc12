"""Labelled rows and columns are matched by label or rejected, and masked values are missing."""

import datetime as dt
import pickle
import sqlite3
from collections import deque, namedtuple

import bosky
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from bosky import Model, RandomForestClassifier, RandomForestRegressor, inspection, proximity
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import cross_val_score, train_test_split

ROW_COUNT = 60
INDEXES = {
    "strings": pd.Index([f"row{number}" for number in range(ROW_COUNT)]),
    "named": pd.RangeIndex(ROW_COUNT, name="customer"),
    "dates": pd.date_range("2024-01-01", periods=ROW_COUNT),
    "levels": pd.MultiIndex.from_product([range(6), range(10)], names=["site", "visit"]),
}
COLUMN_LABELS = {
    "strings": ["a", "b", "c"],
    "years": [2023, 2024, 2025],
    "permuted": [2, 0, 1],
    "floats": [400.0, 412.5, 425.0],
    "dates": pd.date_range("2024-01-01", periods=3),
    "tuples": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
}


def make_table(seed=0, index=None, columns=("a", "b", "c")):
    values = np.random.default_rng(seed).normal(size=(ROW_COUNT, 3))
    X = pd.DataFrame(values, index, columns)
    return X, pd.Series(values @ [5.0, -2.0, 0.5], index)


def make_forest(**parameters):
    return RandomForestRegressor(10, random_state=0, **parameters)


def shuffle_rows(values, seed=0):
    return values.sample(frac=1, random_state=seed)


def assert_same_model(actual, expected):
    assert actual.model_.to_bytes() == expected.model_.to_bytes()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_fit_and_score_are_invariant_to_labelled_row_order(index, seed):
    X, y = make_table(seed, index)
    weights = pd.Series(np.linspace(1, 3, ROW_COUNT), index)
    groups = pd.Series(np.arange(ROW_COUNT) // 2, index)
    shuffled = [
        shuffle_rows(series, seed + offset) for offset, series in enumerate((y, weights, groups))
    ]
    expected = make_forest().fit(X, y.to_numpy(), weights.to_numpy(), groups.to_numpy())
    assert_same_model(make_forest().fit(X, *shuffled), expected)
    assert expected.score(X, *shuffled[:2]) == expected.score(X, y.to_numpy(), weights.to_numpy())
    isolation = bosky.IsolationForest(n_estimators=3, random_state=0)
    assert_array_equal(
        isolation.fit(X, y.iloc[:2], shuffled[1]).score_samples(X),
        isolation.fit(X, None, weights.to_numpy()).score_samples(X),
    )


def test_index_levels_are_matched_by_name():
    X, y = make_table(index=INDEXES["levels"])
    assert_same_model(make_forest().fit(X, shuffle_rows(y.swaplevel())), make_forest().fit(X, y))


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_ambiguous_or_unmatched_rows_are_rejected(name):
    X, y = make_table()
    labels, values = INDEXES["strings"], y.abs()
    for table, argument, message in [
        (X, shuffle_rows(values), "ambiguous"),
        (shuffle_rows(X), values, "ambiguous"),
        (shuffle_rows(X, 1), shuffle_rows(values, 2), "ambiguous"),
        (X.set_axis(labels), values.set_axis(labels + "x"), "lacks the label 'row0'"),
        (X.set_axis(labels.str[:4]), shuffle_rows(values.set_axis(labels.str[:4])), "duplicate"),
    ]:
        with pytest.raises(ValueError, match=f"X and {name} .*{message}"):
            make_forest().fit(table, **{"y": y.to_numpy(), name: argument})


def test_reset_index_and_shuffled_index_are_paired_by_position():
    X, _, y, _ = train_test_split(*make_table(), random_state=0)
    X = X.reset_index(drop=True)
    assert_same_model(make_forest().fit(X, y), make_forest().fit(X, y.to_numpy()))
    with pytest.warns(UserWarning, match="paired by position"):
        scores = cross_val_score(make_forest(), X, y, cv=3)
    assert_array_equal(scores, cross_val_score(make_forest(), X, y.to_numpy(), cv=3))


@pytest.mark.parametrize("index", [None, INDEXES["strings"]])
def test_dict_of_series_is_aligned_like_dataframe(index):
    X, y = make_table(index=index)
    columns = {"a": shuffle_rows(X.a, 1), "b": shuffle_rows(X.b, 2).iloc[5:], "c": X.c}
    expected = make_forest().fit(pd.DataFrame(columns), y)
    assert_same_model(make_forest().fit(columns, y), expected)
    assert_array_equal(expected.predict(columns), expected.predict(pd.DataFrame(columns)))


def make_sqlite_rows(frame):
    connection = sqlite3.connect(":memory:")
    frame.to_sql("rows", connection, index=False)
    connection.row_factory = sqlite3.Row
    rows = connection.execute("select * from rows").fetchall()
    connection.close()
    return rows


CONTAINERS = {
    "frame": lambda frame: frame,
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "records": lambda frame: frame.to_dict("records"),
    "columns": lambda frame: frame.to_dict("list"),
    "data_array": xr.DataArray,
}
STRING_CONTAINERS = {
    "named_tuples": lambda frame: list(frame.itertuples(index=False)),
    "structured_rows": lambda frame: list(frame.to_records(index=False)),
    "data_array_rows": lambda frame: list(xr.DataArray(frame)),
    "dataset": lambda frame: frame.to_xarray(),
    "sqlite": make_sqlite_rows,
}


@pytest.mark.parametrize(
    ("labels", "container"),
    [(labels, container) for labels in COLUMN_LABELS for container in CONTAINERS]
    + [("strings", container) for container in STRING_CONTAINERS],
)
def test_permuted_labelled_columns_are_reordered_or_rejected(labels, container):
    convert = (CONTAINERS | STRING_CONTAINERS)[container]
    X, y = make_table(columns=COLUMN_LABELS[labels])
    expected = make_forest().fit(X.to_numpy(), y).predict(X.to_numpy())
    forest = pickle.loads(pickle.dumps(make_forest().fit(convert(X), y)))
    model = Model.from_bytes(forest.model_.to_bytes())
    assert_array_equal(forest.predict(convert(X)), expected)
    for order in ([1, 0, 2], [1, 2, 0], [2, 1, 0]):
        permuted = convert(X.iloc[:, order])
        assert_array_equal(model.predict(permuted), expected)
        if container == "records":
            assert_array_equal(forest.predict(permuted), expected)
        else:
            with pytest.raises(ValueError, match="same order"):
                forest.predict(permuted)


def test_each_labelled_row_is_read_by_its_own_labels():
    X, y = make_table()
    model = make_forest().fit(X, y).model_
    reversed_row = namedtuple("Row", "c b a")(*X.iloc[1, ::-1])
    assert_array_equal(model.predict([X.iloc[0], reversed_row]), model.predict(X[:2]))
    for other in (X.iloc[1].rename({"a": "z"}), X.iloc[1].tolist()):
        with pytest.raises(ValueError, match="Row 1 of X has the labels"):
            model.predict([X.iloc[0], other])


def test_default_column_labels_are_not_names():
    X, y = make_table(columns=None)
    forest = make_forest().fit(X, y)
    assert forest.model_.columns is None
    for predictor in (forest, forest.model_):
        with pytest.raises(ValueError, match="permutation of 0 to 2"):
            predictor.predict(X[[1, 0, 2]])
    named = make_forest().fit(X.set_axis([2023, 2024, 2025], axis=1), y).model_
    assert_array_equal(named.predict(X), forest.predict(X))
    with pytest.raises(ValueError, match="lacks columns"):
        named.predict(X.set_axis([2024, 2025, 2026], axis=1))


def test_xarray_rows_are_paired_by_their_coordinate():
    X, y = make_table(index=INDEXES["named"])
    expected = make_forest().fit(X, y)
    for table in (xr.DataArray(X), X.to_xarray()):
        assert_same_model(make_forest().fit(table, xr.DataArray(shuffle_rows(y))), expected)


def test_series_parameters_are_matched_to_columns_by_name():
    X, y = make_table()
    X["c"] = X.c.round()
    directions = pd.Series({"c": 0, "b": -1, "a": 1})
    is_categorical = pd.Series({"c": True, "b": False, "a": False})
    assert_same_model(
        make_forest(monotonic_cst=directions, categorical_features=is_categorical).fit(X, y),
        make_forest(monotonic_cst=[1, -1, 0], categorical_features=[2]).fit(X, y),
    )
    with pytest.raises(ValueError, match="index of monotonic_cst"):
        make_forest(monotonic_cst=directions.rename({"a": "z"})).fit(X, y)


@pytest.mark.parametrize("convert", [lambda array: array, list], ids=["array", "rows"])
def test_masked_values_are_missing(convert):
    X, y = make_table()
    masked = np.ma.masked_greater(X.to_numpy(), 1)
    missing = masked.filled(np.nan)
    assert_same_model(make_forest().fit(convert(masked), y), make_forest().fit(missing, y))
    selector = bosky.ForestSelector(RandomForestRegressor(30), random_state=0).fit(missing, y)
    selected = selector.transform(convert(masked))
    assert_array_equal(np.ma.filled(selected, np.nan).astype(float), selector.transform(missing))
    forest = make_forest().fit(X, y)
    for method in (forest.fit, forest.score):
        with pytest.raises(ValueError, match=r"masked|NaN"):
            method(X, convert(np.ma.masked_greater(y.to_numpy(), 1)))


@pytest.mark.parametrize("container", CONTAINERS | STRING_CONTAINERS)
def test_selector_accepts_every_labelled_container(container):
    convert = (CONTAINERS | STRING_CONTAINERS)[container]
    X, y = make_table(columns=[7, 8, 9] if container in CONTAINERS else ["a", "b", "c"])
    selector = bosky.ForestSelector(RandomForestRegressor(30), random_state=0)
    selected = selector.fit_transform(convert(X), y)
    expected = X.to_numpy()[:, selector.support_]
    assert_array_equal(
        make_forest().fit(selected, y).predict(selected),
        make_forest().fit(expected, y).predict(expected),
    )


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut([1, 1, 5, 9], [0, 3, 6, 10]),
        pd.Series(pd.cut([1, 1, 5, 9], 3)),
        [dt.date(2024, 1, day) for day in (1, 1, 2, 3)],
        np.array([1, 1, 2, 3], object),
        np.array([[0, 2], [0, 2], [1, 1], [2, 1]]),
    ],
)
def test_score_accepts_same_label_types_as_fit(labels):
    tree = bosky.DecisionTreeClassifier().fit([[1], [1], [5], [9]], labels)
    assert tree.score([[1], [5], [5], [9]], labels) == 0.75
    assert tree.score([[1], [5], [5], [9]], labels, sample_weight=[1, 2, 1, 1]) == 0.6


def test_score_rejects_labels_of_another_type():
    with pytest.raises(ValueError, match="label type"):
        bosky.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).score([[0], [1]], ["0", "1"])


ORDERED_TARGETS = {
    "categorical": lambda codes, names: pd.Categorical.from_codes(codes, names, ordered=True),
    "series": lambda *parts: pd.Series(ORDERED_TARGETS["categorical"](*parts)),
    "frame": lambda *parts: ORDERED_TARGETS["series"](*parts).to_frame(),
    "enum": lambda codes, names: pl.Series(np.take(names, codes), dtype=pl.Enum(names)),
    "arrow": lambda codes, names: pa.DictionaryArray.from_arrays(codes, names, ordered=True),
}


@pytest.mark.parametrize("names", [["low", "high"], ["a", "b"]])
@pytest.mark.parametrize("make_target", ORDERED_TARGETS.values(), ids=ORDERED_TARGETS)
def test_monotonic_constraints_follow_the_declared_order_of_classes(make_target, names):
    X = np.linspace(0, 1, ROW_COUNT)[:, np.newaxis]
    codes = (X[:, 0] > 0.5).astype(np.int8)
    tree = bosky.DecisionTreeClassifier(monotonic_cst=[1]).fit(X, make_target(codes, names))
    assert_array_equal(tree.predict(X), np.take(names, codes))
    assert tree.classes_.tolist() == sorted(names)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("parameters", [{}, {"class_weight": "balanced"}, {"voting": "hard"}])
def test_renaming_classes_only_permutes_the_probabilities(parameters, seed):
    X, y = make_table(seed)
    codes = np.digitize(y, [-2, 3])
    names = np.array(["ant", "bee", "cat"])[[[2, 0, 1], [1, 0, 2]][seed % 2]]
    forest = RandomForestClassifier(10, random_state=seed, **parameters)
    queries, _ = make_table(seed + 10)
    expected = forest.fit(X, codes).predict_proba(queries)
    actual = forest.fit(X, names[codes]).predict_proba(queries)
    assert_allclose(actual[:, np.searchsorted(forest.classes_, names)], expected, atol=1e-12)


TOOLS = {
    "oob_curve": lambda *args, **kwargs: inspection.oob_curve(*args, **kwargs).error,
    "permutation_importance": lambda *args, **kwargs: (
        inspection.permutation_importance(*args, **kwargs).values
    ),
    "partial_dependence": lambda forest, X, y, sample_weight: (
        inspection.partial_dependence(forest, X, "a", sample_weight=sample_weight).average
    ),
    "select_features": lambda *args, **kwargs: inspection.select_features(*args, **kwargs).columns,
    "tune": lambda *args, **kwargs: bosky.tune(*args, **kwargs).feature_importances_,
    "outlier_scores": proximity.outlier_scores,
    "prototypes": lambda forest, X, y, sample_weight: proximity.prototypes(forest, X, y)[True],
}


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_tools_pair_labelled_rows(tool):
    X, signal = make_table(index=INDEXES["strings"])
    y, weights = signal > 0, 1 + X.b.abs() / 4
    forest = RandomForestClassifier(30, random_state=0).fit(X, y, weights)
    assert_array_equal(
        tool(forest, X, shuffle_rows(y, 1), sample_weight=shuffle_rows(weights, 2)),
        tool(forest, X, y.to_numpy(), sample_weight=weights.to_numpy()),
    )


@pytest.mark.parametrize("container", ["series", "data_array", "named_tuples"])
def test_imputer_checks_column_order(container):
    convert = (CONTAINERS | STRING_CONTAINERS)[container]
    X, _ = make_table()
    X = X.mask(X > 1)
    imputer = bosky.ForestImputer(n_estimators=3, max_iter=1, random_state=0).fit(X)
    assert_array_equal(imputer.transform(convert(X)), imputer.transform(X))
    with pytest.raises(ValueError, match="same order"):
        imputer.transform(convert(X[["b", "a", "c"]]))


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, xr.DataArray])
def test_labelled_outputs_are_matched_by_name(convert):
    X, y = make_table()
    targets = pd.DataFrame({"first": y, "second": 100 * X.c})
    ordered, swapped = convert(targets), convert(targets[["second", "first"]])
    forest, expected = (make_forest(warm_start=True).fit(X, ordered) for _ in range(2))
    assert forest.score(X, swapped) == forest.score(X, ordered)
    assert_array_equal(*(inspection.oob_curve(forest, X, y).error for y in (swapped, ordered)))
    with pytest.raises(ValueError, match="columns of y"):
        forest.score(X, convert(targets.rename(columns={"first": "third"})))
    assert_same_model(
        forest.set_params(n_estimators=12).fit(X, swapped),
        expected.set_params(n_estimators=12).fit(X, ordered),
    )


def test_any_nonzero_byte_of_a_boolean_target_is_true():
    y = np.uint8([0, 1, 255, 0]).view(bool)
    tree = bosky.DecisionTreeClassifier().fit([[0], [1], [2], [3]], y)
    assert tree.predict([[0], [1], [2]]).tolist() == [False, True, True]


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_labelled_arguments_are_paired_with_each_other_if_x_has_no_index(index):
    X, y = make_table(index=index)
    weights = pd.Series(np.linspace(1, 9, ROW_COUNT), index)
    expected = make_forest().fit(X.to_numpy(), y, weights)
    assert_same_model(make_forest().fit(X.to_numpy(), y, shuffle_rows(weights)), expected)
    y, weights = y.reset_index(drop=True), weights.reset_index(drop=True)
    with pytest.raises(ValueError, match="indexes of y and sample_weight"):
        make_forest().fit(X.to_numpy(), y, shuffle_rows(weights))


@pytest.mark.parametrize("index_name", ["strings", "dates", "levels"])
def test_names_of_series_rows_are_row_labels(index_name):
    X, y = make_table(index=INDEXES[index_name])
    rows = [row for _, row in X.iterrows()]
    assert_same_model(make_forest().fit(rows, shuffle_rows(y)), make_forest().fit(X, y))


def test_dict_of_dask_series_is_paired_by_index():
    X, y = make_table()
    frame = dd.from_pandas(shuffle_rows(X), npartitions=2)
    columns = {name: frame[name] for name in X}
    assert_same_model(make_forest().fit(columns, shuffle_rows(y)), make_forest().fit(X, y))
    with pytest.raises(ValueError, match="Dask may have reordered"):
        make_forest().fit(columns, shuffle_rows(y).to_numpy())


@pytest.mark.parametrize(
    "convert",
    [lambda X: deque(X.itertuples(index=False)), lambda X: pl.from_pandas(X).to_struct()],
    ids=["deque", "struct"],
)
def test_fields_of_other_row_containers_are_matched_by_name(convert):
    X, y = make_table()
    model = make_forest().fit(X, y).model_
    assert_array_equal(model.predict(convert(X.iloc[:, ::-1])), model.predict(X))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "transformer",
    [
        bosky.ForestImputer(n_estimators=2),
        bosky.ForestSelector(make_forest()),
        bosky.RandomTreesEmbedding(2),
        SelectFromModel(make_forest()),
    ],
    ids=type,
)
def test_nonstring_labels_are_not_feature_names(transformer):
    X, y = make_table(columns=[2023, 2024, 2025])
    columns = make_column_transformer((transformer, [1, 2])).fit(X, y)
    assert len(columns.get_feature_names_out()) == columns.transform(X).shape[1]
    fitted = pickle.loads(pickle.dumps(columns.transformers_[0][1]))
    assert not hasattr(fitted, "feature_names_in_")
    fitted.transform(X.to_numpy()[:, 1:])


def test_merge_rejects_other_output_names():
    X, y = make_table()
    outputs = pd.DataFrame({"low": y, "high": y + 9})
    forests = [make_forest().fit(X, outputs), make_forest().fit(X, outputs[["high", "low"]])]
    with pytest.raises(ValueError, match="columns of y"):
        bosky.merge(forests)
