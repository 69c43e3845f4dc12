"""The representation of one column that the extension reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bosky._core import Schema
from bosky._data.time_units import CLOCK_BY_DTYPE_KIND, Clock, get_supported_unit

#: The number of rows to encode in one library call, which Ctrl-C cannot interrupt.
CHUNK_ROWS = 1 << 19

#: Dictionary-encoded rows: their codes, and the objects that the codes index.
EncodedChunk = tuple[NDArray[Any], list[Any]]


class Column(NamedTuple):
    """An array of numbers or times, a list of Python objects, or codes that index such a list."""

    #: Numbers, times as integers, or codes. A negative code is a missing value.
    values: NDArray[Any] | None = None
    #: Nonzero where a value is missing.
    missing: NDArray[np.uint8] | None = None
    #: The clock and the unit, if `values` are times.
    time: tuple[Clock, str] | None = None
    objects: list[Any] | None = None
    #: Whether `objects` are levels in a declared order; None if that order is ambiguous.
    ordered: bool | None = False
    #: Whether the column's declared type is categorical.
    categorical: bool = False

    def is_categorical(self, *, parse_numbers: bool = False) -> bool:
        """Return whether the declared type or the values make this column categorical.

        A string column is categorical unless all its values are ISO 8601 times or, with
        `parse_numbers`, all are numbers. The core does the parsing.
        """
        if self.categorical or self.objects is None:
            return self.categorical
        return Schema.is_categorical(self.objects, parse_numbers)


def to_borrowable(array: NDArray[Any]) -> NDArray[Any]:
    """Return a numeric `array` in a dtype and layout that the core can borrow. May copy."""
    dtype = array.dtype
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: got dtype {dtype}")
    if dtype.kind not in "biu" and dtype.char not in "fd":
        array = array.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    elif not dtype.isnative:
        array = array.astype(dtype.newbyteorder("="))
    if not array.flags.aligned or any(stride % array.itemsize for stride in array.strides):
        array = array.copy(order="K")
    return array


def read_numpy_column(
    array: NDArray[Any], missing: NDArray[np.bool_] | None = None, *, is_utc: bool = False
) -> Column:
    """Read a 1D array of any dtype, masked or not. `is_utc` marks timezone-aware timestamps."""
    kind = array.dtype.kind
    if kind in "OUSTc":
        return Column(objects=array.tolist())
    if type(array) is not np.ndarray:
        missing, array = np.ma.getmaskarray(array), np.asarray(array)
    time = None
    if kind in CLOCK_BY_DTYPE_KIND:
        unit = get_supported_unit(array.dtype)
        time = ("utc" if is_utc else CLOCK_BY_DTYPE_KIND[kind], unit)
        missing = np.isnat(array) if missing is None else missing | np.isnat(array)
        array = array.astype(f"{kind}8[{unit}]", copy=False).view(np.int64)
    mask = missing.astype(np.uint8) if missing is not None and missing.any() else None
    return Column(to_borrowable(array), mask, time)


def concatenate_encoded(chunks: Sequence[EncodedChunk]) -> Column:
    """Concatenate `chunks` into one column, offsetting each chunk's codes."""
    if len(chunks) == 1:
        return Column(chunks[0][0], objects=chunks[0][1])
    all_codes = [np.empty(0, np.int64)]
    all_objects: list[Any] = []
    for codes, objects in chunks:
        all_codes.append(np.where(codes < 0, -1, codes + np.int64(len(all_objects))))
        all_objects += objects
    return Column(np.concatenate(all_codes), objects=all_objects)
