"""The declarations of the parameters that several estimators share."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import StrOptions

from bosky._estimators.declaration import declare_parameter, declare_parameter_group

MaxFeatures = Literal["sqrt", "log2"] | int | float | None
Splitter = Literal["best", "random", "conditional"]
ClassWeight = (
    Literal["balanced", "balanced_subsample"]
    | Mapping[Any, float]
    | Sequence[Mapping[Any, float]]
    | None
)


@declare_parameter_group
class CommonParameters:
    random_state: int | np.random.RandomState | np.random.Generator | None = declare_parameter(
        default=None,
        type_doc="int, RandomState, Generator or None",
        doc="An integer gives a bit-identical model on any machine and number of threads. "
        "None draws a seed from numpy's global generator.",
        constraints=[Integral, np.random.RandomState, np.random.Generator, None],
    )


@declare_parameter_group
class TreeSizeParameters:
    max_depth: int | None = declare_parameter(
        default=None,
        type_doc="int or None",
        doc="The maximum number of splits between the root and a leaf. None sets no limit.",
    )
    min_samples_split: int | float = declare_parameter(
        default=2,
        type_doc="int or float",
        doc="The minimum number of distinct rows in a node that is split. A float is a fraction of "
        "the table's rows.",
    )
    min_samples_leaf: int | float = declare_parameter(
        default=1,
        type_doc="int or float",
        doc="The minimum number of distinct rows in a leaf. A float is a fraction of the table's "
        "rows. Larger leaves smooth noisy targets and make the model smaller.",
    )
    min_weight_fraction_leaf: float = declare_parameter(
        default=0.0,
        type_doc="float",
        doc="The minimum fraction of a tree's total weight in a leaf, at most 0.5.",
    )
    max_leaf_nodes: int | None = declare_parameter(
        default=None,
        type_doc="int or None",
        doc="The maximum number of leaves. If set, the node with the largest impurity decrease is "
        "split first.",
    )
    min_impurity_decrease: float = declare_parameter(
        default=0.0,
        type_doc="float",
        doc="The minimum impurity decrease of a split, with each node's impurity weighted by its "
        "fraction of the tree's total weight.",
    )


@declare_parameter_group
class CategoricalParameters:
    categorical_features: Literal["from_dtype"] | ArrayLike | None = declare_parameter(
        default="from_dtype",
        type_doc='"from_dtype", array-like of int, str or bool, or None',
        doc="The columns to split as unordered categories, by index, name or mask. "
        '"from_dtype" selects the categorical and string columns, and None selects none.',
    )


@declare_parameter_group
class MaxFeaturesParameters:
    max_features: MaxFeatures = declare_parameter(
        default=None,
        type_doc='"sqrt", "log2", int, float or None',
        doc="The number of random columns that each node searches. A float is a fraction of the "
        "columns, and None is all of them. More columns are drawn until one has a valid split.",
    )


@declare_parameter_group
class SupervisedParameters(MaxFeaturesParameters, TreeSizeParameters, CategoricalParameters):
    ccp_alpha: float = declare_parameter(
        default=0.0,
        type_doc="float",
        doc="Cost-complexity pruning: a subtree is pruned if its impurity decrease per added leaf "
        "is at most this value.",
    )
    monotonic_cst: ArrayLike | None = declare_parameter(
        default=None,
        type_doc="array-like of int, or None",
        doc="For each column, 1 for a non-decreasing prediction, -1 for a non-increasing one, and "
        "0 for no constraint. Requires one output and at most two classes. A classifier constrains "
        "the probability of the second class, or of the higher one if y is an ordered "
        "categorical. A series is matched to the columns by its index.",
    )


@declare_parameter_group
class SplitterParameters:
    splitter: Splitter = declare_parameter(
        default="best",
        type_doc='"best", "random" or "conditional"',
        doc='"best" evaluates every threshold of each candidate column, and "random" one random '
        'threshold. "conditional" selects the column by a test of association, which is not biased '
        "by the number of distinct values, and then evaluates every threshold of that column.",
    )


@declare_parameter_group
class ClassifierParameters:
    criterion: Literal["gini", "entropy", "log_loss"] = declare_parameter(
        default="gini",
        type_doc='"gini", "entropy" or "log_loss"',
        doc='The impurity that splits minimise. "entropy" and "log_loss" are equivalent.',
    )
    class_weight: ClassWeight = declare_parameter(
        default=None,
        type_doc='dict, list of dicts, "balanced", "balanced_subsample" or None',
        doc="A weight for each label, which multiplies `sample_weight`; with several outputs, a "
        'dict for each. "balanced" gives every class the same total weight, and '
        '"balanced_subsample" does so within each bag. With several outputs, dicts multiply and '
        "balancing factors are averaged.",
        constraints=[Mapping, list, StrOptions({"balanced", "balanced_subsample"}), None],
    )


@declare_parameter_group
class RegressorParameters:
    criterion: Literal["squared_error", "absolute_error", "poisson"] = declare_parameter(
        default="squared_error",
        type_doc='"squared_error", "absolute_error" or "poisson"',
        doc='The loss that splits minimise. Leaves store medians with "absolute_error" and means '
        'otherwise. "poisson" is for counts and rates, and rejects negative targets.',
    )

    def __post_init__(self) -> None:
        if str(self.criterion) == "friedman_mse":
            warnings.warn(
                'criterion="friedman_mse" is deprecated in scikit-learn. Use "squared_error", '
                "which gives the same trees.",
                FutureWarning,
                stacklevel=3,
            )


@declare_parameter_group
class ForestParameters:
    n_estimators: int = declare_parameter(
        default=100,
        type_doc="int",
        doc="The number of trees. More trees take time and memory, but do not overfit.",
        kw_only=False,
    )
    n_jobs: int | None = declare_parameter(
        default=None,
        type_doc="int or None",
        doc="The number of threads for fitting and predicting, which does not affect the result. "
        "None is every core that the process may use, capped by OMP_NUM_THREADS; -1 is all cores, "
        "and -2 is all but one.",
        constraints=[Integral, None],
    )


@declare_parameter_group
class EnsembleParameters(ForestParameters):
    verbose: int = declare_parameter(
        default=0,
        type_doc="int",
        doc="If positive, `fit` shows a progress bar with the remaining time.",
        constraints=["verbose"],
    )
    warm_start: bool = declare_parameter(
        default=False,
        type_doc="bool",
        doc="Whether `fit` keeps the existing trees and adds more, up to `n_estimators`. The "
        "columns must be the same. New levels and classes are added, and the existing trees "
        "predict as before.",
        constraints=["boolean"],
    )


@declare_parameter_group
class BaggingParameters:
    bootstrap: bool = declare_parameter(
        default=True,
        type_doc="bool",
        doc="Whether to grow each tree on a bag: a random sample of rows, drawn in proportion to "
        "their weights. Otherwise every tree uses all rows.",
    )
    max_samples: int | float | None = declare_parameter(
        default=None,
        type_doc="int, float or None",
        doc="The number of draws per bag. A float is a fraction of the rows, or of the total weight "
        "if `sample_weight` holds integers. None is the row count, or without replacement "
        "63.2% of it. With `groups`, a smaller bag is drawn from the rows of the drawn groups.",
    )
    replace: bool = declare_parameter(
        default=True,
        type_doc="bool",
        doc="Whether to draw bags with replacement. False draws each row at most once, or a row of "
        "integer weight k at most k times.",
    )
    max_features_per_tree: MaxFeatures = declare_parameter(
        default=None,
        type_doc='"sqrt", "log2", int, float or None',
        doc="The number of random columns that each tree may use (Ho's random subspaces). "
        "`max_features` is then relative to those columns.",
    )
    oob_score: bool | Callable[..., float] = declare_parameter(
        default=False,
        type_doc="bool or callable",
        doc="Whether to compute the out-of-bag accuracy or R². A callable is used as the metric, "
        "`oob_score(y_true, y_pred)`, and receives classes as indices into `classes_`.",
        constraints=["boolean", callable],
    )


@declare_parameter_group
class VotingParameters:
    voting: Literal["soft", "hard"] = declare_parameter(
        default="soft",
        type_doc='"soft" or "hard"',
        doc='"soft" averages the trees\' probabilities. "hard" gives each tree one vote, and '
        "probabilities are then fractions of the votes.",
    )
