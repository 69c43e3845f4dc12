"""Reads matrices with column labels: xarray arrays, and lists of series or named tuples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky._core import Schema, Table
from bosky._data.libraries import is_instance
from bosky._data.matrices import open_matrix, to_exact_array
from bosky._data.names import Names
from bosky._data.source import LabelledSource, TableSource


class LabelledMatrix(LabelledSource):
    """A 2D array with a label for each column."""

    def __init__(self, array: NDArray[Any], labels: Sequence[object]) -> None:
        self._matrix = open_matrix(array)
        self.array, self.labels, self.shape = array, labels, array.shape

    def select_columns(self, indices: list[int]) -> TableSource:
        return open_matrix(self.array[:, indices])

    def detect_categorical_columns(self) -> list[int]:
        return self._matrix.detect_categorical_columns()

    def infer_table(self, names: Names | None, categorical_columns: list[int]) -> Table:
        return self._matrix.infer_table(names, categorical_columns)

    def read_table(self, schema: Schema) -> Table:
        return self._matrix.read_table(schema)


def open_data_array(X: Any) -> TableSource:
    """Wrap an xarray `DataArray`. The coordinate of its second dimension labels the columns."""
    index = X.indexes.get(X.dims[1]) if X.ndim == 2 else None
    array = X.to_numpy()
    return open_matrix(array) if index is None else LabelledMatrix(array, index.tolist())


def open_rows(rows: Sequence[Any]) -> TableSource:
    """Wrap a list of rows. Labelled rows are reordered to match the first labelled row."""
    if set(map(type, rows)) <= {list, tuple}:
        return open_matrix(to_exact_array(rows))
    labels_by_row = list(map(_get_labels, rows))
    labels = next(filter(None, labels_by_row), None)
    if labels is None:
        return open_matrix(to_exact_array(rows))
    ordered_rows = []
    for row_index, (row, row_labels) in enumerate(zip(rows, labels_by_row, strict=True)):
        values = list(row.to_numpy() if is_instance(row, "xarray", "DataArray") else row)
        if row_labels != labels:
            by_label = dict(zip(row_labels or (), values, strict=False))
            if not len(by_label) == len(values) == len(labels) or by_label.keys() != set(labels):
                raise ValueError(
                    f"Row {row_index} of X has the labels {row_labels}; expected {labels}."
                )
            values = [by_label[label] for label in labels]
        ordered_rows.append(values)
    return LabelledMatrix(to_exact_array(ordered_rows), labels)


def _get_labels(row: Any) -> list[Any] | None:
    if is_instance(row, "pandas", "Series"):
        return list(row.index)
    if is_instance(row, "xarray", "DataArray"):
        return list(row.indexes.get(row.dims[0], ())) or None if row.ndim == 1 else None
    if isinstance(row, np.void):
        return list(row.dtype.names or ()) or None
    if is_instance(row, "sqlite3", "Row"):
        return list(row.keys())
    # Named tuples and SQLAlchemy rows have `_fields`; Spark rows have `__fields__`.
    return list(getattr(row, "_fields", None) or getattr(row, "__fields__", ())) or None
