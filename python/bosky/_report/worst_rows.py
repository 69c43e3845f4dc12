"""The section on the rows with the largest out-of-bag or held-out errors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bosky._data import read_query_table
from bosky._data.rows import take_rows
from bosky._report.context import ReportContext
from bosky._report.formatting import format_value

_MAX_LISTED_ROWS = 10
_MAX_LISTED_COLUMNS = 4


class MispredictedRow(NamedTuple):
    label: str
    y_true: str
    y_pred: str
    score: float
    """The predicted probability of the true class, or the absolute error."""
    column_values: tuple[str, ...]


def build_worst_rows_section(context: ReportContext) -> dict[str, Any]:
    """List the mispredicted rows whose targets differ most from their predictions."""
    evaluation, input_data = context.evaluations[0], context.primary_input
    classes, schema = evaluation.classes, context.full_table.schema
    if classes is None:
        scores = np.abs(evaluation.y_pred - evaluation.y_true)
        order = np.argsort(-scores, kind="stable")
    else:
        scores = evaluation.true_class_probabilities
        order = np.lexsort((-evaluation.outputs.max(axis=1), scores))
    mispredicted = order[(evaluation.y_pred != evaluation.y_true)[order]]
    listed, omitted = mispredicted[:_MAX_LISTED_ROWS], mispredicted[_MAX_LISTED_ROWS:]
    if not len(listed):
        return {"rows": []}
    row_indices = evaluation.row_indices[listed]
    columns = context.ranked_columns[:_MAX_LISTED_COLUMNS]
    table = read_query_table(take_rows(input_data.X, row_indices), schema)
    texts_by_column = [
        context.read_column(column).format_values(table.read_column(column)) for column in columns
    ]
    has_labels = input_data.row_labels is not None
    labels = (
        np.asarray(input_data.row_labels, dtype=object)[row_indices] if has_labels else row_indices
    )

    def format_targets(targets: NDArray[Any]) -> list[str]:
        values = targets[listed].tolist()
        return [format_value(value if classes is None else classes[value]) for value in values]

    rows = map(
        MispredictedRow,
        map(str, labels),
        format_targets(evaluation.y_true),
        format_targets(evaluation.y_pred),
        scores[listed],
        zip(*texts_by_column, strict=True),
    )
    return {
        "rows": list(rows),
        "columns": [context.column_names[column] for column in columns],
        "has_labels": has_labels,
        "tied_count": int(np.sum(scores[omitted] == scores[listed[-1]])),
    }
