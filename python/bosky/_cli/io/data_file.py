"""Iterates over the records of a file, numbers them, and raises for malformed ones."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from io import BufferedReader
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bosky._cli.io.arrays import TEXT, Mask, find_empty_rows
from bosky._cli.io.header import Header, ReadRequest
from bosky._cli.io.sources import read_table, translate_read_errors
from bosky._cli.messages import Notes, UsageError, format_count, format_remedies
from bosky._cli.settings import FileOptions, get_file_name

MAX_ADVISED_OPTIONS = 8


@dataclass(frozen=True)
class Rows:
    columns: list[pa.Array]
    numbers: NDArray[np.int64]  # From 1 below the header. An empty row is not counted, and has 0.

    def __len__(self) -> int:
        return len(self.numbers)

    def filter(self, mask: Mask) -> "Rows":
        if mask.all():
            return self
        flags = pa.array(mask)
        return Rows([column.filter(flags) for column in self.columns], self.numbers[mask])


class DataFile(ExitStack):
    """A file that is read in a single pass. The expected `names` identify its header row."""

    def __init__(self, path: str, names: Sequence[str], options: FileOptions, notes: Notes) -> None:
        super().__init__()
        self.name, self.options, self.notes = get_file_name(path), options, notes
        with translate_read_errors(self.name, options.encoding), ExitStack() as stack:
            stream: Any = stack.enter_context(click.open_file(path, "rb"))
            request = ReadRequest(self.name, names, options, notes)
            self.table = read_table(BufferedReader(stream), request, stack)
            self.push(stack.pop_all())
        self.header = Header(self.name, self.table.names)
        self._quantity_markers = pa.array(options.list_missing_markers(is_category=False), TEXT)

    def __iter__(self) -> Iterator[Rows]:
        """Yield every record, including empty ones, except those of `--skip-row`."""
        row_count = 0
        with translate_read_errors(self.name, self.options.encoding):
            for columns, errors in self.table.batches:
                is_counted = ~find_empty_rows(columns)
                is_counted[list(errors)] = True
                numbers = (row_count + np.cumsum(is_counted)) * is_counted
                row_count += int(is_counted.sum())
                is_kept = ~np.isin(numbers, self.options.skip_rows or ())
                if invalid := [index for index in errors if is_kept[index]]:
                    lenient = ["--lenient"] if all(errors[index][1] for index in invalid) else []
                    advice = format_remedies(self.advise_skipping(numbers[invalid]) + lenient)
                    location = f"{self.name}, row {numbers[invalid[0]]}"
                    raise UsageError(f"{location}: {errors[invalid[0]][0]}. {advice}")
                yield Rows(columns, numbers).filter(is_kept)

    def read_all(self) -> Rows:
        """Read all rows that are not empty."""
        if not (parts := [rows for rows in self if rows.numbers.any()]):
            raise UsageError(f"{self.name} has no rows below its header.")
        numbers = np.concatenate([part.numbers for part in parts])
        if empty_count := int(np.sum(numbers == 0)):
            self.notes.add(f"{self.name}: skipped {format_count(empty_count, 'empty row')}.")
        chunks = zip(*(part.columns for part in parts), strict=True)
        return Rows(list(map(pa.concat_arrays, chunks)), numbers).filter(numbers > 0)

    def trim_quantities(self, column: pa.Array) -> pa.Array:
        """Trim the text of numbers or times, and replace missing markers with null."""
        text = pc.utf8_trim_whitespace(column)
        is_missing = pc.is_in(text, self._quantity_markers)
        return pc.if_else(is_missing, None, text) if is_missing.true_count else text

    def advise_skipping(self, numbers: NDArray[np.int64]) -> list[str]:
        """The `--skip-row` options for `numbers`, if they apply and are within the limit."""
        applies = self.options.skip_rows is not None and len(numbers) <= MAX_ADVISED_OPTIONS
        return [" ".join(f"--skip-row {number}" for number in numbers)] if applies else []
