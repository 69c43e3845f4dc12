"""Partial dependence, checked against brute-force prediction at every grid point."""

import bosky
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.inspection
from bosky.inspection import partial_dependence
from numpy.testing import assert_allclose, assert_array_equal
from saved_models.generate import make_columns, predict_values, to_frame, train_models

X = to_frame(make_columns(40, seed=3))


@pytest.fixture(scope="module")
def models():
    return train_models()


def replace_columns(**values):
    """Return X with each named column set to a constant."""
    if isinstance(timestamp := values.get("seen"), np.datetime64):
        values["seen"] = pd.Timestamp(timestamp, tz="UTC")
    return X.assign(**values)


@pytest.mark.parametrize("column", X.columns)
@pytest.mark.parametrize("name", ["classifier", "regressor", "several_classifiers"])
def test_individual_curves_equal_predictions_of_modified_rows(models, name, column):
    model, weights = models[name], np.arange(len(X))
    result = partial_dependence(
        model, X, column, resolution=6, individual=True, sample_weight=weights
    )
    expected = np.stack(
        [predict_values(model, replace_columns(**{column: value})) for value in result.grid[0]], 1
    )
    expected = expected.reshape(result.individual.shape)
    assert_array_equal(result.individual, expected)
    assert_allclose(result.average, np.average(expected, axis=0, weights=weights), atol=1e-13)


def test_two_column_grid_accepts_missing_values(models):
    model, grid = models["classifier"], {"number": [0.5, -1, np.nan], "colour": ["青", None]}
    result = partial_dependence(model, X, ["number", "colour"], grid=grid, individual=True)
    assert result.individual.shape == (40, 3, 2, 3)
    assert result.grid[1].tolist() == grid["colour"]
    for i, j in np.ndindex(3, 2):
        rows = replace_columns(number=grid["number"][i], colour=grid["colour"][j])
        assert_array_equal(result.individual[:, i, j], model.predict_proba(rows))
    assert_allclose(result.average, result.individual.mean(axis=0), atol=1e-13)


def test_average_matches_sklearn_brute_method():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 4))
    forest = bosky.RandomForestRegressor(5, random_state=0).fit(rows, rows[:, 0] * rows[:, 2])
    result = partial_dependence(forest, rows, (0, 2), resolution=7)
    assert_allclose(result.grid[0][[0, -1]], np.quantile(rows[:, 0], [0.05, 0.95]))
    expected = sklearn.inspection.partial_dependence(
        forest, rows, (0, 2), method="brute", custom_values={0: result.grid[0], 2: result.grid[1]}
    )
    assert_allclose(result.average, expected["average"][0], atol=1e-13)


def test_sparse_and_dense_results_are_identical_for_any_thread_count():
    rng = np.random.default_rng(0)
    rows = scipy.sparse.random_array((40_000, 5), density=0.03, rng=rng, format="csr")
    forest = bosky.RandomForestRegressor(40, max_depth=5, max_samples=2000, random_state=0)
    forest.fit(rows, rows.sum(axis=1))
    options = {"resolution": 4, "individual": True, "sample_weight": rng.random(40_000)}
    sparse_result = partial_dependence(forest, rows, 1, n_jobs=1, **options)
    dense_result = partial_dependence(forest, rows.toarray(), 1, n_jobs=3, **options)
    assert len(sparse_result.grid[0]) == 4
    assert_array_equal(sparse_result.average, dense_result.average)
    assert_array_equal(sparse_result.individual, dense_result.individual)
    assert_allclose(
        sparse_result.average, np.average(sparse_result.individual, 0, options["sample_weight"])
    )


@pytest.mark.parametrize("point_mass", [0, 500, 2000])
@pytest.mark.parametrize("fraction", [0.9, 0.945, 0.97])
def test_default_grid_spans_the_values_beside_a_point_mass(point_mass, fraction):
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((5000, 1)) < fraction, point_mass, rng.uniform(0, 1000, (5000, 1)))
    tree = bosky.DecisionTreeRegressor().fit(rows, np.digitize(rows[:, 0], [300, 800]))
    assert set(partial_dependence(tree, rows, 0).average.round(6)) == {0, 1, 2}


def test_integer_weights_give_the_grid_of_repeated_rows():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(300, 2)), rng.integers(4, size=300)
    tree = bosky.DecisionTreeRegressor().fit(rows, rows.sum(axis=1))
    actual = partial_dependence(tree, rows, 0, sample_weight=weights)
    expected = partial_dependence(tree, rows.repeat(weights, axis=0), 0)
    assert_allclose(actual.grid, expected.grid)
    assert_allclose(actual.average, expected.average)


def test_default_grid_keeps_the_most_frequent_levels(models):
    rows = X.assign(colour=["青"] * 20 + ["grün"] * 5 + ["red"] * 15)
    result = partial_dependence(models["regressor"], rows, "colour", resolution=2)
    assert result.grid[0].tolist() == ["red", "青"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("height", {}, "no column named 'height'"),
        ([], {}, "one or two columns"),
        ([0, 1, 2], {}, "one or two columns"),
        (["town", "town"], {}, "'town' is given twice"),
        ("colour", {"grid": ["red", "rde"]}, "'colour' has no level 'rde'"),
        ("number", {"grid": [0, np.inf]}, "infinity"),
        ("number", {"grid": ["tall"]}, "'number'.*expected a number"),
        ("number", {"grid": []}, "at least one value"),
        ("number", {"grid": {"town": ["town 1"]}}, "not listed in columns"),
        ([0, 1], {"grid": [1, 2]}, "must be a dict"),
        ([0, 1], {"grid": {0: range(4000), 1: range(4000)}}, "16,000,000 points"),
        ("number", {"resolution": 1}, "resolution"),
        ("number", {"percentiles": (5, 95)}, "percentiles"),
        ("number", {"sample_weight": -np.ones(40)}, "not negative"),
    ],
)
def test_invalid_arguments_raise_value_error(models, columns, options, message):
    with pytest.raises(ValueError, match=message):
        partial_dependence(models["regressor"], X, columns, **options)


def test_default_grid_rejects_a_column_of_missing_values(models):
    with pytest.raises(ValueError, match="'number' has no values"):
        partial_dependence(models["regressor"], X.assign(number=np.nan), "number")
