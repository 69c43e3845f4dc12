"""ForestImputer against IterativeImputer with scikit-learn's forest, which takes minutes."""

import warnings
from collections.abc import Iterator
from functools import partial

import bosky
import numpy as np
from sklearn.base import TransformerMixin
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from benches.measure import run_in_subprocess, time_calls
from benches.options import Options
from benches.real_data import read_real_frames
from benches.report import Table, format_duration, format_ratio

ROW_COUNT = 2_000
MISSING_FRACTION = 0.2


def run_suite(options: Options) -> Iterator[Table]:
    title = "Imputing 20% of the values [RMSE, in column standard deviations]"
    table = Table(title, ["case", "bosky", "sklearn", "ratio"])
    parameters = {
        "n_estimators": options.tree_count or 100,
        "n_jobs": options.thread_count,
        "random_state": 0,
    }
    imputers = [
        bosky.ForestImputer(**parameters),
        IterativeImputer(RandomForestRegressor(**parameters)),
    ]
    cases = [
        ("wine", *load_wine(return_X_y=True, as_frame=True)),
        *read_real_frames(options.data_directory, ["california", "casp", "magic"]),
    ]
    for name, X, _ in cases:
        if options.is_selected(name):
            X_true = X.dropna().to_numpy(float)[:ROW_COUNT]
            bosky_result, sklearn_result = (
                run_in_subprocess(
                    partial(measure_imputer, imputer, X_true, options), options.timeout
                )
                for imputer in imputers
            )
            cells = [
                f"{format_duration(seconds)} [{error:.3f}]"
                for seconds, error in (bosky_result, sklearn_result)
            ]
            table.rows.append(
                [
                    f"{name}, {len(X_true):,} rows",
                    *cells,
                    format_ratio(sklearn_result[0] / bosky_result[0]),
                ]
            )
    yield table


def measure_imputer(
    imputer: TransformerMixin, X_true: np.ndarray, options: Options
) -> tuple[float, float]:
    """Return the time in seconds, and the root mean squared error of the imputed values."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    is_masked = np.random.default_rng(0).random(X_true.shape) < MISSING_FRACTION
    X_missing = np.where(is_masked, np.nan, X_true)
    seconds, X_imputed = time_calls(partial(imputer.fit_transform, X_missing), options.min_duration)
    return seconds, float(
        np.sqrt(np.mean(((X_imputed - X_true) / X_true.std(axis=0))[is_masked] ** 2))
    )
