"""The raw form of a table, and operations on its Arrow arrays."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
TEXT = pa.large_string()
#: Columns and, by row index, why a row is malformed and whether `--lenient` accepts it.
RawBatch = tuple[list[pa.Array], dict[int, tuple[str, bool]]]


class RawTable(NamedTuple):
    names: list[str]
    batches: Iterator[RawBatch]  # Yields at least one batch.
    separator: str = ""
    has_schema: bool = False  # If True, strings are not parsed as numbers or missing markers.
    column_errors: Mapping[int, str] = {}  # By column index, the error to raise if it is read.


def to_mask(flags: pa.Array) -> Mask:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def match_pattern(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def find_empty_rows(columns: list[pa.Array]) -> Mask:
    is_empty = np.ones(len(columns[0]), bool)
    for column in columns:
        is_text = column.type == TEXT
        is_empty &= ~to_mask(match_pattern(column, r"(?s).*\S.*") if is_text else column.is_valid())
        if not is_empty.any():
            break
    return is_empty


def try_cast(text: pa.Array, data_type: pa.DataType) -> pa.Array | None:
    """Parse with Arrow, or return None if any value is not in its standard format."""
    try:
        if len(text) > 1000:  # Fail early: Arrow builds a message for every invalid value.
            text[:1000].cast(data_type)
        return text.cast(data_type)
    except pa.ArrowInvalid:
        return None
