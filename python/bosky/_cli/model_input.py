"""Reads a file with the columns, types and formats of a model."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bosky._cli.io.arrays import TEXT, to_mask
from bosky._cli.io.columns import ColumnReader, read_columns
from bosky._cli.io.data_file import DataFile, Rows
from bosky._cli.messages import Notes, UsageError, format_count, quote
from bosky._cli.settings import FileOptions
from bosky._core import Schema
from bosky._data import read_query_table
from bosky._model import Model
from bosky._training_record import TrainingRecord

Features = dict[str, Any]

_KINDS = {"category": "category", "timestamp": "date", "duration": "duration"}
# The two-digit years of a model that predates `min_year` follow POSIX.
_POSIX_MIN_YEAR = 1969


def make_features(names: Sequence[str], columns: Sequence[pa.Array]) -> Features:
    """Build `X`. Floats become numpy arrays, which the library converts faster than Arrow's."""
    return {
        name: column.to_numpy(zero_copy_only=False) if column.type == pa.float64() else column
        for name, column in zip(names, columns, strict=True)
    }


def has_decimal_name(names: Sequence[str]) -> bool:
    """Whether a header contains a value such as 5.1, which suggests that it is a row of data."""
    return any(re.fullmatch(r"[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?", name) for name in names)


class ModelInput:
    """`extra_names` are the columns that the caller needs in addition to the model's."""

    def __init__(
        self,
        model: Model,
        path: str,
        extra_names: Sequence[str],
        options: FileOptions,
        notes: Notes,
    ) -> None:
        self.record = record = TrainingRecord.read(model._core)
        options = replace(
            options,
            missing=tuple({*record.missing, *options.missing}.difference(options.not_missing)),
            not_missing=(*record.not_missing, *options.not_missing),
        )
        if options.has_header is None and record.numbered_columns:
            options = replace(options, has_header=False)
        self._model = model
        self.file = DataFile(path, [*(model.columns or ()), *extra_names], options, notes)
        indices = self._find_columns(extra_names)
        self._names = model.columns or list(map(str, indices))
        self._readers = [
            self.make_reader(index, column, column["name"])
            for index, column in zip(indices, model.describe()["columns"], strict=True)
        ]
        self._unseen_counts: Counter[ColumnReader] = Counter()
        self._unseen_examples: dict[ColumnReader, str] = {}
        self._all_missing_count = 0

    def make_reader(self, index: int, column: dict[str, Any], trained_name: str) -> ColumnReader:
        """A reader for one of the model's columns, which `column` describes."""
        trained = None
        if self.record.target or self.record.spellings:
            trained = self.record.spellings.get(trained_name, {})
            if "day_first" in trained and self.record.separator is None:
                trained = {"min_year": _POSIX_MIN_YEAR} | trained
            # Another separator suggests another locale, so the trained decimal mark may not apply.
            separator, mark = self.file.table.separator, trained.get("decimal")
            is_other_locale = self.record.separator not in (None, separator)
            if mark and is_other_locale and (separator == ";" or mark == ","):
                trained = {key: value for key, value in trained.items() if key == "unit"}
        kind, levels = _KINDS.get(column["kind"], "number"), column.get("levels")
        zoned = column.get("zoned", False)
        return ColumnReader(self.file, index, kind, trained=trained, levels=levels, zoned=zoned)

    def read_features(self, rows: Rows) -> Features:
        pairs = zip(self._readers, read_columns(self.file, self._readers, rows), strict=True)
        columns = [_match_level_type(column, reader.levels) for reader, column in pairs]
        if all(column.null_count for column in columns):
            is_missing = [to_mask(column.is_null()) for column in columns]
            self._all_missing_count += int(np.logical_and.reduce(is_missing).sum())
        features = make_features(self._names, columns)
        if len(rows) and any(reader.levels for reader in self._readers):
            self._count_unseen_levels(features, columns, self._model._core.schema)
        return features

    def note_missing_values(self) -> None:
        """Add notes about all-missing rows and unseen levels. Call it after the last batch."""
        if self._all_missing_count:
            count = format_count(self._all_missing_count, "row")
            self.file.notes.add(f"{self.file.name}: {count} had no value that the model uses.")
        for reader, example in self._unseen_examples.items():
            count = format_count(self._unseen_counts[reader], "value")
            reader.add_note(f"{count} unseen in training, such as {example}, counted as missing.")

    def _count_unseen_levels(
        self, features: Features, columns: list[pa.Array], schema: Schema
    ) -> None:
        table = read_query_table(features, schema)
        for index, (reader, column) in enumerate(zip(self._readers, columns, strict=True)):
            if reader.levels:
                is_unseen = np.isnan(table.read_column(index)) & to_mask(column.is_valid())
                if is_unseen.any():
                    self._unseen_counts[reader] += int(is_unseen.sum())
                    example = quote(str(column[int(is_unseen.argmax())].as_py()))
                    self._unseen_examples.setdefault(reader, example)

    def _find_columns(self, extra_names: Sequence[str]) -> list[int]:
        """The index in the file of each of the model's columns."""
        model, header, record = self._model, self.file.header, self.record
        width, is_numbered = len(header.names), self.file.options.has_header is False
        if model.columns and (not is_numbered or width == record.numbered_columns):
            return header.get_indices(model.columns)
        # Without column names, match the columns by index.
        if self.file.options.has_header is None and has_decimal_name(header.names):
            raise UsageError(f"{header.file_name} has numbers in its header row. Pass --no-header.")
        if model.columns and width + 1 == record.numbered_columns and record.target:
            # The training file's columns, without the target.
            return [int(name) - 1 - (int(name) > int(record.target)) for name in model.columns]
        extra = set(header.resolve_option(extra_names)) if width > model.n_columns else set()
        indices = [index for index in range(width) if index not in extra]
        if len(indices) != model.n_columns:
            raise UsageError(
                f"Without column names, {header.file_name} must have exactly the model's "
                f"{format_count(model.n_columns, 'column')}, in order; it has {len(indices)}."
            )
        return indices


def _match_level_type(column: pa.Array, levels: Sequence[object] | None) -> pa.Array:
    """Convert typed numbers to text if the levels are text, and True or False if they are not."""
    if not levels or not pa.types.is_dictionary(column.type):
        return column
    values = column.dictionary
    if isinstance(levels[-1], str):
        values = values.cast(TEXT)
    elif isinstance(levels[-1], bool) and values.type == TEXT:
        values = pa.array(
            [{"true": "1", "false": "0"}.get(v.strip().lower(), v) for v in values.to_pylist()],
            TEXT,
        )
    return pa.DictionaryArray.from_arrays(column.indices, values)
