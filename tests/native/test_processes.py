"""Process-level behaviour: threads, SIMD levels, forks, signals, imports and memory limits."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import bosky
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_friedman1
from subprocesses import run_python

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")

X, y = make_friedman1(3000, 12, noise=1, random_state=0)
X[np.random.default_rng(0).random(X.shape) < 0.03] = np.nan


@pytest.mark.parametrize(
    ("forest", "target"),
    [
        (bosky.RandomForestRegressor(30, oob_score=True), y),
        (bosky.RandomForestClassifier(30, oob_score=True, min_samples_leaf=3), y // 8),
        (bosky.ExtraTreesRegressor(30, bootstrap=True, oob_score=True), y),
    ],
)
def test_results_are_bit_identical_for_any_n_jobs(forest, target):
    results = set()
    for n_jobs in (1, 2, 8):
        forest.set_params(n_jobs=n_jobs, random_state=0).fit(X, target)
        predicted = getattr(forest, "predict_proba", forest.predict)(X)
        outputs = [predicted, forest.apply(X), forest.feature_importances_, forest.oob_score_]
        results.add(pickle.dumps(outputs))
    assert len(results) == 1


def test_results_are_bit_identical_at_all_simd_levels():
    source = """
        import hashlib, pickle
        import numpy as np
        import bosky

        rng = np.random.default_rng(0)
        X = rng.normal(size=(4000, 20)).round(2)
        y, weights = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=4000), rng.random(4000)
        X[rng.random(X.shape) < 0.02] = np.nan
        digest = hashlib.sha256()
        for forest, target in [
            (bosky.RandomForestRegressor(4), y),
            (bosky.RandomForestRegressor(4, max_features=3, bootstrap=False), y),
            (bosky.RandomForestClassifier(4), y > 0),
            (bosky.RandomForestClassifier(4, criterion="entropy"), y.round()),
            (bosky.ExtraTreesClassifier(4), y.round()),
        ]:
            forest.set_params(random_state=0).fit(X, target, weights)
            digest.update(pickle.dumps([forest.model_, forest.predict(X)]))
        print(digest.hexdigest())
    """
    digests = {run_python(source, BOSKY_SIMD=level) for level in ("scalar", "avx2", "avx512")}
    assert len(digests) == 1


def test_concurrent_predictions_match_sequential_prediction():
    forest = bosky.RandomForestRegressor(10, random_state=0).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(forest.predict, np.array_split(X, 12)))
    assert_array_equal(np.concatenate(batches), forest.predict(X))


@requires_posix
def test_forked_child_fits_and_predicts():
    source = """
        import os, signal
        import numpy as np
        from bosky import RandomForestRegressor

        X = np.random.default_rng(0).normal(size=(5000, 5))
        forest = RandomForestRegressor(8, n_jobs=2, random_state=0)
        expected = forest.fit(X, X[:, 0]).predict(X)
        if os.fork() == 0:
            signal.alarm(200)
            inherited = forest.predict(X)
            refitted = forest.fit(X, X[:, 0]).predict(X)
            os._exit(0 if (inherited == expected).all() and (refitted == expected).all() else 1)
        print(os.wait()[1])
    """
    assert run_python(source) == "0"


@requires_posix
@pytest.mark.parametrize("estimator", ["DecisionTreeClassifier()", "RandomForestClassifier(2)"])
def test_sigint_interrupts_fit_and_leaves_estimator_usable(estimator):
    # Alternating labels give a degenerate tree that takes quadratic time: minutes, if not
    # interrupted. The latency is measured in CPU time, which does not depend on the machine's load.
    source = f"""
        import os, signal, threading, time
        import numpy as np
        from bosky import *

        def send_sigint():
            global signal_time
            time.sleep(0.5)
            signal_time = time.process_time()
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        estimator = {estimator}
        estimator.bootstrap = False
        estimator.fit([[0], [1]], ["a", "b"])
        rows = np.arange(400_000)
        threading.Thread(target=send_sigint).start()
        try:
            estimator.fit(rows.reshape(-1, 1), rows % 2)
        except KeyboardInterrupt:
            assert time.process_time() - signal_time < 1
            print(*estimator.predict([[0], [1]]), *estimator.fit([[0], [1]], [8, 9]).classes_)
    """
    assert run_python(source) == "a b 8 9"


def test_load_and_predict_import_no_dependency_except_numpy(tmp_path):
    path = tmp_path / "model.bosky"
    bosky.RandomForestRegressor(2).fit(X, y).save(path)
    source = f"""
        import sys
        import numpy as np
        import bosky

        bosky.load({str(path)!r}).predict(np.zeros((1, 12)))
        print(sorted({{"sklearn", "scipy", "pandas", "tqdm"}} & set(sys.modules)))
    """
    assert run_python(source) == "[]"


def test_dir_lists_lazily_imported_names():
    assert set(bosky.__all__) <= set(dir(bosky))
    assert all(hasattr(bosky, name) for name in bosky.__all__)
    with pytest.raises(AttributeError, match="RandomJungle"):
        bosky.RandomJungle  # noqa: B018


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's RLIMIT_DATA")
@pytest.mark.parametrize("megabytes", [4, 30, 120])
def test_fit_over_memory_limit_raises_memory_error_and_can_be_retried(megabytes):
    source = f"""
        import resource
        import numpy as np
        import bosky

        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(200_000, 5)), rng.normal(size=200_000)
        forest = bosky.RandomForestRegressor(2, n_jobs=2).fit(X[:5000], y[:5000])
        expected = forest.predict(X[:10])
        with open("/proc/self/status") as status:
            data_line = next(line for line in status if line.startswith("VmData"))
        limit = (int(data_line.split()[1]) << 10) + ({megabytes} << 20)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))
        try:
            forest.set_params(n_estimators=1000).fit(X, y)
        except MemoryError:
            assert (forest.predict(X[:10]) == expected).all()
            forest.set_params(n_estimators=2).fit(X[:500], y[:500])
            print("recovered")
    """
    assert run_python(source) == "recovered"
