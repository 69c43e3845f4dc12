"""The speedup from threads against that from processes, and a fit's serial fraction."""

import multiprocessing
import time
from collections.abc import Iterator
from functools import partial

from benches.cases import Case, Dataset
from benches.generated_data import make_generated_case
from benches.measure import create_warm_job, run_in_subprocess, time_calls
from benches.options import Options
from benches.report import Table, format_duration, format_ratio

CASES = [
    make_generated_case("classification", 100_000, 20, 100, oob_score=True),
    make_generated_case("regression", 100_000, 10, 40, class_count=0, oob_score=True),
    make_generated_case("wide", 1_000, 10_000, 100),
    make_generated_case("one-tree", 1_000_000, 20, 1, max_features=None),
]


def run_suite(options: Options) -> Iterator[Table]:
    thread_count = options.thread_count
    table = Table(
        f"Fit on {thread_count} threads against one",
        [
            "case",
            "one thread",
            f"{thread_count} threads",
            "speedup",
            "speedup of processes",
            "serial fraction",
        ],
    )
    for case in options.select_cases(CASES if thread_count > 1 else []):
        time_case = partial(time_fit, case, case.load_data(), options)
        serial_seconds, _ = run_in_subprocess(partial(time_case, thread_count=1), options.timeout)
        parallel_seconds, busy_cores = run_in_subprocess(
            partial(time_case, thread_count=thread_count), options.timeout
        )
        concurrent_seconds, _ = run_in_subprocess(
            partial(run_concurrently, partial(time_case, thread_count=1), thread_count),
            options.timeout,
        )
        # Amdahl's law, with the mean number of busy cores as the speedup. Unlike a ratio of two
        # runs, it does not count contention between cores as serial work.
        serial_fraction = (thread_count / busy_cores - 1) / (thread_count - 1)
        serial_text = f"{serial_fraction:.1%}" if busy_cores >= 1 else "machine busy"
        speedups = (
            format_ratio(serial_seconds / parallel_seconds),
            format_ratio(thread_count * serial_seconds / concurrent_seconds),
        )
        table.rows.append(
            [
                case.name,
                format_duration(serial_seconds),
                format_duration(parallel_seconds),
                *speedups,
                serial_text,
            ]
        )
    yield table


def time_fit(case: Case, data: Dataset, options: Options, thread_count: int) -> tuple[float, float]:
    """Return the fit time in seconds, and the mean number of busy cores."""
    job = create_warm_job("bosky", case, data, thread_count)
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    seconds, _ = time_calls(job.fit, options.min_duration)
    return seconds, (time.process_time() - cpu_start) / (time.perf_counter() - wall_start)


def run_concurrently(
    function: partial[tuple[float, float]], process_count: int
) -> tuple[float, float]:
    """Call `function` in `process_count` processes at once, and return this process's result."""
    processes = [
        multiprocessing.get_context("fork").Process(target=function)
        for _ in range(process_count - 1)
    ]
    for process in processes:
        process.start()
    result = function()
    for process in processes:
        process.join()
    return result
