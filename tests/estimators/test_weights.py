"""Sample weights, class weights and groups, against repeated rows and closed-form expectations."""

import itertools

import bosky
import numpy as np
import pytest
import sklearn.ensemble
from bosky import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestQuantileRegressor,
    RandomForestRegressor,
)
from bosky.inspection import permutation_importance
from bosky.proximity import proximities
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

ROW_COUNT = 240
_rng = np.random.default_rng(0)
GROUP_SIZES = np.repeat([2, 4, 12], [20, 20, 10])
GROUPS = np.repeat(np.arange(len(GROUP_SIZES)), GROUP_SIZES)
# The first output is constant within a group, and its rare class has only small groups.
LABELS = np.column_stack([(GROUPS < 40) & (GROUPS % 4 == 0), _rng.random(ROW_COUNT) < 0.3]) * 1
SAMPLE_WEIGHTS = {
    "none": None,
    "counts": _rng.choice([0, 1, 2, 30], ROW_COUNT, p=[0.1, 0.5, 0.35, 0.05]).astype(float),
    "fractional": _rng.lognormal(size=ROW_COUNT) * (_rng.random(ROW_COUNT) > 0.1),
}


def compute_expected_weights(sample_weight, class_weight, labels):
    """Return each row's expected fraction of a tree's weight."""
    weights = np.ones(len(labels)) if sample_weight is None else sample_weight
    if isinstance(class_weight, str):
        totals = [np.bincount(column, weights)[column] for column in labels.T]
        weights = weights * np.mean(np.reciprocal(totals), axis=0)
    elif class_weight is not None:
        weights = weights * np.prod(np.where(labels == 1, 4.0, 1.0), axis=1)
    return weights / weights.sum()


def count_draws(forest, row_count):
    """Return the number of draws of each row, as trees x rows."""
    return np.array([np.bincount(bag, minlength=row_count) for bag in forest.estimators_samples_])


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize(
    ("weight_kind", "class_kind", "has_groups", "output_count"),
    list(
        itertools.product(
            SAMPLE_WEIGHTS, [None, "dict", "balanced", "balanced_subsample"], [False, True], [1, 2]
        )
    ),
)
def test_bags_represent_the_weighted_data(weight_kind, class_kind, has_groups, output_count):
    sample_weight, labels = SAMPLE_WEIGHTS[weight_kind], LABELS[:, :output_count]
    class_weight = [{0: 1, 1: 4}] * output_count if class_kind == "dict" else class_kind
    expected = compute_expected_weights(sample_weight, class_weight, labels)
    row_count = np.count_nonzero(expected)
    size = sample_weight.sum() if weight_kind == "counts" else row_count
    X = np.zeros((ROW_COUNT, 1))
    for max_samples, replace in itertools.product([None, 0.5, 60], [True, False]):
        forest = RandomForestClassifier(
            150,
            class_weight=class_weight,
            max_samples=max_samples,
            replace=replace,
            oob_score=True,
            random_state=0,
            n_jobs=1,
        ).fit(X, labels.squeeze(), sample_weight, GROUPS if has_groups else None)
        draws = count_draws(forest, ROW_COUNT)
        assert not draws[:, expected == 0].any()

        default_size = row_count if replace else int(0.632 * row_count)
        bag_size = {None: default_size, 0.5: int(size / 2), 60: 60}[max_samples]
        if not has_groups:
            assert_array_equal(draws.sum(axis=1), bag_size)
        elif max_samples is not None:
            assert draws.sum(axis=1).max() == bag_size
            assert draws.sum(axis=1).mean() > 0.9 * bag_size
        if not replace:
            assert (draws <= (sample_weight if weight_kind == "counts" else 1)).all()
        assert (draws > 0).sum(axis=1).mean() > 0.2 * min(bag_size, row_count)

        is_in_bag = draws > 0
        if has_groups:
            is_in_bag = np.logical_or.reduceat(
                is_in_bag, np.cumsum(GROUP_SIZES) - GROUP_SIZES, axis=1
            )
            is_in_bag = is_in_bag[:, GROUPS]
            if max_samples is None:
                assert_array_equal(draws > 0, is_in_bag & (expected > 0))
                assert is_in_bag.mean(axis=0)[expected > 0].min() > 0.25
        scores = forest.oob_decision_function_.reshape(ROW_COUNT, -1)[:, 0]
        assert_array_equal(np.isnan(scores), is_in_bag.all(axis=0))
        if has_groups or sample_weight is None:
            assert not np.isnan(scores).any()

        roots = [
            (tree.tree_.value[0, :, 1], tree.tree_.weighted_n_node_samples[0]) for tree in forest
        ]
        actual = np.average([value for value, _ in roots], 0, [weight for _, weight in roots])
        assert_allclose(actual, expected @ labels, atol=0.04)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("estimator", "has_groups"),
    [
        (DecisionTreeClassifier(class_weight={0: 3}), False),
        (DecisionTreeRegressor(min_weight_fraction_leaf=0.05), False),
        (ExtraTreesRegressor(5), False),
        (RandomForestQuantileRegressor(5, bootstrap=False, max_depth=3, min_samples_leaf=1), False),
        (RandomForestClassifier(5), True),
        (RandomForestRegressor(5, max_samples=1.0), True),
    ],
)
def test_integer_weights_give_the_trees_of_repeated_rows(estimator, has_groups, seed):
    rng = np.random.default_rng(seed)
    X, y, counts = rng.normal(size=(80, 1)), rng.integers(3, size=80), rng.integers(5, size=80)
    groups = {"groups": np.arange(80) % 17} if has_groups else {}
    repeated_groups = {name: values.repeat(counts) for name, values in groups.items()}
    estimator = clone(estimator).set_params(random_state=seed)
    weighted = clone(estimator).fit(X, y, counts, **groups)
    repeated = estimator.fit(X.repeat(counts, axis=0), y.repeat(counts), **repeated_groups)
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("max_samples", "replace"), [(1.0, True), (0.4, True), (0.4, False), (9, False)]
)
def test_integer_weights_give_the_bag_distribution_of_repeated_rows(max_samples, replace, seed):
    counts = np.random.default_rng(seed).choice([0, 1, 2, 5, 40], 15)
    origins = np.arange(15).repeat(counts)
    forest = RandomForestRegressor(
        1500, max_samples=max_samples, replace=replace, random_state=seed
    )
    weighted = count_draws(forest.fit(np.zeros((15, 1)), np.zeros(15), counts), 15)
    forest.fit(np.zeros((len(origins), 1)), np.zeros(len(origins)))
    repeated = np.array(
        [np.bincount(origins[bag], minlength=15) for bag in forest.estimators_samples_]
    )
    for statistic in (lambda draws: draws, np.square, np.sign):
        actual, expected = statistic(weighted), statistic(repeated)
        standard_errors = np.sqrt((actual.var(axis=0) + expected.var(axis=0)) / 1500)
        assert (np.abs(actual.mean(axis=0) - expected.mean(axis=0)) <= 4.5 * standard_errors).all()


@pytest.mark.parametrize(
    "params", [{}, {"replace": False}, {"max_samples": 0.5}, {"class_weight": "balanced"}]
)
@pytest.mark.parametrize("groups", [None, GROUPS])
def test_zero_weight_equals_dropping_the_row(params, groups):
    rng = np.random.default_rng(0)
    X, mask = rng.normal(size=(ROW_COUNT, 3)), rng.random(ROW_COUNT) < 0.6
    forest = RandomForestClassifier(5, random_state=0, **params)
    masked = clone(forest).fit(X, LABELS[:, 1], mask, groups)
    forest.fit(X[mask], LABELS[mask, 1], groups=None if groups is None else groups[mask])
    assert_array_equal(masked.predict_proba(X), forest.predict_proba(X))


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("class_weight", [None, {0: 1, 1: 1.01}])
@pytest.mark.parametrize("round_weights", [np.ceil, np.asarray])
def test_largest_strata_of_a_count_table_keep_their_rate(replace, class_weight, round_weights):
    strata = np.arange(1, 501).repeat(2)
    weights = round_weights(1e6 / strata**1.5 * np.tile([0.99, 0.01], 500))
    forest = RandomForestClassifier(replace=replace, class_weight=class_weight, random_state=0)
    forest.fit(strata[:, np.newaxis], np.tile([0, 1], 500), weights)
    assert_allclose(forest.predict_proba([[1], [2]])[:, 1], 0.01, atol=0.004)


@pytest.mark.parametrize("scale", [1, 10**10])
@pytest.mark.parametrize(("max_samples", "replace"), [(1.0, True), (0.5, False)])
def test_fraction_of_counts_is_of_the_total_weight(max_samples, replace, scale):
    counts = np.array([9000, 1000, 500, 500, 90, 10, 50, 50, 10, 90, 70, 30]) * scale
    X, y = np.arange(6).repeat(2)[:, np.newaxis], np.tile([0, 1], 6)
    rates = counts[1::2] / (counts[::2] + counts[1::2])
    params = {"max_samples": max_samples, "replace": replace, "random_state": 0}
    classifier = RandomForestClassifier(**params).fit(X, y, counts)
    assert_allclose(classifier.predict_proba(X[::2])[:, 1], rates, atol=0.02)
    assert classifier[0].tree_.weighted_n_node_samples[0] == max_samples * counts.sum()
    quantiles = RandomForestQuantileRegressor(min_samples_leaf=1, **params).fit(X, y, counts)
    assert_array_equal(quantiles.predict(X[::2], quantiles=0.8), rates > 0.2)


def test_isolation_contamination_ignores_rows_of_zero_weight():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[800:] += 50
    forest = IsolationForest(contamination=0.1, random_state=0)
    assert np.sum(forest.fit(X, sample_weight=np.arange(1000) < 800).predict(X[:800]) == -1) == 80


@pytest.mark.parametrize("max_samples", ["auto", 0.2])
def test_isolation_scores_of_counts_match_repeated_rows(max_samples):
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(40, 2)), rng.choice([0, 1, 3, 100], 40)
    forest = IsolationForest(
        n_estimators=500, max_samples=max_samples, contamination=0.05, random_state=0
    )
    weighted, repeated_X = clone(forest).fit(X, sample_weight=counts), X.repeat(counts, axis=0)
    assert weighted.max_samples_ == forest.fit(repeated_X).max_samples_
    assert_allclose(weighted.score_samples(X), forest.score_samples(X), atol=0.025)
    assert weighted.offset_ == pytest.approx(np.quantile(weighted.score_samples(repeated_X), 0.05))


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("weighting", ["balanced", "dict", "inverse_size"])
def test_class_of_few_large_groups_stays_in_the_bags(weighting, replace):
    sizes = np.repeat([230, 5], [5, 50])
    groups = np.arange(55).repeat(sizes)
    y = (groups + 5) // 10
    rng = np.random.default_rng(0)
    X, test_X = (6 * np.eye(6)[y] + rng.normal(size=(len(y), 6)) for _ in range(2))
    class_weight = {"balanced": "balanced", "dict": {0: 0.04}}.get(weighting)
    weights = 1 / sizes[groups] if weighting == "inverse_size" else None
    forest = RandomForestClassifier(30, class_weight=class_weight, replace=replace, random_state=0)
    assert np.mean(forest.fit(X, y, weights, groups).predict(test_X[y == 0]) == 0) > 0.97


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("max_samples", [150, 0.075])
def test_small_bags_draw_rows_from_many_groups(max_samples, replace):
    groups = np.arange(20).repeat(100)
    X = (groups % 2 + np.random.default_rng(0).normal(scale=0.1, size=2000))[:, np.newaxis]
    forest = RandomForestClassifier(30, max_samples=max_samples, replace=replace, oob_score=True)
    forest.set_params(random_state=0).fit(X, groups % 2, groups=groups)
    assert {len(bag) for bag in forest.estimators_samples_} == {150}
    assert min(len(set(groups[bag])) for bag in forest.estimators_samples_) >= 8
    assert forest.oob_score_ > 0.99


def test_balancing_many_sparse_labels_keeps_bag_size_and_auc():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 8))
    latent = X @ rng.normal(size=(8, 12)) + 2 * X[:, :1] + 2 * rng.normal(size=(5000, 12))
    Y = latent > np.quantile(latent, 0.97, axis=0)
    aucs = []
    for class_weight in (None, "balanced", [{False: 1, True: 32}] * 12):
        forest = RandomForestClassifier(30, class_weight=class_weight, random_state=0)
        forest.fit(X[:2000], Y[:2000])
        assert min(len(set(bag)) for bag in forest.estimators_samples_) > 800
        probabilities = np.array(forest.predict_proba(X[2000:]))[:, :, 1].T
        aucs.append(roc_auc_score(Y[2000:], probabilities))
    assert aucs[1] >= aucs[0]


def test_class_weights_of_several_outputs_multiply_as_in_scikit_learn():
    params = {"bootstrap": False, "class_weight": [{0: 1, 1: 4}, {0: 2, 1: 0.5}]}
    X = np.zeros((ROW_COUNT, 1))
    actual = RandomForestClassifier(1, **params).fit(X, LABELS)
    expected = sklearn.ensemble.RandomForestClassifier(1, **params).fit(X, LABELS)
    assert_allclose(actual.predict_proba(X[:1]), expected.predict_proba(X[:1]), rtol=1e-5)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 4}])
def test_saved_model_records_its_class_weights(class_weight, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(ROW_COUNT, 3)), LABELS[:, 1]
    forest = RandomForestClassifier(class_weight=class_weight, min_samples_leaf=5, oob_score=True)
    forest.set_params(random_state=0).fit(X, y).save(tmp_path / "model.bosky")
    model = bosky.load(tmp_path / "model.bosky")
    weights = proximities(model, X, y, kind="gap", k=None)
    assert_allclose(weights @ np.eye(2)[y], forest.oob_decision_function_, atol=1e-5)
    actual, expected = (
        permutation_importance(fitted, X, y, oob=True, random_state=0) for fitted in (model, forest)
    )
    assert_array_equal(actual.values, expected.values)
