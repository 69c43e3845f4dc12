"""SHAP values against shap and shapiq, and partial dependence against scikit-learn."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import sklearn.inspection
from sklearn.datasets import make_classification, make_friedman1

from benches.measure import time_calls
from benches.options import Options
from benches.report import Table, format_duration, format_duration_and_ratio

TRAINING_ROW_COUNT = 20_000
# The peers take tens of milliseconds per row, regardless of the batch size.
PEER_ROW_COUNT = 8
BATCH_ROW_COUNT = 256
DEPENDENCE_ROW_COUNT = 2000

CASES = {
    "two-classes": partial(make_classification, 30_000, 20, n_informative=10, flip_y=0.05),
    "ten-classes": partial(make_classification, 30_000, 20, n_informative=10, n_classes=10),
    "regression": partial(make_friedman1, 30_000, 10, noise=1.0),
}
DEPENDENCE_PARAMETERS = {
    "one column": {"columns": [0], "resolution": 100},
    "one column, individual": {"columns": [0], "resolution": 100, "individual": True},
    "two columns": {"columns": [0, 1], "resolution": 10},
}


def run_suite(options: Options) -> Iterator[Table]:
    import bosky

    header = ["case", "bosky", "bosky, one row", "shap", "shapiq"]
    shap_table = Table("SHAP values on the same trees: time per row, ratio to bosky", header)
    dependence_table = Table(
        f"Partial dependence over {DEPENDENCE_ROW_COUNT:,} rows at 100 points, on the same trees",
        ["case", "bosky", "sklearn, brute"],
    )
    for name in filter(options.is_selected, CASES):
        X, y = CASES[name](random_state=0)
        X = X.astype(np.float32)
        estimator_class = (
            bosky.RandomForestRegressor if name == "regression" else bosky.RandomForestClassifier
        )
        forest = estimator_class(
            options.tree_count or 100, n_jobs=options.thread_count, random_state=0
        )
        model = forest.fit(X[:TRAINING_ROW_COUNT], y[:TRAINING_ROW_COUNT]).model_
        sklearn_forest = model.to_sklearn().set_params(n_jobs=options.thread_count)
        shap_table.rows.append(
            [name, *time_shap_values(model, sklearn_forest, X[TRAINING_ROW_COUNT:], options)]
        )
        for label, parameters in DEPENDENCE_PARAMETERS.items():
            cells = time_partial_dependence(
                model, sklearn_forest, X[-DEPENDENCE_ROW_COUNT:], parameters, options
            )
            dependence_table.rows.append([f"{name}, {label}", *cells])
    yield shap_table
    yield dependence_table


def create_shap_explainer(sklearn_forest: Any) -> Callable[[np.ndarray], object]:
    import shap

    return partial(shap.TreeExplainer(sklearn_forest).shap_values, check_additivity=False)


def create_shapiq_explainer(sklearn_forest: Any) -> Callable[[np.ndarray], object]:
    import shapiq

    # shapiq explains one class per call, and is timed for one class.
    explainer = shapiq.TreeExplainer(sklearn_forest, index="SV", max_order=1)
    return lambda rows: [explainer.explain(row) for row in rows]


def time_shap_values(model: Any, sklearn_forest: Any, X: np.ndarray, options: Options) -> list[str]:
    from bosky.inspection import shap_values

    def time_per_row(explain: Callable[[np.ndarray], object], row_count: int) -> float:
        explain(X[:1])
        return time_calls(partial(explain, X[:row_count]), options.min_duration)[0] / row_count

    bosky_seconds = [
        time_per_row(partial(shap_values, model, progress=False), row_count)
        for row_count in (BATCH_ROW_COUNT, 1)
    ]
    cells = list(map(format_duration, bosky_seconds))
    for peer, create_explainer in [
        ("shap", create_shap_explainer),
        ("shapiq", create_shapiq_explainer),
    ]:
        if peer in options.select_libraries([peer]) and find_spec(peer):
            seconds = time_per_row(create_explainer(sklearn_forest), PEER_ROW_COUNT)
            cells.append(format_duration_and_ratio(seconds, bosky_seconds[0]))
        else:
            cells.append("-")
    return cells


def time_partial_dependence(
    model: Any, sklearn_forest: Any, X: np.ndarray, parameters: dict[str, Any], options: Options
) -> list[str]:
    from bosky.inspection import partial_dependence

    bosky_seconds, _ = time_calls(
        partial(partial_dependence, model, X, **parameters), options.min_duration
    )
    if "sklearn" not in options.select_libraries(["sklearn"]):
        return [format_duration(bosky_seconds), "-"]
    compute_with_sklearn = partial(
        sklearn.inspection.partial_dependence,
        sklearn_forest,
        X,
        parameters["columns"],
        grid_resolution=parameters["resolution"],
        kind="both" if parameters.get("individual") else "average",
        method="brute",
    )
    sklearn_seconds, _ = time_calls(compute_with_sklearn, options.min_duration)
    return [
        format_duration(bosky_seconds),
        format_duration_and_ratio(sklearn_seconds, bosky_seconds),
    ]
