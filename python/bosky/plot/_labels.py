"""Formatting of labels, and lookup of a class or output by its label."""

import textwrap
from typing import Any

from bosky._data.scalars import is_missing

_MAX_VALUE_LENGTH = 30


def escape_mathtext(text: object) -> str:
    """Escape dollar signs, because matplotlib parses the text between two of them as a formula."""
    return str(text).replace("$", r"\$")


def wrap_text(text: str, width: int, max_lines: int) -> str:
    """Wrap `text` at `width` characters, and truncate it with an ellipsis after `max_lines`."""
    return textwrap.fill(text, width, max_lines=max_lines, placeholder=" …", break_on_hyphens=False)


def format_value(value: Any) -> str:
    """Format a number, level or time as a short, escaped label."""
    if is_missing(value):
        return "missing"
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    if len(text) > _MAX_VALUE_LENGTH:
        text = text[: _MAX_VALUE_LENGTH - 1] + "…"
    return escape_mathtext(text)


def format_axis_label(measure: str, output_name: Any) -> str:
    """Format a label such as "Probability of yes"."""
    return measure if output_name is None else f"{measure} of {escape_mathtext(output_name)}"


def get_output_index(output_names: list[Any], output: Any) -> int:
    """Return the index of `output`, which is interpreted first as a name and then as an index."""
    if output in output_names:
        return output_names.index(output)
    if isinstance(output, int) and 0 <= output < len(output_names):
        return output
    raise ValueError(f"There is no class or output {output!r} among {output_names[:20]}.")
