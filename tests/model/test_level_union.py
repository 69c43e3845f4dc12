"""Merges and warm starts of forests whose levels, classes, time units or origins differ.

The expected values come from the original forests: each tree's predictions must be unchanged.
"""

import pickle

import bosky
import bosky.inspection
import numpy as np
import pandas as pd
import pytest
from support import reference_reader

SIZES = ["XS", "S", "M", "L", "XL"]
TOWNS = [f"town {index}" for index in range(12)]


def make_shard(seed, towns=TOWNS, sizes=SIZES, row_count=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=row_count),
            "town": rng.choice(towns, row_count),
            "size": pd.Categorical(rng.choice(sizes, row_count), sizes, ordered=True),
        }
    )
    y = X["x"] + X["town"].map(TOWNS.index) % 5 + X["size"].astype(str).map(SIZES.index)
    return X, y.to_numpy(float)


def make_random_shard(seed):
    rng = np.random.default_rng(seed)
    towns = rng.choice(TOWNS, rng.integers(2, 12), replace=False)
    sizes = [SIZES[index] for index in sorted(rng.choice(5, rng.integers(2, 5), replace=False))]
    # Trees order levels by their mean target only where there are enough rows for each.
    return make_shard(seed, towns, sizes, row_count=rng.choice([60, 500]))


def fit_regressor(seed, X, y, **parameters):
    return bosky.RandomForestRegressor(6, random_state=seed, **parameters).fit(X, y)


def get_levels(model, name):
    return next(spec["levels"] for spec in model.describe()["columns"] if spec["name"] == name)


def assert_same_leaves(merged, forests, X):
    expected = np.hstack([forest.model_.apply(X) for forest in forests])
    for model in (merged, bosky.Model.from_bytes(merged.to_bytes())):
        np.testing.assert_array_equal(model.apply(X), expected)
        # Single rows and batches use different traversal code.
        np.testing.assert_array_equal(model.apply(X[-1:]), expected[-1:])


def align_probabilities(probabilities, classes, all_classes):
    return pd.DataFrame(probabilities, columns=classes).reindex(columns=all_classes, fill_value=0)


QUERIES = make_shard(99, row_count=600)[0]


@pytest.mark.parametrize("seed", range(8))
def test_merged_trees_reach_the_same_leaves(seed):
    shards = [make_random_shard(3 * seed + index) for index in range(3)]
    forests = [fit_regressor(index, *shard) for index, shard in enumerate(shards)]
    with_missing = QUERIES.mask(np.random.default_rng(0).random(QUERIES.shape) < 0.1)
    for merged in (bosky.merge(forests), bosky.merge([bosky.merge(forests[:2]), forests[2]])):
        assert get_levels(merged, "town") == sorted({town for X, _ in shards for town in X["town"]})
        assert_same_leaves(merged, forests, QUERIES)
        assert_same_leaves(merged, forests, with_missing)


def test_level_maps_follow_the_documented_layout():
    merged = bosky.merge(fit_regressor(seed, *make_random_shard(seed)) for seed in range(3))
    reference = reference_reader.Forest(merged.to_bytes())
    expected = [reference.predict(row)[0] for row in QUERIES.itertuples(index=False)]
    np.testing.assert_array_equal(merged.predict(QUERIES), expected)


def test_inspection_of_merged_forest_matches_predict():
    merged = bosky.merge(fit_regressor(seed, *make_random_shard(seed)) for seed in range(3))
    X, _ = make_shard(5, row_count=200)
    explanation = bosky.inspection.shap_values(merged, X)
    np.testing.assert_allclose(explanation.predictions, merged.predict(X))
    # With the predictions as `y`, the loss is zero unless inspection routes a row differently.
    importances = bosky.inspection.permutation_importance(merged, X, merged.predict(X))
    assert importances.baseline == pytest.approx(0, abs=1e-20)


def test_onnx_export_of_a_merged_forest_predicts_the_same():
    onnxruntime = pytest.importorskip("onnxruntime")
    merged = bosky.merge(fit_regressor(seed, *make_random_shard(seed)) for seed in range(3))
    session = onnxruntime.InferenceSession(merged.to_onnx().SerializeToString())
    inputs = {name: np.asarray(column) for name, column in QUERIES.items()}
    np.testing.assert_allclose(session.run(None, inputs)[0].ravel(), merged.predict(QUERIES))


def test_merge_keeps_every_declared_order():
    orders = [["S", "L", "XL"], ["XS", "S", "M"], ["M", "L"]]
    forests = [
        fit_regressor(seed, *make_shard(seed, sizes=order)) for seed, order in enumerate(orders)
    ]
    assert get_levels(bosky.merge(forests), "size") == SIZES


@pytest.mark.parametrize("orders", [[SIZES, SIZES[::-1]], [["S", "M"], ["M", "L"], ["L", "S"]]])
def test_merge_rejects_conflicting_orders(orders):
    forests = [
        fit_regressor(seed, *make_shard(seed, sizes=order)) for seed, order in enumerate(orders)
    ]
    with pytest.raises(ValueError, match=r"column 'size'.*orders of the levels conflict"):
        bosky.merge(forests)


def test_merge_accepts_ordered_and_unordered_levels():
    X, y = make_shard(0)
    forests = [fit_regressor(0, X, y), fit_regressor(1, X.astype({"size": str}), y)]
    assert_same_leaves(bosky.merge(forests), forests, QUERIES)


def test_merge_ignores_kind_of_unused_column():
    X, y = make_shard(0)
    forests = [fit_regressor(0, X.assign(town=np.nan), y), fit_regressor(1, X, y)]
    expected = (forests[0].predict(X.assign(town=np.nan)) + forests[1].predict(X)) / 2
    np.testing.assert_allclose(bosky.merge(forests).predict(X), expected)


def test_merge_rejects_levels_that_are_numbers_in_one_forest_and_strings_in_another():
    X, y = make_shard(0)
    numbered = X.assign(town=X["town"].map(TOWNS.index).astype("category"))
    with pytest.raises(ValueError, match="column 'town'"):
        bosky.merge([fit_regressor(0, X, y), fit_regressor(1, numbered, y)])


@pytest.mark.parametrize(
    "parameters", [{}, {"min_samples_leaf": 20}, {"voting": "hard", "max_depth": 3}]
)
def test_merge_takes_the_union_of_each_outputs_classes(parameters):
    X, y = make_shard(0)
    codes = np.digitize(y, np.quantile(y, [0.3, 0.7]))
    labels = [
        np.column_stack([np.array(first)[codes], np.array(second)[codes]])
        for first, second in [(list("bdb"), list("xyz")), (list("cad"), list("zzw"))]
    ]
    forests = [
        bosky.RandomForestClassifier(5, random_state=0, **parameters).fit(X, target)
        for target in labels
    ]
    merged = bosky.Model.from_bytes(bosky.merge(forests).to_bytes())
    assert ["".join(classes) for classes in merged.classes] == ["abcd", "wxyz"]
    for output, classes in enumerate(merged.classes):
        expected = sum(
            align_probabilities(forest.predict_proba(X)[output], forest.classes_[output], classes)
            for forest in forests
        )
        np.testing.assert_allclose(merged.predict_proba(X)[output], expected / 2)


def make_times(start, step, unit):
    return np.datetime64(start, unit) + step * np.arange(60)


@pytest.mark.parametrize("estimator", [bosky.RandomForestRegressor, bosky.ExtraTreesRegressor])
@pytest.mark.parametrize(
    "columns",
    [
        [make_times("2024-01-01", 1, "D"), make_times("2024-01-20", 40_001, "s")],
        [make_times("2024-01-01", 1, "D"), make_times("2019-05-05", 1, "ns")],
        [make_times("2024-01-01", 1, "ns"), make_times("2024-02-01", 1, "ns")],
        [make_times("2020-01-01", 10**13 + 1, "ns"), make_times("2024-02-01", 10**13 + 1, "ns")],
        [np.arange(60).astype("m8[D]"), np.arange(60).astype("m8[ms]")],
        [2**62 + np.arange(60), 2**62 - 1000 + 40 * np.arange(60)],
        [-(2**62) - np.arange(60), -(2**62) - 2**50 + np.arange(60)],
        [2**53 - np.arange(60), 2**53 + 1 + np.arange(60)],
    ],
)
def test_merge_of_different_units_and_origins_preserves_leaves(estimator, columns):
    y = np.random.default_rng(0).normal(size=60)
    forests = [estimator(5, random_state=0).fit({"t": column}, y) for column in columns]
    for order in (forests, forests[::-1]):
        assert_same_leaves(bosky.merge(order), order, pd.DataFrame({"t": np.concatenate(columns)}))


@pytest.mark.parametrize("other", [2**61 + np.arange(60), np.arange(60) / 7])
def test_merge_rejects_values_without_exact_common_origin(other):
    forests = [
        fit_regressor(0, {"id": ids}, np.arange(60)) for ids in (2**62 + np.arange(60), other)
    ]
    with pytest.raises(ValueError, match=r"column 'id'.*no common origin"):
        bosky.merge(forests)


@pytest.mark.parametrize("row_counts", [(100, 120), (120, 100), (1, 50)])
def test_isolation_scores_are_preserved_across_sample_sizes(row_counts):
    X = np.random.default_rng(0).normal(size=(120, 2))
    first, second = (X[:count] for count in row_counts)
    forest = bosky.IsolationForest(n_estimators=10, warm_start=True, random_state=0).fit(first)
    initial_output = forest.score_samples(X)
    other = bosky.IsolationForest(n_estimators=10, random_state=1).fit(second)
    merged = bosky.merge([forest, other])
    np.testing.assert_allclose(
        merged.score_samples(X), -np.sqrt(initial_output * other.score_samples(X))
    )

    forest.set_params(n_estimators=20).fit(second)
    assert len(forest) == 20
    forest.estimators_ = forest.estimators_[:10]
    np.testing.assert_allclose(forest.score_samples(X), initial_output)


@pytest.mark.parametrize(
    "estimator", [bosky.RandomForestRegressor, bosky.RandomForestQuantileRegressor]
)
@pytest.mark.parametrize("container", ["frame", "records"])
def test_warm_start_learns_new_levels(estimator, container):
    forest = estimator(5, warm_start=True, random_state=0, min_samples_leaf=1)
    forest.fit(*make_shard(0, TOWNS[4:], ["S", "L"]))
    initial_output = forest.apply(QUERIES)
    X, y = make_shard(1, TOWNS[:8], SIZES, row_count=2000)
    table = X if container == "frame" else X[X.columns[::-1]].to_dict("records")
    forest = pickle.loads(pickle.dumps(forest.set_params(n_estimators=15).fit(table, y)))
    assert get_levels(forest.model_, "town") == sorted(TOWNS)
    if container == "frame":
        assert get_levels(forest.model_, "size") == SIZES
    np.testing.assert_array_equal(forest.apply(QUERIES)[:, :5], initial_output)
    forest.estimators_ = forest.estimators_[5:]
    assert forest.score(*make_shard(2, TOWNS[:4])) > 0.95


def test_warm_start_rejects_a_conflicting_order():
    forest = fit_regressor(0, *make_shard(0), warm_start=True).set_params(n_estimators=9)
    with pytest.raises(ValueError, match=r"column 'size'.*conflict"):
        forest.fit(*make_shard(1, sizes=SIZES[::-1]))
    assert len(forest) == 6


def test_warm_start_learns_levels_of_all_missing_column():
    X, y = make_shard(0)
    forest = fit_regressor(0, X.assign(town=np.nan), y, warm_start=True)
    forest.set_params(n_estimators=12).fit(X, y)
    assert get_levels(forest.model_, "town") == sorted(TOWNS)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("labels", [list("abcd"), [1, 2, 3, 4]])
def test_warm_start_learns_new_classes(labels, class_weight):
    X = np.random.default_rng(0).uniform(0, 4, size=(400, 1))
    y = np.array(labels)[X[:, 0].astype(int)]
    is_first, is_second = np.isin(y, labels[1::2]), np.isin(y, labels[:3])
    forest = bosky.RandomForestClassifier(5, warm_start=True, class_weight=class_weight)
    forest.set_params(random_state=0).fit(X[is_first], y[is_first])
    initial_output = align_probabilities(forest.predict_proba(X), forest.classes_, labels)
    assert forest.estimators_[0].n_classes_ == 2

    forest.set_params(n_estimators=20).fit(X[is_second], y[is_second])
    assert forest.classes_.tolist() == forest.model_.classes.tolist() == labels
    assert forest.score(X[is_second], y[is_second]) > 0.95
    old_trees = [tree.predict_proba(X) for tree in forest.estimators_[:5]]
    np.testing.assert_allclose(np.mean(old_trees, axis=0), initial_output)
