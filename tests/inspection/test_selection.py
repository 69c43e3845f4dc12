"""Tests of `select_features` and `ForestSelector`."""

from dataclasses import replace

import bosky
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from bosky.inspection import select_features
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.inspection_cases import CASES


@pytest.mark.slow
def test_selection_recovers_10_informative_columns_of_2000():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2000)), rng.integers(2, size=300)
    informative_columns = rng.choice(2000, 10, replace=False)
    X[:, informative_columns] += y[:, np.newaxis]
    result = select_features(bosky.RandomForestClassifier(random_state=0), X, y)
    assert set(result.ranking[:10]) == set(informative_columns)
    # The informative columns are redundant, so the last two barely reduce the error.
    assert 8 <= len(result.columns) <= 12


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_selected_size_minimizes_oob_error(case):
    case = replace(case, parameters={"n_estimators": 40})
    result = select_features(
        case.unfitted_forest, *case.fit_arguments, scoring=case.scoring, tolerance=0
    )
    assert result.sizes.tolist() == [4, 3, 2, 1]
    errors = {}
    for size in result.sizes:
        subset = replace(case, X=getattr(case.X, "iloc", case.X)[:, np.sort(result.ranking[:size])])
        errors[size] = bosky.inspection.oob_curve(subset.forest, *subset.fit_arguments).error[-1]
    assert errors[len(result.columns)] == pytest.approx(min(errors.values()))
    assert_array_equal(result.columns, result.ranking[: len(result.columns)])
    # The first step keeps every column, so its error is independent of the ranking.
    assert_allclose(result.errors[0], errors[4])


def test_reported_error_matches_held_out_error():
    X, y = make_friedman1(2400, 12, noise=1, random_state=0)
    forest = bosky.RandomForestRegressor(40, random_state=0)
    result = select_features(forest, X[:400], y[:400])
    step, X = np.flatnonzero(result.sizes == len(result.columns))[0], X[:, result.columns]
    expected = np.mean((forest.fit(X[:400], y[:400]).predict(X[400:]) - y[400:]) ** 2)
    assert result.errors[step] == pytest.approx(expected, abs=3 * result.standard_errors[step])


def test_selection_adapts_column_parameters_to_each_subset():
    X, y = make_friedman1(100)
    forest = bosky.RandomForestRegressor(
        20, max_features=8, max_features_per_tree=9, monotonic_cst=[0, 0, 0, 1] + [0] * 6
    )
    assert np.isfinite(select_features(forest, X, y).errors).all()


@pytest.mark.parametrize("rows_per_group", [1, 3])
def test_reported_error_rate_is_one_half_on_noise(rows_per_group):
    errors, groups = [], np.arange(60).repeat(rows_per_group)
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(60, 100))[groups]
        forest = bosky.RandomForestClassifier(30, random_state=seed)
        result = select_features(
            forest, X, groups % 2, groups=groups if rows_per_group > 1 else None, scoring="accuracy"
        )
        errors.append(result.errors[result.sizes == len(result.columns)])
    assert np.mean(errors) == pytest.approx(0.5, abs=0.08)


def test_folds_scale_an_integer_max_samples():
    forest = bosky.RandomForestRegressor(20, replace=False, max_samples=50, random_state=0)
    assert np.isfinite(select_features(forest, *make_friedman1(60, random_state=0)).errors).all()


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, dict, lambda X: pd.DataFrame(X).to_dict("records")]
)
def test_selector_preserves_the_container_type(convert):
    rng = np.random.default_rng(0)
    colours = rng.choice(["red", "green", "blue"], 200)
    X = convert({"noise": rng.normal(size=200), "colour": colours, "more": rng.normal(size=200)})
    pipeline = make_pipeline(bosky.ForestSelector(random_state=0), bosky.RandomForestClassifier(5))
    assert pipeline.fit(X, colours == "green").score(X, colours == "green") == 1
    assert type(pipeline[0].transform(X)) is type(X)
    assert pipeline[0].get_feature_names_out().tolist() == ["colour"]
    assert pipeline[1].is_categorical_.tolist() == [True]


def test_selector_gives_equal_results_for_sparse_and_dense_input():
    X, y = make_classification(150, 25, random_state=0)
    X[abs(X) < 1] = 0
    selector = bosky.ForestSelector(bosky.RandomForestClassifier(20), random_state=0)
    sparse = clone(selector).fit_transform(scipy.sparse.coo_array(X), y)
    assert_array_equal(sparse.toarray(), selector.fit_transform(X, y))


@pytest.mark.parametrize("options", [{"step": 1}, {"tolerance": -1}, {"scoring": "f1"}])
def test_invalid_selection_options_raise_value_error(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        select_features(bosky.RandomForestRegressor(), *make_friedman1(30), **options)


@parametrize_with_checks(
    [bosky.ForestSelector(bosky.RandomForestRegressor(5), random_state=0)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "weights are draw probabilities"
        for kind in ("dense", "sparse")
    },
)
def test_selector_passes_sklearn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_selector_keeps_accuracy_with_under_100_columns_on_genes(shared_data):
    X, y = shared_data("genes")
    forest = bosky.RandomForestClassifier(random_state=0)
    pipeline = make_pipeline(bosky.ForestSelector(forest), forest).fit(X[:70], y[:70])
    assert pipeline[0].support_.sum() < 100
    assert pipeline.score(X[70:], y[70:]) > 0.8
