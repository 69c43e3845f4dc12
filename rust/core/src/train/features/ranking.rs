//! Ranks all columns of a table, in parallel over columns or over rows.

use super::column_blocks::map_columns;
use super::column_ranker::{ColumnRanker, write_distinct_values};
use super::parallel_ranker::ParallelRanker;
use crate::data::{Features, Kind};
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::{Result, memory};

/// How one column's ranks are stored.
#[derive(Debug, Default)]
pub struct RankEncoding {
    /// The number of distinct values, which is also the rank of a missing value.
    pub distinct_count: u32,
    /// The number of bytes per rank, from 1 to 4.
    pub rank_bytes: u32,
    /// The byte offset of the column in a row of the row-major copy.
    pub row_offset: u32,
}

/// Returns the number of bytes needed for the integers up to `max_rank`.
pub fn count_rank_bytes(max_rank: usize) -> usize {
    max_rank.max(1).ilog2() as usize / 8 + 1
}

impl RankEncoding {
    fn new(distinct_count: u32, has_missing: bool) -> Self {
        let max_rank = distinct_count as usize + usize::from(has_missing) - 1;
        Self {
            distinct_count,
            rank_bytes: count_rank_bytes(max_rank) as u32,
            row_offset: 0,
        }
    }

    /// Writes `ranks` to `out` as little-endian integers of `self.rank_bytes` bytes.
    #[inline(always)]
    fn encode_ranks(&self, ranks: &[u32], out: &mut [u8]) {
        #[inline(always)]
        fn write_truncated<const N: usize>(ranks: &[u32], out: &mut [u8]) {
            for (out, rank) in out.as_chunks_mut::<N>().0.iter_mut().zip(ranks) {
                out.copy_from_slice(&rank.to_le_bytes()[..N]);
            }
        }
        match self.rank_bytes {
            1 => write_truncated::<1>(ranks, out),
            2 => write_truncated::<2>(ranks, out),
            3 => write_truncated::<3>(ranks, out),
            _ => write_truncated::<4>(ranks, out),
        }
    }
}

/// A column's encoding and, if it is an unordered categorical column, the level of each rank.
type RankedColumn = (RankEncoding, Vec<f64>);

/// Writes the ranks of `rows`, or of all rows, to `out`, which is divided equally among the
/// columns.
pub fn rank_columns(
    features: Features,
    rows: Option<&[u32]>,
    out: &mut [u8],
    job: &JobContext,
) -> Result<Vec<RankedColumn>> {
    if rows.is_none() && is_tall_table(features, job) {
        rank_row_parallel(features, out, job)
    } else {
        rank_column_parallel(features, rows, out, job)
    }
}

fn is_unordered_category(features: Features, column: usize) -> bool {
    matches!(
        features.schema().get_kind(column),
        Kind::Category { ordered: false, .. }
    )
}

/// Whether all threads should rank one column at a time. That takes a third more CPU time, but
/// uses every thread when there are few columns, and needs no column-length buffer per thread.
fn is_tall_table(features: Features, job: &JobContext) -> bool {
    const MIN_ROWS_PER_THREAD_COLUMN: usize = 1 << 17;
    let columns_per_thread = features.column_count().div_ceil(job.thread_count());
    features.row_count() >= columns_per_thread.min(32) * MIN_ROWS_PER_THREAD_COLUMN
}

/// Assigns different columns to each thread.
fn rank_column_parallel(
    features: Features,
    rows: Option<&[u32]>,
    out: &mut [u8],
    job: &JobContext,
) -> Result<Vec<RankedColumn>> {
    let rank_column = |ranker: &mut ColumnRanker, column, values: &[f64], out: &mut [u8]| {
        dispatch!(job.simd_level(), simd => {
            let (ranks, distinct_count) = ranker.rank_values(simd, values)?;
            let encoding = RankEncoding::new(distinct_count, ranks.contains(&distinct_count));
            encoding.encode_ranks(ranks, out);
            let mut levels = Vec::new();
            if is_unordered_category(features, column) {
                levels = memory::allocate_zeroed(distinct_count as usize)?;
                write_distinct_values(values, ranks, &mut levels);
            }
            Ok((encoding, levels))
        })
    };
    map_columns(features, rows, out, job, rank_column)
}

/// Uses all threads for each column in turn.
fn rank_row_parallel(
    features: Features,
    out: &mut [u8],
    job: &JobContext,
) -> Result<Vec<RankedColumn>> {
    let mut ranker = ParallelRanker::new(features.row_count())?;
    let rank_column = |(column, out)| {
        let (distinct_count, has_missing) = ranker.rank_column(features, column, job)?;
        let encoding = RankEncoding::new(distinct_count, has_missing);
        ranker.write_ranks(out, encoding.rank_bytes as usize, job, |ranks, out| {
            encoding.encode_ranks(ranks, out)
        })?;
        let levels =
            is_unordered_category(features, column).then(|| ranker.collect_distinct_values());
        Ok((encoding, levels.transpose()?.unwrap_or_default()))
    };
    out.chunks_mut(out.len() / features.column_count())
        .enumerate()
        .map(rank_column)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Runner;
    use crate::data::{Schema, Table};
    use crate::rng::Rng;

    const ROW_COUNT: usize = 40_000;

    #[test]
    fn row_parallel_and_column_parallel_ranks_match_sorting() {
        // Each maps a row index and a uniform random number to a value.
        let generators: [fn(usize, f64) -> f64; 8] = [
            |_, uniform| uniform - 0.5,
            |_, uniform| 1e9 + (uniform * 3e4).floor() / 1024.0,
            |_, uniform| (uniform * 256.0).floor(),
            |row, uniform| match row == ROW_COUNT - 1 {
                true => f64::NAN,
                false => (uniform * 256.0).floor(),
            },
            |_, uniform| match uniform < 0.9 {
                true => 0.0f64.copysign(uniform - 0.5),
                false => (uniform - 0.95).powi(-9),
            },
            |row, _| row as f64 / 3.0,
            |row, uniform| if row < 20_000 { f64::NAN } else { uniform },
            |_, _| f64::NAN,
        ];
        let (mut rng, schema) = (Rng::new(0), Schema::new_numeric(1).unwrap());
        for generate_value in generators {
            let values: Vec<_> = (0..ROW_COUNT)
                .map(|row| generate_value(row, rng.next_f64()))
                .collect();
            let mut distinct = values.clone();
            distinct.retain(|value| !value.is_nan());
            distinct.sort_by(f64::total_cmp);
            distinct.dedup();
            let table = Table::from_rows(&values, 1).unwrap();
            let features = Features::new(&table, &schema).unwrap();
            for is_row_parallel in [false, true] {
                let mut out = vec![0; 4 * ROW_COUNT];
                let columns = Runner::new(3).run(|job| match is_row_parallel {
                    true => rank_row_parallel(features, &mut out, job),
                    false => rank_column_parallel(features, None, &mut out, job),
                });
                let encoding = &columns.unwrap()[0].0;
                assert_eq!(encoding.distinct_count as usize, distinct.len());
                for (value, bytes) in values.iter().zip(out.chunks(encoding.rank_bytes as usize)) {
                    let actual = bytes
                        .iter()
                        .rfold(0, |rank, &byte| rank << 8 | usize::from(byte));
                    let expected =
                        distinct.partition_point(|other| other < value || value.is_nan());
                    assert_eq!(actual, expected);
                }
            }
        }
    }
}
