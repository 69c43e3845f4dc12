"""Timing of calls, and isolation of each measurement in a subprocess."""

import importlib
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from benches.cases import Case, Dataset
from benches.libraries import LIBRARIES, Job, UnsupportedCaseError
from benches.options import Options
from benches.report import format_duration

T = TypeVar("T")

WARM_UP_ROW_COUNT = 100


class MeasurementError(Exception):
    """A measurement produced no result. The message is a short reason for the results table."""


@dataclass(frozen=True)
class Result:
    """The seconds to fit and to predict the held-out rows, or in `note` why they are missing."""

    fit: float | None = None
    predict: float | None = None
    score: float | None = None
    note: str = "-"


def time_calls(function: Callable[[], T], min_duration: float) -> tuple[float, T]:
    """Call `function` repeatedly for `min_duration`. Return the median time and the last result."""
    timings, deadline = [], time.perf_counter() + min_duration
    while True:
        start = time.perf_counter()
        value = function()
        end = time.perf_counter()
        timings.append(end - start)
        if end >= deadline:
            return statistics.median(timings), value
        del value


def run_in_subprocess(function: Callable[[], T], timeout: float) -> T:
    """Call `function` in a fork, which isolates each library's threads, heap and crashes."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run_child() -> None:
        try:
            sender.send(function())
        except UnsupportedCaseError as error:
            sender.send(MeasurementError(str(error) or "-"))

    process = context.Process(target=run_child)
    process.start()
    sender.close()
    try:
        result = (
            receiver.recv()
            if receiver.poll(timeout)
            else MeasurementError(f"over {format_duration(timeout)}")
        )
    except EOFError:
        process.join()  # Wait for the child to print its traceback.
        result = MeasurementError("failed")
    finally:
        process.kill()
        process.join()
    if isinstance(result, MeasurementError):
        raise result
    return result


def create_warm_job(library: str, case: Case, data: Dataset, thread_count: int) -> Job:
    """Create a job, after a small warm-up run that loads the library and starts its threads."""
    create_job = LIBRARIES[library].create_job
    warm_up_job = create_job(
        replace(case, tree_count=min(case.tree_count, 2)),
        data.subsample(WARM_UP_ROW_COUNT),
        thread_count,
    )
    warm_up_job.predict(warm_up_job.fit())
    return create_job(case, data, thread_count)


def measure_case(library: str, case: Case, data: Dataset, options: Options) -> Result:
    """Fit, predict and score one case with one library."""
    phases = LIBRARIES[library].phases

    def run_job() -> Result:
        job = create_warm_job(library, case, data, options.thread_count)
        fit_seconds, model = time_calls(job.fit, options.min_duration if "fit" in phases else 0)
        if job.get_fit_seconds:
            fit_seconds = job.get_fit_seconds(model)
        # Some libraries compile their model on its first use.
        score = case.compute_score(data.y_test, job.predict(model))
        predict_seconds, _ = time_calls(lambda: job.predict(model), options.min_duration / 4)
        seconds = {"fit": fit_seconds, "predict": predict_seconds}
        return Result(**{phase: seconds[phase] for phase in phases}, score=score)

    try:
        for module in LIBRARIES[library].modules:
            importlib.import_module(module)
        result = run_in_subprocess(run_job, options.timeout)
    except ModuleNotFoundError:
        result = Result(note="not installed")
    except MeasurementError as error:
        result = Result(note=str(error))
    timings = [format_duration(seconds) for seconds in (result.fit, result.predict) if seconds]
    print(f"  {case.name}, {library}: {', '.join(timings) or result.note}", file=sys.stderr)
    return result
