"""Waterfall plot of one row's SHAP values."""

from dataclasses import replace
from typing import Any

import numpy as np

from bosky.inspection import Explanation
from bosky.plot._axes import Axes, get_or_create_axes
from bosky.plot._labels import escape_mathtext, format_axis_label, format_value, get_output_index

_POSITIVE_COLOUR, _NEGATIVE_COLOUR = "#d55e00", "#0072b2"


def explanation(
    result: Explanation, ax: Axes | None = None, *, row: int = 0, output: Any = None, top: int = 10
) -> Axes:
    """Plot a waterfall from the base value, at the bottom, to one row's prediction.

    Parameters
    ----------
    result : Explanation
        The result of `bosky.inspection.shap_values`.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.
    row : int, default=0
        The row's index in `result`.
    output : class, name or index, optional
        By default the row's predicted class, or the first output.
    top : int, default=10
        The number of columns that get their own bar. The others are summed in one bar.
    """
    if top < 1:
        raise ValueError(f"top must be at least 1, got {top}.")
    values, base_value, output_name = result.values[row], result.base_value, None
    if names := result.output_names:
        if output is not None:
            index = get_output_index(names, output)
        else:
            is_classifier = result.measure == "Probability"
            index = int(np.argmax(base_value + values.sum(axis=0))) if is_classifier else 0
        values, base_value, output_name = values[:, index], base_value[index], names[index]

    order = np.argsort(-np.abs(values), kind="stable")
    top_columns, other_columns = np.split(order, [top if len(order) > top + 1 else len(order)])
    row_values = replace(result, data=result.data[[row]]).display_data[0]
    labels = [
        f"{escape_mathtext(result.feature_names[column])} = {format_value(row_values[column])}"
        for column in top_columns
    ]
    contributions = list(values[top_columns])
    if len(other_columns):
        labels.append(f"{len(other_columns):,} other columns")
        contributions.append(values[other_columns].sum())
    labels, widths = labels[::-1], np.array(contributions[::-1])
    edges = base_value + np.concatenate([[0], np.cumsum(widths)])

    ax = get_or_create_axes(ax, 7.2, 1.4 + 0.32 * len(widths))
    y = np.arange(len(widths))
    colours = np.where(widths >= 0, _POSITIVE_COLOUR, _NEGATIVE_COLOUR).tolist()
    bars = ax.barh(y, widths, left=edges[:-1], height=0.62, color=colours)
    # This many decimals show three significant digits of the largest contribution.
    decimals = max(0, 2 - int(np.floor(np.log10(np.abs(widths).max() or 1))))
    ax.bar_label(bars, [f"{width:+,.{decimals}f}" for width in widths], padding=3, fontsize="small")
    ax.vlines(edges[1:-1], y[:-1], y[1:], color="0.4", linewidth=0.6, zorder=0)
    for text, value, text_y, bar_y, alignment in [
        ("average", edges[0], -0.7, 0, "top"),
        ("prediction", edges[-1], len(widths) - 0.3, len(widths) - 1, "bottom"),
    ]:
        ax.vlines(value, bar_y, text_y, color="0.2", linewidth=0.8, linestyle=":", zorder=0)
        ax.text(value, text_y, f"{text} {value:,.{decimals}f}", ha="center", va=alignment)
    ax.set_yticks(y, labels)
    ax.set_ylim(-1.6, len(widths) + 0.5)
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    ax.set_xlabel(format_axis_label(result.measure, output_name))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
