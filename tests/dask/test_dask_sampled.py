"""The sampled fit of a table that is too large for a worker, and its input checks."""

import bosky
import bosky.dask
import bosky.inspection
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_helpers import SMALL_MEMORY, make_mixed_table
from sklearn.base import clone


def test_sampled_fit_of_a_sorted_table_matches_the_local_score(client):
    (X, target), (X_test, test_target) = make_mixed_table(40_000), make_mixed_table(10_000, seed=1)
    y, y_test = (np.where(item > 0, "up", "down") for item in (target, test_target))
    for rows, labels in ((X, y), (X_test, y_test)):
        labels[:400], rows.loc[:399, "shop"] = "rare", "south"
    forest = bosky.RandomForestClassifier(30, max_samples=2_000, oob_score=True, random_state=0)
    local = clone(forest).fit(X, y)
    table = X.assign(y=y)
    for rows in (table, table.sort_values("y", ignore_index=True)):
        frame = dd.from_pandas(rows, npartitions=9)
        actual = bosky.dask.fit(clone(forest), frame[list(X)], frame.y, memory=SMALL_MEMORY)
        assert not hasattr(actual, "oob_decision_function_")
        assert actual.model_.describe()["columns"] == local.model_.describe()["columns"]
        assert actual.score(X_test, y_test) == pytest.approx(local.score(X_test, y_test), abs=0.01)
        assert actual.oob_score_ == pytest.approx(actual.score(X_test, y_test), abs=0.01)
        assert set(actual.predict(X_test[:400])) == {"rare"}
        assert {tree.tree_.weighted_n_node_samples[0] for tree in actual} == {2_000}


def test_sampled_oob_score_is_at_chance_on_noise(client):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12_000, 4)), rng.integers(2, size=12_000)
    forest = bosky.RandomForestClassifier(30, max_samples=3_500, oob_score=True, random_state=0)
    actual = bosky.dask.fit(clone(forest), da.from_array(X, (2_500, 2)), y, memory=SMALL_MEMORY)
    assert actual.score(X, y) > 0.8
    assert actual.oob_score_ == pytest.approx(0.5, abs=0.02)
    with pytest.raises(ValueError, match="different data"):
        bosky.inspection.oob_curve(actual, X, y)

    def shuffle_block(block):
        return np.random.default_rng().permutation(block)

    with pytest.raises(ValueError, match="differ each time"):
        bosky.dask.fit(
            forest, da.from_array(X, (2_500, 4)).map_blocks(shuffle_block), y, memory=SMALL_MEMORY
        )


def test_sampling_follows_weights_across_partitions(client):
    X, y = da.zeros((40_000, 1), chunks=(7_000, 1)), np.arange(40_000) < 4_000
    weights = np.where(y, 3.0, np.arange(40_000) < 16_000)
    for forest, sample_weight in [
        (bosky.RandomForestClassifier(5, class_weight="balanced", max_samples=3_000), None),
        (bosky.RandomForestClassifier(5, replace=False, max_samples=1_000), weights),
        (bosky.ExtraTreesClassifier(5, bootstrap=True, max_samples=3_000), weights),
    ]:
        bosky.dask.fit(forest.set_params(random_state=0), X, y, sample_weight, memory=SMALL_MEMORY)
        assert forest.predict_proba([[0]])[0, 1] == pytest.approx(0.5, abs=0.03)


def test_partitions_with_different_schemas_use_the_global_schema(client):
    rows = np.arange(30_000)
    X = pd.DataFrame(
        {
            "time": pd.to_datetime(rows * 86_400 + (rows == 20_123), unit="s"),
            "serial": 2**60 - rows,
            "size": pd.Categorical.from_codes(rows // 10_000, ["S", "M", "L", "XL"], ordered=True),
            "late": pd.Series(rows % 3).astype(str).where(rows > 25_000),
        }
    )
    frame = dd.from_pandas(X, npartitions=20)
    forest = bosky.RandomForestRegressor(
        2, min_samples_leaf=0.01, max_samples=2_500, random_state=0
    )
    actual = bosky.dask.fit(clone(forest), frame, rows, memory=SMALL_MEMORY)
    assert actual.model_.describe()["columns"] == forest.fit(X, rows).model_.describe()["columns"]
    assert actual[0].tree_.n_node_samples.min() >= 300


def test_unsupported_arguments_raise_and_leave_the_forest_unfitted(client):
    X, y = make_mixed_table(40_000)
    frame, forest = dd.from_pandas(X, npartitions=4), bosky.RandomForestRegressor(2)
    for message, arguments in {
        "groups requires all rows": (frame, y, None, np.arange(40_000)),
        "y has 5 rows": (frame, y[:5]),
        "target y is None": (frame,),
        "4 partitions, but y has 3": (frame, dd.from_pandas(y, npartitions=3)),
        "the same rows": (frame, dd.from_pandas(y[::-1], npartitions=4, sort=False)),
        "not negative": (frame, y, y),
        "y contains NaN": (frame, y.mask(y.index == 30_001)),
        "too large for a worker": (np.zeros((40_000, 20)), y),
    }.items():
        with pytest.raises(ValueError, match=message):
            bosky.dask.fit(forest, *arguments, memory=SMALL_MEMORY)
    with pytest.raises(ValueError, match="has capacity for"):
        bosky.dask.fit(forest.set_params(max_samples=0.9), frame, y, memory=SMALL_MEMORY)
    assert not hasattr(forest, "n_features_in_")


def test_invalid_value_is_reported_with_its_partition_even_if_not_sampled(client):
    X, y = make_mixed_table(40_000)
    forest, is_invalid = bosky.RandomForestRegressor(2, max_samples=50), y.index == 30_007
    for arguments, message in [
        ((X.assign(b=X.b.mask(is_invalid, np.inf)), y), "infinity, in column 'b' at row 7"),
        ((X, y.mask(is_invalid)), "y contains NaN, at row 7"),
    ]:
        with pytest.raises(ValueError, match=f"In partition 3: .*{message}"):
            bosky.dask.fit(
                forest, *(dd.from_pandas(item, 4) for item in arguments), memory=SMALL_MEMORY
            )


def test_scalar_target_and_insufficient_memory_are_rejected(client):
    X, y = make_mixed_table(1_000)
    forest = bosky.RandomForestRegressor(3)
    with pytest.raises(ValueError, match="a value for each row of X, but is 'a'"):
        bosky.dask.fit(forest, dd.from_pandas(X, 4), "a", memory="200kB")
    with pytest.raises(ValueError, match="too few rows"):
        bosky.dask.fit(forest, dd.from_pandas(X, 4), y, memory=8)
