"""Reads pyarrow chunked arrays of strings or dictionaries as dictionary-encoded columns."""

from __future__ import annotations

import graphlib
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky._data.column import CHUNK_ROWS, Column, concatenate_encoded
from bosky._data.pandas_extensions import decode_arrow


def read_strings(array: Any) -> Column:
    """Dictionary-encode a string array with pyarrow, which is much faster than with narwhals."""
    slices = (array.slice(start, CHUNK_ROWS) for start in range(0, len(array), CHUNK_ROWS))
    encoded = (part.dictionary_encode().combine_chunks() for part in slices)
    return concatenate_encoded(
        [(_read_codes(part), part.dictionary.to_pylist()) for part in encoded]
    )


def read_dictionary(array: Any) -> Column:
    """Read a dictionary array, whose chunks may have different dictionaries."""
    runs = itertools.groupby(array.chunks, lambda chunk: chunk.dictionary)
    groups = [list(group) for _, group in runs]
    chunks = [
        (np.concatenate([_read_codes(chunk) for chunk in group]), _to_list(group[0].dictionary))
        for group in groups
    ]
    column = concatenate_encoded(chunks)._replace(ordered=array.type.ordered, categorical=True)
    if not column.ordered or len(chunks) < 2:
        return column
    levels = _merge_orders([dictionary for _, dictionary in chunks])
    if levels is None:
        return column._replace(ordered=None)
    # The core takes the order from each level's first occurrence among the objects.
    order_chunk = (np.empty(0, np.int64), levels)
    return concatenate_encoded([order_chunk, *chunks])._replace(ordered=True, categorical=True)


def _read_codes(chunk: Any) -> NDArray[np.int64]:
    return np.asarray(chunk.indices.cast("int64").fill_null(-1))


def _to_list(dictionary: Any) -> list[Any]:
    if (series := decode_arrow(dictionary)) is not None:
        return list(series)
    starts = range(0, len(dictionary), CHUNK_ROWS)
    return [value for start in starts for value in dictionary.slice(start, CHUNK_ROWS).to_pylist()]


def _merge_orders(dictionaries: list[list[Any]]) -> list[Any] | None:
    """Return the level order consistent with all `dictionaries`, or None unless it is unique."""
    sorter: graphlib.TopologicalSorter[Any] = graphlib.TopologicalSorter()
    for dictionary in dictionaries:
        levels = [level for level in dictionary if level is not None]
        for index, level in enumerate(levels):
            sorter.add(level, *levels[max(index - 1, 0) : index])
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return None
    order: list[Any] = []
    while ready := sorter.get_ready():
        if len(ready) > 1:
            return None
        order += ready
        sorter.done(*ready)
    return order
