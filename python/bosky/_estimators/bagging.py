"""Supervised forests: automatic tree counts, out-of-bag results, intervals and sets."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import accuracy_score

from bosky import _core
from bosky._data.labels import split_by_output
from bosky._data.targets import FloatArray
from bosky._estimators.declaration import declare_parameter, declare_parameter_group
from bosky._estimators.ensemble import Ensemble
from bosky._estimators.parameters import BaggingParameters, SupervisedParameters, VotingParameters
from bosky._estimators.supervised import Classifier, Regressor, SupervisedEstimator
from bosky._fit import (
    BaggedForest,
    Dataset,
    FitJob,
    TreeGrower,
    check_oob_has_bootstrap,
    has_auto_tree_count,
)
from bosky._metrics import compute_r2
from bosky._prediction import predict_interval, predict_set
from bosky._warnings import warn

_OOB_ROW_ATTRIBUTES = ("oob_decision_function_", "oob_prediction_")


@declare_parameter_group
class SupervisedForest(
    SupervisedParameters, BaggingParameters, Ensemble, SupervisedEstimator, BaggedForest
):
    """
    Attributes
    ----------
    oob_score_ : float
        With `oob_score`, the score of the rows that are out of bag for at least one tree, weighted
        by `sample_weight`.
    tuning_ : list of named tuples
        On a forest that `bosky.tune` returns, the parameter combinations that it evaluated.
    """

    n_estimators: int | Literal["auto"] = declare_parameter(  # type: ignore[assignment]
        default=100,
        type_doc='int or "auto"',
        doc="The number of trees. More trees take time and memory, but do not overfit. "
        '"auto" adds trees until the out-of-bag loss converges; `len(forest)` is then their number.',
        kw_only=False,
    )

    # By default, metadata routing passes `groups` to the cross-validator only.
    __metadata_request__fit: ClassVar = {"groups": False}

    _warns_on_column_vector = True
    _default_oob_metric: ClassVar[Callable[..., float]]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the forest. If the fit fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : array, frame, sparse matrix or list of rows
            Numeric, categorical, string and time columns. Any value may be missing.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The target.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's relative probability of being drawn; with `groups` or `bootstrap=False`,
            its weight in the trees. A row of integer weight k counts as k rows.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value are in or out of a bag together, which keeps the out-of-bag
            score unbiased if a subject has several rows.
        """
        return self._fit(X, y, sample_weight, groups)

    def _build_core_params(self, dataset: Dataset) -> dict[str, Any]:
        params = super()._build_core_params(dataset)
        if has_auto_tree_count(self):
            if not self.bootstrap:
                raise ValueError(
                    'n_estimators="auto" uses out-of-bag rows, so it requires bootstrap=True.'
                )
            previous_model = self._get_previous_model()
            previous_count = previous_model.tree_count if previous_model else 0
            params["n_estimators"] = max(_core.INITIAL_TREE_COUNT, previous_count)
        return params

    def _create_job(self, dataset: Dataset) -> FitJob:
        job = super()._create_job(dataset)
        check_oob_has_bootstrap(self)
        return job

    def _build_model(self, job: FitJob, grow_trees: TreeGrower) -> _core.Model:
        model = super()._build_model(job, grow_trees)
        while has_auto_tree_count(self):
            required_count = _core.estimate_tree_count(model, job.dataset.training_set, self.n_jobs)
            if required_count <= model.tree_count:
                break
            start = job.tree_indices.stop
            tree_indices = range(start, start + required_count - model.tree_count)
            job = replace(job, tree_indices=tree_indices, previous_model=model)
            model = super()._build_model(job, grow_trees)
        return model

    def _store_fit(self, job: FitJob, model: _core.Model) -> None:
        if not self.oob_score:
            super()._store_fit(job, model)
            return
        dataset, summary = job.dataset, job.get_oob_summary() if job.get_oob_summary else None
        model, oob_values = _core.calibrate_model(
            model, dataset.training_set, dataset.sample_weight, self.n_jobs, summary
        )
        super()._store_fit(job, model)
        self._store_oob_results(dataset, oob_values)

    def _store_external_fit(
        self, model: _core.Model, dataset: Dataset, oob_sample: tuple[Dataset, FloatArray] | None
    ) -> None:
        self._has_nonstring_labels = dataset.has_nonstring_labels
        self._set_model(model, dataset.targets.classes)
        self._output_names = dataset.targets.names
        if oob_sample is not None:
            self._store_oob_results(*oob_sample)
            self._delete_attributes(*_OOB_ROW_ATTRIBUTES)

    def _set_model(self, model: _core.Model, classes: list[NDArray[Any]] | None = None) -> None:
        super()._set_model(model, classes)
        self._delete_attributes("oob_score_", "tuning_", *_OOB_ROW_ATTRIBUTES)

    def _store_oob_results(self, dataset: Dataset, oob_values: FloatArray) -> None:
        is_scored = ~np.isnan(oob_values[:, 0])
        if not is_scored.all():
            warn(
                f"Some inputs do not have OOB scores: {np.sum(~is_scored)} of the {len(is_scored)} "
                "rows are in every bag. Their predictions are NaN, and oob_score_ excludes them. "
                "Increase n_estimators."
            )
        y_true, y_pred = np.asarray(dataset.targets.values), self._store_oob_values(oob_values)
        if self.n_outputs_ == 1:
            y_true, y_pred = y_true[:, 0], y_pred[:, 0]
        weights = None if dataset.sample_weight is None else dataset.sample_weight[is_scored]
        if not is_scored.any() or (weights is not None and not weights.any()):
            self.oob_score_ = np.nan
            return
        metric = self.oob_score if callable(self.oob_score) else type(self)._default_oob_metric
        is_weighted = weights is not None and _accepts_sample_weight(metric)
        self.oob_score_ = metric(
            y_true[is_scored].astype(y_pred.dtype),
            y_pred[is_scored],
            **({"sample_weight": weights} if is_weighted else {}),
        )

    def _store_oob_values(self, oob_values: FloatArray) -> NDArray[Any]:
        """Store `oob_values` in scikit-learn's shape, and return predictions as rows x outputs."""
        raise NotImplementedError


def _accepts_sample_weight(metric: Callable[..., float]) -> bool:
    """Return whether `metric` accepts `sample_weight=`, by name or through `**kwargs`."""
    try:
        inspect.signature(metric).bind_partial(None, None, sample_weight=None)
    except (TypeError, ValueError):
        return False
    return True


class ForestClassifier(Classifier, VotingParameters, SupervisedForest):
    """
    Attributes
    ----------
    oob_decision_function_ : ndarray of shape (n_rows, n_classes[, n_outputs])
        With `oob_score`, each training row's out-of-bag class probabilities; NaN for a row that is
        in every bag.
    """

    _default_oob_metric = accuracy_score

    def predict_set(self, X: Any, coverage: float = 0.9) -> Any:
        """Predict sets that contain the true class for a fraction `coverage` of each class's rows.

        The result is a boolean array of rows x `classes_`, or a list of them for several outputs.
        Each set contains the most probable class. Requires a fit with `oob_score=True`.
        """
        return predict_set(self._get_fitted_model(), self._read_query(X), coverage, self.n_jobs)

    def _create_job(self, dataset: Dataset) -> FitJob:
        class_counts = [len(labels) for labels in dataset.targets.classes or ()]
        if self.oob_score and len(class_counts) > 1 and max(class_counts) > 2:
            raise ValueError(
                "The type of target cannot be used to compute OOB estimates: the outputs of y have "
                f"{class_counts} classes; expected at most 2 each if there are several outputs."
            )
        return super()._create_job(dataset)

    def _store_oob_values(self, oob_values: FloatArray) -> NDArray[Any]:
        if self.n_outputs_ == 1:
            self.oob_decision_function_ = oob_values
            return np.asarray(oob_values.argmax(axis=1, keepdims=True))
        classes = self._get_classes()
        probabilities = np.zeros((len(oob_values), max(map(len, classes)), len(classes)))
        for output, values in enumerate(split_by_output(oob_values, classes)):
            probabilities[:, : values.shape[1], output] = values
        self.oob_decision_function_ = probabilities
        return np.asarray(probabilities.argmax(axis=1))


class ForestRegressor(Regressor, SupervisedForest):
    """
    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_rows[, n_outputs])
        With `oob_score`, each training row's out-of-bag prediction; NaN for a row that is in every
        bag.
    """

    _default_oob_metric = compute_r2

    def predict_interval(self, X: Any, coverage: float = 0.9) -> FloatArray:
        """Predict intervals that contain the true value for a fraction `coverage` of new rows.

        The result is rows x 2 (lower and upper bound), or rows x outputs x 2. Intervals are wider
        where the target is noisier. Requires a fit with `oob_score=True`.
        """
        model = self._get_fitted_model()
        return predict_interval(model, self._read_query(X), coverage, self.n_jobs)

    def _store_oob_values(self, oob_values: FloatArray) -> NDArray[Any]:
        self.oob_prediction_ = oob_values[:, 0] if self.n_outputs_ == 1 else oob_values
        return oob_values
