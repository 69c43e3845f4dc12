"""Rejects a pandas frame that `read_csv` read differently from how `bosky predict` would.

It applies to models from `bosky fit`. Most differences need no check here, because the core raises
for text in a numeric column and for numbers in a column of text levels.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bosky._core import Model as CoreModel
from bosky._core import Schema, Table
from bosky._data import read_query_table
from bosky._data.libraries import is_instance
from bosky._training_record import (
    COMMAND_SECTION,
    PANDAS_MISSING_MARKERS,
    TrainingRecord,
    parse_missing_codes,
)

TableReader = Callable[[Any, Schema], Table]
#: Returns what is wrong with a series, or None.
Check = Callable[[Any], str | None]


def make_table_reader(core: CoreModel) -> TableReader:
    """`read_query_table`, preceded by the checks that the model needs, if any."""
    if core.get_section(COMMAND_SECTION) is None or not (checks := list(_list_checks(core))):
        return read_query_table

    def read_table(X: Any, schema: Schema) -> Table:
        if is_instance(X, "pandas", "DataFrame"):
            for name, check in checks:
                if getattr(series := X.get(name), "ndim", 0) == 1 and (problem := check(series)):
                    raise ValueError(f"column {name!r} {problem}")
        return read_query_table(X, schema)

    return read_table


def _list_checks(core: CoreModel) -> Iterator[tuple[str, Check]]:
    record, schema = TrainingRecord.read(core), core.schema
    # A file of format version 1 has its codes only in the record.
    codes = [] if schema.missing_codes else parse_missing_codes(record.missing)
    for index, name in enumerate(schema.names or ()):
        if (levels := schema.get_levels(index)) is None:
            if codes:
                yield name, partial(_check_codes, codes)
            if record.spellings.get(name, {}).get("integer"):
                yield name, _check_integers
            continue
        texts = [level for level in levels if isinstance(level, str)]
        # A model whose record has no separator predates this check, and keeps its predictions.
        if record.separator is not None and (markers := PANDAS_MISSING_MARKERS.intersection(texts)):
            yield name, partial(_check_markers, sorted(markers))
        if len({text.casefold() for text in texts}) < len(texts):
            yield name, partial(_check_padding, set(texts))


def _check_codes(codes: list[float], series: Any) -> str | None:
    if not series.isin(codes).any():
        return None
    return f"has one of the missing-value codes {codes}; pass them to read_csv as na_values"


def _check_integers(series: Any) -> str | None:
    if series.dtype.kind != "f" or not (series % 1 > 0).any():
        return None
    return (
        "has fractions, but in training it had integers with '.' between thousands; pass "
        "thousands='.' and decimal=',' to read_csv"
    )


def _check_markers(markers: list[str], series: Any) -> str | None:
    if not series.isna().any() or series.isin(markers).any():
        return None
    return (
        f"has missing values, which may be its level {markers[0]!r}, as read_csv reads that; pass "
        "keep_default_na=False, or give the rows as dicts"
    )


def _check_padding(levels: set[str], series: Any) -> str | None:
    for value in series.unique():
        if isinstance(value, str) and value not in levels and value.strip() in levels:
            return f"has {value!r}, and levels that differ only by case; strip its outer spaces"
    return None
