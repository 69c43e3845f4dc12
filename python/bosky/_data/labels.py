"""Converts class labels between numpy arrays and the types that a model stores."""

from __future__ import annotations

import itertools
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky._data.scalars import INT128_LIMIT, to_scalar

Label = bool | int | float | str

# The maximum ratio of a fixed-width string array's size to the total length of its labels.
_MAX_PADDING_RATIO = 32


def to_model_labels(classes: NDArray[Any]) -> list[Label]:
    """Convert `classes` to `Label`s: bytes are decoded, and unsupported types become strings."""
    return [_to_model_label(label) for label in classes]


def _to_model_label(label: Any) -> Label:
    if isinstance(label, np.floating):
        return float(label)
    if isinstance(label, bytes | np.bool_ | np.integer) and not isinstance(label, np.timedelta64):
        label = to_scalar(label)
    if isinstance(label, int) and not -INT128_LIMIT <= label < INT128_LIMIT:
        return str(label)
    return label if isinstance(label, Label) else str(label)


def to_label_array(labels: list[Any]) -> NDArray[Any]:
    """Convert a model's `labels` to an array without changing a value."""
    lengths = [len(label) for label in labels if isinstance(label, str)]
    # A string array pads every label to the longest, which can take quadratic memory.
    if max(lengths, default=0) * len(labels) > _MAX_PADDING_RATIO * (sum(lengths) + len(labels)):
        return np.array(labels, dtype=object)
    array = np.array(labels)
    # Type promotion can change a label: [1, "a"] becomes ["1", "a"].
    return array if array.tolist() == labels else np.array(labels, dtype=object)


def decode_labels(classes: Sequence[NDArray[Any]], codes: NDArray[Any]) -> NDArray[Any]:
    """Map `codes` of shape (rows, outputs) to labels. The result is 1D for a single output."""
    if len(classes) == 1:
        return classes[0].take(codes.ravel())
    outputs = [labels.take(column) for labels, column in zip(classes, codes.T, strict=True)]
    have_same_kind = len({output.dtype.kind for output in outputs}) == 1
    return np.stack(outputs, axis=1, dtype=None if have_same_kind else object)


def split_by_output(values: NDArray[Any], classes: Sequence[Sized]) -> list[NDArray[Any]]:
    """Split `values`, with a column for each class of each output, into an array per output."""
    return np.split(values, list(itertools.accumulate(map(len, classes[:-1]))), axis=1)
