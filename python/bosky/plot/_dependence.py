"""Partial dependence plots: a curve for one column, and a heat map for two."""

from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from numpy.typing import NDArray

from bosky._data.scalars import is_missing
from bosky.inspection import PartialDependence
from bosky.plot._axes import Axes, get_or_create_axes
from bosky.plot._labels import escape_mathtext, format_axis_label, format_value, get_output_index

# These limits keep a plot legible.
_MAX_INDIVIDUAL_CURVES = 200
_MAX_OUTPUT_LINES = 10
_MAX_TICKS = 45

# The units of a duration axis, longest first.
_DURATION_UNITS = {
    "days": np.timedelta64(1, "D"),
    "hours": np.timedelta64(1, "h"),
    "minutes": np.timedelta64(1, "m"),
    "seconds": np.timedelta64(1, "s"),
}


def partial_dependence(
    result: PartialDependence, ax: Axes | None = None, *, output: Any = None
) -> Axes:
    """Plot the partial dependence, with a sample of the individual curves if `result` has them.

    Parameters
    ----------
    result : PartialDependence
        The result of `bosky.inspection.partial_dependence`.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.
    output : class, name or index, optional
        By default the second of two classes. With more classes or outputs, a plot of the average
        for one column shows the ten with the largest range, and any other plot shows the top one.
    """
    ax = get_or_create_axes(ax)
    names = result.output_names or [None]
    average = result.average if result.output_names else result.average[..., np.newaxis]
    outputs = _select_outputs(result, output)
    label = format_axis_label(result.measure, names[outputs[0]] if len(outputs) == 1 else None)
    x, x_order = _configure_axis(result, 0, ax.xaxis)

    if len(result.columns) == 2:
        y, y_order = _configure_axis(result, 1, ax.yaxis)
        values = average[np.ix_(x_order, y_order)][..., outputs[0]].T
        mesh = ax.pcolormesh(_compute_bin_edges(x), _compute_bin_edges(y), values, rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label=label)
        return ax

    if result.individual is not None:
        step = -(-len(result.individual) // _MAX_INDIVIDUAL_CURVES)
        curves = result.individual[::step].reshape(-1, *average.shape)[:, x_order, outputs[0]]
        segments = [np.column_stack([x, curve]) for curve in curves]
        ax.add_collection(LineCollection(segments, color="0.45", alpha=0.2, linewidth=0.6))
    # A discrete axis gets markers, because there are no values between its ticks.
    style = "o" if _is_discrete_axis(result, 0) or len(x) == 1 else "-"
    lines = [ax.plot(x, average[x_order, index], style, linewidth=2)[0] for index in outputs]
    if len(outputs) > 1:
        labels = [format_value(names[index]) for index in outputs]
        ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    ax.set_ylabel(label)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _select_outputs(result: PartialDependence, output: Any) -> list[int]:
    if not (names := result.output_names):
        return [0]
    if output is not None:
        return [get_output_index(names, output)]
    if len(names) == 2 and result.measure == "Probability":
        return [1]
    max_count = _MAX_OUTPUT_LINES if len(result.columns) == 1 and result.individual is None else 1
    ranges = np.ptp(result.average.reshape(-1, len(names)), axis=0)
    return sorted(np.argsort(-ranges, kind="stable")[:max_count].tolist())


def _is_discrete_axis(result: PartialDependence, axis_index: int) -> bool:
    """Return whether the grid has levels, a missing value, or steps below float precision."""
    grid = result.grid[axis_index]
    if result.is_categorical[axis_index] or any(map(is_missing, grid)):
        return True
    if grid.dtype.kind == "M":
        return bool(np.ptp(grid) < np.timedelta64(1, "s"))
    return grid.dtype == object and np.ptp(grid) < np.abs(grid).max() * 1e-12


def _configure_axis(
    result: PartialDependence, axis_index: int, axis: Axis
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Set the ticks and label of `axis`. Return the sorted coordinates and their grid indices."""
    grid, label = result.grid[axis_index], escape_mathtext(result.columns[axis_index])
    if _is_discrete_axis(result, axis_index):
        coordinates = np.arange(len(grid), dtype=np.float64)
        step = -(-len(grid) // _MAX_TICKS)
        texts = [format_value(value) for value in grid[::step]]
        axis.set_ticks(coordinates[::step], texts, fontsize="x-small" if len(texts) > 20 else None)
        if axis_index == 0 and len(texts) * max(map(len, texts)) > 60:
            for tick_label in axis.get_ticklabels():
                tick_label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    elif grid.dtype.kind == "M":
        coordinates, locator = date2num(grid), AutoDateLocator()  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif grid.dtype.kind == "m":
        units = (name for name, unit in _DURATION_UNITS.items() if np.abs(grid / unit).max() >= 3)
        unit_name = next(units, "seconds")
        coordinates, label = grid / _DURATION_UNITS[unit_name], f"{label} ({unit_name})"
    else:
        coordinates = grid.astype(np.float64)
    axis.set_label_text(label)
    order = np.argsort(coordinates, kind="stable")
    return coordinates[order], order


def _compute_bin_edges(centres: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute the edges of adjacent bins around the ascending `centres`."""
    half_steps = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    midpoints = centres[:-1] + half_steps[: len(centres) - 1]
    return np.concatenate([[centres[0] - half_steps[0]], midpoints, [centres[-1] + half_steps[-1]]])
