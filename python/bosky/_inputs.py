"""Reads the arguments that the inspection and evaluation functions take with a fitted forest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bosky import _core
from bosky._data import read_query_table, restore_levels
from bosky._data.labels import to_model_labels
from bosky._data.names import Names, get_column_names
from bosky._data.rows import align_rows
from bosky._data.targets import (
    CodeArray,
    FloatArray,
    Targets,
    encode_labels,
    read_groups,
    read_target_columns,
    read_weights,
    to_float_array,
)
from bosky._fit import Dataset, Fittable, compute_version_1_weights, get_fit_record
from bosky._model import Model, get_model

Forest = Fittable | Model


def get_column_index(schema: _core.Schema, column: int | str) -> int:
    """Return the non-negative index of `column`, which is a name or an index."""
    if isinstance(column, str):
        names = get_column_names(schema)
        if column not in names:
            raise ValueError(f"The forest has no column named {column!r}.")
        return names.index(column)
    if not isinstance(column, int | np.integer) or isinstance(column, bool):
        raise TypeError(f"A column must be a name or a position; got {column!r}.")
    if not -len(schema) <= column < len(schema):
        raise ValueError(f"Column index {column} is out of range for {len(schema)} columns.")
    return int(column) % len(schema)


def read_scoring_data(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Dataset:
    """Read any rows with the forest's schema and classes, without applying class weights.

    Columns are matched by name. Unseen labels get the class indices after the fitted ones.
    """
    X, y, sample_weight, groups = align_rows(X, y=y, sample_weight=sample_weight, groups=groups)
    model = get_model(forest)._core
    table = read_query_table(X, restore_levels(X, model.schema, sample_weight))
    targets = _read_targets(model, y, get_fit_record(forest).output_names)
    weights = read_weights(sample_weight, table.row_count)
    return Dataset.from_parts(table, targets, weights, read_groups(groups, table.row_count))


def read_training_data(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Dataset:
    """Reconstruct the dataset of the fit, from which the core can regenerate the bags."""
    dataset = read_scoring_data(forest, X, y, sample_weight, groups)
    model = get_model(forest)
    if not _has_fitted_classes(model, dataset):
        raise ValueError("y has classes that the forest was not trained on.")
    weights = compute_version_1_weights(forest, model._core, dataset)
    if weights is None or _core.is_trained_on(model._core, dataset.training_set, model.n_jobs):
        return dataset
    return _replace_bag_inputs(dataset, weights, dataset.groups)


def find_training_data(forest: Forest, dataset: Dataset) -> Dataset | None:
    """Return `dataset` with the weights and groups of the fit, or None if its rows are held out.

    `dataset` is a result of `read_scoring_data`. Its `sample_weight` is kept for scoring, even if
    the fit had other weights. Training rows whose bags cannot be regenerated raise ValueError.
    """
    model = get_model(forest)
    if not _has_fitted_classes(model, dataset):
        return None
    candidates = [
        (dataset.sample_weight, dataset.groups),
        (None, dataset.groups),
        (None, None),
        (compute_version_1_weights(forest, model._core, dataset), dataset.groups),
    ]
    if bag_inputs := get_fit_record(forest).bag_inputs:
        candidates.append((bag_inputs[0], bag_inputs[1]))
    row_count = dataset.table.row_count
    for weights, groups in {tuple(map(id, pair)): pair for pair in candidates}.values():
        if all(values is None or len(values) == row_count for values in (weights, groups)):
            candidate = _replace_bag_inputs(dataset, weights, groups)
            if _core.is_trained_on(model._core, candidate.training_set, model.n_jobs):
                return candidate
    if _core.is_any_tree_trained_on(model._core, dataset.training_set, model.n_jobs):
        raise ValueError(
            "These are training rows, so a score on them would be optimistic. They cannot be scored "
            "out of bag, because their order, weights or groups differ from those of the fit, or "
            "only some trees were trained on them. Pass them as in the fit, or pass held-out rows."
        )
    return None


def _replace_bag_inputs(
    dataset: Dataset, weights: FloatArray | None, groups: CodeArray | None
) -> Dataset:
    """Use `weights` and `groups` for the bags, and keep `dataset.sample_weight` for scoring."""
    replaced = Dataset.from_parts(dataset.table, dataset.targets, weights, groups)
    return replace(replaced, sample_weight=dataset.sample_weight)


def _has_fitted_classes(model: Model, dataset: Dataset) -> bool:
    class_counts = [len(labels) for labels in dataset.targets.classes or ()]
    return class_counts == [len(labels) for labels in model._core.classes or ()]


def _read_targets(model: _core.Model, y: Any, output_names: Names | None) -> Targets:
    if model.task not in ("classification", "regression"):
        return Targets()
    columns = read_target_columns(y, "This function", warn_on_column=False, names=output_names)
    if columns.shape[1] != model.output_count:
        raise ValueError(
            f"y has {columns.shape[1]} outputs, but the forest has {model.output_count}."
        )
    if model.classes is None:
        return Targets(to_float_array(columns, "y"))
    encoded = encode_labels(columns, None)
    codes, classes = np.asarray(encoded.values), []
    class_pairs = zip(model.classes, encoded.classes or (), strict=True)
    for output, (fitted_classes, labels) in enumerate(class_pairs):
        extended_classes, indices = _extend_classes(fitted_classes, to_model_labels(labels))
        codes[:, output] = np.array(indices, dtype=np.uint32)[codes[:, output]]
        classes.append(np.array(extended_classes, dtype=object))
    return Targets(codes, classes)


def _extend_classes(classes: Sequence[Any], labels: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """Return `classes` followed by the new `labels`, and the index in that list of each label."""
    index_by_class = {label: index for index, label in enumerate(classes)}
    if labels and index_by_class.keys().isdisjoint(labels):
        raise ValueError(
            f"y has labels such as {labels[:5]}, but the forest's classes are such as {classes[:5]}."
        )
    indices = [index_by_class.setdefault(label, len(index_by_class)) for label in labels]
    return list(index_by_class), indices
