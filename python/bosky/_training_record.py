"""The metadata about the training file that `bosky fit` stores in a model."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bosky._core import Model as CoreModel

COMMAND_SECTION = "command"

#: The strings that `pandas.read_csv` reads as missing values by default.
PANDAS_MISSING_MARKERS = frozenset(
    {
        *("", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None"),
        *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
    }
)


def parse_missing_codes(markers: Iterable[str]) -> list[float]:
    """The numbers among `markers`. They match by value, so that -999 also matches -999.0."""
    codes = set()
    for marker in markers:
        with suppress(ValueError):
            codes.add(float(marker))
    return sorted(codes)


@dataclass(frozen=True)
class TrainingRecord:
    """The `command` section. The fields are its JSON keys, all of which are optional."""

    target: str | None = None
    missing: list[str] = field(default_factory=list)
    not_missing: list[str] = field(default_factory=list)
    spellings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The settings of each column's format, by the column's name."""
    separator: str | None = None
    """Empty for a format other than delimited text, and None where it was not recorded."""
    numbered_columns: int | None = None
    """The number of columns, if the file had no header."""
    weights: str | None = None
    groups: str | None = None

    @classmethod
    def read(cls, core: CoreModel) -> TrainingRecord:
        """The record of a model, which is empty unless the command trained it."""
        section = json.loads(core.get_section(COMMAND_SECTION) or "{}")
        return cls(**{f.name: section[f.name] for f in fields(cls) if f.name in section})

    def attach(self, core: CoreModel) -> CoreModel:
        codes = filter(math.isfinite, parse_missing_codes(self.missing))
        core = core.with_missing_codes(sorted(codes))
        return core.with_section(COMMAND_SECTION, json.dumps(vars(self), sort_keys=True).encode())
