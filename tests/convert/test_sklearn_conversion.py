"""Importing from and exporting to scikit-learn preserves predictions."""

import pickle

import bosky
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 5)).round(2) * [1, 1e-3, 1e4, 1, 1]
X[:, 3] += 1000
TARGET = X[:, 0] + 1e3 * X[:, 1] + rng.normal(size=300)
LABELS = np.array(["low", "mid", "high"])[np.digitize(TARGET, [-1, 1])]
MULTI_OUTPUT_LABELS = np.c_[np.digitize(TARGET, [0]) * 5, np.digitize(X[:, 4], [-1, 0, 1])]
X_WITH_MISSING = np.where(rng.random(X.shape) < 0.1, np.nan, X)
SMALL_FOREST_PARAMS = {"n_estimators": 6, "random_state": 0}

#: The estimator's class name, its parameters, X and y.
CASES = {
    "classes": ("RandomForestClassifier", SMALL_FOREST_PARAMS, X_WITH_MISSING, LABELS),
    "probabilities": (
        "RandomForestClassifier",
        SMALL_FOREST_PARAMS | {"min_samples_leaf": 9},
        X,
        LABELS,
    ),
    "weighted": (
        "ExtraTreesClassifier",
        SMALL_FOREST_PARAMS | {"class_weight": "balanced"},
        X,
        TARGET > 1,
    ),
    "two outputs": (
        "RandomForestClassifier",
        SMALL_FOREST_PARAMS | {"criterion": "entropy"},
        X,
        MULTI_OUTPUT_LABELS,
    ),
    "regression": ("RandomForestRegressor", SMALL_FOREST_PARAMS, X_WITH_MISSING, TARGET),
    "extra trees": (
        "ExtraTreesRegressor",
        SMALL_FOREST_PARAMS,
        X_WITH_MISSING,
        np.c_[TARGET, X[:, 0]],
    ),
    "best first": (
        "RandomForestRegressor",
        SMALL_FOREST_PARAMS | {"max_leaf_nodes": 20},
        X,
        TARGET,
    ),
    "medians": (
        "RandomForestRegressor",
        SMALL_FOREST_PARAMS | {"criterion": "absolute_error"},
        X,
        TARGET,
    ),
    "counts": (
        "RandomForestRegressor",
        SMALL_FOREST_PARAMS | {"criterion": "poisson"},
        X,
        TARGET**2,
    ),
    "monotonic": (
        "RandomForestRegressor",
        SMALL_FOREST_PARAMS | {"monotonic_cst": [1, 0, 0, 0, -1]},
        X,
        TARGET,
    ),
    "one tree": ("DecisionTreeClassifier", {"random_state": 0}, X_WITH_MISSING, LABELS),
    "one leaf": ("DecisionTreeRegressor", {}, X, np.ones(300)),
    "isolation": (
        "IsolationForest",
        SMALL_FOREST_PARAMS | {"contamination": 0.1},
        X_WITH_MISSING,
        None,
    ),
    "column subset": (
        "IsolationForest",
        SMALL_FOREST_PARAMS | {"max_features": 0.5, "bootstrap": True},
        X,
        None,
    ),
    "embedding": ("RandomTreesEmbedding", SMALL_FOREST_PARAMS, X, None),
}


def fit_case(case, *modules):
    name, parameters, rows, y = CASES[case]
    estimator_class = next(getattr(module, name) for module in modules if hasattr(module, name))
    return estimator_class(**parameters).fit(rows, y)


def make_boundary_rows(forest):
    """Return rows at, and one ULP from, the thresholds and the float32 rounding boundaries."""
    trees = [estimator.tree_ for estimator in getattr(forest, "estimators_", [forest])]
    thresholds = np.concatenate([arrays.threshold for arrays in trees])
    thresholds = np.append(thresholds[np.isfinite(thresholds)], 0.0)
    rounded = thresholds.astype(np.float32)
    neighbors = [
        np.nextafter(rounded, np.float32(side)).astype(float) for side in (-np.inf, np.inf)
    ]
    points = np.concatenate([thresholds, *((rounded + neighbor) / 2 for neighbor in neighbors)])
    points = np.sort(np.r_[points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)])
    # Replacing each value with a nearby point keeps the rows distributed over all leaves.
    rows = np.tile(X_WITH_MISSING, (8, 1))
    indices = np.searchsorted(points, rows) + np.random.default_rng(1).integers(-9, 9, rows.shape)
    return np.where(np.isnan(rows), np.nan, points[indices.clip(0, len(points) - 1)])


def assert_same_predictions(model, forest, rows):
    if model.task == "embedding":
        rows = np.nan_to_num(rows)
        assert_array_equal(model.apply(rows), forest.apply(rows))
        return
    if model.task == "regression":
        assert_allclose(model.predict(rows), forest.predict(rows), rtol=1e-12, atol=1e-14)
        return
    assert_array_equal(model.predict(rows), forest.predict(rows))
    if model.task == "isolation":
        assert_allclose(model.score_samples(rows), forest.score_samples(rows), rtol=1e-12)
        assert_allclose(model.decision_function(rows), forest.decision_function(rows), atol=1e-12)
    else:
        actual, expected = model.predict_proba(rows), forest.predict_proba(rows)
        for actual_output, expected_output in (
            zip(actual, expected, strict=True) if model.n_outputs > 1 else [(actual, expected)]
        ):
            assert_allclose(actual_output, expected_output, atol=1e-14)


@pytest.mark.parametrize("case", CASES)
def test_imported_forest_matches_sklearn_on_float64(case):
    forest = fit_case(case, ensemble, tree)
    model = pickle.loads(pickle.dumps(bosky.from_sklearn(forest)))
    rows = make_boundary_rows(forest)
    assert_same_predictions(model, forest, rows)
    assert_same_predictions(model, pickle.loads(pickle.dumps(model.to_sklearn())), rows)


@pytest.mark.parametrize("case", ["classes", "two outputs", "regression", "medians", "monotonic"])
def test_round_trip_preserves_node_statistics(case):
    forest = fit_case(case, ensemble)
    exported = bosky.from_sklearn(forest).to_sklearn()
    assert_allclose(exported.feature_importances_, forest.feature_importances_, atol=1e-9)
    for before, after in zip(forest.estimators_, exported.estimators_, strict=True):
        assert after.get_depth() == before.get_depth()
        for name in ("children_right", "n_node_samples", "impurity", "value"):
            assert_allclose(getattr(after.tree_, name), getattr(before.tree_, name), atol=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_exported_forest_matches_model_on_float32(case):
    model = fit_case(case, bosky).model_
    forest = model.to_sklearn()
    assert type(forest).__module__.startswith("sklearn.")
    assert_same_predictions(model, forest, make_boundary_rows(forest).astype(np.float32))


def test_round_trip_preserves_embedding_transform():
    forest = fit_case("embedding", ensemble)
    exported = bosky.from_sklearn(forest).to_sklearn()
    assert (exported.transform(X) != forest.transform(X)).nnz == 0


def test_conversion_supports_column_names_and_sparse_input():
    frame = pd.DataFrame(X, columns=list("abcde"))
    forest = ensemble.RandomForestRegressor(**SMALL_FOREST_PARAMS).fit(frame, TARGET)
    model, expected = bosky.from_sklearn(forest), forest.predict(frame)
    assert_allclose(model.predict(frame[list("edcba")]), expected)
    assert_allclose(model.predict(sp.csr_array(X)), expected)
    exported = model.to_sklearn()
    assert_allclose(exported.predict(frame), expected)
    assert clone(exported).fit(frame, TARGET).n_estimators == SMALL_FOREST_PARAMS["n_estimators"]


@pytest.mark.parametrize(
    "column", [["a", "b"], [2**60, 2**60 + 1], np.array([1, 2], dtype="M8[s]")]
)
def test_export_rejects_non_numeric_columns(column):
    model = bosky.DecisionTreeRegressor().fit({"c": column}, [0, 1]).model_
    with pytest.raises(ValueError, match=r"'c'.*to_onnx"):
        model.to_sklearn()


def test_import_rejects_unfitted_unsupported_or_cyclic_estimator():
    with pytest.raises(NotFittedError):
        bosky.from_sklearn(ensemble.RandomForestClassifier())
    with pytest.raises(TypeError, match="not GradientBoostingRegressor"):
        bosky.from_sklearn(ensemble.GradientBoostingRegressor(n_estimators=1).fit(X, TARGET))
    cyclic_tree = fit_case("one tree", tree)
    cyclic_tree.tree_.children_right[0] = 0
    with pytest.raises(ValueError, match="do not form a tree"):
        bosky.from_sklearn(cyclic_tree)


def test_import_rejects_categorical_splits():
    if "categorical_features" not in ensemble.RandomForestRegressor().get_params():
        pytest.skip("scikit-learn has categorical splits from 1.10")
    forest = ensemble.RandomForestRegressor(categorical_features=[0], **SMALL_FOREST_PARAMS)
    with pytest.raises(ValueError, match="categorical"):
        bosky.from_sklearn(forest.fit(MULTI_OUTPUT_LABELS, TARGET))


DATES = pd.date_range("2024-01-01", periods=300).strftime("%Y%m%d").astype(int).to_numpy()
FRACTIONS = np.random.default_rng(1).random(300)


@pytest.mark.parametrize(
    "estimator_class", [bosky.RandomForestRegressor, bosky.ExtraTreesRegressor]
)
@pytest.mark.parametrize(
    ("values", "is_rerouted"),
    [
        (1.7e9 + np.arange(300), True),
        (-1.7e12 - 1000 * np.arange(300), True),
        (DATES, True),
        (48.85 + FRACTIONS * 1e-4, True),
        (1 + np.arange(300) * 1e-12, True),
        (FRACTIONS * 1e-60, True),
        (1.6e9 + (FRACTIONS * 1e8).round(), False),
        (48 + FRACTIONS, False),
        (10_000 + np.arange(300), False),
    ],
)
def test_columns_that_float32_reroutes_are_rejected(estimator_class, values, is_rerouted):
    frame = pd.DataFrame({"noise": FRACTIONS[::-1], "dense": values})
    forest = estimator_class(**SMALL_FOREST_PARAMS).fit(frame, np.sin(values.argsort().argsort()))
    rerouted_fraction = np.mean(forest.apply(frame) != forest.apply(frame.astype(np.float32)))
    assert (rerouted_fraction > 0.005) == is_rerouted
    for export in (forest.model_.to_sklearn, lambda: [member.tree_.threshold for member in forest]):
        if is_rerouted:
            with pytest.raises(ValueError, match="column 'dense' are too close together"):
                export()
        else:
            export()


def test_single_split_on_dense_integers_is_rejected():
    tree = bosky.DecisionTreeClassifier().fit(DATES[:, None], DATES > 20240114)
    with pytest.raises(ValueError, match="float32"):
        tree.model_.to_sklearn()


def test_exported_forest_has_no_bootstrap_samples():
    forest = fit_case("regression", bosky).model_.to_sklearn()
    assert not forest.bootstrap
    assert not hasattr(forest, "estimators_samples_")


def test_subclass_is_imported_unless_it_overrides_prediction():
    class Renamed(ensemble.RandomForestClassifier):
        pass

    class HardVoting(Renamed):
        def predict_proba(self, X):
            return super().predict_proba(X).round()

    forest = Renamed(**SMALL_FOREST_PARAMS).fit(X, LABELS)
    assert_same_predictions(bosky.from_sklearn(forest), forest, X)
    with pytest.raises(TypeError, match="HardVoting overrides predict_proba"):
        bosky.from_sklearn(HardVoting(**SMALL_FOREST_PARAMS).fit(X, LABELS))
