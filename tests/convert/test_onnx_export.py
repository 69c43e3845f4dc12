"""An exported model has the same predictions in onnxruntime as in bosky."""

import pickle

import bosky
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)
X = rng.integers(0, 20, size=(300, 4)).astype(float)
TARGET = X[:, 0] - X[:, 1] + rng.normal(size=300)
CLASSES = np.digitize(TARGET, [-6, 0, 6])
X[rng.random(X.shape) < 0.1] = np.nan
# Thresholds between integers are multiples of 0.5, so these rows are at them or one ULP away.
GRID = np.where(rng.random((500, 4)) < 0.1, np.nan, rng.integers(0, 40, size=(500, 4)) / 2)
QUERY_ROWS = np.vstack([GRID, np.nextafter(GRID, np.inf), np.nextafter(GRID, -np.inf)])
SMALL_FOREST_PARAMS = {"n_estimators": 7, "random_state": 0}
MISSING_INT64 = np.iinfo(np.int64).min


def run_onnx(model, inputs):
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_classifier_outputs(outputs, probabilities, classes, suffix=""):
    assert_allclose(outputs[f"probabilities{suffix}"], probabilities, atol=1e-12)
    class_indices = np.searchsorted(classes, outputs[f"label{suffix}"].astype(classes.dtype))
    assert_allclose(
        probabilities[np.arange(len(probabilities)), class_indices],
        probabilities.max(axis=1),
        atol=1e-12,
    )


@pytest.mark.parametrize("leaf_size", [1, 15, 300])
@pytest.mark.parametrize(
    "y",
    [CLASSES, TARGET > 0, np.array(["a", "é", "c", "d"])[CLASSES], np.zeros(300)],
    ids=["integers", "binary", "strings", "one class"],
)
def test_classifier_export_matches_model(y, leaf_size):
    model = (
        bosky.RandomForestClassifier(min_samples_leaf=leaf_size, **SMALL_FOREST_PARAMS)
        .fit(X, y)
        .model_
    )
    assert_classifier_outputs(
        run_onnx(model, {"X": QUERY_ROWS}), model.predict_proba(QUERY_ROWS), model.classes
    )


def test_multi_output_classifier_export_matches_model():
    model = (
        bosky.ExtraTreesClassifier(**SMALL_FOREST_PARAMS).fit(X, np.c_[CLASSES, TARGET > 3]).model_
    )
    outputs = run_onnx(model, {"X": QUERY_ROWS})
    for index, probabilities in enumerate(model.predict_proba(QUERY_ROWS)):
        assert_classifier_outputs(outputs, probabilities, model.classes[index], f"_{index}")


@pytest.mark.parametrize("y", [TARGET, 1e9 + TARGET, np.c_[TARGET, CLASSES], np.zeros(300)])
def test_regressor_export_matches_model(y):
    model = bosky.RandomForestRegressor(**SMALL_FOREST_PARAMS).fit(X, y).model_
    assert_allclose(
        run_onnx(model, {"X": QUERY_ROWS})["value"],
        model.predict(QUERY_ROWS),
        rtol=1e-14,
        atol=1e-13,
    )


@pytest.mark.parametrize("parameters", [{"contamination": 0.2}, {"max_samples": 1}])
def test_isolation_forest_export_matches_model(parameters):
    model = bosky.IsolationForest(**SMALL_FOREST_PARAMS, **parameters).fit(X).model_
    outputs = run_onnx(model, {"X": QUERY_ROWS})
    assert_allclose(outputs["score"], model.score_samples(QUERY_ROWS), rtol=1e-13)
    assert_array_equal(outputs["label"], model.predict(QUERY_ROWS))


def test_embedding_export_matches_model():
    model = bosky.RandomTreesEmbedding(**SMALL_FOREST_PARAMS).fit(X).model_
    assert_array_equal(run_onnx(model, {"X": QUERY_ROWS})["leaves"], model.apply(QUERY_ROWS))


STEPS = np.arange(60)


@pytest.mark.parametrize(
    ("column", "to_input"),
    [
        (1.7e9 + STEPS, None),
        (1 + STEPS * 2.0**-52, None),
        (17 * 10**17 + STEPS, lambda values: values),
        (-17 * 10**17 + STEPS, lambda values: values),
        ((17 * 10**17 + STEPS).astype("M8[ns]"), lambda values: values.astype(np.int64)),
        (
            (3_000_000 + STEPS).astype("M8[D]"),
            lambda values: values.astype("M8[us]").astype(np.int64),
        ),
        (STEPS.astype("m8[s]"), lambda values: values.astype("m8[us]").astype(np.int64)),
    ],
)
def test_export_separates_values_that_are_equal_in_float32(column, to_input):
    model = bosky.DecisionTreeRegressor().fit(column[:, None], STEPS).model_
    inputs = {"x0": to_input(column)} if to_input else {"X": column[:, None]}
    assert_array_equal(run_onnx(model, inputs)["value"], STEPS)


def test_extreme_integers_do_not_overflow():
    model = bosky.DecisionTreeRegressor().fit((2**62 + STEPS)[:, None], STEPS).model_
    assert_array_equal(
        run_onnx(model, {"x0": np.array([MISSING_INT64 + 1, 2**63 - 1])})["value"], [0, 59]
    )


@pytest.mark.parametrize(
    "estimator_class", [bosky.RandomForestRegressor, bosky.DecisionTreeRegressor]
)
def test_export_handles_categories_times_and_missing_values(estimator_class):
    def make_frame(row_count, level_count):
        columns = {
            "value": rng.normal(size=row_count),
            "town": rng.integers(level_count, size=row_count).astype(str),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], row_count), ["S", "M", "L"], True),
            "code": pd.Categorical(rng.integers(level_count // 100, size=row_count) / 2),
            "when": rng.integers(10**9, 10**9 + 50, size=row_count).astype("M8[s]"),
        }
        return pd.DataFrame(columns).mask(rng.random((row_count, 5)) < 0.1).assign(empty=None)

    training, query = make_frame(1500, 600), make_frame(500, 700)
    model = estimator_class(random_state=0).fit(training, rng.normal(size=1500)).model_
    inputs = {name: query[name].astype(object).fillna("") for name in ("town", "size", "empty")}
    inputs |= {name: query[name].astype(float) for name in ("value", "code")}
    inputs["when"] = query["when"].to_numpy("M8[us]").astype(np.int64)
    outputs = run_onnx(model, {name: np.asarray(values) for name, values in inputs.items()})
    assert_allclose(outputs["value_"], model.predict(query), atol=1e-13)


@pytest.mark.parametrize("column", [[1, "a"], np.array([2**63, 2**63 + 1], dtype=np.uint64)])
def test_column_without_exact_input_type_raises(column):
    forest = bosky.DecisionTreeRegressor(categorical_features=["c"]).fit({"c": column}, [0, 1])
    with pytest.raises(ValueError, match="'c' cannot be an ONNX input"):
        forest.model_.to_onnx()


@pytest.mark.parametrize("seed", range(20))
def test_root_children_have_distinct_ids(seed):
    """onnxruntime 1.21 to 1.23 read a root with equal child IDs as a leaf."""
    y = np.random.default_rng(seed).exponential(size=5) ** 3
    model = bosky.RandomForestRegressor(3, random_state=seed).fit(np.arange(5)[:, None], y).model_
    (node,) = (node for node in model.to_onnx().graph.node if node.op_type == "TreeEnsemble")
    ids = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
    roots = ids["tree_roots"]
    assert (ids["nodes_truenodeids"][roots] != ids["nodes_falsenodeids"][roots]).all()
    rows = np.arange(5.0)[:, None]
    assert_allclose(run_onnx(model, {"X": rows})["value"], model.predict(rows))


@pytest.mark.parametrize(
    "queries",
    [
        ["yes", "YES", "  yEs ", "new york", " NEW YORK", "newyork", "ÉTÉ", "été ", "青 ", "other"],
        ["ab", "AB", "Ab", " ab"],
        [" ", ""],
        [],
    ],
)
def test_levels_match_ignoring_case_and_outer_spaces(queries):
    levels = ["yes", "New York", "Été", "青", "ab", "AB"] * 3 + [None] * 3
    y = [1, 2, 3, 4, 5, 6] * 3 + [0] * 3
    model = bosky.DecisionTreeRegressor().fit({"x": levels}, y).model_
    expected = [model.predict({"x": query})[0] for query in queries]
    assert_array_equal(run_onnx(model, {"x": np.array(queries, dtype=object)})["value"], expected)


def test_tree_deeper_than_the_limit_is_rejected():
    x = np.arange(5_010)
    model = bosky.DecisionTreeRegressor().fit(x[:, None], x % 2).model_
    with pytest.raises(ValueError, match="depth 5,009, and the limit for ONNX is 5,000"):
        model.to_onnx()


def test_graph_larger_than_the_limit_is_rejected():
    codes = np.arange(200_000) // 2
    forest = bosky.RandomForestRegressor(3_000, max_samples=4, categorical_features=[0])
    model = forest.fit(codes[:, None], codes).model_
    with pytest.raises(ValueError, match="limit of 2 GiB"):
        model.to_onnx()


@pytest.mark.parametrize("codes", [np.arange(300) % 2, np.arange(300)], ids=["unused", "ids"])
def test_numeric_category_without_levels_stays_a_numeric_input(codes):
    table = np.column_stack([TARGET, codes])
    forests = [
        bosky.RandomForestRegressor(2, max_depth=1, categorical_features=[1], random_state=seed)
        for seed in range(2)
    ]
    merged = bosky.merge(forest.fit(table, TARGET) for forest in forests)
    for model in (forests[0].model_, pickle.loads(pickle.dumps(merged))):
        assert model.describe()["columns"][1]["levels"] == []
        (actual,) = run_onnx(model, {"x0": TARGET, "x1": codes.astype(float)}).values()
        assert_allclose(actual.ravel(), model.predict(table))
