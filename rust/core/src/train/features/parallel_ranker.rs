//! Dense ranks of one long column, by a parallel sample sort whose tasks fit in the cache.
//!
//! ```text
//! divide the rows into chunks, and the range of values into about as many buckets
//! for each chunk:  rank its values, and list its distinct values
//! for each bucket: rank the distinct values that all chunks have in it
//! rank of a row = first rank of its bucket + rank of its value in the bucket
//! ```
//!
//! A *segment* is one chunk's distinct values in one bucket.

use std::ops::Range;

use super::column_ranker::{ColumnRanker, write_distinct_values};
use crate::data::Features;
use crate::rng::Rng;
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::train::kernel::convert_counts_to_offsets;
use crate::{Result, memory};

const MIN_CHUNK_ROWS: usize = 1 << 14;
/// The number of segments is quadratic in the number of chunks.
const MAX_CHUNKS: usize = 512;
/// The number of values sampled per bucket, to make the buckets about equally large.
const OVERSAMPLING_FACTOR: usize = 16;

#[derive(Debug, Default)]
struct RowChunk {
    /// The offset of each segment in the chunk's distinct values, then the number of those.
    segment_offsets: Vec<u32>,
    has_missing: bool,
}

impl RowChunk {
    fn get_segment(&self, bucket: usize) -> Range<usize> {
        self.segment_offsets[bucket] as usize..self.segment_offsets[bucket + 1] as usize
    }
}

/// Buffers that all threads share, reused for each column.
#[derive(Debug)]
pub struct ParallelRanker {
    chunk_len: usize,
    chunks: Vec<RowChunk>,
    /// Each row's rank in its chunk.
    chunk_ranks: Vec<u32>,
    /// Each chunk's distinct values, with a stride of `chunk_len`.
    chunk_values: Vec<f64>,
    /// The rank in its bucket of each value of each segment, in bucket-major order.
    bucket_ranks: Vec<u32>,
    /// The offset of each segment in `bucket_ranks`.
    segment_offsets: Vec<u32>,
    /// Each bucket's first rank, then the number of distinct values.
    bucket_offsets: Vec<u32>,
}

impl ParallelRanker {
    pub fn new(row_count: usize) -> Result<Self> {
        let chunk_len = row_count.div_ceil(MAX_CHUNKS).max(MIN_CHUNK_ROWS);
        let chunk_count = row_count.div_ceil(chunk_len);
        Ok(Self {
            chunk_len,
            chunks: memory::collect((0..chunk_count).map(|_| RowChunk::default()))?,
            chunk_ranks: memory::allocate_zeroed(row_count)?,
            chunk_values: memory::allocate_zeroed(row_count)?,
            bucket_ranks: Vec::new(),
            segment_offsets: Vec::new(),
            bucket_offsets: Vec::new(),
        })
    }

    /// Ranks `column`. Returns the number of distinct values, and whether any value is missing.
    pub fn rank_column(
        &mut self,
        features: Features,
        column: usize,
        job: &JobContext,
    ) -> Result<(u32, bool)> {
        let edges = self.sample_bucket_edges(features, column);
        self.rank_chunks(features, column, &edges, job)?;
        let distinct_count = self.rank_buckets(edges.len() + 1, job)?;
        let has_missing = self.chunks.iter().any(|chunk| chunk.has_missing);
        Ok((distinct_count, has_missing))
    }

    /// Returns the minimum value of each bucket except the first.
    fn sample_bucket_edges(&self, features: Features, column: usize) -> Vec<f64> {
        let mut rng = Rng::new(0);
        let mut values = vec![0.0; self.chunks.len() * OVERSAMPLING_FACTOR];
        let rows = std::iter::repeat_with(|| rng.next_below(features.row_count()));
        features.gather_column_from_iter(column, rows, &mut values);
        values.retain(|value| !value.is_nan());
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        values
            .into_iter()
            .step_by(OVERSAMPLING_FACTOR)
            .skip(1)
            .collect()
    }

    fn rank_chunks(
        &mut self,
        features: Features,
        column: usize,
        edges: &[f64],
        job: &JobContext,
    ) -> Result<()> {
        let chunk_len = self.chunk_len;
        let outputs = self
            .chunk_ranks
            .chunks_mut(chunk_len)
            .zip(self.chunk_values.chunks_mut(chunk_len));
        let tasks = outputs.zip(&mut self.chunks).enumerate();
        let create_state = || Ok((ColumnRanker::default(), Vec::new()));
        job.for_each(tasks, create_state, |(ranker, values), task| {
            let (index, ((chunk_ranks, chunk_values), chunk)) = task;
            let values = memory::get_scratch(values, chunk_ranks.len())?;
            let start = index * chunk_len;
            features.read_column(column, start..start + values.len(), values);
            let (ranks, distinct_count) =
                dispatch!(job.simd_level(), simd => ranker.rank_values(simd, values))?;
            chunk_ranks.copy_from_slice(ranks);
            let distinct_values = &mut chunk_values[..distinct_count as usize];
            write_distinct_values(values, ranks, distinct_values);
            let find_offset = |&edge| distinct_values.partition_point(|&value| value < edge) as u32;
            let offsets = edges.iter().map(find_offset);
            chunk.segment_offsets = [0]
                .into_iter()
                .chain(offsets)
                .chain([distinct_count])
                .collect();
            chunk.has_missing = ranks.contains(&distinct_count);
            Ok(())
        })
    }

    /// Returns the number of distinct values in the column.
    fn rank_buckets(&mut self, bucket_count: usize, job: &JobContext) -> Result<u32> {
        let chunks = &self.chunks;
        let iter_segments = |bucket| chunks.iter().map(move |chunk| chunk.get_segment(bucket));
        self.segment_offsets = (0..bucket_count)
            .flat_map(iter_segments)
            .map(|segment| segment.len() as u32)
            .collect();
        let value_count = convert_counts_to_offsets(&mut self.segment_offsets);
        let mut remaining = memory::get_scratch(&mut self.bucket_ranks, value_count as usize)?;
        self.bucket_offsets = vec![0; bucket_count + 1];
        let counts = self.bucket_offsets[..bucket_count].iter_mut().enumerate();
        let tasks = counts.map(|(bucket, distinct_count)| {
            let len = iter_segments(bucket)
                .map(|segment| segment.len())
                .sum::<usize>();
            let out = remaining.split_off_mut(..len).unwrap_or_default();
            (bucket, distinct_count, out)
        });
        let create_state = || Ok((ColumnRanker::default(), Vec::new()));
        job.for_each(tasks, create_state, |(ranker, values), task| {
            let (bucket, distinct_count, out) = task;
            values.clear();
            let chunk_values = self.chunk_values.chunks(self.chunk_len);
            for (segment, chunk_values) in iter_segments(bucket).zip(chunk_values) {
                memory::extend(values, &chunk_values[segment])?;
            }
            let ranks;
            (ranks, *distinct_count) =
                dispatch!(job.simd_level(), simd => ranker.rank_values(simd, values))?;
            out.copy_from_slice(ranks);
            Ok(())
        })?;
        Ok(convert_counts_to_offsets(&mut self.bucket_offsets))
    }

    /// Calls `encode_ranks` with the final ranks of each chunk and that chunk's part of `out`,
    /// which has `rank_bytes` bytes per row.
    pub fn write_ranks(
        &mut self,
        out: &mut [u8],
        rank_bytes: usize,
        job: &JobContext,
        encode_ranks: impl Fn(&[u32], &mut [u8]) + Sync,
    ) -> Result<()> {
        let (chunk_len, chunk_count) = (self.chunk_len, self.chunks.len());
        let slices = self
            .chunk_ranks
            .chunks_mut(chunk_len)
            .zip(out.chunks_mut(chunk_len * rank_bytes));
        let tasks = slices.zip(&self.chunks).enumerate();
        let bucket_count = self.bucket_offsets.len() - 1;
        let create_state = || Ok(Vec::new());
        job.for_each(tasks, create_state, |final_ranks, task| {
            let (index, ((ranks, out), chunk)) = task;
            final_ranks.clear();
            memory::reserve(final_ranks, chunk_len + 1)?;
            for (bucket, first_rank) in self.bucket_offsets[..bucket_count].iter().enumerate() {
                let offset = self.segment_offsets[bucket * chunk_count + index] as usize;
                let bucket_ranks = &self.bucket_ranks[offset..][..chunk.get_segment(bucket).len()];
                final_ranks.extend(bucket_ranks.iter().map(|rank| first_rank + rank));
            }
            final_ranks.push(self.bucket_offsets[bucket_count]);
            for rank in &mut *ranks {
                *rank = final_ranks[*rank as usize];
            }
            encode_ranks(ranks, out);
            Ok(())
        })
    }

    /// Returns the column's distinct values, ascending. It is sequential, so they should be few.
    pub fn collect_distinct_values(&self) -> Result<Vec<f64>> {
        let mut distinct_values = Vec::new();
        for (chunk, values) in self
            .chunks
            .iter()
            .zip(self.chunk_values.chunks(self.chunk_len))
        {
            let count = chunk.segment_offsets[chunk.segment_offsets.len() - 1] as usize;
            memory::extend(&mut distinct_values, &values[..count])?;
        }
        distinct_values.sort_by(f64::total_cmp);
        distinct_values.dedup();
        Ok(distinct_values)
    }
}
