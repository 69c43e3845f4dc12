"""The per-row arrays from which the bags of a fit are regenerated. Pickles omit them."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from bosky._data.targets import CodeArray, FloatArray
from bosky._fit.job import FitJob

BagInputs = tuple[Any, ...] | None
"""A `_FitArrays`, or after unpickling a tuple of its first two fields. None if unknown."""


class _FitArrays(NamedTuple):
    sample_weight: FloatArray | None
    groups: CodeArray | None
    class_indices: NDArray[Any] | None = None
    """Set only if the fit had class weights."""
    has_every_row: bool = False
    """Whether every bag contains every row: no bootstrap, and no weight of 0."""


def get_bag_inputs(job: FitJob) -> BagInputs:
    """Return the arrays of `job` on which its bags can depend."""
    weights = job.dataset.sample_weight
    class_indices = job.dataset.targets.values if job.params.get("class_weight") else None
    has_every_row = not job.params["bootstrap"] and (weights is None or bool(weights.all()))
    return _FitArrays(weights, job.dataset.groups, class_indices, has_every_row)


def drop_row_data(inputs: BagInputs) -> BagInputs:
    """Return `inputs` without per-row arrays, or None if the bags depend on weights or groups.

    If the bags depend on the dropped class indices, the core raises when it regenerates them.
    """
    if inputs is None:
        return None
    weights, groups, _, has_every_row = _FitArrays(*inputs)
    return (None, None) if has_every_row or (weights is None and groups is None) else None
