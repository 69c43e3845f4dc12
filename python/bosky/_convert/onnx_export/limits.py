"""Rejects a model whose graph could not be serialized or loaded, before building the graph."""

from __future__ import annotations

from bosky import _core

#: onnxruntime loads a tree recursively, with up to 1 KB of stack for each level of depth.
MAX_DEPTH = 5_000
#: Protocol Buffers cannot serialize a larger message.
MAX_BYTES = 2**31 - 1
#: An upper bound for one split and one leaf: two float64, four varints, four flags and their tags.
BYTES_PER_SPLIT = 50


def check_depth(model: _core.Model) -> None:
    if model.max_depth > MAX_DEPTH:
        raise ValueError(
            f"A tree has depth {model.max_depth:,}, and the limit for ONNX is {MAX_DEPTH:,}: "
            "onnxruntime overflows its stack on much deeper trees. Fit with max_depth."
        )


def count_level_bytes(model: _core.Model) -> int:
    """Return an upper bound on the bytes for level keys and each tree's level positions."""
    per_tree_columns = dict(_core.get_level_positions(model, 0))
    return sum(
        len(spec["levels"]) * 8 * (model.tree_count if column in per_tree_columns else 1)
        + sum(16 + 6 * len(str(level).encode()) for level in spec["levels"])
        for column, spec in model.schema.encoded_columns.items()
        if spec["kind"] == "category"
    )


def check_size(level_bytes: int, split_count: int) -> None:
    if level_bytes + split_count * BYTES_PER_SPLIT > MAX_BYTES:
        raise ValueError(
            f"The graph would exceed ONNX's limit of 2 GiB: it needs {level_bytes:,} bytes for "
            f"levels, and {BYTES_PER_SPLIT} bytes for each of at least {split_count:,} splits. "
            "Fit fewer or smaller trees, or use fewer levels."
        )
