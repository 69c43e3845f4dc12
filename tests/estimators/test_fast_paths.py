"""Batch size, thread count, growth order and sparsity do not change the result.

Python cannot observe which split search runs. rust/core/src/train/forest/tests.rs checks that.
"""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from bosky import (
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone


def fit_to_bytes(estimator, X, y):
    return estimator.fit(X, y).model_.to_bytes()


@pytest.mark.parametrize("max_depth", [3, 7, None])
@pytest.mark.parametrize("class_count", [2, 3, 4, 7, 40])
def test_batch_probabilities_equal_single_row_probabilities(class_count, max_depth):
    rng = np.random.default_rng(class_count)
    X = rng.integers(0, 6, (3_000, 4)).astype(np.float32)
    X[rng.random(X.shape) < 0.05] = np.nan
    y = (np.nansum(X, axis=1) + rng.integers(0, class_count // 2 + 2, len(X))).astype(
        int
    ) % class_count
    forest = RandomForestClassifier(12, max_depth=max_depth, random_state=0).fit(X, y)
    batch = forest.predict_proba(X)
    assert_allclose(batch, forest.model_.to_sklearn().predict_proba(X), atol=1e-12)
    assert_array_equal(batch[:200], [forest.predict_proba(row[None])[0] for row in X[:200]])
    assert_array_equal(forest.predict(X), forest.classes_[batch.argmax(axis=1)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinity_is_rejected_in_an_unused_column(dtype):
    X = np.zeros((40, 5_000), dtype)
    X[:, 7] = y = np.arange(40) % 2
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    assert_array_equal(forest.predict(X), y)
    X[33, 4_000] = -np.inf
    with pytest.raises(ValueError, match=r"infinity.*4000.*row 33"):
        forest.predict(X)


def test_parallel_column_ranking_equals_sequential_ranking():
    rng, row_count = np.random.default_rng(0), 140_000
    numbers = np.where(rng.random(row_count) < 0.1, np.nan, rng.standard_normal(row_count))
    # Each level but the first occurs only in a few ranges of rows.
    levels = pd.Categorical.from_codes(
        np.arange(row_count) // 9_000 * rng.integers(0, 2, row_count), range(16)
    )
    X, y = pd.DataFrame({"number": numbers, "level": levels}), levels.codes % 3 + (numbers > 0)
    forest = RandomForestClassifier(2, max_features=None, bootstrap=False, random_state=0)
    sequential, parallel = (forest.set_params(n_jobs=count).fit(X, y).model_ for count in (1, 3))
    assert parallel.to_bytes() == sequential.to_bytes()
    assert_array_equal(parallel.predict(X), y)


def with_best_first_growth(estimator):
    """Set an unreachable `max_leaf_nodes`, which changes only the growth order and the search."""
    return clone(estimator).set_params(max_leaf_nodes=10**9)


@pytest.mark.parametrize("row_count", [65_535, 65_536])
def test_growth_order_does_not_change_the_tree_at_the_16_bit_row_limit(row_count):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.permutation(row_count), rng.permutation(row_count)]).astype(float)
    X[0, 1] = np.nan
    y = X[:, 0] / row_count + rng.random(row_count)
    tree = DecisionTreeRegressor(max_depth=9, random_state=0)
    assert fit_to_bytes(tree, X, y) == fit_to_bytes(with_best_first_growth(tree), X, y)


@pytest.mark.parametrize("output_count", [2, 7, 8])
def test_growth_order_does_not_change_multi_output_trees(output_count):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 50, (400, 3)).astype(float), rng.random((400, output_count))
    forest = RandomForestRegressor(3, min_samples_leaf=2, random_state=0)
    assert fit_to_bytes(forest, X, y) == fit_to_bytes(with_best_first_growth(forest), X, y)


def test_single_row_split_with_a_marginally_higher_gain_is_selected():
    X, y = np.arange(800.0)[:, None], np.zeros(800)
    y[[0, 400, 404, 796]] = 0.9995, 3, -3, 1
    stump = DecisionTreeRegressor(max_depth=1).fit(X, y, sample_weight=np.arange(800) % 4 == 0)
    assert stump.tree_.threshold[0] == 794


def test_ties_of_negated_columns_are_independent_of_growth_order_and_threads():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(6_000, 3)) @ np.hstack([np.eye(3), -np.eye(3)])
        y = 1e4 * (X[:, 0] > 0) + np.exp(rng.normal(size=len(X)) * 2.5)
        forest = RandomForestRegressor(1, max_depth=8, random_state=0, n_jobs=1)
        others = with_best_first_growth(forest), clone(forest).set_params(n_jobs=2)
        assert all(fit_to_bytes(other, X, y) == fit_to_bytes(forest, X, y) for other in others), (
            seed
        )


@pytest.mark.parametrize("column_count", [20, 400])
@pytest.mark.parametrize(
    "forest",
    [
        RandomForestClassifier(3, max_features=0.5),
        RandomForestClassifier(3, splitter="conditional", max_features=0.5),
        RandomForestRegressor(2),
        ExtraTreesRegressor(2),
    ],
)
def test_sparse_numeric_and_one_hot_columns_give_the_dense_model(forest, column_count):
    rng, row_count = np.random.default_rng(0), 1_500
    X = np.eye(column_count)[rng.zipf(1.5, row_count) % column_count]
    X[:, :2] = np.where(
        rng.random((row_count, 2)) < 0.05, np.nan, rng.normal(size=(row_count, 2)).round(1)
    )
    y, forest = (X[:, 0] > 0) + X[:, 2] + rng.integers(0, 2, row_count), clone(forest)
    forest.set_params(random_state=0)
    assert fit_to_bytes(forest, scipy.sparse.csr_array(X), y) == fit_to_bytes(forest, X, y)
