"""Fitting a memory-mapped table three times as large as the process's memory limit."""

import subprocess
import sys

import numpy as np
import pytest

# Importing numpy and SciPy takes about half of this limit.
MEMORY_LIMIT = 400 * 2**20
COLUMN_COUNT = 40
ROW_COUNT = 3 * MEMORY_LIMIT // (4 * COLUMN_COUNT) + 1

SCRIPT = """
import os, resource, sys
limit = int(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
os.environ["OMP_NUM_THREADS"] = "1"  # Each thread's stack and buffers count towards the limit.
import numpy as np, bosky
X, y = np.load("X.npy", mmap_mode="r"), np.load("y.npy", mmap_mode="r")
try:
    np.array(X)
except MemoryError:
    forest = bosky.RandomForestClassifier(4, max_samples=int(sys.argv[2]), random_state=0)
    print(np.mean(forest.fit(X, y).predict(X) == y))
"""


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    data_directory, rng = tmp_path_factory.mktemp("mapped"), np.random.default_rng(0)
    X = np.lib.format.open_memmap(
        data_directory / "X.npy", "w+", np.float32, (ROW_COUNT, COLUMN_COUNT)
    )
    rng.random(out=X, dtype=np.float32)
    np.save(data_directory / "y.npy", X[:, 0] + X[:, 1] > 1)
    del X
    yield data_directory
    (data_directory / "X.npy").unlink()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts mappings in RLIMIT_DATA")
def test_fit_and_predict_stay_within_memory_limit(data_directory):
    # At this `max_samples`, the core first tries to allocate a rank matrix for the whole table.
    command = [sys.executable, "-c", SCRIPT, str(MEMORY_LIMIT), str(ROW_COUNT // 60)]
    assert float(subprocess.check_output(command, cwd=data_directory)) > 0.9
