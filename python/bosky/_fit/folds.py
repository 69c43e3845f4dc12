"""Folds for nested validation: each row is scored with the result of a search that excluded it."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._fit.dataset import Dataset

# Only the search excludes a fold's rows. The scored forests train on all rows, so 3 folds suffice.
_FOLD_COUNT = 3
# With fewer rows or groups than this, a search that excludes one fold has no out-of-bag rows.
_MIN_UNIT_COUNT = 2 * _FOLD_COUNT


class Fold(NamedTuple):
    """The rows of a fold, and the input of a search in which they have weight 0."""

    row_indices: NDArray[np.uint32]
    search_set: _core.TrainingSet
    search_params: dict[str, Any]


def split_folds(dataset: Dataset, params: dict[str, Any]) -> Iterator[Fold]:
    """Partition `dataset` for a search with `params`. Too few rows or groups give no folds."""
    fold_indices = _assign_folds(dataset, params["random_state"] % 2**64)
    if fold_indices is None:
        return
    if isinstance(max_samples := params.get("max_samples"), Integral):
        max_samples = max(int(max_samples) * (_FOLD_COUNT - 1) // _FOLD_COUNT, 1)
        params = params | {"max_samples": max_samples}
    weights = 1.0 if dataset.sample_weight is None else dataset.sample_weight
    for fold_index in range(_FOLD_COUNT):
        is_in_fold = fold_indices == fold_index
        search_weights = np.where(is_in_fold, 0.0, weights)
        subset = Dataset.from_parts(dataset.table, dataset.targets, search_weights, dataset.groups)
        yield Fold(np.flatnonzero(is_in_fold).astype(np.uint32), subset.training_set, params)


def _assign_folds(dataset: Dataset, seed: int) -> NDArray[np.intp] | None:
    """Return each row's fold index. Folds contain whole groups, or else are stratified by class."""
    units = np.arange(dataset.table.row_count) if dataset.groups is None else dataset.groups
    has_weight = np.bincount(units, dataset.sample_weight) > 0
    if np.count_nonzero(has_weight) < _MIN_UNIT_COUNT:
        return None
    sort_keys: list[NDArray[Any]] = [np.random.default_rng(seed).permutation(len(has_weight))]
    if dataset.groups is None and dataset.targets.classes is not None:
        sort_keys.append(np.asarray(dataset.targets.values)[:, 0])
    ranks = np.argsort(np.lexsort([*sort_keys, ~has_weight]))
    return ranks[units] % _FOLD_COUNT
