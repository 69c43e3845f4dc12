"""Reads polars frames, pyarrow tables and the other eager frames that narwhals supports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from bosky._data.arrow_arrays import read_dictionary, read_strings
from bosky._data.column import (
    CHUNK_ROWS,
    Column,
    EncodedChunk,
    concatenate_encoded,
    read_numpy_column,
)
from bosky._data.frame import MAX_COPIED_ROWS, FrameSource
from bosky._data.matrices import NumericMatrix
from bosky._data.pandas_extensions import decode_arrow, decode_series
from bosky._data.pandas_objects import read_object_column
from bosky._data.source import TableSource

# Up to this row count, looking up each string is faster than dictionary-encoding the column.
_MAX_UNENCODED_ROWS = 256


def open_arrow_frame(X: Any) -> TableSource | None:
    """Wrap `X` for reading, or return None if narwhals does not recognize it as an eager frame."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return ArrowFrame(frame) if isinstance(frame, nw.DataFrame) else None


class ArrowFrame(FrameSource):
    """A narwhals `DataFrame`."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self.shape = frame.shape
        self.labels = frame.columns

    def read_columns(self) -> Sequence[Column]:
        return [self._read_column(name) for name in self._frame.columns]

    def _read_column(self, name: str) -> Column:
        series = self._frame.get_column(name)
        if series.implementation.is_pyarrow():
            metadata = self._frame.to_native().field(name).metadata
            if (decoded := decode_arrow(series.to_native(), metadata)) is not None:
                return read_object_column(decoded.array)
        return _read_series(series)

    def select_columns(self, indices: list[int]) -> TableSource:
        return ArrowFrame(self._frame[:, indices])

    def to_matrix(self) -> TableSource | None:
        if self.shape[0] <= MAX_COPIED_ROWS and all(
            dtype.is_float() for dtype in self._frame.schema.dtypes()
        ):
            return NumericMatrix(self._frame.to_numpy())
        return None


def read_arrow_column(series: Any) -> Column:
    """Read a polars series or a pyarrow chunked array."""
    return _read_series(nw.from_native(series, series_only=True))


def _read_series(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype.is_float() or dtype in (nw.Date, nw.Datetime, nw.Duration):
        is_utc = getattr(dtype, "time_zone", None) is not None
        return read_numpy_column(series.to_numpy(), is_utc=is_utc)
    if dtype.is_boolean() or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return read_numpy_column(series.to_numpy())
        # With nulls, `to_numpy` would convert to float64 and round large integers.
        filled = series.fill_null(False if dtype.is_boolean() else 0)
        return read_numpy_column(filled.to_numpy(), series.is_null().to_numpy())
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        if (decoded := decode_series(series)) is not None:
            return read_object_column(decoded.array)
        return Column(objects=series.to_list())
    if series.implementation.is_pyarrow():
        return (read_strings if dtype == nw.String else read_dictionary)(series.to_native())
    if isinstance(dtype, nw.Enum):
        codes, levels = _encode_series(series, list(dtype.categories))
        return Column(codes, objects=levels, ordered=True, categorical=True)
    if len(series) <= _MAX_UNENCODED_ROWS:
        return Column(objects=series.to_list(), categorical=dtype != nw.String)
    chunks = (series[start : start + CHUNK_ROWS] for start in range(0, len(series), CHUNK_ROWS))
    encoded = [_encode_series(chunk, chunk.drop_nulls().unique().to_list()) for chunk in chunks]
    return concatenate_encoded(encoded)._replace(categorical=dtype != nw.String)


def _encode_series(series: nw.Series[Any], levels: list[Any]) -> EncodedChunk:
    """Encode each value as its index in `levels`, or as -1 if it is not in `levels`."""
    if not levels:
        return np.full(len(series), -1), levels
    codes = series.replace_strict(levels, range(len(levels)), default=-1, return_dtype=nw.Int32)
    return codes.to_numpy(), levels
