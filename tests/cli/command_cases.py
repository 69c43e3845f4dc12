"""A small table of houses, and helpers that write it and run the command."""

import csv
import datetime as dt
import io
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pyarrow as pa
from bosky._cli.commands import main
from bosky._cli.datasets import read_training_dataset
from bosky._cli.messages import Notes
from bosky._cli.settings import ColumnRoles, FileOptions
from click.testing import CliRunner

COMMAND = [sys.executable, "-m", "bosky"]


def make_houses(n_rows=60, seed=0):
    """Columns of Python values, with a price that depends on all of them."""
    rng = np.random.default_rng(seed)
    area = np.round(rng.uniform(-500, 3000, n_rows), 2)
    rooms = rng.integers(1, 2000, n_rows)
    town = rng.choice(["Oslo", "São Paulo", "Pune, West"], n_rows)
    code = rng.choice(["007", "012", "130"], n_rows)
    days = rng.integers(0, 3000, n_rows)
    price = area + rooms + days + 900 * (town == "Oslo") + 700 * (code == "007")
    return {
        "área": [None if row % 11 == 5 else value for row, value in enumerate(area.tolist())],
        "rooms": rooms.tolist(),
        "town": town.tolist(),
        "code": code.tolist(),
        "sold": [dt.date(2015, 1, 1) + dt.timedelta(day) for day in days.tolist()],
        "price": np.round(price, 1).tolist(),
    }


def format_csv(columns, separator=",", header=str, **formatters):
    """The table as text. `formatters` has a function for any of: float, int, str, date, NoneType."""
    formatters = {"NoneType": lambda _: ""} | formatters
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(map(header, columns))
    for row in zip(*columns.values(), strict=True):
        writer.writerow(formatters.get(type(value).__name__, str)(value) for value in row)
    return text.getvalue()


def write_file(path, content):
    """Write a table, text or bytes."""
    content = format_csv(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def replace_value(columns, name, row, value):
    return columns | {
        name: [value if index == row else old for index, old in enumerate(columns[name])]
    }


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def run_json(*arguments):
    return json.loads(run_command(*arguments, "--json").stdout)


def get_error(*arguments):
    """The one line with which the command fails."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code in (1, 2)
    (line,) = (line for line in result.stderr.splitlines() if not line.startswith("Note: "))
    assert line.startswith("Error: ")
    return line


def list_advised_options(error):
    """The alternatives that an error advises, each as a list of arguments."""
    advice = re.search(r"(?:[Pp]ass|such as) (--.*)\.$", error)[1]
    return [shlex.split("--" + option.removeprefix("--")) for option in advice.split(" or --")]


def read_columns(path, **options):
    """The features that `fit` reads from a file with the target y, as lists, and the target."""
    dataset = read_training_dataset(str(path), ColumnRoles("y"), FileOptions(**options), Notes())
    columns = {name: pa.array(x, from_pandas=True).to_pylist() for name, x in dataset.X.items()}
    return columns | {"y": dataset.y.tolist()}


def run_process(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=120, check=False, **options)


def read_output(text):
    """CSV as a dict of columns."""
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    return {name: [row[index] for row in rows] for index, name in enumerate(header)}


def parse_floats(values):
    return [float(value) for value in values]
