"""Detects splits that a tool which rounds its input to float32 would evaluate differently."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky import _core

#: The largest fraction of training rows that rounding one column may send to another leaf.
MAX_REROUTED_FRACTION = 0.005
#: Above this magnitude, float32 cannot represent every integer.
_MAX_EXACT_FLOAT32_INTEGER = 2**24

TreeArrays = dict[str, NDArray[Any]]


def check_float32_safe(trees: Sequence[TreeArrays], schema: _core.Schema, advice: str) -> None:
    """Raise ValueError for a column in which rounding would reroute too many training rows."""
    fractions: defaultdict[int, float] = defaultdict(float)
    ranges = _compute_threshold_ranges(trees, len(schema))
    for tree in trees:
        for column, fraction in zip(*_estimate_rerouted_fractions(tree, ranges), strict=True):
            fractions[column] += fraction / len(trees)
    for column, fraction in fractions.items():
        if fraction > MAX_REROUTED_FRACTION:
            name = schema.names[column] if schema.names else column
            raise ValueError(
                f"The values of column {name!r} are too close together for float32: rounding them "
                "would send rows to other leaves. Subtract an offset from the column before "
                f"fitting, or {advice}."
            )


def _compute_threshold_ranges(trees: Sequence[TreeArrays], column_count: int) -> NDArray[Any]:
    """Return each column's maximum finite threshold minus its minimum."""
    minima, maxima = np.full(column_count, np.inf), np.full(column_count, -np.inf)
    for tree in trees:
        is_split = (tree["feature"] >= 0) & np.isfinite(tree["threshold"])
        np.minimum.at(minima, tree["feature"][is_split], tree["threshold"][is_split])
        np.maximum.at(maxima, tree["feature"][is_split], tree["threshold"][is_split])
    with np.errstate(over="ignore"):
        return np.asarray(maxima - minima)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def _estimate_rerouted_fractions(
    tree: TreeArrays, ranges: NDArray[Any]
) -> tuple[list[int], list[float]]:
    """Return the column of each affected split, and the fraction of all rows that it reroutes.

    The trainer stores a float32 threshold wherever the adjacent values are far enough apart, so
    only the other thresholds are affected. Rounding moves such a threshold to the midpoint of the
    float32 values around it. The model stores no rows, so the values in the child on that side are
    assumed to be uniform up to the bound that its ancestors set:

        fraction = child rows / all rows * min(1, |midpoint - threshold| / child's extent)
    """
    rounded = tree["threshold"].astype(np.float32)
    nodes = np.flatnonzero((tree["feature"] >= 0) & (rounded != tree["threshold"]))
    columns, thresholds, nearest = tree["feature"][nodes], tree["threshold"][nodes], rounded[nodes]
    direction = np.where(nearest < thresholds, np.inf, -np.inf).astype(np.float32)
    shifts = (nearest.astype(float) + np.nextafter(nearest, direction)) / 2 - thresholds
    children = np.where(shifts > 0, tree["children_right"][nodes], tree["children_left"][nodes])
    extents = _compute_extents(tree, nodes, np.sign(shifts))
    # An unbounded child counts only where the threshold itself suggests dense values: it is so
    # large that integers collide, or it is much closer to a float32 than to the midpoint.
    is_dense = np.abs(thresholds) >= _MAX_EXACT_FLOAT32_INTEGER
    is_dense |= np.abs(thresholds - nearest) < np.abs(shifts) / 512
    extents = np.where(np.isinf(extents) & is_dense, ranges[columns], extents)
    # fmin ignores the NaN of a threshold beyond the range of float32.
    rates = np.where(shifts == 0, 0, np.fmin(1, np.abs(shifts) / extents))
    row_counts = tree["n_node_samples"]
    return columns.tolist(), (rates * row_counts[children] / row_counts[0]).tolist()


def _compute_extents(tree: TreeArrays, nodes: NDArray[np.intp], signs: NDArray[Any]) -> Any:
    """Return the distance from each node's threshold to the nearest ancestor's on the same column.

    Only ancestors in the direction of `signs` count. The distance is infinite if there is none.
    """
    splits = np.flatnonzero(tree["feature"] >= 0)
    parents = np.zeros(len(tree["feature"]), dtype=np.intp)
    parents[tree["children_left"][splits]] = parents[tree["children_right"][splits]] = splits
    extents, ancestors = np.full(len(nodes), np.inf), nodes
    while ancestors.any():
        ancestors = parents[ancestors]
        distances = signs * (tree["threshold"][ancestors] - tree["threshold"][nodes])
        is_bound = (tree["feature"][ancestors] == tree["feature"][nodes]) & (distances > 0)
        extents = np.minimum(extents, np.where(is_bound, distances, np.inf))
    return extents
