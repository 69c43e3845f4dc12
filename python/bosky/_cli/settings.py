"""The values of the options, grouped by subject."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bosky._training_record import PANDAS_MISSING_MARKERS

STDIN = "-"

_SPREADSHEET_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
_MARKERS = {*PANDAS_MISSING_MARKERS, *_SPREADSHEET_ERRORS, "NaT", "\\N", "?"}
# These may be levels of a category, but not numbers or times.
_QUANTITY_MARKERS = {
    *("na", "Na", "N/a", "n.a.", "N.A.", "NAN", "Nan", "Null", "nil", "none", "NONE", "missing"),
    *("Missing", "MISSING", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", ":"),
}


def get_file_name(path: str) -> str:
    return "standard input" if path == STDIN else path


def format_options(settings: Mapping[str, Any]) -> str:
    """The options that select these format settings."""
    options = {
        "decimal": f"--decimal {'point' if settings.get('decimal') == '.' else 'comma'}",
        "day_first": "--day-first" if settings.get("day_first") else "--month-first",
        "year_first": "--year-first",
        "min_year": f"--min-year {settings.get('min_year')}",
        "clock": f"--clock {settings.get('clock')}",
    }
    return " ".join(option for key, option in options.items() if key in settings)


@dataclass(frozen=True)
class FileOptions:
    """How to read a file, where its content is ambiguous."""

    separator: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    has_header: bool | None = None
    decimal: str | None = None
    day_first: bool | None = None
    year_first: bool = False
    min_year: int | None = None
    clock: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    skip_rows: tuple[int, ...] | None = ()
    """None for a file to which `--skip-row` does not apply."""
    lenient: bool = False

    def get_format_settings(self) -> dict[str, Any]:
        keys = "decimal", "year_first", "day_first", "clock"
        return {key: value for key in keys if (value := getattr(self, key)) is not None}

    def list_missing_markers(self, *, is_category: bool) -> set[str]:
        defaults = _MARKERS if is_category else _MARKERS | _QUANTITY_MARKERS
        return defaults.difference(self.not_missing).union(self.missing)


@dataclass(frozen=True)
class ColumnRoles:
    """The role of each column of a training file."""

    target: str
    task: Literal["classification", "regression"] | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    weights: str | None = None
    groups: str | None = None


@dataclass(frozen=True)
class TrainingOptions:
    """How to train the forest."""

    parameters: dict[str, Any]
    """The estimator's parameters that were set on the command line."""
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    tune: bool = False


@dataclass(frozen=True)
class OutputColumns:
    """The columns that `predict` writes in addition to the prediction."""

    keep: tuple[str, ...] = ()
    keep_all: bool = False
    probabilities: bool = False
    coverage: float | None = None
