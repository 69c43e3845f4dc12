"""Accuracy of conditional-inference forests, against R's party (requires r-party)."""

import math
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import bosky
import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benches.options import Options
from benches.report import Table

DATASET_NAMES = ["glass", "diabetes", "sonar", "ionosphere", "vehicle"]
TREE_COUNT = 100
FOLD_COUNT = 5
CONFIGURATIONS = {
    "best splits": {},
    "conditional": {"splitter": "conditional"},
    # The bags and node sizes of party's `cforest_unbiased`.
    "conditional, as party": {
        "splitter": "conditional",
        "replace": False,
        "min_samples_split": 20,
        "min_samples_leaf": 7,
    },
}


def run_suite(options: Options) -> Iterator[Table]:
    table = Table(
        f"Accuracy over {FOLD_COUNT} folds, {TREE_COUNT} trees", ["case", *CONFIGURATIONS, "party"]
    )
    for path in (options.data_directory / f"{name}.parquet" for name in DATASET_NAMES):
        if not path.exists():
            continue
        X = pd.read_parquet(path)
        y, fold = X.pop("target").cat.codes, np.arange(len(X)) % FOLD_COUNT
        scores = []
        for parameters in CONFIGURATIONS.values():
            forest = bosky.RandomForestClassifier(TREE_COUNT, random_state=0, **parameters)
            scores.append(np.mean(cross_val_predict(forest, X, y, cv=PredefinedSplit(fold)) == y))
        cells = [f"{score:.3f}" for score in scores]
        table.rows.append(
            [path.stem, *cells, score_party(X.assign(target=y, fold=fold), X.shape[1])]
        )
    yield table


def score_party(frame: pd.DataFrame, column_count: int) -> str:
    check_command = ["Rscript", "-e", "library(party)"]
    if (
        not shutil.which("Rscript")
        or subprocess.run(check_command, capture_output=True, check=False).returncode
    ):
        return "not installed"
    script = [Path(__file__).parents[1] / "party.R", str(TREE_COUNT), str(math.isqrt(column_count))]
    with tempfile.TemporaryDirectory() as directory:
        frame.to_csv(Path(directory, "rows.csv"), index=False)
        return f"{float(subprocess.check_output(['Rscript', *script], cwd=directory)):.3f}"
