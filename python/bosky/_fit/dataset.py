"""A validated table with its targets, sample weights and groups."""

from dataclasses import dataclass
from typing import Self

from bosky import _core
from bosky._data.labels import Label, to_model_labels
from bosky._data.targets import CodeArray, FloatArray, Targets


@dataclass(frozen=True)
class Dataset:
    """The core's `training_set`, and the inputs from which it was built."""

    training_set: _core.TrainingSet
    table: _core.Table
    targets: Targets
    sample_weight: FloatArray | None
    groups: CodeArray | None
    has_nonstring_labels: bool = False
    """Whether the schema's names were formatted from column labels that are not strings."""

    @classmethod
    def from_parts(
        cls,
        table: _core.Table,
        targets: Targets,
        sample_weight: FloatArray | None,
        groups: CodeArray | None,
    ) -> Self:
        """Build the training set. The core raises ValueError if the arguments are inconsistent."""
        classes = _to_model_classes(targets)
        training_set = _core.TrainingSet(table, targets.values, classes, sample_weight, groups)
        return cls(training_set, table, targets, sample_weight, groups)

    @property
    def model_classes(self) -> list[list[Label]] | None:
        """Each output's classes in the types that a model stores; None if there are no classes."""
        return _to_model_classes(self.targets)


def _to_model_classes(targets: Targets) -> list[list[Label]] | None:
    return None if targets.classes is None else list(map(to_model_labels, targets.classes))
