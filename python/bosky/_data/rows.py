"""Aligns the rows of `X` with those of other arguments, and selects rows or columns of `X`."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from bosky._data.dispatch import open_source
from bosky._data.indexes import align_columns, get_row_index, pair_labels, pair_rows
from bosky._data.labelled_matrices import LabelledMatrix
from bosky._data.lazy import compute_lazy, has_source_order
from bosky._data.libraries import is_dask_frame, is_instance
from bosky._data.matrices import to_exact_array
from bosky._data.names import Names, format_label
from bosky._data.records import is_mapping, to_records


def align_rows(X: Any, **arguments: Any) -> tuple[Any, ...]:
    """Return `X`, then each of `arguments` in the row order of `X`, with Dask inputs computed.

    Labelled rows are paired by label or rejected. Unlabelled rows are paired by position, unless
    Dask may have reordered one side.
    """
    is_x_ordered, *order_flags = map(has_source_order, (X, *arguments.values()))
    X, *computed = compute_lazy(X, *arguments.values())
    X = _align_mapping(X)
    index, aligned = get_row_index(X), {}
    for name, values, is_ordered in zip(arguments, computed, order_flags, strict=True):
        # Columns of one Dask frame are reordered identically, and may have duplicate labels.
        if is_x_ordered or is_ordered or not index.equals(get_row_index(values)):
            values = align_values(index, values, name, are_ordered=is_x_ordered and is_ordered)
        aligned[name] = values
    return X, *(align_to_first_index(aligned) if index is None else aligned).values()


def align_to_first_index(arguments: dict[str, Any]) -> dict[str, Any]:
    """Reorder the `arguments` that have a row index to the first of them, if X has no index."""
    indexes = {name: get_row_index(values) for name, values in arguments.items()}
    names = [name for name, index in indexes.items() if index is not None]
    aligned = dict(arguments)
    for name in names[1:]:
        if (indices := pair_rows(indexes[names[0]], indexes[name], name, names[0])) is not None:
            aligned[name] = take_rows(arguments[name], indices)
    return aligned


def align_values(index: Any, values: Any, name: str, *, are_ordered: bool) -> Any:
    """Reorder the in-memory `values` of argument `name` to the row `index` of X, which may be None.

    `are_ordered` is whether both X and `values` have the row order of their sources.
    """
    values_index = get_row_index(values)
    if are_ordered:
        indices = pair_rows(index, values_index, name)
    elif values is None or np.isscalar(values):
        return values
    elif index is None or values_index is None:
        raise ValueError(
            f"The rows of X and {name} cannot be paired: one has no index, and Dask may have "
            "reordered the other, as from_pandas, shuffles and joins do. Take both from one Dask "
            "frame, or give both the same index."
        )
    else:
        is_same_length = len(index) == len(values_index)
        indices = pair_labels(index, values_index, name) if is_same_length else None
    return values if indices is None else take_rows(values, indices)


def take_rows(X: Any, indices: NDArray[np.intp]) -> Any:
    """Return the rows at `indices` of an array, frame, sparse matrix, list or dict of columns."""
    X = _align_mapping(*compute_lazy(X))
    if is_mapping(X):
        return {name: take_rows(column, indices) for name, column in X.items()}
    if is_instance(X, "xarray", "DataArray"):
        return X[indices]
    return _safe_indexing(X.tocsr() if issparse(X) else X, indices)


def take_columns(X: Any, indices: list[int], names: Names | None) -> Any:
    """Return the columns at `indices` in the container type of `X`, whose columns are `names`."""
    if issparse(X):
        return X.tocsr()[:, indices]
    if is_instance(X, "pandas", "DataFrame") or is_dask_frame(X):
        return X.iloc[:, indices]
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True)[:, indices].to_native()
    if is_instance(X, "xarray", "DataArray"):
        return X[:, indices]

    def take_items(mapping: Any) -> dict[Any, Any]:
        labels = list(mapping)
        if names is not None:
            label_by_name = {format_label(label): label for label in labels}
            labels = [label_by_name[name] for name in names]
        return {labels[index]: mapping[labels[index]] for index in indices}

    if is_mapping(X):
        return take_items(_align_mapping(X))
    if to_records(X, names) is not None:
        return list(map(take_items, X))
    if isinstance(X, np.ndarray) and X.dtype.names is not None:
        return X[[X.dtype.names[index] for index in indices]]
    source = open_source(X)
    array = source.array if isinstance(source, LabelledMatrix) else to_exact_array(*compute_lazy(X))
    return array[:, indices]


def sample_row_indices(row_count: int, max_count: int) -> NDArray[np.intp]:
    """Return a sorted uniform sample of at most `max_count` row indices, with a fixed seed."""
    rng = np.random.default_rng(0)
    return np.sort(rng.choice(row_count, min(row_count, max_count), replace=False))


def _align_mapping(X: Any) -> Any:
    return align_columns(X) if is_mapping(X) else X
