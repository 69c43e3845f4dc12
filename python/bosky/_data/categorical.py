"""Resolves the `categorical_features` parameter to column indices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky._data.names import Names, order_by_column
from bosky._data.source import TableSource


def resolve_categorical_features(
    categorical_features: Any, source: TableSource, names: Names | None
) -> list[int]:
    """Return sorted column indices for a boolean mask, indices, names, "from_dtype" or None."""
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return source.detect_categorical_columns()
    if getattr(categorical_features, "dtype", None) == np.dtype(bool):
        categorical_features = order_by_column(categorical_features, names, "categorical_features")
    column_count = source.shape[1]
    selection = np.asarray([] if categorical_features is None else categorical_features)
    if selection.size == 0:
        return []
    if selection.ndim != 1:
        raise ValueError(
            'categorical_features must be "from_dtype", None or a 1D array-like, got '
            f"{categorical_features!r}."
        )
    if selection.dtype.kind == "b":
        if len(selection) != column_count:
            raise ValueError(
                "categorical_features set as a boolean mask must have shape (n_features,), got: "
                f"{selection.shape} for {column_count} features"
            )
        return list(np.flatnonzero(selection).tolist())
    return sorted(set(_to_column_indices(selection, column_count, names)))


def _to_column_indices(
    selection: NDArray[Any], column_count: int, names: Names | None
) -> list[int]:
    items = selection.tolist()
    if selection.dtype.kind in "iu":
        if out_of_range := [index for index in items if not 0 <= index < column_count]:
            raise ValueError(
                "categorical_features set as integer indices must be in [0, n_features - 1], "
                f"got {out_of_range[0]} for {column_count} features"
            )
        return list(items)
    if not all(isinstance(item, str) for item in items):
        type_names = ", ".join(sorted({type(item).__name__ for item in selection}))
        raise ValueError(
            f"categorical_features must be an array-like of bool, int or str, got: {type_names}."
        )
    if names is None:
        raise ValueError(
            "categorical_features should be passed as an array of integers or as a boolean mask "
            "when the model is fitted on data without feature names."
        )
    index_by_name = {name: index for index, name in enumerate(names)}
    if unknown_names := [item for item in items if item not in index_by_name]:
        raise ValueError(
            f"categorical_features has an item value '{unknown_names[0]}' which is not a valid "
            "feature name of the training data."
        )
    return [index_by_name[item] for item in items]
