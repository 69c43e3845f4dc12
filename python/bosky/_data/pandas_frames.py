"""Reads pandas frames, whose columns may hold any Python object and have labels of any type.

Accessing one column of a frame takes about 30 us, so four fast paths avoid reading by column. The
figures are the CPU time of `read_query_table` with and without each path, on pandas 3.1:

    Path              Frame                            With      Without
    object matrix     1 x 20, mixed dtypes             0.11 ms   0.79 ms
    numeric matrix    1,000 x 100, float64             0.12 ms   0.42 ms
    numeric blocks    1,000 x 102, mixed dtypes        0.89 ms   3.3 ms
    sparse matrix     20,000 x 200, 1% nonzero         6.5 ms    10.5 ms, and dense

Reading by column is the general path. On 200,000 x 20 mixed dtypes it takes 6.6 ms, about 70 times
less per row than the object matrix.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bosky._caching import cached_property
from bosky._core import Schema, Table
from bosky._data.column import Column, read_numpy_column, to_borrowable
from bosky._data.frame import MAX_COPIED_ROWS, FrameSource
from bosky._data.matrices import ColumnarMatrix, NumericMatrix, SparseMatrix
from bosky._data.pandas_objects import read_object_column
from bosky._data.scalars import MAX_EXACT_INTEGER
from bosky._data.source import TableSource
from bosky._importing import import_lock

# Inspecting a frame's dtypes takes about as long as reading this many Python objects.
_MAX_OBJECT_MATRIX_SIZE = 256
# Extracting a block from a frame takes about as long as accessing this many columns.
_BLOCK_BREAK_EVEN_COLUMNS = 8


class PandasFrame(FrameSource):
    """A pandas `DataFrame`."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.shape = frame.shape
        self.labels = frame.columns.tolist()

    def read_columns(self) -> Sequence[Column]:
        frame, column_count = self._frame, self.shape[1]
        columns: dict[int, Column] = {}
        if self.shape[0] <= MAX_COPIED_ROWS:
            for dtype, indices in self._indices_by_dtype.items():
                if _is_numeric_dtype(dtype) and len(indices) > _BLOCK_BREAK_EVEN_COLUMNS:
                    block = to_borrowable(frame.take(indices, axis=1).to_numpy())
                    columns.update(zip(indices, map(Column, block.T), strict=True))
        if remaining := [index for index in range(column_count) if index not in columns]:
            items = (frame.take(remaining, axis=1) if columns else frame).items()
            for index, (_, series) in zip(remaining, items, strict=True):
                columns[index] = read_pandas_column(series)
        return [columns[index] for index in range(column_count)]

    @cached_property
    def _indices_by_dtype(self) -> dict[Any, list[int]]:
        """The column indices for each numpy dtype. All extension dtypes share the key None."""
        indices = defaultdict(list)
        for index, dtype in enumerate(self._frame.dtypes.tolist()):
            indices[dtype if isinstance(dtype, np.dtype) else None].append(index)
        return indices

    def select_columns(self, indices: list[int]) -> TableSource:
        return PandasFrame(self._frame.take(indices, axis=1))

    def to_matrix(self) -> TableSource | None:
        dtypes = self._indices_by_dtype
        if len(dtypes) > 1:
            return None
        if None in dtypes and all(map(_is_sparse_numeric_dtype, self._frame.dtypes)):
            return SparseMatrix(_to_coo(self._frame))
        if self.shape[0] <= MAX_COPIED_ROWS and all(map(_is_numeric_dtype, dtypes)):
            return NumericMatrix(self._frame.to_numpy())
        return None

    def read_table(self, schema: Schema) -> Table:
        if self.shape[0] * self.shape[1] <= _MAX_OBJECT_MATRIX_SIZE:
            # Some Arrow types, such as string views and periods, do not convert to objects.
            # Reading by column handles those, and raises again if a value is invalid.
            with suppress(NotImplementedError, TypeError, ValueError):
                objects = self._frame.to_numpy(dtype=object)
                # pandas converts a categorical's integers to floats to represent NaN.
                if not any(
                    type(value) is float and abs(value) >= MAX_EXACT_INTEGER
                    for value in objects.flat
                ):
                    return ColumnarMatrix(objects).read_table(schema)
        return super().read_table(schema)


def read_pandas_column(series: Any) -> Column:
    """Read a pandas series of any dtype."""
    import pandas as pd

    dtype, array = series.dtype, series.array
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return read_numpy_column(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = dtype.categories.tolist()
        return Column(array.codes, objects=levels, ordered=bool(dtype.ordered), categorical=True)
    if isinstance(dtype, pd.ArrowDtype):
        with import_lock:
            from bosky._data.arrow_frames import read_arrow_column

        return read_arrow_column(array.__arrow_array__())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return read_numpy_column(array.tz_convert(None).to_numpy(), is_utc=True)
    if isinstance(dtype, pd.SparseDtype):
        return read_numpy_column(series.to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        zero = dtype.numpy_dtype.type(0)
        return read_numpy_column(array.to_numpy(dtype.numpy_dtype, na_value=zero), array.isna())
    return read_object_column(array)


def _to_coo(frame: Any) -> Any:
    import pandas as pd

    subtypes = {dtype.subtype for dtype in frame.dtypes}
    if len(subtypes) > 1:
        # pandas' common dtype for booleans and numbers is object, which scipy rejects.
        frame = frame.astype(pd.SparseDtype(np.result_type(*subtypes), 0))
    return frame.sparse.to_coo()


def _is_numeric_dtype(dtype: np.dtype[Any] | None) -> bool:
    return dtype is not None and dtype.kind in "biuf"


def _is_sparse_numeric_dtype(dtype: Any) -> bool:
    return dtype.kind in "biuf" and getattr(dtype, "fill_value", None) == 0
