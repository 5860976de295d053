//! A random order that needs no memory.

/// A bijection of `0..len`: a Feistel network on the next power of two, applied until the result is in range.
#[derive(Clone, Copy)]
pub struct Permutation {
    len: usize,
    low_bits: u32,
    high_bits: u32,
    keys: [(u32, u32); 4],
}

impl Permutation {
    /// A network on fewer bits has too few functions to choose from, and favours some orders.
    const LEAST_BITS: u32 = 8;

    /// The one that a seed picks.
    pub fn new(len: usize, seed: u64) -> Self {
        let bits = (usize::BITS - len.saturating_sub(1).leading_zeros()).max(Self::LEAST_BITS);
        let keys = core::array::from_fn(|round| {
            let key = mix(mix(seed).wrapping_add(round as u64));
            (key as u32, (key >> 32) as u32)
        });
        Self { len, low_bits: bits / 2, high_bits: bits - bits / 2, keys }
    }

    /// The image of `index`, which is below the length. The walk ends since its cycle leads back to `index`.
    #[inline(always)]
    pub fn at(&self, index: usize) -> usize {
        let (mut low, mut high) = (index as u32 & mask(self.low_bits), (index >> self.low_bits) as u32);
        loop {
            for (first, second) in self.keys {
                low = low.wrapping_add(scramble(high, first, self.low_bits)) & mask(self.low_bits);
                high = high.wrapping_add(scramble(low, second, self.high_bits)) & mask(self.high_bits);
            }
            let image = (high as usize) << self.low_bits | low as usize;
            if image < self.len {
                return image;
            }
        }
    }
}

#[inline(always)]
fn mask(bits: u32) -> u32 {
    u32::MAX >> (32 - bits)
}

/// A keyed hash of `bits` bits.
#[inline(always)]
fn scramble(half: u32, key: u32, bits: u32) -> u32 {
    let x = (half ^ key).wrapping_mul(0x9E37_79B1);
    (x ^ (x >> 15)).wrapping_mul(0x85EB_CA6B) >> (32 - bits)
}

/// SplitMix64.
fn mix(seed: u64) -> u64 {
    let z = seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}
