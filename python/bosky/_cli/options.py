"""The options that several commands share. Each group is passed to its command as one object."""

import functools
import io
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from typing import Any

import click
from click import option

from bosky._cli.messages import UsageError
from bosky._cli.settings import STDIN, ColumnRoles, FileOptions, OutputColumns, TrainingOptions

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

DATA = click.Path(exists=True, dir_okay=False, allow_dash=True)
MODEL = click.Path(exists=True, dir_okay=False)
OUTPUT = click.Path(dir_okay=False, readable=False)


class NumberOrKeyword(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A parameter for which 1 is a count, 1.0 a fraction, and some keywords are valid."""

    name = "number"

    def __init__(self, *keywords: str) -> None:
        self.keywords = keywords

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        for number in (int, float):
            with suppress(ValueError):
                return number(value)
        if value not in self.keywords:
            self.fail(f"{value!r} is not {' or '.join(['a number', *self.keywords])}.", param, ctx)
        return value


def check_output(output: str | None, *inputs: str | None) -> None:
    """Reject an output that is an input or has no directory. None is standard output."""
    if output is not None and not os.path.isdir(directory := os.path.dirname(output) or "."):
        raise UsageError(f"Cannot write {output}: there is no directory {directory}.")
    output_id = _get_file_id(sys.stdout if output is None else output)
    input_ids = [_get_file_id(sys.stdin if path == STDIN else path) for path in inputs if path]
    if output_id is not None and output_id in input_ids:
        name = output or "Standard output"
        raise UsageError(
            f"{name} is also an input, and would be overwritten. Pass another --output."
        )


def _get_file_id(file: Any) -> tuple[int, int] | None:
    """The device and inode of a path or a stream, if it is a regular file."""
    with suppress(OSError):
        status = os.stat(file if isinstance(file, str) else file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _parse_separator(_context: Any, _parameter: Any, value: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(value or "", value)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise click.BadParameter("expected one character other than a quote, or tab, or space.")
    return separator


def _parse_encoding(_context: Any, _parameter: Any, value: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), value)
    except LookupError:
        raise click.BadParameter(f"{value!r} is not a text codec, such as cp1252.") from None
    return value


def _group_options(
    name: str, collect: Callable[[dict[str, Any]], Any], *options: Decorator
) -> Decorator:
    """Add the options, and pass the result of `collect` on their values as the argument `name`."""

    def add_options(command: Command) -> Command:
        @functools.wraps(command)
        def call_with_group(**values: Any) -> None:
            group = collect(values)
            command(**values, **{name: group})

        decorated: Command = call_with_group
        for add_option in reversed(options):
            decorated = add_option(decorated)
        return decorated

    return add_options


def _collect_fields(kind: Any) -> Callable[[dict[str, Any]], Any]:
    return lambda values: kind(**{field.name: values.pop(field.name) for field in fields(kind)})


def _make_column_option(name: str, help: str) -> Decorator:
    return option(name, metavar="COLUMN", multiple=True, help=f"{help} May be repeated.")


def _parse_decimal(_context: Any, _parameter: Any, value: str | None) -> str | None:
    return {"point": ".", "comma": ","}.get(value or "", value)


as_json = option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
jobs = option("-j", "--jobs", "--n-jobs", type=int, help="Threads to use.  [default: all]")
progress = option(
    "--progress/--no-progress", default=None, help="Progress bars.  [default: in a terminal]"
)
test = option("--test", type=DATA, metavar="FILE", help="Also score these held-out rows.")

column_roles = _group_options(
    "roles",
    _collect_fields(ColumnRoles),
    option("-t", "--target", metavar="COLUMN", required=True, help="The column to predict."),
    option(
        "--task",
        type=click.Choice(["classification", "regression"]),
        help="Predict a class or a quantity.  [default: as the target suggests]",
    ),
    _make_column_option("--drop", "Exclude this column."),
    _make_column_option(
        "--categorical", "Read this column as categories, even if it holds numbers."
    ),
    option("--weights", metavar="COLUMN", help="The column of sample weights."),
    option(
        "--groups",
        metavar="COLUMN",
        help="Keep rows with the same value together, such as one patient's, for an unbiased score.",
    ),
)

output_columns = _group_options(
    "columns",
    _collect_fields(OutputColumns),
    _make_column_option("--keep", "Copy this column, such as an id, to the output."),
    option("--keep-all", is_flag=True, help="Copy every column to the output."),
    option("--probabilities", "--proba", is_flag=True, help="Add each class's probability."),
    option(
        "--interval",
        "coverage",
        metavar="COVERAGE",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        help="Add bounds, or a set of classes, that cover this fraction of targets, such as 0.9.",
    ),
)

file_options = _group_options(
    "options",
    _collect_fields(FileOptions),
    option(
        "--separator",
        metavar="CHARACTER",
        callback=_parse_separator,
        help="The field separator, such as ';', tab or space.",
    ),
    option(
        "--encoding",
        metavar="CODEC",
        callback=_parse_encoding,
        default="utf-8",
        help="The encoding of a text file, such as cp1252 or utf-16.  [default: utf-8]",
    ),
    option(
        "--sheet", metavar="NAME", help="The sheet of a workbook.  [default: the first visible]"
    ),
    option(
        "--header/--no-header",
        "has_header",
        default=None,
        help="Whether the file has a header. Without one, columns are numbered from 1.",
    ),
    option(
        "--decimal",
        type=click.Choice(["point", "comma", ".", ","]),
        metavar="[point|comma]",
        callback=_parse_decimal,
        help="The decimal mark, where 1,234 could be either.",
    ),
    option("--day-first/--month-first", default=None, help="The order of 01/02/2024."),
    option("--year-first", is_flag=True, help="Read 24-01-02 as 2 January 2024."),
    option(
        "--min-year",
        type=click.IntRange(1, 9900),
        metavar="YEAR",
        help="The earliest year that two digits can mean, such as 1920.",
    ),
    option("--clock", type=click.Choice(["h:mm", "m:ss"]), help="The fields of 12:30."),
    option("--missing", metavar="TEXT", multiple=True, help="Read this value as missing too."),
    option(
        "--not-missing",
        metavar="TEXT",
        multiple=True,
        help="Read this marker, such as NA, as text.",
    ),
    option(
        "--skip-row",
        "skip_rows",
        type=click.IntRange(1),
        metavar="N",
        multiple=True,
        help="Exclude a row; 1 is the first below the header.",
    ),
    option("--lenient", is_flag=True, help="Accept short rows and unclosed quotes."),
)

# Each option's last name is the estimator's parameter. None leaves the estimator's default.
_PARAMETERS: list[tuple[str, Any, str]] = [
    (
        "--trees --n-estimators",
        NumberOrKeyword("auto"),
        "The number of trees, or auto.  [default: 100]",
    ),
    (
        "--max-features",
        NumberOrKeyword("sqrt", "log2"),
        "Columns tried at each split: a count, a fraction, sqrt or log2.",
    ),
    ("--min-samples-leaf", NumberOrKeyword(), "The minimum rows in a leaf; more is smoother."),
    ("--min-samples-split", NumberOrKeyword(), "The minimum rows in a node that is split."),
    ("--min-weight-fraction-leaf", float, "The minimum fraction of all weight in a leaf."),
    ("--min-impurity-decrease", float, "The minimum gain of a split."),
    ("--max-depth", int, "The maximum splits from root to leaf."),
    ("--max-leaf-nodes", int, "The maximum leaves in a tree."),
    ("--max-samples", NumberOrKeyword(), "Rows drawn for each tree: a count or a fraction."),
    ("--max-features-per-tree", NumberOrKeyword("sqrt", "log2"), "Columns that each tree may use."),
    ("--replace", bool, "Whether a tree may draw a row twice.  [default: yes]"),
    ("--ccp-alpha", float, "Prune branches that gain no more than this for each leaf."),
    ("--criterion", str, "gini or entropy; squared_error, absolute_error or poisson."),
    ("--splitter", str, "How thresholds are found, such as best or random."),
    (
        "--class-weight",
        click.Choice(["balanced", "balanced_subsample"]),
        "Weight classes by inverse frequency.",
    ),
    ("--voting", click.Choice(["soft", "hard"]), "Average the trees' probabilities, or votes."),
    ("--seed --random-state", int, "The same seed gives the same model.  [default: 0]"),
]


def _get_parameter_name(flags: str) -> str:
    return flags.rpartition("--")[2].replace("-", "_")


def _collect_training_options(values: dict[str, Any]) -> TrainingOptions:
    arguments = {
        name: values.pop(name) for name in (_get_parameter_name(row[0]) for row in _PARAMETERS)
    }
    parameters = {name: value for name, value in arguments.items() if value is not None}
    return TrainingOptions(parameters, *map(values.pop, ("increasing", "decreasing", "tune")))


training_options = _group_options(
    "training",
    _collect_training_options,
    option("--tune", is_flag=True, help="Choose --max-features and --min-samples-leaf by score."),
    *(
        option(*f.split(), _get_parameter_name(f), type=kind, help=help)
        for f, kind, help in _PARAMETERS
    ),
    _make_column_option(
        "--increasing", "Constrain the prediction to be non-decreasing in this column."
    ),
    _make_column_option(
        "--decreasing", "Constrain the prediction to be non-increasing in this column."
    ),
)
