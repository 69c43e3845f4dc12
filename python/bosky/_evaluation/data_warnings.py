"""Detection of target leakage, duplicate rows, train-test overlap and identifier columns."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bosky import _core
from bosky._data import read_query_table, read_table_with_all_levels
from bosky._data.names import get_column_names
from bosky._data.rows import sample_row_indices
from bosky._data.targets import FloatArray
from bosky._estimators.forest import RandomForestClassifier, RandomForestRegressor
from bosky._evaluation.scoring import evaluate_oob
from bosky._fit import Dataset
from bosky._inputs import Forest, read_scoring_data
from bosky._model import Model, get_model

# With fewer rows, the checks would often trigger by chance.
_MIN_ROW_COUNT = 30
# An id column has at least this fraction of distinct values.
_MIN_DISTINCT_FRACTION = 0.95
ID_NAME_PATTERN = re.compile(r"(?i:(^|[\W_])(id|key|index|no|nr|number)$|^id[\W_])|[a-z]I[dD]$")
# This many leading rows are checked first, which rules out most columns as ids.
_ID_PRECHECK_ROWS = 200
# A column is a leak if by itself it removes over this fraction of the baseline's squared error.
_MIN_LEAK_SKILL = 0.95
_LEAK_CANDIDATE_COUNT = 3
_MAX_LEAK_CHECK_ROWS = 10_000
# Duplicates and overlap are reported if they are at least this fraction of the rows.
_MIN_DUPLICATE_FRACTION = 0.1


class DataWarning(NamedTuple):
    """A probable problem in the training or test data."""

    kind: Literal["id", "leak", "duplicates", "overlap"]
    columns: tuple[str, ...]
    message: str

    @property
    def inflates_score(self) -> bool:
        """Whether the problem can make a score optimistic."""
        return self.kind != "id"


def find_data_warnings(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
) -> list[DataWarning]:
    """Check the training rows of `forest` for problems, and `X_test` for overlap with them."""
    model, dataset = get_model(forest), read_scoring_data(forest, X, y, sample_weight, groups)
    # The model's schema would read identifiers as missing values.
    table = read_table_with_all_levels(X, dataset.table.schema)
    hashes = _hash_rows(table, dataset)
    warnings = [*_find_leaks(model, dataset, hashes), *_find_duplicates(dataset, hashes)]
    if X_test is not None:
        test_data = read_scoring_data(forest, X_test, y_test)
        test_hashes = _hash_rows(read_query_table(X_test, table.schema), test_data)
        warnings += _find_overlap(hashes, test_hashes)
    return [*warnings, *_find_id_columns(table)]


def _hash_rows(table: _core.Table, dataset: Dataset) -> NDArray[np.uint64]:
    """Hash each row's values in `table` together with its target in `dataset`."""
    targets = np.asarray(dataset.targets.values)[:, 0] + 0.0
    return np.asarray(table.compute_row_hashes() ^ targets.view(np.uint64))


def _count_distinct(values: NDArray[Any]) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + (len(values) > 0)


def _find_duplicates(dataset: Dataset, hashes: NDArray[np.uint64]) -> Iterator[DataWarning]:
    distinct_count, unit_count = _count_distinct(hashes), len(hashes)
    if dataset.groups is not None:
        # Duplicates within a group enter a bag together, so they do not bias the score.
        unit_count = _count_distinct(hashes + dataset.groups)
    duplicate_count = unit_count - distinct_count
    # With few distinct rows, repeats only mean that the columns have few possible values.
    if distinct_count >= _MIN_ROW_COUNT and duplicate_count >= _MIN_DUPLICATE_FRACTION * unit_count:
        yield DataWarning(
            "duplicates",
            (),
            f"{duplicate_count:,} of the {len(hashes):,} rows repeat an earlier row exactly. If "
            "they are duplicates, and not separate observations with equal values, the out-of-bag "
            "score is optimistic: an out-of-bag row often has a duplicate in the bag. Remove the "
            "duplicates, or train with groups.",
        )


def _find_overlap(
    training_hashes: NDArray[np.uint64], test_hashes: NDArray[np.uint64]
) -> Iterator[DataWarning]:
    overlap_count = int(np.isin(test_hashes, training_hashes).sum())
    if (
        overlap_count >= _MIN_DUPLICATE_FRACTION * len(test_hashes)
        and _count_distinct(training_hashes) >= _MIN_ROW_COUNT
    ):
        yield DataWarning(
            "overlap",
            (),
            f"{overlap_count:,} of the {len(test_hashes):,} held-out rows are also among the "
            "training rows. If they are the same observations, the held-out score is optimistic.",
        )


def _find_id_columns(table: _core.Table) -> Iterator[DataWarning]:
    if table.is_sparse:
        return
    schema = table.schema
    for column, (name, kind) in enumerate(zip(get_column_names(schema), schema.kinds, strict=True)):
        passes_precheck = _has_mostly_distinct_integers(
            table.read_column(column, _ID_PRECHECK_ROWS)
        )
        if passes_precheck and is_row_id(name, kind, table.read_column(column)):
            yield DataWarning(
                "id",
                (name,),
                f"{name!r} looks like an id: nearly every row has a distinct value. It does not "
                "generalize to new rows, and can cause overfitting. Drop the column.",
            )


def is_row_id(name: str, kind: str, values: FloatArray) -> bool:
    """Return whether a column with this name, kind and encoded values identifies single rows."""
    if kind in ("timestamp", "duration") or not _has_mostly_distinct_integers(values):
        return False
    # Quantities such as prices can also be distinct, but they are not nearly consecutive.
    is_consecutive = np.nanmax(values) - np.nanmin(values) < 2 * len(values)
    return bool(is_consecutive or ID_NAME_PATTERN.search(name))


def _has_mostly_distinct_integers(values: FloatArray) -> bool:
    """Return whether `values` are integers or level indices that rarely repeat."""
    values = values[~np.isnan(values)]
    return (
        len(values) >= _MIN_ROW_COUNT
        and bool(np.all(values == np.floor(values)))
        and _count_distinct(values) >= _MIN_DISTINCT_FRACTION * len(values)
    )


def _find_leaks(
    model: Model, dataset: Dataset, hashes: NDArray[np.uint64]
) -> Iterator[DataWarning]:
    """Fit a small forest on each of the most important columns, and check its out-of-bag score."""
    row_count = dataset.table.row_count
    if row_count < _MIN_ROW_COUNT or model.n_columns == 1:
        return
    row_indices = sample_row_indices(row_count, _MAX_LEAK_CHECK_ROWS)
    y = np.asarray(dataset.targets.values)[row_indices, 0]
    # Duplicates are grouped, because any column predicts a row whose duplicate is in the bag.
    all_groups = hashes if dataset.groups is None else dataset.groups
    groups: NDArray[Any] | None = all_groups[row_indices]
    if _count_distinct(np.asarray(groups)) < _MIN_ROW_COUNT:
        groups = None
    is_classifier = model.task == "classification"
    estimator_class = RandomForestClassifier if is_classifier else RandomForestRegressor
    names = get_column_names(dataset.table.schema)
    importances = _core.compute_impurity_importances(model._core, model.n_jobs)
    for column in np.argsort(-importances, kind="stable")[:_LEAK_CANDIDATE_COUNT].tolist():
        X = dataset.table.read_column(column)[row_indices, np.newaxis]
        forest = estimator_class(20, random_state=0, n_jobs=model.n_jobs).fit(X, y, groups=groups)
        evaluation = evaluate_oob(forest, X, y, groups=groups)
        metrics = {metric.key: metric for metric in evaluation.metrics}
        if is_classifier:
            is_leak = metrics["brier"].value < (1 - _MIN_LEAK_SKILL) * metrics["brier"].baseline
        else:
            is_leak = metrics["r2"].value > _MIN_LEAK_SKILL
        if is_leak:
            yield DataWarning(
                "leak",
                (names[column],),
                f"{names[column]!r} alone predicts the target almost perfectly. If it is derived "
                "from the target, or unavailable at prediction time, it is a leak and every score "
                "is optimistic. Drop the column.",
            )
