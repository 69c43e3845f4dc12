"""The one-hot encoding of rows by their leaves in random trees."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import _check_feature_names_in

from bosky import _core
from bosky._estimators.base import ImpurityImportanceMixin
from bosky._estimators.declaration import declare_estimator, declare_parameter
from bosky._estimators.ensemble import Ensemble
from bosky._estimators.indicators import build_indicator_matrix
from bosky._estimators.parameters import CategoricalParameters, TreeSizeParameters
from bosky._estimators.tree import ExtraTreeRegressor


@declare_estimator
class RandomTreesEmbedding(
    TransformerMixin,  # type: ignore[misc]
    TreeSizeParameters,
    CategoricalParameters,
    Ensemble,
    ImpurityImportanceMixin,
):
    """One-hot encodes each row by the leaves that it reaches in totally random trees.

    Nearby rows share many leaves, so a linear model on the result can learn nonlinear functions.

    Attributes
    ----------
    n_outputs_ : int
        Always 1, as in scikit-learn.
    one_hot_encoder_ : OneHotEncoder
        Converts the result of `apply` to that of `transform`.

    Examples
    --------
    >>> RandomTreesEmbedding(3, max_depth=1).fit_transform([[0], [1]]).toarray()
    array([[1., 0., 1., 0., 1., 0.],
           [0., 1., 0., 1., 0., 1.]])
    """

    _tree_class = ExtraTreeRegressor
    _fixed_params: ClassVar = {"unsupervised": "embedding", "bootstrap": False, "max_features": 1}

    max_depth: int | None = 5
    sparse_output: bool = declare_parameter(
        default=True,
        type_doc="bool",
        doc="Whether `transform` returns a sparse matrix instead of a dense array.",
        constraints=["boolean"],
    )

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees; `y` is ignored."""
        return self._fit(X, None, sample_weight)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Any:
        """Fit on X, and return its transform."""
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: Any) -> Any:
        """Return a rows x leaves indicator of the leaves that each row reaches, over all trees."""
        model = self._get_fitted_model()
        leaf_indices = _core.compute_leaf_indices(model, self._read_query(X), self.n_jobs)
        indptr = np.arange(0, leaf_indices.size + 1, model.tree_count)
        leaf_count = (model.node_count + model.tree_count) // 2
        encoded = build_indicator_matrix(indptr, leaf_indices.ravel(), leaf_count, np.float64)
        return encoded if self.sparse_output else encoded.toarray()

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return a name for each column of `transform`, from its tree index and node index."""
        leaves_by_tree = self._list_leaves()
        _check_feature_names_in(self, input_features, generate_names=False)
        prefix = type(self).__name__.lower()
        names = [
            f"{prefix}_{tree}_{leaf}"
            for tree, leaves in enumerate(leaves_by_tree)
            for leaf in leaves
        ]
        return np.array(names, dtype=object)

    @property
    def one_hot_encoder_(self) -> OneHotEncoder:
        leaves_by_tree = self._list_leaves()
        encoder = OneHotEncoder(categories=leaves_by_tree, sparse_output=self.sparse_output)
        return encoder.fit([[leaves[0] for leaves in leaves_by_tree]])

    @property
    def n_outputs_(self) -> int:
        return self._get_fitted_model().output_count

    def _list_leaves(self) -> list[NDArray[np.intp]]:
        return [np.flatnonzero(tree.tree_.feature < 0) for tree in self]
