"""The out-of-bag curve, strength and correlation, and unbiased importance."""

from dataclasses import astuple, is_dataclass, replace
from functools import partial

import bosky
import numpy as np
import pytest
from bosky.inspection import (
    oob_curve,
    permutation_importance,
    strength_correlation,
    unbiased_importance,
)
from numpy.testing import assert_allclose, assert_equal
from sklearn.datasets import make_friedman1
from support.inspection_cases import CASES, make_high_cardinality_noise

compute_oob_permutation_importance = partial(permutation_importance, oob=True)
for_each_function = pytest.mark.parametrize(
    "function",
    [oob_curve, strength_correlation, unbiased_importance, compute_oob_permutation_importance],
)
for_each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def predict_per_tree(case):
    return np.array([case.predict_matrix(tree, case.X) for tree in case.forest.estimators_])


def to_tuple(result):
    return astuple(result) if is_dataclass(result) else result


@for_each_case
def test_oob_curve_equals_the_error_of_each_forest_prefix(case):
    sums = np.cumsum(predict_per_tree(case) * case.oob_mask[..., np.newaxis], axis=0)
    expected = []
    for prediction_sums, tree_counts in zip(sums, np.cumsum(case.oob_mask, axis=0), strict=True):
        has_oob_prediction = tree_counts > 0
        losses = case.compute_losses(
            prediction_sums[has_oob_prediction] / tree_counts[has_oob_prediction, np.newaxis],
            has_oob_prediction,
        )
        expected.append(np.average(losses, weights=case.weights[has_oob_prediction]))
    curve = oob_curve(case.forest, *case.fit_arguments)
    assert_allclose(curve.error, expected)
    assert curve.n_trees.tolist() == list(range(1, 9))


@pytest.mark.parametrize("name", ["class weights", "groups and weights"])
def test_oob_curve_ends_at_oob_score(name):
    case = replace(CASES[name])
    case.parameters = case.parameters | {"oob_score": True, "n_estimators": 60}
    curve = oob_curve(
        case.forest, *case.fit_arguments, scoring="r2" if case.is_regression else None
    )
    assert curve.error[-1] == pytest.approx(1 - case.forest.oob_score_)


@for_each_case
def test_strength_and_correlation_match_breimans_definitions(case):
    predictions, oob_mask, weights = predict_per_tree(case), case.oob_mask, case.weights
    has_oob_prediction = oob_mask.any(axis=0)

    def average_per_tree(array):
        return (array * oob_mask) @ weights / (oob_mask @ weights)

    def average_per_row(array):
        return (
            np.einsum("trc,tr->rc", array, oob_mask)
            / np.maximum(oob_mask.sum(axis=0), 1)[:, np.newaxis]
        )

    if case.is_regression:
        errors = average_per_tree(
            np.array([case.compute_losses(tree_predictions) for tree_predictions in predictions])
        )
        forest_error = np.average(
            case.compute_losses(average_per_row(predictions)), weights=weights * has_oob_prediction
        )
        target_mean = np.average(case.target_matrix, axis=0, weights=weights)
        correlation = forest_error / np.sqrt(errors).mean() ** 2
        strength = 1 - errors.mean() / np.average(case.compute_losses(target_mean), weights=weights)
        bound = correlation * errors.mean()
    else:
        votes = np.eye(3)[predictions.argmax(axis=2)]
        signs = (
            case.target_matrix
            - np.eye(3)[np.where(case.target_matrix, -1, average_per_row(votes)).argmax(axis=1)]
        )
        margins = (average_per_row(votes) * signs).sum(axis=1)[has_oob_prediction]
        tree_margins = (votes * signs).sum(axis=2)
        deviations = np.sqrt(
            average_per_tree(tree_margins**2) - average_per_tree(tree_margins) ** 2
        )
        strength, correlation = margins.mean(), margins.var() / deviations.mean() ** 2
        bound = correlation * (1 - strength**2) / strength**2 if strength > 0 else np.inf
    actual = strength_correlation(case.forest, *case.fit_arguments)
    assert_allclose(actual, [strength, correlation, bound], atol=1e-12)


def test_max_features_increases_correlation_after_strength_saturates_on_sonar(shared_data):
    X, y = shared_data("sonar")
    forests = (
        bosky.RandomForestClassifier(500, max_features=max_features, random_state=0)
        for max_features in (1, 8, 50)
    )
    strength, correlation, _ = np.array(
        [strength_correlation(forest.fit(X, y), X, y) for forest in forests]
    ).T
    assert correlation[2] - correlation[1] > (correlation[1] - correlation[0]) / 2 > 0
    assert strength[2] - strength[1] < (strength[1] - strength[0]) / 3


@for_each_case
def test_unbiased_importance_multiplies_in_bag_and_oob_mean_differences(case):
    targets, weights = case.target_matrix, case.weights
    if "class_weight" in case.parameters:
        weights = np.array([case.parameters["class_weight"][label] for label in case.y])
    variance = np.average((targets - np.average(targets, 0, weights)) ** 2, 0, weights)
    scale = 1 / variance / len(variance) if case.is_regression else 1 / variance.sum()
    expected = np.zeros(4)
    for tree, is_oob in zip(case.forest.estimators_, case.oob_mask, strict=True):
        nodes = tree.tree_
        node_row_weights = tree.decision_path(case.X).toarray().T * is_oob * weights
        for node in np.flatnonzero(nodes.children_left >= 0):
            children = [nodes.children_left[node], nodes.children_right[node]]
            if node_row_weights[children].any(axis=1).all():
                in_bag_difference = np.subtract(*nodes.value[children]).ravel()
                oob_difference = np.subtract(
                    *(np.average(targets, 0, node_row_weights[child]) for child in children)
                )
                sizes = nodes.weighted_n_node_samples
                weight = sizes[children].prod() / sizes[node] / sizes[0]
                expected[nodes.feature[node]] += (
                    weight * (in_bag_difference * oob_difference * scale).sum() / 8
                )
    assert_allclose(
        unbiased_importance(case.forest, *case.fit_arguments).values, expected, atol=1e-12
    )


@pytest.mark.parametrize("seed", range(5))
def test_high_cardinality_noise_biases_only_impurity_importance(seed):
    X, y = make_high_cardinality_noise(seed)
    forest = bosky.RandomForestClassifier(random_state=seed).fit(X, y)
    signal, continuous, *_ = forest.feature_importances_
    assert continuous > 0.75 * signal
    for actual in (
        unbiased_importance(forest, X, y),
        compute_oob_permutation_importance(forest, X, y),
        permutation_importance(forest, *make_high_cardinality_noise(seed + 100)),
    ):
        assert abs(actual.values[1:]).max() < 0.15 * actual["signal"]


@for_each_function
def test_results_are_identical_for_any_thread_count(function):
    X, y = make_friedman1(3000, random_state=0)
    forest = bosky.RandomForestRegressor(12, random_state=0).fit(X, y)
    expected, *actual = (to_tuple(function(forest, X, y, n_jobs=n_jobs)) for n_jobs in (1, 2, 7))
    assert_equal(actual, [expected, expected])


@for_each_function
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_loaded_model_matches_estimator_with_reordered_columns(function, class_weight, tmp_path):
    X, y = CASES["frame"].X, CASES["classes"].y
    forest = bosky.RandomForestClassifier(20, class_weight=class_weight).fit(X, y)
    forest.save(tmp_path / "forest.bosky")
    actual = function(bosky.load(tmp_path / "forest.bosky"), X.iloc[:, ::-1].assign(other=1), y)
    assert_equal(to_tuple(actual), to_tuple(function(forest, X, y)))


@for_each_function
def test_oob_functions_reject_data_other_than_the_training_set(function):
    case = CASES["groups and weights"]
    X, y, weights, groups = case.fit_arguments
    perturbed_X = X.copy()
    perturbed_X[7, 2] = np.nextafter(X[7, 2], 9)
    for rows in [
        (perturbed_X, y, weights, groups),
        (X, y[::-1], weights, groups),
        (X, y, None, groups),
        (X, y, weights, None),
        (X[1:], y[1:], weights[1:], groups[1:]),
    ]:
        with pytest.raises(ValueError, match="that the forest was trained on"):
            function(case.forest, *rows)


@for_each_function
def test_oob_functions_require_a_fitted_forest_with_bootstrap(function):
    X, y = CASES["numbers"].X, CASES["numbers"].y
    with pytest.raises(ValueError, match="bootstrap=True"):
        function(bosky.ExtraTreesRegressor(3).fit(X, y), X, y)
    with pytest.raises(ValueError, match="not fitted"):
        function(bosky.RandomForestRegressor(), X, y)
    with pytest.raises(TypeError, match="Expected a fitted bosky estimator"):
        function("forest.bosky", X, y)


@for_each_function
def test_progress_bar_is_shown_only_on_request(function, capsys):
    case = CASES["numbers"]
    function(case.forest, case.X, case.y)
    assert not capsys.readouterr().err
    function(case.forest, case.X, case.y, progress=True)
    assert "100%" in capsys.readouterr().err
