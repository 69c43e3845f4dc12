//! The product of the proximity matrix and a vector, in linear time for any leaf size.
//!
//! ```text
//! product[i] = mean over trees of (sum of vector[j] over the rows j in the leaf of row i)
//! ```

use super::index::Proximity;
use super::options::ProximityKind;
use crate::error::ensure;
use crate::threads::JobContext;
use crate::{Result, Runner, memory};

/// The trees are summed in this many parts, so that the result does not depend on the thread count.
const PART_COUNT: usize = 16;
/// Below this many entries times trees, waking the threads costs more than it saves.
const MIN_PARALLEL_SIZE: usize = 1 << 16;

impl Proximity {
    /// Multiplies the proximity matrix by `vector`, which has one value per row. The kind must be
    /// [`ProximityKind::All`].
    pub fn multiply_vector(&self, vector: &[f64], runner: &Runner) -> Result<Vec<f64>> {
        ensure!(
            self.kind == ProximityKind::All,
            Parameter,
            "multiplication by a vector needs the proximity kind All, got {:?}",
            self.kind
        );
        let (len, row_count) = (vector.len(), self.row_count());
        ensure!(
            len == row_count,
            Parameter,
            "vector has length {len}; expected one value for each of {row_count} rows"
        );
        let compute_product = |job: &JobContext| self.compute_product(vector, job);
        match self.leaf_codes.len() < MIN_PARALLEL_SIZE {
            true => runner.run_on_current_thread(compute_product),
            false => runner.run(compute_product),
        }
    }

    fn compute_product(&self, vector: &[f64], job: &JobContext) -> Result<Vec<f64>> {
        let entry_sums = self.entry_rows.iter().map(|rows| sum_indexed(vector, rows));
        let entry_sums = memory::collect(entry_sums)?;
        let parts = job.map(PART_COUNT.min(self.tree_count()), |part| {
            let mut sums = memory::allocate_zeroed::<f64>(self.entry_count())?;
            for members in self.members[part..].iter().step_by(PART_COUNT) {
                job.check_interrupt()?;
                for entries in members.entries.iter() {
                    let leaf_sum = sum_indexed(&entry_sums, entries);
                    for &entry in entries {
                        sums[entry as usize] += leaf_sum;
                    }
                }
            }
            Ok(sums)
        })?;
        self.expand_to_rows(|entry| {
            let sum: f64 = parts.iter().map(|sums| sums[entry as usize]).sum();
            sum / self.tree_count() as f64
        })
    }
}

#[inline(always)]
fn sum_indexed(values: &[f64], indices: &[u32]) -> f64 {
    indices.iter().map(|&index| values[index as usize]).sum()
}
