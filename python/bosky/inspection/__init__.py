"""Feature importance, out-of-bag diagnostics, SHAP values and partial dependence.

Every function takes a fitted estimator or a `bosky.Model`, and matches the columns of X by name.
"""

from bosky.inspection._dependence import PartialDependence, partial_dependence
from bosky.inspection._importance import Importances, permutation_importance, unbiased_importance
from bosky.inspection._out_of_bag import (
    OobCurve,
    StrengthCorrelation,
    oob_curve,
    strength_correlation,
)
from bosky.inspection._selection import Selection, select_features
from bosky.inspection._shap import Explanation, shap_values

__all__ = [
    "Explanation",
    "Importances",
    "OobCurve",
    "PartialDependence",
    "Selection",
    "StrengthCorrelation",
    "oob_curve",
    "partial_dependence",
    "permutation_importance",
    "select_features",
    "shap_values",
    "strength_correlation",
    "unbiased_importance",
]
