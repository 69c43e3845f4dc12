"""Anomaly detection."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, Self, cast

import numpy as np
import sklearn.ensemble
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from bosky import _core
from bosky._data.targets import FloatArray
from bosky._estimators.declaration import declare_estimator, declare_parameter
from bosky._estimators.ensemble import Ensemble
from bosky._estimators.parameters import CategoricalParameters
from bosky._estimators.tree import ExtraTreeRegressor, SingleTree
from bosky._fit import Dataset, FitJob
from bosky._prediction import label_outliers, predict_values
from bosky._warnings import warn

# The sample size and the score threshold that Liu, Ting and Zhou recommend.
_DEFAULT_SAMPLE_SIZE = 256
_DEFAULT_OFFSET = -0.5

_COUNT_OR_FRACTION = [
    Interval(Integral, 1, None, closed="left"),
    Interval(RealNotInt, 0, 1, closed="right"),
]


@declare_estimator
class IsolationForest(OutlierMixin, CategoricalParameters, Ensemble):  # type: ignore[misc]
    """Detects outliers by their short paths in random trees (Liu, Ting and Zhou, 2008).

    Attributes
    ----------
    max_samples_ : int
        The number of rows drawn for each tree.
    offset_ : float
        The score below which a row is an outlier.
    estimators_features_ : list of ndarray
        The column indices to pass to each tree: all of them, since trees use the indices of X.

    Examples
    --------
    >>> forest = IsolationForest(random_state=0).fit([[0.0], [0.1], [0.2], [0.1], [9.0]])
    >>> forest.predict([[0.1], [20.0]])
    array([ 1, -1])
    """

    _tree_class = ExtraTreeRegressor

    n_estimators: int = 100
    max_samples: Literal["auto"] | int | float = declare_parameter(
        default="auto",
        type_doc='"auto", int or float',
        doc='The number of rows drawn for each tree. A float is a fraction of the rows, and "auto" '
        "is min(256, n_rows).",
        constraints=[StrOptions({"auto"}), *_COUNT_OR_FRACTION],
    )
    contamination: Literal["auto"] | float = declare_parameter(
        default="auto",
        type_doc='"auto" or float',
        doc='The fraction of the training rows to label as outliers, at most 0.5. "auto" sets '
        "`offset_` to -0.5.",
        constraints=[StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
    )
    max_features: int | float = declare_parameter(
        default=1.0,
        type_doc="int or float",
        doc="The number of columns that each tree may use. A float is a fraction of the columns.",
        constraints=_COUNT_OR_FRACTION,
    )
    bootstrap: bool = declare_parameter(
        default=False,
        type_doc="bool",
        doc="Whether to draw each tree's rows with replacement.",
        constraints=["boolean"],
    )

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the forest; `y` is ignored. A row of integer weight k counts as k rows."""
        return self._fit(X, None, sample_weight)

    def score_samples(self, X: Any) -> FloatArray:
        """Return each row's score, from -1 to 0. A lower score is more anomalous."""
        return predict_values(self._get_fitted_model(), self._read_query(X), None, self.n_jobs)

    def decision_function(self, X: Any) -> FloatArray:
        """Return `score_samples` minus `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """Return -1 for each outlier and 1 for each inlier."""
        return label_outliers(self.decision_function(X))

    @property
    def offset_(self) -> float:
        return self._get_isolation_params()[1]

    @offset_.setter
    def offset_(self, offset: float) -> None:
        self._model = _core.replace_offset(self._get_fitted_model(), offset)

    @property
    def max_samples_(self) -> int:
        return self._get_isolation_params()[0]

    @property
    def estimators_features_(self) -> list[NDArray[np.intp]]:
        return [np.arange(len(self._get_fitted_model().schema))] * len(self)

    @property
    def estimator(self) -> SingleTree:
        """An unfitted tree of the kind that this forest grows."""
        return ExtraTreeRegressor(max_features=1)

    def _get_isolation_params(self) -> tuple[int, float]:
        return cast("tuple[int, float]", self._get_fitted_model().isolation_params)

    def _conform_tree(self, tree: _core.Model) -> _core.Model:
        return _core.replace_offset(tree, self.offset_)

    def _build_core_params(self, dataset: Dataset) -> dict[str, Any]:
        row_count, sample_size = dataset.training_set.compute_population_size(), self.max_samples
        if sample_size == "auto":
            sample_size = min(_DEFAULT_SAMPLE_SIZE, row_count)
        elif sample_size > row_count:
            warn(
                f"max_samples is {sample_size}, but X has only {row_count} rows, so "
                "max_samples will be set to n_samples for estimation."
            )
            sample_size = row_count
        return super()._build_core_params(dataset) | {
            "unsupervised": "isolation",
            "bootstrap": True,
            "replace": self.bootstrap,
            "max_samples": sample_size,
            "max_features": 1,
            "max_features_per_tree": self.max_features,
        }

    def _create_job(self, dataset: Dataset) -> FitJob:
        job = super()._create_job(dataset)
        if job.previous_model is None:
            return job
        # New trees have the default offset, and models can be joined only if their offsets match.
        previous_model = _core.replace_offset(job.previous_model, _DEFAULT_OFFSET)
        return replace(job, previous_model=previous_model)

    def _store_fit(self, job: FitJob, model: _core.Model) -> None:
        if self.contamination != "auto":
            scores = model.predict(job.dataset.table, self.n_jobs)
            offset = _compute_quantile(scores[:, 0], job.dataset, self.contamination)
            model = _core.replace_offset(model, offset)
        super()._store_fit(job, model)

    def _set_model(self, model: _core.Model, classes: list[NDArray[Any]] | None = None) -> None:
        super()._set_model(model, classes)
        self.estimator_.max_depth = (max(self.max_samples_, 2) - 1).bit_length()


def _compute_quantile(scores: FloatArray, dataset: Dataset, quantile: float) -> float:
    """Return `numpy.quantile` of `scores`, each repeated in proportion to its sample weight."""
    if dataset.sample_weight is None:
        return float(np.quantile(scores, quantile))
    order = np.argsort(scores)
    order = order[dataset.sample_weight[order] > 0]
    population_size = dataset.training_set.compute_population_size()
    cumulative_weights = np.cumsum(dataset.sample_weight[order])
    cumulative_weights *= population_size / cumulative_weights[-1]
    position = quantile * (population_size - 1)
    # The repeated score of rank k covers the cumulative weights from k to k + 1.
    neighbors = np.searchsorted(cumulative_weights, np.floor(position) + np.array([0.5, 1.5]))
    low, high = scores[order.take(neighbors, mode="clip")]
    return float(low + (high - low) * (position % 1))


# shap checks `isinstance` against scikit-learn's class.
sklearn.ensemble.IsolationForest.register(IsolationForest)
