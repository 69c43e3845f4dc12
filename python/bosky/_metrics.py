"""scikit-learn's R², made independent of the scale of the targets."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score


def compute_r2(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """Compute `r2_score`, also for targets whose squares would underflow or overflow.

    Each output is divided by a power of two, which leaves all other results bit-identical.
    """
    actual, predicted = (np.asarray(values, dtype=np.float64) for values in (y_true, y_pred))
    actual, predicted = (values.reshape(len(values), -1) for values in (actual, predicted))
    # If the shapes differ, `r2_score` raises the error.
    if actual.shape == predicted.shape:
        _, exponents = np.frexp(np.abs(actual).max(axis=0))
        actual, predicted = np.ldexp(actual, -exponents), np.ldexp(predicted, -exponents)
    return float(r2_score(actual, predicted, sample_weight=sample_weight))
