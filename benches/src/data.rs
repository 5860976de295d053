//! The baseline's inputs and checksums, made on the device.

use impel::{DeviceClosure, DeviceSlice, Result, prelude::*};

#[inline]
pub fn splitmix64(i: u64) -> u64 {
    let z = i.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

#[inline]
pub fn unit_f32(i: u64) -> f32 {
    (splitmix64(i) >> 40) as f32 / (1 << 24) as f32
}

#[inline]
pub fn unit_f64(i: u64) -> f64 {
    (splitmix64(i) >> 11) as f64 / (1u64 << 53) as f64
}

/// From -10 to 10.
#[inline]
pub fn small(i: u64) -> i32 {
    (splitmix64(i) % 21) as i32 - 10
}

/// A test that this percentage of hashes pass.
pub fn percent(kept: u64) -> impl Fn(&u32) -> bool + DeviceClosure {
    let limit = ((kept << 32) / 100) as u32;
    move |&x| x < limit
}

/// What the cases store and sum.
pub trait Item: Element + Default {
    /// The pseudo-random item at index `i`.
    fn hashed(i: u64) -> Self;
    /// What a checksum sees of it.
    fn bits(self) -> u64;
    /// A sum that is exactly associative on hashed items.
    fn plus(self, other: Self) -> Self;
}

macro_rules! integers {
    ($($type:ty as $unsigned:ty),*) => {$(
        impl Item for $type {
            fn hashed(i: u64) -> Self {
                splitmix64(i) as Self
            }
            fn bits(self) -> u64 {
                (self as $unsigned).into()
            }
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
        }
    )*};
}
integers!(u8 as u8, u16 as u16, u32 as u32, i32 as u32, u64 as u64);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Item for $type {
            // Whole numbers around zero, whose sums stay too small to be rounded.
            fn hashed(i: u64) -> Self {
                small(i) as Self
            }
            fn bits(self) -> u64 {
                self.to_bits().into()
            }
            fn plus(self, other: Self) -> Self {
                self + other
            }
        }
    )*};
}
floats!(f32, f64);

impl<const N: usize> Item for [u32; N]
where
    Self: Default,
{
    fn hashed(i: u64) -> Self {
        std::array::from_fn(|word| (splitmix64(i) >> (8 * word)) as u32)
    }
    fn bits(self) -> u64 {
        self.iter().rfold(0, |bits: u64, &word| bits.wrapping_mul(1 << 20).wrapping_add(word.into()))
    }
    fn plus(self, other: Self) -> Self {
        std::array::from_fn(|word| self[word].wrapping_add(other[word]))
    }
}

pub fn generate<T: Element>(
    device: &Device,
    n: usize,
    item: impl Fn(u64) -> T + DeviceClosure,
) -> Result<DeviceVec<T>> {
    device.range(0..n as u64).map(item).collect()
}

pub fn hashes<T: Item>(device: &Device, n: usize) -> Result<DeviceVec<T>> {
    generate(device, n, T::hashed)
}

/// The keys 0, 1, 2 and so on, each `length` times.
pub fn runs_of(device: &Device, n: usize, length: usize) -> Result<DeviceVec<u32>> {
    generate(device, n, move |i| (i / length as u64) as u32)
}

/// Where each segment starts and the last one ends, if segment `s` has `length(s)` items; and the total.
pub fn offsets_of(
    device: &Device,
    segments: usize,
    length: impl Fn(u64) -> u32 + DeviceClosure,
) -> Result<(DeviceVec<u32>, usize)> {
    let mut offsets = generate(device, segments + 1, length)?;
    offsets.exclusive_scan_in_place(0, u32::plus)?;
    let total = offsets.get(segments)?;
    Ok((offsets, total as usize))
}

fn weighted<T: Item>((j, item): (usize, T)) -> u64 {
    (j as u64 + 1).wrapping_mul(item.bits())
}

pub fn checksum<'a, T: Item>(items: impl Into<DeviceSlice<'a, T>>) -> Result<u64> {
    Ok(items.into().iter().enumerate().map(weighted).reduce(u64::plus)?.unwrap_or(0))
}

/// The same checksum, by a plain loop.
pub fn host_checksum<T: Item>(items: impl IntoIterator<Item = T>) -> u64 {
    items.into_iter().enumerate().map(weighted).fold(0, u64::plus)
}

/// The checksum of two arrays, from that of each.
pub fn both(first: u64, second: u64) -> u64 {
    splitmix64(first).wrapping_add(second)
}

/// The inclusive scan of `items`, by a plain loop.
pub fn host_scan<T: Copy>(items: impl Iterator<Item = T>, op: impl Fn(T, T) -> T) -> impl Iterator<Item = T> {
    items.scan(None, move |total, item| {
        *total = Some(total.map_or(item, |total| op(total, item)));
        *total
    })
}
