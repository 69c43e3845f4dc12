//! Complete-linkage clustering of correlated columns.

use std::collections::BTreeMap;

use super::association::find_associated_pairs;
use crate::data::{Features, Table};
use crate::error::ensure;
use crate::model::Model;
use crate::{Result, Runner, memory};

/// Returns each column's set index, for
/// [`PermutationImportance::column_sets`](crate::inspect::PermutationImportance::column_sets). Sets
/// are numbered in the order of their first columns.
///
/// Every two columns of a set have an association of at least `min_correlation`: rank correlation,
/// correlation ratio or Cramér's V, depending on their kinds. A column that `model` never splits
/// on forms its own set.
pub fn find_correlated_sets(
    model: &Model,
    table: &Table,
    min_correlation: f64,
    runner: &Runner,
) -> Result<Vec<u32>> {
    ensure!(
        min_correlation > 0.0 && min_correlation < 1.0,
        Parameter,
        "min_correlation must be between 0 and 1, got {min_correlation}"
    );
    let features = Features::new(table, model.schema())?;
    let used_columns = model.find_used_columns()?;
    let representatives = runner.run(|job| {
        let mut pairs = find_associated_pairs(features, &used_columns, min_correlation, job)?;
        pairs.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let mut clusters = Clusters::new(used_columns.len())?;
        for (_, pair) in pairs {
            job.check_interrupt()?;
            clusters.add_pair(pair)?;
        }
        Ok(clusters.representatives)
    })?;
    let mut column_sets = memory::with_capacity(features.column_count())?;
    let mut set_count = 0;
    for column in 0..features.column_count() {
        let first_column = match used_columns.binary_search(&column) {
            Ok(index) => used_columns[representatives[index] as usize],
            Err(_) => column,
        };
        if first_column == column {
            column_sets.push(set_count);
            set_count += 1;
        } else {
            column_sets.push(column_sets[first_column]);
        }
    }
    Ok(column_sets)
}

/// Pairs are added by decreasing association, and two clusters merge once every pair between them
/// has been added. A cluster is identified by its *representative*, the member with the lowest
/// index.
struct Clusters {
    /// Each member's representative.
    representatives: Vec<u32>,
    members: Vec<Vec<u32>>,
    /// For each cluster, the number of added pairs between it and each other cluster.
    pair_counts: Vec<BTreeMap<u32, usize>>,
}

impl Clusters {
    fn new(member_count: usize) -> Result<Self> {
        Ok(Self {
            representatives: memory::collect(0..member_count as u32)?,
            members: memory::collect((0..member_count as u32).map(|member| vec![member]))?,
            pair_counts: memory::allocate_filled(member_count, BTreeMap::new())?,
        })
    }

    /// Adds `increment` to the pair count between two clusters, and returns the new count.
    fn increase_pair_count(&mut self, [first, second]: [u32; 2], increment: usize) -> usize {
        *self.pair_counts[second as usize].entry(first).or_default() += increment;
        let count = self.pair_counts[first as usize].entry(second).or_default();
        *count += increment;
        *count
    }

    fn add_pair(&mut self, pair: [u32; 2]) -> Result<()> {
        let mut clusters = pair.map(|member| self.representatives[member as usize]);
        clusters.sort_unstable();
        let sizes = clusters.map(|cluster| self.members[cluster as usize].len());
        if self.increase_pair_count(clusters, 1) < sizes[0] * sizes[1] {
            return Ok(());
        }
        let [target, source] = clusters;
        for (other, count) in std::mem::take(&mut self.pair_counts[source as usize]) {
            self.pair_counts[other as usize].remove(&source);
            if other != target {
                self.increase_pair_count([target, other], count);
            }
        }
        let members = std::mem::take(&mut self.members[source as usize]);
        for &member in &members {
            self.representatives[member as usize] = target;
        }
        memory::extend(&mut self.members[target as usize], &members)
    }
}
