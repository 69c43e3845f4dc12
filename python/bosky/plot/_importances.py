"""Bar chart of feature importances."""

from typing import Any

import numpy as np

from bosky.inspection import Importances
from bosky.plot._axes import Axes, get_or_create_axes
from bosky.plot._labels import escape_mathtext, wrap_text

# The half-width of a 95% confidence interval, in standard errors.
_Z_95 = 1.96
_NAME_WIDTH = 36


def importances(
    result: Importances, ax: Axes | None = None, *, top: int = 20, of_class: Any = None
) -> Axes:
    """Plot a bar for each of the `top` entries, with a 95% interval if it has a standard error.

    Parameters
    ----------
    result : Importances
        The result of `permutation_importance` or `unbiased_importance`.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.
    top : int, default=20
        The maximum number of bars.
    of_class : label, optional
        Plot the importances within the rows of this class. It requires `per_class=True`.
    """
    if top < 1:
        raise ValueError(f"top must be at least 1, got {top}.")
    values, errors, measure = result.values, result.standard_errors, result.measure
    if of_class is not None:
        if result.class_values is None or result.class_standard_errors is None:
            raise ValueError(
                f"of_class={of_class!r} requires the result of "
                "permutation_importance(per_class=True)."
            )
        classes = np.asarray(result.classes).tolist()
        if of_class not in classes:
            raise ValueError(f"of_class must be one of {classes}, got {of_class!r}.")
        class_index, measure = classes.index(of_class), f"{measure}, class {of_class}"
        values = result.class_values[:, class_index]
        errors = result.class_standard_errors[:, class_index]
    entries = np.argsort(-values, kind="stable")[:top]
    y = np.arange(len(entries))
    ax = get_or_create_axes(ax, height=1.1 + 0.3 * len(entries))
    ax.barh(
        y,
        values[entries],
        height=0.7,
        xerr=None if errors is None else _Z_95 * errors[entries],
        error_kw={"linewidth": 1, "capsize": 2.5, "ecolor": "0.15"},
    )
    ax.axvline(0, color="0.3", linewidth=0.8)
    names = [wrap_text(result.names[entry], _NAME_WIDTH, max_lines=2) for entry in entries]
    ax.set_yticks(y, [escape_mathtext(name) for name in names])
    ax.set_ylim(len(entries) - 0.4, -0.6)
    notes = [] if errors is None else ["with 95% intervals"]
    notes += [f"top {len(entries)} of {len(values):,}"] if len(entries) < len(values) else []
    ax.set_xlabel(escape_mathtext(measure) + (f"\n({'; '.join(notes)})" if notes else ""))
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax
