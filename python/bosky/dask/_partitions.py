"""Splits a Dask frame or array, with its y, weights and groups, into lazy partitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import dask.array
import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from distributed import Client
from numpy.typing import NDArray
from scipy import sparse

from bosky._data.dask_frames import concatenate_frames, restore_objects, split_partitions
from bosky._data.indexes import get_row_index
from bosky._data.lazy import has_source_order
from bosky._data.libraries import is_dask_frame
from bosky._data.rows import align_to_first_index, align_values, take_rows
from bosky._data.targets import read_array
from bosky.dask._cluster import compute_tasks

_ARGUMENT_NAMES = ("y", "sample_weight", "groups")


@dataclass(frozen=True)
class Partition:
    """The arguments of `fit` for a subset of the rows, in their original container types."""

    X: Any
    y: Any = None
    weights: Any = None
    groups: Any = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __sizeof__(self) -> int:
        return sum(map(sizeof, self.fields))

    @property
    def fields(self) -> tuple[Any, Any, Any, Any]:
        return self.X, self.y, self.weights, self.groups

    def take_rows(self, indices: NDArray[Any]) -> Self:
        fields = (None if field is None else take_rows(field, indices) for field in self.fields)
        return type(self)(*fields)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        # An empty partition may have different dtypes from the others.
        nonempty = [part for part in parts if len(part)] or parts
        return cls(*map(_concatenate_field, zip(*(part.fields for part in nonempty), strict=True)))


def _concatenate_field(parts: Sequence[Any]) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return concatenate_frames(parts, ignore_index=True)
    if any(isinstance(part, np.ma.MaskedArray) for part in parts):
        return np.ma.concatenate(parts)  # type: ignore[no-untyped-call]
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def to_row_partitions(X: Any) -> Any:
    """Return `X` with all columns in every partition, and with its original object values."""
    if isinstance(X, dask.array.Array):
        return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
    if not is_dask_frame(X):
        raise TypeError(f"Expected a Dask frame or array, got {type(X).__name__}.")
    return restore_objects(X)


class TableSize(NamedTuple):
    """The row count of each partition of a table, and the table's total size in memory."""

    row_counts: tuple[int, ...]
    byte_count: int
    is_sparse: bool


def measure_table(client: Client, X: Any, *arguments: Any) -> TableSize:
    """Measure X together with `arguments`: y, weights and groups, each lazy or in memory."""
    tasks = [delayed(_measure_partition)(part) for part in split_partitions(to_row_partitions(X))]
    partition_count, byte_count = len(tasks), 0
    for values in arguments:
        if is_dask_collection(values):
            tasks += map(delayed(_measure_partition), split_partitions(to_row_partitions(values)))
        else:
            byte_count += sizeof(values)
    row_counts, byte_counts, are_sparse = zip(*compute_tasks(client, tasks), strict=True)
    return TableSize(row_counts[:partition_count], byte_count + sum(byte_counts), are_sparse[0])


def _measure_partition(values: Any) -> tuple[int, int, bool]:
    return values.shape[0], sizeof(values), sparse.issparse(values)


def create_partitions(
    client: Client, row_counts: tuple[int, ...], X: Any, *arguments: Any
) -> list[Delayed]:
    """Return lazy `Partition`s of X and `arguments`, with rows aligned as in a local fit."""
    X_parts = split_partitions(to_row_partitions(X))
    parts_by_field: list[Sequence[Delayed | None]] = [X_parts]
    values_by_name = dict(zip(_ARGUMENT_NAMES, arguments, strict=True))
    if not is_dask_frame(X):
        values_by_name = align_to_first_index(values_by_name)
    for name, values in values_by_name.items():
        are_ordered = has_source_order(X) and has_source_order(values)
        if values is None:
            parts_by_field.append([None] * len(X_parts))
            continue
        if is_dask_collection(values):
            parts = _split_lazy(values, name, row_counts)
        else:
            has_indexes = is_dask_frame(X) and get_row_index(values) is not None
            index = _compute_index(client, X_parts) if has_indexes else None
            values = align_values(index, values, name, are_ordered=are_ordered)
            parts = _split_in_memory(values, name, row_counts)
            if are_ordered:
                parts_by_field.append(parts)
                continue
        # Align again in each task, since Dask may order a partition differently on each compute.
        pairs = zip(X_parts, parts, strict=True)
        parts_by_field.append(
            [delayed(_align_partition)(*pair, name, are_ordered) for pair in pairs]
        )
    return [delayed(_create_partition)(*fields) for fields in zip(*parts_by_field, strict=True)]


def _compute_index(client: Client, parts: list[Delayed]) -> Any:
    first, *rest = compute_tasks(client, [delayed(get_row_index)(part) for part in parts])
    return first.append(rest)


def _split_lazy(values: Any, name: str, row_counts: tuple[int, ...]) -> list[Delayed]:
    if isinstance(values, dask.array.Array) and not np.isnan(values.shape[0]):
        _check_row_count(len(values), name, row_counts)
        values = values.rechunk({0: row_counts})
    parts = split_partitions(to_row_partitions(values))
    if len(parts) != len(row_counts):
        raise ValueError(
            f"X has {len(row_counts)} partitions, but {name} has {len(parts)}. Take both from one "
            "Dask frame, or give them the same partitioning."
        )
    return parts


def _split_in_memory(values: Any, name: str, row_counts: tuple[int, ...]) -> list[Delayed]:
    # pandas keeps the declared order of classes, which numpy would lose.
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    elif isinstance(values, pd.Categorical | pd.Index):
        values = pd.Series(values)
    elif not isinstance(values, pd.Series | pd.DataFrame):
        values = read_array(values, name)
    if values.ndim == 0:
        raise ValueError(f"{name} must have a value for each row of X, but is {values.item()!r}.")
    _check_row_count(len(values), name, row_counts)
    rows = getattr(values, "iloc", values)
    bounds = pairwise(accumulate(row_counts, initial=0))
    return [delayed(rows[start:stop], traverse=False) for start, stop in bounds]


def _check_row_count(row_count: int, name: str, row_counts: tuple[int, ...]) -> None:
    if row_count != sum(row_counts):
        raise ValueError(f"{name} has {row_count} rows, but X has {sum(row_counts)}.")


def _align_partition(X: Any, values: Any, name: str, are_ordered: bool) -> Any:
    index, values_index = get_row_index(X), get_row_index(values)
    if index is not None and values_index is not None:
        if index.equals(values_index):
            return values
        if not index.isin(values_index).all():
            raise _create_mismatch_error(name)
    return align_values(index, values, name, are_ordered=are_ordered)


def _create_partition(X: Any, *arguments: Any) -> Partition:
    for name, values in zip(_ARGUMENT_NAMES, arguments, strict=True):
        if values is not None and len(values) != X.shape[0]:
            raise _create_mismatch_error(name)
    return Partition(X, *arguments)


def _create_mismatch_error(name: str) -> ValueError:
    return ValueError(
        f"The partitions of X and {name} do not hold the same rows. Take both from one Dask "
        "frame, or give them the same partitioning."
    )
