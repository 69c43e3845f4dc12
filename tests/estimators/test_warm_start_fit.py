"""`warm_start` keeps the existing trees and their bags."""

import numpy as np
import pandas as pd
import pytest
from bosky import (
    ExtraTreesRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris, make_friedman1

X, y = make_friedman1(300, 9, noise=1, random_state=0)
weights = np.random.default_rng(0).uniform(0.2, 3, len(y))


@pytest.mark.parametrize("cls", [RandomForestRegressor, ExtraTreesRegressor, IsolationForest])
@pytest.mark.parametrize("make_random_state", [lambda: 3, lambda: np.random.RandomState(3)])
def test_warm_start_equals_a_single_fit(cls, make_random_state):
    warm = cls(n_estimators=4, warm_start=True, random_state=make_random_state()).fit(X, y)
    warm.set_params(n_estimators=11).fit(X, y)
    single_fit = cls(n_estimators=11, random_state=make_random_state()).fit(X, y)
    assert_array_equal(warm.apply(X), single_fit.apply(X))
    assert_array_equal(warm.predict(X), single_fit.predict(X))
    assert_array_equal(warm.estimators_samples_, single_fit.estimators_samples_)


def test_warm_start_without_a_seed_draws_new_bags():
    forest = RandomForestRegressor(2, warm_start=True).fit(X, y)
    dropped = forest.estimators_samples_[1]
    forest.estimators_ = forest.estimators_[:1]
    assert not np.array_equal(forest.fit(X, y).estimators_samples_[1], dropped)


def test_warm_start_with_categories_matches_levels_by_value():
    frame = pd.DataFrame({"colour": ["red", "green", "blue"] * 20})
    target = np.tile([1.0, 2.0, 3.0], 20)
    forest = RandomForestRegressor(3, warm_start=True, bootstrap=False).fit(frame, target)
    forest.set_params(n_estimators=6).fit(frame[target < 3], target[target < 3])
    assert_array_equal(forest.predict(frame[:2]), [1, 2])


def test_warm_start_on_other_rows_keeps_bags_and_rejects_oob_score():
    forest = RandomForestRegressor(30, warm_start=True, oob_score=True, random_state=0)
    first = forest.fit(X, y, weights).estimators_samples_
    with pytest.raises(ValueError, match="different data"):
        forest.set_params(n_estimators=32).fit(X[:100], y[:100])
    forest.set_params(oob_score=False).fit(X[:100], y[:100])
    assert not hasattr(forest, "oob_score_")
    assert_array_equal(forest.estimators_samples_[:30], first)
    assert [len(bag) for bag in forest.estimators_samples_[30:]] == [100, 100]


def test_warm_start_rejects_numeric_labels_after_strings():
    X, y = load_iris(return_X_y=True)
    names = np.array(["a", "b", "c"])[y]
    forest = RandomForestClassifier(5, warm_start=True).fit(X[:100], names[:100])
    expected = forest.predict_proba(X)
    with pytest.raises(ValueError, match="cannot order values"):
        forest.set_params(n_estimators=10).fit(X[50:], y[50:])
    assert_array_equal(forest.classes_, ["a", "b"])
    assert_array_equal(forest.predict_proba(X), expected)
