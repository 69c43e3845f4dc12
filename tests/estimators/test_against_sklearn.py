"""Without ties a tree equals scikit-learn's; with randomness, forests agree within seed noise."""

import bosky
import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_friedman1
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score, train_test_split


def make_tie_free_problem(task, output_count=1):
    """Return float32 columns, which scikit-learn does not round, and weights that break ties."""
    rng = np.random.default_rng(0)
    X, y = make_friedman1(1200, 6, noise=1, random_state=0)
    y = np.column_stack([y + shift * X[:, 5] for shift in range(0, 9 * output_count, 9)]).squeeze()
    if task == "Classifier":
        y = np.digitize(y + rng.normal(0, 4, y.shape), [12, 17])
    return X.astype(np.float32), np.abs(y), rng.uniform(0.5, 2, len(X))


def fit_both_trees(task, X, y, weights, **params):
    name = f"DecisionTree{task}"
    return [
        getattr(library, name)(random_state=0, **params).fit(X, y, sample_weight=weights)
        for library in (bosky, sklearn.tree)
    ]


@pytest.mark.parametrize(
    ("task", "criterion"),
    [
        ("Classifier", "gini"),
        ("Classifier", "entropy"),
        ("Regressor", "squared_error"),
        ("Regressor", "poisson"),
        ("Regressor", "absolute_error"),
    ],
)
@pytest.mark.parametrize("variant", ["complete", "missing", "two outputs"])
def test_tree_nodes_match_scikit_learn(task, criterion, variant):
    X, y, weights = make_tie_free_problem(task, output_count=2 if variant == "two outputs" else 1)
    if variant == "missing":
        X[np.random.default_rng(1).random(X.shape) < 0.15] = np.nan
    actual, expected = fit_both_trees(
        task, X, y, weights, criterion=criterion, max_depth=4, min_samples_leaf=20
    )
    for attribute in ("children_left", "children_right", "feature", "n_node_samples"):
        assert_array_equal(
            getattr(actual.tree_, attribute), getattr(expected.tree_, attribute), attribute
        )
    for attribute in ("value", "impurity", "weighted_n_node_samples", "threshold"):
        assert_allclose(
            getattr(actual.tree_, attribute), getattr(expected.tree_, attribute), 1e-5, 1e-7
        )
    assert_allclose(actual.predict(X), expected.predict(X), rtol=1e-6)
    assert_allclose(actual.feature_importances_, expected.feature_importances_, atol=1e-6)
    assert_array_equal(actual.apply(X), expected.apply(X))
    assert (actual.decision_path(X) != expected.decision_path(X)).nnz == 0
    assert (actual.get_depth(), actual.get_n_leaves()) == (
        expected.get_depth(),
        expected.get_n_leaves(),
    )


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize(
    "params",
    [
        {"min_samples_split": 90},
        {"min_samples_split": 0.1, "min_samples_leaf": 0.013},
        {"min_weight_fraction_leaf": 0.02},
        {"min_impurity_decrease": 0.004},
        {"max_leaf_nodes": 17},
        {"ccp_alpha": 0.004},
    ],
    ids=str,
)
def test_size_limits_match_scikit_learn(task, params):
    X, y, weights = make_tie_free_problem(task)
    actual, expected = fit_both_trees(task, X, y, weights, **{"min_samples_leaf": 10} | params)
    # Rounding can make scikit-learn split a pure node.
    pure_split_count = np.sum((expected.tree_.impurity < 1e-12) & (expected.tree_.feature >= 0))
    assert actual.get_n_leaves() == expected.get_n_leaves() - pure_split_count
    assert_allclose(actual.predict(X), expected.predict(X), rtol=1e-6)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_pruning_path_matches_scikit_learn(task):
    X, y, weights = make_tie_free_problem(task)
    trees = fit_both_trees(task, X, y, weights, min_samples_leaf=25, ccp_alpha=1.0)
    actual, expected = (tree.cost_complexity_pruning_path(X, y, weights) for tree in trees)
    assert_allclose(actual.ccp_alphas, expected.ccp_alphas, rtol=1e-4, atol=1e-8)
    assert_allclose(actual.impurities, expected.impurities, rtol=1e-5)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_tree_class_weights_match_scikit_learn(class_weight):
    X, y, weights = make_tie_free_problem("Classifier")
    weights = None if class_weight == "balanced" else weights
    actual, expected = fit_both_trees(
        "Classifier", X, y, weights, class_weight=class_weight, max_depth=3
    )
    assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-6)


def test_breast_cancer_scores_match_reference_values():
    X, y = load_breast_cancer(return_X_y=True)
    X_missing = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    metrics = []
    for seed in range(3):
        forest = bosky.RandomForestClassifier(200, oob_score=True, random_state=seed)
        for table in (X, X_missing):
            X_train, X_test, y_train, y_test = train_test_split(
                table, y, test_size=0.3, stratify=y, random_state=0
            )
            metrics += [forest.fit(X_train, y_train).score(X_test, y_test), forest.oob_score_]
    test_score, oob_score, missing_value_score, _ = np.reshape(metrics, (3, 4)).mean(axis=0)
    assert test_score == pytest.approx(0.953, abs=0.02)
    assert oob_score == pytest.approx(0.970, abs=0.012)
    assert missing_value_score == pytest.approx(0.94, abs=0.02)


SUBSPACE_PARAMS = {"max_features_per_tree": "sqrt", "max_features": None, "bootstrap": False}


@pytest.mark.parametrize(
    ("forest", "load", "expected_score", "tolerance"),
    [
        (bosky.RandomForestClassifier(), load_digits, 0.97, 0.01),
        (bosky.RandomForestRegressor(), load_diabetes, 0.425, 0.025),
        (bosky.RandomForestClassifier(**SUBSPACE_PARAMS), load_breast_cancer, 0.955, 0.015),
        (bosky.RandomForestClassifier(**SUBSPACE_PARAMS), load_digits, 0.955, 0.015),
    ],
)
def test_cross_validated_scores_match_reference_values(forest, load, expected_score, tolerance):
    folds = (StratifiedKFold if is_classifier(forest) else KFold)(5, shuffle=True, random_state=0)
    scores = cross_val_score(forest.set_params(random_state=0), *load(return_X_y=True), cv=folds)
    assert scores.mean() == pytest.approx(expected_score, abs=tolerance)


def test_isolation_scores_match_scikit_learn():
    X, y = load_breast_cancer(return_X_y=True)
    actual, expected = (
        library.IsolationForest(n_estimators=200, random_state=0).fit(X).score_samples(X)
        for library in (bosky, sklearn.ensemble)
    )
    assert np.abs(actual - expected).mean() < 0.012
    assert actual.mean() == pytest.approx(expected.mean(), abs=0.005)
    assert roc_auc_score(y, actual) == pytest.approx(roc_auc_score(y, expected), abs=0.04)


def fit_and_measure(forest, X_train, X_test, y_train, y_test):
    forest.fit(X_train, y_train)
    metrics = {
        "held-out score": forest.score(X_test, y_test),
        "out-of-bag score": forest.oob_score_,
        "log of the node count": np.log(sum(tree.tree_.node_count for tree in forest)),
        "importances": forest.feature_importances_,
    }
    if is_classifier(forest):
        metrics["Brier score"] = brier_score_loss(
            y_test, forest.predict_proba(X_test), labels=forest.classes_
        )
    return metrics


@pytest.mark.slow
@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("name", ["breast_cancer", "vehicle", "letter", "magic", "california"])
def test_forests_agree_within_seed_noise(shared_data, family, name):
    X, y = shared_data(name)
    task = "Regressor" if name == "california" else "Classifier"
    split = train_test_split(X.to_numpy()[:2500], y.to_numpy()[:2500], random_state=0)
    seeds = range(6)
    actual, expected = (
        [
            fit_and_measure(cls(40, bootstrap=True, oob_score=True, random_state=seed), *split)
            for seed in seeds
        ]
        for cls in (getattr(library, family + task) for library in (bosky, sklearn.ensemble))
    )
    for metric in actual[0]:
        a, b = (np.array([run[metric] for run in runs]) for runs in (actual, expected))
        error = np.sqrt((a.var(axis=0, ddof=1) + b.var(axis=0, ddof=1)) / len(seeds))
        assert np.all(np.abs(a.mean(axis=0) - b.mean(axis=0)) <= 4 * error + 0.002), metric


# Test error in percent: Breiman (2001), "Random Forests", Table 2.
BREIMAN_TEST_ERRORS = {
    "glass": 20.6,
    "breast_cancer": 2.9,
    "diabetes": 24.2,
    "sonar": 15.9,
    "ionosphere": 7.1,
    "vehicle": 25.8,
    "votes": 4.1,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BREIMAN_TEST_ERRORS)
def test_errors_match_breiman_table_2(shared_data, name):
    X, y = shared_data(name)
    errors = []
    for seed in range(100):
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.1, random_state=seed)
        forests = [
            bosky.RandomForestClassifier(
                max_features=max_features, oob_score=True, random_state=seed
            )
            for max_features in (1, int(np.log2(X.shape[1]) + 1))
        ]
        best = max(forests, key=lambda forest: forest.fit(X_train, y_train).oob_score_)
        errors.append(100 * (1 - best.score(X_test, y_test)))
    assert np.mean(errors) == pytest.approx(BREIMAN_TEST_ERRORS[name], abs=2.5)
