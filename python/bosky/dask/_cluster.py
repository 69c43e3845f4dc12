"""Cluster utilities: resources, payloads that each worker builds once, and cancellable tasks."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast
from uuid import uuid4

from dask.delayed import Delayed, delayed
from distributed import (
    Client,
    Future,
    Reschedule,
    as_completed,
    get_client,
    get_worker,
    worker_client,
)
from distributed.system import MEMORY_LIMIT
from distributed.utils import thread_state  # type: ignore[attr-defined]

from bosky import _core
from bosky._fit import ProgressCallback

T = TypeVar("T")


class ClusterResources(NamedTuple):
    """The workers, threads and memory of a cluster."""

    worker_count: int
    thread_count: int
    """The total over all workers."""
    worker_memory: int
    """The memory limit of the smallest worker, in bytes."""

    @classmethod
    def from_client(cls, client: Client, worker_memory: int | None) -> Self:
        """Query the scheduler. `worker_memory` overrides the workers' limits."""
        while not (workers := client.scheduler_info(n_workers=-1)["workers"].values()):
            client.wait_for_workers(1)
        if worker_memory is None:
            default_limit = MEMORY_LIMIT // len(workers)
            worker_memory = min(worker["memory_limit"] or default_limit for worker in workers)
        return cls(len(workers), sum(worker["nthreads"] for worker in workers), worker_memory)

    @property
    def threads_per_worker(self) -> int:
        return -(-self.thread_count // self.worker_count)


@contextmanager
def use_cluster(client: Client | None) -> Iterator[Client]:
    """Make `client`, or the current client, the default, and keep at least one worker running."""
    with ExitStack() as stack:
        if hasattr(thread_state, "execution_state"):
            # The caller is a task. Unless it secedes, it blocks a thread that its subtasks need.
            task_client = stack.enter_context(worker_client())
            client = client or task_client
        client = client or get_client()
        stack.enter_context(client.as_current())
        stack.enter_context(warnings.catch_warnings())
        # Models are embedded in the graph deliberately, so that they survive the loss of a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        # An adaptive cluster starts a worker for a task, and keeps it while it holds the result.
        futures = stack.enter_context(cancel_on_exit(client))
        futures.append(client.submit(int, pure=False))
        futures[0].result()
        yield client


class SerializedPayload(Generic[T]):
    """The value of `build(*arguments)`, sent as its arguments and built once on each worker.

    Dask measures the payload as small, so it distributes dependent tasks over all workers, and does
    not spill the built value to disk.
    """

    def __init__(self, build: Callable[..., T], *arguments: Any) -> None:
        self._build, self._arguments, self._cache = build, arguments, list[T]()
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SerializedPayload, (self._build, *self._arguments)

    def get_value(self) -> T:
        with self.lock:
            if not self._cache:
                self._cache.append(self._build(*self._arguments))
        return self._cache[0]


def create_model_payload(*serialized_models: bytes) -> SerializedPayload[_core.Model]:
    """Return a payload of the model that joins `serialized_models`."""
    return SerializedPayload(_deserialize_models, *serialized_models)


def _deserialize_models(*serialized_models: bytes) -> _core.Model:
    models = [_core.Model(bytes(serialized)) for serialized in serialized_models]
    return models[0] if len(models) == 1 else _core.join_models(models)


def create_model_node(model: _core.Model) -> Delayed:
    """Return a payload of `model` as a single graph node, which all dependent tasks share."""
    payload = create_model_payload(model.to_bytes())
    return cast(Delayed, delayed(payload, name=f"bosky-model-{uuid4().hex}"))


def create_cancellation_check() -> ProgressCallback:
    """Return a callback that raises once the current task is cancelled.

    Dask itself cannot stop a running task.
    """
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())

    def check_cancelled(_completed_count: int) -> None:
        if task is None or task.state == "cancelled":
            # `Reschedule` does not fail the task, which may be requested again before it ends.
            raise Reschedule

    return check_cancelled


@contextmanager
def cancel_on_exit(client: Client) -> Iterator[list[Future[Any]]]:
    """Yield a list whose futures are cancelled when the block exits, also on Ctrl-C."""
    futures: list[Future[Any]] = []
    try:
        yield futures
    finally:
        client.cancel(futures)


def compute_tasks(
    client: Client, tasks: list[Delayed], convert: Callable[[Any], Any] = lambda result: result
) -> list[Any]:
    """Return the results in the order of `tasks`, calling `convert` on each as it completes."""
    with cancel_on_exit(client) as futures:
        futures += client.compute(tasks)
        results = {future.key: convert(future.result()) for future in as_completed(futures)}
        return [results[future.key] for future in futures]
