"""Formatting of split conditions with the original column names, levels and times."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bosky import _core
from bosky._data.names import get_column_names

_MAX_LISTED_LEVELS = 4

ReachableLevels = Mapping[int, Sequence[int]]
"""The level indices that can reach a node, for each categorical column split on above it."""


class SplitFormatter:
    """Formats the split conditions of one tree."""

    def __init__(self, model: _core.Model, tree_index: int) -> None:
        self._column_names = get_column_names(model.schema)
        self._column_specs = model.schema.encoded_columns
        self._level_positions = dict(_core.get_level_positions(model, tree_index))

    def format_split(
        self, column: int, threshold: float, reachable: ReachableLevels
    ) -> tuple[str, ReachableLevels, ReachableLevels]:
        """Return the condition for the left child, and the levels that can reach each child."""
        name, column_spec = self._column_names[column], self._column_specs.get(column)
        if math.isinf(threshold):
            return f"{name} is present", reachable, reachable
        if column not in self._level_positions:
            return f"{name} ≤ {_format_threshold(threshold, column_spec)}", reachable, reachable
        positions, levels = self._level_positions[column], self._column_specs[column]["levels"]
        node_levels = reachable.get(column, range(len(levels)))
        left = [level for level in node_levels if positions[level] <= threshold]
        right = [level for level in node_levels if positions[level] > threshold]
        operator, listed = ("is", left) if 0 < len(left) <= len(right) else ("is not", right)
        condition = f"{name} {operator} {_format_levels([levels[level] for level in listed])}"
        return condition, {**reachable, column: left}, {**reachable, column: right}


def _format_threshold(threshold: float, column_spec: Mapping[str, Any] | None) -> str:
    match column_spec:
        case None:
            # A threshold that is exact in float32 gets its shortest float32 representation.
            with np.errstate(over="ignore"):
                rounded = np.float32(threshold)
            is_float32 = float(rounded) == threshold and abs(threshold) < 1e7
            return str(rounded).removesuffix(".0") if is_float32 else f"{threshold:.15g}"
        case {"kind": "category", "levels": levels}:
            return str(levels[math.floor(threshold)])
    integer_value = column_spec["origin"] + math.floor(threshold)
    match column_spec["kind"]:
        case "timestamp":
            zone = "UTC" if column_spec["zoned"] else "naive"
            timestamp = np.datetime64(integer_value, column_spec["unit"])
            return str(np.datetime_as_string(timestamp, "auto", zone)).replace("T", " ")  # type: ignore[call-overload]
        case "duration":
            duration = np.timedelta64(integer_value, column_spec["unit"])
            is_subsecond = abs(duration) < np.timedelta64(1, "s")
            return str(duration if is_subsecond else duration.astype("m8[us]").item())
    return str(integer_value)


def _format_levels(levels: Sequence[Any]) -> str:
    names = [str(level) for level in levels[:_MAX_LISTED_LEVELS]]
    if len(levels) > len(names):
        names[-1] = f"{len(levels) - len(names) + 1:,} others"
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
