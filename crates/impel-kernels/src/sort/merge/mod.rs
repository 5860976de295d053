//! Merge sort, of all rows or within segments.
//!
//! [`SortTiles`] makes a sorted run of each tile. Each pass then doubles the runs: [`Partition`] cuts the merge of each
//! pair into equal tasks, and [`Merge`] does them. Where two runs meet, only the rows of the segment that lies across
//! the seam change places.

mod pass;
mod segments;
mod tile;
mod tiles;

pub use pass::{Merge, Partition, Task};
pub use segments::{Cut, CutTiles, Length, Segments, Split, Whole};
pub use tiles::SortTiles;

use super::Compare;
use crate::{
    fault::Thread,
    simt::{Machine, Word},
    unroll,
};
use core::{hint::select_unpredictable, mem::MaybeUninit};

/// Whether `left` comes strictly before `right`. After a panic nothing does.
#[inline(always)]
fn precedes<M: Machine, T>(t: &Thread<M>, compare: &impl Compare<T>, left: &T, right: &T) -> bool {
    !t.failed()
        && t.call(
            #[inline(always)]
            || compare.call::<M>((left, right)).is_lt(),
        )
        .unwrap_or(false)
}

/// `if condition { yes } else { no }`, word by word. A choice between large rows would otherwise be one between their
/// addresses, which keeps them out of registers.
#[inline(always)]
fn choose<M: Machine, T: Copy>(condition: bool, yes: MaybeUninit<T>, no: MaybeUninit<T>) -> MaybeUninit<T> {
    #[repr(C, align(4))]
    struct Words<T>(MaybeUninit<T>);
    if const { matches!(size_of::<T>(), 0 | 1 | 2 | 4 | 8) } {
        return if condition { yes } else { no };
    }
    let (yes, mut chosen) = (MaybeUninit::new(Words(yes)), MaybeUninit::new(Words(no)));
    unroll!(M, i < size_of::<Words<T>>() / size_of::<Word>(), {
        // SAFETY: `Words` is a whole number of aligned words, and a `Word` may hold anything.
        let (yes, chosen) =
            unsafe { (yes.as_ptr().cast::<Word>().add(i).read(), &mut *chosen.as_mut_ptr().cast::<Word>().add(i)) };
        *chosen = select_unpredictable(condition, yes, *chosen);
    });
    // SAFETY: a `Words` may hold anything.
    unsafe { chosen.assume_init() }.0
}
