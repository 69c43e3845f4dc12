"""Converts column labels to names, and matches a query's names to a fitted forest's.

A column's name is its label as a string. The labels 0, 1, 2, ... in that order are the defaults
that libraries assign to unlabelled columns, so they are not names.

The messages for estimators contain phrases that scikit-learn's checks and users' warning filters
match.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bosky._core import Schema
from bosky._data.libraries import is_instance
from bosky._warnings import warn

Names = tuple[str, ...]
ColumnLabels = Sequence[object] | None

_MAX_LISTED_NAMES = 5


def format_label(label: object) -> str:
    """Return the column name for `label`. 2023 and 2023.0 have the same name."""
    is_integral = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if is_integral else label)  # type: ignore[call-overload]


def get_column_names(schema: Schema) -> list[str]:
    """Return the column names of `schema`, or x0, x1, ... if it has none."""
    return list(schema.names or (f"x{column}" for column in range(len(schema))))


def read_training_names(labels: ColumnLabels) -> Names | None:
    """Return the names to store in a schema, or None if `labels` do not identify the columns."""
    if not labels or are_default_labels(labels):
        return None
    names = _format_uniform_labels(labels)
    if not isinstance(labels[0], str) and len(set(names)) < len(names):
        return None  # Concatenating unlabelled frames along the columns repeats their labels.
    _reject_duplicates(names, names)
    return names


def find_columns(labels: Sequence[object], fitted_names: Names | None) -> list[int] | None:
    """Return the index in `labels` of each fitted column, or None to match columns by position."""
    if fitted_names is None:
        _reject_permuted_defaults(labels)
        return None
    if tuple(labels) == fitted_names:
        return None
    names = [format_label(label) for label in labels]
    index_by_name = {name: index for index, name in enumerate(names)}
    if missing_names := [name for name in fitted_names if name not in index_by_name]:
        if are_default_labels(labels):
            return None
        raise ValueError(
            f"X lacks columns that the model needs:\n{_format_bullets(map(repr, missing_names))}"
        )
    if len(index_by_name) < len(names):
        _reject_duplicates(names, fitted_names)
    return [index_by_name[name] for name in fitted_names]


def check_same_names(labels: ColumnLabels, fitted_names: Names | None, estimator_name: str) -> None:
    """Raise ValueError if `labels` differ from `fitted_names`; warn if only one side has names."""
    if fitted_names is None:
        if labels and not are_default_labels(labels):
            _format_uniform_labels(labels)
            _reject_permuted_defaults(labels)
            if isinstance(labels[0], str):
                warn(f"X has feature names, but {estimator_name} was fitted without feature names")
        return
    if labels and tuple(labels) == fitted_names:
        return
    names = _format_uniform_labels(labels or ())
    if names == fitted_names:
        return
    if not labels or (are_default_labels(labels) and set(names) != set(fitted_names)):
        warn(
            f"X does not have valid feature names, but {estimator_name} was fitted with feature "
            "names"
        )
        return
    _reject_duplicates(names, fitted_names)
    details = ""
    if unseen := sorted(set(names).difference(fitted_names)):
        details += f"Feature names unseen at fit time:\n{_format_bullets(unseen)}"
    if missing := sorted(set(fitted_names).difference(names)):
        details += f"Feature names seen at fit time, yet now missing:\n{_format_bullets(missing)}"
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )


def order_by_column(values: Any, names: Names | None, parameter: str) -> Any:
    """Reorder a per-column `parameter` to match `names`, if its `values` are a labelled series."""
    if not is_instance(values, "pandas", "Series"):
        return values
    labels = values.index.tolist()
    if names is None and are_default_labels(labels):
        return values
    expected_names = names or tuple(map(str, range(len(labels))))
    value_by_name = dict(zip(map(format_label, labels), values, strict=True))
    if len(value_by_name) == len(labels) and value_by_name.keys() == set(expected_names):
        return [value_by_name[name] for name in expected_names]
    if are_default_labels(labels):
        return values
    raise ValueError(
        f"The index of {parameter} must contain each column name of X exactly once. To match the "
        f"values by position, pass {parameter}.to_numpy()."
    )


def are_default_labels(labels: Sequence[object]) -> bool:
    """Return whether `labels` are 0, 1, 2, ... in that order."""
    return list(labels) == list(range(len(labels)))


def _format_uniform_labels(labels: Sequence[object]) -> Names:
    """Return the names for `labels`. Raise TypeError if they mix strings with other types."""
    string_labels = [label for label in labels if isinstance(label, str)]
    if 0 < len(string_labels) < len(labels):
        other_label = next(label for label in labels if not isinstance(label, str))
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            f"both {string_labels[0]!r} and {other_label!r}. With pandas, use "
            "X.columns = X.columns.astype(str)."
        )
    return tuple(map(format_label, labels))


def _reject_permuted_defaults(labels: Sequence[object]) -> None:
    """Raise for permuted default labels: a model without names has no training order to compare."""
    if not are_default_labels(labels) and set(labels) == set(range(len(labels))):
        raise ValueError(
            f"The column labels of X are a permutation of 0 to {len(labels) - 1}, but the model "
            "was fitted on unlabelled columns. Sort the columns by label, or pass an array to "
            "read them in their current order."
        )


def _reject_duplicates(names: Sequence[str], required_names: Names) -> None:
    counts = Counter(names)
    for name in required_names:
        if counts[name] > 1:
            raise ValueError(f"X has {counts[name]} columns named {name!r}; names must be unique")


def _format_bullets(names: Iterable[str]) -> str:
    items = list(names)
    if len(items) > _MAX_LISTED_NAMES:
        items[_MAX_LISTED_NAMES:] = ["..."]
    return "".join(f"- {item}\n" for item in items)
