"""The section that summarizes the training data by column."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bosky._data.targets import FloatArray
from bosky._report.context import ReportContext
from bosky._report.disclosure import HIDDEN_VALUE, ColumnValues
from bosky._report.formatting import format_percent, format_value

_MAX_LISTED_COLUMNS = 100
_MAX_BARS = 16
_MAX_LISTED_LEVELS = 3
_KIND_NAMES = {"integer": "number", "timestamp": "date or time"}


class ColumnSummary(NamedTuple):
    name: str
    kind: str
    missing_fraction: float
    distinct_count: int
    description: str
    bar_heights: list[float]
    """A histogram, or the counts of the most frequent levels, divided by the maximum."""


def build_data_section(context: ReportContext) -> dict[str, Any]:
    """Summarize the target and the `_MAX_LISTED_COLUMNS` most important columns."""
    table, targets = context.training_data.table, context.training_data.targets
    y = np.asarray(targets.values)[:, 0].astype(np.float64)
    distinct, counts = np.unique(y, return_counts=True)
    if targets.classes is None:
        description = _describe_numbers(
            distinct, counts, lambda values: list(map(format_value, values))
        )
    else:
        indices = np.argsort(-counts, kind="stable")[:_MAX_LISTED_LEVELS]
        labels = map(format_value, targets.classes[0][distinct[indices].astype(np.intp)])
        description = _describe_levels(list(labels), counts[indices] / len(y), len(distinct))
    kind = "number" if targets.classes is None else "category"
    columns = [
        _summarize_column(context.read_column(column), table.row_count)
        for column in sorted(context.ranked_columns[:_MAX_LISTED_COLUMNS])
    ]
    bar_heights = _compute_bar_heights(kind, distinct, counts)
    return {
        "row_count": table.row_count,
        "target": ColumnSummary(
            context.target_name, kind, 0.0, len(distinct), description, bar_heights
        ),
        "columns": columns,
        "omitted_count": table.column_count - len(columns),
    }


def _summarize_column(column: ColumnValues, row_count: int) -> ColumnSummary:
    kind, distinct, counts = column.kind, column.distinct, column.counts
    if not len(distinct):
        description = ""
    elif column.is_id:
        description = HIDDEN_VALUE
    elif kind == "category":
        indices = column.get_frequent_levels(_MAX_LISTED_LEVELS)
        labels = column.format_values(distinct[indices])
        description = _describe_levels(labels, counts[indices] / row_count, len(distinct))
    else:
        description = _describe_numbers(distinct, counts, column.format_values)
    missing_fraction = 1 - counts.sum() / row_count
    bar_heights = _compute_bar_heights(kind, distinct, counts)
    return ColumnSummary(
        column.name,
        _KIND_NAMES.get(kind, kind),
        missing_fraction,
        len(distinct),
        description,
        bar_heights,
    )


def _describe_levels(labels: list[str], fractions: FloatArray, level_count: int) -> str:
    listed = ", ".join(map("{} ({})".format, labels, map(format_percent, fractions)))
    return listed + ", …" * (level_count > len(labels)) if labels else HIDDEN_VALUE


def _describe_numbers(
    distinct: FloatArray, counts: NDArray[np.intp], format_values: Callable[[FloatArray], list[str]]
) -> str:
    median_index = np.searchsorted(np.cumsum(counts), counts.sum() // 2, side="right")
    low, median, high = format_values(distinct[[0, median_index, -1]])
    return low if len(distinct) == 1 else f"{low} to {high}, median {median}"


def _compute_bar_heights(kind: str, distinct: FloatArray, counts: NDArray[np.intp]) -> list[float]:
    heights: NDArray[Any] = counts
    if kind == "category":
        heights = -np.sort(-counts)[:_MAX_BARS]
    elif len(distinct) > 2:
        # The values are halved because the difference of two finite floats can overflow.
        offsets = distinct / 2 - distinct[0] / 2
        heights = np.histogram(offsets / offsets[-1], _MAX_BARS, weights=counts)[0]
    return list(heights / heights.max(initial=1))
