"""The core's time units and clocks, in terms of numpy's dtypes."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

#: The origin of a time value: the Unix epoch in UTC, the epoch in local time, or none (a duration).
Clock = Literal["utc", "wall", "elapsed"]
CLOCK_BY_DTYPE_KIND: dict[str, Clock] = {"M": "wall", "m": "elapsed"}

#: The units that the core supports. It names them as numpy does.
NANOSECONDS_PER_UNIT = {
    unit: int(np.array(1, f"m8[{unit}]").astype("m8[ns]").astype(np.int64))
    for unit in ("D", "s", "ms", "us", "ns")
}


def get_supported_unit(dtype: np.dtype[Any]) -> str:
    """Return the key of `NANOSECONDS_PER_UNIT` in which to count times of `dtype`."""
    unit, _ = np.datetime_data(dtype)
    if unit in NANOSECONDS_PER_UNIT:
        return unit
    return "ns" if unit in ("ps", "fs", "as") else "s"


def get_time_dtype(column_spec: dict[str, Any]) -> np.dtype[Any]:
    """Return the dtype of a timestamp or duration entry of `Schema.encoded_columns`."""
    dtype_kind = "M" if column_spec["kind"] == "timestamp" else "m"
    return np.dtype(f"{dtype_kind}8[{column_spec['unit']}]")
