"""A fit is atomic, for concurrent threads and when it is interrupted."""

import signal
import sys
import threading
import time

import bosky
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

rng = np.random.default_rng(0)
X, y = rng.normal(size=(200, 3)), rng.integers(2, size=200)


def is_estimator_frame(frame):
    return frame.f_globals.get("__name__", "").startswith(("bosky._estimators", "bosky._fit"))


FRAME = pd.DataFrame({"a": ["p", "q"] * 10, "b": np.arange(20.0) % 4})
FITS = [
    (FRAME, np.where(FRAME.a == "p", 10, 20)),
    (FRAME.assign(b=-FRAME.b), np.where(FRAME.a == "p", 40, 30)),
]


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (bosky.RandomForestClassifier(2), "predict"),
        (bosky.DecisionTreeClassifier(), "predict"),
        (bosky.RandomForestQuantileRegressor(2), "predict"),
        (bosky.IsolationForest(n_estimators=2, contamination=0.3), "decision_function"),
        (bosky.RandomTreesEmbedding(2, sparse_output=False), "transform"),
        (bosky.ForestImputer(n_estimators=2, max_iter=1), "transform"),
    ],
)
def test_refit_at_any_point_of_a_call_gives_one_models_result(estimator, method):
    """Another thread completes a refit before the n-th function call of `method`, for every n."""
    estimator = clone(estimator).set_params(random_state=0)
    first, second = FITS
    query = FRAME.assign(b=FRAME.b.mask(FRAME.index < 2))
    expected = [getattr(clone(estimator).fit(*fit), method)(query) for fit in (first, second)]
    assert not np.array_equal(*expected)

    def refit_at_call(frame, event, _):
        nonlocal remaining_calls
        if event == "call" and is_estimator_frame(frame):
            if remaining_calls == 0:
                thread = threading.Thread(target=estimator.fit, args=second)
                thread.start()
                thread.join()
            remaining_calls -= 1

    for call_index in range(100):
        estimator.fit(*first)
        remaining_calls = call_index
        sys.setprofile(refit_at_call)
        try:
            actual = getattr(estimator, method)(query)
        finally:
            sys.setprofile(None)
        assert any(np.array_equal(actual, result) for result in expected)
        if remaining_calls >= 0:
            break


def test_call_at_any_point_of_a_refit_gives_one_models_result():
    forest = bosky.RandomForestClassifier(2, bootstrap=False).fit(FRAME, FITS[0][1])
    results = set()

    def predict_at_call(frame, event, _):
        if event in ("call", "return") and is_estimator_frame(frame):
            results.add(tuple(forest.predict(FRAME[:2])))

    sys.setprofile(predict_at_call)
    try:
        forest.fit(FRAME, FITS[1][1])
    finally:
        sys.setprofile(None)
    assert results == {(10, 20), (40, 30)}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@pytest.mark.parametrize(
    "params",
    [{"n_estimators": 10**7}, {"max_samples": 10**9}, {"max_samples": 10**9, "n_jobs": 1}],
)
def test_ctrl_c_interrupts_a_long_fit(params):
    forest = bosky.RandomForestClassifier(**params)
    previous_handler = signal.signal(signal.SIGPROF, signal.default_int_handler)
    start = time.process_time()
    try:
        # The timer counts processor time, which does not depend on the machine's load.
        signal.setitimer(signal.ITIMER_PROF, 0.2)
        with pytest.raises(KeyboardInterrupt):
            forest.fit(X[:20], y[:20])
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)
    assert time.process_time() - start < 1.2
    assert not hasattr(forest, "classes_")
