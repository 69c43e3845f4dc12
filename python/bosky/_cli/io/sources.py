"""Opens a file with the library for its format, which its first bytes identify."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from python_calamine import CalamineError

from bosky._cli.io.arrays import TEXT, RawTable
from bosky._cli.io.delimited import DelimitedReader
from bosky._cli.io.header import ReadRequest
from bosky._cli.io.workbook import read_workbook
from bosky._cli.messages import UsageError, format_names
from bosky._cli.settings import FileOptions
from bosky._data.pandas_extensions import decode_arrow

_GZIP, _ZIP, _XLS = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PARQUET, _ARROW = b"PAR1\x15", b"ARROW1\0"
_PARQUET_BATCH_VALUES, _PARQUET_BATCH_ROWS = 2**22, 2**16


def read_table(stream: Any, request: ReadRequest, stack: ExitStack) -> RawTable:
    """Read the header of a buffered binary stream. `stack` closes what this opens."""
    if (magic := stream.peek(8)).startswith(_GZIP):
        return read_table(stack.enter_context(gzip.GzipFile(fileobj=stream)), request, stack)
    if magic.startswith((_ZIP, _XLS, _PARQUET, _ARROW)) and not stream.seekable():
        stream = io.BytesIO(stream.read())
    if magic.startswith((_PARQUET, _ARROW)):
        return _read_columnar(stream, request, is_arrow=magic.startswith(_ARROW))
    if magic.startswith(_ZIP):
        names = ZipFile(stream).namelist()
        members = [name for name in names if not name.endswith("/") and "__MACOSX/" not in name]
        if len(members) == 1:
            return read_table(stack.enter_context(ZipFile(stream).open(members[0])), request, stack)
        if not {"[Content_Types].xml", "mimetype"}.intersection(members):  # Not a workbook.
            raise UsageError(
                f"{request.name} contains the files {format_names(members)}. Extract one."
            )
    if magic.startswith((_ZIP, _XLS)):
        stream.seek(0)
        return read_workbook(stream, request)
    text = stack.enter_context(io.TextIOWrapper(stream, request.options.encoding, newline=""))
    return DelimitedReader(text, request).read_table()


def _read_columnar(stream: Any, request: ReadRequest, *, is_arrow: bool) -> RawTable:
    from pyarrow.parquet import ParquetFile

    if is_arrow:
        file = pa.ipc.open_file(stream)
        schema, batches = file.schema, map(file.get_batch, range(file.num_record_batches))
    else:
        file = ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        schema = file.schema_arrow
        row_count = min(_PARQUET_BATCH_VALUES // max(len(schema), 1) + 1, _PARQUET_BATCH_ROWS)
        batches = file.iter_batches(row_count, use_threads=False)
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in schema.names]  # pandas' index.
    names = request._replace(options=FileOptions()).read_names([names], 0)
    nested = [index for index, field in enumerate(schema) if pa.types.is_nested(field.type)]
    errors = {index: f"its type is {schema.field(index).type}. Flatten it" for index in nested}
    # Parquet restores a dictionary of strings only; pandas' metadata marks the other categoricals.
    described = (schema.pandas_metadata or {}).get("columns", ())
    unordered = {
        c["field_name"] for c in described if (c["metadata"] or {}).get("ordered") is False
    }

    def convert_column(column: pa.Array, field: pa.Field) -> pa.Array:
        if (series := decode_arrow(column, field.metadata)) is not None:
            is_period = series.dtype.name.startswith("period")
            return pa.array(series.dt.to_timestamp() if is_period else series.astype("string"))
        if field.name in unordered:
            return column.dictionary_encode()
        return column.cast(TEXT) if column.type in (pa.string(), pa.string_view()) else column

    empty_batch = pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)
    all_batches = chain(batches, [empty_batch])
    columns = (list(map(convert_column, b.columns[: len(names)], schema)) for b in all_batches)
    return RawTable(names, ((each, {}) for each in columns), has_schema=True, column_errors=errors)


@contextmanager
def translate_read_errors(name: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        codecs = [codec for codec in ("cp1252", "latin-1", "utf-16") if codec != encoding]
        advice = f"Pass its codec, such as --encoding {' or --encoding '.join(codecs)}"
        raise UsageError(f"Cannot read {name}: it is not {encoding} text. {advice}.") from None
    except (OSError, EOFError, zlib.error, BadZipFile, CalamineError, pa.ArrowException) as error:
        raise UsageError(f"Cannot read {name}: {getattr(error, 'strerror', '') or error}") from None
