"""Finds the header row of a file, and the column that a name refers to."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from bosky._cli.messages import Notes, UsageError, format_count, format_names, quote
from bosky._cli.settings import FileOptions

MAX_HEADER_ROW = 100
MAX_COLUMNS = 1_000_000
# Marks outside the first range, such as a Japanese voicing mark, distinguish words.
_IGNORED_CHARACTERS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")


def normalize_name(name: str) -> str:
    """Remove the differences of case, accents, spacing and zero-width characters."""
    if not name.isascii():
        name = _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKD", name.casefold()))
    return " ".join(name.casefold().split())


class ReadRequest(NamedTuple):
    """The arguments of each format's reader. `expected_names` identify the header row."""

    name: str
    expected_names: Sequence[str]
    options: FileOptions
    notes: Notes

    def find_header(self, rows: list[list[str]]) -> tuple[int, int]:
        """Return the index of the first row with the most expected names, and their count."""
        keys = set(map(normalize_name, self.expected_names))
        filled = [[normalize_name(value) for value in row if value.strip()] for row in rows]
        # A title may contain one of the names too, so ties go to rows over half the max width.
        max_width = max(map(len, filled))
        ranks = [(len(keys.intersection(row)), 2 * len(row) > max_width) for row in filled]
        best = max(ranks)
        return (0, 0) if self.options.has_header is False else (ranks.index(best), best[0])

    def read_names(self, rows: list[list[str]], index: int) -> list[str]:
        """The values of the header row up to the last non-blank one, or else column numbers."""
        if len(rows[index]) > MAX_COLUMNS:
            raise UsageError(f"{self.name} has more columns than the limit of {MAX_COLUMNS:,}.")
        if self.options.has_header is False:
            return [str(number + 1) for number in range(len(rows[0]))]
        if count := sum(any(map(str.strip, row)) for row in rows[:index]):
            self.notes.add(f"{self.name}: skipped {format_count(count, 'row')} above the header.")
        names = list(map(str.strip, rows[index]))
        if not any(names):
            raise UsageError(f"{self.name} is empty.")
        return names[: max(number for number, name in enumerate(names, 1) if name)]


class Header:
    """The column names of a file. The name of an unnamed column is empty."""

    def __init__(self, file_name: str, names: list[str]) -> None:
        self.file_name, self.names = file_name, names
        self._indices_by_key: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            self._indices_by_key[normalize_name(name)].append(index)

    def __contains__(self, name: str) -> bool:
        return normalize_name(name) in self._indices_by_key

    def get_index(self, name: str) -> int:
        """The column with exactly this name, or else the only one with the same normalized name."""
        if not (similar := self._indices_by_key.get(key := normalize_name(name))):
            advice = f"Its columns are {format_names(self.names)}."
            if name.isdecimal():
                advice += " If that row is data, pass --no-header to number the columns from 1."
            elif keys := difflib.get_close_matches(key, self._indices_by_key, n=1):
                advice = f"Did you mean {quote(self.names[self._indices_by_key[keys[0]][0]])}?"
            raise UsageError(f"{self.file_name} has no column {quote(name)}. {advice}")
        indices = [i for i in similar if self.names[i].strip() == name.strip()] or similar
        if len(indices) > 1:
            cause = f"columns {indices[0] + 1} and {indices[1] + 1} are both named {quote(name)}"
            raise UsageError(f"{self.file_name}: {cause}. Rename one.")
        return indices[0]

    def get_indices(self, names: Sequence[str]) -> list[int]:
        """A distinct column for each name."""
        name_by_index: dict[int, str] = {}
        for name in names:
            if (other := name_by_index.setdefault(self.get_index(name), name)) != name:
                raise UsageError(f"{self.file_name}: {other!r} and {name!r} match the same column.")
        return list(name_by_index)

    def resolve_option(self, values: Sequence[str]) -> list[int]:
        """The columns of a repeatable option, whose values may be comma-separated lists."""
        names = (name for text in values for name in ([text] if text in self else text.split(",")))
        return list(dict.fromkeys(map(self.get_index, names)))
