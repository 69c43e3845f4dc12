//! The part of the Shapley computation for one tree that does not depend on the rows.

use foldhash::HashMap;

use super::quadrature::compute_quadrature_rule;
use crate::model::{Node, Task, Tree};
use crate::{Result, memory};

/// The edge from a split to one of its children.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub threshold: f64,
    pub missing_left: bool,
    pub is_left: bool,
    /// The split's column, as an index into [`PreparedTree::columns`].
    pub column_index: u32,
    /// The depth of the path's previous edge on this column, or 0 if there is none.
    pub previous_depth: u32,
    /// The index of the first node after the child's subtree.
    pub subtree_end: u32,
    /// The child's fraction of the split's training weight.
    pub cover: f64,
    /// `z`: the product of `cover` over the path's edges on this column.
    pub column_cover: f64,
}

/// One leaf's value for one class or output.
#[derive(Clone, Copy, Debug)]
pub struct LeafValue {
    pub output: u32,
    pub node: u32,
    pub value: f64,
}

/// A tree in the layout that the Shapley kernel reads.
pub struct PreparedTree<'a> {
    pub tree: &'a Tree,
    /// Each node's incoming edge. The root's is a placeholder that every row satisfies.
    pub edges: Vec<Edge>,
    /// The columns that the tree splits on.
    pub columns: Vec<usize>,
    /// The nonzero leaf values, sorted by output and then by node. With many classes, the traversal
    /// for one class therefore visits a small part of the tree.
    pub leaf_values: Vec<LeafValue>,
    /// (output, prediction when no column is known), for the outputs that occur in a leaf.
    pub base_values: Vec<(usize, f64)>,
    /// (point, weight) pairs.
    pub quadrature_rule: Vec<(f64, f64)>,
}

impl<'a> PreparedTree<'a> {
    /// Outputs below `first_output` get a base value but no leaf values.
    pub fn new(tree: &'a Tree, task: &Task, first_output: usize) -> Result<Self> {
        let mut prepared = Self {
            tree,
            edges: memory::allocate_filled(tree.node_count(), Edge::default())?,
            columns: Vec::new(),
            leaf_values: Vec::new(),
            base_values: Vec::new(),
            quadrature_rule: Vec::new(),
        };
        prepared.compute_subtree_fields()?;
        let node_fractions = prepared.compute_path_fields()?;
        let leaf_values = &mut prepared.leaf_values;
        leaf_values.sort_unstable_by_key(|leaf| (leaf.output, leaf.node));
        for leaves in leaf_values.chunk_by_mut(|a, b| a.output == b.output) {
            let weigh_leaf = |leaf: &LeafValue| node_fractions[leaf.node as usize] * leaf.value;
            let mean: f64 = leaves.iter().map(weigh_leaf).sum();
            memory::push(&mut prepared.base_values, (leaves[0].output as usize, mean))?;
            if !task.is_classification() {
                // A constant offset changes no Shapley value, but a large one loses precision.
                leaves.iter_mut().for_each(|leaf| leaf.value -= mean);
            }
        }
        leaf_values.retain(|leaf| leaf.output as usize >= first_output && leaf.value != 0.0);
        Ok(prepared)
    }

    /// Fills `columns`, `leaf_values` and the edge fields that depend on subtrees, bottom-up.
    fn compute_subtree_fields(&mut self) -> Result<()> {
        let mut weights = memory::allocate_zeroed::<f64>(self.edges.len())?;
        let mut column_indices = HashMap::default();
        let mut leaf_index = self.tree.leaf_count();
        for (index, node) in self.tree.nodes().enumerate().rev() {
            let (split, right) = match node {
                Node::Inner { split, right } => (split, right),
                Node::Leaf(prediction) => {
                    leaf_index -= 1;
                    weights[index] = self.tree.get_leaf_stats(leaf_index).weight;
                    let node = index as u32;
                    self.edges[index].subtree_end = node + 1;
                    memory::reserve(&mut self.leaf_values, self.tree.width())?;
                    prediction.for_each_entry(|output, value| {
                        self.leaf_values.push(LeafValue {
                            output: output as u32,
                            node,
                            value,
                        });
                    });
                    continue;
                }
            };
            memory::reserve(&mut self.columns, 1)?;
            let column_index = *column_indices.entry(split.column).or_insert_with(|| {
                self.columns.push(split.column);
                self.columns.len() as u32 - 1
            });
            let weight = weights[index + 1] + weights[right];
            weights[index] = weight;
            self.edges[index].subtree_end = self.edges[right].subtree_end;
            for child in [index + 1, right] {
                self.edges[child] = Edge {
                    threshold: split.threshold,
                    missing_left: split.missing_left,
                    is_left: child != right,
                    column_index,
                    cover: if weight > 0.0 {
                        weights[child] / weight
                    } else {
                        0.5
                    },
                    ..self.edges[child]
                };
            }
        }
        Ok(())
    }

    /// Fills `quadrature_rule` and the edge fields that depend on paths, top-down. Returns each
    /// node's fraction of the total training weight.
    fn compute_path_fields(&mut self) -> Result<Vec<f64>> {
        let edges = &mut self.edges;
        let mut node_fractions = memory::allocate_filled(edges.len(), 1.0)?;
        // The depth of the current path's last edge on each column.
        let mut last_depths = memory::allocate_zeroed::<u32>(self.columns.len())?;
        let mut path = memory::with_capacity(self.tree.depth() + 1)?;
        let (mut distinct_count, mut max_distinct_count) = (0, 0);
        path.push(0);
        edges[0].column_cover = 1.0;
        for index in 1..edges.len() {
            while let Some(node) = path.pop_if(|node| edges[*node].subtree_end as usize <= index) {
                let edge = edges[node];
                last_depths[edge.column_index as usize] = edge.previous_depth;
                distinct_count -= usize::from(edge.previous_depth == 0);
            }
            let (column_index, cover) = (edges[index].column_index as usize, edges[index].cover);
            let previous_depth =
                std::mem::replace(&mut last_depths[column_index], path.len() as u32);
            edges[index].previous_depth = previous_depth;
            edges[index].column_cover = cover * edges[path[previous_depth as usize]].column_cover;
            node_fractions[index] = cover * node_fractions[path[path.len() - 1]];
            distinct_count += usize::from(previous_depth == 0);
            max_distinct_count = max_distinct_count.max(distinct_count);
            path.push(index);
        }
        self.quadrature_rule = compute_quadrature_rule(max_distinct_count)?;
        Ok(node_fractions)
    }
}
