//! Class weights, and the factor that they give each row.

use std::sync::Arc;

use super::strategy::are_all_equal;
use super::{Bag, Sampling};
use crate::data::Targets;
use crate::error::ensure;
use crate::{Error, Result, limits, memory};

/// scikit-learn's `class_weight`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ClassWeight {
    /// Every class has weight one.
    #[default]
    Uniform,
    /// Every class gets the same total weight. With several outputs, a row's factor is the mean of
    /// its outputs' factors: their product would give nearly all the weight to a few rows.
    Balanced,
    /// Like `Balanced`, but applied to each bag after it is drawn.
    BalancedPerBag,
    /// A weight for each output and class. A row's factor is the product over the outputs.
    Explicit(Arc<Vec<Vec<f64>>>),
}

/// Each row's class in each output.
#[derive(Clone, Copy, Debug)]
pub struct ClassIndices<'a> {
    /// The class indices, as a row-major matrix of rows x outputs.
    pub indices: &'a [u32],
    /// The number of outputs.
    pub output_count: usize,
}

/// The factors by which class weights multiply each unit's sample weight.
#[derive(Clone, Debug)]
pub struct ClassFactors {
    /// The factor of the unit's expected weight in a tree.
    pub weight: Vec<f64>,
    /// The factor of its draw probability, if that differs. Multipliers correct for the difference.
    pub probability: Option<Vec<f64>>,
}

impl ClassWeight {
    /// Whether these weights can change which rows are in a bag, or how often.
    pub fn affects_draws(&self, sampling: Sampling) -> bool {
        match self {
            Self::Uniform | Self::BalancedPerBag => false,
            Self::Explicit(table) if table.iter().flatten().any(|&weight| weight == 0.0) => true,
            Self::Balanced | Self::Explicit(_) => sampling != Sampling::All,
        }
    }

    /// Computes each row's factors, or returns `None` if no class weight applies before the draw.
    pub fn compute_factors(
        &self,
        classes: Option<ClassIndices>,
        weights: Option<&[f64]>,
    ) -> Result<Option<ClassFactors>> {
        if *self == Self::Uniform {
            return Ok(None);
        }
        let classes = classes.ok_or_else(|| {
            Error::Data("the forest has class_weight, so its bags need the y of the fit".into())
        })?;
        let weighted_rows =
            (0..classes.row_count()).map(|row| (row, weights.map_or(1.0, |weights| weights[row])));
        Ok(match self {
            Self::Uniform | Self::BalancedPerBag => None,
            Self::Balanced => Some(ClassFactors {
                weight: classes.compute_balanced_factors(weighted_rows)?,
                probability: None,
            }),
            Self::Explicit(table) => Some(classes.compute_explicit_factors(table, weighted_rows)?),
        })
    }
}

impl<'a> ClassIndices<'a> {
    /// `None` unless `targets` are classes.
    pub fn from_targets(targets: Targets<'a>) -> Option<Self> {
        match targets {
            Targets::Classes { indices, labels } => Some(Self {
                indices,
                output_count: labels.len(),
            }),
            Targets::Numbers { .. } | Targets::None => None,
        }
    }

    pub(super) fn has_row_count(self, row_count: usize) -> bool {
        self.output_count > 0
            && row_count.checked_mul(self.output_count) == Some(self.indices.len())
    }

    fn row_count(self) -> usize {
        self.indices.len() / self.output_count
    }

    fn get_class(self, row: usize, output: usize) -> usize {
        self.indices[row * self.output_count + output] as usize
    }

    /// Gives each class in `bag` the same total weight.
    pub(super) fn balance_bag(self, bag: &mut Bag) -> Result<()> {
        let weighted_rows =
            (0..bag.rows.len()).map(|index| (bag.rows[index] as usize, bag.get_weight(index)));
        let factors = self.compute_balanced_factors(weighted_rows)?;
        bag.scale_weights(|index, _| factors[index])
    }

    /// Computes for each (row, weight) the mean over the outputs of the factor that equalises the
    /// total weights of the classes.
    fn compute_balanced_factors(
        self,
        weighted_rows: impl ExactSizeIterator<Item = (usize, f64)> + Clone,
    ) -> Result<Vec<f64>> {
        let mut factors = memory::allocate_zeroed::<f64>(weighted_rows.len())?;
        for output in 0..self.output_count {
            let classes = (weighted_rows.clone()).map(|(row, _)| self.get_class(row, output));
            let class_count = classes.clone().max().map_or(0, |max_class| max_class + 1);
            limits::check_count("classes", class_count, limits::MAX_CLASSES)?;
            let mut totals = memory::allocate_zeroed::<f64>(class_count)?;
            for (class, (_, weight)) in classes.clone().zip(weighted_rows.clone()) {
                totals[class] += weight;
            }
            let present_count = totals.iter().filter(|&&total| total > 0.0).count();
            let target_total = totals.iter().sum::<f64>() / present_count as f64;
            for (factor, class) in factors.iter_mut().zip(classes) {
                if totals[class] > 0.0 {
                    *factor += target_total / totals[class] / self.output_count as f64;
                }
            }
        }
        ensure!(
            factors.iter().all(|factor| factor.is_finite()),
            Data,
            "class_weight overflows: the classes' totals of sample_weight differ too much"
        );
        Ok(factors)
    }

    /// Computes the product of each row's entries in `table`. With several outputs, rows are drawn
    /// by the sum of their normalised entries, since the product would concentrate a bag on a
    /// few rows.
    fn compute_explicit_factors(
        self,
        table: &[Vec<f64>],
        weighted_rows: impl ExactSizeIterator<Item = (usize, f64)> + Clone,
    ) -> Result<ClassFactors> {
        let has_entry = |(&class, entries): (&u32, &Vec<f64>)| (class as usize) < entries.len();
        ensure!(
            table.len() == self.output_count
                && self.indices.iter().zip(table.iter().cycle()).all(has_entry),
            Parameter,
            "class_weight must have a weight for each class of each of y's {} outputs",
            self.output_count
        );
        ensure!(
            (table.iter().flatten()).all(|entry| (0.0..f64::INFINITY).contains(entry)),
            Parameter,
            "class_weight must be finite and not negative"
        );
        let mut products = memory::allocate_filled(weighted_rows.len(), 1.0)?;
        let mut sums = memory::allocate_zeroed::<f64>(weighted_rows.len())?;
        for (output, entries) in table.iter().enumerate() {
            let get_entry = |row| entries[self.get_class(row, output)];
            let weighted_entries =
                (weighted_rows.clone()).map(|(row, weight)| weight * get_entry(row));
            let total: f64 = weighted_entries.sum();
            for (row, _) in weighted_rows.clone() {
                products[row] *= get_entry(row);
                sums[row] += get_entry(row) / total;
            }
        }
        let total: f64 = weighted_rows
            .map(|(row, weight)| weight * products[row])
            .sum();
        ensure!(
            total.is_finite(),
            Parameter,
            "the sum of class_weight x sample_weight overflows"
        );
        ensure!(
            total > 0.0,
            Parameter,
            "class_weight leaves no row with any weight"
        );
        let is_drawn_by_sum = self.output_count > 1 && !are_all_equal(&products);
        Ok(ClassFactors {
            weight: products,
            probability: is_drawn_by_sum.then_some(sums),
        })
    }
}
