"""Reads a dict of columns, each of which may come from a different library."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from bosky._data.column import Column, read_numpy_column
from bosky._data.libraries import is_instance
from bosky._data.pandas_frames import read_pandas_column
from bosky._data.records import is_column
from bosky._data.source import ColumnarSource, LabelledSource, TableSource
from bosky._importing import import_lock


class NamedColumns(ColumnarSource, LabelledSource):
    """A dict whose values are lists, arrays or series."""

    def __init__(self, columns: dict[Any, Any]) -> None:
        self._columns = columns
        self.labels = list(columns)
        lengths = (len(values) for values in columns.values() if is_column(values))
        self.shape = (max(lengths, default=0), len(columns))

    def read_columns(self) -> Sequence[Column]:
        return [self._read_column(label, values) for label, values in self._columns.items()]

    def select_columns(self, indices: list[int]) -> TableSource:
        items = list(self._columns.items())
        return NamedColumns(dict(items[index] for index in indices))

    def _read_column(self, label: object, values: Any) -> Column:
        row_count = self.shape[0]
        if not is_column(values) or getattr(values, "ndim", 1) != 1 or len(values) != row_count:
            raise ValueError(f"column {label!r} of X must be a 1D sequence of length {row_count}")
        return read_column(values)


def read_column(values: Any) -> Column:
    """Read a one-dimensional sequence from any supported library."""
    if is_instance(values, "xarray", "DataArray"):
        is_categorical = is_instance(values.data, "pandas", "Categorical")
        values = values.data if is_categorical else values.to_numpy()
    if isinstance(values, np.ndarray):
        return read_numpy_column(values)
    if any(is_instance(values, "pandas", name) for name in ("Series", "Index", "Categorical")):
        return read_pandas_column(sys.modules["pandas"].Series(values))
    if is_instance(values, "pyarrow", "Array"):
        values = sys.modules["pyarrow"].chunked_array([values])
    if is_instance(values, "polars", "Series") or is_instance(values, "pyarrow", "ChunkedArray"):
        with import_lock:
            from bosky._data.arrow_frames import read_arrow_column

        return read_arrow_column(values)
    return Column(objects=list(values))
