"""The fit interface that the estimators, tuning, feature selection and Dask share.

This package imports no estimator: the estimators subclass `Fittable`, and all other code runs the
steps of a fit through the functions of `interface`.
"""

from bosky._fit.class_weights import compute_version_1_weights, read_class_weight
from bosky._fit.dataset import Dataset
from bosky._fit.folds import split_folds
from bosky._fit.interface import (
    BaggedForest,
    FitRecord,
    Fittable,
    build_core_params,
    check_oob_has_bootstrap,
    clone_and_create_job,
    create_job,
    get_fit_record,
    grow_trees_locally,
    has_auto_tree_count,
    is_warm_started,
    prepare_job,
    read_dataset,
    run_job,
    store_external_fit,
    store_oob_results,
    validate_params,
)
from bosky._fit.job import FitJob, ProgressCallback, TreeGrower
from bosky._fit.params import draw_seed, select_core_params

__all__ = [
    "BaggedForest",
    "Dataset",
    "FitJob",
    "FitRecord",
    "Fittable",
    "ProgressCallback",
    "TreeGrower",
    "build_core_params",
    "check_oob_has_bootstrap",
    "clone_and_create_job",
    "compute_version_1_weights",
    "create_job",
    "draw_seed",
    "get_fit_record",
    "grow_trees_locally",
    "has_auto_tree_count",
    "is_warm_started",
    "prepare_job",
    "read_class_weight",
    "read_dataset",
    "run_job",
    "select_core_params",
    "split_folds",
    "store_external_fit",
    "store_oob_results",
    "validate_params",
]
