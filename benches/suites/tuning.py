"""The time and held-out scores of `tune` and `n_estimators="auto"`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

import bosky
import sklearn.ensemble

from benches.cases import Case, Dataset
from benches.measure import time_calls
from benches.options import Options
from benches.real_data import DENSE_DATASETS, SPARSE_DATASETS, list_real_cases
from benches.report import Table, format_duration, format_ratio

RUNS_BY_DEFAULT = False

LARGE_DATASETS = [name for name in DENSE_DATASETS | SPARSE_DATASETS if name != "genes"]
REFERENCE_TREE_COUNT = 1000


def run_suite(options: Options) -> Iterator[Table]:
    cases = options.select_cases(
        replace(case, tree_count=100)
        for case in list_real_cases(options.data_directory, LARGE_DATASETS)
    )
    yield measure_tuning(cases, options)
    yield measure_auto_tree_count(cases, options)


def measure_tuning(cases: list[Case], options: Options) -> Table:
    table = Table(
        "tune, against one default scikit-learn fit with the same thread count",
        [
            "case",
            "tune",
            "sklearn",
            "ratio",
            "max_features",
            "leaf",
            "default score",
            "tuned score",
        ],
    )
    ratios = []
    for case in cases:
        data = case.load_data()
        parameters = {
            "n_estimators": case.tree_count,
            "n_jobs": options.thread_count,
            "random_state": 0,
        }
        forest = getattr(bosky, case.estimator_name)(**parameters)
        tune_seconds, tuned = time_calls(
            partial(bosky.tune, forest, data.X, data.y), options.min_duration
        )
        sklearn_cells = ["-", "-"]
        if "sklearn" in options.select_libraries(["sklearn"]):
            peer = getattr(sklearn.ensemble, case.estimator_name)(**parameters)
            sklearn_seconds, _ = time_calls(partial(peer.fit, data.X, data.y), options.min_duration)
            ratios.append(sklearn_seconds / tune_seconds)
            sklearn_cells = [format_duration(sklearn_seconds), format_ratio(ratios[-1])]
        selected_parameters = [str(tuned.max_features), str(tuned.min_samples_leaf)]
        scores = [
            format_test_score(forest.fit(data.X, data.y), data),
            format_test_score(tuned, data),
        ]
        table.rows.append(
            [
                case.name,
                format_duration(tune_seconds),
                *sklearn_cells,
                *selected_parameters,
                *scores,
            ]
        )
    if ratios:
        table.rows.append(
            ["geometric mean", "", "", format_ratio(geometric_mean(ratios)), *[""] * 4]
        )
    return table


def measure_auto_tree_count(cases: list[Case], options: Options) -> Table:
    table = Table(
        'n_estimators="auto"',
        ["case", "trees", "fit", "score", f"score of {REFERENCE_TREE_COUNT:,} trees"],
    )
    for case in cases:
        data = case.load_data()
        create_forest = partial(
            getattr(bosky, case.estimator_name), n_jobs=options.thread_count, random_state=0
        )
        seconds, forest = time_calls(
            partial(create_forest("auto").fit, data.X, data.y), options.min_duration
        )
        scores = [
            format_test_score(forest, data),
            format_test_score(create_forest(REFERENCE_TREE_COUNT).fit(data.X, data.y), data),
        ]
        table.rows.append([case.name, str(len(forest)), format_duration(seconds), *scores])
    return table


def format_test_score(
    forest: bosky.RandomForestClassifier | bosky.RandomForestRegressor, data: Dataset
) -> str:
    return f"{forest.score(data.X_test, data.y_test):.4f}"
