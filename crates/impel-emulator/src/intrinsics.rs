//! What each intrinsic does when an emulated thread calls it.

use crate::{
    LANES,
    memory::Space,
    posts::Cell,
    state::{self, Id, State},
    thread::{Collective, Offer, Running},
};
use impel_kernels::simt::{
    Sum, Word,
    intrinsics::{self, Site},
};
use std::arch::asm;

/// The bytes of a wide access, and of a pair of posted words.
const WIDE: usize = 16;

struct Intrinsics;

/// Sends the intrinsics of this process to whichever emulated thread is running.
pub fn install() {
    static INTRINSICS: &dyn intrinsics::Emulator = &Intrinsics;
    intrinsics::install(&INTRINSICS);
}

/// Does something for the running thread, and ends the launch if that is a fault.
fn checked<R>(f: impl FnOnce(&mut State, &Id) -> Result<R, String>) -> R {
    Running::with(|thread| state::with(|state| f(state, &thread.id)).unwrap_or_else(|fault| thread.fail(fault)))
}

fn barrier(site: Site, at: Collective) {
    if state::with(|state| state.reach(site)) {
        Running::with(|thread| thread.meet(at, Offer::NONE));
    }
}

/// Shuffles from the lane that `source` finds for this one, or from this one where there is none.
fn shift(at: Collective, word: Word, distance: u32, source: fn(u32, u32) -> Option<u32>) -> Word {
    Running::with(|thread| {
        if distance as usize >= LANES {
            thread.fail(format!("a shuffle over {distance} lanes, of which a GPU reads only the low five bits"));
        }
        let lane = (thread.id.thread % LANES) as u32;
        let choice = source(lane, distance).filter(|&source| (source as usize) < LANES).unwrap_or(lane);
        thread.meet(at, Offer { word, choice })
    })
}

fn vote(at: Collective, vote: bool) -> u32 {
    let votes = Running::with(|thread| thread.meet(at, Offer { choice: vote.into(), ..Offer::NONE }));
    // SAFETY: the reply to a vote is a number.
    unsafe { votes.assume_init() }
}

fn peek<const N: usize>(cells: [Cell; N], len: usize) -> [u64; N] {
    Running::with(|thread| thread.before_peek());
    checked(|state, id| state.peek(id, cells, len))
}

fn post_pair(space: Space, to: *mut u64, first: u64, second: u64) {
    let words = [(Cell::Wide(to), first), (Cell::Wide(to.wrapping_add(1)), second)];
    checked(|state, id| state.post(id, space, &words, WIDE));
}

fn lent() -> [*mut u8; 2] {
    Running::with(|thread| thread.lent.get().unwrap_or_else(|| thread.fail("a line without a status".to_owned())))
}

/// Checks a wide access of `memory` whose other side is `local`.
fn check_wide(memory: *const u8, local: *const u8, write: bool) {
    checked(|state, id| {
        if !local.cast::<u32>().is_aligned() {
            return Err(format!("misaligned: the local of a wide access, at {local:p}, needs an alignment of 4"));
        }
        state.access(id, memory.addr(), WIDE, WIDE, write)
    });
}

// SAFETY: each method does for the running thread what a GPU would.
unsafe impl intrinsics::Emulator for Intrinsics {
    fn is_running(&self) -> bool {
        Running::is_any()
    }

    unsafe fn thread(&self) -> u32 {
        Running::with(|thread| thread.id.thread as u32)
    }

    unsafe fn threads(&self) -> u32 {
        Running::with(|thread| thread.id.grid.threads as u32)
    }

    unsafe fn block(&self) -> u32 {
        Running::with(|thread| thread.id.block as u32)
    }

    unsafe fn blocks(&self) -> u32 {
        Running::with(|thread| thread.id.grid.blocks as u32)
    }

    unsafe fn shared(&self) -> *mut u8 {
        Running::with(|thread| thread.id.shared)
    }

    unsafe fn sync_block(&self, site: Site) {
        barrier(site, Collective::SyncBlock(site));
    }

    unsafe fn sync_warp(&self, site: Site) {
        barrier(site, Collective::SyncWarp(site));
    }

    unsafe fn fence(&self, site: Site) {
        if state::with(|state| state.reach(site)) {
            Running::with(|thread| state::with(|state| state.fence(&thread.id)));
        }
    }

    unsafe fn sleep(&self, _nanoseconds: u32) {
        state::with(|state| state.activity.slept = true);
        Running::with(|thread| thread.sleep());
    }

    unsafe fn shuffle(&self, word: Word, from: u32) -> Word {
        Running::with(|thread| thread.meet(Collective::Shuffle, Offer { word, choice: from % LANES as u32 }))
    }

    unsafe fn shuffle_up(&self, word: Word, distance: u32) -> Word {
        shift(Collective::ShuffleUp, word, distance, u32::checked_sub)
    }

    unsafe fn shuffle_down(&self, word: Word, distance: u32) -> Word {
        shift(Collective::ShuffleDown, word, distance, u32::checked_add)
    }

    unsafe fn ballot(&self, choice: bool) -> u32 {
        vote(Collective::Ballot, choice)
    }

    unsafe fn match_byte(&self, word: u32) -> u32 {
        (0..8).fold(u32::MAX, |lanes, bit| {
            let set = word >> bit & 1 == 1;
            let votes = vote(Collective::Ballot, set);
            lanes & if set { votes } else { !votes }
        })
    }

    unsafe fn any(&self, choice: bool) -> bool {
        vote(Collective::Any, choice) != 0
    }

    unsafe fn any_failed(&self, failed: bool) -> bool {
        vote(Collective::Any, failed) != 0
    }

    unsafe fn guard(&self, body: unsafe extern "C-unwind" fn(*mut u8), data: *mut u8) -> u32 {
        // SAFETY: the caller passes the data that `body` expects.
        match Running::with(|thread| thread.guard(|| unsafe { body(data) })) {
            Ok(()) => 0,
            Err(message) => state::with(|state| state.panic_site(message)),
        }
    }

    unsafe fn swap_position(&self, position: usize) -> usize {
        Running::with(|thread| thread.position.replace(position))
    }

    unsafe fn lend_status(&self, control: *mut u8, report: *mut u8) {
        Running::with(|thread| thread.lent.set(Some([control, report])));
    }

    unsafe fn lent_control(&self) -> *mut u8 {
        lent()[0]
    }

    unsafe fn lent_report(&self) -> *mut u8 {
        lent()[1]
    }

    unsafe fn is_costly(&self, _probe: unsafe extern "C-unwind" fn(*mut u8), costly: u32) -> bool {
        state::with(|state| state.closure_cost >= costly)
    }

    unsafe fn sum(&self, _probe: unsafe extern "C-unwind" fn(*mut u8)) -> Sum {
        state::with(|state| state.sum)
    }

    unsafe fn is_outrun(&self) -> bool {
        state::with(State::is_outrun)
    }

    unsafe fn spread(&self) {
        state::with(|state| state.spreads = true);
    }

    unsafe fn freeze(&self, mut word: Word) -> u32 {
        // SAFETY: for all that the compiler knows, the assembly writes the word, so it has some fixed value afterwards.
        unsafe {
            asm!("/* {} */", in(reg) word.as_mut_ptr(), options(nostack, preserves_flags));
            word.assume_init()
        }
    }

    unsafe fn global(&self, pointer: *mut u8) -> *mut u8 {
        pointer
    }

    unsafe fn check(&self, pointer: *const u8, bytes: usize, align: usize, write: bool) {
        checked(|state, id| state.access(id, pointer.addr(), bytes, align, write));
    }

    unsafe fn prefetch(&self, _pointer: *const u8) {}

    unsafe fn load_wide(&self, to: *mut u8, from: *const u8, _streams: bool) {
        check_wide(from, to, false);
        // SAFETY: `from` is live, and the caller vouches for its local.
        unsafe { to.copy_from_nonoverlapping(from, WIDE) }
    }

    unsafe fn store_wide(&self, to: *mut u8, from: *const u8) {
        check_wide(to, from, true);
        // SAFETY: `to` is live, and the caller vouches for its local.
        unsafe { to.copy_from_nonoverlapping(from, WIDE) }
    }

    unsafe fn add(&self, to: *mut u8, bits: u64, is_long: bool, is_float: bool) {
        let bytes = if is_long { size_of::<u64>() } else { size_of::<u32>() };
        checked(|state, id| state.access(id, to.addr(), bytes, bytes, false));
        let flushed = |value: f32| if value.is_subnormal() { 0f32.copysign(value) } else { value };
        // SAFETY: the number is live and aligned, and no other emulated thread is running.
        unsafe {
            match (is_long, is_float) {
                (false, false) => *to.cast() = (*to.cast::<u32>()).wrapping_add(bits as u32),
                (true, false) => *to.cast() = (*to.cast::<u64>()).wrapping_add(bits),
                (false, true) => *to.cast() = flushed(flushed(*to.cast()) + flushed(f32::from_bits(bits as u32))),
                (true, true) => *to.cast::<f64>() += f64::from_bits(bits),
            }
        }
    }

    unsafe fn peek(&self, from: *const u32) -> u32 {
        peek([Cell::Narrow(from.cast_mut())], size_of::<u32>())[0] as u32
    }

    unsafe fn glance(&self, from: *const u32) -> u32 {
        checked(|state, id| state.access(id, from.addr(), size_of::<u32>(), align_of::<u32>(), false));
        // SAFETY: the word is live and aligned, and no other emulated thread is running.
        unsafe { from.read() }
    }

    unsafe fn post(&self, to: *mut u32, value: u32) {
        checked(|state, id| state.post(id, Space::Device, &[(Cell::Narrow(to), value.into())], size_of::<u32>()));
    }

    unsafe fn peek_pair(&self, from: *const u64, values: *mut u64) {
        let pair = peek([from, from.wrapping_add(1)].map(|half| Cell::Wide(half.cast_mut())), WIDE);
        // SAFETY: the caller has room for both.
        unsafe { values.cast::<[u64; 2]>().write(pair) }
    }

    unsafe fn post_pair(&self, to: *mut u64, first: u64, second: u64) {
        post_pair(Space::Device, to, first, second);
    }

    unsafe fn post_pair_to_host(&self, to: *mut u64, first: u64, second: u64) {
        post_pair(Space::Host, to, first, second);
    }
}
