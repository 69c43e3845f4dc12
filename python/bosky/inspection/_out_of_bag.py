"""Out-of-bag diagnostics: error by tree count, and tree strength and correlation."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bosky._inputs import Forest, read_training_data
from bosky._model import get_model
from bosky._progress import open_progress_bar
from bosky.inspection._scoring import create_evaluator, resolve_scoring


@dataclass(frozen=True, eq=False)
class OobCurve:
    """Out-of-bag error against the number of trees. `bosky.plot.oob_curve` plots it."""

    n_trees: NDArray[np.intp]
    """The tree counts, from 1 to the size of the forest."""
    error: NDArray[np.float64]
    """The error of the first `n_trees` trees, over the rows that are out of bag for any of them."""
    measure: str
    """The name of the loss in `error`."""


class StrengthCorrelation(NamedTuple):
    """The strength of a forest's trees and the correlation between them (Breiman, 2001)."""

    strength: float
    """The mean margin: the vote fraction of the true class minus the largest vote fraction of any
    other class. For a regressor, the mean R² of one tree."""
    correlation: float
    """The mean correlation between two trees' margins, or between their residuals."""
    bound: float
    """The resulting upper bound on the error rate, or on the mean squared error."""


def oob_curve(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    scoring: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> OobCurve:
    """Compute the out-of-bag error after each tree, in one pass over the rows.

    Parameters
    ----------
    forest : fitted estimator or Model
    X, y, sample_weight, groups
        The training data. Other data raises a ValueError.
    scoring : str, optional
        As in `permutation_importance`. The curve is always a loss, so "accuracy" gives one minus
        accuracy. The default is "accuracy" or "neg_mean_squared_error".
    n_jobs : int, optional
        The number of threads; by default the forest's. It does not affect the result.
    progress : bool, optional
        Whether to show a progress bar; by default only for long runs in a terminal or notebook.

    Examples
    --------
    >>> import bosky
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> forest = bosky.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> curve = oob_curve(forest, X, y)
    >>> first, last = curve.error[[0, -1]].tolist()
    >>> first > last, abs(last - (1 - forest.oob_score_)) < 1e-9
    (True, True)
    """
    model = get_model(forest, n_jobs)
    scoring, loss_name = resolve_scoring(
        scoring, "neg_mean_squared_error" if model.task == "regression" else "accuracy"
    )
    dataset = read_training_data(forest, X, y, sample_weight, groups)
    with open_progress_bar(progress, "oob_curve", dataset.table.row_count, "row") as set_progress:
        errors = create_evaluator(model, dataset).compute_oob_curve(scoring, set_progress)
    return OobCurve(np.arange(1, len(errors) + 1), errors, loss_name)


def strength_correlation(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> StrengthCorrelation:
    """Compute Breiman's out-of-bag estimates of strength and correlation, and his error bound.

    A larger `max_features` increases both strength and correlation, and the bound shows the net
    effect. The parameters are those of `oob_curve`.

    Examples
    --------
    >>> import bosky
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> forest = bosky.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> strength, correlation, bound = strength_correlation(forest, X, y)
    >>> bound > 1 - forest.oob_score_
    True
    """
    dataset = read_training_data(forest, X, y, sample_weight, groups)
    row_count = dataset.table.row_count
    with open_progress_bar(progress, "strength_correlation", row_count, "row") as set_progress:
        evaluator = create_evaluator(get_model(forest, n_jobs), dataset)
        return StrengthCorrelation(*evaluator.compute_strength_correlation(set_progress))
