"""Converts an estimator's parameters to those of the core."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

# Estimator parameters that the core accepts under the same name.
_CORE_PARAMETER_NAMES = frozenset(
    [
        "n_estimators",
        "criterion",
        "splitter",
        "max_depth",
        "min_samples_split",
        "min_samples_leaf",
        "min_weight_fraction_leaf",
        "max_features",
        "max_features_per_tree",
        "max_leaf_nodes",
        "min_impurity_decrease",
        "ccp_alpha",
        "monotonic_cst",
        "bootstrap",
        "replace",
        "max_samples",
        "voting",
    ]
)


def select_core_params(estimator: object) -> dict[str, Any]:
    """Return the parameters of `estimator` that the core accepts without conversion."""
    return {name: value for name, value in vars(estimator).items() if name in _CORE_PARAMETER_NAMES}


def draw_seed(random_state: int | np.random.RandomState | np.random.Generator | None) -> int:
    """Return an integer `random_state` unchanged, or else draw a seed from the generator.

    None stands for numpy's global generator.
    """
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))
