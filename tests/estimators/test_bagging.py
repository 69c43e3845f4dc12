"""Bags and out-of-bag results, with weights, groups and hard voting."""

import numpy as np
import pytest
from bosky import (
    RandomForestClassifier,
    RandomForestRegressor,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import f1_score, mean_absolute_error, r2_score

X, y = make_friedman1(300, 9, noise=1, random_state=0)
labels = np.where(y > 15, "high", "low")
weights = np.random.default_rng(0).uniform(0.2, 3, len(y))


def compute_oob_mask(forest, row_count):
    """Return a trees x rows mask of the out-of-bag rows."""
    return np.array(
        [np.bincount(bag, minlength=row_count) == 0 for bag in forest.estimators_samples_]
    )


def test_oob_fraction_is_36_8_percent():
    forest = RandomForestRegressor(200, max_depth=1, random_state=0).fit(X, y)
    assert {len(bag) for bag in forest.estimators_samples_} == {300}
    assert compute_oob_mask(forest, 300).mean() == pytest.approx(0.368, abs=0.005)


@pytest.mark.parametrize(
    ("params", "fit_params"),
    [
        ({}, {}),
        ({"max_samples": 0.4, "replace": False}, {}),
        ({}, {"sample_weight": weights}),
        ({}, {"groups": np.arange(300) % 70}),
    ],
)
def test_bags_and_oob_results_match_brute_force(params, fit_params):
    forest = RandomForestRegressor(60, oob_score=True, random_state=0, **params)
    forest.fit(X, y, **fit_params)
    for tree, bag in zip(forest, forest.estimators_samples_, strict=True):
        assert tree.tree_.n_node_samples[0] == len(set(bag))
        assert tree.tree_.value[0, 0, 0] == pytest.approx(y[bag].mean())
    is_oob = compute_oob_mask(forest, 300)
    expected = (is_oob * [tree.predict(X) for tree in forest]).sum(axis=0) / is_oob.sum(axis=0)
    assert_allclose(forest.oob_prediction_, expected)
    score = r2_score(y, expected, sample_weight=fit_params.get("sample_weight"))
    assert forest.oob_score_ == pytest.approx(score)
    assert_array_equal(
        clone(forest).set_params(oob_score=False).fit(X, y, **fit_params).predict(X),
        forest.predict(X),
    )


def test_out_of_bag_accuracy_is_weighted_by_rows_and_not_by_classes():
    forest = RandomForestClassifier(oob_score=True, class_weight={"high": 3}, random_state=0)
    forest.fit(X, labels, weights)
    is_correct = forest.classes_[forest.oob_decision_function_.argmax(axis=1)] == labels
    assert forest.oob_score_ == pytest.approx(np.average(is_correct, weights=weights))


def test_oob_score_accepts_a_callable():
    forest = RandomForestClassifier(oob_score=f1_score, random_state=0).fit(X, labels)
    predicted = forest.oob_decision_function_.argmax(axis=1)
    assert forest.oob_score_ == f1_score(labels == "low", predicted)

    forest = RandomForestRegressor(oob_score=mean_absolute_error, random_state=0).fit(X, y, weights)
    errors = np.abs(y - forest.oob_prediction_)
    assert forest.oob_score_ == pytest.approx(np.average(errors, weights=weights))
    forest.set_params(oob_score=lambda y_true, y_pred: np.abs(y_true - y_pred).max())
    assert forest.fit(X, y, weights).oob_score_ == errors.max()


def test_out_of_bag_callable_with_keyword_arguments_gets_the_weights():
    forest = RandomForestRegressor(oob_score=lambda *_, **kwargs: kwargs["sample_weight"].sum())
    assert forest.set_params(random_state=0).fit(X, y, weights).oob_score_ == weights.sum()


def test_rows_never_out_of_bag_are_nan_and_unscored():
    forest = RandomForestRegressor(2, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="do not have OOB scores") as caught:
        forest.fit(X[:60], y[:60] + 100)
    is_scored = compute_oob_mask(forest, 60).any(axis=0)
    assert len(caught) == 1
    assert_array_equal(np.isnan(forest.oob_prediction_), ~is_scored)
    expected = r2_score(y[:60][is_scored] + 100, forest.oob_prediction_[is_scored])
    assert forest.oob_score_ == pytest.approx(expected)


def test_oob_score_is_nan_without_oob_rows():
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = RandomForestClassifier(3, oob_score=True).fit([[0.0]], [1])
    assert np.isnan(forest.oob_score_)


def test_rows_of_large_class_weight_have_oob_predictions():
    X, y = make_classification(3000, weights=[0.98], flip_y=0, random_state=0)
    forest = RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=0)
    assert not np.isnan(forest.fit(X, y).oob_decision_function_).any()
    drawn = np.concatenate(forest.estimators_samples_)
    assert y[drawn].mean() == pytest.approx(0.5, abs=0.02)


def test_fractional_max_samples_is_invariant_to_weight_scale():
    forest = RandomForestRegressor(5, max_samples=0.5).fit(X, y, np.full(300, 1 / 300))
    assert {len(bag) for bag in forest.estimators_samples_} == {150}


def test_zero_weight_rows_are_not_drawn_even_if_weights_are_mutated_after_fit():
    mask = (np.arange(300) < 100).astype(float)
    forest = RandomForestRegressor(20).fit(X, y, mask)
    mask[:] = 1
    assert np.concatenate(forest.estimators_samples_).max() < 100


def test_balanced_subsample_balances_each_bag():
    forest = RandomForestClassifier(5, class_weight="balanced_subsample").fit(X, y > 20)
    assert_allclose([tree.tree_.value[0, 0] for tree in forest], 0.5, rtol=1e-5)


def test_bags_without_replacement_repeat_no_row():
    forest = RandomForestRegressor(10, replace=False, max_samples=0.6).fit(X, y)
    assert {(len(bag), len(set(bag))) for bag in forest.estimators_samples_} == {(180, 180)}


def test_groups_prevent_leakage_into_the_oob_score():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(50), 10)
    grouped_scores = []
    for _ in range(8):
        X, y = rng.normal(size=(50, 5))[subject], rng.integers(2, size=50)[subject]
        forest = RandomForestClassifier(50, oob_score=True, random_state=0)
        assert forest.fit(X, y).oob_score_ > 0.99
        grouped_scores.append(
            forest.fit(X, y, groups=[f"s{number}" for number in subject]).oob_score_
        )
    assert np.mean(grouped_scores) == pytest.approx(0.5, abs=0.08)
    by_subject = compute_oob_mask(forest, 500).reshape(50, 50, 10)
    assert_array_equal(by_subject.all(axis=2), by_subject.any(axis=2))


def test_each_tree_splits_only_on_its_subspace():
    forest = RandomForestRegressor(30, max_features_per_tree="sqrt", random_state=0).fit(X, y)
    used_columns = [frozenset(tree.tree_.feature) - {-2} for tree in forest]
    assert {len(columns) for columns in used_columns} == {3}
    assert frozenset.union(*used_columns) == set(range(9))


def test_oob_probabilities_use_hard_votes():
    forest = RandomForestClassifier(40, max_depth=2, voting="hard", oob_score=True, random_state=0)
    is_oob = compute_oob_mask(forest.fit(X, labels), 300)
    votes = np.array([tree.predict_proba(X)[:, 1] for tree in forest])
    assert set(votes.flat) <= {0, 0.5, 1}
    assert_allclose(forest.oob_decision_function_[:, 1], (votes * is_oob).sum(0) / is_oob.sum(0))


@pytest.mark.parametrize("minority_fraction", [0.02, 0.15, 0.3])
@pytest.mark.parametrize("max_samples", [None, 0.85])
def test_minority_rows_are_oob_for_a_tenth_of_trees_without_replacement(
    minority_fraction, max_samples
):
    is_rare = np.arange(300) < 300 * minority_fraction
    forest = RandomForestClassifier(
        200, max_depth=1, replace=False, max_samples=max_samples, class_weight="balanced"
    )
    is_oob = compute_oob_mask(forest.set_params(random_state=0).fit(X, is_rare), 300)
    assert 0.08 < is_oob[:, is_rare].mean() < 0.2
    assert_array_equal((~is_oob).sum(axis=1), int(300 * (max_samples or 0.632)))
