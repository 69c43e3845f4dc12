"""Matplotlib plots of forests and results. Each function takes `ax=` and returns the axes."""

try:
    import matplotlib as _matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "bosky.plot needs matplotlib, which bosky's `plot` extra installs.", name=error.name
    ) from error

from bosky.plot._dependence import partial_dependence
from bosky.plot._embedding import embedding
from bosky.plot._explanation import explanation
from bosky.plot._importances import importances
from bosky.plot._oob_curve import oob_curve
from bosky.plot._tree import tree

__all__ = [
    "embedding",
    "explanation",
    "importances",
    "oob_curve",
    "partial_dependence",
    "tree",
]
