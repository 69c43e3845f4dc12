"""Quantile forests against quantile-forest: fit, three quantiles per row, and pinball loss."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.metrics import mean_pinball_loss

from benches.measure import time_calls
from benches.options import Options
from benches.report import Table, format_duration_and_ratio

QUANTILES = [0.05, 0.5, 0.95]
TRAINING_ROW_COUNT = 20_000
PEER = "quantile_forest"


def run_suite(options: Options) -> Iterator[Table]:
    table = Table(
        "Quantile forests on Friedman 1: time, ratio to bosky",
        ["case", "library", "fit", "predict, per row", "pinball loss"],
    )
    X, y = make_friedman1(30_000, 10, noise=1.0, random_state=0)
    libraries = [name for name in options.select_libraries([PEER]) if name in ("bosky", PEER)]
    for min_samples_leaf in (1, 5, 50):
        if not options.is_selected(case := f"leaves-{min_samples_leaf}"):
            continue
        results = {
            library: measure_library(library, min_samples_leaf, X, y, options)
            for library in libraries
            if find_spec(library)
        }
        for library, (*seconds, loss) in results.items():
            pairs = zip(seconds, results["bosky"], strict=False)
            cells = (
                format_duration_and_ratio(timing, bosky_timing) for timing, bosky_timing in pairs
            )
            table.rows.append([case, library, *cells, f"{loss:.4f}"])
    yield table


def measure_library(
    library: str, min_samples_leaf: int, X: np.ndarray, y: np.ndarray, options: Options
) -> list[float]:
    forest = import_module(library).RandomForestQuantileRegressor(
        options.tree_count or 100,
        min_samples_leaf=min_samples_leaf,
        n_jobs=options.thread_count,
        random_state=0,
    )
    X_test, y_test = X[TRAINING_ROW_COUNT:], y[TRAINING_ROW_COUNT:]
    fit_seconds, _ = time_calls(
        partial(forest.fit, X[:TRAINING_ROW_COUNT], y[:TRAINING_ROW_COUNT]), options.min_duration
    )
    predict_seconds, predictions = time_calls(
        partial(forest.predict, X_test, QUANTILES), options.min_duration
    )
    pairs = zip(QUANTILES, predictions.T, strict=True)
    losses = [mean_pinball_loss(y_test, values, alpha=quantile) for quantile, values in pairs]
    return [fit_seconds, predict_seconds / len(X_test), float(np.mean(losses))]
