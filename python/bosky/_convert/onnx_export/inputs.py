"""Declares the graph's inputs, and encodes them as the float64 values that trees compare."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from bosky import _core
from bosky._convert.onnx_export.graph import INT64, GraphBuilder
from bosky._convert.onnx_export.levels import get_level_dtype, look_up_levels
from bosky._data.names import get_column_names
from bosky._data.time_units import NANOSECONDS_PER_UNIT


class FeatureMatrix(NamedTuple):
    """A float64 tensor in which tree `t` reads column `c` at `offsets[c] + t * is_per_tree[c]`."""

    tensor_name: str
    offsets: NDArray[np.intp]
    is_per_tree: NDArray[np.bool_]


def add_inputs(graph: GraphBuilder, model: _core.Model) -> FeatureMatrix:
    """Declare one matrix input if every column is numeric, and otherwise an input per column."""
    schema = model.schema
    is_per_tree = np.zeros(len(schema), dtype=bool)
    if not (specs := schema.encoded_columns):
        matrix = graph.add_input("X", np.float64, [len(schema)])
        matrix = _replace_missing_codes(graph, matrix, schema.missing_codes, np.nan)
        return FeatureMatrix(matrix, np.arange(len(schema)), is_per_tree)

    inputs = [
        _add_column_input(graph, name, specs.get(column))
        for column, name in enumerate(get_column_names(schema))
    ]
    positions = [dict(_core.get_level_positions(model, tree)) for tree in range(model.tree_count)]
    blocks = []
    for column, values in enumerate(inputs):
        spec = specs.get(column)
        if spec is None or spec["kind"] != "category":
            encoded = _encode_numbers(graph, values, spec, schema.missing_codes)
            blocks.append(graph.add_node("Unsqueeze", encoded, [1]))
            continue
        ranks: NDArray[Any]
        if column in positions[0]:
            # Each tree has its own level order, so each needs its own copy of the column.
            is_per_tree[column] = True
            ranks = np.stack([tree_positions[column] for tree_positions in positions], axis=1)
        else:
            ranks = np.arange(len(spec["levels"]))[:, None]
        blocks.append(look_up_levels(graph, values, spec, ranks))
    widths = np.where(is_per_tree, model.tree_count, 1)
    matrix = graph.add_node("Concat", *blocks, axis=1)
    return FeatureMatrix(matrix, np.cumsum(widths) - widths, is_per_tree)


def _add_column_input(graph: GraphBuilder, name: str, spec: dict[str, Any] | None) -> str:
    if spec is None:
        return graph.add_input(name, np.float64, doc="NaN is missing.")
    try:
        if spec["kind"] == "category":
            dtype = get_level_dtype(spec)
            return graph.add_input(name, dtype, doc="An unknown level is missing.")
        if not INT64.min < spec["origin"] * _get_input_scale(spec) <= INT64.max:
            raise ValueError("its values do not fit in int64")
    except ValueError as error:
        raise ValueError(f"column {name!r} cannot be an ONNX input: {error}") from None
    unit_doc = {None: "", "ns": "In nanoseconds. "}.get(spec.get("unit"), "In microseconds. ")
    return graph.add_input(name, np.int64, doc=f"{unit_doc}The least int64 is missing.")


def _encode_numbers(
    graph: GraphBuilder, values: str, spec: dict[str, Any] | None, missing_codes: Sequence[float]
) -> str:
    """Encode a number, integer or time input as float64, with NaN for missing values."""
    if spec is None:
        return _replace_missing_codes(graph, values, missing_codes, np.nan)
    if spec["kind"] == "integer":
        codes = [int(code) for code in missing_codes if code.is_integer() and abs(code) < 2**63]
        values = _replace_missing_codes(graph, values, codes, INT64.min)
    return _subtract_origin(graph, values, spec)


def _replace_missing_codes(
    graph: GraphBuilder, values: str, codes: Sequence[float], replacement: float
) -> str:
    for code in codes:
        values = graph.add_node("Where", graph.add_node("Equal", values, code), replacement, values)
    return values


def _get_input_scale(spec: dict[str, Any]) -> int:
    """Return the input units per model unit. Time inputs are in microseconds, or else in "ns"."""
    if spec.get("unit") in (None, "ns"):
        return 1
    return NANOSECONDS_PER_UNIT[spec["unit"]] // NANOSECONDS_PER_UNIT["us"]


def _subtract_origin(graph: GraphBuilder, values: str, spec: dict[str, Any]) -> str:
    """Encode int64 `values` as float64 offsets from the column's origin, in the model's unit."""
    scale = _get_input_scale(spec)
    origin = spec["origin"] * scale
    # Clipping first prevents integer overflow in the subtraction.
    bounds = max(INT64.min, INT64.min + origin), min(INT64.max, INT64.max + origin)
    offsets = graph.add_node("Sub", graph.add_node("Clip", values, *bounds), origin)
    floats = graph.add_node("Cast", offsets, to=onnx.TensorProto.DOUBLE)
    encoded = graph.add_node("Div", floats, float(scale))
    return graph.add_node("Where", graph.add_node("Equal", values, INT64.min), np.nan, encoded)
