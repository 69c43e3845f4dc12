"""The description of a fit whose input is validated and whose trees are not grown yet."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bosky import _core
from bosky._data.targets import FloatArray
from bosky._fit.dataset import Dataset


@dataclass(frozen=True)
class FitJob:
    """All inputs that determine the trees of a fit."""

    dataset: Dataset
    params: dict[str, Any] = field(repr=False)
    """The parameters for the core, with `random_state` resolved to an integer seed."""
    plan: _core.Plan
    """The parameters resolved to counts for this dataset."""
    tree_indices: range
    """The trees to grow. Growing subranges separately gives the same trees."""
    previous_model: _core.Model | None
    """The trees that a warm start keeps."""
    get_oob_summary: Callable[[], FloatArray] | None = None
    """Returns `_core.compute_oob_summary` of the whole forest, if a cluster computed it."""


TreeGrower = Callable[[FitJob], _core.Model]
"""Returns the trees of `job.tree_indices`, grown locally or on a cluster."""

ProgressCallback = Callable[[int], object]
"""Receives the number of completed trees."""
