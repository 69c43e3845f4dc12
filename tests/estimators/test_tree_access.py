"""`estimators_`, `tree_`, and the unsupervised forests whose results follow from them."""

import pickle

import bosky
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.preprocessing import OneHotEncoder

X, y = make_friedman1(300, 6, noise=1, random_state=0)
X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
labels = np.array(["low", "mid", "top"])[np.digitize(y, [12, 17])]

FORESTS = [
    (bosky.RandomForestRegressor(), y),
    (bosky.RandomForestRegressor(criterion="absolute_error", max_depth=5), y),
    (bosky.ExtraTreesRegressor(criterion="poisson"), np.column_stack([y, y**2])),
    (bosky.RandomForestClassifier(min_samples_leaf=4), labels),
    (bosky.RandomForestClassifier(min_samples_leaf=4, voting="hard"), labels),
    (bosky.ExtraTreesClassifier(criterion="entropy", ccp_alpha=0.01), labels),
]


@pytest.fixture(params=FORESTS, ids=lambda pair: repr(pair[0]))
def forest(request):
    estimator, target = request.param
    return clone(estimator).set_params(n_estimators=8, random_state=0).fit(X, target)


def predict_values(estimator):
    return getattr(estimator, "predict_proba", estimator.predict)(X)


def trace_path(tree, row):
    """Return the nodes that `row` visits, computed from the tree's arrays."""
    path = [0]
    while tree.children_left[node := path[-1]] != -1:
        value = row[tree.feature[node]]
        goes_left = (
            tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        )
        path.append((tree.children_left if goes_left else tree.children_right)[node])
    return path


def test_forest_predicts_the_mean_of_its_trees(forest):
    assert_allclose(
        np.mean([predict_values(tree) for tree in forest], axis=0), predict_values(forest)
    )


def test_tree_arrays_reproduce_leaves_paths_and_predictions(forest):
    indicator, starts = forest.decision_path(X[:40])
    for index, tree in enumerate(forest.estimators_):
        paths = [trace_path(tree.tree_, row) for row in X[:40]]
        leaves = [path[-1] for path in paths]
        assert_array_equal(forest.apply(X[:40])[:, index], leaves)
        assert_allclose(tree.tree_.value[leaves].squeeze(), predict_values(tree)[:40])
        assert indicator[:, starts[index] : starts[index + 1]].tolil().rows.tolist() == paths


def test_tree_arrays_reproduce_importances(forest):
    total = np.zeros(6)
    for tree in (estimator.tree_ for estimator in forest):
        weighted_impurity = tree.weighted_n_node_samples * tree.impurity
        is_split = tree.children_left != -1
        gain = (
            weighted_impurity
            - weighted_impurity[tree.children_left]
            - weighted_impurity[tree.children_right]
        )[is_split]
        total += np.bincount(tree.feature[is_split], gain, minlength=6) / gain.sum()
    assert_allclose(forest.feature_importances_, total / total.sum(), atol=1e-9)


def test_assigning_trees_changes_the_forest():
    first, second = (
        bosky.RandomForestRegressor(30, oob_score=True, random_state=seed).fit(X, y)
        for seed in (0, 1)
    )
    trees = first.estimators_[5:8] + second.estimators_[-2:]
    bags = first.estimators_samples_[5:8] + second.estimators_samples_[-2:]
    first.estimators_ = first.estimators_[5:8]
    first.estimators_ += second.estimators_[-2:]
    assert len(first) == first.model_.n_trees == 5
    assert_allclose(first.predict(X), np.mean([tree.predict(X) for tree in trees], axis=0))
    assert_array_equal(first.estimators_samples_, bags)
    assert not hasattr(first, "oob_score_")


def test_an_isolation_forest_keeps_its_offset_when_trees_are_dropped():
    forest = bosky.IsolationForest(n_estimators=5, contamination=0.1).fit(X)
    trees = forest.estimators_[:2]
    forest.offset_ = -0.6
    forest.estimators_ = trees
    assert (len(forest), forest.offset_) == (2, -0.6)


def test_assigned_standalone_tree_predicts_but_has_no_bag():
    forest = bosky.RandomForestRegressor(2).fit(X, y)
    forest.estimators_ = [bosky.DecisionTreeRegressor().fit(X, y)]
    assert_array_equal(forest.predict(X), y)
    assert not hasattr(forest, "estimators_samples_")


def test_warm_start_after_dropping_trees_grows_no_duplicates():
    forest = bosky.RandomForestRegressor(6, warm_start=True, random_state=0).fit(X, y)
    forest.estimators_ = forest.estimators_[3:]
    assert np.unique(forest.fit(X, y).apply(X), axis=1).shape[1] == 6


def test_unsupported_mutations_raise():
    forest = bosky.RandomForestRegressor(3, random_state=0).fit(X, y)
    expected = forest.predict(X)
    tree = forest.estimators_[0]
    with pytest.raises(TypeError):
        forest.estimators_[0] = tree
    with pytest.raises(TypeError):
        del forest.estimators_[0]
    with pytest.raises(AttributeError):
        forest.estimators_.append(tree)
    with pytest.raises(ValueError, match="read-only"):
        tree.tree_.threshold[0] = 0
    with pytest.raises(AttributeError):
        tree.tree_.threshold = np.zeros(3)
    with pytest.raises(AttributeError):
        tree.tree_ = forest.estimators_[1].tree_
    with pytest.raises(TypeError, match="clone"):
        tree.fit(X, -y)
    with pytest.raises(ValueError, match="at least one"):
        forest.estimators_ = []
    with pytest.raises(TypeError, match="fitted bosky trees"):
        forest.estimators_ = ["tree"]
    with pytest.raises(ValueError, match="column"):
        forest.estimators_ = [bosky.DecisionTreeRegressor().fit(X[:, :2], y)]
    assert_array_equal(forest.predict(X), expected)


def test_tree_and_its_arrays_pickle_without_the_forest():
    tree = bosky.RandomForestClassifier(3).fit(X, labels).estimators_[-1]
    copied, arrays = pickle.loads(pickle.dumps([tree, tree.tree_]))
    assert_array_equal(copied.predict(X), tree.predict(X))
    assert_array_equal(arrays.value, tree.tree_.value)


@pytest.mark.filterwarnings("error")
def test_forest_trees_accept_a_frame_or_an_array():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    tree = bosky.RandomForestRegressor(2).fit(frame, y).estimators_[0]
    assert_array_equal(tree.predict(frame), tree.predict(X))


@pytest.mark.parametrize("offset", [10**15, 2**62])
def test_thresholds_of_large_integers_are_rejected(offset):
    tree = bosky.DecisionTreeClassifier().fit(np.array([[offset], [offset + 3]]), [0, 1])
    with pytest.raises(ValueError, match=r"column 0.*shap_values"):
        _ = tree.tree_.threshold


def test_embedding_is_the_one_hot_code_of_the_leaves():
    embedding = bosky.RandomTreesEmbedding(7, max_depth=3, random_state=0)
    encoded = embedding.fit_transform(X)
    leaves = embedding.apply(X)
    assert_array_equal(encoded.toarray(), OneHotEncoder().fit_transform(leaves).toarray())
    assert_array_equal(encoded.toarray(), embedding.one_hot_encoder_.transform(leaves).toarray())
    assert len(embedding.get_feature_names_out()) == encoded.shape[1]


def test_isolation_score_follows_the_papers_formula():
    def compute_average_path_length(n):
        harmonic = np.log(np.maximum(n - 1, 1)) + np.euler_gamma
        return np.select([n == 1, n == 2], [0, 1], 2 * harmonic - 2 * (n - 1) / n)

    forest = bosky.IsolationForest(n_estimators=9, max_samples=64, max_features=0.5).fit(X)
    depths = [
        [
            len(path) - 1 + compute_average_path_length(tree.n_node_samples[path[-1]])
            for path in paths
        ]
        for tree in (estimator.tree_ for estimator in forest)
        for paths in [[trace_path(tree, row) for row in X]]
    ]
    scores = -(2 ** -(np.mean(depths, axis=0) / compute_average_path_length(np.int64(64))))
    assert_allclose(forest.score_samples(X), scores, rtol=1e-6)
    assert max(len(set(tree.tree_.feature) - {-2}) for tree in forest) == 3


def test_a_saved_isolation_forest_keeps_its_offset(tmp_path):
    forest = bosky.IsolationForest(contamination=0.1, random_state=0).fit(X)
    forest.save(tmp_path / "model.bosky")
    assert (forest.predict(X) == -1).sum() == 30
    assert_array_equal(bosky.load(tmp_path / "model.bosky").predict(X), forest.predict(X))
