"""Writes predictions as CSV, TSV, JSON lines or Parquet."""

import gzip
import itertools
import json
import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bosky._cli.messages import UsageError, name_write_errors
from bosky._files import replace_atomically

# A spreadsheet evaluates such text as a formula, unless it is only a sign or a signed number.
_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+][\d.,]*(?:[eE][-+]?\d+)?\s*$"


def write_batches(
    batches: Iterator[pa.RecordBatch], path: str | None, *, as_json: bool, raw: bool
) -> None:
    """Write to standard output, or to a file that appears only when it is complete."""
    name = (path or "").lower()
    extension = name.removesuffix(".gz").rpartition(".")[2]
    if extension in ("xlsx", "xls", "ods"):
        raise UsageError(f"Cannot write a workbook, {path}. Spreadsheets open a .csv file.")
    first = next(batches)
    batches = itertools.chain([first], batches)
    with name_write_errors(path or "standard output"), ExitStack() as stack:
        sink: Any = sys.stdout.buffer
        if path is not None:
            sink = stack.enter_context(stack.enter_context(replace_atomically(path)).open("wb"))
        if name.endswith(".gz"):
            sink = stack.enter_context(gzip.GzipFile(path, "wb", compresslevel=6, fileobj=sink))

        if as_json or extension in ("jsonl", "ndjson", "json"):
            _write_json(batches, sink)
        elif extension in ("parquet", "pq"):
            _write_parquet(batches, first.schema, sink)
        else:
            separator = "\t" if extension == "tsv" else ","
            _write_csv(batches if raw else map(_escape_batch, batches), separator, sink)
        sink.flush()


def _write_csv(batches: Iterable[pa.RecordBatch], separator: str, sink: Any) -> None:
    for index, batch in enumerate(batches):
        options = pyarrow.csv.WriteOptions(include_header=index == 0, delimiter=separator)
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, buffer, options)
        sink.write(buffer.getvalue())


def _write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, sink: Any) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(sink, schema) as writer:
        for batch in filter(len, batches):
            writer.write_batch(batch)


def _write_json(batches: Iterable[pa.RecordBatch], sink: Any) -> None:
    for batch in batches:
        rows = ({name: _to_json(value) for name, value in row.items()} for row in batch.to_pylist())
        sink.write("".join(json.dumps(row, default=str) + "\n" for row in rows).encode())


def _to_json(value: Any) -> Any:
    """JSON has no infinity, which is an interval's bound when calibration had too few rows."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _escape_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    names = _escape_formulas(pa.array(batch.schema.names)).to_pylist()
    return pa.record_batch(list(map(_escape_formulas, batch.columns)), names=names)


def _escape_formulas(values: pa.Array) -> pa.Array:
    """Prefix an apostrophe to any text that a spreadsheet would evaluate."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.type in (pa.binary(), pa.large_binary()):
        values = values.cast(pa.large_string())
    if values.type not in (pa.string(), pa.large_string()):
        return values
    if not (is_formula := pc.match_substring_regex(values, _FORMULA)).true_count:
        return values
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(values, _SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(values, 0, 0, "'"), values)
