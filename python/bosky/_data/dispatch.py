"""Selects the `TableSource` for the type of `X`."""

from __future__ import annotations

import sys
from collections.abc import MutableSequence
from typing import Any

import numpy as np

from bosky._data.indexes import align_columns
from bosky._data.labelled_matrices import LabelledMatrix, open_data_array, open_rows
from bosky._data.lazy import compute_lazy
from bosky._data.libraries import is_instance
from bosky._data.matrices import SparseMatrix, open_matrix, to_exact_array
from bosky._data.named_columns import NamedColumns
from bosky._data.pandas_frames import PandasFrame
from bosky._data.records import is_mapping, to_records, transpose_records
from bosky._data.source import TableSource
from bosky._importing import import_lock


def open_source(X: Any) -> TableSource:
    """Wrap `X` for reading, without converting its columns yet."""
    if isinstance(X, np.ndarray):
        if X.dtype.names is not None and X.ndim == 1:
            return NamedColumns({name: X[name] for name in X.dtype.names})
        return open_matrix(X)
    if is_instance(X, "pandas", "DataFrame"):
        return PandasFrame(X)
    if (sparse := sys.modules.get("scipy.sparse")) is not None and sparse.issparse(X):
        return SparseMatrix(X)
    if (records := to_records(X, None)) is not None:
        return NamedColumns(transpose_records(records))
    if isinstance(X, list | tuple):
        return open_rows(X)
    if is_mapping(X):
        return NamedColumns(align_columns(X))
    if is_instance(X, "xarray", "DataArray"):
        return open_data_array(X)
    if isinstance(X, MutableSequence):
        return open_source(list(X))
    if is_instance(X, "polars", "Series") and X.dtype == sys.modules["polars"].Struct:
        return open_source(X.struct.unnest())
    if is_instance(X, "polars", "LazyFrame"):
        raise TypeError("X is a polars LazyFrame; expected a DataFrame, so pass X.collect()")
    if (computed := compute_lazy(X)[0]) is not X:
        return open_source(computed)
    if is_instance(X, "pyarrow", "RecordBatch"):
        X = sys.modules["pyarrow"].Table.from_batches([X])
    if hasattr(X, "columns"):
        with import_lock:
            from bosky._data.arrow_frames import open_arrow_frame

        return open_arrow_frame(X) or _open_unknown_frame(X)
    return open_source(to_exact_array(X))


def has_nonstring_labels(X: Any) -> bool:
    """Return whether the column labels of an in-memory `X` are of another type than `str`."""
    if isinstance(X, np.ndarray):
        return False
    labels = open_source(X[:1] if isinstance(X, list | tuple) else X).labels
    return labels is not None and not isinstance(labels[0], str)


def _open_unknown_frame(X: Any) -> TableSource:
    """Convert `X` through numpy, keeping `X.columns` so that columns are still matched by name."""
    labels, array = list(X.columns), to_exact_array(X)
    if array.ndim != 2 or array.shape[1] != len(labels):
        return open_matrix(array)
    if len(set(labels)) < len(labels):
        return LabelledMatrix(array, labels)
    return NamedColumns(dict(zip(labels, array.T, strict=True)))
