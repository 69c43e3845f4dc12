"""Single-tree estimators."""

from typing import Any, ClassVar, Self

import numpy as np
import sklearn.tree
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from bosky import _core
from bosky._data import read_query_table
from bosky._data.targets import FloatArray
from bosky._estimators.declaration import declare_estimator
from bosky._estimators.indicators import compute_decision_paths
from bosky._estimators.nodes import Tree
from bosky._estimators.parameters import (
    MaxFeatures,
    Splitter,
    SplitterParameters,
    SupervisedParameters,
)
from bosky._estimators.supervised import Classifier, Regressor, SupervisedEstimator
from bosky._fit import FitJob
from bosky._fit.bag_inputs import BagInputs, drop_row_data


class SingleTree(SupervisedParameters, SplitterParameters, SupervisedEstimator):
    """Methods accept scikit-learn's `check_input`, but always validate their input.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as read-only arrays named like scikit-learn's.
    max_features_ : int
        The number of columns drawn at each node.
    """

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    _fixed_params: ClassVar = {"n_estimators": 1, "bootstrap": False, "is_single_tree": True}
    _cache_attributes = ("_tree_arrays",)

    _tree_arrays: Tree | None = None
    _in_forest = False
    _bag_inputs: BagInputs = None

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
        """Fit the tree on an array, frame, sparse matrix or list of rows."""
        if self._in_forest:
            raise TypeError(
                "Cannot refit a tree of estimators_, since that would not update its forest. "
                "Fit sklearn.base.clone(tree), and assign a list of trees to `estimators_`."
            )
        return self._fit(X, y, sample_weight)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Return each row's leaf, as an index into the arrays of `tree_`."""
        return self._find_leaves(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a sparse rows x nodes indicator of the nodes that each row visits."""
        return compute_decision_paths(self._get_fitted_model(), self._read_query(X), self._n_jobs)

    def get_depth(self) -> int:
        """Return the maximum number of splits between the root and a leaf."""
        return self._get_fitted_model().max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self.tree_.n_leaves

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Return the `ccp_alphas` at which a subtree is pruned, and the remaining `impurities`."""
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = _core.compute_pruning_path(unpruned._get_fitted_model())
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    @property
    def tree_(self) -> Tree:
        if self._tree_arrays is None:
            self._tree_arrays = Tree(self.model_)
        return self._tree_arrays

    def _store_fit(self, job: FitJob, model: _core.Model) -> None:
        super()._store_fit(job, model)
        self.max_features_ = job.plan.columns_per_node

    def _read_query(self, X: Any) -> _core.Table:
        # scikit-learn passes unnamed arrays to a forest's trees, without a feature-name warning.
        if self._in_forest:
            return read_query_table(X, self._get_fitted_model().schema)
        return super()._read_query(X)

    def _drop_row_data(self, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"_bag_inputs": drop_row_data(state.get("_bag_inputs"))}


@declare_estimator
class DecisionTreeClassifier(Classifier, SingleTree):
    """A classification tree (CART) with exact splits, on numbers, categories and times.

    Examples
    --------
    >>> DecisionTreeClassifier().fit([[1], [2], [3]], ["a", "a", "b"]).predict([[2.6]])
    array(['b'], dtype='<U1')
    """

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Predict each row's most probable class; rows x outputs for several outputs."""
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return the class fractions in each row's leaf; a list of arrays for several outputs."""
        return super().predict_proba(X)


@declare_estimator
class DecisionTreeRegressor(Regressor, SingleTree):
    """A regression tree (CART) with exact splits, on numbers, categories and times.

    Examples
    --------
    >>> DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3]], [10, 11, 20]).predict([[0]])
    array([10.5])
    """

    def predict(self, X: Any, check_input: bool = True) -> FloatArray:
        """Return the value of each row's leaf; rows x outputs for several outputs."""
        return super().predict(X)


@declare_estimator
class ExtraTreeClassifier(DecisionTreeClassifier):
    """One tree of an `ExtraTreesClassifier`: it draws a random threshold for each column.

    Examples
    --------
    >>> ExtraTreeClassifier().fit([[1], [2]], ["a", "b"]).get_n_leaves()
    2
    """

    splitter: Splitter = "random"
    max_features: MaxFeatures = "sqrt"


@declare_estimator
class ExtraTreeRegressor(DecisionTreeRegressor):
    """One tree of an `ExtraTreesRegressor`: it draws a random threshold for each column.

    Examples
    --------
    >>> ExtraTreeRegressor().fit([[1], [2]], [10, 20]).predict([[2]])
    array([20.])
    """

    splitter: Splitter = "random"
    max_features: MaxFeatures = 1.0


# plot_tree, export_text, partial_dependence and shap accept only scikit-learn's own classes.
sklearn.tree.DecisionTreeClassifier.register(DecisionTreeClassifier)
sklearn.tree.DecisionTreeRegressor.register(DecisionTreeRegressor)
sklearn.tree.ExtraTreeClassifier.register(ExtraTreeClassifier)
sklearn.tree.ExtraTreeRegressor.register(ExtraTreeRegressor)
