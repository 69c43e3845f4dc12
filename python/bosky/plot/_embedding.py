"""Scatter plot of a proximity embedding."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bosky._data.scalars import is_missing
from bosky.plot._axes import Axes, get_or_create_axes
from bosky.plot._labels import escape_mathtext

# The length of matplotlib's default colour cycle.
_COLOUR_COUNT = 10
_MARKERS = "o^s"
_MAX_LEGEND_CLASSES = _COLOUR_COUNT * len(_MARKERS)
# More points than this are rasterized, to limit the size of a vector file.
_MAX_VECTOR_POINTS = 5_000


def embedding(coordinates: ArrayLike, y: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Plot the result of `bosky.proximity.embed`, coloured by each row's class or value in `y`.

    Three coordinates give a 3D plot, unless `ax` is 2D, which shows the first two. Classes other
    than the 30 most frequent are grey.
    """
    points = np.asarray(coordinates, dtype=float)
    if points.ndim != 2 or points.shape[1] not in (2, 3) or not len(points):
        raise ValueError(
            f"coordinates must have at least one row and 2 or 3 columns, got shape {points.shape}."
        )
    values = None if y is None else np.asarray(y)
    if values is not None and values.shape != (len(points),):
        raise ValueError(f"y has shape {values.shape}, but coordinates has {len(points)} points.")
    axes: Any = ax if ax is not None else _create_axes(points.shape[1])
    points = points[:, : 3 if axes.name == "3d" else 2]
    style = {
        "s": float(np.clip(8_000 / len(points), 3, 30)),
        "alpha": 0.7,
        "linewidths": 0,
        "rasterized": len(points) > _MAX_VECTOR_POINTS,
    }
    if values is None:
        axes.scatter(*points.T, **style)
    elif _is_continuous(values):
        axes.figure.colorbar(axes.scatter(*points.T, c=values, **style), ax=axes)
    else:
        _draw_classes(axes, points, values, style)
    axes.set(**{f"{'xyz'[axis]}label": f"Coordinate {axis + 1}" for axis in range(points.shape[1])})
    return axes  # type: ignore[no-any-return]


def _create_axes(dimension_count: int) -> Axes:
    axes_2d = get_or_create_axes(None, height=4.8)
    if dimension_count == 2:
        return axes_2d
    figure = axes_2d.figure
    axes_2d.remove()
    axes_3d: Axes = figure.add_subplot(projection="3d")
    return axes_3d


def _is_continuous(values: NDArray[Any]) -> bool:
    """Return whether `values` are numeric and have too many distinct values for a legend."""
    max_distinct = _COLOUR_COUNT if values.dtype.kind == "f" else _MAX_LEGEND_CLASSES
    return values.dtype.kind in "fiu" and len(np.unique(values)) > max_distinct


def _draw_classes(axes: Any, points: Any, values: NDArray[Any], style: dict[str, Any]) -> None:
    if values.dtype == object:
        values = np.array(["missing" if is_missing(value) else str(value) for value in values])
    labels, class_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    legend_classes = np.sort(np.argsort(-counts, kind="stable")[:_MAX_LEGEND_CLASSES])
    handles, names = [], [escape_mathtext(label) for label in labels[legend_classes]]
    for legend_index, class_index in enumerate(legend_classes):
        marker_index, colour_index = divmod(legend_index, _COLOUR_COUNT)
        class_style = {"color": f"C{colour_index}", "marker": _MARKERS[marker_index]}
        class_points = points[class_indices == class_index]
        handles.append(axes.scatter(*class_points.T, **class_style, **style))
    if len(legend_classes) < len(labels):
        other_points = points[~np.isin(class_indices, legend_classes)]
        handles.append(axes.scatter(*other_points.T, color="0.75", zorder=0, **style))
        names.append(f"{len(labels) - len(legend_classes)} others")
    axes.legend(
        handles,
        names,
        loc="upper left",
        bbox_to_anchor=(1.1 if axes.name == "3d" else 1, 1),
        frameon=False,
        fontsize="small",
        markerscale=(30 / style["s"]) ** 0.5,
        ncols=1 + len(names) // 21,
    )
