//! How the one lane of a CPU makes the total of a row, however long.

use crate::{
    fault::{Fault, Thread},
    func::Operator,
    simt::Machine,
    total,
    tuning::{SELECTED_BYTES, STRETCH, rows::JOINED},
};
use core::{mem::MaybeUninit, ops::Range};

/// The total of some values by their positions. `None` means that there are none, or that the thread has failed.
#[inline(always)]
pub fn fold<M: Machine, T: Copy>(
    t: &Thread<M>,
    op: &impl Operator<T>,
    values: Range<usize>,
    read: impl Fn(usize) -> Result<T, Fault>,
) -> Option<T> {
    in_parts(
        t,
        op,
        values,
        STRETCH * STRETCH,
        #[inline(always)]
        |part| total::of_range(t, op, part, &read),
    )
}

/// The same where `read` also stores. Small values are then made in a loop of their own and joined in a tree, since the
/// compiler can vectorise both, but may not regroup the floats of a plain fold.
#[inline(always)]
pub fn fold_apart<M: Machine, T: Copy, Op: Operator<T>, R: Fn(usize) -> Result<T, Fault>>(
    t: &Thread<M>,
    op: &Op,
    values: Range<usize>,
    read: R,
) -> Option<T> {
    let fold: fn(&Thread<M>, &Op, Range<usize>, R) -> Option<T> =
        const { if size_of::<T>() <= SELECTED_BYTES { in_trees } else { fold } };
    fold(t, op, values, read)
}

#[inline(always)]
fn in_trees<M: Machine, T: Copy>(
    t: &Thread<M>,
    op: &impl Operator<T>,
    values: Range<usize>,
    read: impl Fn(usize) -> Result<T, Fault>,
) -> Option<T> {
    /// A vector that lies across two pages is slow to store.
    #[repr(C, align(64))]
    struct Aligned<T>([T; STRETCH]);
    let mut room = MaybeUninit::<Aligned<T>>::uninit();
    let room = room.as_mut_ptr().cast::<T>();
    let of_stretch = |Range { start, end }| {
        t.attempt(
            #[inline(always)]
            // SAFETY: a part is not empty, and fits the room.
            || unsafe {
                for k in 0..end - start {
                    room.add(k).write(read(start + k)?);
                }
                Ok(tree::<M, T>(op, room, end - start))
            },
        )
    };
    in_parts(
        t,
        op,
        values,
        STRETCH * STRETCH,
        #[inline(always)]
        |part| in_parts(t, op, part, STRETCH, of_stretch),
    )
}

/// Joins the totals of parts that have at least one value and at most `most`.
#[inline(always)]
fn in_parts<M: Machine, T: Copy>(
    t: &Thread<M>,
    op: &impl Operator<T>,
    Range { mut start, end }: Range<usize>,
    most: usize,
    of_part: impl Fn(Range<usize>) -> Option<T>,
) -> Option<T> {
    let mut total = None;
    while start < end && !t.failed() {
        let next = start + most.min(end - start);
        let part = of_part(start..next)?;
        (total, start) = (Some(total.map_or(part, |total| t.apply(op, total, part))), next);
    }
    total.filter(|_| !t.failed())
}

/// The total of some values, which it overwrites. It runs under the caller's guard.
///
/// # Safety
/// There are `len` of them, and at least one.
#[inline(always)]
unsafe fn tree<M: Machine, T: Copy>(op: &impl Operator<T>, values: *mut T, mut len: usize) -> T {
    let op = |left, right| op.call::<M>((left, right));
    // The total of the values that have filled no group. They come after all that are left.
    let mut tail = None;
    // SAFETY: the caller's promise. A group's totals go no further than its own place, once it is read.
    unsafe {
        loop {
            let (groups, grouped) = (len / JOINED, len - len % JOINED);
            if grouped < len {
                let mut rest = values.add(grouped).read();
                for k in grouped + 1..len {
                    rest = op(rest, values.add(k).read());
                }
                let rest = tail.map_or(rest, |tail| op(rest, tail));
                if groups == 0 {
                    return rest;
                }
                tail = Some(rest);
            }
            for group in 0..groups {
                let mut level = values.cast::<[T; JOINED]>().add(group).read();
                for k in 0..JOINED / 2 {
                    level[k] = op(level[2 * k], level[2 * k + 1]);
                }
                for k in 0..JOINED / 4 {
                    values.add(group * (JOINED / 4) + k).write(op(level[2 * k], level[2 * k + 1]));
                }
            }
            len = grouped / 4;
        }
    }
}
