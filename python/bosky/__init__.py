"""Fast, exact random forests with scikit-learn's API."""

from importlib import import_module
from typing import TYPE_CHECKING

from bosky._core import __version__ as __version__
from bosky._importing import import_lock as _import_lock

if TYPE_CHECKING:
    from bosky import dask as dask
    from bosky import inspection as inspection
    from bosky import plot as plot
    from bosky import proximity as proximity
    from bosky._estimators.embedding import RandomTreesEmbedding as RandomTreesEmbedding
    from bosky._estimators.forest import ExtraTreesClassifier as ExtraTreesClassifier
    from bosky._estimators.forest import ExtraTreesRegressor as ExtraTreesRegressor
    from bosky._estimators.forest import RandomForestClassifier as RandomForestClassifier
    from bosky._estimators.forest import RandomForestRegressor as RandomForestRegressor
    from bosky._estimators.imputer import ForestImputer as ForestImputer
    from bosky._estimators.isolation import IsolationForest as IsolationForest
    from bosky._estimators.quantile import (
        RandomForestQuantileRegressor as RandomForestQuantileRegressor,
    )
    from bosky._estimators.selector import ForestSelector as ForestSelector
    from bosky._estimators.tree import DecisionTreeClassifier as DecisionTreeClassifier
    from bosky._estimators.tree import DecisionTreeRegressor as DecisionTreeRegressor
    from bosky._estimators.tree import ExtraTreeClassifier as ExtraTreeClassifier
    from bosky._estimators.tree import ExtraTreeRegressor as ExtraTreeRegressor
    from bosky._estimators.unsupervised import UnsupervisedForest as UnsupervisedForest
    from bosky._merge import merge as merge
    from bosky._model import Model as Model
    from bosky._model import from_sklearn as from_sklearn
    from bosky._model import load as load
    from bosky._report import report as report
    from bosky._tuning import tune as tune

# These names are imported on first use, so that prediction imports only numpy, and `bosky --help`
# does not import numpy either.
_MODULE_BY_NAME = {
    "DecisionTreeClassifier": "_estimators.tree",
    "DecisionTreeRegressor": "_estimators.tree",
    "ExtraTreeClassifier": "_estimators.tree",
    "ExtraTreeRegressor": "_estimators.tree",
    "ExtraTreesClassifier": "_estimators.forest",
    "ExtraTreesRegressor": "_estimators.forest",
    "ForestImputer": "_estimators.imputer",
    "ForestSelector": "_estimators.selector",
    "IsolationForest": "_estimators.isolation",
    "Model": "_model",
    "RandomForestClassifier": "_estimators.forest",
    "RandomForestQuantileRegressor": "_estimators.quantile",
    "RandomForestRegressor": "_estimators.forest",
    "RandomTreesEmbedding": "_estimators.embedding",
    "UnsupervisedForest": "_estimators.unsupervised",
    "from_sklearn": "_model",
    "load": "_model",
    "merge": "_merge",
    "report": "_report",
    "tune": "_tuning",
}
# Omitted from `__all__` and `__dir__`: tools import every name listed there, and some of these
# submodules require an optional dependency.
_SUBMODULES = ("dask", "inspection", "plot", "proximity")

if not TYPE_CHECKING:
    __all__ = list(_MODULE_BY_NAME)

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            with _import_lock:
                return import_module(f"bosky.{name}")
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'bosky' has no attribute {name!r}")
        with _import_lock:
            globals()[name] = value = getattr(import_module(f"bosky.{_MODULE_BY_NAME[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULE_BY_NAME})
