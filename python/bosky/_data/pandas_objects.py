"""Dictionary-encodes pandas arrays of strings, periods, intervals and other Python objects."""

from __future__ import annotations

import datetime as dt
from typing import Any

import numpy as np

from bosky._data.column import CHUNK_ROWS, Column, EncodedChunk, concatenate_encoded

# `factorize` is incorrect for these types: Python treats aware datetimes that differ only in `fold`
# as equal, and numpy can overflow when it compares times in different units.
_UNFACTORIZABLE_TYPES = (dt.datetime, np.datetime64, np.timedelta64)


def read_object_column(array: Any) -> Column:
    """Read a pandas array as codes and the objects that they index."""
    starts = range(0, len(array), CHUNK_ROWS)
    return concatenate_encoded(
        [_encode_chunk(array[start : start + CHUNK_ROWS]) for start in starts]
    )


def _encode_chunk(array: Any) -> EncodedChunk:
    try:
        codes, uniques = array.factorize()
    except TypeError:  # A value is unhashable. The core raises for it, with its type and column.
        return np.arange(len(array)), array.tolist()
    objects = uniques.tolist()
    if any(issubclass(cls, _UNFACTORIZABLE_TYPES) for cls in set(map(type, objects))):
        return np.arange(len(array)), array.tolist()
    return codes, objects
