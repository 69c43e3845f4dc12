//! Conformal calibration on out-of-bag rows (Johansson, Boström, Löfström and Linusson, 2014).
//!
//! One pass over the trees writes a *summary* of each training row:
//!
//! | Length | Classifier | Regressor |
//! |---|---|---|
//! | the task's width | out-of-bag probabilities | out-of-bag means |
//! | the number of outputs | the number of trees with a nonzero true-class probability | spreads |
//! | 1 | the number of out-of-bag trees | the same |

use std::ops::Range;

use super::scores::{ClassSample, RegressionSample, calibrate_classes, tabulate_errors};
use crate::data::{Dataset, Labels, Targets};
use crate::error::ensure;
use crate::model::calibration::Calibration;
use crate::model::{Model, Task};
use crate::oob::OobMask;
use crate::predict::{BlockJob, Moments};
use crate::traverse::BatchTraverser;
use crate::{Error, Result, Runner, memory};

/// The targets of a training set, checked against a model's task. Both are rows x outputs.
#[derive(Clone, Copy)]
enum CheckedTargets<'a> {
    Classes(&'a [u32]),
    Numbers(&'a [f64]),
}

impl Model {
    /// Returns a copy with the calibration that prediction intervals and sets require, and its
    /// [out-of-bag predictions](Model::predict_out_of_bag).
    ///
    /// Coverage is weighted by `weights`, which should not include class weights.
    pub fn calibrate(
        &self,
        data: &Dataset,
        weights: Option<&[f64]>,
        runner: &Runner,
    ) -> Result<(Self, Vec<f64>)> {
        let summary = self.summarize_out_of_bag(data, 0..data.row_count(), runner)?;
        self.calibrate_from_summary(summary, data, weights)
    }

    /// The number of values for each row of an [out-of-bag summary](Model::summarize_out_of_bag).
    #[doc(hidden)]
    pub fn summary_width(&self) -> usize {
        self.task().width() + self.task().output_count() + 1
    }

    /// Returns, for each of `rows`, its out-of-bag prediction followed by its calibration
    /// statistics. This is the expensive part of [`Model::calibrate`], and can be distributed by
    /// rows.
    #[doc(hidden)]
    pub fn summarize_out_of_bag(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        let oob_mask = runner.run(|job| OobMask::new(self, data, job))?;
        let targets = self.check_targets(data)?;
        let (table, width) = (data.features().table(), self.summary_width());
        let mut summary = memory::allocate_matrix(rows.len(), width)?;
        self.fill_blocks(
            BlockJob::new(table, width).with_rows(rows),
            &mut summary,
            runner,
            |traverser, out| match targets {
                CheckedTargets::Classes(classes) => {
                    self.summarize_votes(&oob_mask, classes, traverser, out)
                }
                CheckedTargets::Numbers(_) => self.summarize_moments(&oob_mask, traverser, out),
            },
        )?;
        Ok(summary)
    }

    /// [`Model::calibrate`], given the [summary](Model::summarize_out_of_bag) of all rows.
    #[doc(hidden)]
    pub fn calibrate_from_summary(
        &self,
        mut summary: Vec<f64>,
        data: &Dataset,
        weights: Option<&[f64]>,
    ) -> Result<(Self, Vec<f64>)> {
        let (row_count, summary_width) = (data.row_count(), self.summary_width());
        ensure!(
            summary.len() == row_count * summary_width,
            Data,
            "`summary` has length {}; expected {row_count} rows x {summary_width}",
            summary.len()
        );
        weights
            .map(|weights| data.with_weights(weights))
            .transpose()?;
        let targets = self.check_targets(data)?;
        let (output_count, width) = (self.task().output_count(), self.task().width());
        // Weights are scaled so that their squares do not overflow.
        let max_weight = weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
        let scored_rows = (summary.chunks_exact(summary_width).enumerate())
            .map(|(row, values)| {
                let weight = weights.map_or(1.0, |weights| weights[row] / max_weight);
                (row, values, weight, values[summary_width - 1] as u32)
            })
            .filter(|&(_, _, weight, tree_count)| weight > 0.0 && tree_count > 0);

        let mut calibrations = memory::with_capacity(output_count)?;
        let mut class_offset = 0;
        for output in 0..output_count {
            let rows = scored_rows.clone();
            calibrations.push(match targets {
                CheckedTargets::Classes(classes) => {
                    let mut samples = memory::with_capacity(row_count)?;
                    samples.extend(rows.map(|(row, values, weight, tree_count)| {
                        let class = classes[row * output_count + output];
                        ClassSample {
                            weight,
                            tree_count,
                            vote_count: values[width + output] as u32,
                            class,
                            probability: values[class_offset + class as usize],
                        }
                    }));
                    let class_count = self.classes()[output].len();
                    class_offset += class_count;
                    calibrate_classes(samples, class_count, self.trees().len())?
                }
                CheckedTargets::Numbers(y) => {
                    let mut samples = memory::with_capacity(row_count)?;
                    samples.extend(rows.map(|(row, values, weight, tree_count)| {
                        RegressionSample {
                            weight,
                            tree_count,
                            absolute_error: (y[row * output_count + output] - values[output]).abs(),
                            spread: values[width + output],
                        }
                    }));
                    self.calibrate_errors(samples)?
                }
            });
        }

        // Compacting in place avoids a second matrix of rows x classes.
        for row in 0..row_count {
            summary.copy_within(
                row * summary_width..row * summary_width + width,
                row * width,
            );
        }
        summary.truncate(row_count * width);
        summary.shrink_to_fit();
        Ok((self.clone().with_calibrations(calibrations)?, summary))
    }

    fn calibrate_errors(&self, samples: Vec<RegressionSample>) -> Result<Calibration> {
        let (floor, pooled) = tabulate_errors(samples)?;
        let mut criteria = self.trees().iter().map(|tree| tree.criterion());
        Ok(Calibration {
            floor,
            pooled,
            by_class: Vec::new(),
            uses_leaf_variance: self.has_leaf_variance(),
            is_non_negative: criteria
                .all(|criterion| criterion.properties().requires_positive_mean),
        })
    }

    /// Whether a leaf's impurity estimates the variance of an output. With several outputs it does
    /// not, because it is their mean.
    fn has_leaf_variance(&self) -> bool {
        self.task().output_count() == 1
    }

    fn check_targets<'a>(&self, data: &Dataset<'a>) -> Result<CheckedTargets<'a>> {
        match (self.task(), data.targets()) {
            (Task::Classification { classes }, Targets::Classes { indices, labels })
                if (classes.iter().map(Labels::len)).eq(labels.iter().map(Labels::len)) =>
            {
                Ok(CheckedTargets::Classes(indices))
            }
            (
                Task::Regression {
                    output_count: expected,
                },
                Targets::Numbers {
                    values,
                    output_count,
                },
            ) if output_count == *expected => Ok(CheckedTargets::Numbers(values)),
            _ => Err(Error::Data(format!(
                "y does not match the model's task; expected {} outputs with the target type and \
                 classes of the training set",
                self.task().output_count()
            ))),
        }
    }

    /// Writes a classifier's summary of the rows that `traverser` has loaded.
    fn summarize_votes(
        &self,
        oob_mask: &OobMask,
        classes: &[u32],
        traverser: &mut BatchTraverser,
        out: &mut [f64],
    ) -> Result<()> {
        let (rows, summary_width) = (traverser.rows(), self.summary_width());
        let (output_count, width) = (self.task().output_count(), self.task().width());
        let classes = &classes[rows.start * output_count..];
        let mut sums = memory::allocate_matrix::<f64>(rows.len(), width)?;
        // For each row and output: the index in `sums` of the true class, and its previous sum.
        let mut true_classes = memory::with_capacity(rows.len() * output_count)?;
        for (row, classes) in classes.chunks(output_count).take(rows.len()).enumerate() {
            let mut offset = row * width;
            for (&class, labels) in classes.iter().zip(self.classes()) {
                true_classes.push((offset + class as usize, 0.0));
                offset += labels.len();
            }
        }
        out.fill(0.0);
        traverser.traverse_selected(
            0..self.trees().len(),
            |tree, selected| oob_mask.collect_rows(tree, rows.clone(), selected),
            |leaves| {
                leaves.add_to(&mut sums);
                for (row, _) in leaves.iter_handles() {
                    let counts = &mut out[row * summary_width + width..][..output_count + 1];
                    let outputs = &mut true_classes[row * output_count..][..output_count];
                    for (vote_count, (index, last_sum)) in counts.iter_mut().zip(outputs) {
                        *vote_count += f64::from(sums[*index] > *last_sum);
                        *last_sum = sums[*index];
                    }
                    counts[output_count] += 1.0;
                }
            },
        );
        let transform = self.output_transform();
        for (values, sums) in (out.chunks_exact_mut(summary_width)).zip(sums.chunks_mut(width)) {
            transform.apply(sums, values[summary_width - 1] as usize);
            values[..width].copy_from_slice(sums);
        }
        Ok(())
    }

    /// Writes a regressor's summary of the rows that `traverser` has loaded.
    fn summarize_moments(
        &self,
        oob_mask: &OobMask,
        traverser: &mut BatchTraverser,
        out: &mut [f64],
    ) -> Result<()> {
        let (rows, output_count) = (traverser.rows(), self.task().output_count());
        let mut moments = memory::allocate_filled(rows.len() * output_count, Moments::default())?;
        traverser.traverse_selected(
            0..self.trees().len(),
            |tree, selected| oob_mask.collect_rows(tree, rows.clone(), selected),
            |leaves| Moments::add_leaves(&mut moments, self, leaves),
        );
        let summaries = out.chunks_exact_mut(self.summary_width());
        for (values, moments) in summaries.zip(moments.chunks_exact(output_count)) {
            for (output, moments) in moments.iter().enumerate() {
                values[output] = moments.compute_mean();
                values[output_count + output] = moments.compute_spread(self.has_leaf_variance());
            }
            values[2 * output_count] = moments[0].tree_count.into();
        }
        Ok(())
    }
}
