"""Converts the `class_weight` parameter for the core, which applies it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._data.targets import FloatArray, to_float_array
from bosky._fit.dataset import Dataset
from bosky._fit.interface import Fittable, get_fit_record
from bosky._model import Model


def read_class_weight(
    class_weight: Any, classes: Sequence[NDArray[Any]]
) -> str | list[list[float]] | None:
    """Convert each output's dict to a list in the order of its `classes`."""
    if class_weight is None or isinstance(class_weight, str):
        return class_weight
    mappings = [class_weight] if isinstance(class_weight, Mapping) else class_weight
    if len(mappings) != len(classes) or not all(isinstance(item, Mapping) for item in mappings):
        raise ValueError(
            f"class_weight must have one dict for each of y's {len(classes)} outputs; "
            f"got {class_weight!r}."
        )
    return [_order_weights_by_class(*pair) for pair in zip(mappings, classes, strict=True)]


def compute_version_1_weights(
    forest: Fittable | Model, model: _core.Model, dataset: Dataset
) -> FloatArray | None:
    """Return the training weights of a model of format version 1 that had class weights.

    Such a model does not record its class weights. Its bags and its fingerprint depend on their
    product with the sample weights, which this reproduces bit for bit. If `forest` is a `Model`,
    `class_weight="balanced"` is assumed.
    """
    class_weight, classes = getattr(forest, "class_weight", "balanced"), dataset.targets.classes
    if class_weight is None or not classes or _core.has_class_weights(model):
        return None
    class_weight = read_class_weight(class_weight, get_fit_record(forest).classes or classes)
    sample_weight = dataset.sample_weight
    weights = np.ones(dataset.table.row_count) if sample_weight is None else sample_weight.copy()
    for output, class_indices in enumerate(np.asarray(dataset.targets.values).T):
        if isinstance(class_weight, list):
            factors = np.array(class_weight[output])
        else:
            totals = np.bincount(class_indices, sample_weight, len(classes[output]))
            factors = totals.sum() / len(totals) / np.where(totals > 0, totals, np.inf)
        weights *= factors[class_indices]
    return weights


def _order_weights_by_class(
    class_weight: Mapping[Any, float], classes: NDArray[Any]
) -> list[float]:
    unweighted = [label for label in classes if label not in class_weight]
    # An unused key is valid, since a fold may lack a class. Together with a class that has no
    # key, it is probably a misspelled label.
    if unweighted and len(classes) - len(unweighted) < len(class_weight):
        raise ValueError(
            f"The classes {np.array(unweighted).tolist()} are not in class_weight, "
            f"whose keys are {list(class_weight)}."
        )
    weights = np.array([class_weight.get(label, 1) for label in classes])
    return [float(weight) for weight in to_float_array(weights, "class_weight")]
