//! Stable sorting of packed `(key, payload)` pairs by key, without data-dependent branches.

use super::vector::*;
use crate::{Result, memory};

/// Up to this many pairs, a SIMD rank sort is faster than a radix sort.
const MAX_RANK_SORT_LEN: usize = 96;
const MAX_DIGIT_BITS: u32 = 11;

/// Returns `key << 32 | payload`.
#[inline(always)]
pub fn pack_pair(key: u32, payload: u32) -> u64 {
    u64::from(key) << 32 | u64::from(payload)
}

#[inline(always)]
pub fn unpack_key(pair: u64) -> u32 {
    (pair >> 32) as u32
}

#[inline(always)]
pub fn unpack_payload(pair: u64) -> u32 {
    pair as u32
}

/// Replaces `counts` by their exclusive prefix sums, and returns their total.
#[inline(always)]
pub fn convert_counts_to_offsets<T: Copy + Default + std::ops::Add<Output = T>>(
    counts: &mut [T],
) -> T {
    (counts.iter_mut()).fold(T::default(), |offset, count| {
        offset + std::mem::replace(count, offset)
    })
}

/// Reusable buffers for sorting pairs.
#[derive(Debug, Default)]
pub struct PairSorter {
    scratch: Vec<u64>,
    digit_counts: Vec<u32>,
}

impl PairSorter {
    /// Sorts `pairs`, whose keys must be in `min_key..=max_key`.
    #[inline(always)]
    pub fn sort_pairs<S: Simd>(
        &mut self,
        simd: S,
        pairs: &mut [u64],
        min_key: u32,
        max_key: u32,
    ) -> Result<()> {
        let scratch = memory::get_scratch(&mut self.scratch, pairs.len())?;
        if pairs.len() <= MAX_RANK_SORT_LEN {
            scratch.copy_from_slice(pairs);
            sort_by_rank(simd, scratch, pairs);
        } else if min_key < max_key {
            sort_by_radix(pairs, scratch, &mut self.digit_counts, min_key, max_key)?;
        }
        Ok(())
    }
}

/// Rank sort: a quadratic number of comparisons, 32 at a time.
///
/// ```text
/// rank[i] = count of j with key[j] < key[i]
/// sorted[rank[i] + count of j < i with key[j] == key[i]] = pairs[i]
/// ```
#[inline(always)]
fn sort_by_rank<S: Simd>(simd: S, pairs: &[u64], sorted: &mut [u64]) {
    let mut keys = [0; MAX_RANK_SORT_LEN];
    for (key, &pair) in keys.iter_mut().zip(pairs) {
        *key = unpack_key(pair) as i32 ^ i32::MIN;
    }
    let mut ranks = [0; MAX_RANK_SORT_LEN];
    for offset in (0..pairs.len()).step_by(32) {
        let block =
            [offset, offset + 16].map(|start| i32x16::from_slice(simd, &keys[start..start + 16]));
        let mut smaller_counts = [i32x16::splat(simd, 0); 2];
        for &key in &keys[..pairs.len()] {
            for half in 0..2 {
                smaller_counts[half] -= block[half].simd_gt(key).to_vector();
            }
        }
        smaller_counts[0].store_slice(&mut ranks[offset..offset + 16]);
        smaller_counts[1].store_slice(&mut ranks[offset + 16..offset + 32]);
    }
    let mut tie_counts = [0u8; MAX_RANK_SORT_LEN];
    for (&pair, &rank) in pairs.iter().zip(&ranks) {
        let tie_count = &mut tie_counts[rank as usize];
        sorted[rank as usize + usize::from(*tie_count)] = pair;
        *tie_count += 1;
    }
}

/// Least-significant-digit radix sort of `key - min_key`, with digits of equal width.
fn sort_by_radix(
    pairs: &mut [u64],
    scratch: &mut [u64],
    counts: &mut Vec<u32>,
    min_key: u32,
    max_key: u32,
) -> Result<()> {
    let key_bits = (max_key - min_key).ilog2() + 1;
    let pass_count = key_bits.div_ceil((pairs.len().ilog2() + 1).min(MAX_DIGIT_BITS));
    let digit_bits = key_bits.div_ceil(pass_count);
    let counts = memory::get_scratch(counts, 1 << digit_bits)?;
    let (mut source, mut destination) = (pairs, scratch);
    for pass in 0..pass_count {
        let get_digit = |pair| {
            ((unpack_key(pair) - min_key) >> (pass * digit_bits) & ((1 << digit_bits) - 1)) as usize
        };
        counts.fill(0);
        source.iter().for_each(|&pair| counts[get_digit(pair)] += 1);
        convert_counts_to_offsets(counts);
        for &pair in &*source {
            let offset = &mut counts[get_digit(pair)];
            destination[*offset as usize] = pair;
            *offset += 1;
        }
        (source, destination) = (destination, source);
    }
    if pass_count % 2 == 1 {
        destination.copy_from_slice(source);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::simd::{SimdLevel, dispatch};

    proptest! {
        #[test]
        fn sort_pairs_matches_the_standard_library(
            keys in prop::collection::vec(any::<u32>(), 1..300),
            shift in 0..32u32,
        ) {
            let keys: Vec<_> = keys.iter().map(|key| key >> shift).collect();
            let (min, max) = (*keys.iter().min().unwrap(), *keys.iter().max().unwrap());
            let pairs: Vec<_> = (0..).zip(keys).map(|(index, key)| pack_pair(key, index)).collect();
            let mut expected = pairs.clone();
            expected.sort_unstable();
            for level in SimdLevel::list_available() {
                let (mut actual, mut sorter) = (pairs.clone(), PairSorter::default());
                dispatch!(level, simd => sorter.sort_pairs(simd, &mut actual, min, max)).unwrap();
                prop_assert_eq!(&actual, &expected);
            }
        }
    }
}
