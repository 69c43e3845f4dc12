//! The predictions and statistics of a tree's leaves.

use crate::error::ensure;
use crate::{Result, limits, memory};

/// Statistics of the training rows in a leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeafStats {
    /// The number of distinct in-bag rows.
    pub row_count: u32,
    /// The total weight of the rows, counting repeated draws.
    pub weight: f64,
    /// The impurity of the rows under the tree's criterion.
    pub impurity: f64,
}

/// A leaf's contribution to the forest's mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prediction<'a> {
    /// The index of a class with probability 1.
    Class(u32),
    /// A sparse distribution: ascending class indices, and the probability of each.
    Probabilities(&'a [u32], &'a [f64]),
    /// One value per output.
    Values(&'a [f64]),
}

impl Prediction<'_> {
    /// Calls `visit(index, value)` for each stored entry. All other entries are zero.
    #[inline(always)]
    pub fn for_each_entry(self, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Class(class) => visit(class as usize, 1.0),
            Self::Probabilities(classes, probabilities) => {
                for (&class, &probability) in classes.iter().zip(probabilities) {
                    visit(class as usize, probability);
                }
            }
            Self::Values(values) => {
                for (index, &value) in values.iter().enumerate() {
                    visit(index, value);
                }
            }
        }
    }

    /// Adds the prediction to `sums`, which has one element per class or output.
    #[inline(always)]
    pub fn add_to(self, sums: &mut [f64]) {
        self.for_each_entry(|index, value| sums[index] += value);
    }
}

/// A tree's predictions, indexed by the *handle* that each leaf node stores.
///
/// In classification, a handle below `width` is the class of a pure leaf, which needs no storage,
/// and the `i`-th impure leaf has the handle `width + i`. Otherwise the handle is the leaf's index,
/// counted from the left.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PredictionTable {
    pub width: usize,
    pub is_classification: bool,
    /// The probabilities of the impure leaves, or `width` values per leaf.
    pub values: Vec<f64>,
    /// The class of each probability in `values`.
    classes: Vec<u32>,
    /// The start of each impure leaf in `values`, followed by the end of the last.
    offsets: Vec<u32>,
}

impl PredictionTable {
    pub fn new(width: usize, is_classification: bool) -> Self {
        Self {
            width,
            is_classification,
            values: Vec::new(),
            classes: Vec::new(),
            offsets: vec![0],
        }
    }

    /// Validates and stores `prediction`, and returns its handle.
    #[inline(always)]
    pub fn push(&mut self, prediction: Prediction) -> Result<u32> {
        let width = self.width;
        let class_count = if self.is_classification { width } else { 0 };
        let handle = match prediction {
            Prediction::Class(class) | Prediction::Probabilities(&[class], &[1.0]) => {
                ensure!(
                    (class as usize) < class_count,
                    Model,
                    "a leaf's class index {class} is out of range for {class_count} classes"
                );
                return Ok(class);
            }
            Prediction::Probabilities(classes, probabilities) => {
                ensure!(
                    classes.len() == probabilities.len()
                        && classes.is_sorted_by(|a, b| a < b)
                        && classes
                            .last()
                            .is_some_and(|&class| (class as usize) < class_count)
                        && probabilities
                            .iter()
                            .all(|value| (0.0..=1.0).contains(value)),
                    Model,
                    "a leaf must have ascending class indices below {class_count}, each with a \
                     probability between 0 and 1"
                );
                memory::extend(&mut self.classes, classes)?;
                memory::extend(&mut self.values, probabilities)?;
                let value_count = self.values.len();
                limits::check_count(
                    "class probabilities in a tree",
                    value_count,
                    limits::MAX_NODES,
                )?;
                memory::push(&mut self.offsets, value_count as u32)?;
                width + self.offsets.len() - 2
            }
            Prediction::Values(values) => {
                ensure!(
                    !self.is_classification,
                    Model,
                    "a classifier's leaf has regression values; expected class probabilities"
                );
                ensure!(
                    values.len() == width && values.iter().all(|value| value.is_finite()),
                    Model,
                    "a leaf's values must be finite and have length {width}"
                );
                let offset = self.values.len();
                memory::extend(&mut self.values, values)?;
                if width == 1 { offset } else { offset / width }
            }
        };
        Ok(handle as u32)
    }

    /// The number of leaves with more than one class.
    pub fn impure_leaf_count(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn get(&self, handle: u32) -> Prediction<'_> {
        let index = handle as usize;
        if !self.is_classification {
            return Prediction::Values(&self.values[index * self.width..][..self.width]);
        }
        let Some(impure_index) = index.checked_sub(self.width) else {
            return Prediction::Class(handle);
        };
        let range = self.offsets[impure_index] as usize..self.offsets[impure_index + 1] as usize;
        Prediction::Probabilities(&self.classes[range.clone()], &self.values[range])
    }

    /// Returns a copy with no spare capacity, and clears this table for reuse.
    pub fn take_compact_copy(&mut self) -> Result<Self> {
        let copy = Self {
            values: memory::copy_slice(&self.values)?,
            classes: memory::copy_slice(&self.classes)?,
            offsets: memory::copy_slice(&self.offsets)?,
            ..*self
        };
        self.values.clear();
        self.classes.clear();
        self.offsets.truncate(1);
        Ok(copy)
    }

    pub fn compute_heap_size(&self) -> usize {
        size_of_val(&self.values[..])
            + size_of_val(&self.classes[..])
            + size_of_val(&self.offsets[..])
    }
}
