//! Runs kernels on rayon's threads. Each block is one thread, so shuffles and barriers vanish.

use super::{
    driver::{Grid, Limits},
    lock, team,
};
use crate::{Error, print::cpu::Lines};
use impel_kernels::{
    simt::{Kernel, Machine, PanicSite, Waiting, Word},
    tuning::Architecture,
};
use std::{
    any::Any,
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Mutex,
        atomic::{
            self, AtomicU32, AtomicU64,
            Ordering::{AcqRel, Relaxed},
        },
    },
};

pub fn limits() -> Limits {
    let shared = usize::MAX / 2;
    let processors = rayon::current_num_threads();
    Limits {
        architecture: Architecture::Cpu,
        processors,
        block_shared_bytes: shared,
        processor_shared_bytes: shared,
        processor_threads: 1,
        cache_bytes: 0,
    }
}

/// The panics that guards have caught. A panic's site is its place here, from 1.
pub type Panics = Mutex<Vec<Error>>;

/// Runs the kernel to its end.
///
/// # Safety
/// The contract of `Kernel::run` holds.
pub unsafe fn launch<K: Kernel>(kernel: &K, grid: Grid, waiting: Waiting, panics: &Panics, lines: &Lines) {
    // A thread's own copy cannot alias what the kernel writes, so its fields stay in registers.
    let kernel = Shared(*kernel);
    for_each_block(grid, waiting, lines, &|block, shared| {
        // SAFETY: the caller's promise.
        unsafe { kernel.get().run(Cpu::<true> { block, blocks: grid.blocks, shared, panics }) }
    });
}

fn for_each_block(grid: Grid, waiting: Waiting, lines: &Lines, run: &(dyn Fn(usize, *mut u8) + Sync)) {
    team::for_each_block(grid.blocks, grid.shared_bytes, waiting, &|block, shared| lines.gather(|| run(block, shared)));
}

/// A kernel, the addresses of buffers, or a closure with its context, for several threads.
pub struct Shared<A>(pub A);

// SAFETY: closures and elements are `Sync`, and each access through the addresses says why it does not race.
unsafe impl<A> Sync for Shared<A> {}

impl<A: Copy> Shared<A> {
    pub fn get(&self) -> A {
        self.0
    }
}

/// One block on the CPU. Code that runs `IN_BLOCK` catches its panics on their own thread, unlike that in rayon's jobs.
#[derive(Clone, Copy)]
pub struct Cpu<'a, const IN_BLOCK: bool = false> {
    block: usize,
    blocks: usize,
    shared: *mut u8,
    panics: &'a Panics,
}

/// What the panic that has just been caught said, and on which item.
pub fn caught(payload: Box<dyn Any + Send>) -> Error {
    let position = POSITION.take();
    let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    let message = text.unwrap_or("its payload is no string").to_owned();
    // Its destructor is user code too, and a second panic would leave later blocks waiting for this one.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget);
    Error::Panic { message, position }
}

#[cold]
fn record(panics: &Panics, payload: Box<dyn Any + Send>) -> PanicSite {
    let (error, mut panics) = (caught(payload), lock(panics));
    panics.push(error);
    PanicSite::new(panics.len() as u32).unwrap_or(PanicSite::MIN)
}

thread_local! {
    /// The position of the item whose panic is unwinding this thread, until that is [`caught`].
    static POSITION: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The position of the item that a closure has. Only a panic drops it, so it costs nothing until then.
pub struct Visit(usize);

impl Drop for Visit {
    #[cold]
    fn drop(&mut self) {
        POSITION.set(POSITION.get().or(Some(self.0)));
    }
}

// SAFETY: a lone thread has nobody to meet, and the rest are the atomics of `std`.
unsafe impl<const IN_BLOCK: bool> Machine for Cpu<'_, IN_BLOCK> {
    const LANES: usize = 1;
    type Slots<T> = [T; 1];
    // Elsewhere a position would stay behind on its thread, for a later panic to find.
    const NAMES_ITEMS: bool = IN_BLOCK;
    type Visit = Visit;

    #[inline(always)]
    fn kernel(self) -> u64 {
        0
    }
    #[inline(always)]
    fn thread(self) -> usize {
        0
    }
    #[inline(always)]
    fn threads(self) -> usize {
        1
    }
    #[inline(always)]
    fn block(self) -> usize {
        self.block
    }
    #[inline(always)]
    fn blocks(self) -> usize {
        self.blocks
    }
    #[inline(always)]
    fn shared(self) -> *mut u8 {
        self.shared
    }
    #[inline(always)]
    fn sync_block(self) {}
    #[inline(always)]
    fn sync_warp(self) {}
    #[inline(always)]
    fn fence(self) {
        atomic::fence(AcqRel);
    }
    #[inline(always)]
    fn sleep(self, _: u32) {
        team::pause();
    }
    #[inline(always)]
    fn shuffle(self, word: Word, _: u32) -> Word {
        word
    }
    #[inline(always)]
    fn shuffle_up(self, word: Word, _: u32) -> Word {
        word
    }
    #[inline(always)]
    fn shuffle_down(self, word: Word, _: u32) -> Word {
        word
    }
    #[inline(always)]
    fn ballot(self, vote: bool) -> u32 {
        vote.into()
    }
    #[inline(always)]
    fn match_byte(self, _: u32) -> u32 {
        1
    }
    #[inline(always)]
    fn any_failed(self, failed: bool) -> bool {
        failed
    }
    #[inline(always)]
    fn guard<R>(self, f: impl FnOnce() -> R) -> Result<R, PanicSite> {
        match catch_unwind(AssertUnwindSafe(f)) {
            Ok(result) => Ok(result),
            Err(payload) => Err(record(self.panics, payload)),
        }
    }
    #[inline(always)]
    fn visit(position: usize) -> Visit {
        Visit(position)
    }
    #[inline(always)]
    fn leave(visit: Visit) {
        _ = std::mem::ManuallyDrop::new(visit);
    }
    #[inline(always)]
    fn may_fail() {}
    #[inline(always)]
    fn unroll() {}
    #[inline(always)]
    fn keep_rolled() {}
    #[inline(always)]
    fn freeze(_: Word) -> u32 {
        unreachable!("a CPU posts whole values")
    }
    #[inline(always)]
    fn global<T>(pointer: *mut T) -> *mut T {
        pointer
    }
    #[inline(always)]
    fn check<T>(_: *const T, _: usize, _: bool) {}
    #[inline(always)]
    fn prefetch<T>(_: *const T) {}
    #[inline(always)]
    unsafe fn load_wide(to: *mut u8, from: *const u8, _: bool) {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from, 16) }
    }
    #[inline(always)]
    unsafe fn store_wide(to: *mut u8, from: *const u8) {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from, 16) }
    }
    #[inline(always)]
    unsafe fn peek(from: *const u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { AtomicU32::from_ptr(from.cast_mut()) }.load(Relaxed)
    }
    #[inline(always)]
    unsafe fn glance(from: *const u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { Self::peek(from) }
    }
    #[inline(always)]
    unsafe fn post(to: *mut u32, value: u32) {
        // SAFETY: the caller's promise.
        unsafe { AtomicU32::from_ptr(to) }.store(value, Relaxed);
    }
    #[inline(always)]
    unsafe fn peek_pair(from: *const u64) -> [u64; 2] {
        // SAFETY: the caller's promise.
        [0, 1].map(|i| unsafe { AtomicU64::from_ptr(from.add(i).cast_mut()) }.load(Relaxed))
    }
    #[inline(always)]
    unsafe fn post_pair(to: *mut u64, values: [u64; 2]) {
        for (i, value) in values.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { AtomicU64::from_ptr(to.add(i)) }.store(value, Relaxed);
        }
    }
    #[inline(always)]
    unsafe fn post_pair_to_host(to: *mut u64, values: [u64; 2]) {
        // SAFETY: the caller's promise.
        unsafe { Self::post_pair(to, values) }
    }
}
