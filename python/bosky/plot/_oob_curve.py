"""Line plot of the out-of-bag error."""

from matplotlib.ticker import MaxNLocator

from bosky.inspection import OobCurve
from bosky.plot._axes import Axes, get_or_create_axes
from bosky.plot._labels import escape_mathtext


def oob_curve(result: OobCurve, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """Plot the out-of-bag error against the number of trees.

    Parameters
    ----------
    result : OobCurve
        The result of `bosky.inspection.oob_curve`.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure. Reuse them to compare forests.
    label : str, optional
        The curve's label in the legend.
    """
    ax = get_or_create_axes(ax)
    marker = "o" if len(result.error) == 1 else None
    ax.plot(result.n_trees, result.error, marker=marker, label=label and escape_mathtext(label))
    ax.set(xlabel="trees", ylabel=f"out-of-bag {result.measure}")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.grid(color="0.92")
    ax.spines[["top", "right"]].set_visible(False)
    if label is not None:
        ax.legend(frameon=False)
    return ax
