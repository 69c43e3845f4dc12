//! Deduplicates equal small trees while loading.
//!
//! A tree has a fixed overhead of several hundred bytes in memory, but a duplicate tree takes less
//! than one byte in a file.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Node, Tree};
use crate::{Error, Result};

/// In a larger tree, the nodes take more memory than the fixed overhead.
const MAX_INTERNED_NODES: usize = 31;

#[derive(Default)]
pub struct TreeInterner {
    by_hash: HashMap<u64, Arc<Tree>>,
}

impl TreeInterner {
    /// Returns an earlier tree that equals `tree`, or else `tree` itself.
    pub fn intern_tree(&mut self, tree: Tree) -> Result<Arc<Tree>> {
        if tree.node_count() > MAX_INTERNED_NODES {
            return Ok(Arc::new(tree));
        }
        let hash = self.hash_tree(&tree);
        if let Some(earlier) = self.by_hash.get(&hash).filter(|earlier| ***earlier == tree) {
            return Ok(earlier.clone());
        }
        let bytes = 2 * self.by_hash.len() * size_of::<(u64, Arc<Tree>)>();
        (self.by_hash.try_reserve(1)).map_err(|_| Error::OutOfMemory { bytes })?;
        let tree = Arc::new(tree);
        self.by_hash.insert(hash, tree.clone());
        Ok(tree)
    }

    fn hash_tree(&self, tree: &Tree) -> u64 {
        let hasher = &mut self.by_hash.hasher().build_hasher();
        for node in tree.nodes() {
            match node {
                Node::Inner { split, .. } => {
                    (split.column, split.threshold.to_bits(), split.missing_left).hash(hasher);
                }
                Node::Leaf(prediction) => {
                    prediction.for_each_entry(|index, value| (index, value.to_bits()).hash(hasher));
                }
            }
        }
        for stats in (0..tree.leaf_count()).map(|leaf| tree.get_leaf_stats(leaf)) {
            (
                stats.row_count,
                stats.weight.to_bits(),
                stats.impurity.to_bits(),
            )
                .hash(hasher);
        }
        hasher.finish()
    }
}
