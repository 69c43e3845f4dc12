//! Greedy selection of representative rows for each class.

use super::index::Proximity;
use crate::error::ensure;
use crate::{Result, Runner, memory};

impl Proximity {
    /// Selects up to `max_count` representative rows of each class, the most typical first.
    ///
    /// Let `d(i)` be 1 minus the proximity of row `i` to its nearest prototype so far. The next
    /// prototype maximizes `d(i) * sum(proximity(i, j) * d(j))` over the rows `j` of its class. A
    /// class gets fewer than `max_count` only if each of its rows has proximity 1 to a prototype.
    pub fn select_prototypes(&self, max_count: usize, runner: &Runner) -> Result<Vec<Vec<u32>>> {
        ensure!(
            max_count > 0,
            Parameter,
            "n_prototypes must be at least 1, got 0"
        );
        let class_rows = self.group_rows_by_class()?;
        let mut prototypes = memory::allocate_filled(class_rows.len(), Vec::new())?;
        let mut distances = memory::allocate_filled(self.row_count(), 1.0)?;
        for _ in 0..max_count {
            // Rows of different classes have proximity 0, so one product covers all classes.
            let densities = self.multiply_vector(&distances, runner)?;
            let score_row = |row: u32| densities[row as usize] * distances[row as usize];
            let mut indicators = memory::allocate_zeroed(self.row_count())?;
            for (rows, class_prototypes) in class_rows.iter().zip(&mut prototypes) {
                let best_row =
                    (rows.iter().copied()).min_by(|&a, &b| score_row(b).total_cmp(&score_row(a)));
                if let Some(row) = best_row.filter(|&row| score_row(row) > 0.0) {
                    memory::push(class_prototypes, row)?;
                    indicators[row as usize] = 1.0;
                }
            }
            if !indicators.contains(&1.0) {
                break;
            }
            let proximities = self.multiply_vector(&indicators, runner)?;
            for (distance, proximity) in distances.iter_mut().zip(proximities) {
                *distance = f64::min(*distance, 1.0 - proximity);
            }
        }
        Ok(prototypes)
    }
}
