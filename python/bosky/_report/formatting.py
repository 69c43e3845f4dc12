"""Formatting of numbers and table values for the report."""

import math
from typing import Any

_UNDEFINED = "\N{EN DASH}"
_MAX_TEXT_LENGTH = 40
_SIGNIFICANT_DIGITS = 3


def format_number(value: float) -> str:
    """Format at least three significant digits, with an exponent only for extreme magnitudes."""
    if not math.isfinite(value):
        return _UNDEFINED
    if value == 0 or not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{_SIGNIFICANT_DIGITS}g}"
    decimals = max(0, _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def format_percent(fraction: float) -> str:
    """Format a percentage with one decimal, without rounding to 0% or 100%."""
    if not math.isfinite(fraction):
        return _UNDEFINED
    if 0 < fraction < 0.001 or 0.999 < fraction < 1:
        return "<0.1%" if fraction < 0.5 else ">99.9%"
    return f"{fraction:.1%}"


def format_value(value: Any) -> str:
    """Format a number, level or time from the user's data."""
    if value is None or value != value:  # noqa: PLR0124
        return "missing"
    if isinstance(value, float):
        # Thousands separators are omitted, because the value may be a year or a code.
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e16 else f"{value:.6g}"
    text = str(value)
    return text if len(text) <= _MAX_TEXT_LENGTH else text[: _MAX_TEXT_LENGTH - 1] + "…"
