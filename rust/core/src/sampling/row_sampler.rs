//! Draws a tree's rows, given the weights, groups and classes of a training set.

use super::groups::{GroupSampler, Groups};
use super::version1::Version1Sampler;
use super::{Bag, ClassIndices, ClassWeight, Population, Sampling, UnitSampler, Units};
use crate::data::Dataset;
use crate::error::ensure;
use crate::rng::{Rng, Stream};
use crate::threads::JobContext;
use crate::{Result, memory};

/// The algorithm that applies weights and groups to a bag. Without either, all versions agree.
#[derive(Clone, Debug, PartialEq)]
pub enum Weighting {
    /// The algorithm of format version 1, in which sample weights include the class weights. Only
    /// loaded models use it.
    Version1,
    /// The current algorithm, with the fit's class weights.
    Version2(ClassWeight),
}

impl Weighting {
    /// Whether the bags depend on the rows' classes.
    pub fn has_class_weights(&self) -> bool {
        !matches!(self, Self::Version1 | Self::Version2(ClassWeight::Uniform))
    }
}

/// The per-row inputs of a fit on which its bags depend.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowInputs<'a> {
    /// The sample weights, as [`Dataset::with_weights`] accepts them.
    pub weights: Option<&'a [f64]>,
    /// The groups, as [`Dataset::with_groups`] accepts them.
    pub groups: Option<&'a [u32]>,
    /// The classes, which only class weights need.
    pub classes: Option<ClassIndices<'a>>,
}

impl<'a> From<&Dataset<'a>> for RowInputs<'a> {
    fn from(data: &Dataset<'a>) -> Self {
        Self {
            weights: data.weights(),
            groups: data.groups(),
            classes: ClassIndices::from_targets(data.targets()),
        }
    }
}

/// Draws the bags of one training set.
#[derive(Debug)]
pub struct RowSampler<'a> {
    row_count: usize,
    groups: Option<Groups<'a>>,
    method: Method<'a>,
    /// The rows' classes, for [`ClassWeight::BalancedPerBag`].
    classes_to_balance: Option<ClassIndices<'a>>,
}

#[derive(Debug)]
enum Method<'a> {
    Rows(UnitSampler),
    Groups(GroupSampler<'a>),
    Version1(Version1Sampler),
}

impl<'a> RowSampler<'a> {
    /// Returns an error if `weighting` needs classes and `inputs` has none, or if the length of an
    /// input does not match `row_count`.
    pub fn new(
        sampling: Sampling,
        weighting: &Weighting,
        row_count: usize,
        inputs: RowInputs<'a>,
    ) -> Result<Self> {
        let RowInputs {
            weights,
            groups,
            classes,
        } = inputs;
        ensure!(
            row_count > 0
                && weights.is_none_or(|weights| weights.len() == row_count)
                && groups.is_none_or(|groups| groups.len() == row_count)
                && classes.is_none_or(|classes| classes.has_row_count(row_count)),
            Data,
            "y, sample_weight and groups must each have the {row_count} rows of the fit"
        );
        // Weights that are all 1 have the same fingerprint as no weights, so they must give the
        // same bags.
        let weights = weights.filter(|weights| weights.iter().any(|&weight| weight != 1.0));
        let groups = groups.filter(|_| sampling != Sampling::All);
        let groups = groups.map(Groups::new).transpose()?;
        let mut classes_to_balance = None;
        let method = match weighting {
            Weighting::Version1 => Method::Version1(Version1Sampler::new(
                sampling,
                row_count,
                weights,
                groups.as_ref(),
            )?),
            Weighting::Version2(class_weight) => {
                let class_factors = class_weight.compute_factors(classes, weights)?;
                classes_to_balance =
                    classes.filter(|_| *class_weight == ClassWeight::BalancedPerBag);
                let population = Population::new(row_count, weights);
                match &groups {
                    Some(groups) => Method::Groups(GroupSampler::new(
                        sampling,
                        groups,
                        population,
                        weights,
                        class_factors,
                    )?),
                    None => {
                        let rows = Units {
                            count: row_count,
                            weights,
                            copies: weights.filter(|_| population.has_counts),
                            class_factors: class_factors.as_ref(),
                            baseline_draws: sampling.draw_count().map(|draws| draws as f64),
                        };
                        Method::Rows(UnitSampler::new(sampling, rows)?)
                    }
                }
            }
        };
        Ok(Self {
            row_count,
            groups,
            method,
            classes_to_balance,
        })
    }

    /// Fills `bag` for the tree that has `tree_seed`. The bag is never empty, and contains no row
    /// of zero weight.
    pub fn draw_bag(&self, tree_seed: u64, bag: &mut Bag, job: &JobContext) -> Result<()> {
        let rng = &mut create_bag_rng(tree_seed);
        match (&self.method, &self.groups) {
            (Method::Rows(sampler), _) => sampler.draw_bag(rng, bag, job)?,
            (Method::Groups(sampler), Some(groups)) => sampler.draw_bag(groups, rng, bag, job)?,
            (Method::Groups(_), None) => unreachable!("a group sampler is built from groups"),
            (Method::Version1(sampler), groups) => {
                sampler.draw_bag(groups.as_ref(), rng, bag, job)?
            }
        }
        (self.classes_to_balance).map_or(Ok(()), |classes| classes.balance_bag(bag))
    }

    /// Calls `visit_row` for each row that is not out of bag: the rows in `bag`, and the other rows
    /// of their groups.
    pub fn for_each_in_bag_row(&self, bag: &Bag, visit_row: impl FnMut(usize)) -> Result<()> {
        let rows = bag.rows.iter().map(|&row| row as usize);
        let Some(groups) = &self.groups else {
            rows.for_each(visit_row);
            return Ok(());
        };
        let mut is_in_bag = memory::allocate_zeroed::<bool>(groups.count())?;
        rows.for_each(|row| is_in_bag[groups.get_index(row)] = true);
        (0..self.row_count)
            .filter(|&row| is_in_bag[groups.get_index(row)])
            .for_each(visit_row);
        Ok(())
    }
}

/// Creates the generator from which the tree that has `tree_seed` draws its bag.
pub fn create_bag_rng(tree_seed: u64) -> Rng {
    Rng::new(Stream::Bag.derive_seed(tree_seed))
}
