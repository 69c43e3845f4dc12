"""Edge cases of numeric precision, missing values and tree depth."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from bosky import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    _core,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

STEPS = np.arange(60)
NANOSECONDS = 1_700_000_000_000_000_000 + STEPS


def to_column(values):
    return np.reshape(values, (-1, 1))


@pytest.mark.parametrize(
    "X",
    [
        to_column(1.7e9 + STEPS),
        to_column(NANOSECONDS),
        pd.DataFrame({"count": NANOSECONDS}),
        pd.DataFrame({"time": NANOSECONDS.astype("datetime64[ns]")}),
    ],
    ids=["float64", "int64", "int64 frame", "datetime"],
)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_close_values_are_separated_after_pickling(X, splitter):
    for y in (STEPS >= 30, STEPS % 2):
        tree = DecisionTreeClassifier(splitter=splitter).fit(X, y)
        assert_array_equal(pickle.loads(pickle.dumps(tree)).predict(X), y)


@pytest.mark.parametrize("scale", [1e-8, 1e-200, 1e200])
def test_leaves_are_invariant_to_column_scale(scale):
    X, y = load_iris(return_X_y=True)
    forest = RandomForestClassifier(20, bootstrap=False, random_state=0)
    expected = forest.fit(X, y).apply(X)
    assert_array_equal(forest.fit(X * scale, y).apply(X * scale), expected)


@pytest.mark.parametrize("y", [[0, 0, 1e-9, 1e-9], 1e9 + np.array([0, 0, 1, 1])])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_tiny_and_offset_targets_are_reproduced(y, criterion):
    X, y = to_column([0, 1, 2, 3]), np.array(y) + (1e-9 if criterion == "poisson" else 0)
    assert_array_equal(DecisionTreeRegressor(criterion=criterion).fit(X, y).predict(X), y)


@pytest.mark.parametrize("pair", [(0.0, 1.0), (0.1, 0.2), (1.7e9, 1.7e9 + 1), (-3e-50, 1e-50)])
def test_value_equal_to_threshold_goes_left_and_next_float_goes_right(pair):
    tree = DecisionTreeClassifier().fit(to_column(pair), [0, 1])
    threshold = _core.export_tree_arrays(tree.model_._core)["threshold"][0]
    assert threshold == pytest.approx(np.mean(pair), abs=1e-6 * np.ptp(pair))
    queries = to_column([threshold, np.nextafter(threshold, np.inf)])
    assert_array_equal(tree.predict(queries), [0, 1])
    assert_array_equal(tree.predict(scipy.sparse.csr_array(queries)), [0, 1])
    assert [tree.predict(query[np.newaxis])[0] for query in queries] == [0, 1]


@pytest.mark.slow
def test_sums_stay_exact_past_2_to_the_24_rows():
    X = to_column(np.arange(2**24 + 2**20, dtype=np.uint32) % 2).astype(np.float32)
    tree = DecisionTreeRegressor().fit(X, 0.1 + X[:, 0].astype(float))
    assert_allclose(tree.predict([[0], [1]]), [0.1, 1.1], rtol=1e-9)
    assert tree.tree_.n_node_samples[0] == len(X)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_tree_splits_on_missingness(container, splitter):
    X = container(to_column([0, 0, np.nan, np.nan]))
    tree = DecisionTreeClassifier(splitter=splitter).fit(X, [0, 0, 1, 1])
    assert_array_equal(tree.predict(X), [0, 0, 1, 1])


@pytest.mark.parametrize(("y", "larger_child_class"), [([0, 0, 0, 1], 0), ([0, 1, 1, 1], 1)])
def test_nan_unseen_in_training_goes_to_the_larger_child(y, larger_child_class):
    tree = DecisionTreeClassifier().fit(to_column([0, 1, 2, 3]), y)
    assert tree.predict([[np.nan]])[0] == larger_child_class


def test_model_size_scales_with_node_count_not_class_count():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    forest = RandomForestClassifier(10, random_state=0).fit(X, np.arange(3000) % 1000)
    node_count = forest.decision_path(X[:1])[0].shape[1]
    assert len(pickle.dumps(forest)) < 30 * node_count


@pytest.mark.parametrize("scale", [1e100, 1e-100])
def test_importances_are_correct_if_weight_target_products_overflow_or_underflow(scale):
    X = np.random.default_rng(0).random((200, 3))
    y, tree = X @ [3, 1, 0], DecisionTreeRegressor(max_depth=4, random_state=0)
    expected = tree.fit(X, y).feature_importances_
    assert_allclose(tree.fit(X, y * scale, np.full(200, scale**3)).feature_importances_, expected)


def test_tree_of_depth_10000_fits_pickles_and_predicts():
    X, y = to_column(np.arange(10_001.0)), np.arange(10_001) % 2
    tree = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert tree.get_depth() == 10_000
    assert_array_equal(tree.predict(X), y)
    assert tree.decision_path(X[::2500]).sum(axis=1).max() > 5000


def test_absolute_error_depth_is_bounded_if_all_splits_tie():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 3)), rng.random(4000) < 0.02
    tree = DecisionTreeRegressor(criterion="absolute_error", random_state=0).fit(X, y)
    assert tree.get_depth() < 60


@pytest.mark.parametrize("forest_class", [RandomForestClassifier, RandomForestRegressor])
def test_small_bag_gives_the_tree_fitted_on_its_rows(forest_class):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 5)), rng.integers(3, size=(20_000, 2))
    forest = forest_class(1, max_samples=200, replace=False, random_state=0).fit(X, y)
    (bag,) = forest.estimators_samples_
    refitted = forest_class(1, bootstrap=False, random_state=0).fit(X[bag], y[bag])
    np.testing.assert_array_equal(forest.predict(X), refitted.predict(X))


def test_sparse_and_dense_rows_reach_the_same_leaves_in_deep_trees():
    rng = np.random.default_rng(0)
    is_stored = rng.random((1500, 600)) < 0.005
    # Values that are equal as float32, a negative value, and NaN.
    X = is_stored * rng.choice([1.0, 1 + 1e-12, 1 + 2e-12, -3.0, np.nan], size=is_stored.shape)
    X[~is_stored] = 0
    forest = RandomForestRegressor(4, random_state=0).fit(X, rng.normal(size=len(X)))
    assert np.mean(forest.decision_path(X)[0].sum(axis=1)) > 4 * 100
    np.testing.assert_array_equal(forest.apply(scipy.sparse.csr_array(X)), forest.apply(X))
