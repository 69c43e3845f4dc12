"""Converts the core's predictions to the shapes and types that estimators and `Model` return."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._data.labels import decode_labels, split_by_output

Quantiles = float | Sequence[float] | NDArray[Any] | Literal["mean"]


def predict_labels(
    model: _core.Model, table: _core.Table, classes: Sequence[NDArray[Any]], n_jobs: int | None
) -> NDArray[Any]:
    """Predict each row's label. `classes` has an array of labels for each output."""
    return decode_labels(classes, model.classify(table, n_jobs))


def predict_probabilities(
    model: _core.Model, table: _core.Table, classes: Sequence[NDArray[Any]], n_jobs: int | None
) -> Any:
    """Predict probabilities of shape (rows, classes), or a list of them for several outputs."""
    probabilities = model.predict(table, n_jobs)
    return probabilities if len(classes) == 1 else split_by_output(probabilities, classes)


def label_outliers(decision_values: NDArray[np.float64]) -> NDArray[Any]:
    """Return -1 where `decision_values` is negative, and 1 elsewhere."""
    return np.where(decision_values < 0, -1, 1)


def read_quantiles(quantiles: Quantiles) -> list[float]:
    """Validate `quantiles` and return them as a list, which is empty for "mean"."""
    if isinstance(quantiles, str) and quantiles == "mean":
        return []
    array = np.atleast_1d(np.asarray(quantiles))
    if array.dtype.kind not in "iuf" or array.ndim != 1 or array.size == 0:
        raise ValueError(
            f'quantiles must be a number, a list of numbers or "mean", not {quantiles!r}'
        )
    values: list[float] = array.astype(np.float64).tolist()
    _core.check_quantiles(values)
    return values


def predict_values(
    model: _core.Model, table: _core.Table, quantiles: list[float] | None, n_jobs: int | None
) -> NDArray[np.float64]:
    """Predict a regressor's `quantiles`: the mean if empty, and the model's default if None."""
    if quantiles is None:
        values = model.predict(table, n_jobs)
    elif quantiles:
        values = _core.predict_quantiles(model, table, quantiles, n_jobs)
    else:
        values = model.predict_mean(table, n_jobs)
    return values.ravel() if values.shape[1] == 1 else reshape_by_output(model, values)


def reshape_by_output(model: _core.Model, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Reshape to (rows, outputs, values per output), omitting either later axis if of length 1."""
    sizes = (model.output_count, values.shape[1] // model.output_count)
    return values.reshape(len(values), *(size for size in sizes if size > 1))


def predict_interval(
    model: _core.Model, table: _core.Table, coverage: float, n_jobs: int | None
) -> NDArray[np.float64]:
    """Predict lower and upper bounds, of shape (rows, 2) or (rows, outputs, 2)."""
    return reshape_by_output(model, _core.predict_interval(model, table, coverage, n_jobs))


def predict_set(model: _core.Model, table: _core.Table, coverage: float, n_jobs: int | None) -> Any:
    """Predict conformal sets as boolean masks, in the shape of `predict_probabilities`."""
    masks = _core.predict_set(model, table, coverage, n_jobs)
    return masks if model.output_count == 1 else split_by_output(masks, model.classes or [])
