//! Bitmaps that start at the lowest bit of their first byte.

use crate::{
    Device, DeviceVec, Result,
    iter::{IndexedDeviceIterator, IndexedOps},
};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

/// Joins bitmaps, which may start and end at any bit.
pub fn upload(device: &Device, parts: impl Iterator<Item = BooleanBuffer>) -> Result<DeviceVec<u8>> {
    let mut joined = BooleanBufferBuilder::new(0);
    parts.for_each(|part| joined.append_buffer(&part));
    device.upload(joined.as_slice())
}

pub fn iter(bitmap: &DeviceVec<u8>, len: usize) -> impl IndexedDeviceIterator<Item = bool> + Clone {
    bitmap.iter().bits().take(len)
}

#[inline(always)]
pub fn read(bitmap: &[u8], index: usize) -> bool {
    bitmap[index / 8] >> (index % 8) & 1 != 0
}
