"""Feature selection as a step of a Pipeline."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bosky._data.rows import take_columns
from bosky._data.targets import read_target_columns
from bosky._estimators.base import read_estimator_query, set_feature_attributes
from bosky._estimators.declaration import declare_estimator, declare_parameter
from bosky._estimators.forest import RandomForestClassifier, RandomForestRegressor
from bosky._fit import BaggedForest, clone_and_create_job
from bosky.inspection._selection import run_backward_elimination


@declare_estimator
class ForestSelector(MetaEstimatorMixin, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the columns that `bosky.inspection.select_features` selects.

    `transform` preserves a frame's type and categories for later steps of the Pipeline.

    Attributes
    ----------
    selection_ : Selection
        The selected columns, the ranking, and each step's error.
    support_ : ndarray of bool
        A mask of the selected columns.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        The column names, if they are strings.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 50))
    >>> selector = ForestSelector(random_state=0).fit(X, X[:, 7] + X[:, 30] > 0)
    >>> selector.get_support(indices=True)
    array([ 7, 30])
    """

    # By default, metadata routing passes `groups` to the cross-validator only.
    __metadata_request__fit: ClassVar = {"groups": False}

    estimator: BaggedForest | None = declare_parameter(
        default=None,
        type_doc="forest or None",
        doc="The forest whose parameters are used. None is a RandomForestRegressor if y holds "
        "floats, and otherwise a RandomForestClassifier.",
        kw_only=False,
    )
    scoring: str | None = declare_parameter(
        default=None,
        type_doc="str or None",
        doc="The name of a scorer; None is the Brier score or the mean squared error.",
    )
    step: float = declare_parameter(
        default=0.2, type_doc="float", doc="The fraction of the columns that each step drops."
    )
    tolerance: float = declare_parameter(
        default=0.25,
        type_doc="float",
        doc="Select the smallest set of columns whose error is within this many standard errors of "
        "the minimum.",
    )
    random_state: int | np.random.RandomState | np.random.Generator | None = declare_parameter(
        default=None,
        type_doc="int, RandomState, Generator or None",
        doc="If not None, it overrides the `random_state` of `estimator`.",
    )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Select the columns. The parameters are those of a forest's `fit`."""
        forest = self._create_default_forest(y) if self.estimator is None else clone(self.estimator)
        if self.random_state is not None:
            forest.set_params(random_state=self.random_state)
        forest, job = clone_and_create_job(forest, X, y, sample_weight, groups)
        progress = bool(forest.verbose)
        self.selection_ = run_backward_elimination(
            forest, job, self.scoring, self.step, self.tolerance, progress
        )
        self._schema = job.dataset.table.schema
        set_feature_attributes(
            self, self._schema, has_nonstring_labels=job.dataset.has_nonstring_labels
        )
        self.support_ = np.isin(np.arange(self.n_features_in_), self.selection_.columns)
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns of X, in their original order and container type."""
        columns = self.get_support(indices=True).tolist()
        read_estimator_query(self, X, self._schema)
        return take_columns(X, columns, self._schema.names)

    def inverse_transform(self, X: Any) -> Any:
        """Insert a column of zeros for each column that `transform` drops, preserving a mask."""
        if isinstance(X, np.ma.MaskedArray):
            restored = super().inverse_transform(X.filled(0))
            return np.ma.array(restored, mask=super().inverse_transform(np.ma.getmaskarray(X)))
        return super().inverse_transform(X)

    def _create_default_forest(self, y: Any) -> BaggedForest:
        values = read_target_columns(y, type(self).__name__, warn_on_column=False)
        return RandomForestRegressor() if values.dtype.kind == "f" else RandomForestClassifier()

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
