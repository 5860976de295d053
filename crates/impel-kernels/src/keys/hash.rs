//! The hash of a key. It is seeded, so that no set of keys is slow on every run, and is not cryptographic.

use core::hash::{Hash, Hasher};

/// Each bit of it depends on each bit of the key.
#[inline(always)]
pub fn hash<K: Hash>(seed: u64, key: &K) -> u64 {
    let mut mixer = Mixer(seed);
    key.hash(&mut mixer);
    mixer.finish()
}

struct Mixer(u64);

/// Multiplies, and folds the high half of the product onto the low one.
#[inline(always)]
fn fold(word: u64, factor: u64) -> u64 {
    let product = u128::from(word).wrapping_mul(factor.into());
    product as u64 ^ (product >> 64) as u64
}

macro_rules! narrow_writes {
    ($($method:ident: $type:ty),*) => {$(
        #[inline(always)]
        fn $method(&mut self, number: $type) {
            self.write_u64(number as u64);
        }
    )*};
}

impl Hasher for Mixer {
    #[inline(always)]
    fn write_u64(&mut self, word: u64) {
        self.0 = fold(self.0 ^ word, 0x9E37_79B9_7F4A_7C15);
    }

    narrow_writes!(write_u8: u8, write_u16: u16, write_u32: u32, write_usize: usize);

    #[inline(always)]
    fn write_u128(&mut self, number: u128) {
        self.write_u64(number as u64);
        self.write_u64((number >> 64) as u64);
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.write_u64(u64::from_le_bytes(word)));
        if !rest.is_empty() {
            self.write_u64(rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        fold(self.0, 0xD6E8_FEB8_6659_FD93)
    }
}
