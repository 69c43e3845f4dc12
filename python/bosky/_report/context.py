"""The state shared by the report's sections: the forest, its data, and cached results."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bosky import _core
from bosky._caching import cached_property
from bosky._data import read_query_table, read_table_with_all_levels
from bosky._data.names import get_column_names
from bosky._data.rows import sample_row_indices, take_rows
from bosky._evaluation import DataWarning, Evaluation, evaluate, evaluate_oob, find_data_warnings
from bosky._evaluation.scoring import has_biased_oob_score
from bosky._inputs import Forest, read_scoring_data
from bosky._model import Model, get_model
from bosky._report.disclosure import ColumnValues
from bosky.inspection import Importances, permutation_importance

# `n_repeats` is chosen from 1 to 5 so that about this many rows are permuted in total.
_TOTAL_PERMUTED_ROWS = 20_000
# Correlated columns are grouped on a sample of at most this many rows.
_MAX_CORRELATION_ROWS = 10_000
_MIN_CORRELATION = 0.7


class InputData(NamedTuple):
    """Training or test rows in the user's own container types."""

    X: Any
    y: Any
    sample_weight: ArrayLike | None = None
    groups: ArrayLike | None = None
    row_labels: ArrayLike | None = None

    @property
    def fit_arguments(self) -> tuple[Any, Any, ArrayLike | None, ArrayLike | None]:
        return self.X, self.y, self.sample_weight, self.groups


class ReportContext:
    """The inputs of a report, and the results that several sections use.

    `evaluations[0]` is out of bag if the forest has bags, and otherwise on the held-out rows.
    `primary_input` holds its rows.
    """

    def __init__(
        self,
        forest: Forest,
        training_input: InputData,
        test_input: InputData | None,
        target_name: str | None,
    ) -> None:
        self.forest, self.training_input, self.test_input = forest, training_input, test_input
        self.model: Model = get_model(forest)
        self.column_names = get_column_names(self.model._core.schema)
        self.target_name = target_name or str(
            getattr(training_input.y, "name", None) or "the target"
        )
        # With held-out rows, a biased out-of-bag score is omitted; without them, it is an error.
        omits_oob_score = test_input is not None and has_biased_oob_score(forest)
        self.has_bags = _core.has_bags(self.model._core) and not omits_oob_score
        self.evaluations: list[Evaluation] = []
        if self.has_bags:
            self.evaluations.append(evaluate_oob(forest, *training_input.fit_arguments))
        if test_input is not None:
            if (evaluation := evaluate(forest, *test_input.fit_arguments)).kind == "held-out":
                self.evaluations.append(evaluation)
            else:
                # The test rows are the training rows, which are already scored out of bag.
                self.test_input = None
        if not self.evaluations:
            raise ValueError(
                "This forest has no out-of-bag rows, so a score on its training rows would be "
                "optimistic. Pass held-out rows, or fit it with bootstrap=True on a table in "
                "memory."
            )
        self.training_data = read_scoring_data(forest, *training_input.fit_arguments)
        self.primary_input = training_input if self.has_bags or test_input is None else test_input
        row_count, row_labels = self.training_data.table.row_count, training_input.row_labels
        if row_labels is not None and np.shape(row_labels) != (row_count,):
            raise ValueError(
                f"row_labels must have one label for each of the {row_count} rows, got shape "
                f"{np.shape(row_labels)}."
            )

    @property
    def is_classifier(self) -> bool:
        return self.model.task == "classification"

    @property
    def estimator_repr(self) -> str | None:
        """The estimator's repr on one line, or None for a `Model`, which has no parameters."""
        return None if isinstance(self.forest, Model) else " ".join(repr(self.forest).split())

    @property
    def correlation_row_count(self) -> int:
        return min(self.training_data.table.row_count, _MAX_CORRELATION_ROWS)

    @cached_property
    def importances(self) -> Importances:
        return permutation_importance(
            self.forest,
            *self.primary_input.fit_arguments,
            oob=self.has_bags,
            n_repeats=int(np.clip(_TOTAL_PERMUTED_ROWS // self.evaluations[0].n_rows, 1, 5)),
            column_groups=self._find_correlated_columns(),
            progress=False,
        )

    @cached_property
    def column_groups(self) -> list[list[int]]:
        """The columns of each entry of `importances`, by decreasing impurity importance."""
        impurity_importances = _core.compute_impurity_importances(
            self.model._core, self.model.n_jobs
        )
        return [
            sorted(group, key=lambda column: -impurity_importances[column])
            for group in self.importances.columns
        ]

    @cached_property
    def ranked_columns(self) -> list[int]:
        """The columns by importance: the first of each correlated group, and then the others."""
        groups = [self.column_groups[entry] for entry in self.importances.order]
        return [group[0] for group in groups] + [column for group in groups for column in group[1:]]

    @cached_property
    def full_table(self) -> _core.Table:
        """The training table, including identifiers that the model's schema reads as missing."""
        return read_table_with_all_levels(self.training_input.X, self.model._core.schema)

    def find_warnings(self) -> list[DataWarning]:
        test_input = self.test_input
        X_test, y_test = (None, None) if test_input is None else (test_input.X, test_input.y)
        return find_data_warnings(
            self.forest, *self.training_input.fit_arguments, X_test=X_test, y_test=y_test
        )

    def read_column(self, column: int) -> ColumnValues:
        """Read a column of the training table, with the disclosure rules for its values."""
        return ColumnValues(self.full_table, column, self.training_data.groups)

    def sample_rows(self, max_count: int) -> tuple[NDArray[np.intp], Any]:
        """Return the indices of at most `max_count` training rows, and those rows of X."""
        row_indices = sample_row_indices(self.training_data.table.row_count, max_count)
        return row_indices, take_rows(self.training_input.X, row_indices)

    def _find_correlated_columns(self) -> list[list[int]]:
        core_model = self.model._core
        _, X = self.sample_rows(self.correlation_row_count)
        group_indices = _core.group_correlated_columns(
            core_model, read_query_table(X, core_model.schema), _MIN_CORRELATION, self.model.n_jobs
        )
        multi_column_groups = np.flatnonzero(np.bincount(group_indices) > 1)
        return [np.flatnonzero(group_indices == group).tolist() for group in multi_column_groups]
