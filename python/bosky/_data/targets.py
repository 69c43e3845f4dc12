"""Reads the per-row arguments of `fit`: `y`, `sample_weight` and `groups`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from bosky._core import check_class_count
from bosky._data.lazy import compute_lazy
from bosky._data.libraries import is_instance
from bosky._data.matrices import may_have_rounded_integers, unmask_items
from bosky._data.named_columns import read_column
from bosky._data.names import Names, are_default_labels, format_label
from bosky._data.records import is_column
from bosky._data.scalars import is_missing, to_level
from bosky._warnings import warn

FloatArray = NDArray[np.float64]
CodeArray = NDArray[np.uint32]


@dataclass(frozen=True)
class Targets:
    """`y` as the core reads it: numbers or indices into `classes`, of shape (rows, outputs)."""

    values: NDArray[Any] | None = None
    classes: list[NDArray[Any]] | None = None
    is_descending: bool = False
    """Whether `y` is binary and its declared order is the reverse of the sorted order."""
    names: Names | None = None
    """The output names, if `y` has several labelled columns."""


def read_target_columns(
    y: Any, estimator_name: str, *, warn_on_column: bool, names: Names | None = None
) -> NDArray[Any]:
    """Read `y` with shape (rows, outputs). Labelled outputs are reordered to the fitted `names`."""
    if y is None:
        raise ValueError(f"{estimator_name} requires y to be passed, but the target y is None.")
    if issparse(y):
        raise ValueError("sparse multilabel-indicator for y is not supported.")
    values = read_array(y, "y")
    if values.ndim == 1:
        return values[:, np.newaxis]
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), not {values.shape}.")
    if warn_on_column and values.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. It is read as y.ravel().",
            DataConversionWarning,
        )
    if names is None or (actual_names := read_output_names(y)) in (None, names):
        return values
    if actual_names is None or sorted(actual_names) != sorted(names):
        raise ValueError(f"The columns of y are {actual_names}; expected {names}.")
    return values[:, [actual_names.index(name) for name in names]]


def read_output_names(y: Any) -> Names | None:
    """Return the column names of `y` if it has several with distinct labels, else None."""
    if is_instance(y, "xarray", "DataArray"):
        labels = y.indexes.get(y.dims[1], ()) if y.ndim == 2 else ()
    elif nw.dependencies.is_pyarrow_table(y):
        labels = y.column_names
    else:
        labels = y.columns if hasattr(type(y), "columns") else ()
    names = tuple(map(format_label, labels))
    return names if len(set(names)) == len(names) > 1 and not are_default_labels(labels) else None


def to_float_array(values: NDArray[Any], name: str) -> FloatArray:
    """Convert `values` to contiguous float64. Missing values become NaN, which the core rejects."""
    if values.dtype.kind in "mM":
        raise ValueError(f"{name} has dtype {values.dtype}. Convert the times to numbers first.")
    if values.dtype == object:
        values = np.where(np.vectorize(is_missing, otypes=[bool])(values), np.nan, values)
    try:
        return np.require(values, np.float64, ["C", "A"])
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def encode_labels(columns: NDArray[Any], known_classes: Sequence[NDArray[Any]] | None) -> Targets:
    """Encode each label as an index into its output's sorted classes, including `known_classes`."""
    if known_classes is not None and len(known_classes) != columns.shape[1]:
        raise ValueError(
            f"y has {columns.shape[1]} outputs, but the trees have {len(known_classes)}."
        )
    codes = np.empty(columns.shape, dtype=np.uint32)
    classes: list[NDArray[Any]] = []

    def check_count(count: int) -> None:
        check_class_count(sum(map(len, classes)) + count)

    for output, column in enumerate(columns.T):
        labels, codes[:, output] = _factorize_values(column, "y", check_count)
        _reject_continuous_labels(labels)
        if known_classes is not None:
            labels, indices = _merge_classes(known_classes[output], labels)
            codes[:, output] = indices[codes[:, output]]
        classes.append(labels)
    return Targets(codes, classes)


def has_descending_order(y: Any, classes: NDArray[Any]) -> bool:
    """Return whether a single-output `y` is an ordered categorical with `classes[1]` first."""
    if len(classes) != 2 or isinstance(y, np.ndarray | list | tuple):
        return False
    if is_instance(y, "pandas", "DataFrame"):
        y = y.iloc[:, 0]
    elif nw.dependencies.is_into_dataframe(y):
        y = nw.from_native(y, eager_only=True)[:, 0].to_native()
    dtype = getattr(y, "dtype", None)
    if not is_column(y) or isinstance(dtype, np.dtype) or not (column := read_column(y)).ordered:
        return False
    ranks = {to_level(value): rank for rank, value in enumerate(column.objects or ())}
    return ranks.get(to_level(classes[0]), -1) > ranks.get(to_level(classes[1]), len(ranks))


def read_weights(sample_weight: ArrayLike | None, row_count: int) -> FloatArray | None:
    """Read `sample_weight` as a copy, because the forest keeps it to regenerate its bags."""
    if sample_weight is None:
        return None
    weights = read_array(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(row_count, weights)
    _check_one_value_per_row(weights, "sample_weight", row_count)
    return to_float_array(weights, "sample_weight").copy()


def read_groups(groups: ArrayLike | None, row_count: int) -> CodeArray | None:
    """Encode each row's group as its index among the sorted distinct groups."""
    if groups is None:
        return None
    values = read_array(groups, "groups")
    _check_one_value_per_row(values, "groups", row_count)
    return _factorize_values(values, "groups")[1].astype(np.uint32)


def read_array(values: Any, name: str) -> NDArray[Any]:
    """Convert the argument `name` to an array without changing a value, as `np.asarray` may."""
    (values,) = compute_lazy(values)
    if isinstance(values, list | tuple):
        values = unmask_items(values)
    # Converting to numpy, pyarrow replaces the nulls of a dictionary column with one of its levels.
    columns = values.columns if is_instance(values, "pyarrow", "Table") else [values]
    for column in columns:
        if is_instance(column, "pyarrow", "ChunkedArray") and column.null_count:
            raise ValueError(f"Input {name} contains NaN or another missing value.")
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must be 1D and of equal length: {error}") from None
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        raise ValueError(f"Input {name} contains masked values. Drop or fill those rows.")
    array = np.asarray(array)
    if array.dtype.kind == "b":
        # Any nonzero byte is true, but numpy sorts booleans by their byte value.
        return np.asarray(array.view(np.uint8) != 0)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if hasattr(array.dtype, "na_object"):
        return array.astype(object)
    # Type promotion converts NaN and numbers to strings, or rounds large integers to float64.
    if hasattr(values, "columns") and may_have_rounded_integers(array):
        values = nw.from_native(values, eager_only=True).rows()
    if isinstance(values, list | tuple) and (
        array.dtype.kind in "US" or may_have_rounded_integers(array)
    ):
        objects = np.asarray(values, dtype=object)
        return objects if (objects != array).any() else array
    return array


def _check_one_value_per_row(values: NDArray[Any], name: str, row_count: int) -> None:
    if values.shape != (row_count,):
        raise ValueError(f"{name} has shape {values.shape}, but X has {row_count} rows.")


def _factorize_values(
    values: NDArray[Any], name: str, check_count: Callable[[int], None] = lambda count: None
) -> tuple[NDArray[Any], NDArray[np.integer]]:
    """Return the sorted distinct values, and each value's index among them.

    `check_count` receives the number of distinct values before the steps that are slow for many.
    """
    if values.dtype.kind in "iu" and len(values) and 0 <= values.min() <= values.max() < 2**16:
        # Most labels are small integers, for which a lookup table replaces the sort and search.
        is_present = np.bincount(values.astype(np.intp, copy=False)) > 0
        distinct = np.flatnonzero(is_present).astype(values.dtype)
        return distinct, values if is_present.all() else (np.cumsum(is_present) - 1)[values]
    if values.dtype != object:
        # `return_counts` makes numpy sort, which is faster than hashing for many distinct integers.
        is_integer = values.dtype.kind in "iu"
        distinct = np.unique(values, return_counts=True)[0] if is_integer else np.unique(values)
        check_count(len(distinct))
        if distinct.dtype.kind in "fmM" and np.isnan(distinct).any():
            raise ValueError(f"Input {name} contains NaN.")
        return distinct, np.searchsorted(distinct, values)
    # Hashing objects is many times faster than sorting them.
    items = values.tolist()
    try:
        distinct_items = set(items)
        check_count(len(distinct_items))
        if any(map(is_missing, distinct_items)):
            raise ValueError(f"Input {name} contains NaN or another missing value.")
        indices = {item: index for index, item in enumerate(sorted(distinct_items))}
    except TypeError:
        types = sorted({type(item).__name__ for item in items})
        raise ValueError(f"Unknown label type in {name}: cannot order values of {types}.") from None
    distinct = np.fromiter(indices, dtype=object, count=len(indices))
    return distinct, np.fromiter(map(indices.__getitem__, items), dtype=np.intp, count=len(items))


def _reject_continuous_labels(classes: NDArray[Any]) -> None:
    if classes.dtype == object:
        classes = np.array([label for label in classes if isinstance(label, float | np.floating)])
    if classes.dtype.kind != "f":
        return
    if np.isinf(classes).any():
        raise ValueError("Input y contains infinity.")
    if (classes != np.floor(classes)).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes in y; "
            "use a regressor for a continuous target."
        )


def _merge_classes(
    known_classes: NDArray[Any], new_classes: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the union of the classes for a warm start, and the indices of `new_classes` in it."""
    classes = known_classes
    if not set(known_classes.tolist()).issuperset(new_classes.tolist()):
        # Type promotion of numbers and strings would convert the numbers to strings.
        kinds = {known_classes.dtype.kind, new_classes.dtype.kind}
        dtype = None if len(kinds) == 1 or kinds <= set("biuf") else object
        all_classes = np.concatenate([known_classes, new_classes], dtype=dtype)
        classes = _factorize_values(all_classes, "y")[0]
    indices = {label: index for index, label in enumerate(classes.tolist())}
    return classes, np.array([indices[label] for label in new_classes.tolist()], dtype=np.intp)
