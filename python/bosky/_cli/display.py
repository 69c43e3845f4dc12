"""Prints results to standard output, as tables or as JSON."""

from __future__ import annotations

import json
import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from bosky._cli.messages import (
    escape_control_characters,
    format_count,
    format_names,
    quote,
)

if TYPE_CHECKING:
    from bosky._evaluation import Evaluation

_BAR_WIDTH = 20


def print_json(results: dict[str, Any]) -> None:
    click.echo(json.dumps(results, indent=2, allow_nan=False))


def print_line(text: str = "") -> None:
    click.echo(escape_control_characters(text))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> None:
    """Print an empty line and a table. `align` has < or > for each column."""
    lines = [list(map(escape_control_characters, line)) for line in [header, *rows]]
    widths = [max(map(_get_display_width, column)) for column in zip(*lines, strict=True)]
    output = [""]
    for line in lines:
        values = (
            format(value, f"{alignment}{width + len(value) - _get_display_width(value)}")
            for value, alignment, width in zip(line, align, widths, strict=True)
        )
        output.append("  ".join(values).rstrip())
    click.echo("\n".join(output))


def _get_display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _format_number(value: float) -> str:
    if not math.isfinite(value):
        return "-"
    magnitude = abs(value)
    return format(value, ".3g" if 0 < magnitude < 0.001 else ",.3f" if magnitude < 1000 else ",.0f")


def print_columns(columns: list[dict[str, Any]]) -> None:
    rows = ([c["name"], c["kind"], f"{c['n_missing']:,}", c["remark"]] for c in columns)
    print_table(["Column", "Type", "Missing", ""], rows, "<<><")


def print_scores(scores: Evaluation, title: str | None = None) -> None:
    title = f"{title or scores.kind.capitalize() + ' score'}, {format_count(scores.n_rows, 'row')}"
    rows = ([m.name, _format_number(m.value), _format_number(m.baseline)] for m in scores.metrics)
    print_table([title, "Forest", "Baseline"], rows, "<>>")
    print_line(f"The baseline is {scores.baseline}.")
    if scores.n_unseen:
        count = format_count(scores.n_unseen, "row")
        print_line(f"Counted as errors: {count} of a class unseen in training.")


def print_importances(ranking: list[dict[str, Any]]) -> None:
    scale = _BAR_WIDTH / largest if (largest := ranking[0]["importance"]) > 0 else 0
    rows = (
        [c["name"], f"{c['importance']:z.3f}", "#" * round(c["importance"] * scale)]
        for c in ranking
    )
    print_table(["Top columns", "Unbiased importance", ""], rows, "<><")


def print_model(model: dict[str, Any]) -> None:
    target = f" of {quote(model['target'])}" if model["target"] else ""
    print_line(f"Task: {model['task']}{target}")
    if model["classes"]:
        print_line(f"Classes: {format_names(map(str, model['classes']))}")
    print_line(
        f"Size: {format_count(model['n_trees'], 'tree')}, {format_count(model['n_nodes'], 'node')}, depth "
        f"up to {model['max_depth']}, {model['nbytes'] / 1e6:,.1f} MB in memory"
    )
    print_line(f"Calibrated for --interval: {'yes' if model['calibrated'] else 'no'}")
    rows = (
        [str(c["name"]), c["kind"], format_names(map(str, c.get("levels", ())))]
        for c in model["columns"]
    )
    print_table(["Column", "Type", "Levels"], rows, "<<<")
