//! Pairwise association between numeric and categorical columns.
//!
//! A numeric column is encoded as one *term*, its ranks, and a categorical column as one indicator
//! term per level. For two columns with terms `a` and `b`,
//!
//! ```text
//! sum over (a, b) of covariance(a, b)² * scale(a) * scale(b)
//! ```
//!
//! is the square of Spearman's correlation, of the correlation ratio, or of Pearson's phi, from
//! which Cramér's V follows.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::data::{Features, Kind};
use crate::threads::JobContext;
use crate::{Result, limits, memory};

/// The limit on the number of terms, since the time is quadratic in it.
const MAX_TERMS: usize = 200_000;

/// (index, value) pairs. Omitted indices have the value zero.
type SparseVector = Vec<(u32, f64)>;

struct Term {
    /// Indexed by row.
    values: SparseVector,
    mean: f64,
    /// The reciprocal of the variance of ranks, or of the frequency of a level.
    scale: f64,
}

/// Returns (squared association, pair) for each pair of `columns` whose association is at least
/// `min_association`, on a scale from 0 to 1. A pair holds indices into `columns`, which must be
/// ascending.
pub fn find_associated_pairs(
    features: Features,
    columns: &[usize],
    min_association: f64,
    job: &JobContext,
) -> Result<Vec<(f64, [u32; 2])>> {
    let (terms, term_ranges) = encode_columns(features, columns, job)?;
    let mut terms_by_row = memory::allocate_filled(features.row_count(), SparseVector::new())?;
    for (index, term) in terms.iter().enumerate() {
        for &(row, value) in &term.values {
            memory::push(&mut terms_by_row[row as usize], (index as u32, value))?;
        }
    }

    let row_count = features.row_count() as f64;
    let allocate_buffers = || {
        Ok([
            memory::allocate_zeroed::<f64>(terms.len())?,
            memory::allocate_zeroed(terms.len())?,
        ])
    };
    // Compares one column with all preceding columns. Both buffers have an element per term.
    let compare_column = |[products, squares]: &mut [Vec<f64>; 2], index: usize| {
        let range = term_ranges[index].clone();
        let preceding_count = range.start;
        squares[..preceding_count].fill(0.0);
        for term in &terms[range.clone()] {
            job.check_interrupt()?;
            for &(row, value) in &term.values {
                let preceding_terms = terms_by_row[row as usize]
                    .iter()
                    .take_while(|(other, _)| (*other as usize) < preceding_count);
                for &(other, other_value) in preceding_terms {
                    products[other as usize] += value * other_value;
                }
            }
            let sums = products[..preceding_count].iter_mut().zip(&mut *squares);
            for ((product, square), other) in sums.zip(&terms) {
                let covariance = std::mem::take(product) / row_count - term.mean * other.mean;
                *square += covariance * covariance * term.scale * other.scale;
            }
        }
        let mut pairs = Vec::new();
        for (other, other_range) in term_ranges[..index].iter().enumerate() {
            let sum = squares[other_range.clone()].iter().sum();
            let square = correct_bias(sum, [other_range.len(), range.len()], row_count);
            if square >= min_association * min_association {
                memory::push(&mut pairs, (square, [other as u32, index as u32]))?;
            }
        }
        Ok(pairs)
    };
    let pairs_by_column = job.map_with(columns.len(), allocate_buffers, compare_column)?;
    let mut pairs = memory::with_capacity(pairs_by_column.iter().map(Vec::len).sum())?;
    pairs.extend(pairs_by_column.into_iter().flatten());
    Ok(pairs)
}

/// Rescales `sum_of_squares` so that its expectation for independent columns with `term_counts`
/// terms is 0, and its maximum is 1.
fn correct_bias(sum_of_squares: f64, term_counts: [usize; 2], row_count: f64) -> f64 {
    if term_counts.contains(&0) {
        return 0.0;
    }
    let [first_degrees, second_degrees] = term_counts.map(|count| (count - 1).max(1) as f64);
    let expected = first_degrees * second_degrees / (row_count - 1.0);
    (sum_of_squares - expected) / (first_degrees.min(second_degrees) - expected)
}

/// The terms of all `columns`, and each column's index range among them.
fn encode_columns(
    features: Features,
    columns: &[usize],
    job: &JobContext,
) -> Result<(Vec<Term>, Vec<Range<usize>>)> {
    let (row_count, column_count) = (features.row_count(), columns.len());
    limits::check_count("rows to correlate", row_count, limits::MAX_ROWS)?;
    if features.as_sparse().is_none() {
        // The values are stored twice: by column and by row.
        memory::check_available(
            format_args!("correlating {column_count} columns of {row_count} rows"),
            (2 * size_of::<(u32, f64)>() * column_count).saturating_mul(row_count),
        )?;
    }
    let values = read_columns(features, columns)?;
    let terms_by_column = job.map(column_count, |index| {
        match features.schema().get_kind(columns[index]) {
            Kind::Category { ordered: false, .. } => encode_levels(&values[index], row_count),
            _ => encode_ranks(&values[index], row_count),
        }
    })?;
    drop(values);
    let mut terms = Vec::new();
    let mut term_ranges = memory::with_capacity(column_count)?;
    for column_terms in terms_by_column {
        term_ranges.push(terms.len()..terms.len() + column_terms.len());
        memory::reserve(&mut terms, column_terms.len())?;
        terms.extend(column_terms);
    }
    limits::check_count("columns and levels to correlate", terms.len(), MAX_TERMS)?;
    Ok((terms, term_ranges))
}

fn read_columns(features: Features, columns: &[usize]) -> Result<Vec<SparseVector>> {
    let row_count = features.row_count();
    let mut vectors = memory::allocate_filled(columns.len(), SparseVector::new())?;
    let Some(sparse) = features.as_sparse() else {
        let mut values = memory::allocate_zeroed(row_count)?;
        for (&column, vector) in columns.iter().zip(&mut vectors) {
            features.read_column(column, 0..row_count, &mut values);
            *vector = memory::collect((0..row_count as u32).zip(values.iter().copied()))?;
        }
        return Ok(vectors);
    };
    let mut result = Ok(());
    for row in 0..row_count {
        sparse.for_each_stored(row, |column, value| {
            if let (Ok(index), true) = (columns.binary_search(&column), result.is_ok()) {
                result = memory::push(&mut vectors[index], (row as u32, value));
            }
        });
    }
    result.map(|()| vectors)
}

/// Encodes a numeric column as ranks relative to the rank of zero, so that a sparse column stays
/// sparse. Ties get their mean rank, and missing values the overall mean rank. A constant column
/// has no term.
fn encode_ranks(column: &SparseVector, row_count: usize) -> Result<Vec<Term>> {
    let mut values = memory::copy_slice(column)?;
    values.retain(|&(_, value)| value != 0.0);
    values.sort_unstable_by(|a, b| (a.1.is_nan().cmp(&b.1.is_nan())).then(a.1.total_cmp(&b.1)));
    let zero_count = (row_count - values.len()) as f64;
    let observed_count = values.partition_point(|(_, value)| !value.is_nan());
    let zero_rank = values.partition_point(|&(_, value)| value < 0.0) as f64 + zero_count / 2.0;
    let mean = (observed_count as f64 + zero_count) / 2.0 - zero_rank;
    let (observed, missing) = values.split_at_mut(observed_count);
    missing.iter_mut().for_each(|(_, value)| *value = mean);
    let (mut smaller_count, mut sum_of_squares) = (0.0, zero_count * mean * mean);
    for ties in observed.chunk_by_mut(|a, b| a.1 == b.1) {
        let tie_count = ties.len() as f64;
        let smaller_zeros = if ties[0].1 > 0.0 { zero_count } else { 0.0 };
        let rank = smaller_count + smaller_zeros + tie_count / 2.0 - zero_rank;
        ties.iter_mut().for_each(|(_, value)| *value = rank);
        smaller_count += tie_count;
        sum_of_squares += tie_count * (rank - mean) * (rank - mean);
    }
    let scale = row_count as f64 / sum_of_squares;
    Ok(Vec::from_iter((sum_of_squares > 0.0).then_some(Term {
        values,
        mean,
        scale,
    })))
}

/// Encodes a categorical column as indicators, with missing values as an additional level. A column
/// that is constant, or has more than `row_count / 2` levels like an identifier, has no term.
fn encode_levels(column: &SparseVector, row_count: usize) -> Result<Vec<Term>> {
    let mut indicators = BTreeMap::<i64, SparseVector>::new();
    for &(row, value) in column {
        let level = if value.is_nan() { -1 } else { value as i64 };
        memory::push(indicators.entry(level).or_default(), (row, 1.0))?;
    }
    if indicators.len() == 1 || indicators.len() > row_count / 2 {
        indicators.clear();
    }
    memory::collect(indicators.into_values().map(|values| {
        let mean = values.len() as f64 / row_count as f64;
        Term {
            values,
            mean,
            scale: mean.recip(),
        }
    }))
}
