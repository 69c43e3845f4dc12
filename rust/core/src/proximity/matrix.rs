//! The proximity matrix in sparse form: all nonzero values, or each row's `k` nearest neighbors.

use super::index::{BLOCK_SIZE, Proximity, get_leaf_index, get_matrix_row};
use super::neighbor_search::{NeighborSearch, Query};
use super::row_scorer::RowScorer;
use crate::data::Table;
use crate::error::ensure;
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::{Result, Runner, memory};

/// The number of rows that are sampled to estimate the size of the whole matrix.
const SIZE_SAMPLE_COUNT: usize = 64;
/// The size of one stored pair: a column index and a value.
const BYTES_PER_PAIR: usize = size_of::<u32>() + size_of::<f64>();

/// A matrix in compressed sparse row format.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseMatrix {
    /// Row `i` has the range `row_offsets[i]..row_offsets[i + 1]` of `columns` and `values`.
    pub row_offsets: Vec<u64>,
    /// The column indices, ascending within each row.
    pub columns: Vec<u32>,
    /// A positive value for each element of `columns`.
    pub values: Vec<f64>,
}

impl SparseMatrix {
    /// Truncates each row to its element of `lengths`, and appends the final offset.
    fn compact_rows(&mut self, lengths: &[usize]) {
        let mut end = 0;
        for (offset, &length) in self.row_offsets.iter_mut().zip(lengths) {
            let source = std::mem::replace(offset, end as u64) as usize;
            if source != end {
                self.columns.copy_within(source..source + length, end);
                self.values.copy_within(source..source + length, end);
            }
            end += length;
        }
        self.row_offsets.push(end as u64);
        self.columns.truncate(end);
        self.values.truncate(end);
    }
}

impl Proximity {
    /// The proximities among the indexed rows. With `k`, each row has only its `k` nearest other
    /// rows, with ties broken by row index. If [`exact`](crate::proximity::ProximityOptions::exact)
    /// is false, a row in very large leaves may get slightly farther neighbors instead of some of
    /// its nearest. The values are always exact.
    pub fn compute_matrix(&self, k: Option<usize>, runner: &Runner) -> Result<SparseMatrix> {
        let mut queries = memory::with_capacity(self.row_count())?;
        for (entry, rows) in (0..).zip(self.entry_rows.iter()) {
            queries.extend(rows.iter().map(|&row| Query {
                leaf_codes: self.get_leaf_codes(entry),
                sort_position: entry,
                row: row as usize,
                is_indexed: true,
            }));
        }
        runner.run(|job| self.run_queries(&queries, k, job))
    }

    /// [`Proximity::compute_matrix`] for `new_rows` against the indexed rows. New rows are out of
    /// bag for every tree.
    pub fn compute_matrix_for(
        &self,
        new_rows: &Table,
        k: Option<usize>,
        runner: &Runner,
    ) -> Result<SparseMatrix> {
        ensure!(
            self.classes.is_none(),
            Parameter,
            "new rows cannot be compared with an index that was built with classes"
        );
        let leaves = self.model.apply(new_rows, runner)?;
        let entries = memory::collect(0..self.entry_count() as u32)?;
        runner.run(|job| {
            let mut queries = job.map(new_rows.row_count(), |row| {
                let leaf_codes = get_matrix_row(&leaves, self.tree_count(), row);
                let sort_position = entries.partition_point(|&entry| {
                    let codes = self.get_leaf_codes(entry).iter().copied();
                    codes.map(get_leaf_index).lt(leaf_codes.iter().copied())
                });
                Ok(Query {
                    leaf_codes,
                    sort_position: sort_position as u32,
                    row,
                    is_indexed: false,
                })
            })?;
            queries.sort_unstable_by_key(|query| query.sort_position);
            self.run_queries(&queries, k, job)
        })
    }

    /// `queries` should be ordered by sort position, so that consecutive ones read the same leaves.
    fn run_queries(
        &self,
        queries: &[Query],
        k: Option<usize>,
        job: &JobContext,
    ) -> Result<SparseMatrix> {
        ensure!(k != Some(0), Parameter, "k must be at least 1, got 0");
        let k = k.map(|k| k.min(self.row_count()));
        // Each row's capacity, until the search replaces it with the actual length.
        let mut lengths = self.compute_row_capacities(queries, k, job)?;
        let capacity = lengths.iter().sum();
        check_pair_memory(capacity)?;
        let mut matrix = SparseMatrix {
            columns: memory::allocate_zeroed(capacity)?,
            values: memory::allocate_zeroed(capacity)?,
            row_offsets: memory::with_capacity(queries.len() + 1)?,
        };
        let offsets = lengths.iter().scan(0, |offset, &length| {
            Some(std::mem::replace(offset, *offset + length as u64))
        });
        matrix.row_offsets.extend(offsets);

        // Each row's output slices, first in row order and then in query order.
        let mut outputs = memory::with_capacity(queries.len())?;
        let (mut free_columns, mut free_values) = (&mut matrix.columns[..], &mut matrix.values[..]);
        for length in &mut lengths {
            let columns = free_columns.split_off_mut(..*length);
            let slices = columns.zip(free_values.split_off_mut(..*length));
            outputs.push(slices.map(|(columns, values)| (columns, values, length)));
        }
        let mut outputs = memory::collect(queries.iter().map(|query| outputs[query.row].take()))?;
        job.for_each(
            (queries.chunks(BLOCK_SIZE)).zip(outputs.chunks_mut(BLOCK_SIZE)),
            || NeighborSearch::new(self, k),
            |search, (queries, outputs)| {
                let outputs = outputs.iter_mut().flatten();
                for (query, (columns, values, length)) in queries.iter().zip(outputs) {
                    **length = 0;
                    for (row, proximity) in search.find_neighbors(query, job)? {
                        (columns[**length], values[**length]) = (row, proximity);
                        **length += 1;
                    }
                }
                job.add_progress(queries.len());
                Ok(())
            },
        )?;
        matrix.compact_rows(&lengths);
        Ok(matrix)
    }

    /// An upper bound on the number of pairs in each row of the result.
    fn compute_row_capacities(
        &self,
        queries: &[Query],
        k: Option<usize>,
        job: &JobContext,
    ) -> Result<Vec<usize>> {
        if let Some(k) = k.filter(|&k| k <= BLOCK_SIZE) {
            return memory::allocate_filled(queries.len(), k);
        }
        let count_pairs = |scorer: &mut RowScorer<'_>| {
            let mut count = 0;
            scorer.for_each_nonzero(|entry, _| count += self.count_entry_rows(entry));
            count.min(k.unwrap_or(usize::MAX))
        };
        // The pair count of every `step`-th query. Consecutive equal queries reuse the count.
        let sample_counts = |step: usize| {
            job.map_with(
                queries.len().div_ceil(step),
                || Ok((RowScorer::new(self)?, &[][..], 0)),
                |(scorer, cached_codes, cached_count), index| {
                    let query = &queries[index * step];
                    if *cached_codes != query.leaf_codes {
                        scorer.set_query(query.leaf_codes, query.sort_position);
                        *cached_codes = query.leaf_codes;
                        *cached_count = dispatch!(job.simd_level(), _ => count_pairs(scorer));
                    }
                    Ok(*cached_count)
                },
            )
        };
        // Counting is slowest when the result is too large, so a sample is checked first.
        let step = queries.len().div_ceil(SIZE_SAMPLE_COUNT).max(1);
        let sampled_count: usize = sample_counts(step)?.iter().sum();
        check_pair_memory(sampled_count.saturating_mul(step))?;
        let mut capacities = memory::allocate_zeroed(queries.len())?;
        for (query, count) in queries.iter().zip(sample_counts(1)?) {
            capacities[query.row] = count;
        }
        Ok(capacities)
    }
}

fn check_pair_memory(pair_count: usize) -> Result<()> {
    // Above the range of `i32`, consumers such as SciPy copy the column indices to 64 bits.
    let copy_bytes = if pair_count > i32::MAX as usize {
        size_of::<u64>()
    } else {
        0
    };
    memory::check_available(
        format_args!("the proximities of about {pair_count} pairs (a small k keeps fewer)"),
        pair_count.saturating_mul(BYTES_PER_PAIR + copy_bytes),
    )
}
