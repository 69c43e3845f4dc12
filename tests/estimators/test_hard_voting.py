"""Hard voting gives each tree one vote, which tied classes of a leaf divide equally."""

import numpy as np
import pytest
from bosky import ExtraTreesClassifier, RandomForestClassifier
from numpy.testing import assert_allclose


@pytest.mark.parametrize("forest_class", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize("ccp_alpha", [0.0, 0.1])
@pytest.mark.parametrize("class_count", [2, 3, 7])
def test_tied_classes_get_equal_votes(forest_class, ccp_alpha, class_count):
    X = np.repeat(np.arange(20), class_count).reshape(-1, 1)
    y = np.tile(np.arange(class_count), 20)
    forest = forest_class(5, voting="hard", bootstrap=False, ccp_alpha=ccp_alpha).fit(X, y)
    assert_allclose(forest.predict_proba(X), 1 / class_count)


def test_weights_that_tie_up_to_rounding_divide_the_vote():
    forest = RandomForestClassifier(1, voting="hard", bootstrap=False)
    forest.fit(np.zeros((4, 1)), ["a", "a", "b", "c"], sample_weight=[0.1, 0.2, 0.3, 0.29])
    assert_allclose(forest.predict_proba([[0]]), [[0.5, 0.5, 0]])


def test_each_output_has_its_own_vote():
    forest = RandomForestClassifier(1, voting="hard", bootstrap=False)
    forest.fit(np.zeros((4, 1)), [[0, 0], [0, 1], [1, 1], [1, 2]])
    first, second = forest.predict_proba([[0]])
    assert_allclose(first, [[0.5, 0.5]])
    assert_allclose(second, [[0, 1, 0]])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("parameters", [{}, {"class_weight": "balanced"}, {"ccp_alpha": 0.01}])
def test_votes_are_invariant_to_renaming_classes(seed, parameters):
    rng = np.random.default_rng(seed)
    X, y, names = rng.integers(5, size=(120, 2)), rng.integers(4, size=120), rng.permutation(4)
    forest = RandomForestClassifier(20, voting="hard", random_state=seed, **parameters)
    expected = forest.fit(X, y).predict_proba(X)
    assert_allclose(forest.fit(X, names[y]).predict_proba(X)[:, names], expected)


def test_hard_and_soft_voting_can_predict_different_classes():
    def fit_stumps(voting):
        forest = RandomForestClassifier(bootstrap=False, voting=voting, warm_start=True)
        for count, positive_count in enumerate([9, 4, 4], start=1):
            forest.set_params(n_estimators=count).fit(
                np.zeros((10, 1)), np.arange(10) < positive_count
            )
        return forest

    soft, hard = fit_stumps("soft"), fit_stumps("hard")
    assert_allclose(soft.predict_proba([[0]]), [[13 / 30, 17 / 30]])
    assert_allclose(hard.predict_proba([[0]]), [[2 / 3, 1 / 3]])
    assert_allclose(hard.model_.predict_proba([[0]]), [[2 / 3, 1 / 3]])
    assert (soft.predict([[0]])[0], hard.predict([[0]])[0]) == (True, False)
