"""Clustering with UnsupervisedForest, against k-means and R's randomForest."""

from collections.abc import Callable, Iterator

import bosky
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans, spectral_clustering
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from benches import random_forest
from benches.options import Options
from benches.real_data import read_real_frames
from benches.report import Table

SEEDS = range(5)


def run_suite(options: Options) -> Iterator[Table]:
    tree_count = options.tree_count or bosky.UnsupervisedForest().n_estimators

    def cluster_with_bosky(X: pd.DataFrame, cluster_count: int, seed: int) -> np.ndarray:
        parameters = {
            "n_estimators": tree_count,
            "n_jobs": options.thread_count,
            "random_state": seed,
        }
        return bosky.UnsupervisedForest(cluster_count, **parameters).fit_predict(X)

    def cluster_with_r(X: pd.DataFrame, cluster_count: int, seed: int) -> np.ndarray:
        matrix = random_forest.fit_in_r(X, None, tree_count, seed).proximities
        return spectral_clustering(
            matrix.astype(float), n_clusters=cluster_count, random_state=seed
        )

    methods = {"bosky": cluster_with_bosky, "k-means": cluster_with_k_means}
    if random_forest.is_installed():
        methods["R, spectral"] = cluster_with_r
    table = Table(
        f"Adjusted Rand index, mean and standard deviation of {len(SEEDS)} seeds",
        ["case", *methods],
    )
    cases = [
        ("iris", *load_iris(return_X_y=True, as_frame=True)),
        ("wine", *load_wine(return_X_y=True, as_frame=True)),
        *read_real_frames(options.data_directory, ["votes", "soybean"]),
    ]
    for name, X, y in cases:
        if options.is_selected(name):
            table.rows.append(
                [name, *(score_clustering(method, X, y) for method in methods.values())]
            )
    yield table


def cluster_with_k_means(X: pd.DataFrame, cluster_count: int, seed: int) -> np.ndarray:
    """Run k-means on standardized numeric columns, or on one-hot encoded levels."""
    points = pd.get_dummies(X, dtype=float) if (X.dtypes == "category").any() else scale(X)
    return KMeans(cluster_count, n_init=10, random_state=seed).fit_predict(points)


def score_clustering(method: Callable[..., np.ndarray], X: pd.DataFrame, y: pd.Series) -> str:
    scores = [adjusted_rand_score(y, method(X, y.nunique(), seed)) for seed in SEEDS]
    return f"{np.mean(scores):.2f} ± {np.std(scores):.2f}"
