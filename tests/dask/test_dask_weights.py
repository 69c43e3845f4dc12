"""Bags drawn across partitions, against the weighted class fractions of the whole table."""

import bosky
import bosky.dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

pytestmark = pytest.mark.slow

ROW_COUNT = 40_000
# Sorted, so that one partition has all of the rare class and most of the weight.
LABELS = np.arange(ROW_COUNT) < 200
SAMPLE_WEIGHTS = {
    "none": None,
    "counts": np.select([LABELS, np.arange(ROW_COUNT) < 30_000], [50.0, 1.0]),
    "fractional": np.where(LABELS, 100.5, 0.5),
}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GB"}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("class_weight", [None, "balanced", {False: 1, True: 3}])
@pytest.mark.parametrize("weight_kind", SAMPLE_WEIGHTS)
def test_sampled_bags_represent_the_weighted_table(client, weight_kind, class_weight, replace):
    sample_weight = SAMPLE_WEIGHTS[weight_kind]
    totals = np.bincount(LABELS, sample_weight)
    factors = {"None": 1, "balanced": 1 / totals}.get(str(class_weight), np.array([1, 3]))
    forest = bosky.RandomForestClassifier(
        8, class_weight=class_weight, max_samples=0.05, replace=replace, random_state=0
    )
    X = da.zeros((ROW_COUNT, 1), chunks=(10_000, 1))
    bosky.dask.fit(forest, X, LABELS, sample_weight, memory="4MB")
    with pytest.raises(AttributeError, match="grown elsewhere"):
        _ = forest.estimators_samples_

    expected = totals * factors / np.sum(totals * factors)
    assert forest.predict_proba([[0]])[0, 1] == pytest.approx(expected[1], rel=0.05, abs=0.002)
    draws = 0.05 * (totals.sum() if weight_kind == "counts" else ROW_COUNT)
    tree_weights = [tree.tree_.weighted_n_node_samples[0] for tree in forest]
    assert np.mean(tree_weights) == pytest.approx(draws, rel=0.03)
