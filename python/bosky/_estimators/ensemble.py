"""The base class of the forests: warm starts, progress bars and access to the individual trees."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._estimators.base import Estimator
from bosky._estimators.indicators import compute_decision_paths
from bosky._estimators.parameters import EnsembleParameters
from bosky._estimators.tree import SingleTree
from bosky._estimators.tree_sequence import TreeSequence
from bosky._fit import Dataset, FitJob, FitRecord, ProgressCallback, has_auto_tree_count
from bosky._fit.bag_inputs import BagInputs, drop_row_data, get_bag_inputs
from bosky._progress import open_progress_bar
from bosky._warnings import warn

_UNKNOWN_BAGS_MESSAGE = (
    "estimators_samples_ is unavailable: some trees were grown elsewhere, or this is a pickled "
    "copy, which does not store the y, sample_weight and groups that the bags depend on. Read "
    "estimators_samples_ before pickling, or fit again with the same random_state."
)


class Ensemble(EnsembleParameters, Estimator):
    """
    Attributes
    ----------
    estimators_ : sequence of trees
        Each tree as an estimator, created on demand. Assign a list of trees to change the forest.
    estimator_ : tree
        An unfitted tree with the forest's parameters.
    estimators_samples_ : list of ndarray
        The row indices drawn for each tree, ascending, with repeats. A pickled copy has them only
        if they do not depend on `sample_weight`, `groups` or `class_weight`.
    """

    _tree_class: ClassVar[type[SingleTree]]
    _cache_attributes: ClassVar[tuple[str, ...]] = ("_tree_sequence",)

    estimator_: SingleTree
    _tree_sequence: TreeSequence | None = None
    _bag_inputs: list[BagInputs]
    _columns_per_node: int | None = None

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the node index of each row's leaf in each tree, as rows x trees."""
        return self._find_leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """Return a sparse rows x nodes indicator of the paths, and each tree's offset in it."""
        model = self._get_fitted_model()
        paths = compute_decision_paths(model, self._read_query(X), self.n_jobs)
        return paths, np.cumsum([0, *_core.get_node_counts(model)])

    @property
    def estimator(self) -> SingleTree:
        """An unfitted tree with this forest's parameters."""
        # The forest applies its class weights when it draws the bags, not within the trees.
        names = {field.name for field in fields(self._tree_class)}
        names -= {"random_state", "class_weight"}
        params = vars(self) | self._fixed_params
        return self._tree_class(**{name: params[name] for name in names & params.keys()})

    @property
    def estimators_(self) -> Sequence[Any]:
        return self._get_tree_sequence()

    @estimators_.setter
    def estimators_(self, trees: Iterable[Any]) -> None:
        trees = list(trees)
        if not trees:
            raise ValueError("estimators_ must contain at least one tree; got none.")
        for index, tree in enumerate(trees):
            if not (isinstance(tree, SingleTree) and tree._model):
                raise TypeError(
                    f"estimators_ must contain only fitted bosky trees; item {index} is {tree!r}. "
                    "bosky.from_sklearn converts a whole scikit-learn forest."
                )
        model = _core.join_models([self._conform_tree(tree._model) for tree in trees])
        fitted_model = self._get_fitted_model()
        # The result is unused: the join raises if the columns or the task differ.
        _core.join_models([fitted_model, model])
        if model.classes != fitted_model.classes:
            raise ValueError(
                "The trees assigned to estimators_ differ from the forest in their classes. "
                "bosky.merge joins forests of different classes."
            )
        template = self.estimator_
        self._set_model(model, self._get_classes())
        self.estimator_, self._bag_inputs = template, [tree._bag_inputs for tree in trees]

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        model, bags = self._get_fitted_model(), []
        # The trees of one fit share one `BagInputs` object.
        for _, run in groupby(range(len(self)), lambda index: id(self._bag_inputs[index])):
            tree_indices = list(run)
            if (inputs := self._bag_inputs[tree_indices[0]]) is None:
                raise AttributeError(_UNKNOWN_BAGS_MESSAGE)
            try:
                trees = _core.select_trees(model, tree_indices)
                bags += _core.draw_bags(trees, self.n_jobs, *inputs[:3])
            except ValueError as error:
                raise AttributeError(_UNKNOWN_BAGS_MESSAGE) from error
        return bags

    def __len__(self) -> int:
        return self._get_fitted_model().tree_count

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        # The default calls `__len__`, so `forest or default` would raise for an unfitted forest.
        return True

    def _drop_row_data(self, state: dict[str, Any]) -> dict[str, Any]:
        if "_bag_inputs" not in state:
            return state
        return state | {"_bag_inputs": list(map(drop_row_data, state["_bag_inputs"]))}

    def _get_tree_sequence(self) -> TreeSequence:
        model = self._get_fitted_model()
        if self._tree_sequence is None:
            self._tree_sequence = TreeSequence(
                model,
                self.estimator_,
                self._get_classes(),
                self._bag_inputs,
                self._columns_per_node,
            )
        return self._tree_sequence

    def _conform_tree(self, tree: _core.Model) -> _core.Model:
        """Return `tree` with this forest's model-level settings, so that the two can be joined."""
        return tree

    def _get_fit_record(self) -> FitRecord:
        return super()._get_fit_record()._replace(bag_inputs=self._bag_inputs[0])

    def _get_previous_model(self) -> _core.Model | None:
        return self._model if self.warm_start else None

    def _create_job(self, dataset: Dataset) -> FitJob:
        job = super()._create_job(dataset)
        if (previous_model := self._get_previous_model()) is None:
            return job
        new_tree_count = len(job.tree_indices) - previous_model.tree_count
        if new_tree_count < 0:
            raise ValueError(
                f"n_estimators={len(job.tree_indices)} is fewer than the "
                f"{previous_model.tree_count} trees that warm_start keeps."
            )
        if new_tree_count == 0 and not has_auto_tree_count(self):
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        # Start after every tree index in use with this seed. Otherwise a forest from which trees
        # were removed would grow duplicates of the remaining ones.
        runs, seed = _core.get_runs(previous_model), job.params["random_state"]
        stops = (stop for run_seed, _, stop in runs if run_seed == seed)
        start = max([previous_model.tree_count, *stops])
        conformed = _core.conform_model(previous_model, dataset.table.schema, dataset.model_classes)
        tree_indices = range(start, start + new_tree_count)
        return replace(job, tree_indices=tree_indices, previous_model=conformed)

    def _grow_trees(self, job: FitJob, progress: ProgressCallback | None = None) -> _core.Model:
        if not self.verbose:
            return super()._grow_trees(job, progress)
        tree_count = len(job.tree_indices)
        with open_progress_bar(True, type(self).__name__, tree_count, "tree") as report_progress:
            return super()._grow_trees(job, report_progress)

    def _store_fit(self, job: FitJob, model: _core.Model) -> None:
        is_warm_start = job.previous_model is not None
        previous_inputs = self._bag_inputs if is_warm_start else []
        previous_trees = self._tree_sequence if is_warm_start else None
        super()._store_fit(job, model)
        self._columns_per_node = job.plan.columns_per_node
        new_tree_count = len(self) - len(previous_inputs)
        self._bag_inputs = previous_inputs + [get_bag_inputs(job)] * new_tree_count
        if previous_trees is not None:
            self._get_tree_sequence().reuse_cached_trees(previous_trees)

    def _set_model(self, model: _core.Model, classes: list[NDArray[Any]] | None = None) -> None:
        super()._set_model(model, classes)
        self._bag_inputs = [None] * model.tree_count
        self.estimator_ = self.estimator
