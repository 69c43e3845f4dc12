"""The fit in which every worker holds the whole table. Its trees equal those of a local fit."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from distributed import Client, Future, as_completed, get_worker

from bosky import _core
from bosky._data import read_query_table
from bosky._data.targets import FloatArray
from bosky._fit import Dataset, FitJob, Fittable, has_auto_tree_count, prepare_job, run_job
from bosky._progress import open_progress_bar
from bosky.dask._cluster import (
    ClusterResources,
    SerializedPayload,
    cancel_on_exit,
    create_cancellation_check,
    create_model_payload,
)

# Dask assumes that similar tasks take equally long, so only short tasks balance the load.
_TASKS_PER_THREAD = 20
# The dataset is scattered again if all workers that hold it are lost.
_MAX_SCATTER_ATTEMPTS = 3

_DatasetPayload = SerializedPayload[_core.TrainingSet]


def fit_replicated(
    forest: Fittable,
    arguments: Sequence[Any],
    client: Client,
    resources: ClusterResources,
    progress: bool | None,
) -> None:
    """Fit `forest` on `arguments`: X, y, sample_weight and groups, in the client's memory."""
    job = prepare_job(forest, *arguments)
    # With n_estimators="auto", the client scores the rows between batches of trees.
    computes_oob = getattr(forest, "oob_score", False) and not has_auto_tree_count(forest)
    payload = _create_dataset_payload(arguments[0], job.dataset)
    grower = _ClusterGrower(client, resources, payload, computes_oob, progress)
    if computes_oob and job.tree_indices:
        job = replace(job, get_oob_summary=lambda: grower.oob_summary)
    try:
        run_job(forest, job, grower.grow_trees)
    finally:
        grower.release_dataset()


class _ClusterGrower:
    """Distributes ranges of trees and then, for the out-of-bag pass, ranges of rows."""

    oob_summary: FloatArray

    def __init__(
        self,
        client: Client,
        resources: ClusterResources,
        payload: _DatasetPayload,
        computes_oob: bool,
        progress: bool | None,
    ) -> None:
        self._client, self._thread_count, self._payload = client, resources.thread_count, payload
        self._computes_oob, self._progress = computes_oob, progress
        self._dataset: Future[_DatasetPayload] | None = None

    def grow_trees(self, job: FitJob) -> _core.Model:
        for _ in range(_MAX_SCATTER_ATTEMPTS - 1):
            try:
                return self._run_tasks(job)
            except CancelledError:
                # Dask recomputes a lost task, but cannot recover scattered data.
                if self._dataset is None or self._dataset.status == "finished":
                    raise
                self.release_dataset()
        return self._run_tasks(job)

    def release_dataset(self) -> None:
        if self._dataset is not None:
            self._client.cancel([self._dataset])
            self._dataset = None

    def _run_tasks(self, job: FitJob) -> _core.Model:
        client, tree_count = self._client, len(job.tree_indices)
        if self._dataset is None:
            self._dataset = client.scatter(self._payload, hash=False)
        options: dict[str, Any] = {"dataset": self._dataset, "pure": False}
        with (
            cancel_on_exit(client) as futures,
            open_progress_bar(self._progress, "fit", tree_count, "tree") as report_progress,
        ):
            tree_ranges = _split_range(job.tree_indices, _TASKS_PER_THREAD * self._thread_count)
            tree_futures = client.map(_grow_trees, tree_ranges, params=job.params, **options)
            futures += tree_futures
            if self._computes_oob:
                # Submitting these now keeps the dataset on the workers until they have run.
                previous = [] if job.previous_model is None else [job.previous_model.to_bytes()]
                model = client.submit(create_model_payload, *previous, *tree_futures, pure=False)
                row_ranges = _split_range(range(job.dataset.table.row_count), self._thread_count)
                oob_futures = client.map(_compute_oob_summary, row_ranges, model=model, **options)
                futures += [model, *oob_futures]
            models, completed_count = {}, 0
            for future in as_completed(tree_futures):
                models[future.key] = _core.Model(future.result())
                completed_count += models[future.key].tree_count
                report_progress(completed_count)
            if self._computes_oob:
                self.oob_summary = np.concatenate(client.gather(oob_futures))
        return _core.join_models([models[future.key] for future in tree_futures])


def _split_range(indices: range, max_part_count: int) -> list[range]:
    part_count = min(max_part_count, len(indices))
    bounds = (len(indices) * part // part_count for part in range(part_count + 1))
    return [indices[start:stop] for start, stop in pairwise(bounds)]


def _create_dataset_payload(X: Any, dataset: Dataset) -> _DatasetPayload:
    arrays = dataset.targets.values, dataset.sample_weight, dataset.groups
    schema, classes = dataset.table.schema, dataset.model_classes
    return SerializedPayload(_build_training_set, X, schema, classes, *arrays)


def _build_training_set(
    X: Any, schema: _core.Schema, classes: Any, *arrays: Any
) -> _core.TrainingSet:
    # A deserialized array may be unaligned, and its copy is not.
    targets, weights, groups = (None if array is None else array.copy() for array in arrays)
    return _core.TrainingSet(read_query_table(X, schema), targets, classes, weights, groups)


def _grow_trees(tree_indices: range, dataset: _DatasetPayload, params: dict[str, Any]) -> bytes:
    training_set, check_cancelled = dataset.get_value(), create_cancellation_check()
    with dataset.lock:
        # The first task ranks the features on all of the worker's threads, while the others wait.
        training_set.rank_features(params, get_worker().state.nthreads, check_cancelled)
    start, stop = tree_indices.start, tree_indices.stop
    return training_set.grow_trees(params, start, stop, 1, check_cancelled).to_bytes(1)


def _compute_oob_summary(
    rows: range, dataset: _DatasetPayload, model: SerializedPayload[_core.Model]
) -> FloatArray:
    check_cancelled = create_cancellation_check()
    return _core.compute_oob_summary(
        model.get_value(), dataset.get_value(), rows.start, rows.stop, 1, check_cancelled
    )
