"""Trains the forest of `fit` and `report`."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone

import bosky
from bosky._cli import display
from bosky._cli.datasets import (
    LabeledDataset,
    TrainingDataset,
    read_test_dataset,
    read_training_dataset,
)
from bosky._cli.io.header import Header
from bosky._cli.messages import Notes, UsageError, format_count, quote
from bosky._cli.settings import STDIN, ColumnRoles, FileOptions, TrainingOptions
from bosky._data import read_query_table
from bosky._evaluation import Evaluation, evaluate
from bosky._model import Model

_LATEST_FRACTION = 0.2
_MIN_LATEST_ROWS = 5
# Above this many rows, the fit on the earlier ones has fewer trees, to limit its cost.
_MAX_FULL_REFIT_ROWS = 20_000
_REFIT_TREE_DIVISOR = 10
_MIN_REFIT_TREES = 5


@dataclass(frozen=True)
class TrainingResult:
    forest: Any
    model: Model
    dataset: TrainingDataset
    test: LabeledDataset | None
    notes: Notes

    @property
    def fit_arguments(self) -> tuple[Any, ...]:
        return self.dataset.X, self.dataset.y, self.dataset.weights, self.dataset.groups

    @property
    def test_arguments(self) -> dict[str, Any]:
        return {} if self.test is None else {"X_test": self.test.X, "y_test": self.test.y}


def train_forest(
    data: str,
    test: str | None,
    roles: ColumnRoles,
    training: TrainingOptions,
    options: FileOptions,
    jobs: int | None,
    progress: bool | None,
    as_json: bool,
) -> TrainingResult:
    if data == test == STDIN:
        raise UsageError("DATA and --test cannot both be standard input.")
    notes = Notes()
    dataset = read_training_dataset(data, roles, options, notes)
    shows_progress = sys.stderr.isatty() if progress is None else progress
    forest = _make_estimator(dataset, training).set_params(n_jobs=jobs, verbose=int(shows_progress))
    if not as_json:
        _print_dataset(dataset)

    arguments = dataset.X, dataset.y, dataset.weights, dataset.groups
    if training.tune:
        forest = bosky.tune(forest, *arguments, progress=shows_progress)
        if not as_json:
            display.print_line()
            display.print_line(
                f"Tuned: --max-features {forest.max_features} "
                f"--min-samples-leaf {forest.min_samples_leaf}"
            )
    else:
        forest.fit(*arguments)
    if forest.monotonic_cst is not None and dataset.task == "classification":
        _note_constrained_class(forest, dataset, notes)
    model = Model(dataset.record.attach(forest.model_._core), jobs)
    test_dataset = None
    if test is not None:
        # The row numbers of --skip-row refer to the training file.
        options = replace(options, skip_rows=None)
        test_dataset, _ = read_test_dataset(
            model, test, roles.target, roles.weights, options, notes
        )
    return TrainingResult(forest, model, dataset, test_dataset, notes)


def score_latest_rows(result: TrainingResult) -> tuple[str, Evaluation] | None:
    """Score the latest rows with a forest fitted on the earlier ones, if there is a date column.

    Returns that column's name too. The out-of-bag score is optimistic where the target drifts.
    """
    dataset = result.dataset
    indices = [index for index, column in enumerate(dataset.columns) if column["kind"] == "date"]
    if not indices:
        return None
    table = read_query_table(dataset.X, result.forest.model_._core.schema)
    # The column that is closest to sorted is the most likely to be the time of the observation.
    times = {index: table.read_column(index) for index in indices}
    index = max(indices, key=lambda i: abs(np.nansum(np.sign(np.diff(times[i])))))
    cutoff = np.nanquantile(times[index], 1 - _LATEST_FRACTION, method="higher")
    weights = np.ones(len(dataset.y)) if dataset.weights is None else dataset.weights
    is_earlier = (times[index] < cutoff) & (weights > 0)
    is_latest = (times[index] >= cutoff) & (weights > 0)
    if min(is_earlier.sum(), is_latest.sum()) < _MIN_LATEST_ROWS:
        return None

    def select_rows(mask: Any) -> list[Any]:
        def apply_mask(values: Any) -> Any:
            return values[mask] if isinstance(values, np.ndarray) else values.filter(pa.array(mask))

        X = {name: apply_mask(column) for name, column in dataset.X.items()}
        others = dataset.y, dataset.weights, dataset.groups
        return [X, *(None if values is None else apply_mask(values) for values in others)]

    tree_count = result.model.n_trees
    if len(dataset.y) > _MAX_FULL_REFIT_ROWS:
        tree_count = min(tree_count, max(tree_count // _REFIT_TREE_DIVISOR, _MIN_REFIT_TREES))
    forest = clone(result.forest).set_params(n_estimators=tree_count, oob_score=False, verbose=0)
    name = dataset.columns[index]["name"]
    try:
        forest.fit(*select_rows(is_earlier))
    except ValueError as error:  # An option such as --max-samples may be invalid for fewer rows.
        result.notes.add(f"The latest rows by {quote(name)} were not scored: {error}")
        return None
    return name, evaluate(forest, *select_rows(is_latest)[:3])


def _make_estimator(dataset: TrainingDataset, training: TrainingOptions) -> Any:
    is_classifier = dataset.task == "classification"
    forest = bosky.RandomForestClassifier() if is_classifier else bosky.RandomForestRegressor()
    for name in training.parameters.keys() - forest.get_params().keys():
        raise UsageError(f"--{name.replace('_', '-')} does not apply to {dataset.task}.")
    # The out-of-bag pass also calibrates the model for `predict --interval`.
    parameters = {"oob_score": True, "random_state": 0} | training.parameters
    if training.increasing or training.decreasing:
        header = Header("The forest", list(dataset.X))
        increasing = set(header.resolve_option(training.increasing))
        decreasing = set(header.resolve_option(training.decreasing))
        for index in increasing & decreasing:
            raise UsageError(
                f"{quote(header.names[index])} is in both --increasing and --decreasing."
            )
        indices = range(len(header.names))
        parameters["monotonic_cst"] = [(i in increasing) - (i in decreasing) for i in indices]
    return forest.set_params(**parameters)


def _note_constrained_class(forest: Any, dataset: TrainingDataset, notes: Notes) -> None:
    classes = forest.classes_.tolist()
    if isinstance(dataset.y, pa.ChunkedArray):
        classes = [label for label in dataset.y.chunk(0).dictionary.to_pylist() if label in classes]
    notes.add(
        f"--increasing and --decreasing constrain the probability of {quote(str(classes[-1]))}. "
        f"For that of {quote(str(classes[0]))}, swap the two options."
    )


def _print_dataset(dataset: TrainingDataset) -> None:
    target = quote(str(dataset.record.target))
    display.print_line(f"Task: {dataset.task} of {target} ({dataset.task_reason})")
    unlabeled = ""
    if dataset.unlabeled_count:
        unlabeled = f"; left out {format_count(dataset.unlabeled_count, 'row')} with no target"
    display.print_line(
        f"Data: {format_count(len(dataset.y), 'row')}, "
        f"{format_count(len(dataset.columns), 'column')}{unlabeled}"
    )
    display.print_columns(dataset.columns)
