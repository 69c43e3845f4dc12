"""The schema of a partitioned table, which the core infers from a few representative rows."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray

from bosky import _core
from bosky._data import read_training_table
from bosky._data.rows import take_rows
from bosky._data.targets import FloatArray, read_weights
from bosky.dask._partitions import Partition

_FAN_IN = 8


class InferredSchema(NamedTuple):
    schema: _core.Schema
    has_all_levels: bool
    """False if some partition parsed a categorical column as times or numbers."""


class Representatives(NamedTuple):
    rows: Partition
    """X and the weights of a subset of rows that has the same schema as the full set."""
    parsed_columns: frozenset[int] = frozenset()
    """The columns that were parsed as times or numbers in any contributing partition."""


def create_schema_task(tasks: list[Delayed], categorical_features: Any) -> Delayed:
    """Return a tree reduction from each partition's `Representatives` to an `InferredSchema`."""
    while len(tasks) > 1:
        batches = (tasks[start : start + _FAN_IN] for start in range(0, len(tasks), _FAN_IN))
        tasks = [delayed(_merge_representatives)(batch, categorical_features) for batch in batches]
    task: Delayed = delayed(_infer_schema)(tasks[0], categorical_features)
    return task


def get_categorical_columns(schema: _core.Schema) -> list[int]:
    return [column for column, kind in enumerate(schema.kinds) if kind == "category"]


def read_representatives(partition: Partition, categorical_features: Any) -> Representatives:
    """Convert `partition` to a table, and select its representative rows."""
    rows = Partition(partition.X, weights=read_weights(partition.weights, len(partition)))
    if not len(rows):
        return Representatives(rows)
    table = read_training_table(rows.X, categorical_features, keep_identifiers=True)
    return select_representatives(rows, table, categorical_features)


def select_representatives(
    rows: Partition, table: _core.Table, categorical_features: Any
) -> Representatives:
    """Select the representatives of `rows`. `table` is `rows.X`, read with `keep_identifiers`."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    # Keep a fractional weight if there is one, since only integer weights count as repeated rows.
    selected, parsed_columns = [int(np.argmax(weights % 1))], set()
    for column, kind in enumerate(() if table.is_sparse else table.schema.kinds):
        values = table.read_column(column)
        if kind == "category":
            selected += _find_two_rows_per_level(values, weights).tolist()
        elif not np.isnan(values).all():
            selected += [int(np.nanargmin(values)), int(np.nanargmax(values))]
            parsed_columns.add(column)

    def reproduces_schema(prefix_length: int) -> bool:
        X = take_rows(rows.X, np.union1d(selected, np.arange(prefix_length)))
        subset = read_training_table(X, categorical_features, keep_identifiers=True)
        return subset.schema == table.schema

    # Add any other row that the core's inference depends on, such as the most precise time.
    while not reproduces_schema(0):
        selected.append(bisect_left(range(len(rows)), True, key=reproduces_schema) - 1)
    return Representatives(rows.take_rows(np.unique(selected)), frozenset(parsed_columns))


def _merge_representatives(
    parts: list[Representatives], categorical_features: Any
) -> Representatives:
    rows = Partition.concatenate([part.rows for part in parts])
    rows, parsed_columns = read_representatives(rows, categorical_features)
    return Representatives(rows, parsed_columns.union(*(part.parsed_columns for part in parts)))


def _infer_schema(representatives: Representatives, categorical_features: Any) -> InferredSchema:
    rows, parsed_columns = representatives
    schema = read_training_table(rows.X, categorical_features, rows.weights).schema
    return InferredSchema(schema, parsed_columns.isdisjoint(get_categorical_columns(schema)))


def _find_two_rows_per_level(codes: FloatArray, weights: FloatArray) -> NDArray[np.intp]:
    """Return each level's two rows of largest weight, which show whether the level repeats."""
    order = np.lexsort((-weights, codes))[: np.count_nonzero(~np.isnan(codes))]
    is_selected = np.ones(len(order), bool)
    is_selected[2:] = codes[order[2:]] != codes[order[:-2]]
    return order[is_selected]
