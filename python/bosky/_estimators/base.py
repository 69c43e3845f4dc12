"""The base class of the estimators: the default fit steps, the fitted model, and pickling."""

from dataclasses import replace
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from bosky import _core
from bosky._data import read_query_table, read_training_table, read_warm_start_table
from bosky._data.dispatch import has_nonstring_labels
from bosky._data.names import Names
from bosky._data.rows import align_rows
from bosky._data.targets import FloatArray, Targets, read_groups, read_weights
from bosky._estimators.parameters import CommonParameters
from bosky._fit import (
    Dataset,
    FitJob,
    FitRecord,
    Fittable,
    ProgressCallback,
    TreeGrower,
    draw_seed,
    prepare_job,
    run_job,
    select_core_params,
)
from bosky._model import Model


def set_feature_attributes(
    estimator: BaseEstimator, schema: _core.Schema, *, has_nonstring_labels: bool
) -> None:
    """Replace `n_features_in_` and `feature_names_in_` with those of `schema`.

    scikit-learn's transformers require that only string labels become `feature_names_in_`.
    """
    estimator.n_features_in_ = len(schema)
    vars(estimator).pop("feature_names_in_", None)
    if schema.names is not None and not has_nonstring_labels:
        estimator.feature_names_in_ = np.array(schema.names, dtype=object)


def read_estimator_query(estimator: BaseEstimator, X: Any, schema: _core.Schema) -> _core.Table:
    """Read `X` for a fitted `estimator`, with scikit-learn's checks of the column names."""
    expects_names = "feature_names_in_" in estimator.__dict__
    return read_query_table(X, schema, type(estimator).__name__, expects_names=expects_names)


class Estimator(CommonParameters, Fittable):
    """Implements the hooks of `Fittable`, which subclasses extend.

    Attributes
    ----------
    model_ : Model
        The trained trees, immutable and usable without scikit-learn.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        The column names, if they are strings.
    is_categorical_ : ndarray of bool, or None
        A mask of the categorical columns; None if there are none.
    """

    _fixed_params: ClassVar[dict[str, Any]] = {}
    """Core parameters that are constant for this class."""
    _cache_attributes: ClassVar[tuple[str, ...]] = ()
    """Attributes that are rebuilt on demand, and that pickles omit."""
    _uses_targets: ClassVar[bool] = False
    """Whether `fit` reads `y`."""

    _model: _core.Model | None = None
    _output_names: Names | None = None
    _has_nonstring_labels = False

    @property
    def model_(self) -> Model:
        return Model(self._get_fitted_model(), self._n_jobs)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        mask = np.array([kind == "category" for kind in self._get_fitted_model().schema.kinds])
        return mask if mask.any() else None

    def save(self, path: str | PathLike[str]) -> None:
        """Write `model_` to a file for `bosky.load`. On failure, an existing file is unchanged."""
        self.model_.save(path)

    def _fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        run_job(self, prepare_job(self, X, y, sample_weight, groups))
        return self

    def _get_previous_model(self) -> _core.Model | None:
        return None

    def _read_dataset(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Dataset:
        previous_model = self._get_previous_model()
        X, y, sample_weight, groups = align_rows(
            X, y=y if self._uses_targets else None, sample_weight=sample_weight, groups=groups
        )
        categorical = getattr(self, "categorical_features", "from_dtype")
        if previous_model is None:
            table = read_training_table(X, categorical, sample_weight)
            is_nonstring = table.schema.names is not None and has_nonstring_labels(X)
        else:
            name = type(self).__name__
            table = read_warm_start_table(X, previous_model, categorical, sample_weight, name)
            is_nonstring = self._has_nonstring_labels
        targets = self._read_targets(y, is_warm_start=previous_model is not None)
        weights = read_weights(sample_weight, table.row_count)
        dataset = Dataset.from_parts(table, targets, weights, read_groups(groups, table.row_count))
        return replace(dataset, has_nonstring_labels=is_nonstring)

    def _read_targets(self, y: Any, *, is_warm_start: bool) -> Targets:
        return Targets()

    def _build_core_params(self, dataset: Dataset) -> dict[str, Any]:
        return select_core_params(self) | self._fixed_params | {"random_state": self._draw_seed()}

    def _draw_seed(self) -> int:
        # A generator's state has advanced since the last fit, so a warm start reuses its seed.
        is_generator = isinstance(self.random_state, np.random.RandomState | np.random.Generator)
        previous_model = self._get_previous_model() if is_generator else None
        if previous_model is not None and (runs := _core.get_runs(previous_model)):
            return runs[-1][0]
        return draw_seed(self.random_state)

    def _create_job(self, dataset: Dataset) -> FitJob:
        params = self._build_core_params(dataset)
        plan = dataset.training_set.create_plan(params)
        return FitJob(dataset, params, plan, range(plan.tree_count), previous_model=None)

    def _grow_trees(self, job: FitJob, progress: ProgressCallback | None = None) -> _core.Model:
        start, stop = job.tree_indices.start, job.tree_indices.stop
        return job.dataset.training_set.grow_trees(job.params, start, stop, self._n_jobs, progress)

    def _build_model(self, job: FitJob, grow_trees: TreeGrower) -> _core.Model:
        models = [] if job.previous_model is None else [job.previous_model]
        if job.tree_indices:
            models.append(grow_trees(job))
        return models[0] if len(models) == 1 else _core.join_models(models)

    def _store_fit(self, job: FitJob, model: _core.Model) -> None:
        self._has_nonstring_labels = job.dataset.has_nonstring_labels
        self._set_model(model, job.dataset.targets.classes)

    def _set_model(self, model: _core.Model, classes: list[NDArray[Any]] | None = None) -> None:
        """Set the attributes that follow from `model`, and delete those of an earlier fit.

        `classes` has the labels in their original type. By default they are the model's.
        """
        self._delete_attributes(*self._cache_attributes)
        self._model = model
        set_feature_attributes(self, model.schema, has_nonstring_labels=self._has_nonstring_labels)

    def _delete_attributes(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def _get_fit_record(self) -> FitRecord:
        return FitRecord(self._get_classes(), self._output_names)

    def _get_classes(self) -> list[NDArray[Any]] | None:
        """Return each output's labels, or None if this is not a classifier."""
        return None

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self, "n_jobs", None)

    def _get_fitted_model(self) -> _core.Model:
        if self._model is None:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. "
                "Call 'fit' with appropriate arguments before using this estimator."
            )
        return self._model

    def _read_query(self, X: Any) -> _core.Table:
        return read_estimator_query(self, X, self._get_fitted_model().schema)

    def _find_leaves(self, X: Any) -> NDArray[np.intp]:
        leaves = self._get_fitted_model().apply(self._read_query(X), self._n_jobs)
        return leaves.astype(np.intp, copy=False)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # The model is stored in the versioned file format, so that pickles load after an upgrade.
        state = {
            name: value
            for name, value in vars(self).copy().items()
            if name not in self._cache_attributes
        }
        model = state.get("_model")
        return self._drop_row_data(state) | {"_model": model and model.to_bytes(self._n_jobs)}

    def _drop_row_data(self, state: dict[str, Any]) -> dict[str, Any]:
        """Return `state` without the fit's per-row inputs, which a pickle must not disclose."""
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        model_bytes = state["_model"]
        self.__dict__.update(state, _model=model_bytes and _core.Model(model_bytes))


class ImpurityImportanceMixin(Estimator):
    """
    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each column's fraction of the total impurity decrease. It is biased toward columns with many
        distinct values; `bosky.inspection` has unbiased measures.
    """

    @property
    def feature_importances_(self) -> FloatArray:
        return _core.compute_impurity_importances(self._get_fitted_model(), self._n_jobs)
