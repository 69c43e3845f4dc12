"""Progress bars for long-running calls to the core."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from weakref import WeakSet

from bosky._importing import import_lock

# With `show=None`, the bar appears only after this delay.
_DELAY_SECONDS = 1.0


@cache
def _get_bar_class(process_id: int) -> Any:
    """Return a tqdm subclass with per-process state, as a fork may inherit tqdm's acquired lock."""
    # The import is deferred because it warns in a notebook without ipywidgets.
    with import_lock:
        from tqdm.auto import tqdm

    state = {"_lock": threading.RLock(), "_instances": WeakSet(), "monitor_interval": 0}
    return type("ProgressBar", (tqdm,), state)


@contextmanager
def open_progress_bar(
    show: bool | None, description: str, total: int | None, unit: str
) -> Iterator[Callable[[int], object]]:
    """Yield a progress callback, which takes the number of completed units.

    With `show=None` the bar appears only in a terminal or a notebook, after `_DELAY_SECONDS`.
    """
    bar: Any = None
    display_time = time.monotonic() + _DELAY_SECONDS

    def report_progress(completed_count: int) -> None:
        nonlocal bar
        if bar is None and (show or (show is None and time.monotonic() > display_time)):
            bar = stack.enter_context(
                _get_bar_class(os.getpid())(
                    desc=description,
                    total=total,
                    initial=completed_count,
                    unit=unit,
                    disable=False if show else None,
                    leave=bool(show),
                )
            )
        if bar is not None:
            bar.update(completed_count - bar.n)

    with ExitStack() as stack:
        report_progress(0)
        yield report_progress
        if total is not None and bar is not None:
            report_progress(total)
