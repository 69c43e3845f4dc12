"""The benchmark suites, one per module.

The first line of a module's docstring is its help text, and `run_suite(options)` yields its tables.
A suite that takes many minutes sets `RUNS_BY_DEFAULT = False`.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benches.options import Options
from benches.report import Table


@dataclass(frozen=True)
class Suite:
    summary: str
    run_suite: Callable[[Options], Iterator[Table]]
    runs_by_default: bool


def _load_suite(name: str) -> Suite:
    module = importlib.import_module(f"{__name__}.{name}")
    return Suite(
        module.__doc__.splitlines()[0], module.run_suite, getattr(module, "RUNS_BY_DEFAULT", True)
    )


SUITES = {module.name: _load_suite(module.name) for module in pkgutil.iter_modules(__path__)}
