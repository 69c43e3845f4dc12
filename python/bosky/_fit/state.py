"""Makes a fit atomic, both on failure and for threads that use the estimator concurrently.

A fit never modifies an estimator's `__dict__`: it fills a copy, and installs that with one
assignment. Every other public method reads the `__dict__` that was installed when it was called.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

_EstimatorT = TypeVar("_EstimatorT")
_Method = Callable[..., Any]

_create_instance = object.__new__


@contextmanager
def stage_state(estimator: _EstimatorT) -> Iterator[_EstimatorT]:
    """Yield a shallow copy, whose attributes replace those of `estimator` unless the block raises."""
    staged = _create_instance(type(estimator))
    staged.__dict__ = vars(estimator).copy()
    yield staged
    estimator.__dict__ = staged.__dict__


def isolate_methods(cls: type) -> None:
    """Wrap bosky's public methods and properties of `cls` as readers or writers."""
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        function = member.fget if isinstance(member, property) else member
        if (
            name.startswith(("_", "fit_", "set_"))
            or not inspect.isfunction(function)
            or not function.__module__.startswith("bosky")
            or getattr(function, "_is_isolated", False)
        ):
            continue
        wrapper = _wrap_writer(function) if name == "fit" else _wrap_reader(function)
        wrapper._is_isolated = True  # type: ignore[attr-defined]
        if isinstance(member, property):
            setattr(cls, name, property(wrapper, member.fset and _wrap_writer(member.fset)))
        else:
            setattr(cls, name, wrapper)


def _wrap_reader(method: _Method) -> _Method:
    @functools.wraps(method)
    def call_on_snapshot(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        snapshot = _create_instance(type(self))
        snapshot.__dict__ = self.__dict__
        return method(snapshot, *args, **kwargs)

    return call_on_snapshot


def _wrap_writer(method: _Method) -> _Method:
    @functools.wraps(method)
    def call_on_staged_copy(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with stage_state(self) as staged:
            method(staged, *args, **kwargs)
        return self

    return call_on_staged_copy
