//! Impurity importance, debiased with out-of-bag rows (Zhou and Hooker, 2021).
//!
//! A split's usual gain is `d² / (1 / w_left + 1 / w_right)`, where `d` is the difference between
//! its children's mean targets and `w` their in-bag weights. The split was selected for a large
//! `d`, so the gain is positive even for noise. Here `d²` is replaced by `d_in_bag * d_out_of_bag`,
//! whose expectation is zero for noise.

use std::ops::Range;

use crate::data::{Dataset, Targets};
use crate::inspect::out_of_bag::{OobData, OobPass};
use crate::inspect::reduce::{add_elementwise, fold_in_order};
use crate::metrics::Loss;
use crate::model::{Model, Node, Tree};
use crate::threads::JobContext;
use crate::traverse::BatchTraverser;
use crate::{Result, Runner, memory};

/// The approximate size of a batch of trees, in rows times trees. It bounds the memory.
const MAX_BATCH_SIZE: usize = 1 << 25;
/// Terminates a linked list.
const END_OF_LIST: u32 = u32::MAX;

/// A sum over the rows at index [`IN_BAG`], and one over those at [`OUT_OF_BAG`].
type SumPair = [f64; 2];
const IN_BAG: usize = 0;
const OUT_OF_BAG: usize = 1;

/// For each column, the fraction of the target's Gini impurity or variance that a tree's splits on
/// it remove, averaged over the trees. Progress is counted in trees.
pub fn compute_unbiased_importance(
    model: &Model,
    data: &Dataset,
    runner: &Runner,
) -> Result<Vec<f64>> {
    let loss = Loss::from_training_objective(model, data)?;
    let mut importances = memory::allocate_zeroed::<f64>(model.schema().column_count())?;
    let tree_count = model.trees().len();
    runner.run(|job| {
        OobData::new(data).run_pass(model, job, |pass| {
            let scaler = TargetScaler::new(data, &loss, model.task().width())?;
            let trees_per_batch = (MAX_BATCH_SIZE / data.row_count()).max(job.thread_count());
            for start in (0..tree_count).step_by(trees_per_batch) {
                let batch = start..tree_count.min(start + trees_per_batch);
                let blocks = find_oob_leaves(pass, batch.clone(), job)?;
                let run_task = |workspace: &mut GainWorkspace, offset: usize| {
                    let row_leaves = blocks.iter().flat_map(|block| block.get_tree(offset));
                    let tree = &model.trees()[start + offset];
                    job.add_progress(1);
                    workspace.compute_column_gains(tree, row_leaves, &loss, &scaler)
                };
                let create_workspace = || Ok(GainWorkspace::default());
                fold_in_order(job, batch.len(), create_workspace, run_task, |gains| {
                    for (column, gain) in gains {
                        importances[column] += gain;
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })
    })?;
    for importance in &mut importances {
        *importance /= tree_count as f64;
    }
    Ok(importances)
}

/// Maps predictions and targets to `(value - origin) * factor`, so that the targets' variances sum
/// to 1.
struct TargetScaler {
    origins: Vec<f64>,
    factors: Vec<f64>,
}

impl TargetScaler {
    fn new(data: &Dataset, loss: &Loss, width: usize) -> Result<Self> {
        let mut origins = memory::allocate_zeroed::<f64>(width)?;
        let factors = match data.targets() {
            Targets::Numbers {
                values,
                output_count,
            } => {
                origins.copy_from_slice(&values[..output_count]);
                let divisor = (output_count as f64).sqrt();
                memory::collect(loss.output_factors.iter().map(|factor| factor / divisor))?
            }
            _ => {
                let impurity = loss.compute_gini_impurity()?.max(f64::EPSILON);
                memory::allocate_filled(width, impurity.sqrt().recip())?
            }
        };
        Ok(Self { origins, factors })
    }
}

/// The leaves of one block's out-of-bag rows, for a batch of trees.
struct BlockLeaves {
    /// `[row, node index]` pairs, grouped by tree.
    row_leaves: Vec<[u32; 2]>,
    tree_offsets: Vec<usize>,
}

impl BlockLeaves {
    /// The pairs of the tree at `offset` within the batch.
    fn get_tree(&self, offset: usize) -> &[[u32; 2]] {
        &self.row_leaves[self.tree_offsets[offset]..self.tree_offsets[offset + 1]]
    }
}

fn find_oob_leaves(
    pass: OobPass,
    trees: Range<usize>,
    job: &JobContext,
) -> Result<Vec<BlockLeaves>> {
    let process_block = |traverser: &mut BatchTraverser| {
        let rows = traverser.rows();
        let mut row_leaves = memory::with_capacity(rows.len() * trees.len())?;
        let mut tree_offsets = memory::with_capacity(trees.len() + 1)?;
        tree_offsets.push(0);
        pass.traverse_trees(traverser, trees.clone(), |leaves| {
            let to_pair = |(offset, node)| [(rows.start + offset) as u32, node as u32];
            row_leaves.extend(leaves.iter_nodes().map(to_pair));
            tree_offsets.push(row_leaves.len());
        });
        row_leaves.shrink_to_fit();
        Ok(BlockLeaves {
            row_leaves,
            tree_offsets,
        })
    };
    let mut blocks = Vec::new();
    pass.fold_blocks(job, process_block, |block| memory::push(&mut blocks, block))?;
    Ok(blocks)
}

/// One thread's buffers, reused across trees.
#[derive(Default)]
struct GainWorkspace {
    /// Each node's first index in `links`.
    list_heads: Vec<u32>,
    /// The out-of-bag rows of each leaf, as linked lists of `[row, next index]`.
    links: Vec<[u32; 2]>,
    /// One frame for each subtree whose parent has not been visited: its weight, followed by its
    /// weighted sum of each target.
    stack: Vec<SumPair>,
    /// Each column's gain; all zero between trees.
    column_gains: Vec<f64>,
}

impl GainWorkspace {
    /// Returns (column, gain per unit of weight) for the columns that `tree` splits on. Nodes are
    /// visited in reverse preorder, so children precede their parent.
    fn compute_column_gains<'a>(
        &mut self,
        tree: &Tree,
        row_leaves: impl Iterator<Item = &'a [u32; 2]>,
        loss: &Loss,
        TargetScaler { origins, factors }: &TargetScaler,
    ) -> Result<Vec<(usize, f64)>> {
        let list_heads = memory::get_scratch(&mut self.list_heads, tree.node_count())?;
        list_heads.fill(END_OF_LIST);
        self.links.clear();
        for &[row, node] in row_leaves {
            let next = std::mem::replace(&mut list_heads[node as usize], self.links.len() as u32);
            memory::push(&mut self.links, [row, next])?;
        }
        let frame_len = tree.width() + 1;
        let stack = memory::get_scratch(&mut self.stack, (tree.depth() + 1) * frame_len)?;
        let gains = memory::get_scratch(&mut self.column_gains, tree.column_count())?;
        let (mut split_columns, mut top, mut leaf_index) = (Vec::new(), 0, tree.leaf_count());
        for (node, &head) in tree.nodes().zip(&*list_heads).rev() {
            match node {
                Node::Leaf(prediction) => {
                    let frame = &mut stack[top..top + frame_len];
                    let mut add_value = |part: usize, weight: f64, index: usize, value: f64| {
                        frame[index + 1][part] +=
                            weight * (value - origins[index]) * factors[index];
                    };
                    leaf_index -= 1;
                    let in_bag_weight = tree.get_leaf_stats(leaf_index).weight;
                    prediction.for_each_entry(|index, value| {
                        add_value(IN_BAG, in_bag_weight, index, value);
                    });
                    let (mut oob_weight, mut link) = (0.0, head);
                    while let Some(&[row, next]) = self.links.get(link as usize) {
                        let weight = loss.weights[row as usize];
                        loss.for_each_target(row as usize, |index, value| {
                            add_value(OUT_OF_BAG, weight, index, value);
                        });
                        oob_weight += weight;
                        link = next;
                    }
                    frame[0] = [in_bag_weight, oob_weight];
                    top += frame_len;
                }
                Node::Inner { split, .. } => {
                    top -= frame_len;
                    let frames = &mut stack[top - frame_len..top + frame_len];
                    let (right, left) = frames.split_at_mut(frame_len);
                    if left[0][OUT_OF_BAG] > 0.0 && right[0][OUT_OF_BAG] > 0.0 {
                        if gains[split.column] == 0.0 {
                            memory::push(&mut split_columns, split.column)?;
                        }
                        gains[split.column] += compute_split_gain(left, right);
                    }
                    add_elementwise(right.as_flattened_mut(), left.as_flattened());
                    left.fill([0.0; 2]);
                }
            }
        }
        let root_weight = stack[0][IN_BAG];
        stack[..frame_len].fill([0.0; 2]);
        let take_gain = |column: usize| (column, std::mem::take(&mut gains[column]) / root_weight);
        memory::collect(split_columns.into_iter().map(take_gain))
    }
}

/// The debiased gain of a split, from the stack frames of its children.
#[inline]
fn compute_split_gain(left: &[SumPair], right: &[SumPair]) -> f64 {
    let (left_inverse, right_inverse) = (left[0].map(f64::recip), right[0].map(f64::recip));
    let products = left[1..].iter().zip(&right[1..]).map(|(left, right)| {
        let subtract_means =
            |part: usize| left[part] * left_inverse[part] - right[part] * right_inverse[part];
        subtract_means(IN_BAG) * subtract_means(OUT_OF_BAG)
    });
    products.sum::<f64>() / (left_inverse[IN_BAG] + right_inverse[IN_BAG])
}
