"""`tree_`: one tree as scikit-learn's parallel arrays."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import _tree

from bosky import _core
from bosky._caching import cached_property
from bosky._data import read_query_table
from bosky._data.targets import FloatArray
from bosky._estimators.indicators import compute_decision_paths
from bosky._float32 import check_float32_safe
from bosky._model import Model

IndexArray = NDArray[np.intp]

_ALTERNATIVES_HINT = (
    "use bosky.inspection.shap_values instead of shap.TreeExplainer, and bosky.plot.tree instead "
    "of plot_tree, export_text and export_graphviz"
)


class Tree:
    """Read-only arrays with an entry for each node, in preorder.

    At a leaf, both children are -1, and the feature and the threshold are -2.
    """

    children_left: IndexArray
    children_right: IndexArray
    feature: IndexArray
    missing_go_to_left: NDArray[np.uint8]
    impurity: FloatArray
    n_node_samples: IndexArray
    """The number of distinct rows of the bag in the node."""
    weighted_n_node_samples: FloatArray
    """The total weight of those rows, including repeated draws."""
    node_count: int
    n_leaves: int
    max_depth: int
    n_features: int
    n_outputs: int
    n_classes: IndexArray
    max_n_classes: int

    _model: _core.Model
    _threshold: FloatArray
    _gain: FloatArray

    def __init__(self, model: Model) -> None:
        core = model._core
        class_counts = [len(labels) for labels in core.classes or ()] or [1] * core.output_count
        arrays = _core.export_tree_arrays(core) | {
            "n_classes": np.array(class_counts, dtype=np.intp)
        }
        arrays["_threshold"], arrays["_gain"] = arrays.pop("threshold"), arrays.pop("gain")
        for array in arrays.values():
            array.flags.writeable = False
        vars(self).update(
            arrays,
            _model=core,
            node_count=core.node_count,
            n_leaves=(core.node_count + 1) // 2,
            max_depth=core.max_depth,
            n_features=len(core.schema),
            n_outputs=core.output_count,
            max_n_classes=max(class_counts),
        )

    @cached_property
    def threshold(self) -> FloatArray:
        """Values less than or equal to the threshold go to the left child.

        Third-party tools compare it with float32 input, so this raises ValueError if the tree splits
        on a column for which that comparison would be wrong.
        """
        schema = self._model.schema
        for column, column_spec in schema.encoded_columns.items():
            if column in self.feature:
                name = schema.names[column] if schema.names else column
                raise ValueError(
                    f"This tree splits on the {column_spec['kind']} column {name!r}, which tools "
                    f"that read `tree_.threshold` would misinterpret; {_ALTERNATIVES_HINT}."
                )
        check_float32_safe(
            [vars(self) | {"threshold": self._threshold}], schema, _ALTERNATIVES_HINT
        )
        return self._threshold

    @cached_property
    def value(self) -> FloatArray:
        """Nodes x outputs x classes: class fractions, or a regressor's predicted value."""
        # Computed on demand, because with many classes it is much larger than the tree.
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        is_class = np.arange(self.max_n_classes) < self.n_classes[:, np.newaxis]
        value[:, is_class] = _core.compute_node_values(self._model)
        value.flags.writeable = False
        return value

    def apply(self, X: Any) -> IndexArray:
        """Return the node index of each row's leaf."""
        return self._model.apply(read_query_table(X, self._model.schema), None)[:, 0].astype(
            np.intp
        )

    def predict(self, X: Any) -> FloatArray:
        """Return the `value` of each row's leaf, without the output axis for a single output."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        """Return a sparse rows x nodes indicator of the nodes that each row visits."""
        return compute_decision_paths(self._model, read_query_table(X, self._model.schema), None)

    def compute_node_depths(self) -> IndexArray:
        """Return the depth of each node. The root has depth 1."""
        depths = np.ones(self.node_count, dtype=np.intp)
        for node in np.flatnonzero(self.feature >= 0):
            depths[[self.children_left[node], self.children_right[node]]] = depths[node] + 1
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> FloatArray:
        """Return each column's impurity decrease; with `normalize`, as a fraction of the total."""
        if normalize:
            return _core.compute_impurity_importances(self._model, 1)
        is_split = self.feature >= 0
        gains = np.bincount(self.feature[is_split], self._gain[is_split], self.n_features)
        return gains / float(self.weighted_n_node_samples[0])

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # shap requires an instance of scikit-learn's `Tree`. That class supports no virtual
        # subclasses, and a real instance would round input to float32 and accept ineffective writes.
        return _tree.Tree  # type: ignore[no-any-return]

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Cannot set {name!r}: tree_ is read-only.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (Model(self._model),)
