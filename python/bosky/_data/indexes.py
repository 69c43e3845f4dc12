"""Pairs the rows of two labelled objects by their pandas indexes.

An unnamed integer index holds *row numbers*, which pandas assigns and which `reset_index` or a
transformer replaces on one object but not on another. Any other index holds *labels*.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky._data.lazy import compute_lazy
from bosky._data.libraries import is_instance
from bosky._data.records import is_mapping
from bosky._warnings import warn


def get_row_index(values: Any) -> Any:
    """Return the pandas row index of `values`, or None. A dict's columns must be aligned."""
    if is_instance(values, "pandas", "DataFrame") or is_instance(values, "pandas", "Series"):
        return values.index
    if is_instance(values, "xarray", "DataArray"):
        return values.indexes.get(values.dims[0]) if values.ndim else None
    if is_mapping(values):
        indexes = map(get_row_index, values.values())
        return next((index for index in indexes if index is not None), None)
    if isinstance(values, list | tuple) and values and is_instance(values[0], "pandas", "Series"):
        # `iterrows` and `loc` store a row's label as the name of its series.
        index = sys.modules["pandas"].Index([getattr(row, "name", None) for row in values])
        return index if index.is_unique and not index.to_flat_index().hasnans else None
    return None


def align_columns(table: Mapping[Any, Any]) -> dict[Any, Any]:
    """Reindex the series in a dict of columns to a common index, as `pandas.DataFrame` does."""
    columns = dict(zip(table, compute_lazy(*table.values()), strict=True))
    indexes = {key: get_row_index(column) for key, column in columns.items()}
    indexes = {key: index for key, index in indexes.items() if index is not None}
    first_index = next(iter(indexes.values()), None)
    if all(index.equals(first_index) for index in indexes.values()):
        return columns
    if duplicated_keys := [key for key, index in indexes.items() if not index.is_unique]:
        raise ValueError(
            f"The columns of X have different indexes, and that of column {duplicated_keys[0]!r} "
            "has duplicate labels, so their rows cannot be paired."
        )
    pandas = sys.modules["pandas"]
    frame = pandas.DataFrame({key: _to_series(columns[key]) for key in indexes})
    return {key: frame[key] if key in indexes else column for key, column in columns.items()}


def pair_rows(
    expected: Any, actual: Any, name: str, reference: str = "X"
) -> NDArray[np.intp] | None:
    """Return the position in `name` of each row of `reference`, or None to pair by position.

    `expected` is the row index of the argument `reference`, and `actual` that of `name`.
    """
    if expected is None or actual is None or len(actual) != len(expected):
        return None  # Reading the argument raises for unequal lengths.
    if actual.equals(expected):
        return None
    if not (_has_row_numbers(expected) or _has_row_numbers(actual)):
        return pair_labels(expected, actual, name, reference)
    if expected.nlevels == actual.nlevels and _have_same_labels(expected, actual):
        raise ValueError(
            f"The indexes of {reference} and {name} hold the same row numbers in different orders, "
            f"so it is ambiguous which rows correspond. Pass {name}.loc[{reference}.index] to pair "
            f"them by index, or {name}.to_numpy() to pair them by position."
        )
    if not (_is_default_index(expected) or _is_default_index(actual)):
        # This occurs in each cross-validation fold if the index of X was reset, but not that of y.
        warn(
            f"The indexes of {reference} and {name} hold different row numbers, so the rows are "
            f"paired by position. Give both the same index, or pass {name}.to_numpy()."
        )
    return None


def pair_labels(expected: Any, actual: Any, name: str, reference: str = "X") -> NDArray[np.intp]:
    """Return the position in `actual` of each label in `expected`, or raise ValueError."""
    if not (expected.is_unique and actual.is_unique):
        reason = "have duplicate labels"
    else:
        if expected.nlevels > 1 and None not in expected.names:
            have_same_names = set(actual.names) == set(expected.names)
            actual = actual.reorder_levels(expected.names) if have_same_names else actual
        positions: NDArray[np.intp] = actual.to_flat_index().get_indexer(expected.to_flat_index())
        if (positions >= 0).all():
            return positions
        reason = f"{name} lacks the label {expected[positions < 0].tolist()[0]!r}"
    raise ValueError(
        f"The rows of {reference} and {name} cannot be paired: their indexes differ, and {reason}. "
        "Give both the same index."
    )


def _has_row_numbers(index: Any) -> bool:
    return index.name is None and index.dtype.kind in "iu"


def _is_default_index(index: Any) -> bool:
    return _has_row_numbers(index) and np.array_equal(index, np.arange(len(index)))


def _have_same_labels(first: Any, second: Any) -> bool:
    return bool(first.isin(second).all() and second.isin(first).all())


def _to_series(column: Any) -> Any:
    return column.to_pandas() if is_instance(column, "xarray", "DataArray") else column
