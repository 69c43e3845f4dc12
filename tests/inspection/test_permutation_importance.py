"""Permutation importance, checked against brute force and scikit-learn."""

import bosky
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import sklearn.inspection
from bosky.inspection import Importances, permutation_importance
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier as SklearnForest
from sklearn.metrics import get_scorer
from support.inspection_cases import CASES, ROW_COUNT


def make_all_row_pairs(X, columns, rows):
    """For each pair (i, j) of `rows`, make row i with the `columns` values of row j."""
    frame = pd.DataFrame(X.toarray() if scipy.sparse.issparse(X) else X)
    swapped = frame.iloc[np.repeat(rows, len(rows))].reset_index(drop=True)
    for name in frame.columns[list(columns)]:
        swapped[name] = frame[name].iloc[np.tile(rows, len(rows))].reset_index(drop=True)
    return swapped


def compute_row_loss_increases(case, columns, oob):
    """Compute each row's mean loss increase from permuting `columns`; NaN for an unscored row."""
    rows = np.flatnonzero(case.weights)
    swapped = make_all_row_pairs(case.X, columns, rows)
    predictors = (
        zip(case.forest.estimators_, case.oob_mask[:, rows], strict=True)
        if oob
        else [(case.forest, np.ones(len(rows)))]
    )
    sums, counts = np.zeros(ROW_COUNT), np.zeros(ROW_COUNT)
    for predictor, is_scored in predictors:
        permuted_loss = case.compute_losses(
            case.predict_matrix(predictor, swapped), np.repeat(rows, len(rows))
        )
        original_loss = case.compute_losses(case.predict_matrix(predictor, case.X))[rows]
        sums[rows] += is_scored * (
            permuted_loss.reshape(len(rows), -1).mean(axis=1) - original_loss
        )
        counts[rows] += is_scored
    return sums / np.where(counts > 0, counts, np.nan)


def compute_mean_and_standard_error(case, loss_increases, mask=True):
    is_counted = ~np.isnan(loss_increases) & mask
    loss_increases, weights = loss_increases[is_counted], case.weights[is_counted]
    mean = np.average(loss_increases, weights=weights)
    units = (np.arange(ROW_COUNT) if case.groups is None else case.groups)[is_counted]
    unit_contributions = (
        pd.Series(weights * (loss_increases - mean) / weights.sum()).groupby(units).sum()
    )
    return mean, np.sqrt(len(unit_contributions)) * unit_contributions.std()


@pytest.mark.parametrize("oob", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_many_repeats_equal_the_mean_over_all_row_pairs(name, oob):
    case = CASES[name]
    result = permutation_importance(
        case.forest,
        *case.fit_arguments,
        oob=oob,
        scoring=case.scoring,
        n_repeats=1000,
        column_groups=[[3, 1]],
        per_class=not case.is_regression,
    )
    assert result.columns == [(0,), (1, 3), (2,)]
    standard_error_factor = np.sqrt(2) if oob else 1
    for entry, columns in enumerate(result.columns):
        loss_increases = compute_row_loss_increases(case, columns, oob)
        actual = result.values[entry], result.standard_errors[entry] / standard_error_factor
        assert_allclose(actual, compute_mean_and_standard_error(case, loss_increases), atol=1e-12)
        for class_index, label in enumerate(() if case.is_regression else result.classes):
            error = result.class_standard_errors[entry, class_index] / standard_error_factor
            actual = result.class_values[entry, class_index], error
            assert_allclose(
                actual,
                compute_mean_and_standard_error(case, loss_increases, case.y == label),
                atol=1e-9,
            )


@pytest.mark.parametrize(
    ("name", "scoring"),
    [
        *(
            ("mixed leaves", scoring)
            for scoring in ["balanced_accuracy", "neg_brier_score", "neg_log_loss"]
        ),
        *(("two outputs", scoring) for scoring in ["r2", "neg_mean_absolute_error"]),
        *(("two classes", scoring) for scoring in ["neg_brier_score", "neg_log_loss"]),
        ("two labels", "accuracy"),
    ],
)
def test_each_scoring_matches_the_sklearn_scorer(name, scoring):
    X = CASES["classes"].X
    if name in CASES:
        X, y, forest = CASES[name].X, CASES[name].y, CASES[name].forest
    else:
        y = (X[:, 0] > 0 if name == "two classes" else X[:, :2] > 0).astype(int)
        forest = bosky.RandomForestClassifier(9, min_samples_leaf=3, random_state=0).fit(X, y)
    result = permutation_importance(forest, X, y, oob=False, scoring=scoring, n_repeats=ROW_COUNT)
    scorer = get_scorer(scoring)
    swapped = make_all_row_pairs(X, [0], np.arange(ROW_COUNT)).to_numpy()
    original_score = scorer(forest, X, y)
    permuted_score = scorer(forest, swapped, np.repeat(y, ROW_COUNT, axis=0))
    assert result.values[0] == pytest.approx(original_score - permuted_score)
    assert result.baseline == pytest.approx(
        -original_score if scoring.startswith("neg") else 1 - original_score
    )


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_importances_match_sklearn_within_sampling_error(task):
    if task == "classes":
        X, y = make_classification(2000, 8, n_informative=4, random_state=0)
        forest = bosky.RandomForestClassifier(20, random_state=0)
    else:
        X, y = make_friedman1(2000, 8, noise=1, random_state=0)
        forest = bosky.RandomForestRegressor(20, random_state=0)
    forest.fit(X[:1000], y[:1000])
    rows = forest, X[1000:], y[1000:]
    expected = sklearn.inspection.permutation_importance(*rows, n_repeats=12, random_state=0)
    actual = permutation_importance(*rows, n_repeats=12)
    noise = expected.importances_std * np.sqrt(2 / 12)
    assert np.all(abs(actual.values - expected.importances_mean) <= 4 * noise + 1e-4)


def test_standard_errors_match_the_standard_deviation_over_samples():
    X, y = make_friedman1(300 * 61, 6, noise=1, random_state=0)
    forest = bosky.RandomForestRegressor(10, random_state=0).fit(X[:300], y[:300])
    samples = zip(np.split(X[300:], 60), np.split(y[300:], 60), strict=True)
    results = [
        permutation_importance(forest, *rows, scoring="neg_mean_squared_error") for rows in samples
    ]
    standard_deviations = np.std([result.values for result in results], axis=0)
    assert_allclose(
        np.mean([result.standard_errors for result in results], axis=0),
        standard_deviations,
        rtol=0.35,
    )


def test_oob_z_scores_of_noise_columns_have_about_unit_variance():
    z_scores = []
    for seed in range(60):
        X = np.random.default_rng(seed).normal(size=(150, 7))
        X, y = X[:, 1:], X[:, 0] + X[:, 1]
        forest = bosky.RandomForestRegressor(60, random_state=seed).fit(X, y)
        result = permutation_importance(forest, X, y, oob=True)
        z_scores.extend(result.values[1:] / result.standard_errors[1:])
    assert 0.7 < np.std(z_scores) < 1.05


@pytest.mark.parametrize("name", CASES)
def test_training_rows_are_scored_out_of_bag_by_default(name):
    case = CASES[name]
    expected = permutation_importance(case.forest, *case.fit_arguments, oob=True)
    actual = permutation_importance(case.forest, *case.fit_arguments)
    assert_array_equal(actual.values, expected.values)
    for weights in (None, np.arange(ROW_COUNT)):
        assert (
            permutation_importance(case.forest, case.X, case.y, weights).measure == actual.measure
        )


def test_merged_forests_of_different_levels_agree_with_brute_force():
    levels = pd.CategoricalDtype(list("abcd"), ordered=True)
    X = pd.DataFrame({"grade": list("abcd" * 10), "town": list("vwxyz" * 8)}).astype(
        {"grade": levels}
    )
    y = X["grade"].cat.codes + 2.0 * X["town"].isin(["v", "z"])
    forests = []
    for is_kept in ((X.grade != "b") & (X.town != "v"), (X.grade != "d") & (X.town != "z")):
        shard = X[is_kept].assign(grade=X.grade[is_kept].cat.remove_unused_categories())
        forests.append(bosky.RandomForestRegressor(5, random_state=0).fit(shard, y[is_kept]))
    model = bosky.merge(forests)
    actual = permutation_importance(model, X, y, scoring="neg_mean_squared_error", n_repeats=40)
    for name, value in zip(X, actual.values, strict=True):
        shifts = (
            X.assign(**{name: X[name].array.take(np.roll(X.index, shift))}) for shift in X.index
        )
        errors = [np.mean((model.predict(shifted) - y) ** 2) for shifted in shifts]
        assert value == pytest.approx(np.mean(errors) - errors[0])


def test_training_rows_without_bags_need_an_explicit_oob_false():
    X, y = CASES["numbers"].X, CASES["numbers"].y
    forest = bosky.ExtraTreesRegressor(5, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match=r"training rows.*oob=False"):
        permutation_importance(forest, X, y)
    assert permutation_importance(forest, X, y, oob=False).baseline == pytest.approx(0)


def test_unseen_class_counts_as_misclassified():
    case = CASES["classes"]
    y = np.where(np.arange(ROW_COUNT) < 9, "new", case.y)
    result = permutation_importance(case.forest, case.X, y, per_class=True)
    assert result.baseline == pytest.approx(np.mean(case.forest.predict(case.X) != y))
    assert result.class_values.shape == (4, 3)


def test_imported_forest_supports_only_held_out_importance():
    X, y = CASES["classes"].X, CASES["classes"].y
    forest = bosky.from_sklearn(SklearnForest(10, random_state=0).fit(X, y))
    assert permutation_importance(forest, X, y).order[0] == 0
    with pytest.raises(ValueError, match="bags are unknown"):
        permutation_importance(forest, X, y, oob=True)


def test_repr_is_a_sorted_table():
    result = Importances(
        ["a", "long"], [(0,), (1,)], np.array([-1e-19, 0.25]), "rise", np.ones(2) / 80
    )
    assert repr(result).splitlines() == [
        "Importances: rise",
        "  long      0.2500 ± 0.0125",
        "  a         0.0000 ± 0.0125",
    ]


def test_forest_without_splits_has_zero_importances():
    X, y = np.ones((10, 2)), np.arange(10.0)
    forest = bosky.RandomForestRegressor(5).fit(X, y)
    assert_array_equal(permutation_importance(forest, X, y, column_groups="correlated").values, 0)


@pytest.mark.parametrize("oob", [False, True])
def test_grouping_restores_the_importance_of_correlated_columns(oob):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 4)), columns=["strong", "weak", "a", "b"])
    y = X["strong"] + X["weak"] / 2 + rng.normal(size=2000) / 2 > 0
    X_with_duplicate = X.assign(copy=X["strong"] + rng.normal(size=2000) / 20)
    scored_rows = slice(1000) if oob else slice(1000, None)

    def compute_importances(X, **options):
        forest = bosky.RandomForestClassifier(random_state=0).fit(X[:1000], y[:1000])
        return permutation_importance(forest, X[scored_rows], y[scored_rows], oob=oob, **options)

    uncorrelated_importance = compute_importances(X)["strong"]
    assert compute_importances(X_with_duplicate)["strong"] < 0.7 * uncorrelated_importance
    result = compute_importances(X_with_duplicate, column_groups="correlated")
    assert result.names == ["strong + copy", "weak", "a", "b"]
    assert result["strong + copy"] == pytest.approx(uncorrelated_importance, rel=0.1)
    assert (
        compute_importances(X_with_duplicate, column_groups={"pair": ["copy", 0]})["pair"]
        == result["strong + copy"]
    )


def find_correlated_groups(X, min_correlation):
    y = np.random.default_rng(1).normal(size=X.shape[0])
    forest = bosky.ExtraTreesRegressor(3, random_state=0).fit(X, y)
    result = permutation_importance(
        forest, X, y, oob=False, column_groups="correlated", min_correlation=min_correlation
    )
    return [columns for columns in result.columns if len(columns) > 1]


def make_associated_pair(kinds):
    rng = np.random.default_rng(0)
    first = rng.normal(size=3000)
    second = np.exp(-first + rng.normal(size=3000))
    if kinds in ("numbers", "sparse"):
        X = np.column_stack([np.where(abs(first) < 0.5, 0, first), second.round()])
        table = scipy.sparse.csr_array(X) if kinds == "sparse" else X
        return table, abs(scipy.stats.spearmanr(X).statistic)
    X = pd.DataFrame({"first": first.round().astype(str), "second": second})
    if kinds == "mixed":
        ranks = X["second"].rank()
        return X, ranks.groupby(X["first"]).transform("mean").std() / ranks.std()
    X["second"] = np.digitize(second, [0.5, 2]).astype(str)
    return X, scipy.stats.contingency.association(pd.crosstab(X["first"], X["second"]).to_numpy())


@pytest.mark.parametrize("kinds", ["numbers", "sparse", "mixed", "categories"])
def test_association_matches_spearman_correlation_ratio_or_cramers_v(kinds):
    X, association = make_associated_pair(kinds)
    assert find_correlated_groups(X, association - 0.005) == [(0, 1)]
    assert find_correlated_groups(X, association + 0.005) == []


def test_grouping_uses_complete_linkage_and_excludes_id_columns():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(1000, 12))
    X = pd.DataFrame({f"w{start}": steps[:, start : start + 5].sum(axis=1) for start in range(8)})
    X["name"] = np.arange(1000).astype(str)
    X["many levels"] = rng.integers(400, size=1000).astype(str)
    groups = find_correlated_groups(X, 0.7)
    assert len(groups) >= 3
    assert all(last == first + 1 < 8 for first, last in groups)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_repeats": 0}, "n_repeats must be at least 1"),
        ({"scoring": "roc_auc"}, "scoring must be one of"),
        ({"scoring": "accuracy"}, "is for a classifier"),
        ({"per_class": True}, "per_class needs a classifier"),
        ({"column_groups": "clusters"}, "column_groups must be None"),
        ({"column_groups": ["size", "when"]}, "must be a list of columns"),
        ({"column_groups": [["size", "when"], ["when"]]}, "'when' is in two"),
        ({"column_groups": [["weight"]]}, "no column named 'weight'"),
        ({"column_groups": [[]]}, "has no columns"),
        ({"column_groups": "correlated", "min_correlation": 70}, "between 0 and 1"),
    ],
)
def test_invalid_options_raise_descriptive_errors(options, message):
    case = CASES["frame"]
    with pytest.raises((ValueError, TypeError), match=message):
        permutation_importance(case.forest, case.X, case.y, **options)


def test_invalid_data_raises_value_error():
    case = CASES["classes"]
    with pytest.raises(ValueError, match="infinity, in column 0 at row 0"):
        permutation_importance(case.forest, np.full_like(case.X, np.inf), case.y)
    with pytest.raises(ValueError, match="the forest's classes are"):
        permutation_importance(case.forest, case.X, np.zeros(ROW_COUNT, int))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        permutation_importance(case.forest, case.X, case.y[1:])
    with pytest.raises(ValueError, match="needs a classifier or a regressor"):
        permutation_importance(bosky.IsolationForest(n_estimators=5).fit(case.X), case.X, case.y)
