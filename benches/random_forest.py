"""A wrapper of R's randomForest, the peer for the proximity benchmarks."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class RandomForestResult(NamedTuple):
    seconds: float
    proximities: np.ndarray
    outlier_scores: np.ndarray


@cache
def is_installed() -> bool:
    command = ["Rscript", "-e", "library(randomForest)"]
    return bool(shutil.which("Rscript")) and not subprocess.call(command, stderr=subprocess.DEVNULL)


def fit_in_r(
    X: pd.DataFrame, y: pd.Series | None, tree_count: int, seed: int
) -> RandomForestResult:
    """Fit randomForest and compute its proximities. If `y` is None, the forest is unsupervised."""
    table = X if y is None else X.assign(target=y.astype("category"))
    # The prefix stops R from parsing levels such as 0 and 1 as numbers.
    categorical_columns = table.select_dtypes("category")
    table = table.assign(
        **{
            name: categorical_columns[name].cat.rename_categories("_{}".format)
            for name in categorical_columns
        }
    )
    command = ["Rscript", Path(__file__).with_suffix(".R"), str(tree_count), str(seed)]
    with tempfile.TemporaryDirectory() as directory:
        table.to_csv(Path(directory, "table.csv"), index=False)
        seconds = float(subprocess.check_output(command, cwd=directory))
        proximities = np.fromfile(Path(directory, "proximities"), np.float32).reshape(len(X), -1)
        return RandomForestResult(seconds, proximities, np.fromfile(Path(directory, "scores")))
