"""Tables built from dicts: one record, a list of records, or a dict of columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from typing import Any

from bosky._data.names import Names, format_label


def to_records(X: Any, fitted_names: Names | None) -> Sequence[Mapping[Any, Any]] | None:
    """Return the rows of `X` if it is a mapping of scalars or a list of mappings, else None.

    If `fitted_names` were formatted from non-string labels, the keys are formatted likewise.
    """
    records: Sequence[Mapping[Any, Any]]
    if isinstance(X, list | tuple):
        if not X or not isinstance(X[0], Mapping):
            return None
        records = X
    elif is_mapping(X):
        records = (X,)
    else:
        return None
    if fitted_names and fitted_names[0] not in records[0]:
        records = [_format_keys(record) for record in records]
    if isinstance(X, list | tuple):
        return records
    record = records[0]
    if fitted_names and fitted_names[0] in record:
        first_value = record[fitted_names[0]]
    else:
        first_value = next(iter(record.values()), None)
    return None if is_column(first_value) else records


def _format_keys(record: Any) -> Any:
    if not isinstance(record, Mapping):
        return record  # `Table.from_records` raises for it, with its row index.
    return {format_label(label): value for label, value in record.items()}


def is_mapping(X: Any) -> bool:
    # scipy's DOK matrix is a dict subclass, but its keys are not column labels.
    return type(X) is dict or (isinstance(X, Mapping) and not hasattr(X, "tocsr"))


def is_column(value: Any) -> bool:
    """Return whether a dict's value is a column rather than a scalar."""
    if value is None or isinstance(value, (float, int, str, bytes, Mapping)):
        return False
    return isinstance(value, Sized) and getattr(value, "ndim", 1) > 0


def transpose_records(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """Convert `records`, which must all have the same keys, to a dict of columns."""
    keys = records[0].keys()
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(f"row 0 of X is a dict, but row {row} is a {type(record).__name__}")
        if record.keys() != keys:
            missing_key = next(key for key in (*keys, *record) if (key in keys) != (key in record))
            raise ValueError(
                f"row {row if missing_key in keys else 0} of X lacks column {missing_key!r}; "
                "use None for a missing value"
            )
    return {key: [record[key] for record in records] for key in keys}
