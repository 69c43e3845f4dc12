"""Peak memory of a fit beyond its input, on 1 million x 50; scikit-learn takes 15 minutes."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benches.cases import Case, Dataset
from benches.generated_data import make_generated_case
from benches.measure import create_warm_job, run_in_subprocess
from benches.options import Options
from benches.report import Table, format_megabytes, format_ratio

RUNS_BY_DEFAULT = False

CASES = [make_generated_case("1m-x-50", 1_000_000, 50, 100)]


def run_suite(options: Options) -> Iterator[Table]:
    table = Table("Peak memory beyond the input", ["case", "library", "peak", "ratio to bosky"])
    for case in options.select_cases(CASES):
        data = case.load_data()
        peaks = {
            library: run_in_subprocess(
                partial(measure_peak_memory, library, case, data, options.thread_count),
                options.timeout,
            )
            for library in options.select_libraries(["sklearn"])
        }
        for library, byte_count in peaks.items():
            name = f"{case.name}, {case.tree_count} trees"
            table.rows.append(
                [
                    name,
                    library,
                    format_megabytes(byte_count),
                    format_ratio(byte_count / peaks["bosky"]),
                ]
            )
    yield table


def measure_peak_memory(library: str, case: Case, data: Dataset, thread_count: int) -> int:
    job = create_warm_job(library, case, data, thread_count)
    initial_bytes = read_process_memory("VmRSS")
    job.fit()
    return read_process_memory("VmHWM") - initial_bytes


def read_process_memory(field: str) -> int:
    """Read a size in bytes from /proc/self/status. A fork resets the peak, VmHWM."""
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024
