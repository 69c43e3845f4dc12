"""Size limits, signal handling and memory limits with millions of levels."""

import subprocess
import sys

import numpy as np
import pytest
from bosky import DecisionTreeRegressor, RandomForestClassifier


def run_python(source, *arguments):
    command = [sys.executable, "-c", source, *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=300).strip()


@pytest.mark.parametrize("dtype", [np.float32, np.int64, object, "U1"])
def test_too_many_rows_are_rejected_before_they_are_read(dtype):
    X = np.broadcast_to(np.zeros(1, dtype), (2**30, 1))
    with pytest.raises(ValueError, match=f"too many rows.*{2**30 - 1}"):
        RandomForestClassifier().fit(X, np.broadcast_to(0, 2**30))


@pytest.mark.slow
def test_too_many_levels_are_rejected():
    X = np.arange(2**24 + 1, dtype=np.int32)[:, None]
    with pytest.raises(ValueError, match=f"column 0: too many levels.*{2**24}"):
        DecisionTreeRegressor(categorical_features=[0]).fit(X, np.broadcast_to(0.0, len(X)))


# The SIGPROF handler runs at the same points as a SIGINT handler, so the longest interval between
# its calls is the worst Ctrl-C latency. Intervals are in CPU time, so machine load has no effect.
MEASURE_SIGNAL_DELAY = """
import signal, sys, time
import numpy as np, pandas as pd, polars as pl, pyarrow as pa
from bosky._data import read_training_table

strings = pa.array(np.random.default_rng(0).permutation(3_000_000)).cast(pa.string())
values = eval(sys.argv[1])
times = [time.process_time()]
signal.signal(signal.SIGPROF, lambda *_: times.append(time.process_time()))
signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
read_training_table({"c": values})
signal.setitimer(signal.ITIMER_PROF, 0)
print(np.diff([*times, time.process_time()]).max())
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize(
    "values", ["strings", "pl.Series(strings)", "pd.Series(strings.to_pylist(), dtype=object)"]
)
def test_signals_are_handled_while_millions_of_strings_are_read(values):
    assert float(run_python(MEASURE_SIGNAL_DELAY, values)) < 1


FIT_UNDER_MEMORY_LIMITS = """
import resource
import numpy as np
from bosky import RandomForestRegressor

values = [f"level number {number}" for number in range(1_000_000)] * 2
y = np.arange(len(values)) % 7.0
forest = RandomForestRegressor(1, max_depth=2, n_jobs=1).fit({"c": values[:9]}, y[:9])
for megabytes in range(8, 2000, 24):
    with open("/proc/self/statm") as statm:
        used_bytes = int(statm.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + (megabytes << 20), resource.RLIM_INFINITY))
    try:
        forest.fit({"c": values}, y)
    except MemoryError:
        continue
    print(megabytes > 8, len(forest.model_._core.schema))
    break
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets RLIMIT_AS")
def test_million_levels_raise_memory_error_at_any_insufficient_limit():
    assert run_python(FIT_UNDER_MEMORY_LIMITS) == "True 1"
