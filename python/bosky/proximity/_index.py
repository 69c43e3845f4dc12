"""Construction of the core's proximity index, which lists the rows in each leaf."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from bosky import _core
from bosky._data import read_query_table, restore_levels
from bosky._data.targets import (
    CodeArray,
    encode_labels,
    read_groups,
    read_target_columns,
    read_weights,
)
from bosky._inputs import Forest, read_training_data
from bosky._model import get_model

ProximityKind = Literal["all", "oob", "gap"]

# Model files store these labels, which identify an unsupervised forest.
_UNSUPERVISED_CLASSES = [["real row", "shuffled row"]]


def build_proximity_index(
    forest: Forest,
    X: Any,
    y: Any = None,
    *,
    kind: ProximityKind = "all",
    exact: bool = False,
    classes: CodeArray | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> _core.Proximity:
    """Index the rows of `X` by leaf. `y`, `sample_weight` and `groups` only reproduce the bags."""
    model = get_model(forest, n_jobs)
    table = read_query_table(X, restore_levels(X, model._core.schema, sample_weight))
    if kind == "all":
        training_set = _core.TrainingSet(table)
    elif is_unsupervised(forest):
        seed = _core.get_runs(model._core)[0][0]
        training_set = build_unsupervised_training_set(table, seed, model.n_jobs)
    elif _core.has_class_weights(model._core) or getattr(forest, "class_weight", None):
        training_set = read_training_data(forest, X, y, sample_weight, groups).training_set
    else:
        training_set = _core.TrainingSet(
            table,
            weights=read_weights(sample_weight, table.row_count),
            groups=read_groups(groups, table.row_count),
        )
    return _core.Proximity(
        model._core,
        training_set,
        kind=kind,
        row_count=table.row_count,
        exact=exact,
        classes=classes,
        n_jobs=model.n_jobs,
    )


def build_unsupervised_training_set(
    table: _core.Table, seed: int, n_jobs: int | None
) -> _core.TrainingSet:
    """Label the rows of `table` as class 0, and append a column-wise shuffled copy as class 1."""
    class_codes = np.repeat(np.array([[0], [1]], np.uint32), table.row_count, axis=0)
    extended_table = _core.append_shuffled_copy(table, seed, n_jobs)
    return _core.TrainingSet(extended_table, class_codes, _UNSUPERVISED_CLASSES)


def is_unsupervised(forest: Forest) -> bool:
    """Return whether `forest` is an `UnsupervisedForest` or the model of one."""
    return get_model(forest)._core.classes == _UNSUPERVISED_CLASSES


def encode_classes(y: Any, function_name: str) -> tuple[CodeArray, NDArray[Any]]:
    """Return each row's index into the sorted labels of `y`, and those labels."""
    columns = read_target_columns(y, function_name, warn_on_column=False)
    if columns.shape[1] != 1:
        raise ValueError(
            f"{function_name} takes one label for each row, but y has {columns.shape[1]} columns."
        )
    targets = encode_labels(columns, None)
    return np.asarray(targets.values).ravel(), (targets.classes or [])[0]


def compute_sparse_matrix(
    index: _core.Proximity, k: int | None, new_rows: _core.Table | None = None
) -> csr_array:
    """Compute the `k` largest proximities of each row, or all nonzero ones if `k` is None."""
    values, columns, row_offsets = index.compute_matrix(k, new_rows)
    # scipy converts both index arrays to the wider of their dtypes, which would copy `columns`.
    index_dtype = np.int32 if len(values) <= np.iinfo(np.int32).max else np.int64
    shape = (len(row_offsets) - 1, index.row_count)
    return csr_array((values, columns, row_offsets.astype(index_dtype)), shape=shape)
