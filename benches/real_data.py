"""Loading of the real datasets. docs/benchmarks.md describes the files."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from benches.cases import CLASSIFIER, REGRESSOR, Case, Dataset, encode_frame_categories

TRAINING_FRACTION = 0.8

# The estimator and the tree count for each dataset.
DENSE_DATASETS = {
    "adult": (CLASSIFIER, 100),
    "magic": (CLASSIFIER, 100),
    "covertype": (CLASSIFIER, 50),
    "letter": (CLASSIFIER, 100),
    "shuttle": (CLASSIFIER, 100),
    "fashion_mnist": (CLASSIFIER, 20),
    "genes": (CLASSIFIER, 500),
    "california": (REGRESSOR, 40),
    "casp": (REGRESSOR, 40),
    "flights": (REGRESSOR, 10),
}
SPARSE_DATASETS = {"news20": (CLASSIFIER, 50)}


def list_real_cases(directory: Path, names: Iterable[str] = DENSE_DATASETS) -> list[Case]:
    """Return a case for each dataset in `names` that exists in `directory`."""
    cases = []
    for name in names:
        if name in SPARSE_DATASETS:
            path, read_dataset = directory / f"{name}_X.npz", read_sparse
        else:
            path, read_dataset = directory / f"{name}.parquet", read_dense
        if path.exists():
            cases.append(
                Case(name, partial(read_dataset, path), *(DENSE_DATASETS | SPARSE_DATASETS)[name])
            )
        else:
            print(f"skipped {name}: {path} does not exist", file=sys.stderr)
    return cases


def read_dense(path: Path) -> Dataset:
    """Read float32 data with category codes and median imputation, the fast path of every peer."""
    frame = encode_frame_categories(pd.read_parquet(path))
    y = frame.pop("target").to_numpy()
    training_row_count = int(len(y) * TRAINING_FRACTION)
    X = frame.to_numpy(np.float32)
    if np.isnan(X).any():
        X = np.where(np.isnan(X), np.nanmedian(X[:training_row_count], axis=0), X)
    return Dataset.split_rows(np.ascontiguousarray(X), y, training_row_count)


def read_sparse(path: Path) -> Dataset:
    y = np.load(path.with_name(path.name.replace("_X.npz", "_y.npy")))
    return Dataset.split_rows(scipy.sparse.load_npz(path), y, int(len(y) * TRAINING_FRACTION))


def read_real_frames(
    directory: Path, names: Iterable[str]
) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Yield the name, X and y of each dataset in `names` that exists, without conversion."""
    for name in names:
        if (path := directory / f"{name}.parquet").exists():
            frame = pd.read_parquet(path)
            yield name, frame.drop(columns="target"), frame["target"]
        else:
            print(f"skipped {name}: {path} does not exist", file=sys.stderr)
