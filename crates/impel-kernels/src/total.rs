//! A total that one thread builds from many values.

use crate::{
    fault::{Fault, Thread},
    func::Operator,
    simt::Machine,
    tuning::{FEW_CHOICES, SELECTED_BYTES, STRETCH},
};
use core::ops::Range;

/// Joins values in order, in two levels. A plain loop would add each float to an ever larger one, and lose its digits.
///
/// Only a CPU needs it, whose one lane takes a whole tile.
#[derive(Clone, Copy)]
pub struct Total<T> {
    /// That of the whole stretches.
    earlier: Option<T>,
    /// That of the `count` values since.
    recent: Option<T>,
    count: u32,
}

impl<T: Copy> Total<T> {
    /// Of no values.
    pub const EMPTY: Self = Self { earlier: None, recent: None, count: 0 };

    /// Whether the grouping can change a total. A loop over integers, where it cannot, stays plain enough to vectorise.
    #[inline(always)]
    pub fn may_round() -> bool {
        // A dev build compares the ids for each value, so the sizes rule out most types first.
        macro_rules! is_among {
            ($($type:ty)*) => {
                $((const { size_of::<T>() == size_of::<$type>() } && typeid::of::<T>() == typeid::of::<$type>()))||*
            };
        }
        !is_among!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize)
    }

    /// Of a value that may itself be a total.
    #[inline(always)]
    pub fn of(value: Option<T>) -> Self {
        Self { earlier: value, ..Self::EMPTY }
    }

    /// Joins one more value, if there is one. Returns whether that ended a stretch.
    #[inline(always)]
    pub fn push<M: Machine>(&mut self, t: &Thread<M>, op: &impl Operator<T>, value: Option<T>) -> bool {
        self.recent = t.join(op, self.recent, value);
        if !Self::may_round() {
            return false;
        }
        self.count += u32::from(value.is_some());
        let ends = self.count == STRETCH as u32;
        if ends {
            *self = Self::of(self.get(t, op));
        }
        ends
    }

    /// The total so far.
    #[inline(always)]
    pub fn get<M: Machine>(&self, t: &Thread<M>, op: &impl Operator<T>) -> Option<T> {
        t.join(op, self.earlier, self.recent)
    }

    /// The same, after which it is empty.
    #[inline(always)]
    pub fn take<M: Machine>(&mut self, t: &Thread<M>, op: &impl Operator<T>) -> Option<T> {
        core::mem::replace(self, Self::EMPTY).get(t, op)
    }
}

/// The total of at most `STRETCH` squared values by their positions, as a plain loop. `None` means that there are none, or that the thread has failed.
#[inline(always)]
pub fn of_range<M: Machine, T: Copy, Op: Operator<T>>(
    t: &Thread<M>,
    op: &Op,
    Range { start, end }: Range<usize>,
    read: impl Fn(usize) -> Result<T, Fault>,
) -> Option<T> {
    if start >= end || t.failed() {
        return None;
    }
    if Op::CHOOSES && end - start <= FEW_CHOICES {
        let choose = |best, i| Ok(op.call_among_few::<M>((best, read(i)?)));
        return t.attempt(|| (start + 1..end).try_fold(read(start)?, choose));
    }
    let op = |left, right| op.call::<M>((left, right));
    let plain = |total: T, first: usize, end| (first..end).try_fold(total, |total, i| Ok(op(total, read(i)?)));
    if Op::CHOOSES || !Total::<T>::may_round() {
        return t.attempt(|| plain(read(start)?, start + 1, end));
    }
    // In two levels, for the same reason as in a `Total`.
    t.attempt(
        #[inline(always)]
        || {
            let (mut earlier, mut next) = (None, start);
            loop {
                let (mut recent, last) = (read(next)?, next + STRETCH.min(end - next));
                next += 1;
                // The compiler may not regroup floats, so each would wait for the one before.
                while size_of::<T>() <= SELECTED_BYTES && last - next >= 4 {
                    let pairs = (op(read(next)?, read(next + 1)?), op(read(next + 2)?, read(next + 3)?));
                    (recent, next) = (op(recent, op(pairs.0, pairs.1)), next + 4);
                }
                let recent = plain(recent, next, last)?;
                let total = earlier.map_or(recent, |earlier| op(earlier, recent));
                if last == end {
                    return Ok(total);
                }
                (earlier, next) = (Some(total), last);
            }
        },
    )
}
