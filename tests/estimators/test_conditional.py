"""Conditional-inference splits: column selection is not biased by cardinality."""

import bosky
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy import stats
from sklearn.datasets import load_diabetes, load_digits, load_wine
from sklearn.model_selection import KFold, cross_val_score


def make_noise_table(rng, row_count):
    levels = {f"levels_{count}": rng.integers(count, size=row_count) for count in (2, 4, 10, 20)}
    return pd.DataFrame(levels).astype("category").assign(number=rng.normal(size=row_count))


def compute_root_frequencies(forest_class, splitter):
    rng = np.random.default_rng(0)
    root_columns = []
    for seed in range(600):
        X, y = make_noise_table(rng, 300), rng.normal(size=300)
        forest = forest_class(
            1, splitter=splitter, max_depth=1, max_features=None, random_state=seed
        )
        forest.fit(X, y > 0 if forest_class is bosky.RandomForestClassifier else y)
        root_columns.append(forest.feature_importances_.argmax())
    return np.bincount(root_columns, minlength=5) / len(root_columns)


@pytest.mark.parametrize(
    "forest_class", [bosky.RandomForestClassifier, bosky.RandomForestRegressor]
)
def test_noise_columns_reach_the_root_equally_often(forest_class):
    assert compute_root_frequencies(forest_class, "conditional") == pytest.approx(0.2, abs=0.055)


def test_best_splitter_is_biased_toward_high_cardinality():
    assert compute_root_frequencies(bosky.RandomForestClassifier, "best")[0] < 0.08


@pytest.mark.parametrize("seed", range(20))
def test_root_column_has_the_minimum_p_value(seed):
    rng = np.random.default_rng(seed)
    X, y = make_noise_table(rng, 400), rng.integers(3, size=400)
    p_values = []
    for column in (X[name] for name in X):
        if column.dtype == "category":
            test = stats.chi2_contingency(pd.crosstab(column, y), correction=False)
            p_values.append(stats.chi2.sf(test.statistic * 399 / 400, test.dof))
        else:
            explained = column.groupby(y).transform("mean").var() / column.var()
            p_values.append(stats.chi2.sf(399 * explained, 2))
    tree = bosky.DecisionTreeClassifier(splitter="conditional", max_depth=1).fit(X, y)
    assert p_values[tree.feature_importances_.argmax()] <= min(p_values) + 0.005


def test_informative_missingness_is_selected():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.integers(2, size=200)
    X[y == 1, 2] = np.nan
    tree = bosky.DecisionTreeClassifier(splitter="conditional").fit(X, y)
    assert tree.get_depth() == 1
    assert tree.score(X, y) == 1


def test_sparse_input_selects_the_same_columns():
    X, y = load_digits(return_X_y=True)
    tree = bosky.DecisionTreeClassifier(splitter="conditional", random_state=0)
    dense = tree.fit(X, y).tree_.feature
    np.testing.assert_array_equal(tree.fit(scipy.sparse.csr_array(X), y).tree_.feature, dense)


@pytest.mark.parametrize(
    ("forest_class", "load"),
    [(bosky.RandomForestClassifier, load_wine), (bosky.RandomForestRegressor, load_diabetes)],
)
def test_score_is_close_to_best_splitter(forest_class, load):
    def compute_cv_score(splitter):
        forest, folds = (
            forest_class(splitter=splitter, random_state=0),
            KFold(shuffle=True, random_state=0),
        )
        return cross_val_score(forest, *load(return_X_y=True), cv=folds).mean()

    assert compute_cv_score("conditional") > compute_cv_score("best") - 0.03
