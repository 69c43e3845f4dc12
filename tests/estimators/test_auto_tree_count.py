"""`n_estimators="auto"` adds trees until the out-of-bag loss converges."""

import bosky
import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from tuning_helpers import have_same_trees, make_noisy_regression, parametrize_cases


@parametrize_cases
def test_auto_equals_the_fixed_size_forest_on_any_thread_count(case):
    first, second = (
        case.unfitted_forest.set_params(n_estimators="auto", n_jobs=count).fit(*case.fit_arguments)
        for count in (1, 3)
    )
    assert first.n_estimators == "auto"
    assert have_same_trees(first, second)
    assert have_same_trees(
        first, case.unfitted_forest.set_params(n_estimators=len(first)).fit(*case.fit_arguments)
    )


def test_auto_loss_is_about_half_a_percent_above_an_infinite_forest():
    X, y = make_friedman1(3400, noise=1, random_state=0)
    forest = bosky.RandomForestRegressor("auto", random_state=0).fit(X[:400], y[:400])
    trees = np.array([tree.predict(X[400:]) for tree in forest.estimators_])
    excess = trees.var(axis=0).mean() / len(forest)
    assert 0.003 < excess / np.mean((trees.mean(axis=0) - y[400:]) ** 2) < 0.007


@pytest.mark.parametrize("row_count", [1, 2, 100])
def test_auto_grows_the_minimum_tree_count_for_a_constant_target(row_count):
    X = np.arange(row_count).reshape(-1, 1)
    assert len(bosky.RandomForestRegressor("auto").fit(X, np.full(row_count, 0.1))) == 50


@pytest.mark.filterwarnings("error")
def test_auto_continues_from_a_warm_start():
    X, y = make_noisy_regression(200)
    forest = bosky.RandomForestRegressor(20, warm_start=True, random_state=0).fit(X, y)
    expected = bosky.RandomForestRegressor("auto", random_state=0).fit(X, y)
    for _ in range(2):
        assert have_same_trees(forest.set_params(n_estimators="auto").fit(X, y), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["satellite", "vehicle", "ames", "mammography"])
def test_auto_score_matches_1000_trees(name, shared_data):
    X, y = shared_data(name)
    forest_class = bosky.RandomForestRegressor if y.dtype == float else bosky.RandomForestClassifier
    train_count = len(y) // 2
    auto, many = (
        forest_class(size, random_state=0).fit(X[:train_count], y[:train_count])
        for size in ("auto", 1000)
    )
    assert len(auto) < 500
    assert auto.score(X[train_count:], y[train_count:]) > many.score(
        X[train_count:], y[train_count:]
    ) - 0.3 / np.sqrt(train_count)
