"""Converts one column of a file to typed values, or raises an error that names an invalid one."""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bosky._cli.io import formats
from bosky._cli.io.arrays import TEXT, Mask, match_pattern, to_mask
from bosky._cli.io.data_file import MAX_ADVISED_OPTIONS, DataFile, Rows
from bosky._cli.io.numbers import SCALE_UNIT, cast_numbers, find_code, list_number_formats
from bosky._cli.io.times import list_time_formats
from bosky._cli.messages import UsageError, format_remedies, quote
from bosky._cli.settings import format_options
from bosky._training_record import parse_missing_codes

# A mark that cannot be a thousands separator, as in 0.125, 1234.567, 1.5 or 1,2345.
_DECIMAL_MARK = re.compile(r"-?(?:(?:0|\d{4,})?([.,])\d+|\d+([.,])(?:\d\d?|\d{4,}))")
_PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d\d?)?"  # -12 or 1.5e3, not 007.
_PROBE_ROWS = 32
_MAX_JOINT_ROWS = 256  # Up to here, the fixed cost of an Arrow call exceeds that of the values.
_PREFERENCE_KEYS = ("decimal", "thousands", "day_first", "year_first", "clock")


@dataclass(eq=False)
class ColumnReader:
    """Reads one column, batch by batch. Later batches must match the inferred `settings`."""

    file: DataFile
    index: int
    kind: str | None = None  # If None, it is inferred from the first batch: the whole file.
    trained: formats.Settings | None = None  # The settings of the column in the training file.
    levels: Sequence[object] | None = None
    zoned: bool | None = None
    is_target: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    remark: str = ""

    def __post_init__(self) -> None:
        self.name, self._infers_kind = self.file.header.names[self.index], self.kind is None

    def read(self, rows: Rows) -> pa.Array:
        """Return the values, with null where missing. A category is a dictionary array."""
        if cause := self.file.table.column_errors.get(self.index):
            is_feature = self._infers_kind and not self.is_target
            advice = f", or pass --drop {shlex.quote(self.name)}" if is_feature else ""
            raise UsageError(f"{self.file.name}, column {quote(self.name)}: {cause}{advice}.")
        column, has_schema = rows.columns[self.index], self.file.table.has_schema
        if SCALE_UNIT.fullmatch((self.trained or {}).get("unit", "")):
            column = column.cast(TEXT)  # A typed 0.15 lacks the unit of 15%, and must be rejected.
        if self.kind != "category":
            is_text = column.type == TEXT and (self.kind or not has_schema)
            if (values := self._parse_text(rows, column) if is_text else column) is not None:
                return self._apply_missing(rows, values)
            self.kind = "category"
        if column.type == TEXT and not has_schema:
            return self._read_levels(column)
        return self._apply_missing(rows, column).dictionary_encode()

    def raise_value_error(self, rows: Rows, index: int, problem: str) -> NoReturn:
        location = f"{self.file.name}, row {rows.numbers[index]}, column {quote(self.name)}"
        raise UsageError(f"{location}: {quote(str(rows.columns[self.index][index]))} {problem}")

    def add_note(self, text: str) -> None:
        self.file.notes.add(f"{self.file.name}, column {quote(self.name)}: {text}")

    def _apply_missing(self, rows: Rows, values: pa.Array) -> pa.Array:
        """Apply `--missing` to typed values, convert NaN to null, and reject infinities."""
        values = values.cast(pa.float64()) if pa.types.is_decimal(values.type) else values
        is_float, options = pa.types.is_floating(values.type), self.file.options
        if options.missing and not isinstance(values.type, pa.BaseExtensionType):
            markers = pa.array(options.missing)
            if is_float or pa.types.is_integer(values.type):
                code_type = values.type if values.type == pa.float32() else pa.float64()
                markers = pa.array(parse_missing_codes(options.missing), code_type)
            is_missing = pc.is_in(values.cast(markers.type, safe=False), markers)
            values = pc.if_else(is_missing, None, values)
        if is_float and pc.is_finite(values).false_count:
            if (is_infinite := to_mask(pc.is_inf(values))).any():
                self._raise_invalid_values(rows, is_infinite, "a finite number")
            values = pc.if_else(pc.is_nan(values), None, values)
        return values

    def _parse_text(self, rows: Rows, column: pa.Array) -> pa.Array | None:
        """Return numbers or times, or None if the column is a category."""
        text = self.file.trim_quantities(column)
        if text.null_count == len(text):
            return pa.nulls(len(text), pa.float64())
        if self._may_be_unformatted() and (values := self._cast_unformatted_numbers(text)):
            self.kind = "number"
            return values

        encoded = text.dictionary_encode()
        distinct, indices = encoded.dictionary, encoded.indices
        if pc.string_is_ascii(distinct).false_count:
            distinct = pc.replace_substring(pc.utf8_normalize(distinct, "NFKC"), "\u2212", "-")
        sample = formats.take_sample(distinct).to_pylist()
        if not self.kind and not any(re.search(r"(?i)\d|^(true|false)$", v) for v in sample):
            return None
        if not self.kind and (code := find_code(text)):
            self.remark = f"codes such as {code}"
            return None
        candidates = self._list_formats(sample)
        if readings := formats.parse_readings(candidates, distinct):
            return self._select_reading(rows, readings, distinct, indices).take(indices)

        closest = formats.find_closest_format(candidates, distinct.take(indices))
        is_valid = closest.parse(distinct).is_valid().take(indices)
        if self.kind or formats.is_quantity(text, is_valid):
            self._raise_invalid_values(rows, to_mask(pc.invert(is_valid)), closest.description)
        if 3 * is_valid.true_count >= is_valid.false_count:  # A quarter or more is valid.
            self.remark = f"{closest.kind}s mixed with other text"
        return None

    def _list_formats(self, sample: list[str]) -> list[formats.Format]:
        """The candidates that have this column's kind and the settings of earlier batches."""
        trained = self.trained or {}
        min_year = self.file.options.min_year or trained.get("min_year")
        candidates = list_number_formats(sample, trained.get("unit", "") if self.kind else None)
        candidates += list_time_formats(sample, self.zoned, min_year)
        candidates = [each for each in candidates if self.kind in (None, each.kind)]
        return [f for f in candidates if self.settings.items() <= f.settings.items()] or candidates

    def _may_be_unformatted(self) -> bool:
        return self.kind in (None, "number") and "unit" not in (self.trained or {})

    def _cast_unformatted_numbers(self, text: pa.Array) -> pa.Array | None:
        """The fast path for numbers with no unit or grouping. Returns None if it does not apply."""
        matches = map(_DECIMAL_MARK.fullmatch, text[:_PROBE_ROWS].drop_null().to_pylist())
        mark = self.settings.get("decimal") or next((m[1] or m[2] for m in matches if m), None)
        if mark != "." and pc.match_substring(text, ".").true_count:
            return None
        values = cast_numbers(pc.replace_substring(text, ",", ".") if mark == "," else text)
        if values and mark:
            self.settings["decimal"] = mark
        return None if values and not (mark or self.kind) and find_code(text) else values

    def _allows_decimal_point(self) -> bool:
        """Whether the options, earlier batches, separator and training file allow a point."""
        marks = self.file.options.decimal, self.settings.get("decimal")
        suggests_comma = "," in marks or self.file.table.separator == ";"
        return not suggests_comma and (self.trained is None or self.trained.get("decimal") == ".")

    def _select_reading(
        self, rows: Rows, readings: formats.Readings, distinct: pa.Array, indices: pa.Array
    ) -> pa.Array:
        """Resolve an ambiguity by the options, then by the training file, then by convention."""
        self.kind = next(iter(readings)).kind  # "2 days" is a number with a unit, or a duration.
        readings = {each: values for each, values in readings.items() if each.kind == self.kind}
        options = [{key: v} for key, v in self.file.options.get_format_settings().items()]
        trained = {k: v for k, v in (self.trained or {}).items() if k in _PREFERENCE_KEYS}
        if "decimal" in trained:  # Training on 1.5 is no evidence that 1,300 has a separator.
            trained.setdefault("thousands", False)
        for preferred in [*options, trained]:
            readings = formats.prefer_settings(readings, preferred)
        has_convention = {"number": self._allows_decimal_point(), "duration": self.trained is None}
        if has_convention.get(self.kind, True):
            readings = formats.apply_conventions(readings, distinct, self.kind)
        if len(choices := formats.list_distinct_formats(readings)) > 1:
            first, second = (readings[choice].take(indices) for choice in choices[:2])
            index = int(to_mask(pc.not_equal(first, second)).argmax())
            common = formats.find_common_settings(choices).items()
            advice = " or ".join(format_options(dict(c.settings.items() - common)) for c in choices)
            values = f"{first[index]} or {second[index]}".replace(" 00:00:00", "")
            self.raise_value_error(rows, index, f"is ambiguous: {values}. Pass {advice}.")
        settings = formats.find_common_settings(list(readings))
        self.settings |= {key: v for key, v in settings.items() if v or key == "day_first"}
        return readings[choices[0]]

    def _raise_invalid_values(self, rows: Rows, is_invalid: Mask, expected: str) -> NoReturn:
        column, numbers = rows.columns[self.index], rows.numbers[is_invalid]
        texts = [str(value).strip() for value in column.filter(is_invalid).unique().to_pylist()]
        remedies = self.file.advise_skipping(numbers)
        # Several distinct values with digits are data in another format, not missing markers.
        if len(texts) <= MAX_ADVISED_OPTIONS and sum(bool(re.search(r"\d", t)) for t in texts) < 2:
            remedies.insert(0, " ".join(f"--missing {shlex.quote(text)}" for text in texts))
        if self._infers_kind and column.type == TEXT:
            option = f"--categorical {shlex.quote(self.name)}"
            option = "--task classification" if self.is_target else option
            remedies = [option] if is_invalid.all() else [*remedies, option]
        count = f" ({len(numbers):,} invalid values)" if len(numbers) > 1 else ""
        problem = f"is not {expected}{count}. {format_remedies(remedies)}"
        self.raise_value_error(rows, int(is_invalid.argmax()), problem)

    def _read_levels(self, column: pa.Array) -> pa.Array:
        """Return the trimmed text as a dictionary array, with null for missing markers."""
        encoded, options = column.dictionary_encode(), self.file.options
        labels = trimmed = pc.utf8_trim_whitespace(encoded.dictionary)
        markers, levels = options.list_missing_markers(is_category=True), self.levels
        if levels is None:
            levels = self._find_marker_levels(trimmed, markers)
            if pc.string_is_ascii(trimmed).false_count:
                labels = pa.array([unicodedata.normalize("NFC", t) for t in labels.to_pylist()])
        elif any(isinstance(level, str) and level != level.strip() for level in levels):
            labels = encoded.dictionary  # A model from Python may distinguish levels by spaces.
        markers = markers.difference(levels).union(options.missing)
        labels = pc.if_else(pc.is_in(trimmed, pa.array(markers, TEXT)), None, labels.cast(TEXT))
        return labels.dictionary_encode().take(encoded.indices)

    def _find_marker_levels(self, labels: pa.Array, markers: set[str]) -> list[str]:
        """The default missing markers that are levels of this training column."""
        is_marker = pc.is_in(labels, pa.array(markers))
        present = set(labels.filter(is_marker).to_pylist())
        levels, others = ["None"] if self.is_target else [], labels.filter(pc.invert(is_marker))
        if present > {"None"} and not self.is_target:
            self.add_note("'None' is missing, as in pandas; --not-missing None keeps it.")
        is_code = others and not match_pattern(others, "[A-Z]{2}").false_count
        if is_code and "NA" in present.difference(self.file.options.missing):
            self.add_note("'NA' is a level, like the other two-letter codes; see --missing.")
            levels.append("NA")
        return levels


def read_columns(file: DataFile, readers: list[ColumnReader], rows: Rows) -> list[pa.Array]:
    """Read several columns. Those of a short text file that are plain numbers convert together."""
    candidates = [reader for reader in readers if reader._may_be_unformatted()]
    if not (candidates and file.table.separator and 0 < len(rows) <= _MAX_JOINT_ROWS):
        return [reader.read(rows) for reader in readers]
    text = file.trim_quantities(pa.concat_arrays([rows.columns[r.index] for r in candidates]))

    def flag_columns(flags: pa.Array) -> Mask:
        return np.asarray(to_mask(flags).reshape(-1, len(rows)).any(axis=1))

    is_plain = match_pattern(text, _PLAIN_NUMBER)
    has_point = flag_columns(pc.match_substring(text, "."))
    has_integer = flag_columns(match_pattern(text, r"-?[1-9]\d*"))
    may_be_grouped = has_integer & flag_columns(match_pattern(text, r".*\.\d{3}"))  # 950 and 1.200.
    values = candidates[0]._apply_missing(rows, pc.if_else(is_plain, text, None).cast(pa.float64()))
    converted = {}
    for index in np.flatnonzero(~flag_columns(pc.invert(is_plain)) & ~may_be_grouped).tolist():
        reader = candidates[index]
        if not has_point[index] or reader._allows_decimal_point():
            reader.kind, converted[reader] = "number", values.slice(index * len(rows), len(rows))
            reader.settings |= {"decimal": "."} if has_point[index] else {}
    return [converted.get(reader) or reader.read(rows) for reader in readers]
