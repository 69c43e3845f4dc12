"""Accuracy on real data sets with categories, class imbalance and sparse text."""

import subprocess
import sys

import bosky
import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score, train_test_split

pytestmark = pytest.mark.slow


def make_forest(library, y, tree_count=50, **params):
    suffix = "Regressor" if y.dtype == float else "Classifier"
    return getattr(library, f"RandomForest{suffix}")(
        tree_count, n_jobs=-1, random_state=0, **params
    )


@pytest.mark.parametrize("name", ["adult", "ames", "soybean", "votes", "flights"])
def test_native_categories_score_as_well_as_ordinal_or_one_hot_encoding(shared_data, name):
    X, y = (part[:6000] for part in shared_data(name))
    categories = X.select_dtypes("category")
    ordinal = X.assign(**{column: X[column].cat.codes for column in categories})
    one_hot = pd.get_dummies(X, dummy_na=True)
    folds = KFold(3, shuffle=True, random_state=0)
    sklearn_score = max(
        cross_val_score(make_forest(sklearn.ensemble, y, 30), encoded, y, cv=folds).mean()
        for encoded in (ordinal, one_hot)
    )
    assert cross_val_score(make_forest(bosky, y, 30), X, y, cv=folds).mean() > sklearn_score - 0.012


@pytest.mark.parametrize("name", ["california", "magic"])
@pytest.mark.parametrize("level_count", [3000, None], ids=["3,000 levels", "unique ids"])
def test_categorical_noise_column_scores_like_its_integer_codes(shared_data, name, level_count):
    X, y = shared_data(name)
    # The data files were shuffled with seed 0, so that seed would recover the original row order.
    codes = np.random.default_rng(1).permutation(len(X)) % (level_count or len(X))
    scores = []
    for noise in (codes, pd.Categorical(codes)):
        X_train, X_test, y_train, y_test = train_test_split(
            X.assign(noise=noise), y, random_state=0
        )
        fitted = make_forest(bosky, y, oob_score=True).fit(X_train, y_train)
        scores.append((fitted.score(X_test, y_test), fitted.oob_score_))
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


def test_balanced_weights_raise_minority_recall_and_oob_recall_matches_held_out(shared_data):
    X, y = shared_data("mammography")
    is_minority = (y == y.value_counts().idxmin()).to_numpy()
    recalls = {}
    for class_weight in (None, "balanced"):
        model = make_forest(
            bosky, is_minority, 100, class_weight=class_weight, oob_score=recall_score
        )
        folds = [
            (
                recall_score(
                    is_minority[test],
                    model.fit(X.iloc[train], is_minority[train]).predict(X.iloc[test]),
                ),
                model.oob_score_,
            )
            for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(
                X, is_minority
            )
        ]
        recalls[class_weight], oob_recall = np.mean(folds, axis=0)
        assert oob_recall == pytest.approx(recalls[class_weight], abs=0.05)
    assert recalls["balanced"] > recalls[None] + 0.04


def test_sparse_text_accuracy_matches_sklearn(shared_data):
    X, y = shared_data("news20")
    train_count = int(0.8 * len(y))
    # scikit-learn 1.9.1 scores 0.652 with these 50 trees.
    assert (
        make_forest(bosky, y)
        .fit(X[:train_count], y[:train_count])
        .score(X[train_count:], y[train_count:])
        > 0.652 - 0.012
    )


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in KiB only on Linux")
def test_fit_on_million_sparse_columns_uses_under_2_gib():
    source = """if True:
        import resource
        import numpy as np, scipy.sparse, bosky

        rng = np.random.default_rng(0)
        columns = rng.integers(20_000, size=(100_000, 50)) + 20_000 * np.arange(50)
        columns[:, :10] = np.arange(10)
        y = rng.integers(2, size=100_000)
        values = rng.random(columns.shape) + y[:, np.newaxis]
        X = scipy.sparse.csr_array(
            (values.ravel(), columns.ravel(), 50 * np.arange(100_001)), (100_000, 10**6)
        )
        bosky.RandomForestClassifier(10, n_jobs=2, random_state=0).fit(X, y).predict(X[:100])
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    assert int(subprocess.check_output([sys.executable, "-c", source])) < 2 * 2**20
