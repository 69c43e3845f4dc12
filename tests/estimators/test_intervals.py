"""Intervals and sets: their coverage on new rows, and a reference computation."""

import math
import pickle

import bosky
import numpy as np
import pytest
from bosky import RandomForestClassifier, RandomForestRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_classification
from support import reference_reader


def make_regression(row_count, seed=0):
    """The noise is ten times greater where the first column is positive."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(row_count, 3))
    return X, X[:, 1] + np.where(X[:, 0] > 0, 1, 0.1) * rng.normal(size=row_count)


def is_within(intervals, y):
    return (intervals[..., 0] <= y) & (y <= intervals[..., 1])


def test_intervals_match_the_conformal_formula():
    X, y = make_regression(150)
    forest = RandomForestRegressor(40, min_samples_leaf=3, oob_score=True, random_state=0).fit(X, y)

    def compute_mean_and_spread(rows, tree_mask):
        leaves = zip((tree.tree_ for tree in forest), forest.apply(rows).T, strict=True)
        values, within = np.stack(
            [(tree.value[nodes, 0, 0], tree.impurity[nodes]) for tree, nodes in leaves], 1
        )
        between = values.var(axis=0, ddof=1, where=tree_mask)
        return values.mean(axis=0, where=tree_mask), np.sqrt(
            between + within.mean(0, where=tree_mask)
        )

    is_oob = np.array([~np.isin(np.arange(150), bag) for bag in forest.estimators_samples_])
    means, spreads = compute_mean_and_spread(X, is_oob)
    assert_allclose(forest.oob_prediction_, means)
    floor = np.abs(y - means).mean() / 10
    bound = np.sort(np.abs(y - means) / (spreads + floor))[math.ceil(151 * 0.8) - 1]
    queries = make_regression(20, seed=1)[0]
    means, spreads = compute_mean_and_spread(queries, True)
    expected = means[:, None] + np.outer(spreads + floor, [-bound, bound])
    assert_allclose(forest.predict_interval(queries, 0.8), expected)


def compute_class_coverage(forest, X, y, coverage):
    is_covered = forest.predict_set(X, coverage)[y[:, None] == forest.classes_]
    return np.array([is_covered[y == label].mean() for label in forest.classes_])


def get_calibration_size(forest):
    parts = reference_reader.read_parts(forest.model_.to_bytes())
    return next(len(arrays[1][0]) for role, arrays in parts if arrays[0][0] == b"calibration")


@pytest.mark.parametrize("coverage", [0.2, 0.8, 0.9])
def test_each_class_has_its_own_threshold_or_else_the_pooled_one(coverage):
    X, y = make_regression(76)
    y = np.argsort(np.argsort(y)) // 23
    forest = RandomForestClassifier(40, min_samples_leaf=8, oob_score=True, random_state=0)
    true_probabilities = forest.fit(X, y).oob_decision_function_[np.arange(76), y]
    assert true_probabilities.all()

    def compute_threshold(probabilities):
        rank = math.ceil((len(probabilities) + 1) * coverage)
        if rank <= len(probabilities):
            return np.sort(probabilities)[-rank]
        return min(probabilities.min(), compute_threshold(true_probabilities))

    thresholds = [compute_threshold(true_probabilities[y == label]) for label in range(4)]
    queries = make_regression(300, seed=1)[0]
    probabilities = forest.predict_proba(queries)
    is_argmax = probabilities == probabilities.max(axis=1, keepdims=True)
    expected = is_argmax | (probabilities >= thresholds)
    assert_array_equal(forest.predict_set(queries, coverage), expected)


@pytest.mark.parametrize(
    "params", [{}, {"min_samples_leaf": 10}, {"class_weight": "balanced"}, {"voting": "hard"}]
)
def test_sets_cover_a_rare_class(params):
    X, y = make_classification(16_000, 8, weights=[0.96], class_sep=0.7, random_state=0)
    forest = RandomForestClassifier(oob_score=True, random_state=0, **params)
    forest.fit(X[:4000], y[:4000])
    assert compute_class_coverage(forest, X[4000:], y[4000:], 0.9).min() > 0.85
    assert forest.predict_set(X[4000:], 0.9).sum(axis=1).mean() < 1.9


def test_a_class_of_one_row_is_not_in_every_set():
    X, y = make_regression(500)
    y = np.r_[2, X[1:, 1] > 0]
    forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert forest.predict_set(make_regression(500, seed=1)[0])[:, 2].mean() < 0.3


@pytest.mark.parametrize("row_count", [1000, 4000])
@pytest.mark.parametrize(("feature_count", "deviation"), [(10, 4.5), (2, 0.7)])
def test_sets_stay_small_with_few_oob_trees(row_count, feature_count, deviation):
    X, y = make_blobs(8000, feature_count, centers=40, cluster_std=deviation, random_state=0)
    forest = RandomForestClassifier(30, oob_score=True, random_state=0)
    forest.fit(X[:row_count], y[:row_count])
    assert np.mean(forest.oob_decision_function_[np.arange(row_count), y[:row_count]] == 0) > 0.03
    assert compute_class_coverage(forest, X[4000:], y[4000:], 0.97).mean() > 0.96
    assert forest.predict_set(X[4000:], 0.97).sum(axis=1).mean() < 10


def test_classes_of_probability_zero_stay_in_the_sets_if_coverage_needs_them():
    X, y = make_blobs(6000, 2, centers=10, cluster_std=0.01, random_state=0)
    y = np.where(np.arange(6000) % 10, y, np.random.default_rng(0).integers(10, size=6000))
    forest = RandomForestClassifier(30, oob_score=True, random_state=0).fit(X[:3000], y[:3000])
    assert compute_class_coverage(forest, X[3000:], y[3000:], 0.97).min() > 0.94


@pytest.mark.parametrize("forest_class", [RandomForestRegressor, RandomForestClassifier])
def test_the_calibration_size_is_bounded(forest_class):
    sizes = []
    for row_count in (8000, 32_000):
        X, y = make_regression(row_count)
        forest = forest_class(30, max_depth=5, max_samples=1000, oob_score=True, random_state=0)
        sizes.append(
            get_calibration_size(
                forest.fit(X, y > 0 if forest_class is RandomForestClassifier else y)
            )
        )
    assert sizes[1] < 1.15 * sizes[0]
    assert sizes[1] < 3 * 320 * 16


@pytest.mark.parametrize("min_samples_leaf", [1, 5, 30])
def test_each_output_has_its_own_spread(min_samples_leaf):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(4000, 2))
    is_noisy = X[:, 0] > 0.5
    y = X[:, ::-1] * [1, 30] + np.c_[np.ones(4000), 1 + 29 * is_noisy] * rng.normal(size=(4000, 2))
    forest = RandomForestRegressor(
        min_samples_leaf=min_samples_leaf, oob_score=True, random_state=0
    )
    intervals = forest.fit(X[:2000], y[:2000]).predict_interval(X[2000:])
    assert_allclose(is_within(intervals, y[2000:]).mean(axis=0), 0.9, atol=0.03)
    widths, is_noisy = np.diff(intervals)[..., 0], is_noisy[2000:]
    low_noise, noisy = widths[~is_noisy].mean(axis=0), widths[is_noisy].mean(axis=0)
    # The exact 90% interval of a standard normal is 3.29 wide.
    assert_allclose([low_noise[0], noisy[0]], 3.29, rtol=0.4)
    assert noisy[1] > 3 * low_noise[1]


def test_poisson_intervals_are_not_negative(tmp_path):
    X = make_regression(2000)[0]
    y = np.random.default_rng(0).poisson(np.exp(X[:, 0] - 1))
    forest = RandomForestRegressor(criterion="poisson", oob_score=True, random_state=0)
    forest.fit(X[:1000], y[:1000]).save(tmp_path / "forest")
    for model in (forest, bosky.load(tmp_path / "forest")):
        intervals = model.predict_interval(X[1000:])
        assert intervals.min() == 0
        assert is_within(intervals, y[1000:]).mean() == pytest.approx(0.9, abs=0.03)
        assert model.predict_interval(X[:1], 0.9999).tolist() == [[0, np.inf]]


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_spreads_of_very_few_trees_do_not_widen_the_intervals():
    X, y = make_regression(8000)
    forest = RandomForestRegressor(10, oob_score=True, random_state=0).fit(X[:4000], y[:4000])
    assert 0.9 < is_within(forest.predict_interval(X[4000:]), y[4000:]).mean() < 0.96


@pytest.mark.parametrize(
    "params",
    [{}, {"min_samples_leaf": 50}, {"min_samples_leaf": 20, "criterion": "absolute_error"}],
)
def test_intervals_cover_and_widen_with_the_noise(params):
    X, y = make_regression(8000)
    if params:
        # Trees of a few large leaves separate the two noise levels only if their means differ too.
        y += 2 * (X[:, 0] > 0)
    forest = RandomForestRegressor(oob_score=True, random_state=0, **params).fit(X[:3000], y[:3000])
    X, y = X[3000:], y[3000:]
    intervals, noisy = forest.predict_interval(X), X[:, 0] > 0
    assert is_within(intervals, y).mean() == pytest.approx(0.9, abs=0.025)
    assert min(is_within(intervals, y)[side].mean() for side in (noisy, ~noisy)) > 0.8
    widths = np.diff(intervals)
    assert widths[noisy].mean() > 3 * widths[~noisy].mean()


def test_coverage_is_weighted_by_sample_weight():
    X, y = make_regression(12_000)
    y, weights = (y > 0).astype(int), 1.0 + 4 * (X[:, 0] > 0)
    forest = RandomForestClassifier(min_samples_leaf=20, oob_score=True, random_state=0)
    forest.fit(X[:4000], y[:4000], weights[:4000])
    X, y, weights = X[4000:], y[4000:], weights[4000:]
    is_covered = forest.predict_set(X, 0.92)[np.arange(8000), y]
    for rows in (y == 0, y == 1):
        assert np.average(is_covered[rows], weights=weights[rows]) == pytest.approx(0.92, abs=0.025)


def test_multiple_outputs_are_calibrated_at_any_scale_and_offset():
    X, y = make_regression(1000)
    forest = RandomForestRegressor(oob_score=True, random_state=0)
    intervals = forest.fit(X, np.c_[y * 2.0**-40, y * 2.0**-40 + 2.0**-10]).predict_interval(X)
    assert intervals.shape == (1000, 2, 2)
    assert_allclose(np.diff(intervals[:, 0]), np.diff(intervals[:, 1]), rtol=1e-4)
    forest = RandomForestClassifier(oob_score=True, random_state=0).fit(
        X, np.c_[y > 0, X[:, 0] > 0]
    )
    noisy_sets, separable_sets = forest.predict_set(make_regression(500, seed=1)[0], 0.97)
    assert noisy_sets.sum(axis=1).mean() > 1.2
    assert separable_sets.sum(axis=1).mean() < 1.02


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**-565, 2.0**-450, 2.0**400])
def test_intervals_scale_with_the_targets(scale):
    X, y = make_regression(300)
    forest = RandomForestRegressor(30, oob_score=True, random_state=0)
    expected = forest.fit(X, y).predict_interval(X)
    assert_allclose(forest.fit(X, y * scale).predict_interval(X) / scale, expected, rtol=1e-9)


def test_constant_target_gives_zero_width():
    forest = RandomForestRegressor(oob_score=True).fit(make_regression(50)[0], np.full(50, 3.0))
    assert forest.predict_interval([[0, 0, 0]]).tolist() == [[3, 3]]


def test_too_few_rows_give_infinite_intervals_and_full_sets():
    X, y = make_regression(19)
    forest = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    assert np.isfinite(forest.predict_interval(X, 0.95)).all()
    assert forest.predict_interval(X[:1], 0.96).tolist() == [[-np.inf, np.inf]]
    assert RandomForestClassifier(oob_score=True).fit(X, y > 0).predict_set(X, 0.96).all()


@pytest.mark.parametrize(
    ("forest_class", "method"),
    [
        (RandomForestRegressor, "predict_interval"),
        (bosky.RandomForestQuantileRegressor, "predict_interval"),
        (RandomForestClassifier, "predict_set"),
    ],
)
def test_calibration_is_saved_and_is_dropped_if_the_trees_change(forest_class, method, tmp_path):
    X, y = make_regression(500)
    forest = forest_class(30, oob_score=True, n_jobs=1, random_state=0).fit(X, y.round())
    expected = getattr(forest, method)(X)
    forest.save(tmp_path / "forest")
    threaded = forest_class(30, oob_score=True, n_jobs=3, random_state=0).fit(X, y.round())
    for other in (bosky.load(tmp_path / "forest"), pickle.loads(pickle.dumps(forest)), threaded):
        assert_array_equal(getattr(other, method)(X), expected)
    assert forest.model_.is_calibrated
    for coverage in (0, 1, 90, np.nan):
        with pytest.raises(ValueError, match="coverage must be"):
            getattr(forest, method)(X, coverage)

    threaded.estimators_ = threaded.estimators_[:5]
    forest.set_params(n_estimators=31, warm_start=True, oob_score=False).fit(X, y.round())
    for uncalibrated in (threaded, forest, forest.model_):
        with pytest.raises(ValueError, match="oob_score=True"):
            getattr(uncalibrated, method)(X)


def test_intervals_and_sets_raise_for_the_wrong_task():
    X, y = make_regression(50)
    with pytest.raises(ValueError, match="need a classifier"):
        RandomForestRegressor(oob_score=True).fit(X, y).model_.predict_set(X)
    with pytest.raises(ValueError, match="need a regressor"):
        RandomForestClassifier(oob_score=True).fit(X, y > 0).model_.predict_interval(X)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "coverage"), [("california", 0.9), ("casp", 0.9), ("satellite", 0.97)]
)
def test_coverage_on_real_data_is_within_two_percentage_points(shared_data, name, coverage):
    X, y = shared_data(name)
    train_count, forest_class = (
        len(X) * 4 // 5,
        RandomForestClassifier if coverage > 0.9 else RandomForestRegressor,
    )
    forest, y_test = (
        forest_class(oob_score=True, random_state=0).fit(X[:train_count], y[:train_count]),
        y[train_count:].to_numpy(),
    )
    if forest_class is RandomForestRegressor:
        is_covered = is_within(forest.predict_interval(X[train_count:], coverage), y_test)
    else:
        is_covered = forest.predict_set(X[train_count:], coverage)[
            y_test[:, None] == forest.classes_
        ]
    assert is_covered.mean() == pytest.approx(coverage, abs=0.02)
