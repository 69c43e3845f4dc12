"""Selects the one format that fits all values of a column."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bosky._cli.io.arrays import match_pattern

#: The parameters of a format, under their keys in `TrainingRecord.spellings`.
Settings = Mapping[str, Any]

_SAMPLE_SIZE = 200
# Up to this fraction of a column, or this many distinct strings, unparsed text is an error.
_MAX_INVALID_FRACTION, _MAX_INVALID_TEXTS = 0.1, 3
# The distinct valid values that make a column numeric even if most rows are text, as "unknown".
_MIN_QUANTITY_VALUES = 20
_ANNOTATED_NUMBER = (
    r"[<>~≤≥]?=? ?[-+]?\p{Sc}?[\d,]*\.?\d+"  # An optional bound and currency: <5, $1,200.
    r"(?:[kKMB]|bn|[.,]\d+[a-z]| \pL{1,3}| ?\*+| ?[(\[]\w[)\]])?"  # 1.2K, 60.1 e, 12*, 12 (p).
)


@dataclass(eq=False)
class Format:
    kind: str
    description: str
    settings: Settings
    parse: Callable[[pa.Array], pa.Array]  # Returns null for each text that does not fit.


#: The values of a column in each format that fits all of them.
Readings = dict[Format, pa.Array]


def take_sample(text: pa.Array) -> pa.Array:
    return text[:: len(text) // _SAMPLE_SIZE + 1]


def parse_readings(formats: list[Format], text: pa.Array) -> Readings:
    sample = take_sample(text)
    readings = {each: each.parse(text) for each in formats if not each.parse(sample).null_count}
    return {each: values for each, values in readings.items() if not values.null_count}


def find_closest_format(formats: list[Format], text: pa.Array) -> Format:
    sample = take_sample(text.drop_null())
    return min(formats, key=lambda candidate: candidate.parse(sample).null_count)


def list_distinct_formats(readings: Readings) -> list[Format]:
    """The first format that yields each distinct result. More than one is an ambiguity."""
    distinct: list[Format] = []
    for candidate, values in readings.items():
        if not any(values.equals(readings[other]) for other in distinct):
            distinct.append(candidate)
    return distinct


def find_common_settings(formats: list[Format]) -> dict[str, Any]:
    return dict(set.intersection(*(set(each.settings.items()) for each in formats)))


def prefer_settings(readings: Readings, preferred: Settings) -> Readings:
    """Narrow ambiguous readings to the formats with the `preferred` settings, if there are any."""
    matches = {f: v for f, v in readings.items() if preferred.items() <= f.settings.items()}
    return matches if matches and len(list_distinct_formats(readings)) > 1 else readings


def apply_conventions(readings: Readings, text: pa.Array, kind: str) -> Readings:
    """Resolve an ambiguity by convention: a decimal point, h:mm, and the shortest date range."""

    def count_matches(pattern: str) -> int:
        return int(match_pattern(text, pattern).true_count)

    if kind == "date":  # Days that are misread as years span three decades.
        spans = {f: np.ptp(values.cast(pa.int64()).to_numpy()) for f, values in readings.items()}
        short = [f for f in readings if spans[f] <= 2 * min(spans.values())]
        return {f: v for f, v in readings.items() if f in short or "year_first" not in f.settings}
    if kind == "duration":  # 1:00:20 and 59:59 suggest that two fields are minutes and seconds.
        may_be_minutes = count_matches(r".*:.*:.*|(2[5-9]|[3-5]\d):.*")
        return readings if may_be_minutes else prefer_settings(readings, {"clock": "h:mm"})
    # Formatters zero-pad all values or none, so 950 with 1.200 implies a thousands separator.
    is_padded = count_matches(r".*\..*") >= 5 or count_matches(r".*\..*0\D*")
    may_be_grouped = count_matches(".*,.*") or (is_padded and count_matches("[^.]*[1-9][^.]*"))
    return readings if may_be_grouped else prefer_settings(readings, {"decimal": "."})


def is_quantity(text: pa.Array, is_valid: pa.Array) -> bool:
    """Whether a column that fits a format only in part has errors, instead of being a category."""
    valid, invalid = text.filter(is_valid), text.filter(pc.invert(is_valid)).unique()
    min_count = (1 - _MAX_INVALID_FRACTION) * (len(text) - text.null_count)
    if len(valid) >= min_count or match_pattern(text, _ANNOTATED_NUMBER).true_count >= min_count:
        return True
    is_majority = bool(is_valid.true_count > is_valid.false_count)
    if len(invalid) <= _MAX_INVALID_TEXTS:
        return is_majority or len(valid.unique()) >= _MIN_QUANTITY_VALUES
    # Some identifiers parse as integers (12 among 12A), or as months (the season 2011-12).
    has_digits = 2 * match_pattern(invalid, r".*\d.*").true_count > len(invalid)
    is_identifier = has_digits and not match_pattern(valid, r"\d+(-\d+)?").false_count
    return is_majority and not is_identifier
