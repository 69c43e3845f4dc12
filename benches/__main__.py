"""Benchmark bosky against its peers, and print times, ratios and held-out scores."""

import argparse
from pathlib import Path

from benches.libraries import LIBRARIES
from benches.options import Options
from benches.report import describe_machine
from benches.suites import SUITES


def parse_arguments() -> argparse.Namespace:
    suite_help = "\n".join(
        f"  {name:14}{suite.summary}{'' if suite.runs_by_default else ' (only when named)'}"
        for name, suite in SUITES.items()
    )
    parser = argparse.ArgumentParser(
        prog="python -m benches",
        description=__doc__,
        epilog=f"suites:\n{suite_help}\n\nlibraries: {', '.join(LIBRARIES)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("suites", nargs="*", metavar="SUITE", help="the suites to run")
    add_argument(
        "-c",
        "--cases",
        dest="case_patterns",
        nargs="+",
        default=["*"],
        metavar="GLOB",
        help="run only the cases that match",
    )
    add_argument(
        "-p",
        "--peers",
        nargs="*",
        choices=LIBRARIES,
        metavar="NAME",
        help="the libraries to compare with; without names, only bosky runs",
    )
    add_argument(
        "-j",
        "--threads",
        dest="thread_count",
        type=int,
        default=Options.thread_count,
        help="the threads per library (default: %(default)s)",
    )
    add_argument(
        "--data",
        dest="data_directory",
        type=Path,
        default=Options.data_directory,
        help="the directory of the real datasets (default: %(default)s)",
    )
    add_argument("--trees", dest="tree_count", type=int, help="override every case's tree count")
    add_argument(
        "--seconds",
        dest="min_duration",
        type=float,
        default=Options.min_duration,
        help="repeat each timing for this many seconds (default: %(default)s)",
    )
    add_argument(
        "--limit",
        dest="timeout",
        type=float,
        default=Options.timeout,
        help="the timeout per library and case, in seconds (default: %(default)s)",
    )
    add_argument(
        "--out",
        dest="output_directory",
        type=Path,
        help="write SUITE.md and charts to this directory",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown SUITE {sorted(unknown)}; expected one of {list(SUITES)}")
    return arguments


def main() -> None:
    arguments = vars(parse_arguments())
    names = arguments.pop("suites") or [
        name for name, suite in SUITES.items() if suite.runs_by_default
    ]
    options = Options(**arguments)
    machine = describe_machine(options.thread_count)
    print(machine)
    if options.output_directory:
        options.output_directory.mkdir(parents=True, exist_ok=True)

    has_results = False
    for name in names:
        markdown_tables = []
        for table in SUITES[name].run_suite(options):
            if table.rows:
                print(f"\n{table.to_text()}", flush=True)
                markdown_tables.append(table.to_markdown())
        if markdown_tables and options.output_directory:
            (options.output_directory / f"{name}.md").write_text(
                "\n\n".join([*markdown_tables, machine]) + "\n", "utf-8"
            )
        has_results = has_results or bool(markdown_tables)
    if not has_results:
        raise SystemExit("Nothing was measured: check --cases and --data.")


if __name__ == "__main__":
    main()
