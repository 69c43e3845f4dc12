//! Out-of-bag rows and predictions.

use std::ops::Range;

use crate::data::Dataset;
use crate::error::ensure;
use crate::model::{Model, TrainingRun};
use crate::predict::BlockJob;
use crate::sampling::{Bag, ClassWeight, RowInputs, RowSampler, Sampling, Weighting};
use crate::threads::JobContext;
use crate::traverse::BatchTraverser;
use crate::{Result, Runner, memory};

/// Regenerates the bags of a model's trees from their seeds.
#[derive(Debug)]
pub struct BagGenerator<'a> {
    samplers: Vec<RowSampler<'a>>,
    /// Each tree's index in `samplers`, and its seed.
    trees: Vec<(usize, u64)>,
}

impl<'a> BagGenerator<'a> {
    /// `inputs` must be those that the model was trained with. This is not checked.
    pub fn new(model: &Model, inputs: RowInputs<'a>) -> Result<Self> {
        Self::with_weighting(model, inputs, |run| run.weighting.clone())
    }

    /// Like [`BagGenerator::new`], for a caller that reads the rows and counts of a bag but not its
    /// weights. `inputs.classes` is then not required for class weights that apply after the draw.
    pub fn without_weights(model: &Model, inputs: RowInputs<'a>) -> Result<Self> {
        Self::with_weighting(model, inputs, |run| match &run.weighting {
            Weighting::Version2(class_weight) if !class_weight.affects_draws(run.sampling) => {
                Weighting::Version2(ClassWeight::Uniform)
            }
            weighting => weighting.clone(),
        })
    }

    fn with_weighting(
        model: &Model,
        inputs: RowInputs<'a>,
        get_weighting: impl Fn(&TrainingRun) -> Weighting,
    ) -> Result<Self> {
        ensure!(
            !model.runs().is_empty(),
            Model,
            "this forest does not record its sampling parameters and seeds, so its bags are unknown"
        );
        let (mut samplers, mut trees) = (Vec::new(), memory::with_capacity(model.trees().len())?);
        let mut previous_settings = None;
        for run in model.runs() {
            let settings = Some((run.sampling, &run.weighting, run.row_count));
            if settings != previous_settings {
                let weighting = get_weighting(run);
                let sampler = RowSampler::new(run.sampling, &weighting, run.row_count, inputs)?;
                memory::push(&mut samplers, sampler)?;
                previous_settings = settings;
            }
            trees.extend(run.iter_tree_seeds().map(|seed| (samplers.len() - 1, seed)));
        }
        Ok(Self { samplers, trees })
    }

    /// Fills `bag` with the rows of `tree`, and returns the sampler that drew them.
    pub fn draw_bag(
        &self,
        tree: usize,
        bag: &mut Bag,
        job: &JobContext,
    ) -> Result<&RowSampler<'a>> {
        let (sampler_index, seed) = self.trees[tree];
        let sampler = &self.samplers[sampler_index];
        sampler.draw_bag(seed, bag, job)?;
        Ok(sampler)
    }
}

/// A bit matrix of trees x rows, in which a bit is set if the row is out of bag for the tree.
#[derive(Debug)]
pub struct OobMask {
    words_per_tree: usize,
    bits: Vec<u64>,
}

impl OobMask {
    /// Returns an error if `data` is not the model's training set, or if its trees use all rows.
    pub fn new(model: &Model, data: &Dataset, job: &JobContext) -> Result<Self> {
        let runs = model.runs();
        ensure!(
            runs.iter()
                .all(|run| run.fingerprint == runs[0].fingerprint),
            Model,
            "this forest's trees were trained on different data, so it has no out-of-bag rows"
        );
        ensure!(
            runs.iter().all(|run| run.sampling != Sampling::All),
            Parameter,
            "Out of bag estimation only available if bootstrap=True"
        );
        ensure!(
            runs.is_empty() || model.is_trained_on(data, job)?,
            Data,
            "out-of-bag results need the X, y, sample_weight and groups that the forest was \
             trained on, in the same order, and these differ"
        );
        let generator = BagGenerator::without_weights(model, data.into())?;
        let words_per_tree = data.row_count().div_ceil(64);
        let mut bits = memory::allocate_matrix::<u64>(model.trees().len(), words_per_tree)?;
        job.for_each(
            bits.chunks_mut(words_per_tree).enumerate(),
            || Ok(Bag::default()),
            |bag, (tree, words)| {
                let sampler = generator.draw_bag(tree, bag, job)?;
                words.fill(u64::MAX);
                sampler.for_each_in_bag_row(bag, |row| words[row / 64] &= !(1 << (row % 64)))
            },
        )?;
        Ok(Self {
            words_per_tree,
            bits,
        })
    }

    /// Returns whether `row` is out of bag for `tree`.
    #[inline]
    pub fn contains(&self, tree: usize, row: usize) -> bool {
        self.bits[tree * self.words_per_tree + row / 64] >> (row % 64) & 1 == 1
    }

    /// Appends to `offsets` each of `rows` that is out of bag for `tree`, minus `rows.start`.
    pub fn collect_rows(&self, tree: usize, rows: Range<usize>, offsets: &mut Vec<u32>) {
        let words = &self.bits[tree * self.words_per_tree..];
        for first_row in (rows.start / 64 * 64..rows.end).step_by(64) {
            let mut word = words[first_row / 64];
            while word != 0 {
                let row = first_row + word.trailing_zeros() as usize;
                word &= word - 1;
                if rows.contains(&row) {
                    offsets.push((row - rows.start) as u32);
                }
            }
        }
    }

    /// Writes the out-of-bag prediction of each row in `traverser`, or NaN if it is in every bag.
    pub(crate) fn predict_block(
        &self,
        model: &Model,
        traverser: &mut BatchTraverser,
        out: &mut [f64],
    ) -> Result<()> {
        let rows = traverser.rows();
        let mut tree_counts = memory::allocate_zeroed::<u32>(rows.len())?;
        out.fill(0.0);
        traverser.traverse_selected(
            0..model.trees().len(),
            |tree, offsets| self.collect_rows(tree, rows.clone(), offsets),
            |leaves| {
                leaves.add_to(out);
                leaves
                    .iter_nodes()
                    .for_each(|(row, _)| tree_counts[row] += 1);
            },
        );
        model.transform_sums(out, &tree_counts)
    }
}

impl Model {
    /// Returns whether every tree records exactly the rows, targets, weights and groups of `data`.
    #[doc(hidden)]
    pub fn is_trained_on(&self, data: &Dataset, job: &JobContext) -> Result<bool> {
        let expected = (data.row_count(), data.compute_fingerprint(job)?);
        let runs = self.runs();
        Ok(!runs.is_empty()
            && runs
                .iter()
                .all(|run| (run.row_count, run.fingerprint) == expected))
    }

    /// Returns whether some tree was trained on the rows and targets of `data`, in any order and
    /// with any weights and groups.
    #[doc(hidden)]
    pub fn is_any_tree_trained_on(&self, data: &Dataset, job: &JobContext) -> Result<bool> {
        let mut runs = (self.runs().iter())
            .filter(|run| run.row_count == data.row_count() && run.unordered_fingerprint != 0)
            .peekable();
        if runs.peek().is_none() {
            return Ok(false);
        }
        let expected = data.compute_unordered_fingerprint(job)?;
        Ok(runs.any(|run| run.unordered_fingerprint == expected))
    }

    /// Like [`Model::predict`] for the training rows, but each row uses only the trees for which it
    /// is out of bag. The prediction is NaN for a row that is in every bag.
    pub fn predict_out_of_bag(&self, data: &Dataset, runner: &Runner) -> Result<Vec<f64>> {
        let mask = runner.run(|job| OobMask::new(self, data, job))?;
        let width = self.task().width();
        let mut out = memory::allocate_matrix(data.row_count(), width)?;
        self.fill_blocks(
            BlockJob::new(data.features().table(), width),
            &mut out,
            runner,
            |traverser, out| mask.predict_block(self, traverser, out),
        )?;
        Ok(out)
    }
}
