"""Number formats: 1234.5, 1.234,5, (12), $1,200, 12 kg, true. Arrow parses the digits."""

import re
from collections import Counter
from functools import partial
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from bosky._cli.io.arrays import match_pattern, try_cast
from bosky._cli.io.formats import Format

_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}"
# A group of thousands, by decimal mark: ",234" or the Indian ",34,567"; ".234".
_GROUPS = {".": rf"(?:,\d\d)*[,{_SPACERS}]\d\d\d", ",": rf"[.{_SPACERS}]\d\d\d"}
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?"  # $, R$, USD
_DIGITS = rf"[.,]?\d(?:[\d.,{_SPACERS}]*\d)?(?:[eE][-+]?\d+)?"  # 1,234.5 or 1.234,5e3
_SUFFIX = r"[^\d\s.,()+:/-][^\d()]{0,11}[23]?"  # kg, %, km/h, m2
_UNIT = rf"[(+-]?(?:({_CURRENCY}) *[(-]?{_DIGITS}|{_DIGITS} ?({_SUFFIX}))\)?"  # $(35), -12 kg
_CODE = r"0\d+|9\d{18}|\d{20,}"  # 007, or an integer that may overflow 64 bits.
# Units that scale the number, so that a value without the unit is not comparable: 0.15 and 15%.
SCALE_UNIT = re.compile("(?i)[%‰kmb]|bn|mn|mio|(?:thousand|million|billion)s?")


def list_number_formats(sample: list[str], unit: str | None) -> list[Format]:
    """The candidates for a column with `unit`; None takes the most frequent one in `sample`."""
    units = [""] if not unit else [unit] if SCALE_UNIT.fullmatch(unit) else ["", unit]
    if unit is None:
        counts = Counter(m[1] or m[2] for value in sample if (m := re.fullmatch(_UNIT, value)))
        units += [name for name, _ in counts.most_common(1)]
    formats = []
    for name, thousands, decimal in product(units, (False, True), ".,"):
        settings = {"unit": name, "thousands": thousands, "decimal": decimal}
        description = f"a number in {name}" if name else "a number"
        description += " with a decimal comma" if decimal == "," else ""
        parse = partial(_parse_numbers, decimal=decimal, thousands=thousands, unit=name)
        formats.append(Format("number", description, settings, parse))
    return [*formats, Format("number", "true or false", {}, _parse_booleans)]


def _parse_booleans(text: pa.Array) -> pa.Array:
    return pc.index_in(pc.utf8_lower(text), pa.array(["false", "true"])).cast(pa.bool_())


def _parse_numbers(text: pa.Array, decimal: str, thousands: bool, unit: str) -> pa.Array:
    if unit:  # Remove it from either end, as in -$3 or (3 kg). Only a currency is optional.
        literal = "".join(rf"\x{{{ord(character):x}}}" for character in unit)
        bare = pc.replace_substring_regex(text, rf"^([-+(]?){literal} *| ?{literal}(\)?)$", r"\1\2")
        if re.fullmatch(_CURRENCY, unit):  # The accounting format writes zero as a dash.
            text = pc.replace_substring_regex(bare, "^-$", "0")
        else:
            text = pc.if_else(match_pattern(text, rf".*{literal}\)?"), bare, None)
    if pc.match_substring_regex(text, "[-)]$").true_count:  # (12) and 12- are -12.
        text = pc.replace_substring_regex(text, r"^(?:\((.*)\)|(.*)-)$", r"-\1\2")
    digits = rf"\d+|[1-9]\d?\d?(?:{_GROUPS[decimal]})+" if thousands else r"\d+"  # 1234, 1,234
    pattern = rf"[-+]?(?:(?:{digits})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    text = pc.if_else(match_pattern(text, pattern), text, None)
    if thousands:
        text = pc.replace_substring_regex(text, f"[.,{_SPACERS}]".replace(decimal, ""), "")
    return cast_numbers(pc.replace_substring(text, decimal, "."))


def cast_numbers(text: pa.Array) -> pa.Array | None:
    """Parse as float64, or as int64 where that would round integers. None if any is invalid."""
    values = try_cast(text, pa.float64())
    if values is None or (pc.max(pc.abs(values)).as_py() or 0) < 2**53:
        return values
    return try_cast(text, pa.int64()) or values


def find_code(text: pa.Array) -> str | None:
    """Return a value that marks the column as codes, which numeric parsing would conflate."""
    if match_pattern(text, r"-.*|.*[.,].*").true_count:  # Codes have no -1 or 1.5 among them.
        return None
    codes = text.filter(match_pattern(text, _CODE))
    if not match_pattern(text, r"1?\d[-+]?").false_count:  # A suffix as in 1- marks a grade.
        codes = text.filter(pc.ends_with(text, "-"))
    elif len(codes) == 1 and len(pc.binary_length(text).drop_null().unique()) > 1:
        return None  # A single leading zero among variable-length integers is a typo.
    is_frequent = len(codes) >= max((len(text) - text.null_count) / 100, 1)
    return str(codes[0].as_py()) if is_frequent else None
