"""Converts Python objects in a table to the scalar types that the core reads.

The extension reads None, bool, int, float and str itself, and calls `to_scalar` or `to_level` for
any other type.
"""

from __future__ import annotations

import datetime as dt
import enum
import math
import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from bosky._data.time_units import (
    CLOCK_BY_DTYPE_KIND,
    NANOSECONDS_PER_UNIT,
    Clock,
    get_supported_unit,
)

#: float64 represents every integer up to this magnitude.
MAX_EXACT_INTEGER = 2.0**53
#: The core's integers are in the range [-INT128_LIMIT, INT128_LIMIT).
INT128_LIMIT = 2**127

_EPOCH = dt.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)


class Time(NamedTuple):
    nanoseconds: int
    clock: Clock


Scalar = bool | int | float | str | Time | None


def to_scalar(value: Any) -> Scalar:
    """Convert `value` to a `Scalar`. A missing value becomes None or NaN."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _convert_numpy_time(value)
    if isinstance(value, np.bool_ | np.integer):
        return value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, enum.Enum):
        return to_scalar(value.value)
    if value is np.ma.masked:
        return None
    if (pandas := sys.modules.get("pandas")) is not None:
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, pandas.Interval):
            return str(value)  # The core parses this string and matches levels by their bounds.
        if isinstance(value, pandas.Period):
            value = value.to_timestamp()
        if isinstance(value, pandas.Timestamp | pandas.Timedelta):
            time = _convert_numpy_time(value.to_numpy())
            has_time_zone = getattr(value, "tz", None) is not None
            return time._replace(clock="utc") if time and has_time_zone else time
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return _convert_python_time(value)
    if np.isscalar(value) and np.iscomplexobj(value):
        raise ValueError(f"Complex data not supported: got {value!r}")
    if hasattr(value, "__float__") and np.ndim(value) == 0:
        # A `Decimal` from a database may be an integer that float64 would round.
        number = float(value)
        is_large = MAX_EXACT_INTEGER <= abs(number) < INT128_LIMIT
        return int(value) if is_large and value == int(value) else number
    raise TypeError(
        f"the argument must be a string, a number or a time, not {type(value).__name__!r}"
    )


def to_level(value: Any) -> Scalar:
    """Convert `value` to a category level. Other hashable types, such as UUIDs, become strings."""
    try:
        return to_scalar(value)
    except TypeError:
        if not isinstance(value, Hashable) or type(value).__repr__ is object.__repr__:
            raise
        return str(value)


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, NaT, `pandas.NA` or masked."""
    try:
        scalar = to_scalar(value)
    except (OverflowError, TypeError, ValueError):
        return False  # Reading the column raises the error again, with the column's name.
    return scalar is None or (isinstance(scalar, float) and math.isnan(scalar))


def _convert_numpy_time(value: Any) -> Time | None:
    if np.isnat(value):
        return None
    kind, unit = value.dtype.kind, get_supported_unit(value.dtype)
    ticks = value.astype(f"{kind}8[{unit}]").astype(np.int64)
    return Time(int(ticks) * NANOSECONDS_PER_UNIT[unit], CLOCK_BY_DTYPE_KIND[kind])


def _convert_python_time(value: dt.date | dt.time | dt.timedelta) -> Time:
    clock: Clock
    if isinstance(value, dt.datetime):
        clock, epoch = ("wall", _EPOCH) if value.utcoffset() is None else ("utc", _UTC_EPOCH)
        offset = value - epoch
    elif isinstance(value, dt.date):
        clock, offset = "wall", value - _EPOCH.date()
    elif isinstance(value, dt.time):
        clock, offset = "elapsed", dt.datetime.combine(_EPOCH, value, tzinfo=None) - _EPOCH
    else:
        clock, offset = "elapsed", value
    return Time(offset // dt.timedelta.resolution * NANOSECONDS_PER_UNIT["us"], clock)
