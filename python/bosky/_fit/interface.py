"""The steps of a fit: the hooks that estimators implement, and the functions that call them.

    job = prepare_job(estimator, X, y)     # validate_params, read_dataset, create_job
    run_job(estimator, job, grow_trees)    # grow the trees, then set the fitted attributes

The hooks are private so that they stay out of the estimators' public API. Outside the estimators,
only this module calls them.
"""

from typing import Any, NamedTuple, TypeVar

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone

from bosky import _core
from bosky._data.names import Names
from bosky._data.targets import FloatArray
from bosky._fit.bag_inputs import BagInputs
from bosky._fit.dataset import Dataset
from bosky._fit.job import FitJob, ProgressCallback, TreeGrower
from bosky._fit.state import stage_state
from bosky._model import Model


class FitRecord(NamedTuple):
    """What an estimator stores about its fit in addition to its `Model`."""

    classes: list[NDArray[Any]] | None = None
    """Each output's labels, in their original type."""
    output_names: Names | None = None
    bag_inputs: BagInputs = None
    """The bag inputs of the first tree."""


class Fittable(BaseEstimator):  # type: ignore[misc]
    """An estimator that is fitted by the functions of this module."""

    @property
    def model_(self) -> Model:
        raise NotImplementedError

    def _get_previous_model(self) -> _core.Model | None:
        """Return the trees that the next fit keeps, or None if it is not a warm start."""
        raise NotImplementedError

    def _read_dataset(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Dataset:
        """Validate the training data. In a warm start, extend the fitted levels and classes."""
        raise NotImplementedError

    def _build_core_params(self, dataset: Dataset) -> dict[str, Any]:
        """Return the parameters for the core. This draws a seed unless `random_state` is an int."""
        raise NotImplementedError

    def _create_job(self, dataset: Dataset) -> FitJob:
        """Validate the parameters against `dataset`, and select the trees to grow."""
        raise NotImplementedError

    def _grow_trees(self, job: FitJob, progress: ProgressCallback | None = None) -> _core.Model:
        """Grow the trees of `job.tree_indices` in this process."""
        raise NotImplementedError

    def _build_model(self, job: FitJob, grow_trees: TreeGrower) -> _core.Model:
        """Return the trees of `job.previous_model`, followed by those from `grow_trees`."""
        raise NotImplementedError

    def _store_fit(self, job: FitJob, model: _core.Model) -> None:
        """Set all fitted attributes, given the result of `_build_model`."""
        raise NotImplementedError

    def _get_fit_record(self) -> FitRecord:
        raise NotImplementedError


class BaggedForest(Fittable):
    """A supervised forest, which can grow its trees on bags and score its rows out of bag."""

    def _store_oob_results(self, dataset: Dataset, oob_values: FloatArray) -> None:
        """Set `oob_score_` and the per-row attributes from the out-of-bag mean of the trees."""
        raise NotImplementedError

    def _store_external_fit(
        self, model: _core.Model, dataset: Dataset, oob_sample: tuple[Dataset, FloatArray] | None
    ) -> None:
        """Set the fitted attributes that do not require the training table."""
        raise NotImplementedError


_ForestT = TypeVar("_ForestT", bound=BaggedForest)


def validate_params(estimator: Fittable) -> None:
    """Validate the parameters that the core does not read. `create_job` validates the others."""
    estimator._validate_params()


def read_dataset(
    estimator: Fittable, X: Any, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None
) -> Dataset:
    """Validate and convert the arguments of `fit`."""
    return estimator._read_dataset(X, y, sample_weight, groups)


def build_core_params(estimator: Fittable, dataset: Dataset) -> dict[str, Any]:
    """Return the core's parameters. Each call draws a seed unless `random_state` is an int."""
    return estimator._build_core_params(dataset)


def create_job(estimator: Fittable, dataset: Dataset) -> FitJob:
    """Return the job that fits `estimator`, with its current parameters, on `dataset`."""
    return estimator._create_job(dataset)


def prepare_job(
    estimator: Fittable, X: Any, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None
) -> FitJob:
    """Run the steps of `fit` that precede the growth of the trees."""
    validate_params(estimator)
    return create_job(estimator, read_dataset(estimator, X, y, sample_weight, groups))


def clone_and_create_job(
    forest: _ForestT, X: Any, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None
) -> tuple[_ForestT, FitJob]:
    """Return an unfitted clone of `forest`, and the job that fits it."""
    if not isinstance(forest, BaggedForest):
        raise TypeError(
            "This function grows new trees, so forest must be an estimator such as "
            f"bosky.RandomForestClassifier(), not {type(forest).__module__}."
            f"{type(forest).__name__}."
        )
    cloned = clone(forest)
    return cloned, prepare_job(cloned, X, y, sample_weight, groups)


def grow_trees_locally(
    estimator: Fittable, job: FitJob, progress: ProgressCallback | None = None
) -> _core.Model:
    """Grow the trees of `job.tree_indices` with the estimator's `n_jobs` and `verbose`."""
    return estimator._grow_trees(job, progress)


def run_job(estimator: Fittable, job: FitJob, grow_trees: TreeGrower | None = None) -> None:
    """Fit `estimator` atomically: if a step raises, the estimator is unchanged.

    By default the trees are grown in this process.
    """
    model = estimator._build_model(job, grow_trees or estimator._grow_trees).drop_unused_levels()
    with stage_state(estimator) as staged:
        staged._store_fit(job, model)


def store_oob_results(forest: BaggedForest, dataset: Dataset, oob_values: FloatArray) -> None:
    """Replace the forest's out-of-bag score and predictions with those of `oob_values`."""
    forest._store_oob_results(dataset, oob_values)


def store_external_fit(
    forest: BaggedForest,
    model: _core.Model,
    dataset: Dataset,
    oob_sample: tuple[Dataset, FloatArray] | None,
) -> None:
    """Atomically set `model`, which was trained without a `FitJob`, as the forest's fit.

    `dataset` supplies the classes, the output names and the type of the column labels. `oob_sample`
    holds the targets, weights and out-of-bag values of the rows from which `oob_score_` is computed.
    """
    with stage_state(forest) as staged:
        staged._store_external_fit(model.drop_unused_levels(), dataset, oob_sample)


def get_fit_record(forest: Fittable | Model) -> FitRecord:
    """Return the record of a fitted estimator, or an empty record for a `Model`."""
    return forest._get_fit_record() if isinstance(forest, Fittable) else FitRecord()


def is_warm_started(estimator: Fittable) -> bool:
    """Return whether the next fit keeps the estimator's current trees."""
    return estimator._get_previous_model() is not None


def has_auto_tree_count(forest: Fittable) -> bool:
    """Return whether the forest has `n_estimators="auto"`."""
    return str(forest.n_estimators) == "auto"


def check_oob_has_bootstrap(forest: BaggedForest) -> None:
    """Reject `oob_score` without `bootstrap`, which the core detects only after training."""
    if forest.oob_score and not forest.bootstrap:
        raise ValueError("Out of bag estimation only available if bootstrap=True")
