"""Handles arguments that may be Dask collections, and imports Dask only if one of them is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from bosky._data.libraries import is_dask_frame, is_instance
from bosky._data.records import is_mapping
from bosky._importing import import_lock


def compute_lazy(*arguments: Any) -> Sequence[Any]:
    """Compute each Dask array, frame or series in `arguments`, preserving masks and objects."""
    if any(map(is_dask_frame, arguments)):
        with import_lock:
            from bosky._data.dask_frames import compute_frames

        arguments = compute_frames(arguments)
    return [
        values.compute() if is_instance(values, "dask.array", "Array") else values
        for values in arguments
    ]


def has_source_order(values: Any) -> bool:
    """Return False if `values` is, or maps to, a Dask frame or series that may be reordered."""
    if is_mapping(values):
        return all(map(has_source_order, values.values()))
    if not is_dask_frame(values):
        return True
    with import_lock:
        from bosky._data.dask_frames import has_order_preserving_graph

    return has_order_preserving_graph(values)
