"""The base classes of classifiers and regressors, for single trees and for forests."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from bosky import _core
from bosky._data.labels import split_by_output, to_label_array
from bosky._data.names import order_by_column
from bosky._data.rows import align_rows
from bosky._data.targets import (
    FloatArray,
    Targets,
    encode_labels,
    has_descending_order,
    read_output_names,
    read_target_columns,
    read_weights,
    to_float_array,
)
from bosky._estimators.base import ImpurityImportanceMixin
from bosky._estimators.parameters import ClassifierParameters, RegressorParameters
from bosky._fit import Dataset, FitJob, read_class_weight
from bosky._metrics import compute_r2
from bosky._prediction import predict_labels, predict_probabilities, predict_values


class SupervisedEstimator(MultiOutputMixin, ImpurityImportanceMixin):  # type: ignore[misc]
    """
    Attributes
    ----------
    n_outputs_ : int
        The number of columns of y.
    """

    _uses_targets = True
    _warns_on_column_vector: ClassVar[bool] = False

    def _read_targets(self, y: Any, *, is_warm_start: bool) -> Targets:
        names = self._output_names if is_warm_start else read_output_names(y)
        columns = read_target_columns(
            y, type(self).__name__, warn_on_column=self._warns_on_column_vector, names=names
        )
        return replace(self._encode_targets(y, columns, is_warm_start=is_warm_start), names=names)

    def _encode_targets(self, y: Any, columns: NDArray[Any], *, is_warm_start: bool) -> Targets:
        """Convert `columns`, the values of `y` as rows x outputs, for the core."""
        raise NotImplementedError

    def _build_core_params(self, dataset: Dataset) -> dict[str, Any]:
        params = super()._build_core_params(dataset)
        constraints, names = params.get("monotonic_cst"), dataset.table.schema.names
        return params | {"monotonic_cst": order_by_column(constraints, names, "monotonic_cst")}

    def _store_fit(self, job: FitJob, model: _core.Model) -> None:
        super()._store_fit(job, model)
        self._output_names = job.dataset.targets.names

    def _set_model(self, model: _core.Model, classes: list[NDArray[Any]] | None = None) -> None:
        super()._set_model(model, classes)
        self.n_outputs_ = model.output_count

    def _compute_metric_inputs(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[NDArray[Any], NDArray[Any], FloatArray | None]:
        """Return `y_true` and `y_pred`, both as rows x outputs, and the sample weights."""
        X, y, sample_weight = align_rows(X, y=y, sample_weight=sample_weight)
        y_true = read_target_columns(y, "score", warn_on_column=False, names=self._output_names)
        y_pred = self.predict(X)
        y_pred = y_pred.reshape(len(y_pred), -1)
        if y_true.shape != y_pred.shape:
            raise ValueError(
                "Found input variables with inconsistent numbers of samples or outputs: y has "
                f"shape {y_true.shape}, and the predictions for X have {y_pred.shape}."
            )
        return y_true, y_pred, read_weights(sample_weight, len(y_true))


class Classifier(ClassifierMixin, ClassifierParameters, SupervisedEstimator):  # type: ignore[misc]
    """
    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
        The sorted class labels.
    n_classes_ : int, or a list of them for several outputs
        The number of classes.
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's most probable class; rows x outputs for several outputs."""
        model = self._get_fitted_model()
        return predict_labels(model, self._read_query(X), self._get_classes(), self._n_jobs)

    def predict_proba(self, X: Any) -> Any:
        """Predict probabilities as rows x `classes_`; a list of such arrays for several outputs."""
        model = self._get_fitted_model()
        return predict_probabilities(model, self._read_query(X), self._get_classes(), self._n_jobs)

    def predict_log_proba(self, X: Any) -> Any:
        """Return the natural logarithm of `predict_proba`."""
        probabilities = Classifier.predict_proba(self, X)
        with np.errstate(divide="ignore"):
            if self.n_outputs_ == 1:
                return np.log(probabilities)
            return split_by_output(np.log(np.hstack(probabilities)), self._get_classes())

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy: the weighted fraction of rows whose outputs are all correct."""
        y_true, y_pred, weights = self._compute_metric_inputs(X, y, sample_weight)
        # scikit-learn's metrics reject labels that are objects, such as intervals and dates.
        kinds = {y_true.dtype.kind, y_pred.dtype.kind}
        dtype = None if len(kinds) == 1 or kinds <= set("biuf") else object
        codes = encode_labels(np.concatenate([y_true, y_pred], dtype=dtype), None).values
        is_correct = np.equal(*np.split(np.asarray(codes), 2)).all(axis=1)
        return float(accuracy_score(np.ones_like(is_correct), is_correct, sample_weight=weights))

    def _get_classes(self) -> list[NDArray[Any]]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _encode_targets(self, y: Any, columns: NDArray[Any], *, is_warm_start: bool) -> Targets:
        targets = encode_labels(columns, self._get_classes() if is_warm_start else None)
        classes = targets.classes or []
        if getattr(self, "monotonic_cst", None) is None or len(classes) != 1:
            return targets
        return replace(targets, is_descending=has_descending_order(y, classes[0]))

    def _build_core_params(self, dataset: Dataset) -> dict[str, Any]:
        params = super()._build_core_params(dataset) | {
            "class_weight": read_class_weight(self.class_weight, dataset.targets.classes or ())
        }
        if dataset.targets.is_descending:
            # The core constrains the second sorted class, which `y` declares to be the lower one.
            constraints = to_float_array(np.asarray(params["monotonic_cst"]), "monotonic_cst")
            params["monotonic_cst"] = -constraints
        return params

    def _set_model(self, model: _core.Model, classes: list[NDArray[Any]] | None = None) -> None:
        super()._set_model(model, classes)
        classes = classes or [to_label_array(labels) for labels in model.classes or ()]
        class_counts = [len(labels) for labels in classes]
        self.classes_: Any = classes[0] if len(classes) == 1 else classes
        self.n_classes_: Any = class_counts[0] if len(classes) == 1 else class_counts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(RegressorMixin, RegressorParameters, SupervisedEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> FloatArray:
        """Predict each row's target; rows x outputs for several outputs."""
        # An empty list of quantiles selects the mean, also for a tree of a quantile forest.
        return predict_values(self._get_fitted_model(), self._read_query(X), [], self._n_jobs)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the coefficient of determination, R², averaged over the outputs."""
        y_true, y_pred, weights = self._compute_metric_inputs(X, y, sample_weight)
        return compute_r2(to_float_array(y_true, "y"), y_pred, weights)

    def _encode_targets(self, y: Any, columns: NDArray[Any], *, is_warm_start: bool) -> Targets:
        return Targets(to_float_array(columns, "y"))

    def _compute_partial_dependence_recursion(
        self, grid: NDArray[Any], target_features: NDArray[np.intp]
    ) -> FloatArray:
        """Implement `sklearn.inspection.partial_dependence(method="recursion")`."""
        model = self._get_fitted_model()
        columns, grid = target_features.tolist(), np.array(grid, dtype=object)
        for column, values in zip(columns, grid.T, strict=True):
            match model.schema.encoded_columns.get(column):
                case {"kind": "integer", "origin": origin}:
                    values -= origin
                case {"kind": "category", "levels": levels}:
                    index_by_level = {level: index for index, level in enumerate(levels)}
                    values[:] = [index_by_level.get(value) for value in values]
                case {"kind": kind}:
                    raise ValueError(
                        f"Column {column} is a {kind} column, which scikit-learn's grid cannot "
                        "represent. Use bosky.inspection.partial_dependence."
                    )
        return _core.predict_marginal(model, columns, to_float_array(grid, "grid"), self._n_jobs).T
