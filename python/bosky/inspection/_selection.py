"""Feature selection by backward elimination."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier

from bosky import _core
from bosky._data.names import get_column_names
from bosky._fit import BaggedForest, FitJob, clone_and_create_job, split_folds
from bosky._progress import open_progress_bar
from bosky.inspection._scoring import resolve_scoring


@dataclass(frozen=True, eq=False)
class Selection:
    """The columns that `select_features` selected, and the error at each elimination step."""

    names: list[str]
    """The names of the selected columns, by decreasing importance."""
    columns: NDArray[np.intp]
    """The indices of the selected columns, in the order of `names`."""
    ranking: NDArray[np.intp]
    """The indices of all columns, by decreasing importance."""
    sizes: NDArray[np.intp]
    """The number of leading columns of `ranking` that each step kept, in decreasing order."""
    errors: NDArray[np.float64]
    """The estimated error of each size on new rows: each row is scored out of bag, on columns that
    were ranked without it. NaN with fewer than six rows or groups."""
    standard_errors: NDArray[np.float64]
    """The standard errors of `errors`."""
    measure: str
    """The name of the loss in `errors`."""


def select_features(
    forest: BaggedForest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    scoring: str | None = None,
    step: float = 0.2,
    tolerance: float = 0.25,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Select columns by backward elimination (Díaz-Uriarte and Alvarez de Andrés, 2006).

    The columns are ranked once by permutation importance, and forests are fitted on decreasing
    numbers of them. The out-of-bag errors of those forests select the size, and are not reported:
    the reported `errors` repeat the ranking without each third of the rows, and score that third.

    Parameters
    ----------
    forest : estimator
        Supplies the parameters of the forests. It need not be fitted, and is not modified.
    X, y, sample_weight, groups
        As in `fit`.
    scoring : str, optional
        As in `permutation_importance`; by default the Brier score or the mean squared error.
    step : float, default=0.2
        The fraction of the columns that each step drops. The last 20 are dropped one at a time.
    tolerance : float, default=0.25
        Select the fewest columns whose error is within this many standard errors of the minimum.
        The paper's value of 1 selects fewer, by dropping informative but nearly redundant columns.
    n_jobs : int, optional
        The number of threads; by default the forest's. It does not affect the result.
    progress : bool, optional
        Whether to show a progress bar; by default only for long runs in a terminal or notebook.

    Examples
    --------
    >>> import bosky
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 8))
    >>> y = X[:, 2] + X[:, 5]
    >>> sorted(select_features(bosky.RandomForestRegressor(random_state=0), X, y).names)
    ['x2', 'x5']
    """
    template, job = clone_and_create_job(forest, X, y, sample_weight, groups)
    if n_jobs is not None:
        template.n_jobs = n_jobs
    return run_backward_elimination(template, job, scoring, step, tolerance, progress)


def run_backward_elimination(
    forest: BaggedForest,
    job: FitJob,
    scoring: str | None,
    step: float,
    tolerance: float,
    progress: bool | None,
) -> Selection:
    """Run `select_features` on the validated data and parameters of `job`."""
    scoring, loss_name = resolve_scoring(
        scoring, "neg_brier_score" if is_classifier(forest) else "neg_mean_squared_error"
    )
    dataset, n_jobs = job.dataset, forest.n_jobs
    sizes = _core.compute_elimination_sizes(dataset.table.column_count, step)
    with open_progress_bar(progress, "select_features", len(sizes), "step") as set_progress:
        folds = [
            (fold.row_indices, _core.rank_columns(fold.search_set, fold.search_params, n_jobs))
            for fold in split_folds(dataset, job.params)
        ]
        ranked_columns, errors, selected_count = _core.select_features(
            dataset.training_set, job.params, scoring, step, tolerance, folds, n_jobs, set_progress
        )
    ranking, names = ranked_columns.astype(np.intp), get_column_names(dataset.table.schema)
    return Selection(
        names=[names[column] for column in ranking[:selected_count]],
        columns=ranking[:selected_count],
        ranking=ranking,
        sizes=np.array(sizes),
        errors=errors[:, 0],
        standard_errors=errors[:, 1],
        measure=loss_name,
    )
