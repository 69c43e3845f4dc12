"""Hyperparameter search by out-of-bag loss."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bosky import _core
from bosky._data.targets import FloatArray
from bosky._fit import (
    BaggedForest,
    Dataset,
    FitJob,
    ProgressCallback,
    build_core_params,
    clone_and_create_job,
    create_job,
    grow_trees_locally,
    has_auto_tree_count,
    run_job,
    split_folds,
    store_oob_results,
)
from bosky._model import get_model
from bosky._progress import open_progress_bar

_ForestT = TypeVar("_ForestT", bound=BaggedForest)


class Trial(NamedTuple):
    """A parameter combination that `tune` evaluated."""

    max_features: int
    min_samples_leaf: int
    n_trees: int
    """The number of trees grown to evaluate it."""
    loss: float
    """The Brier score, or 1 - R², extrapolated to the full number of trees. Use it to compare
    trials, and `oob_score_` to estimate the score of the selected one."""


def tune(
    forest: _ForestT,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    progress: bool | None = None,
) -> _ForestT:
    """Select `max_features` and `min_samples_leaf` by out-of-bag loss, and fit the forest.

    The search starts from the forest's current values, and keeps them unless others have a clearly
    lower loss. It takes about as long as a few fits.

    With `oob_score`, the score is nested: the rows are split into three folds, and each fold is
    predicted out of bag with the parameters that a search on the other two selects.

    Parameters
    ----------
    forest : estimator
        A forest with `bootstrap=True`, fitted or not. It is not modified.
    X, y, sample_weight, groups
        As in `fit`.
    progress : bool, optional
        Whether to show a progress bar. By default, only for a long search in a terminal or notebook.

    Returns
    -------
    estimator
        A fitted clone with the selected parameters. Its `tuning_` lists the trials, starting with
        the original parameters, as `(max_features, min_samples_leaf, n_trees, loss)`.

    Examples
    --------
    >>> import bosky
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = tune(bosky.RandomForestRegressor(random_state=0), X, y)
    >>> forest.min_samples_leaf > 1
    True
    """
    tuned, search_job = clone_and_create_job(forest, X, y, sample_weight, groups)
    dataset = search_job.dataset
    with open_progress_bar(progress, "tune", None, "tree") as report_progress:
        trials, best_index, best_model = _search_params(
            tuned, dataset.training_set, search_job.params, report_progress
        )
        if best_index > 0:
            tuned.max_features, tuned.min_samples_leaf = trials[best_index][:2]
        discarded_count = sum(trial.n_trees for trial in trials) - best_model.tree_count

        def grow_remaining_trees(job: FitJob) -> _core.Model:
            """Reuse the trees of the best trial, and grow the rest of `job.tree_indices`."""
            reused_count = max(best_model.tree_count - job.tree_indices.start, 0)
            reused, remaining = job.tree_indices[:reused_count], job.tree_indices[reused_count:]
            models = [_core.select_trees(best_model, reused)] if reused else []
            if remaining:
                callback = _offset_progress(report_progress, discarded_count + remaining.start)
                remaining_job = replace(job, tree_indices=remaining)
                models.append(grow_trees_locally(tuned, remaining_job, callback))
            return _core.mark_as_tuned(_core.join_models(models))

        # `create_job` draws a new seed unless `random_state` is an int, so restore the search's.
        final_job = create_job(tuned, dataset)
        final_params = final_job.params | {"random_state": search_job.params["random_state"]}
        run_job(tuned, replace(final_job, params=final_params), grow_remaining_trees)
        tuned.tuning_ = trials
        if tuned.oob_score:
            callback = _offset_progress(report_progress, discarded_count + len(tuned))
            store_oob_results(tuned, dataset, predict_nested_out_of_bag(tuned, dataset, callback))
    return tuned


def predict_nested_out_of_bag(
    tuned: BaggedForest, dataset: Dataset, progress: ProgressCallback = lambda _: None
) -> FloatArray:
    """Predict each training row out of bag, with parameters that were selected without that row.

    `tuned` is a result of `tune`. If `dataset` has too few rows for the folds, all values are NaN.
    """
    model, training_set = get_model(tuned)._core, dataset.training_set
    params = build_core_params(tuned, dataset) | {"random_state": _core.get_runs(model)[0][0]}
    initial_setting = final_setting = tuned.tuning_[0][:2]
    # `tune` sets both parameters to integers if it changes them.
    if isinstance(tuned.max_features, int) and isinstance(tuned.min_samples_leaf, int):
        final_setting = tuned.max_features, tuned.min_samples_leaf
    predictions = {final_setting: training_set.predict_out_of_bag(model, tuned.n_jobs)}
    oob_values, tree_count = np.full_like(predictions[final_setting], np.nan), 0
    for fold in split_folds(dataset, _apply_setting(params, initial_setting)):
        trials, best_index, _ = _search_params(
            tuned, fold.search_set, fold.search_params, _offset_progress(progress, tree_count)
        )
        tree_count += sum(trial.n_trees for trial in trials)
        if (setting := trials[best_index][:2]) not in predictions:
            callback = _offset_progress(progress, tree_count)
            refitted = training_set.grow_trees(
                _apply_setting(params, setting), 0, model.tree_count, tuned.n_jobs, callback
            )
            predictions[setting] = training_set.predict_out_of_bag(refitted, tuned.n_jobs)
            tree_count += model.tree_count
        oob_values[fold.row_indices] = predictions[setting][fold.row_indices]
    return oob_values


def _search_params(
    forest: BaggedForest,
    training_set: _core.TrainingSet,
    params: dict[str, Any],
    progress: ProgressCallback,
) -> tuple[list[Trial], int, _core.Model]:
    """Return the trials, the index of the best one, and the trees grown for it."""
    if has_auto_tree_count(forest):
        params = params | {"n_estimators": _core.MAX_TREE_COUNT}
    trials, best_index, model = _core.tune_params(training_set, params, forest.n_jobs, progress)
    return [Trial(*trial) for trial in trials], best_index, model


def _apply_setting(params: dict[str, Any], setting: tuple[int, int]) -> dict[str, Any]:
    return params | {"max_features": setting[0], "min_samples_leaf": setting[1]}


def _offset_progress(progress: ProgressCallback, offset: int) -> ProgressCallback:
    return lambda completed_count: progress(offset + completed_count)
