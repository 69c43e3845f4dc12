"""Charts of the benchmark results."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

STYLES = {
    "bosky": {"color": "#1b7837", "marker": "o"},
    "sklearn": {"color": "#e69f00", "marker": "s"},
    "onedal": {"color": "#0072b2", "marker": "D"},
    "snapml": {"color": "#cc79a7", "marker": "^"},
    "snapml-default": {"color": "#cc79a7", "marker": "1"},
    "ydf": {"color": "#d55e00", "marker": "v"},
    "onnxruntime": {"color": "#555555", "marker": "P"},
    "fastforest": {"color": "#56b4e9", "marker": "X"},
    "ranger": {"color": "#000000", "marker": "*"},
}


def draw_ratios(
    cases: Sequence[str], panels: Mapping[str, Mapping[str, Mapping[str, float]]], path: Path
) -> None:
    """Draw each peer's time divided by bosky's, with one panel per phase and one row per case."""
    figure = Figure(figsize=(10, 1.6 + 0.26 * len(cases)), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, peers) in zip(all_axes, panels.items(), strict=True):
        axes.axvline(1, color=STYLES["bosky"]["color"], label="bosky")
        for peer, ratios in peers.items():
            rows = [cases.index(case) for case in ratios]
            axes.plot(ratios.values(), rows, linestyle="", label=peer, **STYLES.get(peer, {}))
        axes.set(title=title, xscale="log", xlabel="time, in multiples of bosky's")
        axes.set_yticks(range(len(cases)), cases)
        axes.set_ylim(len(cases) - 0.5, -0.5)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}x"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    _save_figure(figure, path)


def draw_curves(
    panels: Mapping[str, Mapping[str, Sequence[tuple[float, float]]]], path: Path
) -> None:
    """Draw score against fit time, with one panel per dataset and one line per library."""
    figure = Figure(figsize=(max(10, 1 + 3 * len(panels)), 3.8), layout="constrained")
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, curves) in zip(all_axes, panels.items(), strict=True):
        for library, points in curves.items():
            axes.plot(*zip(*points, strict=True), label=library, **STYLES.get(library, {}))
        axes.set(title=title, xscale="log", xlabel="seconds to fit")
        axes.grid(alpha=0.3)
    all_axes[0].set_ylabel("held-out accuracy or R²")
    _save_figure(figure, path)


def _save_figure(figure: Figure, path: Path) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(
        lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False
    )
    figure.savefig(path, dpi=120)
