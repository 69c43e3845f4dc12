"""`bosky.tune` selects parameters by out-of-bag loss, and reports a nested score."""

import pickle

import bosky
import numpy as np
import pytest
from bosky._evaluation import evaluate
from bosky.inspection import select_features
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score
from support.inspection_cases import CASES
from tuning_helpers import make_noisy_regression, parametrize_cases


def test_oob_tools_raise_without_bootstrap():
    X, y = make_noisy_regression(30)
    with pytest.raises(ValueError, match="bootstrap=True"):
        bosky.ExtraTreesRegressor("auto").fit(X, y)
    for function in (bosky.tune, select_features):
        with pytest.raises(ValueError, match="bootstrap=True"):
            function(bosky.ExtraTreesRegressor(), X, y)
        with pytest.raises(TypeError, match="must be an estimator"):
            function(CASES["numbers"].forest.model_, X, y)


def is_tuned_copy(tuned, refitted):
    """Whether the models are equal, except that the first records that it was tuned."""
    return tuned.model_._core == bosky._core.mark_as_tuned(refitted.model_._core)


@parametrize_cases
def test_tuned_forest_equals_a_refit_with_its_parameters(case):
    original = case.unfitted_forest
    tuned = bosky.tune(original, *case.fit_arguments)
    assert is_tuned_copy(tuned, clone(tuned).fit(*case.fit_arguments))
    assert original.get_params() == case.unfitted_forest.get_params()
    assert not hasattr(original, "n_features_in_")
    assert tuned.tuning_[0][:2] == (4 if case.is_regression else 2, original.min_samples_leaf)


def test_tune_increases_leaf_size_for_a_noisy_target_on_any_thread_count():
    (X, y), held_out = make_noisy_regression(800), make_noisy_regression(5000, seed=1)
    forest = bosky.RandomForestRegressor("auto", oob_score=True, random_state=0)
    tuned, second = (bosky.tune(clone(forest).set_params(n_jobs=n), X, y) for n in (2, 1))
    assert tuned.tuning_ == second.tuning_ == pickle.loads(pickle.dumps(tuned)).tuning_
    assert is_tuned_copy(tuned, clone(tuned).fit(X, y))
    assert tuned.min_samples_leaf > 1
    assert tuned.score(*held_out) > forest.fit(X, y).score(*held_out) + 0.005


@pytest.mark.slow
def test_tune_improves_accuracy_if_few_columns_are_informative():
    X = np.random.default_rng(0).normal(size=(2500, 40))
    y = X[:, 0] * X[:, 1] > 0
    forest = bosky.RandomForestClassifier(30, random_state=0)
    tuned = bosky.tune(forest, X[:1500], y[:1500])
    default = forest.fit(X[:1500], y[:1500])
    assert tuned.score(X[1500:], y[1500:]) > default.score(X[1500:], y[1500:]) + 0.05


def test_extrapolated_trial_loss_matches_the_full_forest():
    X, y = make_friedman1(30_000, 5, noise=2, random_state=0)
    forest = bosky.RandomForestRegressor(60, max_features=1, max_samples=0.05, random_state=0)
    trial = bosky.tune(forest, X[:20_000], y[:20_000]).tuning_[0]
    assert trial.n_trees < 30
    score = forest.fit(X[:20_000], y[:20_000]).score(X[20_000:], y[20_000:])
    assert trial.loss == pytest.approx(1 - score, rel=0.04)


def test_tune_without_a_seed_keeps_its_trees_in_one_run():
    X, y = make_noisy_regression(100)
    tuned = bosky.tune(bosky.RandomForestRegressor(400), X, y)
    assert [run[1:] for run in bosky._core.get_runs(tuned.model_._core)] == [(0, 400)]


def test_out_of_bag_predictions_of_tune_ignore_their_own_row():
    """A row's target changes the selected parameters here, but never the row's own prediction."""
    X, y = make_noisy_regression(60)
    forest = bosky.RandomForestRegressor(30, oob_score=True, random_state=0)
    expected, settings = bosky.tune(forest, X, y).oob_prediction_, set()
    for row in range(6):
        tuned = bosky.tune(forest, X, y + 200 * (np.arange(60) == row))
        settings.add((tuned.max_features, tuned.min_samples_leaf))
        assert tuned.oob_prediction_[row] == expected[row]
    assert len(settings) > 1


@pytest.mark.parametrize("seed", [0, None])
def test_oob_score_and_evaluation_of_a_tuned_forest_agree(seed):
    X, y = make_noisy_regression(100)
    tuned = bosky.tune(bosky.RandomForestRegressor(40, oob_score=True, random_state=seed), X, y)
    assert tuned.oob_score_ == pytest.approx(r2_score(y, tuned.oob_prediction_))
    assert tuned.oob_score_ == pytest.approx(evaluate(tuned, X, y).metrics[0].value)


@pytest.mark.slow
def test_oob_score_of_tune_is_at_chance_on_noise():
    scores = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        forest = bosky.RandomForestClassifier(50, oob_score=True, random_state=seed)
        scores.append(bosky.tune(forest, rng.normal(size=(60, 8)), rng.random(60) < 0.5).oob_score_)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.04)
