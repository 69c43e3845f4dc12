"""Handles the two changes that Dask makes to a pandas frame: row order and object dtypes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from dask.base import compute
from dask.dataframe.dask_expr import _expr as expressions
from dask.dataframe.dask_expr._concat import Concat
from dask.dataframe.dask_expr._repartition import Repartition
from dask.dataframe.dask_expr.io import FromPandas
from dask.dataframe.dispatch import concat
from dask.delayed import Delayed, delayed

from bosky._data.libraries import is_dask_frame

# Any other operation, such as a shuffle, a join or a persisted graph, may reorder rows.
_ORDER_PRESERVING_OPERATIONS = (
    expressions.Blockwise,
    expressions.DelayedsExpr,
    expressions.Partitions,
    Concat,
    Repartition,
)


def has_order_preserving_graph(frame: Any) -> bool:
    """Return whether a Dask frame or series is guaranteed to have the row order of its source."""
    return all(map(_is_order_preserving, frame.expr.walk()))


def _is_order_preserving(node: Any) -> bool:
    if isinstance(node, FromPandas):
        return bool(not node.sort or _get_source(node).index.is_monotonic_increasing)
    return isinstance(node, _ORDER_PRESERVING_OPERATIONS) and not isinstance(
        node, expressions.Sample
    )


def compute_frames(arguments: Sequence[Any]) -> tuple[Any, ...]:
    """Return `arguments` with their Dask frames and series computed in one graph."""
    frames = {
        position: restore_objects(values)
        for position, values in enumerate(arguments)
        if is_dask_frame(values)
    }
    if len(frames) == 1:
        computed = {position: frame.compute() for position, frame in frames.items()}
    else:
        (partitions,) = compute({key: split_partitions(frame) for key, frame in frames.items()})
        computed = {position: concatenate_frames(parts) for position, parts in partitions.items()}
    return tuple(computed.get(position, values) for position, values in enumerate(arguments))


def split_partitions(collection: Any) -> list[Delayed]:
    """Return the lazy partitions of a Dask frame, series or array."""
    # Optimized separately, X and y would each repeat a shared shuffle, and could differ in order.
    partitions = collection.to_delayed(optimize_graph=False)
    return partitions if isinstance(partitions, list) else list(partitions.flat)


def concatenate_frames(parts: Sequence[Any], *, ignore_index: bool = False) -> Any:
    """Concatenate `parts`. Unlike `pandas.concat`, keep categoricals whose levels differ."""
    # An empty partition may have different dtypes from the others.
    nonempty = [part for part in parts if len(part)] or list(parts)
    return concat(nonempty, uniform=True, ignore_index=ignore_index)


def restore_objects(frame: Any) -> Any:
    """Restore the objects, such as decimals and dates, that `from_pandas` converted to strings."""
    is_series = frame.ndim == 1
    dtypes = {frame.name: frame.dtype} if is_series else frame.dtypes.to_dict()
    originals: dict[Any, dict[str, Any]] = {}
    for label, column in _iterate_converted_columns(frame):
        if isinstance(dtypes.get(label), pd.StringDtype):
            values = column.dropna()
            originals.setdefault(label, {}).update(
                zip(values.astype("string"), values, strict=True)
            )
    if not originals:
        return frame
    meta = frame._meta.astype(object if is_series else dict.fromkeys(originals, object))
    lookup = delayed(originals, traverse=False)
    return frame.map_partitions(_restore_partition, lookup, meta=meta)


def _iterate_converted_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the label and values of each source column whose objects were not all strings."""
    for node in frame.expr.find_operations(FromPandas):
        if node.pyarrow_strings_enabled:
            source = _get_source(node)
            for label, column in [(source.name, source)] if source.ndim == 1 else source.items():
                if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
                    yield label, column


def _restore_partition(partition: Any, originals: dict[Any, dict[str, Any]]) -> Any:
    def restore_column(column: Any) -> Any:
        lookup = originals[column.name]
        values = [lookup.get(text, text) for text in column.tolist()]
        return pd.Series(values, column.index, object, column.name)

    if partition.ndim == 1:
        return restore_column(partition)
    restored = partition.copy(deep=False)
    for label in originals:
        restored[label] = restore_column(partition[label])
    return restored


def _get_source(node: FromPandas) -> Any:
    """Return the pandas object as it was passed to `from_pandas`, before sorting."""
    return node.operand("frame")._data
