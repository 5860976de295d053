//! Posted words on their way to other blocks.

use crate::device_races::{DeviceRaces, Releases};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// A word that is only accessed atomically.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell {
    Narrow(*mut u32),
    Wide(*mut u64),
}

impl Cell {
    pub fn address(self) -> usize {
        match self {
            Self::Narrow(pointer) => pointer.addr(),
            Self::Wide(pointer) => pointer.addr(),
        }
    }

    /// # Safety
    /// The word is live and aligned.
    pub unsafe fn load(self) -> u64 {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Narrow(pointer) => AtomicU32::from_ptr(pointer).load(Relaxed).into(),
                Self::Wide(pointer) => AtomicU64::from_ptr(pointer).load(Relaxed),
            }
        }
    }

    /// # Safety
    /// The word is live and aligned.
    unsafe fn store(self, value: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Narrow(pointer) => AtomicU32::from_ptr(pointer).store(value as u32, Relaxed),
                Self::Wide(pointer) => AtomicU64::from_ptr(pointer).store(value, Relaxed),
            }
        }
    }
}

pub struct Post {
    pub cell: Cell,
    pub value: u64,
    pub block: usize,
    /// The turn after which other blocks see it.
    pub due: u64,
    pub released: Releases,
}

/// The posts that only their own blocks see so far, oldest first.
#[derive(Default)]
pub struct Posts(Vec<Post>);

impl Posts {
    /// # Safety
    /// The word is aligned, and live for as long as this is.
    pub unsafe fn push(&mut self, post: Post) {
        // A block's stores to one word never overtake each other.
        for earlier in self.0.iter_mut().filter(|earlier| earlier.cell == post.cell && earlier.block == post.block) {
            earlier.due = earlier.due.min(post.due);
        }
        self.0.push(post);
    }

    /// The last value that `block` posted to `cell`, if it has yet to arrive.
    pub fn own(&self, block: usize, cell: Cell) -> Option<u64> {
        self.0.iter().rfind(|post| post.block == block && post.cell == cell).map(|post| post.value)
    }

    /// Lets every block see the chosen posts.
    pub fn deliver(&mut self, races: &mut Option<DeviceRaces>, chosen: impl Fn(&Post) -> bool) {
        for post in self.0.extract_if(.., |post| chosen(post)) {
            // SAFETY: the promise made to `push`.
            unsafe { post.cell.store(post.value) };
            if let Some(races) = races {
                races.publish(post.cell.address(), post.released);
            }
        }
    }
}
