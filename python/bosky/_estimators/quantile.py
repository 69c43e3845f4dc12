"""Quantile regression forests."""

import math
from numbers import Integral, Real
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._data import read_query_table, restore_levels
from bosky._data.targets import CodeArray, FloatArray
from bosky._estimators.bagging import ForestRegressor
from bosky._estimators.declaration import declare_estimator, declare_parameter
from bosky._estimators.parameters import MaxFeatures, SplitterParameters
from bosky._estimators.tree import DecisionTreeRegressor
from bosky._fit import Dataset, FitJob
from bosky._prediction import Quantiles, predict_values, read_quantiles, reshape_by_output

_MAX_AUTO_LEAF_SIZE = 20


@declare_estimator
class RandomForestQuantileRegressor(SplitterParameters, ForestRegressor):
    """A random forest that predicts any quantile of the target (Meinshausen, 2006).

    It grows the trees of `RandomForestRegressor`, and each leaf stores the targets of its rows.
    Its default leaves are larger, since small ones can give quantiles that are far too close
    together. `monotonic_cst` is rejected: it would not constrain the quantiles.
    `oob_score_`, `oob_prediction_`, `predict_interval` and `bosky.inspection` use the mean.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(5000, 1))
    >>> y = X[:, 0] * rng.uniform(-10, 10, size=5000)
    >>> forest = RandomForestQuantileRegressor(min_samples_leaf=200, random_state=0).fit(X, y)
    >>> low, high = forest.predict([[0.5]], quantiles=[0.1, 0.9])[0]
    >>> round(low), round(high)
    (-4, 4)
    """

    _tree_class = DecisionTreeRegressor

    max_features: MaxFeatures = 1.0
    min_samples_leaf: int | float | Literal["auto"] = declare_parameter(  # type: ignore[assignment]
        default="auto",
        type_doc='int, float or "auto"',
        doc="The minimum number of distinct rows in a leaf. A float is a fraction of the table's "
        'rows. "auto" is the square root of the number of rows in a bag, up to 20.',
    )
    default_quantiles: Quantiles = declare_parameter(
        default=0.5,
        type_doc='float, list of float or "mean"',
        doc="The default of `quantiles` in `predict`. `fit` stores it in the model, so a loaded "
        "model predicts the same.",
    )

    # The training targets, weights and groups, which the model's fingerprint includes.
    # Pickles store this attribute's name, so it cannot be renamed.
    _besides_table = cast("tuple[FloatArray, FloatArray | None, CodeArray | None] | None", None)
    # The row count and the fingerprint of X alone, if the fit had no weights or groups.
    _table_fingerprint = cast("tuple[int, int] | None", None)

    def _set_model(self, model: _core.Model, classes: list[NDArray[Any]] | None = None) -> None:
        super()._set_model(model, classes)
        self._delete_attributes("_besides_table", "_table_fingerprint")

    def predict(
        self, X: Any, quantiles: Quantiles | None = None, *, oob_score: bool = False
    ) -> FloatArray:
        """Predict rows x outputs x quantiles, omitting an output or quantile axis of length 1.

        Parameters
        ----------
        X : array, frame, sparse matrix or list of rows
            The rows to predict.
        quantiles : float, list of float or "mean", optional
            Numbers from 0 to 1, in any order. By default, `default_quantiles`.
        oob_score : bool, default=False
            Whether to predict out of bag; a row that is in every bag gives NaN. X must then be
            the training table. A pickled copy supports this only if the fit had no
            `sample_weight` or `groups`.
        """
        model, table = self._get_fitted_model(), self._read_query(X)
        stored_quantiles = _core.get_default_quantiles(model)
        if quantiles is None and stored_quantiles is None:
            quantiles = self.default_quantiles
        requested = None if quantiles is None else read_quantiles(quantiles)
        if not oob_score:
            return predict_values(model, table, requested, self.n_jobs)
        if requested is None:
            requested = stored_quantiles
        model, training_set = self._rebuild_training_set(model, X)
        if requested:
            values = _core.predict_quantiles_out_of_bag(model, training_set, requested, self.n_jobs)
        else:
            values = training_set.predict_out_of_bag(model, self.n_jobs)
        return reshape_by_output(model, values)

    def _rebuild_training_set(
        self, model: _core.Model, X: Any
    ) -> tuple[_core.Model, _core.TrainingSet]:
        """Return a model and a training set, which match only if `X` is the training table."""
        weights = self._besides_table[1] if self._besides_table else None
        table = read_query_table(X, restore_levels(X, model.schema, weights))
        if self._table_fingerprint is not None:
            row_count, fingerprint = self._table_fingerprint
            _check_row_count(table, row_count)
            return _core.replace_fingerprint(model, fingerprint), _core.TrainingSet(table)
        if self._besides_table is None:
            raise ValueError(
                "Out-of-bag quantiles need the sample_weight and groups of the fit, which a "
                "pickled copy or a forest of assigned trees does not have. Call "
                "predict(X, oob_score=True) before pickling, or fit again with the same "
                "random_state."
            )
        targets, weights, groups = self._besides_table
        _check_row_count(table, len(targets))
        return model, _core.TrainingSet(table, targets, None, weights, groups)

    def _drop_row_data(self, state: dict[str, Any]) -> dict[str, Any]:
        return super()._drop_row_data(state) | {"_besides_table": None}

    def _build_core_params(self, dataset: Dataset) -> dict[str, Any]:
        params = super()._build_core_params(dataset)
        if str(self.min_samples_leaf) == "auto":
            params["min_samples_leaf"] = _compute_leaf_size(dataset, self.max_samples)
        return params

    def _create_job(self, dataset: Dataset) -> FitJob:
        read_quantiles(self.default_quantiles)
        job = super()._create_job(dataset)
        if self.monotonic_cst is not None and np.any(self.monotonic_cst):
            raise ValueError(
                "RandomForestQuantileRegressor does not support monotonic_cst, which would "
                "constrain the mean but not the quantiles. For a monotonic prediction with "
                "intervals, use RandomForestRegressor(oob_score=True) and predict_interval."
            )
        return job

    def _store_fit(self, job: FitJob, model: _core.Model) -> None:
        # The trees of a previous model already store their targets, possibly from other rows.
        dataset, previous = job.dataset, job.previous_model
        models = [] if previous is None else [previous]
        if new_indices := range(0 if previous is None else previous.tree_count, model.tree_count):
            trees = _core.select_trees(model, new_indices)
            defaults = read_quantiles(self.default_quantiles)
            models.append(_core.fit_quantiles(trees, dataset.training_set, defaults, self.n_jobs))
        super()._store_fit(job, _core.join_models(models))
        self.estimator_.min_samples_leaf = job.params["min_samples_leaf"]
        if dataset.sample_weight is None and dataset.groups is None:
            fingerprint = _core.TrainingSet(dataset.table).compute_fingerprint(self.n_jobs)
            self._table_fingerprint = dataset.table.row_count, fingerprint
        else:
            targets = np.array(dataset.targets.values)
            self._besides_table = targets, dataset.sample_weight, dataset.groups


def _compute_leaf_size(dataset: Dataset, max_samples: object) -> int:
    """Return the value of `min_samples_leaf="auto"`. The core validates `max_samples` later."""
    weights = dataset.sample_weight
    row_count = float(dataset.table.row_count if weights is None else np.count_nonzero(weights))
    if isinstance(max_samples, Real) and float(max_samples) > 0:
        scale = 1 if isinstance(max_samples, Integral) else row_count
        row_count = min(row_count, float(max_samples) * scale)
    return min(max(round(math.sqrt(row_count)), 1), _MAX_AUTO_LEAF_SIZE)


def _check_row_count(table: _core.Table, row_count: int) -> None:
    if table.row_count != row_count:
        raise ValueError(
            f"oob_score=True requires the training table of {row_count} rows, but X has "
            f"{table.row_count}."
        )
