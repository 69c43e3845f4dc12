"""Reads any supported `X` as a core `Table`, for fitting, prediction and inspection."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bosky._core import Model, Schema, Table, extend_schema
from bosky._data.categorical import resolve_categorical_features
from bosky._data.dispatch import open_source
from bosky._data.names import check_same_names, find_columns, read_training_names
from bosky._data.records import to_records
from bosky._data.source import LabelledSource, TableSource

_FLOAT_DTYPES = (np.dtype(np.float32), np.dtype(np.float64))


def read_training_table(
    X: Any,
    categorical_features: Any = "from_dtype",
    sample_weight: ArrayLike | None = None,
    *,
    keep_identifiers: bool = False,
) -> Table:
    """Read `X` with a schema inferred from it.

    Unless `keep_identifiers` is set, levels that occur once in an identifier-like column are read
    as missing values. In a table of one column, integer `sample_weight`s count as repeated rows.
    """
    source = open_source(X)
    source.check_nonempty()
    Schema.check_row_count(source.shape[0])
    names = read_training_names(source.labels)
    categorical_columns = resolve_categorical_features(categorical_features, source, names)
    table = source.infer_table(names, categorical_columns)
    if keep_identifiers or not categorical_columns:
        return table
    schema = _drop_identifiers(table, sample_weight)
    return table if schema is None else source.read_table(schema)


def read_warm_start_table(
    X: Any,
    model: Model,
    categorical_features: Any,
    sample_weight: ArrayLike | None,
    estimator_name: str,
) -> Table:
    """Read `X` with the schema of `model`, extended by the levels that are new in `X`."""
    schema = model.schema
    records = to_records(X, schema.names)
    if records is None:
        source = _open_fitted_columns(X, schema, estimator_name)
    else:
        source = _open_fitted_columns(records, schema, None)
    declared_columns = resolve_categorical_features(categorical_features, source, schema.names)
    categorical_columns = sorted({*declared_columns, *_list_categorical_columns(schema)})
    table = source.infer_table(schema.names, categorical_columns)
    extended_schema = extend_schema(model, _drop_identifiers(table, sample_weight) or table.schema)
    return table if extended_schema == table.schema else source.read_table(extended_schema)


def restore_levels(X: Any, schema: Schema, sample_weight: ArrayLike | None = None) -> Schema:
    """Return a model's `schema` with the levels of `X` in the columns that no tree splits on.

    For the training rows the result is the schema of the fit, on which the training fingerprint
    depends. The model accepts tables that are read with it.
    """
    if not schema.has_dropped_levels:
        return schema
    table = read_table_with_all_levels(X, schema)
    return schema.restore_levels(_drop_identifiers(table, sample_weight) or table.schema)


def read_table_with_all_levels(X: Any, schema: Schema) -> Table:
    """Read the columns of a model's `schema` with every level in `X`, including identifiers."""
    if (records := to_records(X, schema.names)) is not None:
        X = {name: [record.get(name) for record in records] for name in schema.names or ()}
    source = _open_fitted_columns(X, schema, None)
    categorical_columns, table = set(_list_categorical_columns(schema)), source.read_table(schema)
    # A category accepts values of any type, as a model does in a column that no tree splits on.
    for column in range(0 if table.is_sparse else len(schema)):
        if np.isnan(table.read_column(column)).all():
            categorical_columns.add(column)
    return source.infer_table(schema.names, sorted(categorical_columns))


def read_query_table(
    X: Any, schema: Schema, estimator_name: str | None = None, *, expects_names: bool = True
) -> Table:
    """Read `X` with the `schema` of a fitted forest.

    Columns are matched by name, and extra columns are ignored. With an `estimator_name`,
    scikit-learn's rules apply instead: the same columns in the same order, and at least one row.
    A table without column labels then warns, unless `expects_names` is False.
    The keys of a record are unordered, so they are always matched by name.
    """
    if type(X) is np.ndarray and _is_borrowable_matrix(X, len(schema)):
        # Fast path: opening a source would add measurably to the latency of a single row.
        if estimator_name is not None and expects_names and schema.names is not None:
            check_same_names(None, schema.names, estimator_name)
        return Table.from_matrix(X, schema)
    if (records := to_records(X, schema.names)) is not None:
        return Table.from_records(records, schema)
    source = _open_fitted_columns(X, schema, estimator_name, expects_names=expects_names)
    return source.read_table(schema)


def _open_fitted_columns(
    X: Any, schema: Schema, estimator_name: str | None, *, expects_names: bool = True
) -> TableSource:
    """Open the columns of `X` that `schema` describes, in the order of `schema`."""
    if isinstance(X, list) and not X:
        X = np.empty((0, len(schema)))
    source = open_source(X)
    if estimator_name is not None:
        if expects_names or source.labels is not None:
            check_same_names(source.labels, schema.names, estimator_name)
        source.check_nonempty()
    elif isinstance(source, LabelledSource) and (
        indices := find_columns(source.labels, schema.names)
    ):
        source = source.select_columns(indices)
    if source.shape[1] != len(schema):
        raise ValueError(
            f"X has {source.shape[1]} features, but {estimator_name or 'the model'} is expecting "
            f"{len(schema)} features as input."
        )
    return source


def _list_categorical_columns(schema: Schema) -> list[int]:
    return [column for column, kind in enumerate(schema.kinds) if kind == "category"]


def _drop_identifiers(table: Table, sample_weight: ArrayLike | None) -> Schema | None:
    """Return the schema of `table` without identifier levels, or None if it has none."""
    weights = None
    # The caller validates `sample_weight` later, when it knows the row count.
    with suppress(TypeError, ValueError):
        if sample_weight is not None:
            weights = np.full(table.row_count, sample_weight, dtype=np.float64)
    return table.drop_identifiers(weights)


def _is_borrowable_matrix(X: NDArray[Any], column_count: int) -> bool:
    """Return whether `X` is a nonempty, aligned float matrix with `column_count` columns."""
    shape = X.shape
    return (
        shape[1:] == (column_count,)
        and shape[0] > 0
        and X.dtype in _FLOAT_DTYPES
        and X.flags.aligned
    )
