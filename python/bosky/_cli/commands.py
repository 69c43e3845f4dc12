"""The commands and their help. Each imports its implementation lazily, so that help is fast."""

import signal
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

import click

from bosky import __version__
from bosky._cli import options as shared
from bosky._cli.messages import PipeTolerantStream, UsageError, escape_control_characters
from bosky._cli.options import DATA, MODEL, OUTPUT, check_output

_EXTRAS = {"onnx": "onnx", "pyarrow": "cli", "python_calamine": "cli"}
_TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class CommandGroup(click.Group):
    """Converts every error that input can cause to one line and an exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            getattr(stream, "reconfigure", dict)(errors="backslashreplace")
        # Unlike the default action, SystemExit unwinds, which removes a partly written output.
        # A signal that the parent ignores, as under nohup, stays ignored.
        handled = [n for n in _TERMINATION_SIGNALS if signal.getsignal(n) == signal.SIG_DFL]
        for number in handled:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        # `predict` writes to `sys.stdout.buffer` instead, so it exits at a closed pipe.
        stdout, stderr = (cast(TextIO, PipeTolerantStream(s)) for s in (sys.stdout, sys.stderr))
        try:
            with warnings.catch_warnings(), redirect_stdout(stdout), redirect_stderr(stderr):
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from None
        except BrokenPipeError:
            raise  # click exits quietly when a reader such as `head` closes the pipe.
        except ModuleNotFoundError as error:
            extra = _EXTRAS.get(error.name or "", "all")
            raise UsageError(f"{error}. Install bosky with its [{extra}] extra.") from None
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise UsageError(_to_one_line(message)) from None
        except (ValueError, TypeError, OverflowError, MemoryError) as error:
            raise UsageError(_to_one_line(str(error) or "Out of memory.")) from None
        finally:
            for number in handled:
                signal.signal(number, signal.SIG_DFL)


def _to_one_line(text: str) -> str:
    return escape_control_characters(" ".join(text.split()))


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {_to_one_line(str(message))}", err=True)


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="bosky")
def main() -> None:
    """Random forests from a data file: a model, an unbiased score and an explanation.

    \b
      bosky fit houses.csv --target price -o model.bosky
      bosky predict model.bosky new.csv --keep id -o predictions.csv
      bosky report houses.csv --target price -o report.html

    A data file is delimited text (compressed or not), Parquet, Arrow or a workbook; - is standard
    input. Results go to standard output, and notes and progress to standard error.
    """


@main.command()
@click.argument("data", type=DATA)
@shared.column_roles
@click.option("-o", "--output", type=OUTPUT, help="Save the model here.")
@shared.test
@shared.as_json
@shared.training_options
@shared.file_options
@shared.jobs
@shared.progress
def fit(**arguments: Any) -> None:
    """Train a forest, and print its scores.

    Prints each column's type, the out-of-bag score and a constant baseline, the most important
    columns, and warnings about ids, target leakage and duplicate rows.

    \b
      bosky fit houses.csv --target price --drop id -o model.bosky
    """
    check_output(arguments["output"], arguments["data"], arguments["test"])
    from bosky._cli.fit import run_fit

    run_fit(**arguments)


@main.command()
@click.argument("model_path", metavar="MODEL", type=MODEL)
@click.argument("data", type=DATA, default="-")
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    help="Write to this .csv, .tsv, .gz, .jsonl or .parquet file.  [default: standard output]",
)
@shared.output_columns
@click.option("--json", "as_json", is_flag=True, help="Write a line of JSON for each row.")
@click.option("--raw", is_flag=True, help="Do not escape spreadsheet formulas such as =1+1.")
@shared.file_options
@shared.jobs
@shared.progress
def predict(**arguments: Any) -> None:
    """Predict each row of a file, of any size.

    Columns are found by name and read as in training. Rows keep their order. Without DATA, CSV is
    read from standard input.

    \b
      bosky predict model.bosky new.csv --keep id --interval 0.9 -o out.csv
    """
    if arguments["output"] in ("-", "/dev/stdout"):
        arguments["output"] = None
    check_output(arguments["output"], arguments["model_path"], arguments["data"])
    from bosky._cli.predict import run_predict

    run_predict(**arguments)


@main.command()
@click.argument("model_path", metavar="MODEL", type=MODEL)
@click.argument("data", type=DATA)
@click.option(
    "-t", "--target", metavar="COLUMN", help="The target column.  [default: as in training]"
)
@click.option("--weights", metavar="COLUMN", help="The column of sample weights.")
@shared.as_json
@shared.file_options
@shared.jobs
def evaluate(**arguments: Any) -> None:
    """Score a model on held-out rows, or out of bag on its training rows.

    \b
      bosky evaluate model.bosky test.csv
    """
    from bosky._cli.fit import run_evaluate

    run_evaluate(**arguments)


@main.command()
@click.argument("data", type=DATA)
@shared.column_roles
@click.option("-o", "--output", type=OUTPUT, required=True, help="Write the page here.")
@click.option("--title", help="The page's heading.")
@shared.test
@shared.as_json
@shared.training_options
@shared.file_options
@shared.jobs
@shared.progress
def report(**arguments: Any) -> None:
    """Train a forest, and explain it in one HTML page.

    \b
      bosky report houses.csv --target price -o report.html
    """
    check_output(arguments["output"], arguments["data"], arguments["test"])
    from bosky._cli.fit import run_report

    run_report(**arguments)


@main.command()
@click.argument("model_path", metavar="MODEL", type=MODEL)
@shared.as_json
def info(**arguments: Any) -> None:
    """Show a model's task, columns and size."""
    from bosky._cli.saved import run_info

    run_info(**arguments)


@main.command()
@click.argument("model_path", metavar="MODEL", type=MODEL)
@click.option("--onnx", is_flag=True, expose_value=False, help="The format, and the only one.")
@click.argument("path", type=OUTPUT, required=False, metavar="[OUTPUT]")
@click.option("-o", "--output", type=OUTPUT, help="Write here.  [default: MODEL, ending in .onnx]")
@shared.as_json
def export(model_path: str, path: str | None, output: str | None, as_json: bool) -> None:
    """Convert a model for ONNX Runtime.

    \b
      bosky export model.bosky --onnx -o model.onnx
    """
    output = output or path or model_path.removesuffix(".bosky") + ".onnx"
    check_output(output, model_path)
    from bosky._cli.saved import run_export

    run_export(model_path, output, as_json)
