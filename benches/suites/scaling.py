"""Fit time from 100,000 rows to 10 million."""

from collections.abc import Iterator

from benches.generated_data import make_generated_case
from benches.measure import measure_case
from benches.options import Options
from benches.report import Table, format_duration, format_ratio

ROW_COUNTS = {"100k": 100_000, "1m": 1_000_000, "10m": 10_000_000}
CLASS_COUNTS = {"classification": 2, "regression": 0}


def run_suite(options: Options) -> Iterator[Table]:
    table = Table("Fit fully grown trees on 10 columns", ["case", "time", "ratio to previous"])
    for task, class_count in CLASS_COUNTS.items():
        previous_seconds = None
        for case in options.select_cases(
            make_generated_case(
                f"{task}-{size}", row_count, 10, tree_count=4, class_count=class_count
            )
            for size, row_count in ROW_COUNTS.items()
        ):
            seconds = measure_case("bosky", case, case.load_data(), options).fit
            table.rows.append(
                [
                    case.name,
                    format_duration(seconds),
                    format_ratio(previous_seconds and seconds / previous_seconds),
                ]
            )
            previous_seconds = seconds
    yield table
