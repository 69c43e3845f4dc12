"""Pickles and copies omit the per-row inputs of a fit."""

import copy
import pickle

import bosky
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

rng = np.random.default_rng(0)
X, y = rng.normal(size=(200, 3)), rng.integers(2, size=200)


COPY_FUNCTIONS = [copy.deepcopy, lambda estimator: pickle.loads(pickle.dumps(estimator))]


def measure_pickle_overhead(estimator):
    """Return the size in bytes of the estimator's pickle, excluding its model."""
    return len(pickle.dumps(estimator)) - len(pickle.dumps(estimator.model_))


@pytest.mark.parametrize(
    ("forest", "takes_groups"),
    [
        (bosky.RandomForestClassifier(3, class_weight="balanced"), True),
        (bosky.ExtraTreesClassifier(3, class_weight={0: 2}), False),
        (bosky.RandomForestRegressor(3), True),
        (bosky.RandomForestQuantileRegressor(3), True),
        (bosky.IsolationForest(n_estimators=3), False),
        (bosky.RandomTreesEmbedding(3), False),
    ],
)
@pytest.mark.parametrize("has_weights", [False, True])
def test_pickle_stores_no_per_row_data(forest, takes_groups, has_weights):
    overheads = []
    for repeats in (2, 20):
        fit_params = {"sample_weight": np.arange(200 * repeats) % 7} if has_weights else {}
        if takes_groups and has_weights:
            fit_params["groups"] = np.arange(200 * repeats) % 50
        fitted = clone(forest).fit(np.tile(X, (repeats, 1)), np.tile(y, repeats), **fit_params)
        overheads.append([measure_pickle_overhead(fitted[0]), measure_pickle_overhead(fitted)])
        assert len(fitted.estimators_samples_) == 3
    assert np.abs(np.diff(overheads, axis=0)).max() < 50


@pytest.mark.parametrize("copy_estimator", COPY_FUNCTIONS)
@pytest.mark.parametrize(
    ("params", "fit_params"),
    [
        ({}, {}),
        ({"class_weight": "balanced_subsample"}, {}),
        ({"class_weight": "balanced", "bootstrap": False}, {"sample_weight": 1.0 + y}),
    ],
)
def test_copy_keeps_bags_that_need_no_row_data(params, fit_params, copy_estimator):
    forest = bosky.RandomForestClassifier(3, **params).fit(X, y, **fit_params)
    assert_array_equal(copy_estimator(forest).estimators_samples_, forest.estimators_samples_)


@pytest.mark.parametrize("copy_estimator", COPY_FUNCTIONS)
@pytest.mark.parametrize(
    ("params", "fit_params"),
    [
        ({"class_weight": "balanced"}, {}),
        ({}, {"sample_weight": 1.0 + y}),
        ({}, {"groups": np.arange(200) % 9}),
    ],
)
def test_copy_raises_for_bags_that_need_row_data(params, fit_params, copy_estimator):
    forest = copy_estimator(bosky.RandomForestClassifier(3, **params).fit(X, y, **fit_params))
    with pytest.raises(AttributeError, match="before pickling"):
        _ = forest.estimators_samples_


@pytest.mark.parametrize("copy_estimator", COPY_FUNCTIONS)
def test_copy_predicts_oob_quantiles_unless_weighted(copy_estimator):
    forest = bosky.RandomForestQuantileRegressor(20, random_state=0).fit(X, X[:, 0])
    for quantiles in ([0.1, 0.9], "mean"):
        expected = forest.predict(X, quantiles, oob_score=True)
        assert_array_equal(copy_estimator(forest).predict(X, quantiles, oob_score=True), expected)
    with pytest.raises(ValueError, match="that the forest was trained on"):
        copy_estimator(forest).predict(X[::-1], oob_score=True)

    assert forest.fit(X, X[:, 0], 1.0 + y).predict(X, oob_score=True).shape == (200,)
    with pytest.raises(ValueError, match="before pickling"):
        copy_estimator(forest).predict(X, oob_score=True)
