"""Trees on targets of extreme or very different magnitudes, and on constant outputs."""

import numpy as np
import pytest
import sklearn.tree
from bosky import DecisionTreeRegressor, ExtraTreeRegressor, RandomForestRegressor
from numpy.testing import assert_allclose, assert_array_equal

CRITERIA = ["squared_error", "absolute_error", "poisson"]


def make_regression(row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, 4))
    return X, 1 + X @ [3, 1, 0, 0] + 0.3 * rng.random(row_count)


@pytest.mark.parametrize("tree_class", [DecisionTreeRegressor, ExtraTreeRegressor])
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "y", [[1e15, 1, 2], [1, 1e15, 2], [1, 2, 1e100], [1, 1e-200, 2e-200], [1e40, 1e20, 1, 1e-20]]
)
def test_full_tree_reproduces_targets_of_different_magnitudes(tree_class, criterion, y):
    X = np.arange(len(y)).reshape(-1, 1)
    tree = tree_class(criterion=criterion, random_state=0).fit(X, y)
    assert_array_equal(tree.predict(X), y)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_full_tree_reproduces_100000_targets_with_one_outlier(criterion):
    X = np.arange(100_000).reshape(-1, 1)
    y = 1.0 + X[:, 0] // 25_000
    y[60_000] = 1e11
    assert_array_equal(DecisionTreeRegressor(criterion=criterion).fit(X, y).predict(X), y)


def test_poisson_tree_splits_rows_with_very_different_weights():
    X, y = [[0], [1], [2]], [5.0, 1.0, 2.0]
    tree = DecisionTreeRegressor(criterion="poisson").fit(X, y, sample_weight=[1e18, 1, 1])
    assert_array_equal(tree.predict(X), y)


@pytest.mark.parametrize("outlier", [1e11, -1e12])
def test_absolute_error_finds_a_step_despite_an_outlier(outlier):
    X = np.random.default_rng(0).random((100_000, 3))
    y = np.where(X[:, 1] > 0.4, 2.0, 1.0)
    X[0], y[0] = 0.7, outlier
    tree = DecisionTreeRegressor(criterion="absolute_error", max_depth=1).fit(X, y)
    assert_array_equal(tree.predict(X[1:]), y[1:])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_splits_with_an_outlier_match_scikit_learn(criterion):
    X, y = make_regression(1000)
    X, y[0] = X.astype(np.float32), 1e9
    parameters = {"criterion": criterion, "max_depth": 3, "min_samples_leaf": 20}
    actual = DecisionTreeRegressor(**parameters, random_state=0).fit(X, y).tree_
    expected = sklearn.tree.DecisionTreeRegressor(**parameters, random_state=0).fit(X, y).tree_
    assert actual.feature[0] == expected.feature[0]
    assert_allclose(actual.threshold[0], expected.threshold[0], rtol=1e-6)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("exponent", [-565, -900, 300])
@pytest.mark.parametrize(
    "parameters", [{}, {"max_leaf_nodes": 12}, {"splitter": "conditional", "max_depth": 4}]
)
def test_trees_and_importances_are_invariant_to_target_scale(criterion, exponent, parameters):
    X, y = make_regression()
    expected, actual = (
        RandomForestRegressor(3, criterion=criterion, random_state=0, **parameters).fit(X, targets)
        for targets in (y, np.ldexp(y, exponent))
    )
    assert_array_equal(actual.predict(X), np.ldexp(expected.predict(X), exponent))
    assert_allclose(actual.feature_importances_, expected.feature_importances_, atol=1e-12)


def test_monotonic_tree_has_importances_on_tiny_targets():
    X, y = make_regression()
    tree = DecisionTreeRegressor(monotonic_cst=[1, 1, 0, 0], random_state=0)
    expected = tree.fit(X, y).feature_importances_
    # The stored impurities underflow, so the gains are estimated from the clipped leaf values.
    assert_allclose(tree.fit(X, y * 1e-170).feature_importances_, expected, atol=0.05)


@pytest.mark.parametrize("weight", [1e-300, 1e250])
def test_best_first_growth_is_invariant_to_weight_scale(weight):
    X, y = make_regression()
    y *= 1e-60 if weight < 1 else 1e60
    tree = DecisionTreeRegressor(max_leaf_nodes=12, random_state=0)
    expected = tree.fit(X, y).apply(X)
    assert_array_equal(tree.fit(X, y, np.full(len(y), weight)).apply(X), expected)


# Squared impurities of targets below about 1e-154 are not representable, nor is such a `ccp_alpha`.
@pytest.mark.parametrize(
    ("criterion", "scale", "impurity_scale"),
    [
        ("squared_error", 1e-150, 1e-300),
        ("absolute_error", 1e-170, 1e-170),
        ("poisson", 1e-170, 1e-170),
    ],
)
@pytest.mark.parametrize("parameter", ["ccp_alpha", "min_impurity_decrease"])
def test_impurities_and_pruning_scale_with_targets(criterion, scale, impurity_scale, parameter):
    X, y = make_regression()
    expected, actual = (
        DecisionTreeRegressor(criterion=criterion, random_state=0, **{parameter: threshold})
        .fit(X, targets)
        .tree_
        for targets, threshold in [(y, 0.004), (y * scale, 0.004 * impurity_scale)]
    )
    assert 3 < expected.node_count < 100
    assert_array_equal(actual.feature, expected.feature)
    assert_allclose(actual.impurity / impurity_scale, expected.impurity, rtol=1e-6)


@pytest.mark.parametrize("parameter", ["ccp_alpha", "min_impurity_decrease"])
def test_threshold_above_the_variance_of_tiny_targets_leaves_one_node(parameter):
    X, y = make_regression()
    assert DecisionTreeRegressor(**{parameter: 1e-300}).fit(X, y * 1e-170).get_n_leaves() == 1


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "conditional"])
@pytest.mark.parametrize("constant", [0.0, 0.1, 7.0, 1e20])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_constant_output_does_not_change_the_splits(criterion, splitter, constant, is_weighted):
    X, y = make_regression()
    weights = np.random.default_rng(1).random(len(y)) if is_weighted else None
    forest = RandomForestRegressor(
        10, criterion=criterion, splitter=splitter, max_depth=3, random_state=0
    )
    expected = forest.fit(X, y, weights).apply(X)
    forest.fit(X, np.column_stack([np.full(len(y), constant), y]), weights)
    assert_array_equal(forest.apply(X), expected)
    assert {tree.tree_.feature[0] for tree in forest.estimators_} == {0}
