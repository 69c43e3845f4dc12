//! The training table of an unsupervised forest.

use crate::data::Features;
use crate::error::ensure;
use crate::rng::{Rng, derive_seed};
use crate::{Result, Runner, limits, memory};

/// Returns each column of `features`, followed by an independently shuffled copy of its values.
///
/// The synthetic rows have the same marginal distributions but independent columns. A forest that
/// separates them from the real rows therefore learns the dependence between the columns.
pub fn append_shuffled_copy(
    features: Features,
    seed: u64,
    runner: &Runner,
) -> Result<Vec<Vec<f64>>> {
    let (row_count, column_count) = (features.row_count(), features.column_count());
    ensure!(
        features.as_sparse().is_none(),
        Data,
        "X is a sparse table, whose columns cannot be shuffled; pass a dense one"
    );
    limits::check_count("rows", row_count, limits::MAX_ROWS / 2)?;
    memory::check_available(
        format_args!("a shuffled copy of {row_count} rows and {column_count} columns"),
        (2 * size_of::<f64>() * row_count).saturating_mul(column_count),
    )?;
    runner.run(|job| {
        job.map(column_count, |column| {
            let mut values = memory::allocate_zeroed(2 * row_count)?;
            let (real, synthetic) = values.split_at_mut(row_count);
            features.read_column(column, 0..row_count, real);
            synthetic.copy_from_slice(real);
            // `seed` is inverted so that no column shares a random stream with a tree.
            Rng::new(derive_seed(!seed, column as u64)).shuffle_prefix(synthetic, row_count);
            Ok(values)
        })
    })
}
