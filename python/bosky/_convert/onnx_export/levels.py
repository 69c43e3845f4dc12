"""Adds the nodes that match a categorical input with the model's levels."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky._convert.onnx_export.graph import INT64, ML_DOMAIN, GraphBuilder, to_tensor
from bosky._data.scalars import MAX_EXACT_INTEGER


def get_level_dtype(spec: dict[str, Any]) -> type:
    """Return the input dtype that represents every level of a column, or raise ValueError."""
    levels = spec["levels"]
    if all(isinstance(level, str) for level in levels) and not spec.get("numeric"):
        return object
    if any(isinstance(level, str) for level in levels):
        raise ValueError("its levels mix numbers and strings")
    if all(isinstance(level, float) or abs(level) <= MAX_EXACT_INTEGER for level in levels):
        return np.float64
    if all(isinstance(level, int) and INT64.min <= level <= INT64.max for level in levels):
        return np.int64
    raise ValueError("its levels fit neither float64 nor int64")


def look_up_levels(
    graph: GraphBuilder, values: str, spec: dict[str, Any], table: NDArray[Any]
) -> str:
    """Return the row of `table` for each value's level, or NaN if the value matches no level."""
    levels = spec["levels"]
    dtype, unknown_index = get_level_dtype(spec), len(levels)
    exact_indices = {level: index for index, level in enumerate(levels)}
    indices = _add_label_encoder(graph, values, exact_indices, dtype, unknown_index)
    if dtype is object and (folded_indices := _index_folded_levels(levels)):
        fallback = _add_label_encoder(
            graph, _fold_strings(graph, values), folded_indices, dtype, unknown_index
        )
        is_unknown = graph.add_node("Equal", indices, unknown_index)
        indices = graph.add_node("Where", is_unknown, fallback, indices)
    return graph.add_node("Gather", np.vstack([table, np.full(table.shape[1], np.nan)]), indices)


def _add_label_encoder(
    graph: GraphBuilder, values: str, indices: dict[Any, int], dtype: type, default: int
) -> str:
    # LabelEncoder requires at least one key.
    indices = indices or {"" if dtype is object else 0: default}
    return graph.add_node(
        "LabelEncoder",
        values,
        domain=ML_DOMAIN,
        keys_tensor=to_tensor(list(indices), dtype),
        values_tensor=to_tensor(list(indices.values()), np.int64),
        default_tensor=to_tensor([default], np.int64),
    )


def _fold_strings(graph: GraphBuilder, strings: str) -> str:
    """Remove each string's outer spaces, and convert its ASCII letters to lower case."""
    # The extra element keeps both operators' shapes nonzero in an empty or all-blank batch.
    padded = graph.add_node("Concat", np.array(["_"], dtype=object), strings, axis=0)
    stripped = graph.add_node("StringSplit", padded, output_count=2, maxsplit=0)
    # "C" is the only locale that is installed on every platform.
    lowered = graph.add_node(
        "StringNormalizer",
        graph.add_node("Squeeze", stripped, [1]),
        case_change_action="LOWER",
        locale="C",
    )
    return graph.add_node("Slice", lowered, [1], [INT64.max])


def _index_folded_levels(levels: list[str]) -> dict[str, int]:
    """Map the `_fold_strings` result for each common capitalization of a level to its index.

    Levels that differ only in case or outer spaces are ambiguous, and are omitted.
    """
    stripped_levels = [level.strip() for level in levels]
    counts = Counter(level.casefold() for level in stripped_levels)
    return {
        # bytes.lower changes only ASCII letters.
        variant.encode().lower().decode(): index
        for index, level in enumerate(stripped_levels)
        if counts[level.casefold()] == 1
        for variant in (level, level.lower(), level.upper(), level.title(), level.capitalize())
    }
