"""UnsupervisedForest: clusters, outliers and proximities of unlabelled rows."""

import pickle

import bosky
import numpy as np
import pandas as pd
import pytest
from bosky import _core
from bosky._data import read_training_table
from numpy.testing import assert_array_equal
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks


@parametrize_with_checks([bosky.UnsupervisedForest(n_estimators=20)])
def test_unsupervised_forest_passes_scikit_learn_check(estimator, check):
    check(estimator)


def test_shuffled_copy_keeps_marginals_and_removes_correlation():
    steps = np.arange(500)
    X = pd.DataFrame(
        {"id": 2**60 + steps, "x": np.where(steps % 7, steps, np.nan), "word": steps.astype(str)}
    )
    table = read_training_table(X)
    real, shuffled = np.split(_core.append_shuffled_copy(table, 0, None).to_numpy(), 2)
    assert_array_equal(real, table.to_numpy())
    assert_array_equal(np.sort(shuffled, axis=0), np.sort(real, axis=0))
    assert abs(pd.DataFrame(shuffled).corr().iloc[0, 1]) < 0.2


def compute_mean_rand_score(X, y):
    forests = (bosky.UnsupervisedForest(len(set(y)), random_state=seed) for seed in range(5))
    return np.mean([adjusted_rand_score(y, forest.fit_predict(X)) for forest in forests])


def test_clusters_match_wine_classes():
    assert compute_mean_rand_score(*load_wine(return_X_y=True)) > 0.8


@pytest.mark.parametrize(("name", "min_score"), [("votes", 0.5), ("soybean", 0.45)])
def test_clusters_match_classes_of_categorical_data_with_missing_values(
    shared_data, name, min_score
):
    assert compute_mean_rand_score(*shared_data(name)) > min_score


def test_oob_score_detects_dependence_between_columns():
    noise = np.random.default_rng(0).normal(size=(400, 4))
    forest = bosky.UnsupervisedForest(random_state=0)
    assert forest.fit(noise).oob_score_ < 0.56
    assert forest.fit(noise.cumsum(axis=1)).oob_score_ > 0.7


def test_a_row_that_breaks_the_dependence_is_an_outlier():
    rng = np.random.default_rng(0)
    X = rng.choice([-3, 3], (300, 1)) + rng.normal(size=(300, 6))
    X[0] = [3, -3, 3, -3, 3, -3]
    assert bosky.UnsupervisedForest(random_state=0).fit(X).outlier_scores(X).argmax() == 0


def test_proximities_of_every_kind_are_preserved_by_pickling_and_saving(tmp_path):
    X, _ = load_wine(return_X_y=True)
    forest = bosky.UnsupervisedForest(3, random_state=0, n_jobs=1).fit(X)
    assert_array_equal(forest.labels_, forest.set_params(n_jobs=3).fit_predict(X))
    forest.save(tmp_path / "forest.bosky")
    for kind in ("all", "oob", "gap"):
        expected = forest.proximities(X, kind=kind)
        assert expected.shape == (len(X), len(X))
        for restored in (pickle.loads(pickle.dumps(forest)), bosky.load(tmp_path / "forest.bosky")):
            assert (bosky.proximity.proximities(restored, X, kind=kind) != expected).nnz == 0
    assert forest.embed(X[:50]).shape == (50, 2)
