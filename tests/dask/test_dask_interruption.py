"""A distributed fit recovers from lost workers, and stops on Ctrl-C."""

import _thread
import os
import signal
import threading
import time

import bosky
import bosky.dask
import bosky.inspection
import dask.dataframe as dd
import pytest
from dask_helpers import assert_identical, make_mixed_table
from sklearn.base import clone


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def find_training_workers(client):
    """Return the workers that are growing trees."""
    tasks = client.run(lambda dask_worker: [str(task.key) for task in dask_worker.state.executing])
    return [worker for worker, keys in tasks.items() if any("grow" in key for key in keys)]


def run_when_training(client, action):
    def wait_and_run():
        wait_until(lambda: find_training_workers(client))
        action()

    (thread := threading.Thread(target=wait_and_run)).start()
    return thread


@pytest.mark.slow
@pytest.mark.parametrize(("memory", "killed_count"), [(None, 1), (None, 2), ("16MB", 1)])
def test_killing_workers_does_not_change_the_model(client, memory, killed_count):
    X, y = make_mixed_table(40_000)
    X = dd.from_pandas(X, npartitions=4)
    forest = bosky.RandomForestRegressor(60, oob_score=True, random_state=0)
    forest.set_params(max_samples=memory and 10_000)
    expected = bosky.dask.fit(clone(forest), X, y, memory=memory)
    pids_by_worker = client.run(os.getpid)

    def kill_workers():
        for worker in sorted(pids_by_worker, key=find_training_workers(client).__contains__)[
            -killed_count:
        ]:
            os.kill(pids_by_worker[worker], 9)

    thread = run_when_training(client, kill_workers)
    assert_identical(bosky.dask.fit(forest, X, y, memory=memory), expected)
    thread.join()
    client.wait_for_workers(2)
    assert len(set(pids_by_worker.values()) - set(client.run(os.getpid).values())) == killed_count


@pytest.mark.slow
def test_ctrl_c_cancels_running_tasks(client):
    # A background job starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Each task here would take many minutes.
    forest = bosky.RandomForestRegressor(100_000, criterion="absolute_error")
    thread = run_when_training(client, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        bosky.dask.fit(forest, *make_mixed_table(100_000))
    thread.join()
    wait_until(lambda: not find_training_workers(client) and not client.who_has())
    assert not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    assert len(bosky.dask.fit(forest.set_params(n_estimators=3), *make_mixed_table(100))) == 3
