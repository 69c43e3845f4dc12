"""Random forests and extremely randomised trees."""

from typing import ClassVar

import sklearn.ensemble

from bosky._estimators.bagging import ForestClassifier, ForestRegressor
from bosky._estimators.declaration import declare_estimator
from bosky._estimators.parameters import MaxFeatures, SplitterParameters
from bosky._estimators.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)


@declare_estimator
class RandomForestClassifier(SplitterParameters, ForestClassifier):
    """Breiman's random forest classifier: averages trees grown on random rows and columns.

    Strings, categories, times and missing values need no preprocessing.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.9
    True
    >>> forest.predict([[5.0, 3.5, 1.4, 0.2]])
    array([0])
    """

    _tree_class = DecisionTreeClassifier

    max_features: MaxFeatures = "sqrt"


@declare_estimator
class RandomForestRegressor(SplitterParameters, ForestRegressor):
    """Breiman's random forest regressor: averages trees grown on bootstrap samples.

    Strings, categories, times and missing values need no preprocessing.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(max_features=1 / 3, min_samples_leaf=5, oob_score=True)
    >>> forest.fit(X, y).oob_score_ > 0.4
    True
    """

    _tree_class = DecisionTreeRegressor

    max_features: MaxFeatures = 1.0


@declare_estimator
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees for classification (Geurts, Ernst and Wehenkel, 2006).

    A node tries one random threshold per candidate column. By default each tree uses all rows.

    Examples
    --------
    >>> ExtraTreesClassifier().fit([[0, 0], [1, 1]], ["off", "on"]).predict([[0.9, 1]])
    array(['on'], dtype='<U3')
    """

    _tree_class = ExtraTreeClassifier
    _fixed_params: ClassVar = {"splitter": "random"}

    max_features: MaxFeatures = "sqrt"
    bootstrap: bool = False


@declare_estimator
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees for regression (Geurts, Ernst and Wehenkel, 2006).

    A node tries one random threshold per candidate column. By default each tree uses all rows.

    Examples
    --------
    >>> ExtraTreesRegressor(1000, random_state=0).fit([[0], [1]], [0, 10]).predict([[0.3]]).round()
    array([3.])
    """

    _tree_class = ExtraTreeRegressor
    _fixed_params: ClassVar = {"splitter": "random"}

    max_features: MaxFeatures = 1.0
    bootstrap: bool = False


# shap and partial_dependence check `isinstance` against scikit-learn's classes.
sklearn.ensemble.RandomForestClassifier.register(RandomForestClassifier)
sklearn.ensemble.RandomForestRegressor.register(RandomForestRegressor)
sklearn.ensemble.ExtraTreesClassifier.register(ExtraTreesClassifier)
sklearn.ensemble.ExtraTreesRegressor.register(ExtraTreesRegressor)
