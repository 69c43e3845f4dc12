"""Scores, importances and searches do not depend on the scale of a regression target."""

import bosky
import numpy as np
import pytest
from bosky import inspection
from bosky._evaluation import evaluate
from numpy.testing import assert_allclose

rng = np.random.default_rng(0)
X = rng.normal(size=(240, 4))
Y = (X[:, 0] + X[:, 1] + rng.normal(size=240)) / 10
TRAIN, TEST = slice(160), slice(160, None)


def compute_results(scale):
    """Compute results for targets times `scale`, dividing those that have a unit by `scale`."""
    training, held_out = (X[TRAIN], Y[TRAIN] * scale), (X[TEST], Y[TEST] * scale)
    forest = bosky.RandomForestRegressor(30, oob_score=True, random_state=0).fit(*training)
    results = {
        "oob_score_": forest.oob_score_,
        "score": forest.score(*held_out),
        "feature_importances_": forest.feature_importances_,
        "unbiased_importance": inspection.unbiased_importance(forest, *training).values,
        "strength_correlation": inspection.strength_correlation(forest, *training)[:2],
        "oob_curve": inspection.oob_curve(forest, *training, scoring="r2").error,
        "shap_values": inspection.shap_values(forest, X[:5]).values / scale,
        "select_features": inspection.select_features(forest, *training).columns,
        "tune": (tuned := bosky.tune(forest, *training)).tuning_,
        "tuned oob_score_": tuned.oob_score_,
    }
    for name, rows in {"training": training, "held-out": held_out}.items():
        importances = inspection.permutation_importance(forest, *rows)
        results[f"{name} importances"] = importances.values, importances.standard_errors
        r2, mae, rmse = (metric.value for metric in evaluate(forest, *rows).metrics)
        results[f"{name} metrics"] = r2, mae / scale, rmse / scale
    for estimator in (bosky.DecisionTreeRegressor, bosky.RandomForestQuantileRegressor):
        fitted = estimator(random_state=0).fit(*training)
        results[estimator.__name__] = fitted.score(*held_out), *fitted.feature_importances_
    return results


# Powers of two near 1e-170 and 1e140 scale the targets without rounding.
@pytest.mark.parametrize("scale", [2.0**-565, 2.0**465])
def test_results_equal_those_of_unscaled_targets(scale):
    actual = compute_results(scale)
    for name, expected in compute_results(1.0).items():
        assert_allclose(actual[name], expected, rtol=1e-6, err_msg=name)


def test_outputs_of_different_scales_are_each_scored():
    y = np.column_stack([Y, Y * 2.0**-565])
    forest = bosky.RandomForestRegressor(30, oob_score=True, random_state=0)
    expected = forest.fit(X, Y).oob_score_
    assert forest.fit(X, y).oob_score_ == pytest.approx(expected, abs=0.05)
