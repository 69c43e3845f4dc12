"""Decodes pandas periods and intervals that Arrow or polars store as extension types."""

from __future__ import annotations

import json
from typing import Any

import narwhals.stable.v2 as nw

from bosky._importing import import_lock

_EXTENSION_NAMES = ("pandas.period", "pandas.interval")


def decode_arrow(array: Any, metadata: dict[bytes, bytes] | None = None) -> Any:
    """Convert a pyarrow array of periods or intervals to a pandas series; else return None.

    Until pandas registers the extension types, `array` has the storage type, and the extension
    name is in the field's `metadata`.
    """
    arrow_type = array.type
    if getattr(arrow_type, "extension_name", None) in _EXTENSION_NAMES:
        name, parameters = arrow_type.extension_name, arrow_type.__arrow_ext_serialize__()
        array = array.cast(arrow_type.storage_type)
    elif (
        metadata
        and (name := metadata.get(b"ARROW:extension:name", b"").decode()) in _EXTENSION_NAMES
    ):
        parameters = metadata[b"ARROW:extension:metadata"]
    else:
        return None
    return _decode_storage(name, json.loads(parameters), array.to_pylist())


def decode_series(series: nw.Series[Any]) -> Any:
    """Convert a narwhals series of periods or intervals to a pandas series; else return None."""
    native = series.to_native()
    if series.implementation.is_pyarrow():
        return decode_arrow(native)
    if not hasattr(native.dtype, "ext_name") or native.dtype.ext_name() not in _EXTENSION_NAMES:
        return None
    parameters = json.loads(native.dtype.ext_metadata())
    return _decode_storage(native.dtype.ext_name(), parameters, native.to_list())


def _decode_storage(name: str, parameters: dict[str, Any], storage: list[Any]) -> Any:
    with import_lock:
        import pandas as pd

    if name == "pandas.period":
        ordinals = [pd.NaT.value if ordinal is None else ordinal for ordinal in storage]
        return pd.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=parameters["freq"]))
    bounds = [row and (row["left"], row["right"]) for row in storage]
    return pd.Series(pd.arrays.IntervalArray.from_tuples(bounds, closed=parameters["closed"]))
