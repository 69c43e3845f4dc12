"""Copies a user's table with some values replaced, keeping its container type and dtypes."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bosky._data.dispatch import open_source
from bosky._data.labelled_matrices import LabelledMatrix
from bosky._data.libraries import is_instance
from bosky._data.matrices import ColumnarMatrix, NumericMatrix, to_exact_array
from bosky._data.scalars import is_missing

RowIndices = NDArray[np.intp]


class ColumnUpdate(NamedTuple):
    """New values for some rows of one column."""

    column: int
    rows: RowIndices
    values: list[Any]


class TableEditor(ABC):
    """Reads and replaces a table's values as the Python objects that its library uses."""

    def __init__(self, table: Any) -> None:
        self._table = table

    @abstractmethod
    def get_values(self, column: int, rows: RowIndices) -> list[Any]:
        """Return the values of `column` at `rows`."""

    @abstractmethod
    def is_numeric(self, column: int) -> bool:
        """Return whether `column` has a numeric dtype, or is untyped and holds only numbers."""

    @abstractmethod
    def copy_with_updates(self, updates: Iterable[ColumnUpdate]) -> Any:
        """Return a copy with `updates`. A column keeps its dtype if that can hold the values."""


def open_editor(X: Any) -> TableEditor:
    """Return the editor for the type of `X`. Nested lists are edited as an array."""
    if is_instance(X, "pandas", "DataFrame"):
        return _PandasEditor(X)
    if is_instance(X, "polars", "DataFrame"):
        return _PolarsEditor(X)
    if is_instance(X, "pyarrow", "Table") or is_instance(X, "pyarrow", "RecordBatch"):
        return _ArrowEditor(X)
    if is_instance(X, "dask.array", "Array"):
        X = X.compute()
    if isinstance(source := open_source(X), LabelledMatrix):
        return _ArrayEditor(source.array)
    if isinstance(source, NumericMatrix | ColumnarMatrix):
        return _ArrayEditor(to_exact_array(X))
    raise TypeError(
        "X must be a dense array or a pandas, polars or pyarrow table, got "
        f"{type(X).__name__}. Sparse matrices, dicts and records must be converted first."
    )


class _ArrayEditor(TableEditor):
    def get_values(self, column: int, rows: RowIndices) -> list[Any]:
        return list(self._table[rows, column])

    def is_numeric(self, column: int) -> bool:
        return _has_numeric_values(self._table[:, column])

    def copy_with_updates(self, updates: Iterable[ColumnUpdate]) -> Any:
        # A fixed-width string dtype would truncate longer values.
        array = self._table.astype(object if self._table.dtype.kind in "US" else self._table.dtype)
        for column, rows, values in updates:
            array[rows, column] = _round_if_integer(values, array.dtype.kind in "iu")
        return array


class _PandasEditor(TableEditor):
    def get_values(self, column: int, rows: RowIndices) -> list[Any]:
        return list(self._table.iloc[rows, column].tolist())

    def is_numeric(self, column: int) -> bool:
        return _has_numeric_values(self._table.iloc[:, column])

    def copy_with_updates(self, updates: Iterable[ColumnUpdate]) -> Any:
        pandas, frame = sys.modules["pandas"], self._table.copy()
        for column, rows, values in updates:
            series = frame.iloc[:, column].copy()
            if isinstance(series.dtype, pandas.CategoricalDtype):
                new_levels = pandas.Index(values).unique().difference(series.cat.categories)
                series = series.cat.add_categories(new_levels) if len(new_levels) else series
            elif len(rows) == len(series) and _is_placeholder_dtype(series.dtype, values):
                frame.isetitem(column, pandas.Series(values, index=frame.index))
                continue
            values = _round_if_integer(values, series.dtype.kind in "iu")
            series.iloc[rows] = pandas.array(values, dtype=series.dtype)
            frame.isetitem(column, series)
        return frame


class _PolarsEditor(TableEditor):
    def get_values(self, column: int, rows: RowIndices) -> list[Any]:
        return list(self._table.to_series(column).gather(rows).to_list())

    def is_numeric(self, column: int) -> bool:
        dtype = self._table.dtypes[column]
        return bool(dtype.is_float() or dtype.is_integer() or dtype == sys.modules["polars"].Null)

    def copy_with_updates(self, updates: Iterable[ColumnUpdate]) -> Any:
        polars, frame = sys.modules["polars"], self._table.clone()
        for column, rows, values in updates:
            old = frame.to_series(column)
            new = polars.Series(old.name, _round_if_integer(values, old.dtype.is_integer()))
            if old.dtype != polars.Null:
                concatenated = polars.concat([old, new.cast(old.dtype)])
                new = concatenated.gather(_compute_gather_indices(len(old), rows))
            frame.replace_column(column, new)
        return frame


class _ArrowEditor(TableEditor):
    def get_values(self, column: int, rows: RowIndices) -> list[Any]:
        return list(self._table.column(column).take(rows).to_pylist())

    def is_numeric(self, column: int) -> bool:
        types, dtype = sys.modules["pyarrow"].types, self._table.field(column).type
        return bool(types.is_floating(dtype) or types.is_integer(dtype) or types.is_null(dtype))

    def copy_with_updates(self, updates: Iterable[ColumnUpdate]) -> Any:
        pyarrow, table = sys.modules["pyarrow"], self._table
        for column, rows, values in updates:
            old, field = table.column(column), table.field(column)
            values = _round_if_integer(values, pyarrow.types.is_integer(old.type))
            if pyarrow.types.is_null(old.type):
                new = pyarrow.array(values)
            else:
                chunks = [*getattr(old, "chunks", [old]), pyarrow.array(values, old.type)]
                new = pyarrow.concat_arrays(chunks).take(_compute_gather_indices(len(old), rows))
            table = table.set_column(column, field.with_type(new.type), new)
        return table


def _has_numeric_values(values: Any) -> bool:
    """Implement `TableEditor.is_numeric` for a numpy array or a pandas series."""
    if values.dtype == np.dtype(object):
        return all(isinstance(value, Real) or is_missing(value) for value in values)
    return values.dtype.kind in "fiu"


def _compute_gather_indices(row_count: int, updated_rows: RowIndices) -> RowIndices:
    """Return each row's index in the concatenation of the old column and the new values."""
    indices = np.arange(row_count)
    indices[updated_rows] = row_count + np.arange(len(updated_rows))
    return indices


def _round_if_integer(values: list[Any], is_integer_dtype: bool) -> list[Any]:
    return [round(value) for value in values] if is_integer_dtype else values


def _is_placeholder_dtype(dtype: Any, values: list[Any]) -> bool:
    """Return whether `dtype` is only pandas' default for a column of all None or all NaN."""
    return bool(
        dtype == np.dtype(object) or (dtype.kind == "f" and not isinstance(values[0], Real))
    )
