"""Conversion of the core's encoded values and output indices to the user's values and names."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._data.targets import FloatArray
from bosky._data.time_units import get_time_dtype

_MEASURE_BY_TASK = {"classification": "Probability", "isolation": "Mean path length"}


def decode_column(column_spec: dict[str, Any] | None, encoded: FloatArray) -> NDArray[Any]:
    """Convert encoded values to the column's levels, integers or times (in UTC if zoned).

    `column_spec` is the column's entry in `Schema.encoded_columns`, or None for a numeric column.
    """
    if column_spec is None:
        return encoded
    is_missing = np.isnan(encoded)
    codes = np.where(is_missing, 0, encoded).round()
    if column_spec["kind"] == "category":
        levels = np.array([*column_spec["levels"], None], dtype=object)
        return levels[np.where(is_missing, -1, codes.astype(np.intp))]
    values = np.array([int(offset) + column_spec["origin"] for offset in codes], dtype=object)
    if column_spec["kind"] != "integer":
        values = values.astype(np.int64).view(get_time_dtype(column_spec))
    values[is_missing] = None
    return values


def get_output_names(model: _core.Model) -> list[Any] | None:
    """Return a name for each value of a row's prediction, or None for one numeric output."""
    match model.classes:
        case None:
            outputs = range(model.output_count)
            return [f"output {output}" for output in outputs] if len(outputs) > 1 else None
        case [labels]:
            return labels
        case labels_by_output:
            return [
                f"output {output}: {label}"
                for output, labels in enumerate(labels_by_output)
                for label in labels
            ]


def get_measure_name(model: _core.Model) -> str:
    """Return the name of the quantity that `model` predicts, for use as an axis label."""
    default = "Prediction" if _core.get_default_quantiles(model) is None else "Predicted mean"
    return _MEASURE_BY_TASK.get(model.task, default)
