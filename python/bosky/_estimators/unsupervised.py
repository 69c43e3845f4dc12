"""Clustering and outlier detection with a forest, for unlabelled rows."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import ClusterMixin
from sklearn.cluster import KMeans
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from bosky import proximity
from bosky._data import read_training_table
from bosky._data.dispatch import has_nonstring_labels
from bosky._data.targets import FloatArray
from bosky._estimators.base import ImpurityImportanceMixin
from bosky._estimators.declaration import declare_estimator, declare_parameter
from bosky._estimators.parameters import (
    CategoricalParameters,
    ForestParameters,
    MaxFeatures,
    MaxFeaturesParameters,
    TreeSizeParameters,
)
from bosky._fit import select_core_params
from bosky._model import Model
from bosky.proximity._index import build_proximity_index, build_unsupervised_training_set
from bosky.proximity._spectral import compute_spectral_embedding


@declare_estimator
class UnsupervisedForest(
    ClusterMixin,  # type: ignore[misc]
    TreeSizeParameters,
    MaxFeaturesParameters,
    CategoricalParameters,
    ForestParameters,
    ImpurityImportanceMixin,
):
    """Finds clusters and outliers in a mixed-type table, without labels, a metric or scaling.

    A classifier learns to distinguish the rows from a copy whose columns are shuffled
    independently, so its splits capture the dependence between columns. The clusters are a spectral
    clustering of its proximities. Every function of `bosky.proximity` accepts this estimator.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        Each training row's cluster.
    oob_score_ : float
        The out-of-bag accuracy of distinguishing real rows from shuffled ones. Near 0.5, the forest
        detected no dependence between the columns, and its clusters are meaningless.

    Examples
    --------
    >>> X = [["cat", "purrs"]] * 20 + [["dog", "barks"]] * 20
    >>> UnsupervisedForest(2, random_state=0).fit_predict(X)[[0, 1, -2, -1]].tolist()
    [0, 0, 1, 1]
    """

    n_clusters: int = declare_parameter(
        default=2,
        type_doc="int",
        doc="The number of clusters. They are numbered in the order of their first rows.",
        constraints=[Interval(Integral, 1, None, closed="left")],
        kw_only=False,
    )
    # Redeclared as keyword-only, since the first argument of a clusterer is `n_clusters`.
    n_estimators: int = 100
    max_features: MaxFeatures = "sqrt"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the forest and cluster the rows; `y` is ignored."""
        self._validate_params()
        table = read_training_table(X, self.categorical_features)
        if table.row_count < self.n_clusters:
            raise ValueError(
                f"n_samples={table.row_count} should be >= n_clusters={self.n_clusters}."
            )
        params = select_core_params(self) | {"random_state": self._draw_seed()}
        training_set = build_unsupervised_training_set(table, params["random_state"], self.n_jobs)
        tree_count = training_set.create_plan(params).tree_count
        model = training_set.grow_trees(params, 0, tree_count, self.n_jobs)
        shuffled_probabilities = training_set.predict_out_of_bag(model, self.n_jobs)[:, 1]
        is_correct = (shuffled_probabilities > 0.5) == np.repeat([False, True], table.row_count)
        is_correct = is_correct[~np.isnan(shuffled_probabilities)]
        labels = self._cluster_rows(Model(model, self.n_jobs), X, params["random_state"])
        self._has_nonstring_labels = has_nonstring_labels(X)
        self._set_model(model.drop_unused_levels())
        self.labels_ = labels
        self.oob_score_ = float(is_correct.mean()) if is_correct.size else np.nan
        return self

    def proximities(self, X: Any, **options: Any) -> csr_array:
        """Call `bosky.proximity.proximities` with this forest."""
        return proximity.proximities(self, X, **options)

    def outlier_scores(self, X: Any, **options: Any) -> FloatArray:
        """Call `bosky.proximity.outlier_scores` with this forest."""
        return proximity.outlier_scores(self, X, **options)

    def embed(self, X: Any, **options: Any) -> FloatArray:
        """Call `bosky.proximity.embed` with this forest."""
        return proximity.embed(self, X, **options)

    def _cluster_rows(self, model: Model, X: Any, seed: int) -> NDArray[np.intp]:
        index = build_proximity_index(model, X)
        points = compute_spectral_embedding(index.multiply_vector, index.row_count, self.n_clusters)
        kmeans = KMeans(self.n_clusters, n_init=10, random_state=seed % 2**32)
        cluster_ids = kmeans.fit_predict(points)
        _, first_rows, labels = np.unique(cluster_ids, return_index=True, return_inverse=True)
        return first_rows.argsort().argsort()[labels]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
