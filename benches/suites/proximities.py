"""Nearest neighbours on large tables and outlier scores, both also against R's randomForest."""

import sys
from collections.abc import Iterator
from functools import partial

import bosky
import numpy as np
import pandas as pd
from bosky.proximity import outlier_scores, proximities
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score

from benches import random_forest
from benches.measure import run_in_subprocess, time_calls
from benches.options import Options
from benches.real_data import read_real_frames
from benches.report import Table, format_duration, format_megabytes, format_ratio
from benches.suites.memory import read_process_memory

KINDS = ["all", "oob", "gap"]
RECALL_ROW_COUNT = 300
TIMING_ROW_COUNT = 10_000
AGREEMENT_ROW_COUNT = 2_000
FLIPPED_FRACTION = 0.02


def run_suite(options: Options) -> Iterator[Table]:
    tables = (
        build_table(options)
        for build_table in (time_neighbour_search, compare_with_r, score_label_noise_detection)
    )
    return (table for table in tables if table.rows)


def read_selected_frames(options: Options, prefix: str, names: list[str]) -> Iterator[tuple]:
    return read_real_frames(
        options.data_directory, (name for name in names if options.is_selected(f"{prefix}-{name}"))
    )


def fit_forest(X: pd.DataFrame, y: pd.Series, options: Options) -> BaseEstimator:
    estimator_class = (
        bosky.RandomForestClassifier if y.dtype == "category" else bosky.RandomForestRegressor
    )
    return estimator_class(
        options.tree_count or 100, n_jobs=options.thread_count, random_state=0
    ).fit(X, y)


def time_neighbour_search(options: Options) -> Table:
    header = ["case", "kind", "fit", "10 nearest", "ratio to fit", "ratio to 10% of rows", "memory"]
    header += ["exact=False", "its recall"]
    table = Table("Nearest neighbours; recall by count and [by summed proximity]", header)
    cases = list(read_selected_frames(options, "nearest", ["flights", "adult", "shuttle"]))
    if options.is_selected("nearest-equal"):
        X = pd.DataFrame(np.random.default_rng(0).integers(3, size=(100_000, 4)))
        cases.append(("equal", X, (X.sum(axis=1) > 4).astype("category")))
    for name, X, y in cases:
        rows = run_in_subprocess(partial(measure_neighbour_search, X, y, options), options.timeout)
        table.rows += [[f"{name}, {len(X):,} rows", *row] for row in rows]
    return table


def measure_neighbour_search(X: pd.DataFrame, y: pd.Series, options: Options) -> list[list[str]]:
    fit_seconds, forest = time_calls(partial(fit_forest, X, y, options), options.min_duration)
    subset_size = len(X) // 10
    subset_forest = fit_forest(X[:subset_size], y[:subset_size], options)

    def measure_kind(kind: str) -> list[str]:
        search = partial(proximities, forest, X, kind=kind)
        initial_bytes = read_process_memory("VmRSS") if sys.platform == "linux" else None
        seconds, _ = time_calls(search, options.min_duration)
        memory = (
            format_megabytes(read_process_memory("VmHWM") - initial_bytes) if initial_bytes else "-"
        )
        subset_seconds, _ = time_calls(
            partial(proximities, subset_forest, X[:subset_size], kind=kind), options.min_duration
        )
        approximate_seconds, _ = time_calls(partial(search, exact=False), options.min_duration)
        # Passing a sample as new_rows gives its exact neighbours without searching for every row.
        approximate, expected = (
            search(new_rows=X[:RECALL_ROW_COUNT], exact=exact) for exact in (False, True)
        )
        min_proximities = np.minimum.reduceat(expected.data, expected.indptr[:-1])
        is_recalled = approximate.data >= np.repeat(min_proximities, np.diff(approximate.indptr))
        recall = (
            f"{is_recalled.sum() / expected.nnz:.3f} [{approximate.sum() / expected.sum():.3f}]"
        )
        ratios = format_ratio(seconds / fit_seconds), format_ratio(seconds / subset_seconds)
        return [
            kind,
            format_duration(fit_seconds),
            format_duration(seconds),
            *ratios,
            memory,
            format_duration(approximate_seconds),
            recall,
        ]

    return [run_in_subprocess(partial(measure_kind, kind), options.timeout) for kind in KINDS]


def compare_with_r(options: Options) -> Table:
    header = ["case", "bosky", "R", "ratio", "proximities", "outlier ranks"]
    table = Table(
        f"A fit, every pair and the outlier scores on {TIMING_ROW_COUNT:,} rows; then on "
        f"{AGREEMENT_ROW_COUNT:,} the correlation of bosky with R [and between two seeds in R]",
        header,
    )
    if not random_forest.is_installed():
        print("skipped R's randomForest: it is not installed", file=sys.stderr)
        return table
    run_r = partial(random_forest.fit_in_r, tree_count=options.tree_count or 100)

    def run_bosky(X: pd.DataFrame, y: pd.Series) -> tuple:
        forest = fit_forest(X, y, options)
        return proximities(forest, X, k=None), outlier_scores(forest, X, y, kind="all")

    for name, X, y in read_selected_frames(options, "r", ["magic", "letter"]):
        bosky_seconds, _ = time_calls(
            partial(run_bosky, X[:TIMING_ROW_COUNT], y[:TIMING_ROW_COUNT]), options.min_duration
        )
        r_seconds = run_r(X[:TIMING_ROW_COUNT], y[:TIMING_ROW_COUNT], seed=0).seconds
        X, y = X[:AGREEMENT_ROW_COUNT], y[:AGREEMENT_ROW_COUNT]
        (matrix, scores), first, second = run_bosky(X, y), run_r(X, y, seed=0), run_r(X, y, seed=1)
        pairs = np.triu_indices(len(X), 1)
        matrices = [first.proximities, matrix.toarray(), second.proximities]
        correlations = [
            np.corrcoef([values[pairs] for values in matrices])[0],
            spearmanr([first.outlier_scores, scores, second.outlier_scores], axis=1).statistic[0],
        ]
        cells = [
            f"{bosky_correlation:.3f} [{r_correlation:.3f}]"
            for _, bosky_correlation, r_correlation in correlations
        ]
        table.rows.append(
            [
                name,
                format_duration(bosky_seconds),
                format_duration(r_seconds),
                format_ratio(r_seconds / bosky_seconds),
                *cells,
            ]
        )
    return table


def score_label_noise_detection(options: Options) -> Table:
    table = Table("AUC of the outlier scores at finding the 2% of flipped labels", ["case", *KINDS])
    for name, X, y in read_selected_frames(
        options, "flipped", ["satellite", "vehicle", "letter", "magic"]
    ):
        rng, class_count = np.random.default_rng(0), len(y.cat.categories)
        is_flipped = rng.random(len(y)) < FLIPPED_FRACTION
        y = (y.cat.codes + is_flipped * rng.integers(1, class_count, len(y))) % class_count
        forest = fit_forest(X, y.astype("category"), options)
        scores = (np.nan_to_num(outlier_scores(forest, X, y, kind=kind)) for kind in KINDS)
        table.rows.append(
            [name, *(f"{roc_auc_score(is_flipped, kind_scores):.3f}" for kind_scores in scores)]
        )
    return table
