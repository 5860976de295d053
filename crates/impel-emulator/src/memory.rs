//! The live allocations of device memory and of page-locked host memory.

use fastrand::Rng;
use impel::{Error, Result};
use std::{
    alloc::{self, Layout},
    collections::BTreeMap,
    ptr::NonNull,
};

const ALIGN: usize = 256;
const HOST_LIMIT: usize = 4 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Device,
    Host,
}

/// Owned bytes that start out as garbage.
pub struct Bytes {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns plain heap memory.
unsafe impl Send for Bytes {}

impl Bytes {
    pub fn new(len: usize, rng: &mut Rng) -> Option<Self> {
        let layout = Layout::from_size_align(len.max(1), ALIGN).ok()?;
        // SAFETY: the size is not 0.
        let mut bytes = Self { start: NonNull::new(unsafe { alloc::alloc(layout) })?, layout };
        bytes.scramble(rng);
        Some(bytes)
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// Fills every byte with garbage other than 0.
    pub fn scramble(&mut self, rng: &mut Rng) {
        // A prime length keeps the pattern from lining up with items or tiles.
        let mut pattern = [0; 251];
        rng.fill(&mut pattern);
        pattern = pattern.map(|byte| byte.max(1));
        let len = self.layout.size();
        for offset in (0..len).step_by(pattern.len()) {
            // SAFETY: the count stops at the end of both the pattern and the allocation.
            unsafe { self.start().add(offset).copy_from(pattern.as_ptr(), pattern.len().min(len - offset)) };
        }
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start(), self.layout) }
    }
}

#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<usize, (Space, Bytes)>,
    /// The bytes allocated in each space.
    used: [usize; 2],
    limits: [usize; 2],
}

impl Memory {
    pub fn new(device_limit: usize) -> Self {
        Self { limits: [device_limit, HOST_LIMIT], ..Self::default() }
    }

    pub fn used(&self, space: Space) -> usize {
        self.used[space as usize]
    }

    pub fn allocate(&mut self, space: Space, len: usize, rng: &mut Rng) -> Result<NonNull<u8>> {
        assert!(len > 0, "an allocation of 0 bytes");
        let fits = len <= self.limits[space as usize] - self.used(space);
        let bytes = fits.then(|| Bytes::new(len, rng)).flatten().ok_or(Error::__out_of_memory(len))?;
        let start = bytes.start;
        self.used[space as usize] += len;
        self.allocations.insert(start.addr().get(), (space, bytes));
        Ok(start)
    }

    pub fn free(&mut self, space: Space, start: NonNull<u8>, len: usize) {
        let found = self.allocations.get(&start.addr().get()).map(|(space, bytes)| (*space, bytes.layout.size()));
        assert_eq!(found, Some((space, len)), "freed {start:p}, which is not a live allocation of that kind and size");
        self.allocations.remove(&start.addr().get());
        self.used[space as usize] -= len;
    }

    /// The space of the allocation that holds all `len` bytes, or else where they lie.
    pub fn find(&self, address: usize, len: usize) -> Result<Space, String> {
        let Some((start, (space, bytes))) = self.allocations.range(..=address).next_back() else {
            return Err("below every live allocation".to_owned());
        };
        let (offset, size) = (address - start, bytes.layout.size());
        if offset.saturating_add(len) > size {
            return Err(format!("at offset {offset} of the nearest live allocation, which has {size} bytes"));
        }
        Ok(*space)
    }

    pub fn assert_device(&self, what: &str, pointer: *const u8, len: usize) {
        match self.find(pointer.addr(), len) {
            _ if len == 0 => {}
            Ok(space) => assert_eq!(space, Space::Device, "{what} needs device memory"),
            Err(place) => panic!("out of bounds: {what} of {len} bytes {place}"),
        }
    }
}
