"""Data and assertions that the Dask tests share."""

import numpy as np
import pandas as pd

# A worker memory in which the large test tables do not fit, which selects the sampled fit.
SMALL_MEMORY = "4MB"


def make_mixed_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "c"])
    X["shop"] = rng.choice(["east", "north", "west"], row_count)
    target = X.a + X.b * (X.shop == "east") + rng.normal(size=row_count) / 3
    return X.assign(c=X.c.mask(X.c > 1)), target


def assert_identical(actual, expected):
    assert actual.model_.to_bytes() == expected.model_.to_bytes()
    for name in ("feature_importances_", "oob_score_", "oob_decision_function_", "oob_prediction_"):
        np.testing.assert_array_equal(getattr(actual, name, 0), getattr(expected, name, 0))
