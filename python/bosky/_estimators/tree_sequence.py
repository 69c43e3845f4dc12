"""`estimators_`: a forest's trees as estimators, each created on first access."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

from numpy.typing import NDArray

from bosky import _core
from bosky._estimators.tree import SingleTree
from bosky._fit.bag_inputs import BagInputs


class TreeSequence(Sequence[Any]):
    """A read-only sequence. To change a forest, assign a list of trees to its `estimators_`."""

    def __init__(
        self,
        model: _core.Model,
        template: SingleTree,
        classes: list[NDArray[Any]] | None,
        bag_inputs: list[BagInputs],
        max_features: int | None,
    ) -> None:
        self._model = model
        self._tree_class, self._params = type(template), template.get_params()
        self._classes = classes
        self._bag_inputs = bag_inputs
        self._max_features = max_features
        self._cached_trees: dict[int, SingleTree] = {}

    def __len__(self) -> int:
        return self._model.tree_count

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        selected = range(len(self))[index]
        if isinstance(selected, range):
            return [self[tree_index] for tree_index in selected]
        if selected not in self._cached_trees:
            self._cached_trees[selected] = self._create_tree(selected)
        return self._cached_trees[selected]

    def __add__(self, others: Iterable[Any]) -> list[Any]:
        return [*self, *others]

    def __radd__(self, others: Iterable[Any]) -> list[Any]:
        return [*others, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<{len(self)} x {self._tree_class.__name__}>"

    def reuse_cached_trees(self, previous: "TreeSequence") -> None:
        """Keep the tree objects of `previous`, unless a warm start had to rewrite those trees."""
        old, new = previous._model, self._model
        sample_sizes = {
            model.isolation_params and model.isolation_params[0] for model in (old, new)
        }
        if old.schema == new.schema and old.classes == new.classes and len(sample_sizes) == 1:
            self._cached_trees.update(previous._cached_trees)

    def _create_tree(self, index: int) -> SingleTree:
        model = _core.select_trees(self._model, [index])
        # With this seed, a clone that is fitted on the tree's bag grows the same tree.
        seed = next(iter(_core.get_tree_seeds(model)), None)
        tree = self._tree_class(**self._params | {"random_state": seed})
        tree._set_model(model, self._classes)
        tree._in_forest, tree._bag_inputs = True, self._bag_inputs[index]
        if self._max_features is not None:
            tree.max_features_ = self._max_features
        return tree
