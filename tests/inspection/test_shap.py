"""SHAP values, checked against their definition and against the shap package."""

import itertools
import math

import bosky
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from bosky.inspection import shap_values
from numpy.testing import assert_allclose, assert_array_equal
from saved_models.generate import (
    make_columns,
    predict_values,
    to_frame,
    train_models,
    train_with_sections,
)


def make_rows(row_count, column_count, seed=0, missing_fraction=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count)).astype(np.float32).astype(float)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=row_count) / 4
    X[rng.random(X.shape) < missing_fraction] = np.nan
    return X, y


def compute_conditional_expectation(tree, row, known_columns, node=0):
    """Compute the expected prediction of `tree` given only the `known_columns` of `row`."""
    left, right = tree.children_left[node], tree.children_right[node]
    if left < 0:
        return tree.value[node].ravel()
    if (column := tree.feature[node]) in known_columns:
        value = row[column]
        goes_left = (
            tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        )
        return compute_conditional_expectation(
            tree, row, known_columns, left if goes_left else right
        )
    weights = tree.weighted_n_node_samples
    terms = (
        weights[child] * compute_conditional_expectation(tree, row, known_columns, child)
        for child in (left, right)
    )
    return sum(terms) / weights[node]


def compute_brute_force_shap(forest, row):
    trees, column_count = [tree.tree_ for tree in forest.estimators_], len(row)
    subsets = [
        subset
        for size in range(column_count + 1)
        for subset in itertools.combinations(range(column_count), size)
    ]
    subset_values = {
        subset: np.mean(
            [compute_conditional_expectation(tree, row, subset) for tree in trees], axis=0
        )
        for subset in subsets
    }
    values = np.zeros((column_count, len(subset_values[()])))
    for known_columns, column in itertools.product(subsets, range(column_count)):
        if column not in known_columns:
            gain = (
                subset_values[tuple(sorted((*known_columns, column)))]
                - subset_values[known_columns]
            )
            values[column] += gain / (
                column_count * math.comb(column_count - 1, len(known_columns))
            )
    return values, subset_values[()]


@pytest.mark.parametrize(
    ("estimator_class", "transform_target"),
    [
        (bosky.RandomForestRegressor, lambda y: y),
        (bosky.ExtraTreesRegressor, lambda y: np.column_stack([y, y**2])),
        (bosky.RandomForestClassifier, lambda y: y > 0),
        (bosky.ExtraTreesClassifier, lambda y: np.digitize(y, [-1, 0, 1])),
    ],
)
@pytest.mark.parametrize("min_samples_leaf", [1, 4])
def test_values_match_the_shapley_definition(estimator_class, transform_target, min_samples_leaf):
    X, y = make_rows(60, 5, missing_fraction=0.1)
    weights = np.random.default_rng(1).uniform(0.2, 2, len(y))
    forest = estimator_class(3, min_samples_leaf=min_samples_leaf, random_state=0).fit(
        X, transform_target(y), weights
    )
    queries = make_rows(3, 5, seed=2, missing_fraction=0.2)[0]
    values, base = shap_values(forest, queries)
    for row, actual in zip(queries, values, strict=True):
        expected, expected_base = compute_brute_force_shap(forest, row)
        assert_allclose(actual.reshape(5, -1), expected, atol=1e-13)
        assert_allclose(base, expected_base, atol=1e-13)


@pytest.mark.parametrize("class_count", [None, 2, 3])
def test_values_match_the_shap_package(class_count):
    shap = pytest.importorskip("shap")
    X, y = make_rows(500, 12)
    if class_count:
        y = np.digitize(y, [0, 1][: class_count - 1])
    estimator_class = bosky.RandomForestClassifier if class_count else bosky.RandomForestRegressor
    forest = estimator_class(5, random_state=0).fit(X, y)
    explainer = shap.TreeExplainer(forest.model_.to_sklearn())
    values, base = shap_values(forest, X[:70])
    assert_allclose(values, explainer.shap_values(X[:70]), atol=1e-10)
    assert_allclose(base, explainer.expected_value, atol=1e-12)


def test_values_sum_to_predictions_for_every_model_and_column_kind():
    X = to_frame(make_columns(80, seed=5))
    for name, model in (train_models() | train_with_sections()).items():
        if model.task == "embedding":
            with pytest.raises(ValueError, match="nothing to explain"):
                shap_values(model, X)
            continue
        actual = shap_values(model, X[X.columns[::-1]]).predictions.reshape(len(X), -1)
        if model.task == "isolation":
            # The score is a decreasing exponential of the mean path length.
            ratios = actual / np.log2(-predict_values(model, X))
            assert_allclose(ratios, ratios[0, 0])
        else:
            expected = model.predict(X, "mean") if model.has_quantiles else predict_values(model, X)
            assert_allclose(actual, expected.reshape(actual.shape), atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    "estimator_class", [bosky.RandomForestRegressor, bosky.RandomForestClassifier]
)
def test_trees_deeper_than_100_stay_additive(estimator_class):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((1500, 600), density=0.005, rng=rng, format="csr")
    y = rng.integers(3, size=1500)
    model = estimator_class(3, random_state=0).fit(X, y).model_
    assert model.describe()["max_depth"] > 100
    result = shap_values(model, X[:20])
    expected = model.predict_proba(X[:20]) if model.classes is not None else model.predict(X[:20])
    assert_allclose(result.predictions, expected, rtol=0, atol=1e-11)
    assert_array_equal(result.values, shap_values(model, X[:20].toarray()).values)


def test_path_over_1000_columns_matches_analytic_values():
    # Each split separates one training row, and only the all-zero row reaches the last leaf.
    column_count = 1000
    X = scipy.sparse.eye_array(column_count + 1, column_count, format="csr")
    weights = np.append(np.full(column_count, 1e-12), 1)
    tree = bosky.DecisionTreeRegressor().fit(
        X, np.arange(column_count + 1) == column_count, weights
    )
    assert tree.get_depth() == column_count
    # Any single 1 makes the prediction 0, so by symmetry all columns contribute equally.
    assert_allclose(
        shap_values(tree, np.ones((1, column_count))).values, -1 / column_count, rtol=1e-8
    )


def test_values_sum_to_predictions_at_depth_10000():
    X = np.arange(10_001.0)[:, None]
    tree = bosky.DecisionTreeClassifier().fit(X, np.arange(len(X)) % 2)
    assert tree.get_depth() == 10_000
    assert_allclose(
        shap_values(tree, X[::999]).predictions, tree.predict_proba(X[::999]), atol=1e-9
    )


def test_target_offset_causes_no_precision_loss():
    X, y = make_rows(100, 4)
    tree, offset_tree = (
        bosky.DecisionTreeRegressor(random_state=0).fit(X, y.round() + offset)
        for offset in (0, 1e12)
    )
    assert_allclose(shap_values(offset_tree, X).values, shap_values(tree, X).values, atol=1e-12)


def test_values_are_identical_for_any_thread_count_and_batch():
    X, y = make_rows(300, 8)
    forest = bosky.RandomForestRegressor(20, random_state=0).fit(X, y)
    values, base = shap_values(forest, X, n_jobs=1)
    for rows, n_jobs in [(slice(None), 3), (slice(7, 8), 2), (slice(5, 30), 8)]:
        actual = shap_values(forest, X[rows], n_jobs=n_jobs)
        assert_array_equal(actual.values, values[rows])
        assert actual.base_value == base


def test_constant_target_gives_zeros_and_empty_input_gives_no_rows():
    forest = bosky.RandomForestRegressor(2).fit(np.eye(3), [5, 5, 5])
    values, base = shap_values(forest, np.eye(3))
    assert base == 5
    assert not values.any()
    assert shap_values(forest, np.empty((0, 3))).values.shape == (0, 3)


def test_infinity_is_rejected_in_an_unused_column():
    forest = bosky.RandomForestRegressor(2).fit({"a": [0, 1], "b": [0, 0]}, [0, 1])
    with pytest.raises(ValueError, match="infinity, in column 'b'"):
        shap_values(forest, {"a": 0, "b": np.inf})


def test_oversized_result_raises_memory_error():
    X = scipy.sparse.eye_array(10**6, format="csr")
    tree = bosky.DecisionTreeRegressor().fit(X[:2], [0, 1])
    with pytest.raises(MemoryError, match="explaining 1000000 rows"):
        shap_values(tree, X)


def test_progress_counts_rows(capsys):
    X, y = make_rows(50, 4)
    shap_values(bosky.RandomForestRegressor(7).fit(X, y), X, progress=True)
    assert "50/50" in capsys.readouterr().err


def test_display_data_decodes_levels_integers_and_times():
    X = pd.DataFrame(
        {
            "town": ["York", None],
            "id": [2**62, 2**62 + 1],
            "day": pd.to_datetime(["2024-02-29", None]),
            "wait": pd.to_timedelta([90, 30], unit="s"),
        }
    )
    result = shap_values(bosky.DecisionTreeClassifier().fit(X, ["a", "b"]), X)
    assert (result.feature_names, result.output_names) == (list(X), ["a", "b"])
    assert result.display_data.tolist() == [
        ["York", 2**62, "2024-02-29", "0:01:30"],
        [None, 2**62 + 1, None, "0:00:30"],
    ]


@pytest.mark.filterwarnings("ignore")
def test_shap_plots_accept_the_converted_explanation():
    shap = pytest.importorskip("shap")
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    X = to_frame(make_columns(30, seed=5))
    models = train_models()
    for explanation in (
        shap_values(models["regressor"], X).to_shap(),
        shap_values(models["classifier"], X).to_shap()[:, :, "high"],
    ):
        axes = shap.plots.waterfall(explanation[0], show=False)
        assert any(f"{X['town'][0]} = town" in text.get_text() for text in axes.get_yticklabels())
        pyplot.close("all")
        assert len(shap.plots.beeswarm(explanation, show=False).get_yticklabels()) == X.shape[1]
        pyplot.close("all")
