"""Merging separately trained forests."""

import json

import bosky
import bosky.inspection
import numpy as np
import pytest
import sklearn.ensemble
from sklearn.datasets import load_wine

X, y = load_wine(return_X_y=True, as_frame=True)


def fit_classifier(seed, X=X, y=y, tree_count=10, **parameters):
    return bosky.RandomForestClassifier(tree_count, random_state=seed, **parameters).fit(X, y)


def test_merged_trees_are_equally_weighted(tmp_path):
    small, large = (
        fit_classifier(0, X[::2], y[::2], oob_score=True, tree_count=40),
        fit_classifier(0, X[1::2], y[1::2], tree_count=120),
    )
    large.save(tmp_path / "large.bosky")
    merged = bosky.merge(iter([small, bosky.load(tmp_path / "large.bosky")]))
    expected = (small.predict_proba(X) + 3 * large.predict_proba(X)) / 4
    np.testing.assert_allclose(merged.predict_proba(X), expected)
    assert not merged.is_calibrated
    with pytest.raises(ValueError, match="different data"):
        bosky.inspection.oob_curve(merged, X, y)


def test_merge_of_same_training_data_supports_oob_curve():
    merged = bosky.merge([fit_classifier(0), fit_classifier(1)])
    assert bosky.inspection.oob_curve(merged, X, y).error[-1] < 0.1


def test_merge_rejects_duplicate_trees():
    with pytest.raises(ValueError, match="forests 0 and 2 repeat the same trees"):
        bosky.merge([fit_classifier(0), fit_classifier(1), fit_classifier(0, tree_count=3)])
    sklearn_forests = [
        sklearn.ensemble.RandomForestClassifier(5, random_state=seed) for seed in (0, 1, 1)
    ]
    imported = [bosky.from_sklearn(forest.fit(X, y)) for forest in sklearn_forests]
    assert bosky.merge(imported[:2]).n_trees == 10
    with pytest.raises(ValueError, match="forests 1 and 2 repeat"):
        bosky.merge(imported)


def test_merge_accepts_equal_trees_from_different_seeds():
    stumps = [
        fit_classifier(seed, [[0], [1]] * 20, [0, 1] * 20, bootstrap=False) for seed in (0, 1)
    ]
    assert bosky.merge(stumps).n_trees == 20


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ((X.add_prefix("_"), y), "'alcohol' of one is column '_alcohol'"),
        ((X.iloc[:, 1:], y), "one has 13, and the other 12"),
        ((X.assign(hue=np.where(y, "red", "white")), y), "'hue'.*numbers, and another categories"),
        ((X, y.astype(str)), "classes are strings in one forest, and numbers in another"),
    ],
)
def test_merge_rejects_incompatible_columns_or_classes(other, message):
    with pytest.raises(ValueError, match=f"forests 0 and 1 cannot be merged.*{message}"):
        bosky.merge([fit_classifier(0), fit_classifier(1, *other)])


def fit_quantile_forest(seed, default_quantiles):
    forest = bosky.RandomForestQuantileRegressor(5, default_quantiles=default_quantiles)
    return forest.set_params(random_state=seed).fit(X, X["alcohol"])


def test_merge_keeps_equal_default_quantiles():
    merged = bosky.merge([fit_quantile_forest(seed, [0.1, 0.9]) for seed in (0, 1)])
    np.testing.assert_array_equal(merged.predict(X), merged.predict(X, [0.1, 0.9]))


@pytest.mark.parametrize("other", [0.5, [0.9, 0.1], "mean", None])
def test_merge_rejects_different_default_quantiles(other):
    regressor = bosky.RandomForestRegressor(5, random_state=1).fit(X, X["alcohol"])
    forests = [fit_quantile_forest(0, 0.9), fit_quantile_forest(1, other) if other else regressor]
    for order in (forests, forests[::-1]):
        with pytest.raises(ValueError, match="default_quantiles differ"):
            bosky.merge(order)


def fit_model_with_section(seed, record, section="command"):
    core = fit_classifier(seed).model_._core
    return bosky.Model(core.with_section(section, json.dumps(record).encode()))


def test_merge_combines_command_parsing_options():
    shared = {"target": "class", "missing": ["-999"], "not_missing": ["NA"]}
    formats = [{"ash": {"unit": "%"}}, {"hue": {"decimal": ","}}]
    merged = bosky.merge(
        fit_model_with_section(seed, shared | {"spellings": entry})
        for seed, entry in enumerate(formats)
    )
    expected = shared | {"spellings": formats[0] | formats[1]}
    assert json.loads(merged._core.get_section("command")) == expected


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"missing": ["-999"]}, {"missing": ["-1"]}], "different --missing values"),
        ([{}, {"not_missing": ["NA"]}], "different --not-missing values"),
        ([{"spellings": {"ash": {"unit": unit}}} for unit in "%$"], "column 'ash'.*unit"),
    ],
)
def test_merge_rejects_conflicting_command_parsing_options(records, message):
    with pytest.raises(ValueError, match=message):
        bosky.merge(fit_model_with_section(seed, record) for seed, record in enumerate(records))


def test_merge_keeps_an_unknown_section_only_if_all_forests_agree():
    merged = bosky.merge(fit_model_with_section(seed, 1, "other") for seed in (0, 1))
    assert merged._core.get_section("other") == b"1"
    with pytest.raises(ValueError, match='sections named "other" differ'):
        bosky.merge([fit_classifier(0), fit_model_with_section(1, 1, "other")])


def test_merge_rejects_empty_list_and_single_forest():
    with pytest.raises(ValueError, match="no forests"):
        bosky.merge([])
    with pytest.raises(TypeError, match="list of forests"):
        bosky.merge(fit_classifier(0))
