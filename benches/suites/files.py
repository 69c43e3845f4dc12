"""A saved forest's size on disk and in memory, and the time to load it, against a pickle."""

import pickle
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

from benches.cases import Case, Dataset
from benches.libraries import LIBRARIES
from benches.measure import run_in_subprocess, time_calls
from benches.options import Options
from benches.real_data import DENSE_DATASETS, SPARSE_DATASETS, list_real_cases
from benches.report import Table, format_duration, format_megabytes, format_ratio

RUNS_BY_DEFAULT = False

FORMATTERS = {
    "file": format_megabytes,
    "in memory": format_megabytes,
    "save": format_duration,
    "load": format_duration,
}


def run_suite(options: Options) -> Iterator[Table]:
    table = Table("Saved forests: bosky's value, scikit-learn's ratio to it", ["case", *FORMATTERS])
    cases = (
        replace(case, tree_count=100)
        for case in list_real_cases(options.data_directory, DENSE_DATASETS | SPARSE_DATASETS)
    )
    ratios = []
    for case in options.select_cases(cases):
        data = case.load_data()
        bosky_results, sklearn_results = (
            run_in_subprocess(
                partial(measure_persistence, library, case, data, options), options.timeout
            )
            for library in ("bosky", "sklearn")
        )
        pairs = zip(sklearn_results, bosky_results, strict=True)
        ratios.append([peer_value / value for peer_value, value in pairs])
        cells = (
            f"{format_value(value)} {format_ratio(ratio)}"
            for format_value, value, ratio in zip(
                FORMATTERS.values(), bosky_results, ratios[-1], strict=True
            )
        )
        table.rows.append([case.name, *cells])
    for label, summarize in [("geometric mean", geometric_mean), ("worst", min)] if ratios else []:
        table.rows.append(
            [label, *(format_ratio(summarize(column)) for column in zip(*ratios, strict=True))]
        )
    yield table


def measure_persistence(library: str, case: Case, data: Dataset, options: Options) -> list[float]:
    forest = LIBRARIES[library].create_job(case, data, options.thread_count).fit()
    with TemporaryDirectory() as directory:
        path = Path(directory, "forest")
        if library == "bosky":
            import bosky

            memory = forest.model_.nbytes
            save, load = partial(forest.save, path), partial(bosky.load, path, options.thread_count)
        else:
            memory = measure_sklearn_memory(forest)
            save, load = partial(save_pickle, forest, path), partial(load_pickle, path)
        seconds = [time_calls(function, options.min_duration)[0] for function in (save, load)]
        return [path.stat().st_size, memory, *seconds]


def measure_sklearn_memory(forest: Any) -> int:
    """Sum the bytes of the Python objects and of the node arrays, which tracemalloc misses."""
    pickled = pickle.dumps(forest)
    tracemalloc.start()
    copy = pickle.loads(pickled)
    object_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    states = [tree.tree_.__getstate__() for tree in copy.estimators_]
    return object_bytes + sum(state["nodes"].nbytes + state["values"].nbytes for state in states)


def save_pickle(forest: object, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(forest, file, pickle.HIGHEST_PROTOCOL)


def load_pickle(path: Path) -> object:
    with path.open("rb") as file:
        return pickle.load(file)
