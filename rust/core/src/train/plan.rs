//! Parameters validated against a dataset, with their defaults and fractions resolved.

use super::params::{Amount, Params, Splitter, Unsupervised};
use super::tuning::TuningConstants;
use crate::data::{Dataset, Targets};
use crate::error::ensure;
use crate::model::{Criterion, Task};
use crate::rng::{Rng, Stream};
use crate::sampling::{ClassWeight, Population, Sampling};
use crate::{Error, Result, limits, memory};

/// [`Params`] with every default and fraction resolved for one dataset.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan<'a> {
    /// The requested parameters.
    pub params: &'a Params,
    /// What the model will predict.
    pub task: Task,
    /// The impurity measure.
    pub criterion: Criterion,
    /// How splits are selected.
    pub splitter: Splitter,
    /// How bags are drawn.
    pub sampling: Sampling,
    /// Whether some row has a sample weight other than 0 or 1.
    pub has_weights: bool,
    /// The number of columns that each tree may use.
    pub columns_per_tree: usize,
    /// The number of columns drawn at each node.
    pub columns_per_node: usize,
    /// The maximum depth of a leaf.
    pub max_depth: usize,
    /// The minimum number of distinct rows in a node that is split.
    pub min_rows_split: usize,
    /// The minimum number of distinct rows in a leaf.
    pub min_rows_leaf: usize,
    /// [`Params::monotonic_cst`], if any item is nonzero.
    pub monotonic_constraints: Option<&'a [i8]>,
    pub(super) tuning: TuningConstants,
}

impl Amount {
    /// Converts the parameter `name` to a count of at least 1. A fraction of `total` must be in
    /// `(0, max_fraction]`, and is converted by `round`.
    fn resolve_count(
        self,
        name: &str,
        total: usize,
        max_fraction: f64,
        round: fn(f64) -> f64,
    ) -> Result<usize> {
        let count = match self {
            Self::Count(count) => {
                ensure!(count > 0, Parameter, "{name} must be at least 1");
                count
            }
            Self::Fraction(fraction) => {
                ensure!(
                    fraction > 0.0,
                    Parameter,
                    "{name} as a fraction must be above 0, got {fraction}"
                );
                ensure!(
                    fraction <= max_fraction,
                    Parameter,
                    "{name} as a fraction must be at most {max_fraction}, got {fraction}"
                );
                round(fraction * total as f64) as usize
            }
            Self::Sqrt => total.isqrt(),
            Self::Log2 => total.ilog2() as usize,
        };
        Ok(count.max(1))
    }
}

/// The fields of a [`Plan`] that depend only on a [`Population`], for a table that is not in
/// memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RowCounts {
    /// See [`Plan::sampling`].
    pub sampling: Sampling,
    /// See [`Plan::min_rows_split`].
    pub min_rows_split: usize,
    /// See [`Plan::min_rows_leaf`].
    pub min_rows_leaf: usize,
}

impl RowCounts {
    /// Returns an error if a count or fraction in `params` is out of range.
    pub fn new(params: &Params, population: Population) -> Result<Self> {
        let resolve_rows =
            |amount: Amount, name| amount.resolve_count(name, population.row_count, 1.0, f64::ceil);
        let min_rows_leaf = resolve_rows(params.min_samples_leaf, "min_samples_leaf")?;
        let min_rows_split = resolve_rows(params.min_samples_split, "min_samples_split")?;
        Ok(Self {
            sampling: resolve_sampling(params, population)?,
            min_rows_split: min_rows_split.max(min_rows_leaf.saturating_mul(2)),
            min_rows_leaf,
        })
    }
}

impl<'a> Plan<'a> {
    /// Returns an error if a parameter is out of range or incompatible with `data`.
    pub fn new(params: &'a Params, data: &Dataset) -> Result<Self> {
        check_ranges(params)?;
        let (row_count, column_count) = (data.row_count(), data.features().column_count());
        let counts = RowCounts::new(params, Population::new(row_count, data.weights()))?;
        ensure!(
            params.bootstrap || data.groups().is_none(),
            Parameter,
            "groups requires bootstrap=True, because it only affects how bags are sampled"
        );
        let bag_size = counts.sampling.draw_count().unwrap_or(row_count);
        let (task, default_columns) = match (data.targets(), params.unsupervised) {
            (Targets::Classes { labels, .. }, _) => (
                Task::Classification {
                    classes: labels.to_vec(),
                },
                Amount::Sqrt,
            ),
            (Targets::Numbers { output_count, .. }, _) => {
                (Task::Regression { output_count }, Amount::Fraction(1.0))
            }
            (Targets::None, Unsupervised::Isolation) => (
                Task::Isolation {
                    sample_size: bag_size,
                    offset: -0.5,
                },
                Amount::Count(1),
            ),
            (Targets::None, Unsupervised::Embedding) => (Task::Embedding, Amount::Count(1)),
        };
        let per_tree = params
            .max_features_per_tree
            .unwrap_or(Amount::Count(column_count));
        let columns_per_tree =
            per_tree.resolve_count("max_features_per_tree", column_count, 1.0, f64::floor)?;
        ensure!(
            columns_per_tree <= column_count,
            Parameter,
            "max_features_per_tree is {columns_per_tree}, but X has only {column_count} features"
        );
        let per_node = params.max_features.unwrap_or(default_columns);
        let columns_per_node =
            per_node.resolve_count("max_features", columns_per_tree, 1.0, f64::floor)?;
        let default_depth = match task {
            Task::Isolation { .. } => bag_size.max(2).next_power_of_two().ilog2() as usize,
            _ => usize::MAX,
        };
        Ok(Self {
            params,
            criterion: resolve_criterion(params, data)?,
            splitter: if data.targets().output_count() == 0 {
                Splitter::Random
            } else {
                params.splitter
            },
            sampling: counts.sampling,
            has_weights: (data.weights()).is_some_and(|weights| {
                weights.iter().any(|&weight| weight != 0.0 && weight != 1.0)
            }),
            columns_per_tree,
            columns_per_node: columns_per_node.min(columns_per_tree),
            max_depth: params.max_depth.unwrap_or(default_depth),
            min_rows_split: counts.min_rows_split,
            min_rows_leaf: counts.min_rows_leaf,
            monotonic_constraints: resolve_monotonic_constraints(params, data, &task)?,
            tuning: TuningConstants::default(),
            task,
        })
    }

    /// Returns the ascending indices, below `column_count`, of the columns that a tree may use.
    pub fn select_tree_columns(&self, tree_seed: u64, column_count: usize) -> Result<Vec<u32>> {
        let mut columns = memory::collect(0..column_count as u32)?;
        if self.columns_per_tree < column_count {
            Rng::new(Stream::Columns.derive_seed(tree_seed))
                .shuffle_prefix(&mut columns, self.columns_per_tree);
            columns.truncate(self.columns_per_tree);
            columns.sort_unstable();
        }
        Ok(columns)
    }

    /// Returns the number of draws in a bag, for a table of `row_count` rows.
    pub(super) fn get_bag_size(&self, row_count: usize) -> usize {
        self.sampling.draw_count().unwrap_or(row_count)
    }
}

fn check_ranges(params: &Params) -> Result<()> {
    limits::check_count("trees", params.n_estimators, limits::MAX_TREES)?;
    let checks = [
        (params.n_estimators >= 1, "n_estimators must be at least 1"),
        (params.max_depth != Some(0), "max_depth must be at least 1"),
        (
            params.max_leaf_nodes.is_none_or(|max| max >= 2),
            "max_leaf_nodes must be at least 2",
        ),
        (
            params.min_samples_split != Amount::Count(1),
            "min_samples_split must be at least 2",
        ),
        (
            (0.0..=0.5).contains(&params.min_weight_fraction_leaf),
            "min_weight_fraction_leaf must be between 0 and 0.5",
        ),
        (
            params.min_impurity_decrease >= 0.0,
            "min_impurity_decrease must not be negative",
        ),
        (params.ccp_alpha >= 0.0, "ccp_alpha must not be negative"),
    ];
    let failed = checks.iter().find(|(is_valid, _)| !is_valid);
    failed.map_or(Ok(()), |&(_, message)| {
        Err(Error::Parameter(message.into()))
    })
}

fn resolve_sampling(params: &Params, population: Population) -> Result<Sampling> {
    if !params.bootstrap {
        ensure!(
            params.max_samples.is_none(),
            Parameter,
            "`max_sample` cannot be set if `bootstrap=False`. Either switch to `bootstrap=True` or \
             set `max_sample=None`."
        );
        return Ok(Sampling::All);
    }
    let draws = match params.max_samples {
        Some(amount) => {
            amount.resolve_count("max_samples", population.size, f64::INFINITY, f64::floor)?
        }
        None => population.get_default_draws(params.replace),
    };
    population.check_draws(draws, params.replace)?;
    Ok(Sampling::new(draws, params.replace))
}

fn resolve_criterion(params: &Params, data: &Dataset) -> Result<Criterion> {
    let has_classes = matches!(data.targets(), Targets::Classes { .. });
    let default = if has_classes {
        Criterion::Gini
    } else {
        Criterion::SquaredError
    };
    let criterion = params.criterion.unwrap_or(default);
    ensure!(
        criterion.is_classification() == has_classes
            && (criterion == default || data.targets().output_count() > 0),
        Parameter,
        "criterion {criterion:?} is not valid for this type of target; the default is {default:?}"
    );
    ensure!(
        has_classes || (!params.hard_voting && params.class_weight == ClassWeight::Uniform),
        Parameter,
        "hard voting and class_weight require a classification target"
    );
    if let Targets::Numbers { values, .. } = data.targets() {
        check_target_domain(criterion, values)?;
    }
    Ok(criterion)
}

fn check_target_domain(criterion: Criterion, targets: &[f64]) -> Result<()> {
    match criterion {
        Criterion::Gini
        | Criterion::Entropy
        | Criterion::SquaredError
        | Criterion::AbsoluteError => {}
        Criterion::Poisson => {
            ensure!(
                targets.iter().all(|&target| target >= 0.0),
                Data,
                "Some value(s) of y are negative which is not allowed for Poisson regression."
            );
            ensure!(
                targets.iter().any(|&target| target > 0.0),
                Data,
                "Sum of y is not strictly positive which is necessary for Poisson regression."
            );
        }
    }
    Ok(())
}

fn resolve_monotonic_constraints<'a>(
    params: &'a Params,
    data: &Dataset,
    task: &Task,
) -> Result<Option<&'a [i8]>> {
    let Some(constraints) = params.monotonic_cst.as_deref() else {
        return Ok(None);
    };
    let schema = data.features().schema();
    ensure!(
        data.targets().output_count() == 1,
        Parameter,
        "Monotonicity constraints are not supported with multiple outputs."
    );
    ensure!(
        constraints.len() == schema.column_count(),
        Parameter,
        "monotonic_cst has shape {} but the input data X has {} features.",
        constraints.len(),
        schema.column_count()
    );
    ensure!(
        constraints
            .iter()
            .all(|constraint| (-1..=1).contains(constraint)),
        Parameter,
        "monotonic_cst must be None or an array-like of -1, 0 or 1."
    );
    ensure!(
        task.width() <= 2,
        Parameter,
        "Monotonicity constraints are not supported with multiclass classification"
    );
    for (column, _) in schema.iter_unordered_columns() {
        ensure!(
            constraints[column] == 0,
            Parameter,
            "Categorical features cannot have monotonic constraints, and {} is unordered.",
            schema.describe_column(column)
        );
    }
    Ok(constraints
        .iter()
        .any(|&constraint| constraint != 0)
        .then_some(constraints))
}
