"""Date and duration formats. Arrow parses ISO 8601, and `strptime` every other date."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bosky._cli.io.arrays import try_cast
from bosky._cli.io.formats import Format

# A date is normalized to its parts with single spaces between them, so these omit separators.
_DATE_PATTERNS: dict[str, dict[str, Any]] = {
    **{pattern: {} for pattern in ("%Y %m %d", "%Y %m", "%m %Y", "%b %Y", "%Y %b", "%Y %b %d")},
    **{pattern: {} for pattern in ("%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y")},
    **{pattern: {"day_first": True} for pattern in ("%d %m %Y", "%d %m %y")},
    **{pattern: {"day_first": False} for pattern in ("%m %d %Y", "%m %d %y")},
    "%y %m %d": {"year_first": True},
}
_PART, _NAME, _YEAR = r"\d{1,4}(?:st|nd|rd|th)?", "[a-z]{3,9}", r"(?:1[7-9]|2[01])\d\d"
# These only delimit the parts of a date. `strptime` validates them, including month names.
_DAY = (
    r"\d{1,4}[-/]\d\d?[-/]\d{1,4}"  # 2024-01-31, 1/31/24
    r"|\d{4}\.\d\d?\.\d\d?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"  # 31.1.2024, not version 1.2.10
    rf"|{_YEAR}[-/m]\d\d?|\d\d?[-/]{_YEAR}|{_YEAR}[- ]?q[1-4]"  # 2024-01, 2024M01, 1/2024, 2024Q1
    r"|\d{4}年\d\d?月(?:\d\d?日)?"  # 2024年1月31日
    rf"|(?:{_PART}[-/. ]*)?{_NAME}(?:[-/., ]*{_PART}){{1,2}}|\d{{4}}[-/ ]{_NAME}"  # 31st Jan 2024
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"  # "Wed, "
_TIME = r"(?:[01]?\d|2[0-4]):\d\d[\d:.,]*(?: ?[ap]m)?"  # 13:45:00.5, 1:45 PM
_ZONE = r"z|utc|gmt|(?:utc|gmt)?[-+][01]\d(?::?[0-5]\d)?"  # Z, -05, GMT+05:30
_DATE = rf"(?i)^{_WEEKDAY}(?P<day>{_DAY})(?:(?:t|,? +)(?P<time>{_TIME}) ?(?P<zone>{_ZONE})?)?$"
# "2 days 01:00:00.5", "1:45 PM", or "2 days".
_DURATION = re.compile(
    r"(?ai)(?:(-?\d{1,6}) days?,? \+?)?(\d{1,7}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)? ?([ap]m)?"
    r"|(-?\d{1,6}) days?"
)
# Candidate values of `min_year`. They differ for the years 35 to 68; POSIX uses the second.
_MIN_YEARS = (1935, 1969)
_PATTERN_SAMPLE_SIZE = 8


def list_time_formats(sample: list[str], zoned: bool | None, min_year: int | None) -> list[Format]:
    """The candidates for a column. If `zoned` is None, the majority of `sample` decides it."""
    matches = [match for value in sample if (match := re.match(_DATE, value))]
    zoned = 2 * sum(bool(m["zone"]) for m in matches) > len(matches) if zoned is None else zoned
    formats, zone = [], f"with{'' if zoned else 'out'} a time zone"
    days = [match["day"] for match in matches[:_PATTERN_SAMPLE_SIZE]]
    patterns = [p for p in _DATE_PATTERNS if any(_parse_day(day, p, 0) for day in days)]
    for pattern in patterns or list(_DATE_PATTERNS)[:1]:
        for year in ([min_year] if min_year else _MIN_YEARS) if "%y" in pattern else [0]:
            settings = _DATE_PATTERNS[pattern] | ({"min_year": year} if year else {})
            parse = partial(_parse_dates, pattern=pattern, zoned=zoned, min_year=year)
            description = f"a date in the format {pattern!r} {zone}"
            formats.append(Format("date", description, settings, parse))
    for clock in ("h:mm", "m:ss"):  # The units of a time with two fields.
        parse = partial(_parse_durations, clock=clock)
        formats.append(Format("duration", "a duration", {"clock": clock}, parse))
    return formats


def _parse_dates(text: pa.Array, pattern: str, zoned: bool, min_year: int) -> pa.Array:
    data_type = pa.timestamp("us", "UTC" if zoned else None)
    if pattern == "%Y %m %d" and (values := try_cast(text, data_type)) is not None:
        return values
    day, time, zone = pc.extract_regex(text, _DATE).flatten()
    days = _map_distinct(day, lambda value: _parse_day(value, pattern, min_year), data_type)
    times = _parse_durations(pc.replace_substring_regex(time, "^$", "0:00"), "h:mm")
    zone = pc.if_else(pc.equal(pc.not_equal(zone, ""), zoned), zone, None)
    return pc.subtract(pc.add(days, times), _map_distinct(zone, _parse_zone, times.type))


def _parse_durations(text: pa.Array, clock: str) -> pa.Array:
    # Rewrite 13.45.00 as 13:45:00, and 1 PM as 1:00PM.
    text = pc.replace_substring_regex(text, r"^([01]\d|2[0-3])\.(\d\d)\.(\d\d)$", r"\1:\2:\3")
    text = pc.replace_substring_regex(text, r"(?i)^(\d\d?) ?([ap]m)$", r"\1:00\2")
    return _map_distinct(text, lambda value: _parse_duration(value, clock), pa.duration("us"))


def _map_distinct(text: pa.Array, parse: Callable[[str], Any], data_type: pa.DataType) -> pa.Array:
    encoded = text.dictionary_encode()
    return pa.array(map(parse, encoded.dictionary.to_pylist()), data_type).take(encoded.indices)


@lru_cache(maxsize=2**16)
def _parse_day(text: str, pattern: str, min_year: int) -> dt.datetime | None:
    text = re.sub(r"(?i)q(\d)", lambda quarter: f" {3 * int(quarter[1]) - 2}", text)  # Q2 is April.
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)|(?<=sep)t(?!e)", "", text.lower())  # 1st Sept is 1 sep.
    text = " ".join(re.findall(rf"\d+|{_NAME}", text))
    for variant in {pattern, pattern.replace("%b", "%B")}:  # Jan or January.
        with suppress(ValueError):
            day = dt.datetime.strptime(text, variant)
            return day.replace(min_year + (day.year - min_year) % 100) if min_year else day
    return None


@lru_cache(maxsize=2**17)
def _parse_duration(text: str, clock: str) -> dt.timedelta | None:
    if (match := _DURATION.fullmatch(text)) is None:
        return None
    days, first, second, third, fraction, meridiem, only_days = match.groups()
    hours, minutes, seconds = int(first or 0), int(second or 0), int(third or 0)
    if first and not (third or days or meridiem) and clock == "m:ss":
        hours, minutes, seconds = 0, hours, minutes
    elif (fraction and not third) or (meridiem and hours > 12):
        return None
    if meridiem:
        hours = hours % 12 + 12 * (meridiem.lower() == "pm")
    total = 3600 * hours + 60 * minutes + seconds + float("0." + (fraction or ".0")[1:])
    return dt.timedelta(int(days or only_days or 0), total)


def _parse_zone(text: str) -> dt.timedelta | None:
    offset = re.sub(r"[^-+\d]", "", text) or "+00"
    return dt.datetime.strptime(offset.ljust(5, "0"), "%z").utcoffset()
