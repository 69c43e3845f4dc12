"""Permutation and unbiased importance and the out-of-bag curve, against scikit-learn's."""

from collections.abc import Callable, Iterator
from functools import partial

import bosky
import sklearn.ensemble
import sklearn.inspection
from bosky import inspection

from benches.cases import Case
from benches.generated_data import make_generated_case
from benches.measure import time_calls
from benches.options import Options
from benches.real_data import list_real_cases
from benches.report import Table, format_duration, format_duration_and_ratio, format_ratio

DATASET_NAMES = ["adult", "magic", "letter", "covertype", "california", "casp"]
MAX_TEST_ROWS = 10_000
OOB_FUNCTIONS = {
    "unbiased_importance": inspection.unbiased_importance,
    "oob_curve": inspection.oob_curve,
    "strength_correlation": inspection.strength_correlation,
    "permutation, out of bag": partial(inspection.permutation_importance, oob=True),
}


def run_suite(options: Options) -> Iterator[Table]:
    permutation_table = Table(
        f"Permutation importance, 5 repeats, up to {MAX_TEST_ROWS:,} held-out rows",
        ["case", "bosky", "sklearn", "ratio"],
    )
    oob_table = Table(
        "Out-of-bag functions: time, ratio to predicting the same rows",
        ["case", "predict", *OOB_FUNCTIONS],
    )
    generated = [
        make_generated_case("small", row_count=500, column_count=10, tree_count=100),
        make_generated_case("wide", row_count=5_000, column_count=100, tree_count=100),
    ]
    for case in options.select_cases(
        [*list_real_cases(options.data_directory, DATASET_NAMES), *generated]
    ):
        permutation_cells, oob_cells = time_inspection(case, options)
        permutation_table.rows.append([case.name, *permutation_cells])
        oob_table.rows.append([case.name, *oob_cells])
    yield permutation_table
    yield oob_table


def time_inspection(case: Case, options: Options) -> tuple[list[str], list[str]]:
    def time_function(
        function: Callable[..., object], *arguments: object, **keywords: object
    ) -> float:
        return time_calls(partial(function, *arguments, **keywords), options.min_duration)[0]

    data = case.load_data()
    parameters = {
        "n_estimators": case.tree_count,
        "n_jobs": options.thread_count,
        "random_state": 0,
    }
    forest = getattr(bosky, case.estimator_name)(**parameters).fit(data.X, data.y)
    held_out = data.X_test[:MAX_TEST_ROWS], data.y_test[:MAX_TEST_ROWS]
    bosky_seconds = time_function(inspection.permutation_importance, forest, *held_out)
    permutation_cells = [format_duration(bosky_seconds), "-", "-"]
    if "sklearn" in options.select_libraries(["sklearn"]):
        peer = getattr(sklearn.ensemble, case.estimator_name)(**parameters).fit(data.X, data.y)
        sklearn_seconds = time_function(sklearn.inspection.permutation_importance, peer, *held_out)
        permutation_cells[1:] = (
            format_duration(sklearn_seconds),
            format_ratio(sklearn_seconds / bosky_seconds),
        )
    predict_seconds = time_function(forest.predict, data.X)
    timings = (
        time_function(function, forest, data.X, data.y) for function in OOB_FUNCTIONS.values()
    )
    return permutation_cells, [
        format_duration(predict_seconds),
        *(format_duration_and_ratio(seconds, predict_seconds) for seconds in timings),
    ]
