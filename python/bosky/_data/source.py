"""The interfaces that the reader for each kind of table implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from bosky._caching import cached_property
from bosky._core import Schema, Table
from bosky._data.column import Column
from bosky._data.names import ColumnLabels, Names


class TableSource(ABC):
    """An adapter from a user's table to a core `Table`."""

    shape: tuple[int, ...]
    labels: ColumnLabels = None

    @abstractmethod
    def detect_categorical_columns(self) -> list[int]:
        """Return the indices of the columns that `categorical_features="from_dtype"` selects."""

    @abstractmethod
    def infer_table(self, names: Names | None, categorical_columns: list[int]) -> Table:
        """Read the table with a schema inferred from its values."""

    @abstractmethod
    def read_table(self, schema: Schema) -> Table:
        """Read the table with `schema`, which must have the same column count."""

    def check_nonempty(self) -> None:
        """Raise ValueError for an empty table, with the message that scikit-learn checks."""
        if 0 in self.shape:
            axis_name = "feature" if self.shape[0] else "sample"
            raise ValueError(
                f"X has 0 {axis_name}(s) (shape={self.shape}) while a minimum of 1 is required."
            )


class ColumnarSource(TableSource):
    """A table that is read column by column."""

    @abstractmethod
    def read_columns(self) -> Sequence[Column]:
        """Convert each column to a `Column`."""

    @cached_property
    def columns(self) -> Sequence[Column]:
        return self.read_columns()

    def detect_categorical_columns(self) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.is_categorical()]

    def infer_table(self, names: Names | None, categorical_columns: list[int]) -> Table:
        schema = Schema.infer_from_columns(self.columns, names, categorical_columns)
        return Table.from_columns(self.columns, schema)

    def read_table(self, schema: Schema) -> Table:
        return Table.from_columns(self.columns, schema)


class LabelledSource(TableSource):
    """A table with column labels, from which a query can select columns by name."""

    labels: Sequence[object]

    @abstractmethod
    def select_columns(self, indices: list[int]) -> TableSource:
        """Return the table of the columns at `indices`. The others may have unsupported types."""
