"""Writes a pickle of each public estimator and result type, with the outputs that it must keep.

Pickles of a released version are evidence of what users have, and must never be rewritten.
"""

import json
import pickle
import sys
from pathlib import Path

import bosky
import numpy as np
import pandas as pd
from bosky import inspection
from saved_models.generate import ROW_COUNT, make_columns, make_training_set, to_frame
from scipy.sparse import issparse

WEIGHTS = np.random.default_rng(2).integers(0, 30, size=ROW_COUNT) / 4
GROUPS = np.arange(ROW_COUNT) // 4
#: Integer weights in which a few rows dominate.
SKEWED_WEIGHTS = np.where(np.arange(ROW_COUNT) < 3, 500.0, 1.0)

#: The extra arguments of `fit`, for the forests whose out-of-bag results are checked.
FIT_ARGUMENTS = {
    "classifier": {},
    "balanced_classifier": {},
    "balanced_subsample_classifier": {"sample_weight": WEIGHTS},
    "class_weight_classifier": {"groups": GROUPS},
    "weighted_regressor": {"sample_weight": WEIGHTS},
    "skewed_regressor": {"sample_weight": SKEWED_WEIGHTS},
    "grouped_regressor": {"sample_weight": WEIGHTS, "groups": GROUPS},
    "subsampled_regressor": {"sample_weight": WEIGHTS},
    "quantile_regressor": {"sample_weight": WEIGHTS},
}
RECORDED_ATTRIBUTES = (
    *("classes_", "labels_", "oob_score_", "oob_decision_function_", "support_", "tuning_"),
    *("children_left", "values", "average", "error", "display_data"),
)


def make_queries():
    """Rows with only levels that training saw, because a release may change the unseen ones."""
    X, _, _ = make_training_set()
    queries = to_frame(make_columns(12, seed=1))
    return queries.assign(town=X["town"].array[:12])


def get_target(name):
    _, y, grade = make_training_set()
    return grade if "classifier" in name else y


def train_objects():
    X, y, _ = make_training_set()
    small = {"n_estimators": 3, "max_depth": 4, "random_state": 0}
    bagged = {"n_estimators": 12, "max_depth": 3, "random_state": 0}
    classifier, regressor = bosky.RandomForestClassifier, bosky.RandomForestRegressor
    estimators = {
        "classifier": classifier(**bagged | {"n_estimators": 25}, oob_score=True),
        "balanced_classifier": classifier(**bagged, class_weight="balanced"),
        "balanced_subsample_classifier": classifier(**bagged, class_weight="balanced_subsample"),
        "class_weight_classifier": classifier(**bagged, class_weight={"low": 9}),
        "weighted_regressor": regressor(**bagged),
        "skewed_regressor": regressor(**bagged, max_samples=0.8),
        "grouped_regressor": regressor(**bagged, max_samples=60),
        "subsampled_regressor": regressor(**bagged, replace=False),
        "quantile_regressor": bosky.RandomForestQuantileRegressor(**bagged, default_quantiles=0.9),
        "extra_trees_classifier": bosky.ExtraTreesClassifier(**small),
        "extra_trees_regressor": bosky.ExtraTreesRegressor(**small),
        "tree_classifier": bosky.DecisionTreeClassifier(max_depth=4, random_state=0),
        "tree_regressor": bosky.DecisionTreeRegressor(max_depth=4, random_state=0),
        "extra_tree_classifier": bosky.ExtraTreeClassifier(max_depth=4, random_state=0),
        "extra_tree_regressor": bosky.ExtraTreeRegressor(max_depth=4, random_state=0),
        "isolation": bosky.IsolationForest(n_estimators=3, contamination=0.1, random_state=0),
        "embedding": bosky.RandomTreesEmbedding(**small),
        "unsupervised": bosky.UnsupervisedForest(**small),
        "imputer": bosky.ForestImputer(**small, max_iter=2),
        "selector": bosky.ForestSelector(regressor(**bagged), step=0.5),
    }
    objects = {
        name: estimator.fit(X, get_target(name), **FIT_ARGUMENTS.get(name, {}))
        for name, estimator in estimators.items()
    }
    return objects | {
        "tuned_regressor": bosky.tune(regressor(**bagged), X, y),
        "unfitted_classifier": classifier(**small),
        "model": objects["classifier"].model_,
        "balanced_classifier_model": objects["balanced_classifier"].model_,
        "grouped_regressor_model": objects["grouped_regressor"].model_,
        "forest_tree": objects["balanced_classifier"].estimators_[1],
        "tree_arrays": objects["tree_regressor"].tree_,
        "importances": inspection.permutation_importance(
            objects["extra_trees_regressor"], X[:20], y[:20]
        ),
        "curve": inspection.oob_curve(objects["classifier"], X, get_target("classifier")),
        "explanation": inspection.shap_values(objects["tree_regressor"], X[:3]),
        "dependence": inspection.partial_dependence(objects["tree_regressor"], X, "number"),
    }


def convert_to_json(value):
    if isinstance(value, pd.DataFrame):
        return value.astype(str).fillna("").to_dict("list")
    if issparse(value):
        return value.indices.tolist()
    # NaN is not equal to itself, and so could not be compared.
    array = np.asarray(value)
    return np.where(pd.isna(array), None, array).tolist()


def record_outputs(name, fitted):
    """The outputs that must be identical in every later release."""
    if name.startswith("unfitted"):
        fitted = fitted.fit(make_training_set()[0][["number"]].fillna(0), get_target(name))
        return {"tree_count": len(fitted)}
    queries, outputs = make_queries(), {}
    for method in ("predict", "predict_proba", "score_samples", "apply", "transform"):
        try:
            outputs[method] = getattr(fitted, method)(queries)
        except (AttributeError, TypeError):
            continue
    for attribute in RECORDED_ATTRIBUTES:
        if hasattr(fitted, attribute):
            outputs[attribute] = getattr(fitted, attribute)
    if hasattr(fitted, "model_"):
        outputs["model_leaves"] = fitted.model_.apply(queries)
    X = make_training_set()[0]
    if (arguments := FIT_ARGUMENTS.get(name.removesuffix("_model"))) is not None:
        curve = inspection.oob_curve(fitted, X, get_target(name), **arguments)
        outputs["oob_errors"] = curve.error
    if name in FIT_ARGUMENTS:
        outputs["bags"] = np.concatenate(fitted.estimators_samples_[:3])
    if name == "quantile_regressor":
        outputs["oob_quantiles"] = fitted.predict(X, oob_score=True)
    if name == "classifier":
        outputs["sets"] = fitted.predict_set(queries, 0.8)
    return {key: convert_to_json(value) for key, value in outputs.items()}


def write_pickles(output_directory):
    output_directory.mkdir(parents=True)
    for name, fitted in train_objects().items():
        data = pickle.dumps(fitted, protocol=5)
        (output_directory / f"{name}.pickle").write_bytes(data)
        outputs = record_outputs(name, pickle.loads(data))
        (output_directory / f"{name}.json").write_text(json.dumps(outputs) + "\n")


if __name__ == "__main__":
    write_pickles(Path(sys.argv[1]))
