//! Random numbers. Saved models regenerate their bags and level orders from seeds, so these
//! streams are part of the file format and must never change.

/// SplitMix64 (Steele, Lea and Flood, 2014), which gives the same stream on every machine.
///
/// `rand_xoshiro` is not used because its seeding is not inlined, and the fingerprint seeds one
/// generator for each value of the table.
#[derive(Clone, Debug)]
pub struct Rng(u64);

/// Returns element `index` of the seed sequence that starts at `seed`. Trees are seeded this way,
/// so any tree of a forest equals the first tree of a forest that has that tree's seed.
#[inline]
pub fn offset_seed(seed: u64, index: u64) -> u64 {
    // Any odd multiplier other than the generator's increment gives non-overlapping streams.
    seed.wrapping_add(index.wrapping_mul(0xD134_2543_DE82_EF95))
}

/// Returns the seed of independent stream `index` under `seed`. It is also a hash of the pair.
#[inline]
pub fn derive_seed(seed: u64, index: u64) -> u64 {
    Rng::new(offset_seed(seed, index)).next_u64()
}

/// The independent random streams of one tree.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    /// Draws the tree's rows.
    Bag = 0,
    /// Draws the tree's subset of columns.
    Columns = 1,
    /// Draws the orders of categorical levels.
    Levels = 2,
    /// Draws the columns and thresholds at each node.
    Nodes = 3,
}

impl Stream {
    /// Returns the seed of this stream for the tree that has `tree_seed`.
    pub fn derive_seed(self, tree_seed: u64) -> u64 {
        // Without the inner hash, stream 1 of one tree would equal stream 0 of the next tree.
        derive_seed(derive_seed(tree_seed, 0), self as u64)
    }
}

impl Rng {
    /// Creates a generator from `seed`.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Returns 64 uniformly random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    /// Returns a uniform integer in `0..bound`.
    #[inline]
    pub fn next_below(&mut self, bound: usize) -> usize {
        ((u128::from(self.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Returns a uniform number in `[0, 1)`.
    #[inline]
    pub fn next_f64(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Moves a uniform sample of `count` items to the front, by a partial Fisher-Yates shuffle.
    pub fn shuffle_prefix<T>(&mut self, items: &mut [T], count: usize) {
        for index in 0..count {
            items.swap(index, index + self.next_below(items.len() - index));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_matches_splitmix64_reference_values() {
        let mut rng = Rng::new(1_234_567);
        assert_eq!(rng.next_u64(), 6_457_827_717_110_365_317);
        assert_eq!(rng.next_u64(), 3_203_168_211_198_807_973);
    }
}
