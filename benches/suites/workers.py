"""One-thread Dask workers against a local fit, and against scikit-learn on the same cluster."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import bosky
import joblib
import sklearn.ensemble

from benches.cases import Case, Dataset
from benches.generated_data import make_generated_case
from benches.measure import WARM_UP_ROW_COUNT, run_in_subprocess, time_calls
from benches.options import Options
from benches.report import Table, format_duration, format_ratio

RUNS_BY_DEFAULT = False
CASES = [make_generated_case("million", 1_000_000, 20, 100)]
# The estimates assume a 10 Gbit/s network.
BYTES_PER_SECOND = 1.25e9


def run_suite(options: Options) -> Iterator[Table]:
    worker_count, libraries = options.thread_count, options.select_libraries(["sklearn"])
    fit_table = Table(
        f"Fit on {worker_count} one-thread workers",
        [
            "case",
            "cluster",
            f"local, {worker_count} threads",
            "cluster / local",
            "scikit-learn",
            "ratio",
        ],
    )
    overhead_table = Table(
        "Costs that are independent of the worker count",
        ["case", "send and rank", "load the trees", "serial fraction", "table", "trees"],
    )
    speedup_table = Table(
        "Estimated speedup over one thread, on a 10 Gbit/s network",
        ["case", "trees", "10 threads", "100 threads"],
    )
    for case in options.select_cases(CASES):
        data = case.load_data()
        timings = run_in_subprocess(
            partial(time_cluster_fits, case, data, options, libraries), options.timeout
        )
        local_seconds, load_seconds, model_bytes = run_in_subprocess(
            partial(time_local_fit, case, data, options), options.timeout
        )
        bosky_seconds, fixed_seconds = timings["bosky"], timings["fixed"]
        sklearn_seconds = timings.get("sklearn")
        peer_cells = (
            ["-", "-"]
            if sklearn_seconds is None
            else [format_duration(sklearn_seconds), format_ratio(sklearn_seconds / bosky_seconds)]
        )
        fit_table.rows.append(
            [
                case.name,
                format_duration(bosky_seconds),
                format_duration(local_seconds),
                format_ratio(bosky_seconds / local_seconds),
                *peer_cells,
            ]
        )

        training_seconds = (bosky_seconds - fixed_seconds) * worker_count
        serial_fraction = (
            f"{(fixed_seconds + load_seconds) / (fixed_seconds + training_seconds):.1%}"
        )
        sizes = [f"{count / 1e6:,.0f} MB" for count in (data.X.nbytes + data.y.nbytes, model_bytes)]
        overhead_table.rows.append(
            [
                case.name,
                format_duration(fixed_seconds),
                format_duration(load_seconds),
                serial_fraction,
                *sizes,
            ]
        )
        per_tree = (
            training_seconds / case.tree_count,
            (load_seconds + model_bytes / BYTES_PER_SECOND) / case.tree_count,
        )
        for tree_count in (100, 1000):
            speedups = [
                estimate_speedup(count, tree_count, fixed_seconds, *per_tree, data.X.nbytes)
                for count in (10, 100)
            ]
            speedup_table.rows.append([case.name, f"{tree_count:,}", *map(format_ratio, speedups)])
    yield from (fit_table, overhead_table, speedup_table)


def estimate_speedup(
    worker_count: int,
    tree_count: int,
    fixed_seconds: float,
    seconds_per_tree: float,
    receive_seconds: float,
    table_bytes: int,
) -> float:
    """Estimate the speedup, if the table is broadcast in log2(worker_count) steps.

    The client receives finished trees while the workers train the remaining ones.
    """
    broadcast_seconds = math.log2(worker_count) * table_bytes / BYTES_PER_SECOND
    training_seconds = (
        math.ceil(tree_count / worker_count) * seconds_per_tree
        + min(worker_count, tree_count) * receive_seconds
    )
    return (fixed_seconds + tree_count * seconds_per_tree) / (
        fixed_seconds
        + broadcast_seconds
        + max(training_seconds, seconds_per_tree + tree_count * receive_seconds)
    )


def create_forest(library: Any, case: Case, **overrides: Any) -> Any:
    parameters = {
        "n_estimators": case.tree_count,
        "random_state": 0,
        **case.parameters,
        **overrides,
    }
    return getattr(library, case.estimator_name)(**parameters)


def time_fit(fit: Callable[..., Any], data: Dataset, options: Options) -> tuple[float, Any]:
    fit(data.X[:WARM_UP_ROW_COUNT], data.y[:WARM_UP_ROW_COUNT])
    return time_calls(lambda: fit(data.X, data.y), options.min_duration)


def time_local_fit(case: Case, data: Dataset, options: Options) -> tuple[float, float, int]:
    """Return the fit time, the time to load the model on one thread, and its size in bytes."""
    seconds, fitted = time_fit(
        create_forest(bosky, case, n_jobs=options.thread_count).fit, data, options
    )
    serialized = fitted.model_.to_bytes()
    return (
        seconds,
        time_calls(lambda: bosky.Model.from_bytes(serialized, 1), options.min_duration)[0],
        len(serialized),
    )


def time_cluster_fits(
    case: Case, data: Dataset, options: Options, libraries: list[str]
) -> dict[str, float]:
    from bosky.dask import fit
    from distributed import Client

    def fit_with_joblib(X: Any, y: Any) -> Any:
        with joblib.parallel_config(backend="dask"):
            return create_forest(sklearn.ensemble, case, n_jobs=-1).fit(X, y)

    stumps = create_forest(bosky, case, n_estimators=options.thread_count, max_depth=1)
    fits = {"bosky": partial(fit, create_forest(bosky, case)), "fixed": partial(fit, stumps)}
    if "sklearn" in libraries:
        fits["sklearn"] = fit_with_joblib
    loopback_options = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=options.thread_count, threads_per_worker=1, **loopback_options):
        return {name: time_fit(function, data, options)[0] for name, function in fits.items()}
