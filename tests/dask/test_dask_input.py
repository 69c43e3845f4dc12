"""Dask tables are paired, masked and typed like in-memory ones, also on adaptive clusters."""

import datetime as dt
import re
import time
from decimal import Decimal

import bosky
import bosky.dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from bosky._data import read_training_table
from bosky.dask._cluster import use_cluster
from bosky.dask._partitions import Partition, create_partitions
from bosky.dask._summary import summarize_table
from dask.delayed import delayed
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.base import clone

CLUSTER_OPTIONS = {
    "processes": False,
    "dashboard_address": None,
    "host": "127.0.0.1",
    "protocol": "tcp",
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}
ROW_COUNT = 1_200
# A table of `ROW_COUNT` rows does not fit in it, and a sample of `SAMPLE_SIZE` does.
SMALL_MEMORY = "200kB"
SAMPLE_SIZE = 150
TIMEOUT_SECONDS = 120


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **CLUSTER_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["local", "replicated", "sampled"])
def fit(request, client):
    """A function that fits a clone of a forest locally, replicated or sampled."""

    def fit_forest(forest, *arguments):
        if request.param == "local":
            return clone(forest).fit(*arguments)
        memory = SMALL_MEMORY if request.param == "sampled" else None
        return bosky.dask.fit(clone(forest), *arguments, client=client, memory=memory)

    return fit_forest


def make_forest(forest_class=bosky.RandomForestRegressor, **parameters):
    return forest_class(3, max_samples=SAMPLE_SIZE, random_state=0, **parameters)


def make_table():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(ROW_COUNT, 2)), columns=["a", "b"])
    return X, X.a.rename("y") * 3


def assert_same_model(actual, expected):
    assert actual.model_.to_bytes() == expected.model_.to_bytes()


def test_a_shuffled_frame_is_paired_by_index(fit):
    X, y = make_table()
    expected = fit(make_forest(), dd.from_pandas(X, 3), y.to_numpy())
    assert expected.score(X, y) > 0.9
    order = np.random.default_rng(1).permutation(ROW_COUNT)
    frame = dd.from_pandas(X.iloc[order], 3)
    for table, target in [
        (frame, y.iloc[order]),
        (frame.clear_divisions(), y.iloc[order]),
        (frame, dd.from_pandas(y.iloc[order], 3)),
    ]:
        assert_same_model(fit(make_forest(), table, target), expected)
    assert fit(make_forest(), frame.shuffle("b"), y.iloc[order]).score(X, y) > 0.9


def test_rows_in_an_unknown_order_are_rejected(fit):
    X, y = make_table()
    order = np.random.default_rng(1).permutation(ROW_COUNT)
    frame, array = dd.from_pandas(X.iloc[order], 3), y.to_numpy()[order]
    for arguments, message in [
        ((frame, array), "X and y cannot be paired"),
        ((frame.clear_divisions(), da.from_array(array)), "X and y cannot be paired"),
        ((frame, y, abs(array)), "X and sample_weight cannot be paired"),
        ((dd.from_pandas(X, 3).sort_values("a"), array), "X and y cannot be paired"),
        ((frame.reset_index(drop=True), y.iloc[order]), "duplicate labels"),
        ((X.to_numpy()[order], dd.from_pandas(y.iloc[order], 3)), "X and y cannot be paired"),
        ((dd.from_pandas(X, 3), y.iloc[order]), "ambiguous"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(make_forest(), *arguments)


@pytest.mark.slow
def test_parts_of_one_joined_frame_stay_paired(fit):
    X, y = make_table()
    left = dd.from_pandas(X.assign(y=y, key=X.index % 7), 3)
    joined = left.merge(dd.from_pandas(pd.DataFrame({"key": range(7)}), 2), broadcast=False)
    assert fit(make_forest(), joined[["a", "b"]], joined.y).score(X, y) > 0.9


def test_masked_values_are_missing_and_masked_targets_are_rejected(fit):
    X, y = (values.to_numpy() for values in make_table())
    masked = np.ma.masked_greater(X, 0.5)
    lazy, lazy_missing = (
        da.from_array(values, (400, 2)) for values in (masked, masked.filled(np.nan))
    )
    forest = fit(make_forest(), lazy, y)
    assert_same_model(forest, fit(make_forest(), lazy_missing, y))
    assert_array_equal(bosky.dask.predict(forest, lazy), forest.predict(masked.filled(np.nan)))
    masked_y = np.ma.masked_greater(y, 5)
    for target in (masked_y, da.from_array(masked_y, 400)):
        with pytest.raises(ValueError, match="y contains masked values"):
            fit(make_forest(), lazy, target)


def test_object_columns_keep_their_kinds(fit):
    numbers = np.random.default_rng(0).integers(100, size=ROW_COUNT).tolist()
    X = pd.DataFrame(
        {
            "price": [Decimal(number) / 4 if number else None for number in numbers],
            "day": [dt.date(2024, 1, 1) + dt.timedelta(number) for number in numbers],
            "delay": pd.Series([dt.timedelta(hours=number) for number in numbers], dtype=object),
            "is_odd": [bool(number % 2) if number else None for number in numbers],
        }
    )
    frame = dd.from_pandas(X, 3)
    forest = fit(make_forest().set_params(max_samples=100), frame, numbers)
    expected = make_forest().fit(X, numbers)
    assert forest.model_.describe()["columns"] == expected.model_.describe()["columns"]
    assert_array_equal(bosky.dask.predict(expected, frame).compute(), expected.predict(X))


def test_monotonic_constraints_follow_the_declared_order_of_classes(fit):
    X, y = make_table()
    labels = pd.cut(y, [-np.inf, 0, np.inf], labels=["low", "high"])
    forest = make_forest(bosky.RandomForestClassifier, monotonic_cst=[1, 0], max_features=None)
    for target in (labels, dd.from_pandas(labels, 3)):
        assert fit(forest, dd.from_pandas(X, 3), target).score(X, labels) > 0.95


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_large_table_is_sampled_only_on_request(client, bootstrap):
    X, y = make_table()
    forest = bosky.RandomForestRegressor(2, bootstrap=bootstrap)
    arguments = forest, dd.from_pandas(X, 3), y
    with pytest.raises(ValueError, match=r"max_samples=\d+") as error:
        bosky.dask.fit(*arguments, client=client, memory=SMALL_MEMORY)
    max_samples = int(re.search(r"max_samples=(\d+)", str(error.value))[1])
    forest.set_params(bootstrap=True, max_samples=max_samples)
    bosky.dask.fit(*arguments, client=client, memory=SMALL_MEMORY)
    assert forest[0].tree_.weighted_n_node_samples[0] == max_samples


@pytest.mark.parametrize("memory", [None, SMALL_MEMORY])
def test_a_fit_inside_the_only_worker_thread_finishes(client, memory):
    def fit_table(client=None):
        X, y = make_table()
        return bosky.dask.fit(make_forest(), dd.from_pandas(X, 3), y, client=client, memory=memory)

    assert_same_model(client.submit(fit_table).result(TIMEOUT_SECONDS), fit_table(client))


def test_an_adaptive_cluster_without_workers_fits():
    X, y = make_table()
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, **CLUSTER_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="10ms", wait_count=1)
        actual = bosky.dask.fit(make_forest(), SlowTable(X), y, client=client)
    assert_same_model(actual, make_forest().fit(X.to_numpy(), y))


class SlowTable:
    """A table whose conversion is slow enough that an adaptive cluster retires its idle workers."""

    def __init__(self, frame):
        self.values = frame.to_numpy()

    def __array__(self, dtype=None, copy=None):
        time.sleep(0.5)
        return self.values


def test_partitioned_schema_equals_the_in_memory_schema(client):
    rows = np.arange(ROW_COUNT)
    days = pd.Series(pd.to_datetime(rows % 40, unit="D"))
    X = pd.DataFrame(
        {
            "time": days + pd.to_timedelta((rows == 777) * 1, unit="ms"),
            "iso_date": days.astype(str),
            "date_or_word": days.astype(str).where(rows < 800, "unknown"),
            "pair": pd.Series(rows % 600).astype(str),
            "identifier": pd.Series(rows).astype(str).where(rows % 4 > 0, "none"),
            "size": pd.Categorical.from_codes(rows // 400, ["S", "M", "L", "XL"], ordered=True),
        }
    )
    frame = dd.from_pandas(X, 3)
    forest = bosky.RandomForestRegressor()
    for weights in (None, 1 + (rows % 50 == 1)):
        with use_cluster(client):
            parts = create_partitions(client, (400,) * 3, frame, rows, weights, None)
            assert (
                summarize_table(client, forest, parts).schema
                == read_training_table(X, "from_dtype", weights).schema
            )


def test_summary_computes_each_partition_once(client, tmp_path):
    def load_partition(index):
        with (tmp_path / "loads").open("a") as log:
            log.write(f"{index}\n")
        return Partition(np.full((5, 2), float(index)), np.arange(5.0))

    with use_cluster(client):
        partitions = [delayed(load_partition)(index) for index in range(3)]
        summary = summarize_table(client, bosky.RandomForestRegressor(), partitions)
    assert summary.row_count == 15
    assert sorted((tmp_path / "loads").read_text().split()) == ["0", "1", "2"]
