"""The thread count respects the affinity mask, and jobs run even if no thread can start."""

import os
import sys

import pytest
from subprocesses import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's affinity masks")

# With this setting, Rust's threads request a stack larger than the address space, so none can start.
NO_THREADS_ENVIRONMENT = {"RUST_MIN_STACK": str(2**60)}


@pytest.mark.parametrize("should_fork", [False, True])
def test_core_count_follows_the_affinity_mask(should_fork):
    source = f"""
        import os
        from bosky._core import resolve_thread_count

        cores, initial_count = os.sched_getaffinity(0), resolve_thread_count(-1)
        if {should_fork} and os.fork():
            os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
        os.sched_setaffinity(0, [min(cores)])
        pinned_count = resolve_thread_count(-1)
        os.sched_setaffinity(0, cores)
        print(pinned_count, resolve_thread_count(-1) == initial_count)
    """
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    assert run_python(source) == "1 True"


def test_fit_and_predict_work_when_no_thread_can_start():
    source = """
        import hashlib, pathlib
        import numpy as np
        import bosky

        X = np.random.default_rng(0).normal(size=(3000, 5))
        digest = hashlib.sha1()
        for n_jobs in (1, 2, None):
            forest = bosky.RandomForestRegressor(8, oob_score=True, random_state=0, n_jobs=n_jobs)
            forest.fit(X, X[:, 0])
            for row_count in (1, 300, 3000):
                digest.update(forest.predict(X[:row_count]))
            digest.update(forest.model_.to_bytes())
        names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
        print(digest.hexdigest(), any(name.startswith("bosky-") for name in names))
    """
    expected, has_pool = run_python(source).split()
    assert has_pool == "True"
    assert run_python(source, **NO_THREADS_ENVIRONMENT).split() == [expected, "False"]


def test_signal_stops_a_fit_when_no_thread_can_start():
    # Alternating labels give a degenerate tree that takes quadratic time: minutes, uninterrupted.
    source = """
        import signal, time
        import numpy as np
        from bosky import DecisionTreeClassifier

        rows = np.arange(400_000)
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        start = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, 0.5)
        try:
            DecisionTreeClassifier().fit(rows.reshape(-1, 1), rows % 2)
        except KeyboardInterrupt:
            print(time.process_time() - start < 5)
    """
    assert run_python(source, **NO_THREADS_ENVIRONMENT) == "True"
