//! The parameters of a forest, before validation.

use crate::model::Criterion;
use crate::sampling::ClassWeight;

/// A number of rows or columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    /// An absolute number.
    Count(usize),
    /// A fraction of the total.
    Fraction(f64),
    /// The square root of the total, rounded down.
    Sqrt,
    /// The base-2 logarithm of the total, rounded down.
    Log2,
}

/// How a split's column and threshold are selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Splitter {
    /// The best threshold of all drawn columns, as in CART.
    Best,
    /// The best of one random threshold per drawn column, as in extremely randomized trees.
    Random,
    /// The best threshold of the drawn column with the smallest p-value of association, which is
    /// not biased toward columns with many values (Hothorn, Hornik and Zeileis, 2006).
    Conditional,
}

/// The task of a forest without targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupervised {
    /// Anomaly detection. The default `max_depth` is `ceil(log2(bag size))`.
    Isolation,
    /// Mapping rows to leaves.
    Embedding,
}

/// The parameters of a forest. A field named like a scikit-learn parameter has the same meaning.
#[derive(Clone, Debug, PartialEq)]
pub struct Params {
    /// The number of trees.
    pub n_estimators: usize,
    /// The random seed. The same seed and data give a bit-identical model.
    pub seed: u64,
    /// The impurity measure. The default is Gini for classification, else squared error.
    pub criterion: Option<Criterion>,
    /// How splits are selected. Without targets it is always [`Splitter::Random`].
    pub splitter: Splitter,
    /// The task if the dataset has no targets.
    pub unsupervised: Unsupervised,
    /// The number of the tree's columns to draw at each node. The default is the square root for
    /// classification, all for regression, and 1 without targets.
    pub max_features: Option<Amount>,
    /// The number of columns that each tree may use (Ho's random subspaces). The default is all.
    pub max_features_per_tree: Option<Amount>,
    /// The maximum depth of a leaf.
    pub max_depth: Option<usize>,
    /// The maximum number of leaves in a tree, which then grows best first.
    pub max_leaf_nodes: Option<usize>,
    /// The minimum number of distinct rows in a node that is split.
    pub min_samples_split: Amount,
    /// The minimum number of distinct rows in a leaf.
    pub min_samples_leaf: Amount,
    /// The minimum fraction of a tree's weight in a leaf.
    pub min_weight_fraction_leaf: f64,
    /// The minimum decrease in the tree's impurity that a split must achieve.
    pub min_impurity_decrease: f64,
    /// The penalty per leaf in cost-complexity pruning.
    pub ccp_alpha: f64,
    /// For each column, 1 for a non-decreasing prediction, -1 for a non-increasing one, or 0 for no
    /// constraint. With two classes it applies to the probability of the second.
    pub monotonic_cst: Option<Vec<i8>>,
    /// Whether each tree is grown on a random bag of rows instead of all rows.
    pub bootstrap: bool,
    /// Whether bags are drawn with replacement.
    pub replace: bool,
    /// The number of draws in a bag. A fraction is of the total weight if all weights are integers,
    /// and otherwise of the rows. The default is the number of rows of positive weight; without
    /// replacement it is 63.2% of that, the expected fraction of distinct rows in a bootstrap.
    pub max_samples: Option<Amount>,
    /// The factor by which each class multiplies its rows' weights.
    pub class_weight: ClassWeight,
    /// Whether a leaf predicts one vote for its most probable class instead of probabilities.
    /// Classes that tie divide the vote equally.
    pub hard_voting: bool,
    /// Whether the model is a single decision tree. It then orders even rare categorical levels by
    /// their mean target, because no other tree averages out a random order.
    pub is_single_tree: bool,
}

impl Default for Params {
    /// Breiman's random forest, with scikit-learn's defaults.
    fn default() -> Self {
        Self {
            n_estimators: 100,
            seed: 0,
            criterion: None,
            splitter: Splitter::Best,
            unsupervised: Unsupervised::Isolation,
            max_features: None,
            max_features_per_tree: None,
            max_depth: None,
            max_leaf_nodes: None,
            min_samples_split: Amount::Count(2),
            min_samples_leaf: Amount::Count(1),
            min_weight_fraction_leaf: 0.0,
            min_impurity_decrease: 0.0,
            ccp_alpha: 0.0,
            monotonic_cst: None,
            bootstrap: true,
            replace: true,
            max_samples: None,
            class_weight: ClassWeight::Uniform,
            hard_voting: false,
            is_single_tree: false,
        }
    }
}
