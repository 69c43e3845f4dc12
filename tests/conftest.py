"""Fixtures shared by every test file."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support.paths import ROOT

DATA_DIRECTORY = Path(os.environ.get("BOSKY_DATA", ROOT.parent / "shared" / "data"))


@cache
def read_dataset(name):
    if name == "news20":
        from scipy.sparse import load_npz

        return load_npz(DATA_DIRECTORY / "news20_X.npz"), np.load(DATA_DIRECTORY / "news20_y.npy")
    import pandas as pd

    frame = pd.read_parquet(DATA_DIRECTORY / f"{name}.parquet")
    return frame.drop(columns="target"), frame["target"]


@pytest.fixture(scope="session")
def shared_data():
    """Loads a real data set by name as `(X, y)`, skipping the test where there is none.

    The directory is `../shared/data`, or the one that `BOSKY_DATA` names.
    """
    if not DATA_DIRECTORY.is_dir():
        pytest.skip(f"no data sets in {DATA_DIRECTORY}")

    def load_dataset(name):
        X, y = read_dataset(name)
        return X.copy(), y.copy()

    return load_dataset
