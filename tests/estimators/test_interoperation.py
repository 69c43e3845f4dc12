"""scikit-learn's tools and shap accept bosky's estimators, or raise an error with an alternative."""

import os
from pathlib import Path

import bosky
import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_friedman1
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.impute import IterativeImputer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = make_friedman1(400, 8, noise=0.5, random_state=0)
X = X.astype(np.float32)
is_high = y > 14.5
DAYS = pd.date_range("2024-01-01", periods=400)


def make_classifier(**params):
    return bosky.RandomForestClassifier(20, random_state=0, **params)


def make_regressor(**params):
    return bosky.RandomForestRegressor(20, random_state=0, **params)


@pytest.mark.parametrize(
    "meta_estimator",
    [
        make_pipeline(StandardScaler(), make_classifier()),
        make_pipeline(bosky.RandomTreesEmbedding(random_state=0), LogisticRegression()),
        CalibratedClassifierCV(make_classifier(), cv=3),
        sklearn.ensemble.StackingClassifier(
            [
                ("forest", make_classifier()),
                ("extra", bosky.ExtraTreesClassifier(20, random_state=0)),
            ]
        ),
        sklearn.ensemble.BaggingClassifier(bosky.DecisionTreeClassifier(), random_state=0),
        sklearn.ensemble.AdaBoostClassifier(
            bosky.DecisionTreeClassifier(max_depth=2), random_state=0
        ),
    ],
    ids=lambda meta_estimator: type(meta_estimator).__name__,
)
def test_meta_estimators_reach_the_expected_accuracy(meta_estimator):
    assert meta_estimator.fit(X[:300], is_high[:300]).score(X[300:], is_high[300:]) > 0.72


@pytest.mark.slow
@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads in /proc")
def test_parallel_grid_search_starts_no_more_threads_than_cores():
    def count_threads(forest, X, y):
        names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
        return sum(name.startswith("bosky") for name in names)

    scoring = {"r2": "r2", "threads": count_threads}
    search = GridSearchCV(
        make_regressor(), {"max_depth": [1, 8]}, scoring=scoring, refit="r2", n_jobs=2
    )
    assert search.fit(X, y).best_params_ == {"max_depth": 8}
    assert search.cv_results_["mean_test_threads"].max() <= max(1, os.cpu_count() // 2)


def test_feature_selectors_find_the_informative_columns():
    assert RFECV(make_regressor(), cv=3).fit(X, y).support_[:5].all()
    selected = (
        SelectFromModel(make_regressor(), max_features=5, threshold=0).fit(X, y).get_support()
    )
    assert_array_equal(np.flatnonzero(selected), range(5))
    importances = permutation_importance(make_regressor().fit(X, y), X, y, random_state=0)
    assert set(importances.importances_mean.argsort()[-5:]) == set(range(5))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_iterative_imputer_error_is_lower_than_mean_imputation():
    table = load_iris().data
    incomplete = table.copy()
    incomplete[::5, 2] = np.nan
    imputed = IterativeImputer(make_regressor(), max_iter=2).fit_transform(incomplete)
    assert np.abs(imputed - table)[::5, 2].mean() < 0.3 * table[:, 2].std()


def test_weights_and_groups_are_routed():
    groups, weights = np.arange(400) // 4, 1.0 + is_high
    with sklearn.config_context(enable_metadata_routing=True):
        forest = make_regressor().set_fit_request(sample_weight=True, groups=True)
        run = cross_validate(
            forest.set_score_request(sample_weight=False),
            X,
            y,
            cv=GroupKFold(2),
            params={"sample_weight": weights, "groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    rows = run["indices"]["train"][0]
    direct = make_regressor().fit(X[rows], y[rows], weights[rows], groups=groups[rows])
    assert_array_equal(run["estimator"][0].predict(X), direct.predict(X))


@pytest.mark.parametrize("method", ["auto", "brute"])
@pytest.mark.parametrize("features", [[3], [1, 0]])
def test_partial_dependence_equals_scikit_learns(method, features):
    actual, expected = (
        partial_dependence(
            library.DecisionTreeRegressor(min_samples_leaf=15).fit(X, y),
            X,
            features,
            method=method,
            grid_resolution=8,
        ).average
        for library in (bosky, sklearn.tree)
    )
    assert_allclose(actual, expected, rtol=1e-6)


def test_partial_dependence_supports_a_mixed_type_frame():
    frame = pd.DataFrame(
        {"x": X[:, 3], "big": 2**60 + 2**12 * np.arange(400), "kind": ["a", "b"] * 200}
    )
    forest = make_regressor().fit(
        frame, 10 * X[:, 3] + 3 * (frame.kind == "a") + np.arange(400) / 99
    )
    floats = frame.astype({"x": float, "big": float})
    for feature in ("x", "big"):
        grid = {feature: floats[feature][50::75].to_numpy()}
        recursive, brute = (
            partial_dependence(forest, floats, [feature], method=method, custom_values=grid).average
            for method in ("recursion", "brute")
        )
        assert_allclose(recursive, brute, atol=0.5)
    by_kind = partial_dependence(
        forest, frame, ["kind"], categorical_features=["kind"], method="brute"
    )
    assert -np.diff(by_kind.average[0])[0] == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize(("task", "target"), [("Classifier", is_high), ("Regressor", y)])
def test_exports_equal_scikit_learns(task, target):
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    actual, expected = (
        getattr(library, f"DecisionTree{task}")(max_depth=2).fit(X, target)
        for library in (bosky, sklearn.tree)
    )
    assert sklearn.tree.export_text(actual) == sklearn.tree.export_text(expected)
    assert sklearn.tree.export_graphviz(actual) == sklearn.tree.export_graphviz(expected)
    node_labels = [
        [box.get_text() for box in sklearn.tree.plot_tree(tree, filled=True)]
        for tree in (actual, expected)
    ]
    plt.close("all")
    assert node_labels[0] == node_labels[1]


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (make_regressor(max_depth=6), y),
        (make_classifier(), is_high),
        (make_classifier(voting="hard", max_depth=3), is_high),
        (bosky.ExtraTreesRegressor(5, max_depth=6), y),
        (bosky.DecisionTreeClassifier(), is_high),
    ],
)
def test_shap_values_sum_to_the_predictions(estimator, target):
    shap = pytest.importorskip("shap")
    # With two decimals, many test values equal a threshold, which exposes rounding errors.
    table = X.astype(float).round(2)
    table[::9, 3] = np.nan
    explainer = shap.TreeExplainer(estimator.fit(table[:200], target[:200]))
    total = explainer.shap_values(table[200:]).sum(axis=1) + explainer.expected_value
    predict = getattr(estimator, "predict_proba", estimator.predict)
    assert_allclose(total, predict(table[200:]), atol=1e-6)


def test_shap_explains_an_isolation_forest():
    shap = pytest.importorskip("shap")
    forest = bosky.IsolationForest(n_estimators=5, max_features=0.5, random_state=0).fit(X)
    explainer = shap.TreeExplainer(forest)
    depth = explainer.shap_values(X[:30]).sum(axis=1) + explainer.expected_value
    assert np.corrcoef(depth, -np.log(-forest.score_samples(X[:30])))[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("values", [np.where(is_high, "a", "b"), DAYS, DAYS - DAYS[0]])
def test_threshold_readers_raise_for_categorical_and_time_splits(values):
    shap = pytest.importorskip("shap")
    frame = pd.DataFrame({"encoded": values})
    forest = make_regressor().fit(frame, y)
    with pytest.raises(ValueError, match=r"'encoded'.*bosky\.inspection\.shap_values"):
        shap.TreeExplainer(forest)
    for export in (sklearn.tree.export_text, sklearn.tree.export_graphviz):
        with pytest.raises(ValueError, match=r"bosky\.plot"):
            export(forest.estimators_[0])
