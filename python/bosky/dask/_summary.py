"""Summarises a partitioned table: its row counts, weights, schema and classes.

Each partition is read once. A second pass is needed only if a categorical column looks numeric or
temporal within some partition, whose levels the first pass then missed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import Delayed, delayed
from distributed import Client
from numpy.typing import NDArray
from sklearn.base import is_classifier

from bosky import _core
from bosky._data import read_training_table
from bosky._data.rows import sample_row_indices, take_rows
from bosky._data.targets import (
    FloatArray,
    encode_labels,
    read_target_columns,
    read_weights,
    to_float_array,
)
from bosky._fit import Fittable
from bosky.dask._cluster import compute_tasks
from bosky.dask._partitions import Partition
from bosky.dask._schema import (
    Representatives,
    create_schema_task,
    get_categorical_columns,
    read_representatives,
    select_representatives,
)

_CHECKSUM_ROW_COUNT = 64


@dataclass(frozen=True)
class PartitionSummary:
    """The statistics of one partition that the client needs."""

    row_count: int
    class_rows: Partition | None = None
    """One row of each class combination, weighted by the total of that combination."""
    order_checksum: bytes = b""
    active_row_count: int = 0
    """The number of rows of positive weight."""
    integer_total: float | None = None
    """The total weight, if all weights are integers."""


@dataclass(frozen=True)
class TableSummary:
    """A table's non-empty partitions, their summaries, and its schema."""

    partitions: list[Delayed]
    partition_summaries: list[PartitionSummary]
    schema: _core.Schema

    @property
    def row_count(self) -> int:
        return sum(summary.row_count for summary in self.partition_summaries)

    @property
    def active_row_count(self) -> int:
        return sum(summary.active_row_count for summary in self.partition_summaries)

    @property
    def integer_total(self) -> float | None:
        totals = [summary.integer_total for summary in self.partition_summaries]
        return None if None in totals else sum(total for total in totals if total is not None)


def summarize_table(client: Client, forest: Fittable, partitions: list[Delayed]) -> TableSummary:
    """Validate and summarise `partitions` on the workers."""
    categorical, has_classes = forest.categorical_features, is_classifier(forest)
    scans = [
        delayed(_scan_partition)(partition, index, categorical, has_classes)
        for index, partition in enumerate(partitions)
    ]
    schema_task = create_schema_task([scan[1] for scan in scans], categorical)
    inferred, *summaries = compute_tasks(client, [schema_task, *(scan[0] for scan in scans)])
    if not inferred.has_all_levels:
        categorical = get_categorical_columns(inferred.schema)
        tasks = [delayed(read_representatives)(partition, categorical) for partition in partitions]
        (inferred,) = compute_tasks(client, [create_schema_task(tasks, categorical)])
    nonempty = [index for index, summary in enumerate(summaries) if summary.row_count]
    return TableSummary(
        [partitions[index] for index in nonempty],
        [summaries[index] for index in nonempty],
        inferred.schema,
    )


def read_partition_targets(y: Any) -> NDArray[Any]:
    """Return a partition's `y` as rows x outputs."""
    return read_target_columns(y, "fit", warn_on_column=False)


def find_class_combinations(y: Any) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first row of each distinct tuple of classes, and each row's tuple index."""
    codes = np.asarray(encode_labels(read_partition_targets(y), None).values)
    keys = codes[:, 0] if codes.shape[1] == 1 else codes
    _, first_rows, indices = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    return first_rows, indices


def compute_order_checksum(partition: Partition) -> bytes:
    """Hash the rows at a few fixed indices, which detects most reorderings of `partition`."""
    X = take_rows(partition.X, sample_row_indices(len(partition), _CHECKSUM_ROW_COUNT))
    return read_training_table(X, keep_identifiers=True).compute_row_hashes().tobytes()


def _scan_partition(
    partition: Partition, partition_index: int, categorical_features: Any, has_classes: bool
) -> tuple[PartitionSummary, Representatives]:
    if not (row_count := len(partition)):
        return PartitionSummary(0), read_representatives(partition, categorical_features)
    try:
        weights = _read_valid_weights(partition)
        first_rows, combinations, targets = np.zeros(1, np.intp), np.zeros(row_count, np.intp), None
        if has_classes:
            first_rows, combinations = find_class_combinations(partition.y)
        elif partition.y is not None:
            targets = to_float_array(read_partition_targets(partition.y), "y")
        table = read_training_table(partition.X, categorical_features, keep_identifiers=True)
        # Validate all rows now, since training reads only the sampled ones.
        _core.TrainingSet(table, targets).check_finite()
    except ValueError as error:
        raise ValueError(f"In partition {partition_index}: {error}") from None
    representatives = select_representatives(
        Partition(partition.X, weights=weights), table, categorical_features
    )
    rows = partition.take_rows(first_rows)
    class_rows = Partition(rows.X, rows.y, np.bincount(combinations, weights).astype(np.float64))
    weights = np.ones(row_count) if weights is None else weights
    summary = PartitionSummary(
        row_count,
        class_rows,
        compute_order_checksum(partition),
        active_row_count=int(np.count_nonzero(weights)),
        integer_total=None if (weights % 1).any() else float(weights.sum()),
    )
    return summary, representatives


def _read_valid_weights(partition: Partition) -> FloatArray | None:
    # The core's check would also reject all-zero weights, which are valid in one partition.
    weights = read_weights(partition.weights, len(partition))
    if weights is not None and (is_invalid := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = is_invalid.argmax()
        raise ValueError(
            f"sample_weight must be finite and not negative; got {weights[row]} at row {row}."
        )
    return weights
