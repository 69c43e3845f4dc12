//! One row of the proximity matrix, optionally restricted to the `k` nearest neighbors.

use std::cmp::Ordering;

use super::index::Proximity;
use super::options::ProximityKind;
use super::row_scorer::RowScorer;
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::{Result, memory};

/// A row whose proximities are requested.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub leaf_codes: &'a [u32],
    /// The position of `leaf_codes` in the sort order of the entries.
    pub sort_position: u32,
    /// The row index in the result.
    pub row: usize,
    /// Whether the query is the indexed row number `row`, as opposed to a new row.
    pub is_indexed: bool,
}

/// A row or entry index, with its proximity.
type Neighbor = (u32, f64);

/// Orders by decreasing proximity, then by index.
fn compare_neighbors(a: &Neighbor, b: &Neighbor) -> Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

fn keep_nearest(
    neighbors: &mut Vec<Neighbor>,
    max_count: usize,
    compare: impl Fn(&Neighbor, &Neighbor) -> Ordering,
) {
    if neighbors.len() > max_count {
        neighbors.select_nth_unstable_by(max_count - 1, compare);
        neighbors.truncate(max_count);
    }
}

/// Collects the `max_count` nearest entries.
struct NearestEntries<'a> {
    index: &'a Proximity,
    entries: &'a mut Vec<Neighbor>,
    max_count: usize,
    /// At least `max_count` entries have this proximity or more.
    threshold: f64,
}

impl NearestEntries<'_> {
    #[inline(always)]
    fn add_candidate(&mut self, entry: u32, proximity: f64) {
        if proximity >= self.threshold {
            self.entries.push((entry, proximity));
            if self.entries.len() > self.max_count.saturating_mul(4) {
                self.prune_candidates();
            }
        }
    }

    /// Keeps the `max_count` nearest, with ties broken by the first row, and raises the threshold.
    fn prune_candidates(&mut self) {
        let get_first_row = |&(entry, _): &Neighbor| self.index.entry_rows.get_list(entry)[0];
        keep_nearest(self.entries, self.max_count, |a, b| {
            (b.1.total_cmp(&a.1)).then_with(|| get_first_row(a).cmp(&get_first_row(b)))
        });
        if self.entries.len() == self.max_count {
            let proximities = self.entries.iter().map(|&(_, proximity)| proximity);
            self.threshold = proximities.fold(f64::INFINITY, f64::min);
        }
    }
}

/// One thread's search state. It caches the last result for consecutive equal queries.
pub struct NeighborSearch<'a> {
    index: &'a Proximity,
    k: Option<usize>,
    scorer: RowScorer<'a>,
    /// The sort position and leaf codes of the query that `rows` belongs to.
    cached_query: (u32, &'a [u32]),
    entries: Vec<Neighbor>,
    /// Sorted by row. With `k` it has up to `k + 1` elements, since one may be the query itself.
    rows: Vec<Neighbor>,
    /// Scratch space with a proximity for each row; all zero between searches.
    dense_row: Vec<f64>,
}

impl<'a> NeighborSearch<'a> {
    pub fn new(index: &'a Proximity, k: Option<usize>) -> Result<Self> {
        Ok(Self {
            index,
            k,
            scorer: RowScorer::new(index)?,
            cached_query: (0, &[]),
            entries: memory::with_capacity(index.entry_count())?,
            rows: memory::with_capacity(index.row_count())?,
            dense_row: memory::allocate_zeroed(index.row_count())?,
        })
    }

    /// The (row, proximity) pairs of `query`, by ascending row.
    pub fn find_neighbors(
        &mut self,
        query: &Query<'a>,
        job: &JobContext,
    ) -> Result<impl Iterator<Item = Neighbor>> {
        job.check_interrupt()?;
        if self.cached_query != (query.sort_position, query.leaf_codes) {
            self.cached_query = (query.sort_position, query.leaf_codes);
            dispatch!(job.simd_level(), _ => self.collect_rows(query));
            self.sort_rows();
        }
        // With `k`, drop the query's own row, or else the farthest of `k + 1` rows.
        let excluded = self.k.and_then(|k| {
            let is_query =
                |neighbor: &&Neighbor| query.is_indexed && neighbor.0 as usize == query.row;
            let find_farthest = || self.rows.iter().max_by(|a, b| compare_neighbors(a, b));
            (self.rows.iter().find(is_query))
                .or_else(|| find_farthest().filter(|_| self.rows.len() > k))
        });
        let excluded_row = excluded.map(|&(row, _)| row);
        Ok((self.rows.iter().copied()).filter(move |&(row, _)| Some(row) != excluded_row))
    }

    #[inline(always)]
    fn collect_rows(&mut self, query: &Query<'a>) {
        let (index, scorer) = (self.index, &mut self.scorer);
        let max_count = self.k.map_or(usize::MAX, |k| k + 1);
        let nearest = &mut NearestEntries {
            index,
            entries: &mut self.entries,
            max_count,
            threshold: 0.0,
        };
        scorer.set_query(query.leaf_codes, query.sort_position);
        let is_prunable = !index.exact || index.kind != ProximityKind::OutOfBag;
        if self.k.is_some() && is_prunable && scorer.has_large_leaves() {
            scorer.for_each_candidate(max_count, |entry, proximity| {
                nearest.add_candidate(entry, proximity)
            });
            if index.exact {
                // The approximate result is a lower bound on the proximities of the exact one.
                nearest.prune_candidates();
                nearest.entries.clear();
                scorer.for_each_above(nearest.threshold, |entry, proximity| {
                    nearest.add_candidate(entry, proximity)
                });
            }
        } else {
            scorer.for_each_nonzero(|entry, proximity| nearest.add_candidate(entry, proximity));
        }
        nearest.prune_candidates();
        self.rows.clear();
        for (entry, proximity) in self.entries.drain(..) {
            let rows = index.entry_rows.get_list(entry).iter().take(max_count);
            self.rows.extend(rows.map(|&row| (row, proximity)));
        }
        keep_nearest(&mut self.rows, max_count, compare_neighbors);
    }

    /// Sorts `rows` by row index: by comparison if there are few, or else by scattering them.
    fn sort_rows(&mut self) {
        if self.rows.len() < self.dense_row.len() / 16 {
            return self.rows.sort_unstable_by_key(|&(row, _)| row);
        }
        for &(row, proximity) in &self.rows {
            self.dense_row[row as usize] = proximity;
        }
        // Branchless compaction: a row with proximity 0 is overwritten by the next row.
        let mut count = 0;
        for (row, proximity) in (0..).zip(&mut self.dense_row) {
            let Some(neighbor) = self.rows.get_mut(count) else {
                break;
            };
            *neighbor = (row, std::mem::take(proximity));
            count += usize::from(neighbor.1 > 0.0);
        }
    }
}
