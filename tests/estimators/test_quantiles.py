"""Quantile forests, against Meinshausen's weights computed from the bags and leaves."""

import bosky
import numpy as np
import pytest
import scipy.sparse
from bosky import RandomForestQuantileRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_pinball_loss
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import reference_reader

QUANTILES = [0.9, 0, 0.05, 0.5, 1 / 3, 1]


def make_regression(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(row_count, 3))
    return X, X[:, 1] + X[:, 0] * rng.normal(size=row_count)


def compute_reference_quantiles(forest, fits, queries, *, out_of_bag=False, multipliers=None):
    """Compute `QUANTILES` by brute force. `fits` has each tree's X and y."""
    query_leaves, bags = forest.apply(queries), forest.estimators_samples_
    leaves = [tree.apply(X) for tree, (X, _) in zip(forest, fits, strict=True)]
    quantile_values = np.full((len(query_leaves), len(QUANTILES)), np.nan)
    for row in range(len(query_leaves)):
        values, weights = [], []
        for tree, (bag, (_, y)) in enumerate(zip(bags, fits, strict=True)):
            if not (out_of_bag and row in bag):
                leaf_rows = bag[leaves[tree][bag] == query_leaves[row, tree]]
                row_weights = (
                    np.ones(len(leaf_rows)) if multipliers is None else multipliers[leaf_rows]
                )
                values += list(y[leaf_rows])
                weights += list(row_weights / row_weights.sum())
        if values:
            order = np.argsort(values)
            values, cumulative_weights = (
                np.array(values)[order],
                np.cumsum(np.array(weights)[order]),
            )
            bounds = np.searchsorted(
                cumulative_weights / cumulative_weights[-1],
                np.add.outer(QUANTILES, [-1e-12, 1e-12]),
            )
            quantile_values[row] = values[bounds.clip(max=len(values) - 1)].mean(axis=1)
    return quantile_values


@pytest.mark.parametrize(
    ("row_count", "params"),
    [
        (300, {}),
        (300, {"min_samples_leaf": 1}),
        (300, {"min_samples_leaf": 7}),
        (300, {"max_samples": 0.5, "replace": False, "min_samples_leaf": 3}),
        (300, {"criterion": "absolute_error", "max_depth": 3}),
        (20_000, {"max_depth": 1}),
    ],
)
@pytest.mark.parametrize("decimals", [1, 12])
def test_quantiles_match_the_reference(row_count, params, decimals):
    X, y = make_regression(row_count)
    y, queries = y.round(decimals), make_regression(10, seed=1)[0]
    forest = RandomForestQuantileRegressor(6, random_state=0, **params).fit(X, y)
    expected = compute_reference_quantiles(forest, [(X, y)] * 6, queries)
    assert_array_equal(forest.predict(queries, QUANTILES), expected)


def test_sample_weights_apply_to_quantiles_without_bootstrap():
    X, y = make_regression(200)
    weights = np.random.default_rng(1).choice([0, 0.5, 3], 200)
    forest = RandomForestQuantileRegressor(3, bootstrap=False, max_depth=3, max_features=1)
    forest.set_params(random_state=0).fit(X, y, weights)
    expected = compute_reference_quantiles(forest, [(X, y)] * 3, X[:20], multipliers=weights)
    assert_array_equal(forest.predict(X[:20], QUANTILES), expected)


@pytest.mark.parametrize("groups", [None, np.arange(120) // 4])
def test_oob_quantiles_match_the_reference(groups):
    X, y = make_regression(120)
    forest = RandomForestQuantileRegressor(4, min_samples_leaf=3, random_state=0)
    forest.fit(X, y, groups=groups)
    expected = compute_reference_quantiles(forest, [(X, y)] * 4, X, out_of_bag=True)
    assert np.isnan(expected).any()
    assert_array_equal(forest.predict(X, QUANTILES, oob_score=True), expected)
    with pytest.raises(ValueError, match="that the forest was trained on"):
        forest.predict(X[::-1], oob_score=True)
    with pytest.raises(
        ValueError, match=r"training table of 120 rows|that the forest was trained on"
    ):
        forest.predict(X[:5], oob_score=True)


def test_leaf_targets_are_kept_by_warm_start_and_tree_selection():
    first, second = make_regression(100), make_regression(150, seed=1)
    forest = RandomForestQuantileRegressor(2, min_samples_leaf=4, warm_start=True, random_state=0)
    forest.fit(*first).set_params(n_estimators=5).fit(*second)
    queries, fits = first[0][:10], [first] * 2 + [second] * 3
    assert_array_equal(
        forest.predict(queries, QUANTILES), compute_reference_quantiles(forest, fits, queries)
    )
    forest.estimators_ = forest.estimators_[1:4]
    expected = compute_reference_quantiles(forest, fits[1:4], queries)
    assert_array_equal(forest.predict(queries, QUANTILES), expected)


def test_model_is_invariant_to_threads_warm_start_and_sparsity():
    X, y = make_regression(5000)
    params = {"min_samples_leaf": 5, "random_state": 0}
    single_fit = RandomForestQuantileRegressor(12, n_jobs=1, **params).fit(X, y)
    warm_started = RandomForestQuantileRegressor(5, n_jobs=3, warm_start=True, **params).fit(X, y)
    warm_started.set_params(n_estimators=12).fit(X, y)
    assert warm_started.model_.to_bytes() == single_fit.model_.to_bytes()
    expected = single_fit.predict(X, QUANTILES)
    assert_array_equal(warm_started.predict(scipy.sparse.csr_array(X), QUANTILES), expected)
    assert_array_equal(warm_started.predict(X[77:78], QUANTILES), expected[77:78])
    mean_forest = bosky.RandomForestRegressor(12, **params).fit(X, y)
    assert_array_equal(single_fit.predict(X, "mean"), mean_forest.predict(X))


def test_quantiles_of_many_trees_are_invariant_to_batch_size():
    X, y = make_regression(3000)
    forest = RandomForestQuantileRegressor(600, max_samples=20, n_jobs=1).fit(X, y)
    assert_array_equal(forest.predict(X, QUANTILES)[-5:], forest.predict(X[-5:], QUANTILES))
    bags = np.bincount(np.concatenate(forest.estimators_samples_), minlength=3000)
    always_oob = forest.predict(X, oob_score=True)[bags == 0]
    assert_array_equal(always_oob, forest.predict(X[bags == 0]))


def test_two_targets_100_apart_have_ordered_quantiles_100_apart():
    X, y = make_regression(200)
    forest = RandomForestQuantileRegressor(10, max_samples=0.5).fit(X, np.c_[y, y + 100])
    quantile_values = forest.predict(X, np.linspace(0, 1, 21))
    assert quantile_values.shape == (200, 2, 21)
    assert (np.diff(quantile_values) >= 0).all()
    assert_allclose(quantile_values[:, 1] - quantile_values[:, 0], 100)
    assert forest.predict(X).shape == (200, 2)


@pytest.mark.parametrize("default", [0.5, [0.1, 0.9], "mean"])
def test_a_loaded_model_predicts_as_the_estimator(default, tmp_path):
    X, y = make_regression(100)
    forest = RandomForestQuantileRegressor(5, default_quantiles=default).fit(X, y)
    forest.save(tmp_path / "forest")
    model = bosky.load(tmp_path / "forest")
    assert model.has_quantiles
    assert_array_equal(model.predict(X), forest.predict(X, default))
    assert_array_equal(forest.predict(X), forest.predict(X, default))
    assert_array_equal(model.predict(X, quantiles=QUANTILES), forest.predict(X, QUANTILES))
    assert model.predict(X[:0], QUANTILES).shape == (0, 6)


def test_only_a_model_that_predicts_the_mean_is_exported():
    X, y = make_regression(50)
    forest = RandomForestQuantileRegressor(3).fit(X, y)
    with pytest.raises(ValueError, match='default_quantiles="mean"'):
        forest.model_.to_sklearn()
    forest.set_params(default_quantiles="mean").fit(X, y)
    X = X.astype(np.float32)
    assert_allclose(forest.model_.to_sklearn().predict(X), forest.predict(X))


@pytest.mark.parametrize("quantiles", [50, -0.1, [0.5, np.nan], [], "median", [[0.5]], True])
def test_invalid_quantiles_are_rejected(quantiles):
    X, y = make_regression(20)
    with pytest.raises(ValueError, match="quantiles must be"):
        RandomForestQuantileRegressor(2, default_quantiles=quantiles).fit(X, y)
    with pytest.raises(ValueError, match="quantiles must be"):
        RandomForestQuantileRegressor(2).fit(X, y).predict(X, quantiles)


@pytest.mark.parametrize("column_count", [1, 2, 10])
def test_default_quantiles_cover_near_their_nominal_rate(column_count):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(5000, column_count))
    y = X[:, 0] + rng.normal(size=5000)
    forest = RandomForestQuantileRegressor(random_state=0).fit(X[:2000], y[:2000])
    low, high = forest.predict(X[2000:], [0.05, 0.95]).T
    assert 0.85 < np.mean((low <= y[2000:]) & (y[2000:] <= high)) < 0.93


@pytest.mark.slow
@pytest.mark.parametrize("name", ["california", "casp", "ames", "flights"])
def test_default_quantiles_cover_real_targets(shared_data, name):
    X, y = (part[:6000] for part in shared_data(name))
    forest = RandomForestQuantileRegressor(random_state=0).fit(X[::2], y[::2])
    low, high = forest.predict(X[1::2], [0.05, 0.95]).T
    # Where the columns explain most of the target, the leaves overestimate the spread.
    assert 0.87 < y[1::2].between(low, high).mean() < 0.97


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_monotonic_constraints_are_rejected(criterion):
    X, y = make_regression(100)
    forest = RandomForestQuantileRegressor(2, criterion=criterion, monotonic_cst=[0, 0, 0]).fit(
        X, y
    )
    with pytest.raises(ValueError, match="does not support monotonic_cst"):
        forest.set_params(monotonic_cst=[0, 1, 0]).fit(X, y)


def test_the_stored_targets_reveal_neither_row_order_nor_rows_of_weight_zero():
    def get_section(X, y, weights=None):
        forest = RandomForestQuantileRegressor(2, bootstrap=False, random_state=0)
        parts = reference_reader.read_parts(forest.fit(X, y, weights).model_.to_bytes())
        return next(arrays[1] for _, arrays in parts if arrays[0][0] == b"quantiles")

    X, y = make_regression(300)
    order = np.random.default_rng(0).permutation(200)
    assert get_section(X[order], y[order]) == get_section(X[:200], y[:200])
    assert get_section(X, y, np.arange(300) < 200) == get_section(X[:200], y[:200])


def test_quantiles_of_other_forests_raise():
    X, y = make_regression(20)
    with pytest.raises(ValueError, match="RandomForestQuantileRegressor"):
        bosky.RandomForestRegressor(2).fit(X, y).model_.predict(X, 0.5)
    with pytest.raises(TypeError, match="need a regressor"):
        bosky.RandomForestClassifier(2).fit(X, y > 0).model_.predict(X, 0.5)


@parametrize_with_checks(
    [RandomForestQuantileRegressor(5, random_state=0)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{layout}_data": "weights are draw probabilities"
        for layout in ("dense", "sparse")
    },
    xfail_strict=True,
)
def test_quantile_forest_passes_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("min_samples_leaf", [1, 5])
def test_pinball_loss_matches_the_quantile_forest_package(shared_data, min_samples_leaf):
    peer = pytest.importorskip("quantile_forest")
    X, y = (part.to_numpy() for part in shared_data("california"))
    quantiles, losses = [0.05, 0.5, 0.95], []
    for forest_class in (RandomForestQuantileRegressor, peer.RandomForestQuantileRegressor):
        forest = forest_class(min_samples_leaf=min_samples_leaf, random_state=0).fit(
            X[:3000], y[:3000]
        )
        pairs = zip(quantiles, forest.predict(X[3000:], quantiles).T, strict=True)
        losses.append(
            sum(
                mean_pinball_loss(y[3000:], quantile_values, alpha=q)
                for q, quantile_values in pairs
            )
        )
    assert losses[0] < 1.02 * losses[1]


@pytest.mark.parametrize(
    ("row_count", "max_samples", "expected"),
    [(1, None, 1), (36, None, 6), (900, None, 20), (900, 49, 7), (400, 0.25, 10)],
)
def test_default_leaf_size_is_the_capped_square_root_of_the_bag_size(
    row_count, max_samples, expected
):
    X, y = make_regression(row_count)
    forest = RandomForestQuantileRegressor(3, max_samples=max_samples, random_state=0)
    actual = forest.fit(X, y).predict(X, QUANTILES)
    assert forest.estimators_[0].min_samples_leaf == expected
    forest.set_params(min_samples_leaf=expected)
    assert_array_equal(actual, forest.fit(X, y).predict(X, QUANTILES))


def test_default_forest_learns_from_a_small_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1050, 1))
    y = 2 * X[:, 0] + rng.normal(size=1050)
    forest = RandomForestQuantileRegressor(random_state=0).fit(X[:50], y[:50])
    assert forest.score(X[50:], y[50:]) > 0.5
