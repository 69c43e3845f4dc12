"""predict_proba for one row in each format, for batches of 1 to 100,000, and through FastAPI."""

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import bosky
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benches.cases import CLASSIFIER, Case, Dataset
from benches.libraries import LIBRARIES, UnsupportedCaseError
from benches.measure import MeasurementError, run_in_subprocess, time_calls
from benches.options import Options
from benches.report import Table, format_duration, format_ratio
from benches.service import run_server, send_request

Predict = Callable[[Any], Any]

BATCH_SIZES = (1, 3, 10, 30, 100, 300, 1_000, 10_000, 100_000)
PEERS = ("onnxruntime", "onedal", "snapml", "sklearn")
# Calls cycle through this many inputs, so the CPU's branch predictor cannot memorize tree paths.
INPUT_COUNT = 1_000
REQUEST_COUNT = 3_000


def generate_data() -> Dataset:
    X, y = make_classification(30_000, 20, n_informative=10, flip_y=0.05, random_state=0)
    return Dataset.split_rows(X.astype(np.float32), y, 20_000)


def run_suite(options: Options) -> Iterator[Table]:
    benchmarks = {
        "one-row": time_single_row,
        "batches": time_batches,
        "service": time_service,
        "start": time_startup,
    }
    for case in options.select_cases(
        Case(name, generate_data, CLASSIFIER, 100) for name in benchmarks
    ):
        yield benchmarks[case.name](case, case.load_data(), options)


def time_per_call(predict: Predict, inputs: Sequence[Any], options: Options) -> float:
    predict(inputs[0])
    input_cycle = itertools.cycle(inputs)
    return time_calls(lambda: predict(next(input_cycle)), options.min_duration / 4)[0]


def to_frame(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rows).add_prefix("x")


def select_libraries(options: Options, default_peers: Sequence[str]) -> list[str]:
    """Add skl2onnx's float32 graph, on which onnxruntime is sometimes faster."""
    libraries = options.select_libraries(default_peers)
    return [*libraries, "skl2onnx"] if "onnxruntime" in libraries else libraries


def create_predictor(library: str, case: Case, data: Dataset, thread_count: int) -> Predict:
    """Return a library's predict_proba. onnxruntime runs bosky's forest, exported to ONNX."""
    if library not in ("onnxruntime", "skl2onnx"):
        return LIBRARIES[library].create_job(case, data, thread_count).fit().predict_proba
    import onnxruntime

    model = LIBRARIES["bosky"].create_job(case, data, thread_count).fit().model_
    if library == "skl2onnx":
        import skl2onnx

        graph = skl2onnx.to_onnx(model.to_sklearn(), data.X[:1], options={"zipmap": False})
    else:
        graph = model.to_onnx()
    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = thread_count
    session = onnxruntime.InferenceSession(graph.SerializeToString(), session_options)
    return lambda rows: session.run(["probabilities"], {"X": rows})


def time_batch_sizes(
    library: str, case: Case, data: Dataset, sizes: Sequence[int], options: Options
) -> list[float] | None:
    """Time a batch of each size, at a peer's faster thread count. Return None on failure."""

    def time_with_threads(thread_count: int) -> list[float]:
        try:
            predict = create_predictor(library, case, data, thread_count)
        except ImportError as error:
            raise UnsupportedCaseError from error
        rows = np.resize(data.X_test, (max(*sizes, INPUT_COUNT), data.X.shape[1]))
        rows = rows.astype(np.float64 if library == "onnxruntime" else np.float32)
        inputs = (
            [rows[offset : offset + size] for offset in range(0, len(rows) - size + 1, size)]
            for size in sizes
        )
        return [time_per_call(predict, batches[:INPUT_COUNT], options) for batches in inputs]

    thread_counts = {options.thread_count} if library == "bosky" else {1, options.thread_count}
    try:
        runs = [
            run_in_subprocess(partial(time_with_threads, thread_count), options.timeout)
            for thread_count in thread_counts
        ]
    except MeasurementError:
        return None
    return np.min(runs, axis=0).tolist()


def time_batches(case: Case, data: Dataset, options: Options) -> Table:
    libraries = select_libraries(options, PEERS)
    results = [time_batch_sizes(library, case, data, BATCH_SIZES, options) for library in libraries]
    table = Table("predict_proba by batch size", ["rows", *libraries, "fastest peer / bosky"])
    for index, size in enumerate(BATCH_SIZES):
        bosky_seconds, *peer_seconds = seconds = [result and result[index] for result in results]
        fastest = min(filter(None, peer_seconds), default=None)
        ratio = fastest and bosky_seconds and fastest / bosky_seconds
        cells = (format_duration(timing) if timing else "-" for timing in seconds)
        table.rows.append([f"{size:,}", *cells, format_ratio(ratio)])
    return table


def time_single_row(case: Case, data: Dataset, options: Options) -> Table:
    rows = data.X_test[:INPUT_COUNT]
    frame, named_data = to_frame(rows), data.map_tables(to_frame)
    arrays = np.split(rows, INPUT_COUNT)
    frames = [frame[offset : offset + 1] for offset in range(INPUT_COUNT)]
    create_job = LIBRARIES["bosky"].create_job
    estimator, named_estimator = (
        create_job(case, dataset, options.thread_count).fit() for dataset in (data, named_data)
    )
    calls = {
        "Model, array": (estimator.model_.predict_proba, arrays),
        "Model, dict": (named_estimator.model_.predict_proba, frame.to_dict("records")),
        "Model, pandas": (named_estimator.model_.predict_proba, frames),
        "estimator, array": (estimator.predict_proba, arrays),
        "estimator, pandas": (named_estimator.predict_proba, frames),
    }
    peers = select_libraries(options, ["onnxruntime", "sklearn"])[1:]
    if "sklearn" in peers:
        peers.remove("sklearn")
        for input_format, (table, inputs) in {
            "array": (data, arrays),
            "pandas": (named_data, frames),
        }.items():
            calls[f"sklearn, {input_format}"] = create_predictor("sklearn", case, table, 1), inputs
    seconds = {name: time_per_call(*call, options) for name, call in calls.items()}
    for peer in peers:
        if result := time_batch_sizes(peer, case, data, [1], options):
            seconds[f"{peer}, array"] = result[0]
    bosky_seconds = seconds["Model, array"]
    lines = [
        [name, format_duration(timing), format_ratio(timing / bosky_seconds)]
        for name, timing in seconds.items()
    ]
    return Table("predict_proba for one row", ["call", "time", "ratio to the first"], lines)


def time_service(case: Case, data: Dataset, options: Options) -> Table:
    rows = to_frame(data.X_test[:REQUEST_COUNT]).to_dict("records")
    table = Table("examples/service.py, one worker, one row per request", ["clients", "p50", "p99"])
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "forest.bosky")
        forest = bosky.RandomForestClassifier(case.tree_count, random_state=0)
        forest.fit(to_frame(data.X), data.y).save(path)
        with run_server(path) as connect:
            time_requests(connect, rows[:100])
            for client_count in (1, 8):
                with ThreadPoolExecutor(client_count) as pool:
                    rows_by_client = (rows[client::client_count] for client in range(client_count))
                    seconds = np.concatenate(
                        list(pool.map(partial(time_requests, connect), rows_by_client))
                    )
                table.rows.append(
                    [str(client_count), *map(format_duration, np.percentile(seconds, [50, 99]))]
                )
    return table


def time_requests(connect: Callable[[], HTTPConnection], rows: Sequence[Any]) -> list[float]:
    seconds = []
    with closing(connect()) as connection:
        for row in rows:
            start_time = time.perf_counter()
            status, response = send_request(connection, "/predict", row)
            seconds.append(time.perf_counter() - start_time)
            assert status == 200, response
    return seconds


def time_startup(case: Case, data: Dataset, options: Options) -> Table:
    script = (
        "import numpy, sys, time; before = time.perf_counter(); "
        "import bosky; bosky.load(sys.argv[1]); print(time.perf_counter() - before)"
    )
    table = Table("Importing bosky and loading a model, after numpy's import", ["nodes", "time"])
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "forest.bosky")
        for subset in (data.subsample(200), data):
            model = LIBRARIES["bosky"].create_job(case, subset, options.thread_count).fit().model_
            model.save(path)
            runs = [subprocess.check_output([sys.executable, "-c", script, path]) for _ in range(7)]
            table.rows.append(
                [f"{model.n_nodes:,}", format_duration(statistics.median(map(float, runs)))]
            )
    return table
