"""Feature importance measures that are not biased toward columns with many distinct values."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bosky import _core
from bosky._data.names import get_column_names
from bosky._fit import draw_seed
from bosky._inputs import Forest, find_training_data, read_scoring_data, read_training_data
from bosky._model import get_model
from bosky._progress import open_progress_bar
from bosky.inspection._column_groups import (
    ColumnGroups,
    describe_column_groups,
    parse_column_groups,
)
from bosky.inspection._scoring import create_evaluator, resolve_scoring

_MAX_PRINTED_ENTRIES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Importances:
    """The importance of each column or group of columns. `bosky.plot.importances` plots it.

    Entries are in column order, and `importances["age"]` looks one up by name.
    """

    names: list[str]
    """The name of each entry's column or group."""
    columns: list[tuple[int, ...]]
    """The indices of each entry's columns."""
    values: NDArray[np.float64]
    """Each entry's importance."""
    measure: str
    """A description of the quantity in `values`."""
    standard_errors: NDArray[np.float64] | None = None
    """The standard error of each value over samples of rows, with the forest held fixed."""
    baseline: float | None = None
    """The loss with no column permuted."""
    classes: NDArray[Any] | None = None
    """With `per_class=True`, the class labels."""
    class_values: NDArray[np.float64] | None = None
    """The importances within the rows of each class, of shape (n_entries, n_classes)."""
    class_standard_errors: NDArray[np.float64] | None = None
    """The standard errors of `class_values`."""

    @property
    def order(self) -> NDArray[np.intp]:
        """The entry indices, sorted by decreasing importance."""
        return np.argsort(-self.values, kind="stable")

    def __getitem__(self, name: str) -> float:
        if name not in self.names:
            raise KeyError(name)
        return float(self.values[self.names.index(name)])

    def __repr__(self) -> str:
        entries, errors = self.order[:_MAX_PRINTED_ENTRIES], self.standard_errors
        name_width = max(len(self.names[entry]) for entry in entries)
        # All values get the decimals that show four significant digits of the largest.
        magnitude = abs(self.values).max() or 1
        number_format = (
            f"z.{max(3 - math.floor(math.log10(magnitude)), 0)}f"
            if 1e-6 < magnitude < 1e9
            else ".3e"
        )
        lines = [
            f"  {self.names[entry]:<{name_width}}  {format(self.values[entry], number_format):>10}"
            + ("" if errors is None else f" ± {errors[entry]:{number_format}}")
            for entry in entries
        ]
        if len(self.names) > len(entries):
            lines.append(f"  and {len(self.names) - len(entries):,} more")
        return "\n".join([f"Importances: {self.measure}", *lines])


def permutation_importance(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    oob: bool | None = None,
    scoring: str | None = None,
    n_repeats: int = 5,
    column_groups: ColumnGroups = None,
    min_correlation: float = 0.7,
    per_class: bool = False,
    random_state: int | np.random.RandomState | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Importances:
    """Compute the increase in loss when each column's values are permuted across the rows.

    Parameters
    ----------
    forest : fitted estimator or Model
    X, y, sample_weight
        Held-out rows, or exactly the training rows.
    groups : array-like of shape (n_rows,), optional
        As in `fit`. Standard errors then treat groups, not rows, as independent.
    oob : bool, optional
        True scores each tree on its out-of-bag rows, as in Breiman (2001). False scores the whole
        forest on every row, as in scikit-learn. The default is True for the training rows, which
        are recognized by the fingerprint in the model, and False for any other rows. With the
        default, training rows in another order or without the fit's weights or groups raise.
    scoring : str, optional
        "accuracy" (the default), "balanced_accuracy", "neg_brier_score" or "neg_log_loss" for a
        classifier; "r2" (the default), "neg_mean_squared_error" or "neg_mean_absolute_error" for a
        regressor.
    n_repeats : int, default=5
        The number of permutations to average.
    column_groups : "correlated", list of lists, or dict of lists, optional
        Columns to permute together, by name or index; a dict names the groups. Strongly correlated
        columns mask each other's importance unless they are grouped, which "correlated" does.
    min_correlation : float, default=0.7
        With "correlated", the minimum association between every two columns of a group.
    per_class : bool, default=False
        Also return the increase in loss within the rows of each class.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the permutations.
    n_jobs : int, optional
        The number of threads; by default the forest's. It does not affect the result.
    progress : bool, optional
        Whether to show a progress bar; by default only for long runs in a terminal or notebook.

    Examples
    --------
    >>> import bosky
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = {"signal": rng.normal(size=500), "noise": rng.normal(size=500)}
    >>> y = X["signal"] > 0
    >>> forest = bosky.RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = permutation_importance(forest, X, y)
    >>> round(result["signal"], 1), round(abs(result["noise"]), 1)
    (0.5, 0.0)
    """
    model = get_model(forest, n_jobs)
    schema = model._core.schema
    scoring, loss_name = resolve_scoring(
        scoring, "r2" if model.task == "regression" else "accuracy"
    )
    read_data = read_training_data if oob else read_scoring_data
    dataset = read_data(forest, X, y, sample_weight, groups)
    if oob is None and (training_data := find_training_data(forest, dataset)) is not None:
        if not _core.has_bags(model._core):
            raise ValueError(
                "X and y are the training rows, and this forest has no out-of-bag rows. Pass "
                "held-out rows, fit with bootstrap=True, or pass oob=False to measure the "
                "training loss."
            )
        dataset, oob = training_data, True
    user_names: dict[int, str] = {}
    if isinstance(column_groups, str) and column_groups == "correlated":
        group_indices = _core.group_correlated_columns(
            model._core, dataset.table, min_correlation, model.n_jobs
        )
    else:
        group_indices, user_names = parse_column_groups(column_groups, schema)
    repeat_count, seed = max(operator.index(n_repeats), 0), draw_seed(random_state) % 2**64
    row_count = dataset.table.row_count
    with open_progress_bar(progress, "permutation_importance", row_count, "row") as set_progress:
        baseline, loss_increases = create_evaluator(model, dataset).compute_permutation_importance(
            bool(oob), scoring, repeat_count, seed, group_indices, per_class, set_progress
        )
    names, columns = describe_column_groups(group_indices, user_names, schema)
    # In both arrays, column 0 covers all rows and the remaining columns one class each.
    values, errors = loss_increases.reshape(-1, len(names), 2).T
    return Importances(
        names,
        columns,
        values[:, 0],
        f"increase in a tree's out-of-bag {loss_name}" if oob else f"increase in {loss_name}",
        errors[:, 0],
        baseline,
        *((model.classes, values[:, 1:], errors[:, 1:]) if per_class else ()),
    )


def unbiased_importance(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Importances:
    """Compute impurity importance with each split's gain evaluated on out-of-bag rows.

    Each value is the fraction of the target's Gini impurity or variance that a tree's splits on the
    column remove. A noise column gets about zero, regardless of its number of distinct values. The
    parameters are those of `oob_curve`.

    Examples
    --------
    >>> import bosky
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = {"signal": rng.integers(2, size=2000), "noise": rng.normal(size=2000)}
    >>> y = X["signal"] ^ (rng.random(2000) < 0.2)
    >>> forest = bosky.RandomForestClassifier(random_state=0).fit(X, y)
    >>> signal, noise = forest.feature_importances_
    >>> bool(noise > signal)
    True
    >>> result = unbiased_importance(forest, X, y)
    >>> abs(result["noise"]) < result["signal"] / 5
    True
    """
    model = get_model(forest, n_jobs)
    dataset = read_training_data(forest, X, y, sample_weight, groups)
    with open_progress_bar(progress, "unbiased_importance", model.n_trees, "tree") as set_progress:
        fractions = create_evaluator(model, dataset).compute_unbiased_importance(set_progress)
    impurity_name = "Gini impurity" if model.task == "classification" else "variance"
    return Importances(
        get_column_names(model._core.schema),
        [(column,) for column in range(len(fractions))],
        fractions,
        f"relative out-of-bag decrease in {impurity_name}",
    )
