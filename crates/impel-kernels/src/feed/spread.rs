//! Reads a source one item to a lane at a time, where items are costly to make or to take.
//!
//! The kernel then has one copy of the closure, the closure's own loads lie side by side in neighbouring lanes, and few
//! items occupy many lanes. Rounds keep the pass's shape and fill only slot 0, so the drain needs no other code for them.

use crate::{
    fault::Fault,
    pass::{Drain, PassThread},
    run::{Ahead, Run, Shape},
    simt::{Machine, Probe},
    source::{Source, Uninit},
    tuning::SPREAD_COST,
};
use core::marker::PhantomData;

/// Makes one item of a source.
struct Reading<I>(PhantomData<I>);

impl<I: Source> Probe for Reading<I> {
    const COSTLY: u32 = SPREAD_COST;
    unsafe extern "C-unwind" fn run<M: Machine>(data: *mut u8) {
        // SAFETY: it never runs.
        unsafe {
            let (source, index) = data.cast::<(I, usize)>().read();
            data.cast::<Result<I::Item, Fault>>().write(source.read::<M>(index));
        }
    }
}

/// Hands the span's items to the drain if they are costly, and says whether they are. That is a constant.
///
/// # Safety
/// The span lies within the source and is this warp's alone, and the source's memory is still there.
#[inline(always)]
pub unsafe fn push_if_costly<M: Machine, S: Shape, I: Source, D: Drain<I::Item>>(
    cx: &PassThread<M>,
    source: &I,
    drain: &mut D,
) -> bool {
    if const { M::LANES == 1 || !D::TAKES_LATE } {
        false
    } else if D::is_costly::<M>() || if const { I::PROFILE.calls } { M::is_costly::<Reading<I>>() } else { false } {
        // rustc walks the arm that an `if const` does not take, but not the function that a constant does not name.
        let push: unsafe fn(&PassThread<M>, &I, &mut D) =
            const { if M::LANES == 1 || !D::TAKES_LATE { |_, _, _| () } else { push::<M, S, I> } };
        // SAFETY: the caller's promise.
        unsafe { push(cx, source, drain) };
        true
    } else {
        false
    }
}

/// # Safety
/// As for [`push_if_costly`].
// Not always inlined, which spares the emulator's builds. The PTX build inlines everything.
#[inline]
unsafe fn push<M: Machine, S: Shape, I: Source>(cx: &PassThread<M>, source: &I, drain: &mut impl Drain<I::Item>) {
    M::spread();
    let (lane, round) = (cx.m.lane(), M::LANES * S::WIDTH);
    let (haul, len, mut done) = ((S::ROUNDS * round) as u32, (cx.end - cx.start) as u32, 0);
    while done < len && !cx.stopped() {
        let start = cx.start + done as usize;
        // A lane that waits for one item at a time has too few loads in flight. Beside a closure's own loads, a prefetch only
        // takes turns of the cache from those.
        if !S::READS_BUFFERS && haul > 0 && done.is_multiple_of(haul) && len - done >= haul {
            // SAFETY: a whole haul is left of the span.
            unsafe { source.stage::<M, Ahead<S>>(&mut Uninit::uninit(), start + lane * S::WIDTH, round as isize) }
        }
        let mut run = Run::<_, S>::empty(start + lane);
        cx.attempt(|| {
            if (lane as u32) < len - done {
                // SAFETY: the item lies within the span, and is this lane's.
                run.set(0, Some(unsafe { source.read::<M>(start + lane) }?));
            }
            Ok(())
        });
        if !cx.stopped() {
            drain.accept(cx, run);
        }
        done += M::LANES as u32;
        M::keep_rolled();
    }
}
