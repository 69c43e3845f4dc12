"""Diagram of one decision tree."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from bosky import _core
from bosky._data.labels import split_by_output
from bosky._inputs import Forest
from bosky._model import get_model
from bosky.plot._axes import Axes, get_or_create_axes
from bosky.plot._labels import escape_mathtext, wrap_text
from bosky.plot._splits import ReachableLevels, SplitFormatter

# A diagram with more terminal boxes is illegible.
_MAX_TERMINAL_BOXES = 256
_MAX_LISTED_OUTPUTS = 3
_LINE_WIDTH = 24
_FONT_SIZE = 9
# The size of a box with its margins at `_FONT_SIZE`, in inches.
_BOX_WIDTH, _BOX_HEIGHT = 1.45, 1.5
_EDGE_LABEL_STYLE: dict[str, Any] = {
    "color": "0.3",
    "ha": "center",
    "va": "center",
    "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 1},
}


@dataclass
class _NodeBox:
    node: int
    depth: int
    reachable_levels: ReachableLevels = field(default_factory=dict)
    condition: str = ""
    children: list["_NodeBox"] = field(default_factory=list)
    x: float = 0.0


def tree(
    forest: Forest, index: int = 0, ax: Axes | None = None, *, max_depth: int | None = 3
) -> Axes:
    """Plot the top nodes of one tree, with the original column names, levels, numbers and times.

    Each box shows the node's split condition, number of distinct in-bag rows, and prediction.

    Parameters
    ----------
    forest : fitted estimator or Model
    index : int, default=0
        The index of the tree.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure that is sized to fit the tree.
    max_depth : int or None, default=3
        The maximum depth to draw. None draws the whole tree.
    """
    model = get_model(forest)._core
    if not -model.tree_count <= index < model.tree_count:
        raise ValueError(f"index={index} is out of range for {model.tree_count} trees.")
    index %= model.tree_count
    nodes, values = _core.export_tree_arrays(model, index), _core.compute_node_values(model, index)
    boxes = _compute_layout(nodes, SplitFormatter(model, index), max_depth)
    grid_width = max(box.x for box in boxes) + 1
    grid_height = max(box.depth for box in boxes) + 1
    required_size = (_BOX_WIDTH * grid_width + 0.6, _BOX_HEIGHT * grid_height)
    font_size = _FONT_SIZE * (1.0 if ax is None else _compute_font_scale(ax, required_size))
    ax = get_or_create_axes(ax, *required_size)
    predictions = _format_predictions(model, values[[box.node for box in boxes]])
    for box, (prediction_lines, colour) in zip(boxes, predictions, strict=True):
        _draw_edges(ax, box, nodes, font_size)
        text = _format_box_text(box, nodes, prediction_lines)
        frame = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": "0.4"}
        ax.text(box.x, box.depth, text, size=font_size, ha="center", va="center", bbox=frame)
    ax.set(xlim=(-0.6, grid_width - 0.4), ylim=(grid_height - 0.55, -0.45), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    if len(boxes) > 1:
        ax.set_xlabel("A missing value follows the solid line.", size=font_size, color="0.3")
    return ax


def _compute_layout(
    nodes: dict[str, NDArray[Any]], formatter: SplitFormatter, max_depth: int | None
) -> list[_NodeBox]:
    """Return the boxes in preorder. Terminal boxes are 1 apart; parents are centred above them."""
    boxes, stack, terminal_count = [], [_NodeBox(0, 0)], 0
    while stack:
        boxes.append(box := stack.pop())
        children = [int(nodes[side][box.node]) for side in ("children_left", "children_right")]
        if children[0] < 0 or (max_depth is not None and box.depth >= max_depth):
            box.x, terminal_count = terminal_count, terminal_count + 1
        else:
            column, threshold = int(nodes["feature"][box.node]), float(nodes["threshold"][box.node])
            box.condition, *child_levels = formatter.format_split(
                column, threshold, box.reachable_levels
            )
            box.children = [
                _NodeBox(node, box.depth + 1, levels)
                for node, levels in zip(children, child_levels, strict=True)
            ]
            stack += reversed(box.children)
        if terminal_count + len(stack) > _MAX_TERMINAL_BOXES:
            raise ValueError(
                f"With max_depth={max_depth}, the diagram has more than {_MAX_TERMINAL_BOXES} "
                "leaves. Lower max_depth."
            )
    for box in reversed(boxes):
        if box.children:
            box.x = (box.children[0].x + box.children[1].x) / 2
    return boxes


def _draw_edges(ax: Axes, box: _NodeBox, nodes: dict[str, NDArray[Any]], font_size: float) -> None:
    """Draw the edges from `box` to its children. The edge that missing values follow is solid."""
    for child, label, is_left in zip(box.children, ("yes", "no"), (1, 0), strict=False):
        style = "-" if nodes["missing_go_to_left"][box.node] == is_left else (0, (4, 2))
        xs, ys = [box.x, child.x, child.x], [box.depth, box.depth, child.depth]
        ax.plot(xs, ys, linestyle=style, color="0.45", linewidth=1)
        ax.text(child.x, box.depth + 0.52, label, size=font_size, **_EDGE_LABEL_STYLE)


def _format_box_text(
    box: _NodeBox, nodes: dict[str, NDArray[Any]], prediction_lines: list[str]
) -> str:
    row_count = nodes["n_node_samples"][box.node]
    lines = [box.condition, f"{row_count:,} row{'s' * int(row_count != 1)}", *prediction_lines]
    is_truncated = not box.children and nodes["children_left"][box.node] >= 0
    if is_truncated:
        lines.append("…")
    width = _LINE_WIDTH if box.children else _LINE_WIDTH * 3 // 4
    return escape_mathtext("\n".join(wrap_text(line, width, max_lines=4) for line in lines if line))


def _format_predictions(
    model: _core.Model, values: NDArray[np.float64]
) -> list[tuple[list[str], Any]]:
    """For each node, return one line of text per output and a colour for the first output."""
    if model.classes is not None:
        by_output = split_by_output(values, model.classes)
        texts = [
            [f"{labels[row.argmax()]}: {row.max():.0%}" for row in probabilities]
            for labels, probabilities in zip(
                model.classes[:_MAX_LISTED_OUTPUTS], by_output, strict=False
            )
        ]
        uniform_probability = 1 / max(by_output[0].shape[1], 2)
        hues = colormaps["tab10"](by_output[0].argmax(axis=1) % 10)[:, :3]
        saturations = (by_output[0].max(axis=1) - uniform_probability) / (1 - uniform_probability)
    elif model.task == "regression":
        texts = [
            [f"→ {_format_number(value)}" for value in output_values]
            for output_values in values.T[:_MAX_LISTED_OUTPUTS]
        ]
        hues = np.array([to_rgb("tab:blue")])
        saturations = (values[:, 0] - values[:, 0].min()) / (np.ptp(values[:, 0]) or 1)
    else:
        return [([], "white")] * len(values)
    # The colours are light enough for black text, and opaque so that they hide the edges.
    colours = 1 - 0.55 * saturations.clip(0, 1)[:, np.newaxis] * (1 - hues)
    return [(lines, tuple(colour)) for *lines, colour in zip(*texts, colours, strict=True)]


def _format_number(value: float) -> str:
    """Format `value` with four significant digits, or with all digits of a longer integer part."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _compute_font_scale(ax: Axes, required_size: tuple[float, float]) -> float:
    """Compute the factor, at most 1, that fits a diagram of `required_size` inches into `ax`."""
    available_size = np.divide(ax.get_window_extent().size, ax.figure.dpi)
    return float(min(1, *(available_size / required_size)))
