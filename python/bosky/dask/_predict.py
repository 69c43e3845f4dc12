"""Lazy predictions for a Dask frame or array."""

from itertools import accumulate, pairwise
from typing import Any

import dask.array
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bosky import _core
from bosky._inputs import Forest
from bosky._model import Model, get_model
from bosky.dask._cluster import SerializedPayload, create_model_node
from bosky.dask._partitions import to_row_partitions


def predict(forest: Forest, X: Any) -> Any:
    """Apply `Model.predict` lazily to each partition.

    A Dask array gives an array. A Dask frame gives a series with the same index, or a frame if
    there are several values per row. Each worker receives the model once.
    """
    return _map_prediction(get_model(forest), X, "predict", columns=None)


def predict_proba(forest: Forest, X: Any) -> Any:
    """Apply `Model.predict_proba` lazily to each partition. A frame's columns are the classes.

    The result has the container type that `predict` returns, or is a list for several outputs.
    """
    model = get_model(forest)
    if model.n_outputs == 1 or model.classes is None:
        return _map_prediction(model, X, "predict_proba", model.classes)
    # One pass computes the probabilities of all outputs, concatenated along the columns.
    probabilities = _map_prediction(model, X, "predict_proba", None)
    bounds = pairwise(accumulate(map(len, model.classes), initial=0))
    if isinstance(probabilities, dask.array.Array):
        return [probabilities[:, start:stop] for start, stop in bounds]
    return [
        probabilities[list(range(start, stop))].rename(columns=dict(enumerate(labels, start)))
        for (start, stop), labels in zip(bounds, model.classes, strict=True)
    ]


def _map_prediction(model: Model, X: Any, method_name: str, columns: Any) -> Any:
    X = to_row_partitions(X)
    is_array = isinstance(X, dask.array.Array)
    # Predicting zero rows gives the result's type, and raises immediately for a missing column.
    empty_X = np.empty((0, *X.shape[1:])) if is_array else X._meta
    meta = _predict_rows(empty_X, model, method_name, columns)
    arguments = create_model_node(model._core), method_name, columns
    if not is_array:
        return X.map_partitions(_predict_partition, *arguments, meta=meta)
    shape = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (X.chunks[0], meta.shape[1:])}
    return X.map_blocks(_predict_partition, *arguments, meta=meta, **shape)


def _predict_partition(
    X: Any, model: SerializedPayload[_core.Model], method_name: str, columns: Any
) -> Any:
    # One thread suffices, since Dask processes partitions in parallel.
    return _predict_rows(X, Model(model.get_value(), n_jobs=1), method_name, columns)


def _predict_rows(X: Any, model: Model, method_name: str, columns: Any) -> Any:
    predictions = getattr(model, method_name)(X)
    values: NDArray[Any] = np.hstack(predictions) if isinstance(predictions, list) else predictions
    if not isinstance(X, pd.DataFrame):
        return values
    if values.ndim == 1:
        return pd.Series(values, X.index, name="prediction")
    return pd.DataFrame(values, X.index, columns)
