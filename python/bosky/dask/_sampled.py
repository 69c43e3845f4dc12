"""The fit on a table too large for a worker: each tree grows on a sample of all partitions."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.delayed import Delayed, delayed
from distributed import Client

from bosky import _core
from bosky._data import read_query_table
from bosky._data.labels import Label
from bosky._data.rows import sample_row_indices
from bosky._data.targets import FloatArray, Targets, encode_labels, read_weights, to_float_array
from bosky._fit import (
    BaggedForest,
    Dataset,
    build_core_params,
    check_oob_has_bootstrap,
    read_dataset,
    store_external_fit,
)
from bosky._progress import open_progress_bar
from bosky.dask._bags import PartitionSampler, create_samplers
from bosky.dask._cluster import (
    ClusterResources,
    SerializedPayload,
    compute_tasks,
    create_cancellation_check,
    create_model_node,
)
from bosky.dask._partitions import Partition
from bosky.dask._summary import TableSummary, read_partition_targets

# The out-of-bag score uses a random sample of rows, with about this many predicted values at most.
_MAX_OOB_VALUE_COUNT = 2_000_000


@dataclass(frozen=True)
class _TreeConfig:
    """The schema, classes and parameters that all trees share, so that they can be joined."""

    schema: _core.Schema
    classes: list[Any] | None
    model_classes: list[list[Label]] | None
    params: dict[str, Any]

    def encode_targets(self, y: Any) -> Any:
        columns = read_partition_targets(y)
        if self.classes is None:
            return to_float_array(columns, "y")
        return encode_labels(columns, self.classes).values


def fit_sampled(
    forest: BaggedForest,
    summary: TableSummary,
    capacity: int,
    client: Client,
    resources: ClusterResources,
    progress: bool | None,
) -> None:
    """Fit `forest`, with at most `capacity` sampled rows in the memory of each thread."""
    class_rows = [part.class_rows for part in summary.partition_summaries if part.class_rows]
    class_dataset = read_dataset(forest, *Partition.concatenate(class_rows).fields)
    params = build_core_params(forest, class_dataset)
    draw_count, min_samples_split, min_samples_leaf, has_counts = _core.resolve_row_counts(
        params, summary.active_row_count, summary.integer_total
    )
    check_oob_has_bootstrap(forest)
    # Integer weights can make the draws exceed the row count, but a sample stores each row once.
    sample_size = min(draw_count, summary.row_count) if has_counts else draw_count
    _check_sample_size(forest, sample_size, capacity)
    samplers = create_samplers(
        summary,
        class_dataset,
        params,
        draw_count,
        has_counts=has_counts,
        check_order=bool(forest.oob_score),
    )
    # A tree uses all rows of its sample. Fractional limits refer to the whole table, so they are
    # passed as counts.
    tree_params = params | {
        "bootstrap": False,
        "replace": True,
        "max_samples": None,
        "min_samples_split": min_samples_split,
        "min_samples_leaf": min_samples_leaf,
    }
    if params.get("class_weight") != "balanced_subsample":
        # The samples' weights already include the class weights.
        tree_params["class_weight"] = None
    targets = class_dataset.targets
    config = _TreeConfig(summary.schema, targets.classes, class_dataset.model_classes, tree_params)
    config_node = delayed(config, traverse=False)

    tree_count, thread_count = params["n_estimators"], resources.thread_count
    # Each round reads the whole table, so a batch has as many trees as `capacity` allows.
    batch_size = min(capacity // sample_size, math.ceil(tree_count / thread_count))
    batches = [
        range(start, min(start + batch_size, tree_count))
        for start in range(0, tree_count, batch_size)
    ]
    models, completed_count = [], 0
    description = f"fit, {draw_count:,} rows per tree"
    with open_progress_bar(progress, description, tree_count, "tree") as report_progress:

        def receive_trees(serialized: bytes) -> _core.Model:
            nonlocal completed_count
            trees = _core.Model(serialized)
            completed_count += trees.tree_count
            report_progress(completed_count)
            return trees

        for start in range(0, len(batches), thread_count):
            round_batches = batches[start : start + thread_count]
            tasks = _create_round_tasks(summary.partitions, samplers, round_batches, config_node)
            models += compute_tasks(client, tasks, receive_trees)
    model = _core.join_models(models)

    oob_sample = None
    if forest.oob_score:
        oob_sample = _predict_oob_sample(
            client, summary, samplers, model, config_node, class_dataset
        )
    store_external_fit(forest, model, class_dataset, oob_sample)


def _check_sample_size(forest: BaggedForest, sample_size: int, capacity: int) -> None:
    if sample_size > capacity:
        bootstrap_hint = "" if forest.bootstrap else "bootstrap=True and "
        raise ValueError(
            f"Each tree needs {sample_size:,} rows, but a worker thread has capacity for "
            f"{capacity:,}. Set {bootstrap_hint}max_samples={capacity} or less to grow each tree "
            "on a random sample, or use workers with more memory."
        )


def _create_round_tasks(
    partitions: list[Delayed],
    samplers: list[PartitionSampler],
    batches: list[range],
    config: Delayed,
) -> list[Delayed]:
    # One task per partition samples for all batches, so that Dask can release the partition early.
    samples_by_partition = [
        delayed(sampler.draw_samples)(partition, batches)
        for partition, sampler in zip(partitions, samplers, strict=True)
    ]
    return [
        delayed(_grow_batch)(batch, config, [samples[index] for samples in samples_by_partition])
        for index, batch in enumerate(batches)
    ]


def _grow_batch(
    tree_indices: range, config: _TreeConfig, samples_by_partition: list[list[Partition | None]]
) -> bytes:
    models, check_cancelled = [], create_cancellation_check()
    for index, parts in zip(tree_indices, zip(*samples_by_partition, strict=True), strict=True):
        sample = Partition.concatenate([part for part in parts if part is not None])
        table, targets = read_query_table(sample.X, config.schema), config.encode_targets(sample.y)
        training_set = _core.TrainingSet(table, targets, config.model_classes, sample.weights)
        models.append(training_set.grow_trees(config.params, index, index + 1, 1, check_cancelled))
    return _core.join_models(models).to_bytes(1)


def _predict_oob_sample(
    client: Client,
    summary: TableSummary,
    samplers: list[PartitionSampler],
    model: _core.Model,
    config: Delayed,
    class_dataset: Dataset,
) -> tuple[Dataset, FloatArray]:
    """Return the targets and weights of a random sample of rows, and their out-of-bag values."""
    values_per_row = sum(map(len, model.classes)) if model.classes else model.output_count
    fraction = _MAX_OOB_VALUE_COUNT / values_per_row / summary.row_count
    model_node = create_model_node(model)
    tasks = [
        delayed(_predict_partition_oob)(
            partition, delayed(sampler, traverse=False), model_node, config, fraction
        )
        for partition, sampler in zip(summary.partitions, samplers, strict=True)
    ]
    sample = Partition.concatenate(compute_tasks(client, tasks))
    targets = Targets(sample.y, class_dataset.targets.classes)
    return replace(class_dataset, targets=targets, sample_weight=sample.weights), sample.X


def _predict_partition_oob(
    partition: Partition,
    sampler: PartitionSampler,
    model_payload: SerializedPayload[_core.Model],
    config: _TreeConfig,
    fraction: float,
) -> Partition:
    """Return a random `fraction` of the rows, with their out-of-bag values as `X`."""
    model, check_cancelled = model_payload.get_value(), create_cancellation_check()
    row_indices = sample_row_indices(len(partition), math.ceil(fraction * len(partition)))
    sample = partition.take_rows(row_indices)
    table = read_query_table(sample.X, config.schema)
    sums, tree_counts = np.zeros((len(sample), 1)), np.zeros(len(sample), np.uint32)
    for tree_index, (bag, _) in enumerate(sampler.draw_bags(partition, range(model.tree_count))):
        check_cancelled(tree_index)
        is_oob = np.isin(row_indices, bag, assume_unique=True, invert=True)
        values = _core.select_trees(model, [tree_index]).predict_mean(table, 1)
        sums = sums + values * is_oob[:, np.newaxis]
        tree_counts += is_oob
    oob_values = _core.finalize_sums(model, sums, tree_counts)
    weights = read_weights(sample.weights, len(sample))
    return Partition(oob_values, config.encode_targets(sample.y), weights)
