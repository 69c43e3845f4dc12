"""The base class for the data frames of all libraries."""

from __future__ import annotations

from abc import abstractmethod

from bosky._caching import cached_property
from bosky._core import Schema, Table
from bosky._data.names import Names
from bosky._data.source import ColumnarSource, LabelledSource, TableSource

#: Up to this row count, copying columns into a matrix is faster than accessing them one by one.
MAX_COPIED_ROWS = 4096


class FrameSource(ColumnarSource, LabelledSource):
    """A data frame, read as one matrix if `to_matrix` returns one, and otherwise by column."""

    @abstractmethod
    def to_matrix(self) -> TableSource | None:
        """Return the values as one matrix, or None if the conversion would be slow or inexact."""

    @cached_property
    def _matrix(self) -> TableSource | None:
        return self.to_matrix()

    def detect_categorical_columns(self) -> list[int]:
        if self._matrix:
            return self._matrix.detect_categorical_columns()
        return super().detect_categorical_columns()

    def infer_table(self, names: Names | None, categorical_columns: list[int]) -> Table:
        if self._matrix:
            return self._matrix.infer_table(names, categorical_columns)
        return super().infer_table(names, categorical_columns)

    def read_table(self, schema: Schema) -> Table:
        return self._matrix.read_table(schema) if self._matrix else super().read_table(schema)
