"""The `bosky` command on a million-row CSV, against scripts that call the library."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.options import Options
from benches.report import Table, format_duration, format_megabytes

ROW_COUNT = 1_000_000
COMMAND = ("-m", "bosky")
FIT_COMMAND = (*COMMAND, "fit", "data.csv", "-t", "y", "--drop", "id", "-o", "model.bosky")
PREDICT_COMMAND = (*COMMAND, "predict", "model.bosky", "data.csv", "--keep", "id", "-o", "out.csv")

# The scripts use Arrow's type inference and no validation, which is the minimum cost of reading.
READ_SCRIPT = """
import bosky, pyarrow.csv
X = pyarrow.csv.read_csv("data.csv")
"""
FIT_SCRIPT = """
X, y = X.drop_columns(["id", "y"]), X["y"].to_numpy()
forest = bosky.RandomForestClassifier({tree_count}, oob_score={oob_score}, random_state=0).fit(X, y)
if {oob_score}:
    from bosky.inspection import unbiased_importance
    unbiased_importance(forest, X, y)
forest.save("script.bosky")
"""
PREDICT_SCRIPT = """
predictions = bosky.load("model.bosky").predict(X)
pyarrow.csv.write_csv(pyarrow.table({"id": X["id"], "prediction": predictions}), "script.csv")
"""
# A child process inherits its parent's peak memory, so a separate process generates the table.
GENERATE_SCRIPT = """
import numpy as np, pyarrow, pyarrow.csv
rng, row_count = np.random.default_rng(0), {row_count}
x = rng.normal(size=(8, row_count)).round(4)
town, day = rng.integers(50, size=row_count), rng.integers(3000, size=row_count)
signal = x[0] + x[1] * x[2] + town % 3 - day / 1500 + rng.normal(size=row_count) / 2
columns = {{
    f"x{{j}}": pyarrow.array(x[j], mask=rng.random(row_count) < 0.02 * (j % 2)) for j in range(8)
}}
columns["town"] = np.char.add("town ", town.astype(str))
columns["day"] = np.datetime64("2015-01-01") + day
table = pyarrow.table({{"id": np.arange(row_count), **columns, "y": (signal > 0).astype(int)}})
pyarrow.csv.write_csv(table, "data.csv")
"""


def run_suite(options: Options) -> Iterator[Table]:
    tree_count = options.tree_count or 100
    table = Table(
        f"Wall time of the command on {ROW_COUNT:,} rows of 10 columns, with {tree_count} trees",
        ["command", "script", "command's time", "script's time", "overhead", "command's memory"],
    )
    with TemporaryDirectory() as directory:

        def measure_process(*arguments: str) -> tuple[float, int]:
            return run_python(arguments, Path(directory), options.thread_count)

        def compare_with_script(
            name: str, command_cost: tuple[float, int], script_name: str, script: str
        ) -> None:
            seconds, memory = command_cost
            script_seconds, _ = measure_process("-c", READ_SCRIPT + script)
            cells = (
                format_duration(seconds),
                format_duration(script_seconds),
                f"{seconds / script_seconds - 1:+.0%}",
            )
            table.rows.append([name, script_name, *cells, format_megabytes(memory)])

        measure_process("-c", GENERATE_SCRIPT.format(row_count=ROW_COUNT))
        fit_cost = measure_process(*FIT_COMMAND, "--trees", str(tree_count))
        if options.is_selected("fit"):
            compare_with_script(
                "fit",
                fit_cost,
                "fit, score, importances",
                FIT_SCRIPT.format(tree_count=tree_count, oob_score=True),
            )
        if options.is_selected("fit-alone"):
            compare_with_script(
                "fit",
                fit_cost,
                "fit alone",
                FIT_SCRIPT.format(tree_count=tree_count, oob_score=False),
            )
        if options.is_selected("predict"):
            compare_with_script(
                "predict", measure_process(*PREDICT_COMMAND), "predict", PREDICT_SCRIPT
            )
        seconds, _ = sorted(measure_process(*COMMAND, "--help") for _ in range(5))[2]
        table.rows.append(["--help", "-", format_duration(seconds), "-", "-", "-"])
    yield table


def run_python(arguments: tuple[str, ...], directory: Path, thread_count: int) -> tuple[float, int]:
    """Run a new interpreter, and return its wall time in seconds and its peak memory in bytes."""
    environment = os.environ | {"OMP_NUM_THREADS": str(thread_count)}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=directory, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"python {' '.join(arguments)} failed with wait status {status}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
