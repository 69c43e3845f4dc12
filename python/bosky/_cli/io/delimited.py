"""Splits delimited text into columns of strings, one block of lines at a time.

Python's `csv` module defines the result, because it reports ragged rows and stray quotes record by
record. Arrow's faster parser takes the blocks that have neither.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import TextIO

import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from bosky._cli.io.arrays import TEXT, RawBatch, RawTable, find_empty_rows, match_pattern
from bosky._cli.io.header import MAX_HEADER_ROW, ReadRequest
from bosky._cli.messages import UsageError, quote

MAX_LINE_LENGTH = 2**24
_HEAD_LENGTH = 2**20  # The header must start within this many characters.
# Each batch has a fixed cost per column, so the block length grows with the column count.
_BLOCK_LENGTH, _BLOCK_LENGTH_PER_COLUMN = 2**22, 500
# Above this width, Arrow's cost per column exceeds the `csv` module's cost per field.
_MAX_ARROW_COLUMNS = 2000
#: The fields, the index of the next line, and whether a quote is unclosed.
Record = tuple[list[str], int, bool]


class DelimitedReader:
    def __init__(self, stream: TextIO, request: ReadRequest) -> None:
        self._stream, self._request = stream, request
        self._separator, self._is_padded = ",", False
        self._field_count = self._width = 0  # Header fields, with and without trailing blanks.
        self._is_rectangular = False  # Whether most rows have the header's number of fields.
        csv.field_size_limit(MAX_LINE_LENGTH)

    def read_table(self) -> RawTable:
        block = self._read_block().lstrip("\ufeff\r\n")
        head = io.StringIO(block, newline="").readlines(_HEAD_LENGTH)[: MAX_HEADER_ROW + 1] or [""]
        if "\0" in head[0][:2]:
            raise UnicodeError("NUL characters")
        rows, ends = self._split_head(head, self._select_separator(head))
        index, _ = self._request.find_header(rows)
        header, body = rows[index], list(filter(None, rows[index + 1 :]))
        if self._request.options.has_header is not False:
            block = block[len("".join(head[: ends[index]])) :]
            # R's write.table omits the header field of the row names.
            has_row_names = all(len(row) == len(header) + 1 and row[-1] for row in body)
            if body and has_row_names and (self._separator in " \t" or block.startswith('"')):
                header.insert(0, "")
        names = self._request.read_names(rows, index)
        self._field_count, self._width = len(header), len(names)
        self._is_rectangular = 2 * sum(len(row) == len(header) for row in body) > len(body)
        blocks = chain([block], iter(self._read_block, ""))
        batches = (self._split_regular(text) or self._split_irregular(text) for text in blocks)
        return RawTable(names, batches, self._separator)

    def _select_separator(self, head: list[str]) -> str:
        """Rank by expected names, then by rows of equal width. A space is the last candidate."""
        ranks: dict[str, tuple[int, bool, int]] = {}
        for separator in self._request.options.separator or "\t;|, ":
            row_counts = [row_count for _, has_columns, row_count in ranks.values() if has_columns]
            if separator != " " or 2 * max(row_counts, default=0) <= len(head):
                rows, _ = self._split_head(head, separator)
                index, match_count = self._request.find_header(rows)
                widths = list(map(len, rows[index:]))
                ranks[separator] = match_count, widths[0] > 1, widths.count(widths[0])
        return max(ranks, key=ranks.__getitem__)

    def _read_line(self, prefix_length: int = 0) -> str:
        if prefix_length + len(line := self._stream.readline(MAX_LINE_LENGTH)) >= MAX_LINE_LENGTH:
            limit = f"the limit of {MAX_LINE_LENGTH:,} characters"
            raise UsageError(f"{self._request.name} has a line that reaches {limit}.")
        return line

    def _read_block(self) -> str:
        """Read lines up to a non-blank one, because trailing blank lines are not records."""
        length = min(max(_BLOCK_LENGTH, self._width * _BLOCK_LENGTH_PER_COLUMN), MAX_LINE_LENGTH)
        text = self._stream.read(length)
        parts = [text, self._read_line(len(text) - max(map(text.rfind, "\r\n")) - 1)]
        while parts[-1] in ("\n", "\r", "\r\n"):
            parts.append(self._read_line())
        return "".join(parts) if parts[-1] else text.rstrip("\r\n\x1a")

    def _split_head(self, head: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
        self._separator = separator
        self._is_padded = separator == " " or any(f'{separator} "' in line for line in head)
        records = list(self._split_records(head, iter(())))
        return [record[0] for record in records], [record[1] for record in records]

    def _split_records(self, lines: list[str], next_lines: Iterator[str]) -> Iterator[Record]:
        """Split `lines`, which grows from `next_lines` if a quoted field continues past its end."""
        start, separator, is_padded = 0, self._separator, self._is_padded
        escaped = re.escape(separator)
        # A separator, then a wholly quoted field such as "a ""b""", or else a literal one.
        field_pattern = rf'{escaped}(?: *"((?:[^"]|"")*+)" *(?={escaped}|$)|([^{escaped}]*))'

        def iterate_lines() -> Iterator[str]:
            for index in count(start):
                if index == len(lines):
                    lines.extend(islice(next_lines, 1))
                if index == len(lines):
                    return
                yield lines[index].replace("\t", " ") if separator == " " else lines[index]

        def is_complete_row(line: str) -> bool:  # A comma in prose is followed by a space.
            separator_count = line.count(separator) - line.count(", ") * (separator == ",")
            return not line.strip() or 1 < self._field_count <= separator_count + 1

        while (offset := start) < len(lines):
            source = iterate_lines()
            reader = csv.reader(
                source, delimiter=separator, skipinitialspace=is_padded, strict=True
            )
            try:
                while start < len(lines):
                    fields, end = next(reader), offset + reader.line_num
                    if end > start + 1 and all(map(is_complete_row, lines[start:end])):
                        raise csv.Error("two stray quotes enclose several rows")
                    yield fields, (start := end), False
            except csv.Error:  # Split one line. A quote that encloses no whole field is text.
                line, start = separator + lines[start].rstrip("\r\n"), start + 1
                matches = re.findall(field_pattern, line)
                fields = [quoted.replace('""', '"') or literal for quoted, literal in matches]
                yield fields, start, line.count('"') % 2 == 1

    def _split_regular(self, block: str) -> RawBatch | None:
        """Split a block in which every line is a well-formed record; otherwise return None."""
        if self._is_padded or self._field_count > _MAX_ARROW_COLUMNS or self._separator > "~":
            return None
        delimiters = rf"\r\n\x{ord(self._separator):02x}"
        field = rf'(?:"(?:[^"\r\n]|"")*"|[^"{delimiters}][^{delimiters}]*|)'  # "a,b", 15" or empty.
        pattern = f"{field}(?:[{delimiters}]{field})*"
        if '"' in block and match_pattern(pa.array([block], TEXT), pattern).false_count:
            return None
        data, names = block.encode(), list(map(str, range(self._field_count)))
        reading = ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False)
        parsing = ParseOptions(delimiter=self._separator, ignore_empty_lines=self._width > 1)
        conversion = ConvertOptions(column_types=dict.fromkeys(names, TEXT))
        try:
            table = read_csv(pa.BufferReader(data), reading, parsing, conversion)
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        columns, unnamed = columns[: self._width], columns[self._width :]
        return None if unnamed and not find_empty_rows(unnamed).all() else (columns, {})

    def _split_irregular(self, block: str) -> RawBatch:
        rows: list[list[str]] = []
        errors, width = {}, self._width
        lines = io.StringIO(block, newline="").readlines()
        for fields, _, is_unclosed in self._split_records(lines, iter(self._read_line, "")):
            if len(fields) != width or is_unclosed:
                if len(fields) <= 1 < width and not "".join(fields).strip():
                    continue
                if error := self._check_record(fields, is_unclosed):
                    errors[len(rows)] = error
                fields = fields[:width] + [""] * (width - len(fields))
            rows.append(fields)
        values = pa.array(list(chain.from_iterable(zip(*rows, strict=True))), TEXT)
        return [values.slice(index * len(rows), len(rows)) for index in range(width)], errors

    def _check_record(self, fields: list[str], is_unclosed: bool) -> tuple[str, bool] | None:
        """Return why a record is malformed, if it is, and whether `--lenient` accepts it."""
        request, width = self._request, self._width
        if surplus := next(filter(str.strip, fields[width:]), None):
            if not (self._is_rectangular and len(fields) == self._field_count):
                return f"{quote(surplus)} is past the header's last column", False
            request.notes.add(f"{request.name}: left out the values of unnamed trailing columns.")
        if request.options.lenient or not "".join(fields).strip():
            return None
        if is_unclosed and self._separator != "\t":  # TSV has no quoting.
            return "a quote is not closed", True
        cause = f"it starts with {quote(fields[0])} and has {len(fields)} of {width} fields"
        return (cause, True) if len(fields) < width else None
