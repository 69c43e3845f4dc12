//! The priority queue of best-first growth, which `max_leaf_nodes` selects.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::open_node::{OpenNode, SplitRecord};
use crate::{Error, Result, memory};

pub struct SplitQueue {
    splits: Vec<(OpenNode, SplitRecord)>,
    /// `(bits of the gain, index in splits)`. The bits of non-negative floats sort like the floats,
    /// and ties go to the earliest split.
    heap: BinaryHeap<(u64, Reverse<usize>)>,
    remaining_split_count: usize,
}

impl SplitQueue {
    pub fn new(max_leaf_nodes: usize) -> Self {
        Self {
            splits: Vec::new(),
            heap: BinaryHeap::new(),
            remaining_split_count: max_leaf_nodes - 1,
        }
    }

    pub fn push(&mut self, node: OpenNode, mut split: SplitRecord) -> Result<()> {
        let bytes = 2 * size_of_val(self.heap.as_slice());
        self.heap
            .try_reserve(1)
            .map_err(|_| Error::OutOfMemory { bytes })?;
        self.heap
            .push((split.gain.to_bits(), Reverse(self.splits.len())));
        // Other nodes are searched before the children, which invalidates what they would inherit.
        split.child_states = Default::default();
        memory::push(&mut self.splits, (node, split))
    }

    /// Removes the split with the highest gain. Returns `None` once the tree has all its leaves.
    pub fn pop(&mut self) -> Option<(OpenNode, SplitRecord)> {
        self.remaining_split_count = self.remaining_split_count.checked_sub(1)?;
        let (_, Reverse(index)) = self.heap.pop()?;
        Some(self.splits[index])
    }
}
