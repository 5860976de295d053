//! The GPU as a [`Machine`], and the entry through which the PTX build finds a kernel.

use super::{Kernel, Machine, NO_POSITION, PanicSite, Probe, Sum, Word, intrinsics};
use crate::{
    status::{Control, Report},
    tuning::MAX_WIDTH,
};
use core::{
    hash::{Hash, Hasher},
    mem::{ManuallyDrop, MaybeUninit},
    panic::Location,
};

/// A thread of a GPU or of the emulator. Only [`entry`] makes one.
#[derive(Clone, Copy)]
pub struct Gpu {
    kernel: u64,
    warp: u32,
}

/// Names a kernel by the same number in the host build and in the PTX build.
#[inline(always)]
pub fn kernel_id<K>() -> u64 {
    struct Bits(u64);
    impl Hasher for Bits {
        #[inline(always)]
        fn finish(&self) -> u64 {
            self.0
        }
        fn write(&mut self, _: &[u8]) {
            unreachable!("a type id hashes as one `u64`")
        }
        #[inline(always)]
        fn write_u64(&mut self, value: u64) {
            self.0 = value;
        }
    }
    let mut bits = Bits(0);
    typeid::of::<K>().hash(&mut bits);
    bits.finish()
}

/// Where each thread starts. Every instance of this function in a crate becomes a PTX module.
///
/// # Safety
/// `argument` points to a `K`, and the contract of [`Kernel::run`] holds.
// Never called by name. The attribute makes each instance private, so that the host build drops it when unused.
#[inline(always)]
pub unsafe extern "C-unwind" fn entry<K: Kernel>(argument: *const u8) {
    let name = core::any::type_name::<K>();
    let (size, align) = const { (size_of::<K>(), align_of::<K>()) };
    intrinsics::kernel(kernel_id::<K>(), size, align, K::MAX_THREADS, K::MIN_BLOCKS, name.as_ptr(), name.len());
    // SAFETY: the caller's promise, and lane 0 passed a number.
    unsafe {
        // The shuffle shows `ptxas` that the lanes agree on it, so that it guards no branch on it against divergence.
        let warp = intrinsics::shuffle(Word::new(intrinsics::thread() / 32), 0).assume_init();
        (*argument.cast::<K>()).run(Gpu { kernel: kernel_id::<K>(), warp })
    }
}

/// Stands in for [`entry`] in a program that has no emulator.
pub extern "C-unwind" fn absent_entry(_: *const u8) {
    unreachable!("only the emulator runs an entry on the host")
}

/// Puts [`entry`] into the crate's unoptimised bitcode, and spares the host build from compiling it. The result is 0.
///
/// rustc instantiates the entry, since it does not know the mask in a generic function. LLVM folds the expression as it
/// is built, so nothing refers to the entry. A branch that is never taken would keep it in a dev build.
#[inline(never)]
pub fn instantiate_entry<K: Kernel>() -> usize {
    entry::<K> as *const () as usize & const { (size_of::<K>() == usize::MAX) as usize }
}

/// Forwards a method whose intrinsic asks only to be called by a GPU thread.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        // SAFETY: `Gpu`'s methods run only under `entry`.
        unsafe { intrinsics::$name($($argument),*) }
    }};
}

// SAFETY: each method is its intrinsic, which the PTX build or the emulator provides.
unsafe impl Machine for Gpu {
    const LANES: usize = 32;
    type Slots<T> = [T; MAX_WIDTH];
    // It costs instructions for each item, and keeps the optimiser from joining the checks of a run into one.
    const NAMES_ITEMS: bool = cfg!(debug_assertions);
    /// The position of the visit round it.
    type Visit = usize;

    #[inline(always)]
    fn kernel(self) -> u64 {
        self.kernel
    }
    #[inline(always)]
    fn thread(self) -> usize {
        call!(thread()) as usize
    }
    #[inline(always)]
    fn warp(self) -> usize {
        self.warp as usize
    }
    #[inline(always)]
    fn threads(self) -> usize {
        call!(threads()) as usize
    }
    #[inline(always)]
    fn block(self) -> usize {
        call!(block()) as usize
    }
    #[inline(always)]
    fn blocks(self) -> usize {
        call!(blocks()) as usize
    }
    #[inline(always)]
    fn shared(self) -> *mut u8 {
        call!(shared())
    }
    #[inline(always)]
    fn sync_block(self) {
        call!(sync_block(Location::caller()))
    }
    #[inline(always)]
    fn sync_warp(self) {
        call!(sync_warp(Location::caller()))
    }
    #[inline(always)]
    fn fence(self) {
        call!(fence(Location::caller()))
    }
    #[inline(always)]
    fn sleep(self, nanoseconds: u32) {
        call!(sleep(nanoseconds))
    }
    #[inline(always)]
    fn shuffle(self, word: Word, from: u32) -> Word {
        call!(shuffle(word, from))
    }
    #[inline(always)]
    fn shuffle_up(self, word: Word, distance: u32) -> Word {
        call!(shuffle_up(word, distance))
    }
    #[inline(always)]
    fn shuffle_down(self, word: Word, distance: u32) -> Word {
        call!(shuffle_down(word, distance))
    }
    #[inline(always)]
    fn ballot(self, vote: bool) -> u32 {
        call!(ballot(vote))
    }
    #[inline(always)]
    fn match_byte(self, word: u32) -> u32 {
        call!(match_byte(word))
    }
    #[inline(always)]
    fn any(self, vote: bool) -> bool {
        call!(any(vote))
    }
    #[inline(always)]
    fn any_failed(self, failed: bool) -> bool {
        call!(any_failed(failed))
    }

    #[inline(always)]
    fn guard<R>(self, f: impl FnOnce() -> R) -> Result<R, PanicSite> {
        struct Guarded<F, R>(ManuallyDrop<F>, MaybeUninit<R>);
        #[inline]
        unsafe extern "C-unwind" fn body<F: FnOnce() -> R, R>(call: *mut u8) {
            // SAFETY: `run` passes its own `Guarded`, and the intrinsic calls this once.
            unsafe {
                let call = &mut *call.cast::<Guarded<F, R>>();
                call.1.write(ManuallyDrop::take(&mut call.0)());
            }
        }
        #[inline(always)]
        fn run<F: FnOnce() -> R, R>(f: F) -> Result<R, PanicSite> {
            let mut call = Guarded::<F, R>(ManuallyDrop::new(f), MaybeUninit::uninit());
            // SAFETY: `body` gets the `Guarded` that it expects, and has written the result unless it panicked.
            unsafe {
                match PanicSite::new(intrinsics::guard(body::<F, R>, (&raw mut call).cast())) {
                    Some(site) => Err(site),
                    None => Ok(call.1.assume_init()),
                }
            }
        }
        run(f)
    }

    #[inline(always)]
    fn visit(position: usize) -> usize {
        call!(swap_position(position))
    }
    #[inline(always)]
    fn leave(outer: usize) {
        call!(swap_position(outer));
    }
    #[inline(always)]
    fn take_position() -> usize {
        call!(swap_position(NO_POSITION))
    }
    #[inline(always)]
    fn lend_status(control: *mut Control, report: *mut Report) {
        call!(lend_status(control.cast(), report.cast()))
    }

    #[inline(always)]
    fn may_fail() {
        intrinsics::may_fail()
    }
    #[inline(always)]
    fn is_costly<P: Probe>() -> bool {
        call!(is_costly(P::run::<Self>, P::COSTLY))
    }
    #[inline(always)]
    fn sum<P: Probe>() -> Sum {
        call!(sum(P::run::<Self>))
    }
    #[inline(always)]
    fn is_outrun() -> bool {
        call!(is_outrun())
    }
    #[inline(always)]
    fn spread() {
        call!(spread())
    }
    #[inline(always)]
    fn unroll() {
        intrinsics::unroll()
    }
    #[inline(always)]
    fn keep_rolled() {
        intrinsics::keep_rolled()
    }
    #[inline(always)]
    fn freeze(word: Word) -> u32 {
        call!(freeze(word))
    }
    #[inline(always)]
    fn global<T>(pointer: *mut T) -> *mut T {
        call!(global(pointer.cast())).cast()
    }
    #[inline(always)]
    fn check<T>(pointer: *const T, count: usize, write: bool) {
        call!(check(pointer.cast(), count.wrapping_mul(size_of::<T>()), align_of::<T>(), write))
    }
    #[inline(always)]
    fn prefetch<T>(pointer: *const T) {
        call!(prefetch(pointer.cast()))
    }
    #[inline(always)]
    unsafe fn load_wide(to: *mut u8, from: *const u8, streams: bool) {
        // SAFETY: the caller's promise.
        unsafe { intrinsics::load_wide(to, from, streams) }
    }
    #[inline(always)]
    unsafe fn store_wide(to: *mut u8, from: *const u8) {
        // SAFETY: the caller's promise.
        unsafe { intrinsics::store_wide(to, from) }
    }
    #[inline(always)]
    unsafe fn add(to: *mut u8, bits: u64, is_long: bool, sum: Sum) {
        // SAFETY: the caller's promise.
        unsafe { intrinsics::add(to, bits, is_long, sum == Sum::Floats) }
    }
    #[inline(always)]
    unsafe fn peek(from: *const u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { intrinsics::peek(from) }
    }
    #[inline(always)]
    unsafe fn glance(from: *const u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { intrinsics::glance(from) }
    }
    #[inline(always)]
    unsafe fn post(to: *mut u32, value: u32) {
        // SAFETY: the caller's promise.
        unsafe { intrinsics::post(to, value) }
    }
    #[inline(always)]
    unsafe fn peek_pair(from: *const u64) -> [u64; 2] {
        let mut values = [0; 2];
        // SAFETY: the caller's promise, and `values` has room for both.
        unsafe { intrinsics::peek_pair(from, values.as_mut_ptr()) };
        values
    }
    #[inline(always)]
    unsafe fn post_pair(to: *mut u64, values: [u64; 2]) {
        // SAFETY: the caller's promise.
        unsafe { intrinsics::post_pair(to, values[0], values[1]) }
    }
    #[inline(always)]
    unsafe fn post_pair_to_host(to: *mut u64, values: [u64; 2]) {
        // SAFETY: the caller's promise.
        unsafe { intrinsics::post_pair_to_host(to, values[0], values[1]) }
    }
}
