"""Disclosure rules: which column values the report may print. Every section applies them."""

import re

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._data.names import get_column_names
from bosky._data.targets import CodeArray, FloatArray
from bosky._evaluation.data_warnings import ID_NAME_PATTERN, is_row_id
from bosky._report.formatting import format_value
from bosky.inspection._decoding import decode_column

HIDDEN_VALUE = "(not shown)"
# A level in fewer rows is hidden, and a number in fewer rows is rounded to `_RARE_DIGITS` digits.
_MIN_DISCLOSED_COUNT = 5
_RARE_DIGITS = 4
# A repeating id, such as a customer id, has at least this many distinct values.
_MIN_ID_COUNT = 30
# A category in which no level has over this fraction of the rows is treated as a repeating id.
_MAX_ID_FRACTION = 0.02
_PERSONAL_NAME_PATTERN = re.compile(r"(?i)e-?mail|phone|name$|(^|[\W_])(ssn|uuid|guid)($|[\W_])")


class ColumnValues:
    """The distinct values of one column of the training table, and their printable forms."""

    def __init__(self, table: _core.Table, column: int, groups: CodeArray | None) -> None:
        schema, values = table.schema, table.read_column(column)
        self.name, self.kind = get_column_names(schema)[column], schema.kinds[column]
        self._column_spec = schema.encoded_columns.get(column)
        self.distinct, self.counts = np.unique(values[~np.isnan(values)], return_counts=True)
        self.is_id = is_row_id(self.name, self.kind, values) or self._is_repeating_id(
            values, groups
        )

    def _is_repeating_id(self, values: FloatArray, groups: CodeArray | None) -> bool:
        """Return whether the column identifies subjects that may each have several rows."""
        is_discrete = self.kind not in ("timestamp", "duration") and not np.any(self.distinct % 1)
        if not is_discrete or len(self.distinct) < min(_MIN_ID_COUNT, len(values)):
            return False
        if ID_NAME_PATTERN.search(self.name) or _PERSONAL_NAME_PATTERN.search(self.name):
            return True
        if self.kind == "category" and self.counts.max() <= _MAX_ID_FRACTION * self.counts.sum():
            return True
        if groups is None:
            return False
        pair_count = len(np.unique(np.column_stack([groups, values])[~np.isnan(values)], axis=0))
        return pair_count == len(self.distinct) == len(np.unique(groups))

    def get_frequent_levels(self, max_count: int) -> NDArray[np.intp]:
        """Return the indices into `distinct` of the printable levels, the most frequent first."""
        indices = np.argsort(-self.counts, kind="stable")[: 0 if self.is_id else max_count]
        return indices[self.counts[indices] >= _MIN_DISCLOSED_COUNT]

    def decode_values(self, values: FloatArray) -> NDArray[np.generic]:
        """Convert encoded `values` to the column's levels, integers or times."""
        return decode_column(self._column_spec, values)

    def format_values(self, values: FloatArray) -> list[str]:
        """Format each value: exactly if enough rows have it, and otherwise rounded or hidden."""
        is_frequent = np.isin(values, self.distinct[self.counts >= _MIN_DISCLOSED_COUNT])
        is_exact = is_frequent | np.isnan(values) | (self.kind in ("timestamp", "duration"))
        return list(map(self._format_value, self.decode_values(values), is_exact))

    def _format_value(self, value: float, is_exact: bool) -> str:
        if self.is_id or (self.kind == "category" and not is_exact):
            return HIDDEN_VALUE
        return format_value(value if is_exact else float(f"{value:.{_RARE_DIGITS}g}"))
