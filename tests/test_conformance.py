"""One saved model and one row give the same plain prediction from every interface.

The expected values are the fitted estimator's. An export must give them too, or be rejected.
"""

import pickle
import subprocess

import bosky
import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from bosky._cli.commands import main
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from support.native_programs import build_programs

SIZES = ["small", "medium", "large", "huge"]
NUMERIC_COLUMNS = ["number", "count"]


def make_frame(row_count, seed, towns=("Oslo", "São Paulo", "Pune")):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            # Exact in float32, which scikit-learn rounds its input to.
            "number": rng.integers(-400, 400, row_count) / 8,
            "count": rng.integers(10, size=row_count).astype(float),
            "town": rng.choice(towns, row_count),
            "code": pd.Categorical(rng.integers(1, 6, row_count)),
            "size": pd.Categorical(rng.choice(SIZES[:3], row_count), SIZES, ordered=True),
            "day": pd.to_datetime(rng.integers(19_000, 19_400, row_count), unit="D"),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05)


def make_target(frame):
    ranks = frame.astype({"code": float}).rank(pct=True).fillna(1.2)
    return ranks.sum(axis=1).to_numpy()


X = make_frame(300, seed=0)
NUMBERS = make_target(X)
LABELS = np.array(["low", "middle", "high"])[np.digitize(NUMBERS, [2.8, 3.6])]
OTHER_X = make_frame(300, seed=1, towns=("Oslo", "Lima", "Cork"))
OTHER_LABELS = np.where(make_target(OTHER_X) > 3.6, "top", "low")

# Known levels, levels in another case or with outer spaces, unseen levels and missing values.
QUERIES = make_frame(60, seed=2, towns=("Oslo", "São Paulo", "Lima", " PUNE", "oslo ", "Graz"))
QUERIES.loc[0, "size"] = "huge"

# An odd tree count and unequal leaves make exact ties between classes unlikely.
SMALL = {"n_estimators": 7, "min_samples_leaf": 4, "random_state": 0}


def fit_warm_start(columns):
    forest = bosky.RandomForestClassifier(**SMALL, warm_start=True).fit(X[columns], LABELS)
    return forest.set_params(n_estimators=13).fit(OTHER_X[columns], OTHER_LABELS)


def fit_merged(columns):
    first = bosky.RandomForestClassifier(**SMALL).fit(X[columns], LABELS)
    second = bosky.RandomForestClassifier(6, random_state=1).fit(OTHER_X[columns], OTHER_LABELS)
    return bosky.merge([first, second])


ESTIMATORS = {
    "classifier": (bosky.RandomForestClassifier(**SMALL), LABELS),
    "binary": (bosky.ExtraTreesClassifier(**SMALL, class_weight="balanced"), LABELS == "low"),
    "hard_voting": (bosky.RandomForestClassifier(**SMALL, voting="hard"), NUMBERS > 3),
    "two_classifications": (
        bosky.RandomForestClassifier(**SMALL),
        np.column_stack([NUMBERS.round(), NUMBERS > 3]).astype(int),
    ),
    "regressor": (bosky.RandomForestRegressor(**SMALL), NUMBERS),
    "two_regressions": (bosky.ExtraTreesRegressor(**SMALL), np.c_[NUMBERS, NUMBERS**2]),
    "median_tree": (bosky.DecisionTreeRegressor(criterion="absolute_error"), NUMBERS),
    "poisson": (bosky.RandomForestRegressor(**SMALL, criterion="poisson"), NUMBERS),
    "quantile": (bosky.RandomForestQuantileRegressor(**SMALL, default_quantiles=0.95), NUMBERS),
    "quantile_mean": (
        bosky.RandomForestQuantileRegressor(**SMALL, default_quantiles="mean"),
        NUMBERS,
    ),
    "two_quantiles": (
        bosky.RandomForestQuantileRegressor(**SMALL, default_quantiles=[0.9, 0.1]),
        NUMBERS,
    ),
    "isolation": (bosky.IsolationForest(n_estimators=7, contamination=0.2, random_state=0), None),
}
COMBINED = {"warm_start": fit_warm_start, "merged": fit_merged}


class Case:
    """A fitted forest, its file, and the rows that every interface is given."""

    def __init__(self, kind, columns, output_directory):
        if kind in COMBINED:
            self.forest = COMBINED[kind](columns)
        else:
            estimator, y = ESTIMATORS[kind]
            self.forest = pickle.loads(pickle.dumps(estimator)).fit(X[columns], y)
        self.path = output_directory / f"{kind}-{len(columns)}.bosky"
        self.forest.save(self.path)
        self.model, self.queries = bosky.load(self.path), QUERIES[columns]
        self.expected = self.forest.predict(self.queries)
        self.is_numeric = columns == NUMERIC_COLUMNS
        self.predicts_quantiles = kind in ("quantile", "two_quantiles")

    def assert_matches(self, actual, *, rtol=0):
        actual = np.asarray(actual).reshape(self.expected.shape).astype(self.expected.dtype)
        if self.model.task == "regression":
            assert_allclose(actual, self.expected, rtol=rtol)
        else:
            assert_array_equal(actual, self.expected)


@pytest.fixture(
    scope="module",
    params=[(kind, columns) for kind in ESTIMATORS | COMBINED for columns in ("numeric", "mixed")],
    ids="-".join,
)
def case(request, tmp_path_factory):
    kind, columns = request.param
    columns = NUMERIC_COLUMNS if columns == "numeric" else list(X)
    return Case(kind, columns, tmp_path_factory.mktemp("models"))


def test_model(case):
    case.assert_matches(case.model.predict(case.queries))
    case.assert_matches(case.model.predict(case.queries.iloc[:, ::-1]))


def test_single_records(case):
    case.assert_matches([case.model.predict(row)[0] for row in case.queries.to_dict("records")])


def test_pickle(case):
    case.assert_matches(pickle.loads(pickle.dumps(case.forest)).predict(case.queries))


def test_dask(case):
    predictions = bosky.dask.predict(case.model, dd.from_pandas(case.queries, npartitions=3))
    case.assert_matches(predictions.compute(scheduler="synchronous"))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_command(case, suffix, tmp_path):
    input_path, output_path = tmp_path / f"rows.{suffix}", tmp_path / "predictions.parquet"
    getattr(case.queries, f"to_{suffix}")(input_path, index=False)
    arguments = ["predict", case.path, input_path, "-o", output_path]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    case.assert_matches(pd.read_parquet(output_path).filter(like="prediction"))


@pytest.mark.parametrize("program", ["rust", "c-static", "c-shared"])
def test_native_program(case, program):
    rows = case.queries.copy()
    if "day" in rows:
        nanoseconds = rows["day"].astype("M8[ns]").to_numpy().astype(np.int64)
        rows["day"] = pd.array(nanoseconds, dtype="Int64")
        rows.loc[case.queries["day"].isna(), "day"] = None
    text = rows.to_csv(sep="\t", index=False)
    command = [build_programs()[program], case.path]
    lines = subprocess.check_output(command, input=text, encoding="utf-8").splitlines()
    # These interfaces return the probabilities or the score from which the label follows.
    if case.model.task == "classification":
        probabilities = case.forest.predict_proba(case.queries)
        expected = np.hstack(probabilities) if case.model.n_outputs > 1 else probabilities
    elif case.model.task == "isolation":
        expected = case.forest.score_samples(case.queries)
    else:
        expected = case.expected
    assert_array_equal(np.loadtxt(lines, ndmin=2), expected.reshape(len(rows), -1))


def convert_to_onnx_input(column):
    if column.dtype.kind == "M":
        return column.to_numpy("M8[us]").astype(np.int64)
    if column.name in ("town", "size"):
        return column.astype(object).fillna("").to_numpy(object)
    return column.astype(float).to_numpy()


def test_onnx(case):
    if case.predicts_quantiles:
        with pytest.raises(ValueError, match="quantiles"):
            case.model.to_onnx()
        return
    session = onnxruntime.InferenceSession(case.model.to_onnx().SerializeToString())
    inputs = {name: convert_to_onnx_input(column) for name, column in case.queries.items()}
    names = [output.name for output in session.get_outputs()]
    outputs = session.run(
        [name for name in names if name.startswith(("label", "value"))],
        {"X": case.queries.to_numpy()} if case.is_numeric else inputs,
    )
    case.assert_matches(np.column_stack(outputs), rtol=1e-13)


def test_sklearn(case):
    if case.predicts_quantiles or not case.is_numeric:
        with pytest.raises(ValueError, match=r"quantiles|column 'town'"):
            case.model.to_sklearn()
        return
    exported = case.model.to_sklearn()
    case.assert_matches(exported.predict(case.queries), rtol=1e-13)
    case.assert_matches(bosky.from_sklearn(exported).predict(case.queries), rtol=1e-13)
