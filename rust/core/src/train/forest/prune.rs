//! Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984), and the pass that
//! rebuilds a grown tree with its final leaves.
//!
//! ```text
//! effective alpha of a subtree = impurity that its splits remove / number of its splits
//! ```

use std::collections::BinaryHeap;

use crate::model::{LeafStats, Node, NodeStats, Prediction, Task, Tree, TreeBuilder, TreeExtras};
use crate::train::leaf::convert_to_votes;
use crate::train::plan::Plan;
use crate::{Result, memory};

/// Splits that are pruned together once `ccp_alpha` reaches their effective alpha.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PruningStep {
    /// The alpha is not negative, so its bits sort like it.
    alpha_bits: u64,
    split_count: u32,
}

impl PruningStep {
    fn alpha(self) -> f64 {
        f64::from_bits(self.alpha_bits)
    }

    fn impurity_increase(self) -> f64 {
        self.alpha() * f64::from(self.split_count)
    }
}

/// Returns each node's effective alpha, and the tree's pruning steps by ascending alpha.
fn compute_effective_alphas(
    tree: &Tree,
    stats: &NodeStats,
) -> Result<(Vec<f64>, Vec<PruningStep>)> {
    let mut alphas = memory::allocate_zeroed(tree.node_count())?;
    // The steps of each subtree whose parent has not been visited.
    let mut stack: Vec<BinaryHeap<PruningStep>> = Vec::new();
    for (index, node) in tree.nodes().enumerate().rev() {
        let mut steps = BinaryHeap::new();
        if let Node::Inner { .. } = node {
            for mut child_steps in stack.drain(stack.len() - 2..) {
                steps.append(&mut child_steps);
            }
            let (mut increase, mut split_count) = (stats.gains[index] / stats.weights[0], 1);
            // A descendant's step with a higher alpha than this node's is merged into this node's.
            while let Some(&step) = steps.peek()
                && step.alpha() > increase / f64::from(split_count)
            {
                increase += step.impurity_increase();
                split_count += step.split_count;
                steps.pop();
            }
            alphas[index] = increase / f64::from(split_count);
            steps.push(PruningStep {
                alpha_bits: alphas[index].to_bits(),
                split_count,
            });
        }
        memory::push(&mut stack, steps)?;
    }
    Ok((alphas, stack.pop().unwrap_or_default().into_sorted_vec()))
}

/// Returns the values of `ccp_alpha` at which `tree` is pruned further, ascending from zero, and
/// the total leaf impurity at each.
pub fn compute_pruning_path(tree: &Tree, output_count: usize) -> Result<(Vec<f64>, Vec<f64>)> {
    let stats = tree.compute_node_stats(output_count)?;
    let (_, steps) = compute_effective_alphas(tree, &stats)?;
    let leaves = (0..tree.leaf_count()).map(|leaf| tree.get_leaf_stats(leaf));
    let mut impurity = leaves
        .map(|leaf| leaf.impurity * (leaf.weight / stats.weights[0]))
        .sum();
    let (mut alphas, mut impurities) = (vec![0.0], vec![impurity]);
    for step in steps {
        impurity += step.impurity_increase();
        memory::push(&mut alphas, step.alpha())?;
        memory::push(&mut impurities, impurity)?;
    }
    Ok((alphas, impurities))
}

/// Applies `ccp_alpha` and `hard_voting` to `tree`, in one pass.
pub fn postprocess_tree(tree: Tree, plan: &Plan, builder: &mut TreeBuilder) -> Result<Tree> {
    let (ccp_alpha, hard_voting) = (plan.params.ccp_alpha, plan.params.hard_voting);
    if ccp_alpha == 0.0 && !hard_voting {
        return Ok(tree);
    }
    let (stats, width) = (
        tree.compute_node_stats(plan.task.output_count())?,
        tree.width(),
    );
    let (mut alphas, mut values) = (Vec::new(), Vec::new());
    if ccp_alpha > 0.0 {
        alphas = compute_effective_alphas(&tree, &stats)?.0;
        values = tree.compute_node_values(&stats.weights)?;
    }
    let old_extras = tree.extras();
    let mut extras = TreeExtras {
        level_orders: old_extras.level_orders.clone(),
        // Votes do not determine the impurities of inner nodes, but do determine their values.
        inner_impurities: (hard_voting || old_extras.inner_impurities.is_some()).then(Vec::new),
        inner_values: (!hard_voting && old_extras.inner_values.is_some()).then(Vec::new),
    };
    let (mut prediction, mut leaf_writer) =
        (memory::allocate_zeroed(width)?, LeafWriter::default());
    let mut stack = vec![0];
    while let Some(index) = stack.pop() {
        let value_range = index * width..(index + 1) * width;
        match tree.get_node(index) {
            Node::Inner { split, right } if ccp_alpha == 0.0 || alphas[index] > ccp_alpha => {
                builder.add_split(split)?;
                memory::extend(&mut stack, &[right, index + 1])?;
                if let Some(inner_impurities) = &mut extras.inner_impurities {
                    memory::push(inner_impurities, stats.impurities[index])?;
                }
                if let Some(inner_values) = &mut extras.inner_values {
                    memory::extend(inner_values, &values[value_range])?;
                }
                continue;
            }
            Node::Inner { .. } => prediction.copy_from_slice(&values[value_range]),
            Node::Leaf(leaf) => {
                prediction.fill(0.0);
                leaf.add_to(&mut prediction);
            }
        }
        if let (Task::Classification { classes }, true) = (&plan.task, hard_voting) {
            convert_to_votes(classes, &mut prediction);
        }
        let leaf_stats = LeafStats {
            row_count: stats.row_counts[index] as u32,
            weight: stats.weights[index],
            impurity: stats.impurities[index],
        };
        leaf_writer.write_leaf(builder, &plan.task, &prediction, leaf_stats)?;
    }
    builder.build(tree.criterion(), extras)
}

/// Buffers for converting a dense prediction to a leaf.
#[derive(Default)]
struct LeafWriter {
    classes: Vec<u32>,
    probabilities: Vec<f64>,
}

impl LeafWriter {
    fn write_leaf(
        &mut self,
        builder: &mut TreeBuilder,
        task: &Task,
        prediction: &[f64],
        stats: LeafStats,
    ) -> Result<()> {
        if !task.is_classification() {
            return builder.add_leaf(Prediction::Values(prediction), stats);
        }
        self.classes.clear();
        self.probabilities.clear();
        for (class, &probability) in (0..).zip(prediction) {
            if probability > 0.0 {
                memory::push(&mut self.classes, class)?;
                memory::push(&mut self.probabilities, probability.min(1.0))?;
            }
        }
        builder.add_leaf(
            Prediction::Probabilities(&self.classes, &self.probabilities),
            stats,
        )
    }
}
