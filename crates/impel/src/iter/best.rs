//! Which of several items is the least or the greatest, and where it stands.

use crate::{Element, Result, call::Call, launch::fold};
use impel_kernels::{
    pass::Feed,
    step::{self, Enumerate, Stepped},
};

/// A NaN is unequal to itself, and so is a tuple that holds one, although its other members may decide a comparison.
#[expect(clippy::eq_op)]
#[inline(always)]
pub(super) fn is_nan<T: PartialEq>(item: &T) -> bool {
    item != item
}

/// Whether `later` takes the place of `earlier`.
fn wins<T: PartialOrd, const GREATEST: bool>(earlier: &T, later: &T) -> bool {
    !is_nan(earlier) && is_nan(later) | !if GREATEST { later <= earlier } else { later >= earlier }
}

pub(super) fn best<T: PartialOrd, const GREATEST: bool>(earlier: T, later: T) -> T {
    if wins::<T, GREATEST>(&earlier, &later) { later } else { earlier }
}

pub(super) fn best_second<A, T: PartialOrd, const GREATEST: bool>(earlier: (A, T), later: (A, T)) -> (A, T) {
    if wins::<T, GREATEST>(&earlier.1, &later.1) { later } else { earlier }
}

pub(super) fn best_with_position<T: Element + PartialOrd, F: Feed<Item = T>, const GREATEST: bool>(
    input: F,
    call: &mut Call,
) -> Result<Option<(usize, T)>> {
    if const { F::EXACT } {
        let best = fold::reduce(call, Stepped { input, step: Enumerate }, best_second::<usize, T, GREATEST>)?;
        return call.wait(best);
    }
    Ok(counted_best::<T, F, GREATEST>(input, call)?.1)
}

pub(super) fn exact_count<F: Feed>(mut input: F, call: &mut Call) -> Result<usize> {
    assert!(F::EXACT);
    input.learn(call)?;
    Ok(input.bound())
}

/// The number of items, and the best with its position.
pub(super) type Counted<T> = (usize, Option<(usize, T)>);

pub(super) fn counted_best<T: Element + PartialOrd, F: Feed<Item = T>, const GREATEST: bool>(
    input: F,
    call: &mut Call,
) -> Result<Counted<T>> {
    if const { F::EXACT } {
        let best = best_with_position::<T, F, GREATEST>(input, call)?;
        return Ok((exact_count(input, call)?, best));
    }
    // Positions are not known, so each total also counts its items, and holds the position among those.
    let counted = Stepped { input, step: step::Map(|item: T| (1, (0, item))) };
    let join = |(count, earlier): (usize, (usize, T)), (more, (position, item)): (usize, (usize, T))| {
        (count.wrapping_add(more), best_second::<usize, T, GREATEST>(earlier, (count.wrapping_add(position), item)))
    };
    let best = fold::reduce(call, counted, join)?;
    Ok(call.wait(best)?.map_or((0, None), |(count, best)| (count, Some(best))))
}
