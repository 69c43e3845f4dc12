"""Reads tables without column labels: numpy arrays, nested lists and scipy sparse matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky._core import Schema, Table
from bosky._data.column import Column, read_numpy_column, to_borrowable
from bosky._data.names import Names
from bosky._data.scalars import MAX_EXACT_INTEGER
from bosky._data.source import ColumnarSource, TableSource


def open_matrix(array: NDArray[Any]) -> TableSource:
    """Wrap a 2D array of any dtype for reading."""
    _check_two_dimensions(array.shape)
    if type(array) is not np.ndarray and not np.ma.is_masked(array):
        array = np.asarray(array)
    if type(array) is np.ndarray and array.dtype.kind not in "OUSTMm":
        return NumericMatrix(array)
    return ColumnarMatrix(array)


class SparseCategoriesError(ValueError, NotImplementedError):
    """A ValueError, like other invalid input, and a NotImplementedError, as in scikit-learn."""

    def __str__(self) -> str:
        return "Categorical features not supported with sparse X. Pass a dense table."


class NumericMatrix(TableSource):
    """A numeric matrix, which the core borrows as one array."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = to_borrowable(array)
        self.shape = array.shape

    def detect_categorical_columns(self) -> list[int]:
        return []

    def infer_table(self, names: Names | None, categorical_columns: list[int]) -> Table:
        return self.read_table(Schema.infer_from_matrix(self._array, names, categorical_columns))

    def read_table(self, schema: Schema) -> Table:
        return Table.from_matrix(self._array, schema)


class ColumnarMatrix(ColumnarSource):
    """A masked matrix, or a matrix of objects, strings or times, which is read by column."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self.shape = array.shape

    def read_columns(self) -> Sequence[Column]:
        if self._array.dtype.kind == "O":
            return [Column(objects=objects) for objects in self._array.T.tolist()]
        return [read_numpy_column(values) for values in self._array.T]

    def detect_categorical_columns(self) -> list[int]:
        # An array has one dtype, so if any column holds strings, numpy stores numbers as strings.
        return [
            index
            for index, column in enumerate(self.columns)
            if column.is_categorical(parse_numbers=True)
        ]


class SparseMatrix(TableSource):
    """A scipy sparse matrix or array, which is read as CSR and never densified."""

    def __init__(self, matrix: Any) -> None:
        _check_two_dimensions(matrix.shape)
        self._matrix = matrix
        self.shape = matrix.shape

    def detect_categorical_columns(self) -> list[int]:
        return []

    def infer_table(self, names: Names | None, categorical_columns: list[int]) -> Table:
        if categorical_columns:
            raise SparseCategoriesError
        return self.read_table(Schema(self.shape[1], names))

    def read_table(self, schema: Schema) -> Table:
        if any(spec["kind"] == "category" for spec in schema.encoded_columns.values()):
            raise SparseCategoriesError
        csr = self._matrix.tocsr()
        if not csr.has_canonical_format:
            csr = csr.copy() if csr is self._matrix else csr
            csr.sum_duplicates()
        data, indices, indptr = map(np.ascontiguousarray, (csr.data, csr.indices, csr.indptr))
        return Table.from_csr(
            to_borrowable(data), to_borrowable(indices), to_borrowable(indptr), schema
        )


def to_exact_array(rows: Any) -> NDArray[Any]:
    """Convert nested sequences or any other array-like to an array without changing a value."""
    if isinstance(rows, list | tuple):
        rows = unmask_items(rows)
    try:
        array: NDArray[Any] = np.asanyarray(rows)
    except OverflowError:  # The rows hold times whose units have no common unit.
        return _to_object_matrix(rows)
    except ValueError as error:
        raise ValueError(f"the rows of X must be 1D and of equal length: {error}") from error
    if array.ndim == 0:
        raise ValueError(f"Expected 2D array, got scalar array instead: X is {type(rows).__name__}")
    if not isinstance(rows, list | tuple):
        return array
    if array.dtype.kind in "Mm" and array.ndim == 2:
        # numpy casts all times to the finest unit, in which a distant time can overflow.
        return _to_object_matrix(rows)
    # Promotion to a string dtype turns NaN into "nan", and to float64 it rounds large integers.
    if array.dtype.kind in "US" or may_have_rounded_integers(array):
        return np.array(rows, dtype=object)
    return array


def _to_object_matrix(rows: Any) -> NDArray[Any]:
    # Iterating keeps `datetime64` scalars, which casting a row to object would convert.
    return np.array([list(row) for row in rows], dtype=object)


def unmask_items(items: Sequence[Any]) -> Sequence[Any]:
    """Replace each masked value with None, because numpy drops the masks of a list's items."""
    if not any(issubclass(cls, np.ma.MaskedArray) for cls in set(map(type, items))):
        return items
    return [_unmask_array(item) if isinstance(item, np.ma.MaskedArray) else item for item in items]


def _unmask_array(array: Any) -> Any:
    if array.ndim == 0:
        return None if array.mask else array[()]
    return [None if value is np.ma.masked else value for value in array]


def may_have_rounded_integers(array: NDArray[Any]) -> bool:
    """Return whether `array` is float64 with a value so large that it may be a rounded integer."""
    return array.dtype.char == "d" and bool((np.abs(array) >= MAX_EXACT_INTEGER).any())


def _check_two_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) == 1:
        raise ValueError(
            f"Expected 2D array, got 1D array of length {shape[0]} instead. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if len(shape) != 2:
        raise ValueError(f"Expected 2D array, got an array with dim {len(shape)} instead.")
