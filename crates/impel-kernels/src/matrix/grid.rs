//! Sources that follow a position's place in a grid.
//!
//! Both find the place of a run's first item, which the compiler then does once for the run, and count on from there.

use super::by_rows::InRow;
use crate::{
    divisor::Divisor,
    fault::Fault,
    run::Shape,
    simt::Machine,
    source::{Slice, Source},
    tuning::Profile,
    unroll,
};

/// The indices of a grid, in row-major order.
#[derive(Clone, Copy)]
pub struct Grid<const N: usize> {
    sides: [Divisor; N],
    len: usize,
}
crate::seal!([const N: usize] Grid<N>);

impl<const N: usize> Grid<N> {
    /// `None` if there are more than a `usize` holds.
    pub fn new(sides: [usize; N]) -> Option<Self> {
        let len = if sides.contains(&0) { 0 } else { sides.into_iter().try_fold(1, usize::checked_mul)? };
        Some(Self { sides: sides.map(|side| Divisor::new(side.max(1))), len })
    }
}

impl<const N: usize> Source for Grid<N> {
    type Item = [usize; N];
    type Staged = ();
    const PROFILE: Profile = Profile { largest: size_of::<[usize; N]>(), ..Profile::NONE };

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), slot: usize, index: usize) -> Result<[usize; N], Fault> {
        let is_in_row = InRow::<true>::is::<M, S>();
        let steps = if is_in_row { slot } else { slot % S::WIDTH };
        let (mut place, mut rest) = ([0; N], index - steps);
        unroll!(M, i < N, {
            let axis = N - 1 - i;
            (rest, place[axis]) = if axis == 0 { (0, rest) } else { self.sides[axis].divide(rest) };
        });
        if is_in_row && let Some(column) = place.last_mut() {
            *column = slot;
        }
        unroll!(M, step < S::WIDTH - 1, {
            let mut carries = step < steps;
            unroll!(M, i < N, {
                let axis = N - 1 - i;
                let next = place[axis] + usize::from(carries);
                carries &= axis > 0 && next == self.sides[axis].get();
                place[axis] = if carries { 0 } else { next };
            });
        });
        Ok(place)
    }
}

/// One row again and again.
#[derive(Clone, Copy)]
pub struct Cycle<T> {
    row: Slice<T>,
    grid: Grid<2>,
}
crate::seal!([T] Cycle<T>);

impl<T> Cycle<T> {
    /// It panics if that is more than a `usize` holds.
    ///
    /// # Safety
    /// Whatever takes it as part of a matrix takes it with rows of this length, and at the same positions.
    pub unsafe fn new(row: Slice<T>, times: usize) -> Self {
        Self { grid: Grid::new([times, row.len()]).expect("it is as long as its matrix"), row }
    }
}

impl<T: Copy> Source for Cycle<T> {
    type Item = T;
    type Staged = ();
    const PROFILE: Profile = Profile { largest: size_of::<T>(), looks_up: true, ..Profile::NONE };

    #[inline(always)]
    fn len(&self) -> usize {
        self.grid.len
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), slot: usize, index: usize) -> Result<T, Fault> {
        // SAFETY: the caller's promise. The grid has an item, so its columns are those of the row.
        unsafe {
            let column = if InRow::<false>::is::<M, S>() { slot } else { self.grid.get::<M, S>(&(), slot, index)?[1] };
            self.row.read::<M>(column)
        }
    }
}
