//! What the lanes of a warp do together. Operators meet only neighbouring real values, in order.
//!
//! Avoid branching on one lane's condition both before and after a shuffle. rustc may then copy the shuffle into both
//! branches, which is still correct, but slow.

use crate::{
    fault::{Thread, split},
    func::Operator,
    run::{Run, Shape},
    simt::{Machine, Word},
    tuning::SELECTED_BYTES,
    unroll,
};
use core::{hint::select_unpredictable, mem::MaybeUninit, ops::Range};

/// Which lane a value comes from. Where there is no such lane, a lane keeps its own value.
#[derive(Clone, Copy)]
pub enum From {
    /// The lane with this number.
    Lane(u32),
    /// The lane this far below.
    Below(u32),
    /// The lane this far above.
    Above(u32),
}

#[inline(always)]
fn shuffle_words<M: Machine, T>(m: M, value: MaybeUninit<T>, from: From) -> MaybeUninit<T> {
    #[repr(C, align(4))]
    struct WholeWords<T>(MaybeUninit<T>);
    if M::LANES == 1 {
        return value;
    }
    let mut words = MaybeUninit::new(WholeWords(value));
    unroll!(M, i < size_of::<WholeWords<T>>() / 4, {
        // SAFETY: `WholeWords` is a whole number of aligned words, and a `Word` may hold anything.
        let word = unsafe { &mut *words.as_mut_ptr().cast::<Word>().add(i) };
        *word = match from {
            From::Lane(lane) => m.shuffle(*word, lane),
            From::Below(distance) => m.shuffle_up(*word, distance),
            From::Above(distance) => m.shuffle_down(*word, distance),
        };
    });
    // SAFETY: a `WholeWords` may hold anything.
    unsafe { words.assume_init() }.0
}

/// The value of another lane.
#[inline(always)]
pub fn shuffle<M: Machine, T: Copy>(m: M, value: T, from: From) -> T {
    // SAFETY: every word comes from the same lane's valid value.
    unsafe { shuffle_words(m, MaybeUninit::new(value), from).assume_init() }
}

/// The value of another lane, if it has one. `full` says that every lane has, which saves a shuffle.
#[inline(always)]
pub fn shuffle_some<M: Machine, T: Copy>(m: M, value: Option<T>, full: bool, from: From) -> Option<T> {
    let (present, value) = split(value);
    let present = full || shuffle(m, u32::from(present), from) != 0;
    let value = shuffle_words(m, value, from);
    // SAFETY: the lane that the words come from had a value.
    if present { Some(unsafe { value.assume_init() }) } else { None }
}

/// What another lane has in a slot, be it an item or not. Unlike [`shuffle`], it takes those that are not `Copy`.
///
/// # Safety
/// `slot` is room for an item among this lane's locals.
#[inline(always)]
pub unsafe fn shuffle_slot<M: Machine, T>(m: M, slot: *const T, lane: u32) -> MaybeUninit<T> {
    // SAFETY: the caller's promise, and a `MaybeUninit` may hold anything.
    shuffle_words(m, unsafe { slot.cast::<MaybeUninit<T>>().read() }, From::Lane(lane))
}

/// The votes of the lanes below this one.
#[inline(always)]
pub fn below(m: impl Machine, votes: u32) -> u32 {
    votes & !(u32::MAX << m.lane())
}

/// Which lanes take part in a [`reduce`] or a [`scan`].
#[derive(Clone, Copy)]
pub enum Lanes {
    /// All, and each has a value.
    Full,
    /// Those that have a value.
    Sparse,
    /// Those of the first so many that have one. This takes the least code.
    First(usize),
}

impl Lanes {
    /// Those of a round.
    #[inline(always)]
    pub fn of<T, S: Shape>(run: &Run<T, S>) -> Self {
        if run.full { Self::Full } else { Self::Sparse }
    }

    #[inline(always)]
    fn count<M: Machine>(self) -> usize {
        if let Self::First(count) = self { count } else { M::LANES }
    }

    /// Calls `step` with the distances 1, 2, 4 and so on that lie within them.
    ///
    /// Only rounds of small items are worth unrolling, and sparse ones only up to `SPARSE_BYTES`. The driver takes longer to
    /// compile a longer kernel.
    #[inline(always)]
    fn for_each_distance<M: Machine, T, const SPARSE_BYTES: usize>(self, mut step: impl FnMut(u32)) {
        let is_unrolled = match self {
            Self::Full => size_of::<T>() <= 16,
            Self::Sparse => size_of::<T>() <= SPARSE_BYTES,
            Self::First(_) => false,
        };
        if is_unrolled {
            return unroll!(M, bit < M::LANES.ilog2() as usize, { step(1 << bit) });
        }
        let mut distance = 1;
        while distance < self.count::<M>() as u32 {
            step(distance);
            distance *= 2;
            M::keep_rolled();
        }
    }
}

/// Joins the values of the lanes. Only lane 0 gets the result.
#[inline(always)]
pub fn reduce<M: Machine, T: Copy, Op: Operator<T>>(
    t: &Thread<M>,
    op: &Op,
    value: Option<T>,
    lanes: Lanes,
) -> Option<T> {
    let (m, lane, (is_there, mut value)) = (t.m, t.m.lane() as u32, split(Op::or_neutral(value)));
    let there = if matches!(lanes, Lanes::Full) || Op::NEUTRAL.is_some() { None } else { Some(m.ballot(is_there)) };
    // A bit for each value that ends up in this lane. Those are its own and the next, as far as its number has final zeros.
    let mine = there.map(|there| there >> lane & u32::MAX >> (32 - (1 << (lane | 32).trailing_zeros())));
    lanes.for_each_distance::<M, T, SELECTED_BYTES>(|distance| {
        let (right, half) = (shuffle_words(m, value, From::Above(distance)), !(u32::MAX << distance));
        let (has_left, has_right) = match mine {
            Some(mine) => (mine & half != 0, mine & half << distance != 0),
            None => (true, lane & (2 * distance - 1) == 0),
        };
        if has_left & has_right {
            // SAFETY: each side has the total of a lane's value and those that it has taken in.
            value.write(unsafe { t.apply(op, value.assume_init(), right.assume_init()) });
        }
        if const { size_of::<T>() <= SELECTED_BYTES } {
            value = select_unpredictable(has_left, value, right);
        } else if !has_left {
            value = right;
        }
    });
    let reached = u32::MAX >> (32 - lanes.count::<M>().next_power_of_two());
    // SAFETY: it has taken in a value.
    mine.is_none_or(|mine| mine & reached != 0).then(|| unsafe { value.assume_init() })
}

/// The least value of any lane.
#[inline(always)]
pub fn min<M: Machine>(m: M, mut value: u32) -> u32 {
    unroll!(M, step < M::LANES.ilog2() as usize, {
        value = value.min(shuffle(m, value, From::Lane(m.lane() as u32 ^ (1 << step))));
    });
    value
}

/// The sum of the counts of the lanes below this one, and the sum of all. No count exceeds `most`.
#[inline(always)]
pub fn offsets<M: Machine>(m: M, count: u32, most: usize) -> (u32, u32) {
    let mut before = 0;
    unroll!(M, bit < most.ilog2() as usize + 1, {
        before += below(m, m.ballot(count & 1 << bit != 0)).count_ones() << bit;
    });
    (before, shuffle(m, before + count, From::Lane(M::LANES as u32 - 1)))
}

/// The running value that reaches this lane from `carry` through the lanes below. It starts afresh at each lane with a
/// bit in `heads`. Leaves the value after the last lane in `carry`.
#[inline(always)]
pub fn scan<M: Machine, T: Copy, Op: Operator<T>>(
    t: &Thread<M>,
    op: &Op,
    value: Option<T>,
    lanes: Lanes,
    heads: u32,
    carry: &mut Option<T>,
) -> Option<T> {
    let (mut value, full) = (Op::or_neutral(value), matches!(lanes, Lanes::Full) || Op::NEUTRAL.is_some());
    let lane = t.m.lane() as u32;
    let heads_so_far = heads << (31 - lane);
    let reach = (heads_so_far | 1 << (31 - lane)).leading_zeros();
    lanes.for_each_distance::<M, T, 4>(|distance| {
        let left = shuffle_some(t.m, value, full, From::Below(distance));
        if reach >= distance {
            value = t.join(op, left, value);
        }
    });
    if heads_so_far == 0 {
        value = t.join(op, *carry, value);
    }
    let before = shuffle_some(t.m, value, full, From::Below(1));
    let before = if lane == 0 { *carry } else { before };
    *carry = shuffle_some(t.m, value, full, From::Lane(lanes.count::<M>() as u32 - 1));
    before
}

/// Scans a round of `(starts a segment, value)` items on from `carry`, and leaves the running value there.
///
/// Calls `visit(k, starts, before, after)` for each item of this lane, with the running values on both sides of it.
/// Returns the lanes in which a segment starts.
#[inline(always)]
pub fn scan_round<M: Machine, T: Copy, S: Shape>(
    t: &Thread<M>,
    op: &impl Operator<T>,
    run: &Run<(bool, T), S>,
    segmented: bool,
    carry: &mut Option<T>,
    mut visit: impl FnMut(usize, bool, Option<T>, T),
) -> u32 {
    let mut starts_here = false;
    unroll!(M, k < S::WIDTH, { starts_here |= matches!(run.get(k), Some((true, _))) });
    let heads = if segmented { t.m.ballot(starts_here) } else { 0 };
    let mut running = if M::LANES == 1 {
        *carry
    } else {
        let mut total = None;
        unroll!(M, k < S::WIDTH, {
            if let Some((starts, value)) = run.get(k) {
                total = Some(extend(t, op, total, starts, value));
            }
        });
        scan(t, op, total, Lanes::of(run), heads, carry)
    };
    unroll!(M, k < S::WIDTH, {
        if let Some((starts, value)) = run.get(k) {
            let after = extend(t, op, running, starts, value);
            visit(k, starts, running, after);
            running = Some(after);
        }
    });
    if M::LANES == 1 {
        *carry = running;
    }
    heads
}

/// The running value after an item.
#[inline(always)]
pub fn extend<M: Machine, T: Copy>(
    t: &Thread<M>,
    op: &impl Operator<T>,
    running: Option<T>,
    starts: bool,
    value: T,
) -> T {
    match running {
        Some(running) if !starts => t.apply(op, running, value),
        _ => value,
    }
}

/// The first number in `range` for which `is_before` is false, or the range's end. Each lane probes once in a step.
///
/// The result lies in the range or at its end whatever `is_before` says.
#[inline(always)]
pub fn partition_point<M: Machine>(m: M, range: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let gap = range.len() / M::LANES.max(2) + 1;
    search(m, range.start + gap - 1, gap, range, is_before)
}

/// The same in `0..len`, with a first step that probes the neighbours of a guess.
#[inline(always)]
pub fn partition_point_near<M: Machine>(m: M, len: usize, guess: usize, is_before: impl Fn(usize) -> bool) -> usize {
    search(m, guess.min(len).saturating_sub(M::LANES / 2), 1, 0..len, is_before)
}

/// The lanes' first probes lie `gap` apart from `first` on, which is in the range or at its end.
#[inline(always)]
fn search<M: Machine>(
    m: M,
    mut first: usize,
    mut gap: usize,
    range: Range<usize>,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let probe = first + m.lane() * gap;
        let passed = m.ballot(probe < high && is_before(probe)).trailing_ones() as usize;
        if passed > 0 {
            low = first + (passed - 1) * gap + 1;
        }
        if passed < M::LANES {
            high = high.min(first + passed * gap);
        }
        gap = (high - low) / M::LANES.max(2) + 1;
        first = low + gap - 1;
    }
    low
}
