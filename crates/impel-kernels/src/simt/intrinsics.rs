//! The functions that the PTX build replaces. In a host binary they call the emulator.
//!
//! [`Machine`](super::Machine) says what each does.

use super::{Sum, Word};
use core::{
    panic::Location,
    sync::atomic::{AtomicPtr, Ordering},
};

/// The line of a kernel that holds a barrier or a fence.
pub type Site = &'static Location<'static>;

static EMULATOR: AtomicPtr<&'static dyn Emulator> = AtomicPtr::new(core::ptr::null_mut());

/// Makes `emulator` answer every intrinsic in this process.
pub fn install(emulator: &'static &'static dyn Emulator) {
    EMULATOR.store(core::ptr::from_ref(emulator).cast_mut(), Ordering::Release);
}

fn emulator() -> &'static dyn Emulator {
    // SAFETY: the pointer is null or came from the static reference given to `install`.
    *unsafe { EMULATOR.load(Ordering::Acquire).as_ref() }.expect("GPU code ran on the host")
}

/// Whether the caller is a thread of a GPU or of the emulator. Any code may ask, and the PTX build makes it a constant.
#[unsafe(export_name = "__impel_is_gpu")]
#[inline(never)]
pub extern "C" fn is_gpu() -> bool {
    !EMULATOR.load(Ordering::Acquire).is_null() && emulator().is_running()
}

macro_rules! intrinsics {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// Stands in for a GPU. Each method is the intrinsic of the same name.
        #[allow(missing_docs, clippy::missing_safety_doc)]
        pub unsafe trait Emulator: Sync {
            /// Whether the caller is one of its threads.
            fn is_running(&self) -> bool;
            $($(#[$doc])* unsafe fn $name(&self, $($argument: $type),*) $(-> $result)?;)*
        }
        $(
            $(#[$doc])*
            #[unsafe(export_name = concat!("__impel_", stringify!($name)))]
            #[inline(never)]
            pub(crate) unsafe extern "C-unwind" fn $name($($argument: $type),*) $(-> $result)? {
                // SAFETY: the emulator's method has this function's contract.
                unsafe { emulator().$name($($argument),*) }
            }
        )*
    };
}

intrinsics! {
    fn thread() -> u32;
    fn threads() -> u32;
    fn block() -> u32;
    fn blocks() -> u32;
    fn shared() -> *mut u8;
    fn sync_block(site: Site);
    fn sync_warp(site: Site);
    fn fence(site: Site);
    fn sleep(nanoseconds: u32);
    fn shuffle(word: Word, from: u32) -> Word;
    fn shuffle_up(word: Word, distance: u32) -> Word;
    fn shuffle_down(word: Word, distance: u32) -> Word;
    fn ballot(vote: bool) -> u32;
    fn match_byte(word: u32) -> u32;
    fn any(vote: bool) -> bool;
    /// The same vote, which the PTX build removes from a kernel that cannot fail.
    fn any_failed(failed: bool) -> bool;
    /// Calls `body(data)`. Returns 0, or the site of the panic that ended it.
    fn guard(body: unsafe extern "C-unwind" fn(*mut u8), data: *mut u8) -> u32;
    /// Sets the thread's position, and returns the last one. It starts as `NO_POSITION`.
    fn swap_position(position: usize) -> usize;
    fn lend_status(control: *mut u8, report: *mut u8);
    /// The first argument of the thread's last `lend_status`.
    fn lent_control() -> *mut u8;
    /// The second.
    fn lent_report() -> *mut u8;
    fn is_costly(probe: unsafe extern "C-unwind" fn(*mut u8), costly: u32) -> bool;
    fn sum(probe: unsafe extern "C-unwind" fn(*mut u8)) -> Sum;
    fn is_outrun() -> bool;
    fn spread();
    fn freeze(word: Word) -> u32;
    fn global(pointer: *mut u8) -> *mut u8;
    fn check(pointer: *const u8, bytes: usize, align: usize, write: bool);
    fn prefetch(pointer: *const u8);
    fn load_wide(to: *mut u8, from: *const u8, streams: bool);
    fn store_wide(to: *mut u8, from: *const u8);
    fn add(to: *mut u8, bits: u64, is_long: bool, is_float: bool);
    fn peek(from: *const u32) -> u32;
    fn glance(from: *const u32) -> u32;
    fn post(to: *mut u32, value: u32);
    fn peek_pair(from: *const u64, values: *mut u64);
    fn post_pair(to: *mut u64, first: u64, second: u64);
    fn post_pair_to_host(to: *mut u64, first: u64, second: u64);
}

/// Markers tell the PTX build something about their caller, and do nothing when run.
macro_rules! markers {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        $(#[$doc])*
        #[unsafe(export_name = concat!("__impel_", stringify!($name)))]
        #[inline(never)]
        pub(super) extern "C" fn $name($($argument: $type),*) {
            $(let _ = $argument;)*
        }
    )*};
}

markers! {
    /// The caller is a kernel's entry. `name` is the kernel's type name.
    fn kernel(id: u64, size: usize, align: usize, max_threads: u32, min_blocks: u32, name: *const u8, name_len: usize);
    fn unroll();
    fn keep_rolled();
    fn may_fail();
}
