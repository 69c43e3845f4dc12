"""The report's charts, rendered as SVG data URLs that load no file and run no script."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from bosky._data.targets import FloatArray
from bosky._evaluation import Evaluation
from bosky.plot._labels import escape_mathtext

_COLOURS = "2a7f62 d9822b 3b6fb6 b8455c 7d5ba6 8a6d4b d47fb8 6b7580 a3a329 35a7b8"
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": "0.6",
    "axes.prop_cycle": cycler(color=[f"#{code}" for code in _COLOURS.split()]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    # Text is not converted to paths, so the browser's fonts cover every writing system.
    "svg.fonttype": "none",
    "svg.hashsalt": "bosky",
}
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# The density plot has this many bins on each axis, so its size is independent of the row count.
_DENSITY_BIN_COUNT = 60


class Chart(NamedTuple):
    data_url: str
    alt_text: str


class CalibrationCurve(NamedTuple):
    """The mean predicted probability and the observed frequency in each probability bin."""

    kind: str
    predicted: FloatArray
    observed: FloatArray


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply the report's matplotlib style in place of the user's settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def create_axes(width: float = 4.8, height: float = 3.4) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot()


def set_percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(lambda fraction, _index: f"{round(fraction * 100, 6) + 0:g}%")


def render_chart(ax: Axes, alt_text: str) -> Chart:
    figure, buffer = ax.get_figure(root=True), io.StringIO()
    assert figure is not None
    empty_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(buffer, format="svg", dpi=160, metadata=empty_metadata)
    svg = _INVALID_XML_CHARACTERS.sub(" ", buffer.getvalue()).encode(errors="replace")
    return Chart(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", alt_text)


def plot_calibration(curves: Sequence[CalibrationCurve], event: str) -> Chart:
    ax = create_axes()
    ax.plot([0, 1], [0, 1], "--", color="0.6", linewidth=1, label="perfect")
    for curve in curves:
        ax.plot(curve.predicted, curve.observed, "o", label=curve.kind)
    ax.set(xlabel=f"predicted probability of {escape_mathtext(event)}", ylabel="observed frequency")
    set_percent_ticks(ax.xaxis)
    set_percent_ticks(ax.yaxis)
    ax.legend()
    return render_chart(ax, f"The predicted probability of {event} against its observed frequency")


def plot_predictions(evaluation: Evaluation, target_name: str) -> Chart:
    ax, y_pred = create_axes(), evaluation.y_pred
    counts, x_edges, y_edges = np.histogram2d(y_pred, evaluation.y_true, _DENSITY_BIN_COUNT)
    ax.imshow(
        np.ma.masked_equal(counts.T, 0),
        cmap=LinearSegmentedColormap.from_list("density", ["#8fc7b2", "#0f3d2d"], 8),
        extent=(x_edges[0], x_edges[-1], y_edges[0], y_edges[-1]),
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    ax.use_sticky_edges = False
    ax.locator_params("x", nbins=6)
    limits = [y_pred.min(), y_pred.max()]
    ax.plot(limits, limits, "--", color="0.25", linewidth=1)
    ax.set_xlabel(f"predicted ({evaluation.kind})")
    ax.set_ylabel(f"true value of {escape_mathtext(target_name)}")
    return render_chart(ax, f"True against predicted values, {evaluation.kind}")


def plot_residuals(evaluation: Evaluation) -> Chart:
    ax, errors = create_axes(), evaluation.y_pred - evaluation.y_true
    # Outliers are clipped into the outer bins; otherwise the other errors would share one bin.
    limit = np.quantile(np.abs(errors), 0.99) or 1.0
    bin_count = 2 * int(np.clip(np.sqrt(evaluation.n_rows) / 2, 3, 20)) + 1
    fractions = evaluation.weights / evaluation.weights.sum()
    clipped = errors.clip(-limit, limit)
    ax.hist(clipped, bin_count, range=(-limit, limit), weights=fractions, rwidth=0.9)
    ax.locator_params("x", nbins=5)
    ax.axvline(0, color="0.25", linestyle="--", linewidth=1)
    ax.set(xlabel=f"← too low | too high → ({evaluation.kind})", ylabel="fraction of rows")
    set_percent_ticks(ax.yaxis)
    return render_chart(ax, f"The distribution of the errors, {evaluation.kind}")
