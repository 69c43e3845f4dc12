"""A fit on a table that fits on each worker equals the local fit."""

import bosky
import bosky.dask
import bosky.inspection
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask_helpers import assert_identical, make_mixed_table
from scipy import sparse
from sklearn.base import clone


@pytest.mark.parametrize(
    "forest",
    [
        bosky.RandomForestClassifier(41, oob_score=True, class_weight="balanced"),
        bosky.RandomForestRegressor(41, oob_score=True),
        bosky.RandomForestClassifier("auto", oob_score=True, max_depth=2),
        bosky.RandomForestQuantileRegressor(40, oob_score=True),
        bosky.ExtraTreesRegressor(1),
        bosky.IsolationForest(n_estimators=9, contamination=0.1),
    ],
    ids=lambda forest: f"{type(forest).__name__}-{forest.n_estimators}",
)
def test_replicated_fit_is_bit_identical_to_local_fit(client, forest):
    X, target = make_mixed_table(700)
    arguments = (
        X,
        np.sign(target.round()) if hasattr(forest, "voting") else target,
        np.linspace(1, 2, 700),
    )
    forest = clone(forest).set_params(random_state=3)
    assert_identical(
        bosky.dask.fit(clone(forest), *arguments, client=client), forest.fit(*arguments)
    )


def test_replicated_fit_supports_partitions_groups_sparse_input_and_warm_start(client):
    (X, y), groups = make_mixed_table(700), np.arange(700) // 3
    forest = bosky.RandomForestRegressor(40, oob_score=True, warm_start=True, random_state=0)
    frame = dd.from_pandas(X.assign(y=y), npartitions=5)
    for distributed_X, local_X in [(frame[list(X)], X), (sparse.csr_array(X[["a", "b"]]),) * 2]:
        target = frame.y if isinstance(distributed_X, dd.DataFrame) else y
        actual, expected = clone(forest), clone(forest)
        for tree_count in (40, 50):
            bosky.dask.fit(
                actual.set_params(n_estimators=tree_count), distributed_X, target, groups=groups
            )
            assert_identical(
                actual, expected.set_params(n_estimators=tree_count).fit(local_X, y, groups=groups)
            )


def track_payloads(client):
    """Record the payloads that each worker builds, and return a getter of their type names."""

    def install_tracker(dask_worker):
        from bosky.dask._cluster import SerializedPayload

        dask_worker.built_values = built_values = []
        original = getattr(SerializedPayload, "original_get_value", SerializedPayload.get_value)

        def get_and_record_value(payload):
            built_values.append(value := original(payload))
            return value

        SerializedPayload.original_get_value = original
        SerializedPayload.get_value = get_and_record_value

    def list_payload_types(dask_worker):
        return sorted(
            type(item).__name__ for item in {id(x): x for x in dask_worker.built_values}.values()
        )

    client.run(install_tracker)
    return lambda: list(client.run(list_payload_types).values())


def test_workers_build_each_payload_once_and_progress_is_shown(client, capsys):
    X, y = make_mixed_table(20_000)
    get_payload_types = track_payloads(client)
    forest = bosky.dask.fit(bosky.RandomForestRegressor(40, oob_score=True), X, y, progress=True)
    assert all(item.count("TrainingSet") == 1 and len(item) <= 2 for item in get_payload_types())
    assert "40/40" in capsys.readouterr().err
    for lazy in (dd.from_pandas(X, npartitions=30), da.from_array(X.to_numpy(object), (700, 4))):
        get_payload_types = track_payloads(client)
        predicted = bosky.dask.predict(forest, lazy)
        assert get_payload_types() == [[], []]
        np.testing.assert_array_equal(predicted.compute(), forest.predict(X))
        assert all(item in ([], ["Model"]) for item in get_payload_types())
