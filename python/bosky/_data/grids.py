"""Converts encoded values back to a column's original type, without storing its values."""

import datetime as dt
import math
import sys
from decimal import Decimal
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bosky._data.libraries import is_instance
from bosky._data.time_units import NANOSECONDS_PER_UNIT, get_supported_unit

_MANTISSA_BITS = 53
_ISO_MONTH_LENGTH = len("YYYY-MM")
_ISO_DATE_LENGTH = len("YYYY-MM-DD")


class Grid(NamedTuple):
    """Evenly spaced values that start at a column's minimum and include all its values."""

    #: The minimum and the spacing, as encoded values.
    origin: float
    step: float
    #: The minimum and the spacing in the original type. For times, `increment` is in nanoseconds.
    minimum: Any
    increment: Any
    is_time: bool = False

    def find_nearest(self, numbers: NDArray[np.float64]) -> list[Any]:
        """Return the grid value nearest to each of the encoded `numbers`."""
        step_counts = map(round, ((numbers - self.origin) / self.step).tolist())
        if self.is_time:
            return [_add_nanoseconds(self.minimum, count * self.increment) for count in step_counts]
        return [self.minimum + count * self.increment for count in step_counts]


def fit_grid(numbers: NDArray[np.float64], values: list[Any], unit: str | None) -> Grid | None:
    """Return the grid of a column, or None if it holds full-precision floats.

    `numbers` are the column's distinct encoded values in ascending order, and `values` are the same
    values in the original type. `unit` is the time unit of `numbers`, or None.
    """
    origin, minimum = float(numbers[0]), values[0]
    if unit is not None:
        step = math.gcd(*map(int, numbers - origin)) or 1
        return Grid(origin, step, minimum, step * NANOSECONDS_PER_UNIT[unit], is_time=True)
    if all(isinstance(value, Integral) for value in values):
        return Grid(origin, 1, int(minimum), 1)
    if all(isinstance(value, Decimal) for value in values):
        increment = Decimal(1).scaleb(min(value.as_tuple().exponent for value in values))
        return Grid(origin, float(increment), minimum, increment)
    # The largest power of two, at most 1, that divides every value: 1 for integers.
    exponent = math.frexp(np.abs(numbers).max())[1] - _MANTISSA_BITS
    mantissas = np.ldexp(numbers, -exponent)
    bits = int(np.bitwise_or.reduce(mantissas.astype(np.int64)))
    if (mantissas % 1).any() or bits % 2 or not bits:
        return None
    spacing = min(math.ldexp(bits & -bits, exponent), 1.0)
    return Grid(origin, spacing, float(minimum), spacing)


def _add_nanoseconds(time: Any, nanoseconds: int) -> Any:
    """Return `time` plus `nanoseconds`, in the type of `time`."""
    if isinstance(time, np.datetime64 | np.timedelta64):
        unit = get_supported_unit(time.dtype)
        offset = np.array(nanoseconds // NANOSECONDS_PER_UNIT[unit]).astype(f"m8[{unit}]")
        return time.astype(f"{time.dtype.kind}8[{unit}]") + offset
    if isinstance(time, str) and len(time.strip()) == _ISO_MONTH_LENGTH:
        return str(_add_nanoseconds(f"{time.strip()}-01", nanoseconds))[:_ISO_MONTH_LENGTH]
    if isinstance(time, str):
        result = _add_nanoseconds(dt.datetime.fromisoformat(time.strip()), nanoseconds)
        if len(time) == _ISO_DATE_LENGTH and result.time() == dt.time():
            return result.date().isoformat()
        return result.isoformat(" " if " " in time else "T")
    if is_instance(time, "pandas", "Period"):
        return _add_nanoseconds(time.to_timestamp(), nanoseconds).to_period(time.freq)
    microseconds, remainder = divmod(nanoseconds, NANOSECONDS_PER_UNIT["us"])
    elapsed = dt.timedelta(microseconds=microseconds)
    if is_instance(time, "pandas", "Timestamp") or is_instance(time, "pandas", "Timedelta"):
        return time + (sys.modules["pandas"].Timedelta(nanoseconds) if remainder else elapsed)
    if isinstance(time, dt.time):
        return (dt.datetime.combine(dt.date.min, time) + elapsed).timetz()
    if isinstance(time, dt.datetime) and time.utcoffset() is not None:
        # Python adds in local time, which differs from elapsed time across a DST transition.
        return (time.astimezone(dt.UTC) + elapsed).astimezone(time.tzinfo)
    return time + elapsed
