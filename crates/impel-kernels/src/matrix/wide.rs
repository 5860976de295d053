//! A warp on its way down a wide matrix. Each lane takes a few columns of some band, a warp's width apart.

use super::{Bands, clear, item_bytes};
use crate::{
    pass::PassThread,
    run::Shape,
    simt::Machine,
    source::Source,
    tuning::matrix::{MOST_COLUMNS, Reach},
    unroll,
    warp::{self, From},
};
use core::{marker::PhantomData, mem::MaybeUninit, ops::Range};

/// What is left of one column of a band.
#[derive(Clone, Copy)]
pub struct Column {
    /// The position of its next item.
    pub position: usize,
    /// That item's row in the matrix.
    pub row: usize,
    /// The items from there on, or 0 if the lane has no such column.
    pub left: u32,
}

/// One lane's columns, for totals of type `T`. A `SHALLOW` matrix is a single band, which may be a single row.
///
/// As a [`Shape`] it has a round for each row of a whole haul. The rows that are left after those go one by one.
pub struct Wide<I, T, const SHALLOW: bool> {
    pub columns: [Column; MOST_COLUMNS],
    pub width: usize,
    types: PhantomData<(I, T)>,
}
crate::seal!([I, T, const SHALLOW: bool] Wide<I, T, SHALLOW>);

impl<I: Source, T, const SHALLOW: bool> Shape for Wide<I, T, SHALLOW> {
    type Slots<U> = [U; 1];
    const WIDTH: usize = 1;
    const ROUNDS: usize = Self::REACH.rows;
}

impl<I: Source, T, const SHALLOW: bool> Wide<I, T, SHALLOW> {
    const REACH: Reach = Reach::wide(item_bytes::<I>(), size_of::<T>(), SHALLOW);
    pub const COLUMNS: usize = Self::REACH.columns;

    /// Starts on the first span of some units.
    #[inline(always)]
    pub fn new<M: Machine>(m: M, bands: &Bands, units: Range<usize>) -> Self {
        let (width, mut columns) = (bands.width.get(), [Column { position: 0, row: 0, left: 0 }; MOST_COLUMNS]);
        unroll!(M, k < Self::COLUMNS, {
            let unit = Self::unit(m, units.start, k);
            let (band, column) = if SHALLOW { (0, unit) } else { bands.width.divide(unit) };
            let row = band * bands.rows;
            let left = if unit < units.end { bands.rows.min(bands.height - row) } else { 0 };
            columns[k] = Column { position: row * width + column, row, left: left as u32 };
        });
        Self { columns, width, types: PhantomData }
    }

    /// The unit of work that is this lane's column `k` in a span: its place among the columns of all bands.
    #[inline(always)]
    pub fn unit<M: Machine>(m: M, start: usize, k: usize) -> usize {
        start + m.lane() + k * M::LANES
    }

    /// Whether a column takes part in the next haul.
    #[inline(always)]
    pub fn takes<S: Shape>(&self, k: usize) -> bool {
        self.columns[k].left >= S::ROUNDS as u32
    }

    /// Reads a haul if there is one, and calls `visit(k, round, item)` for its items under a guard, column by column.
    /// Returns false if there is none, or if a lane has failed.
    ///
    /// # Safety
    /// The bands are the source's, and the contract of [`Source::get`] holds.
    #[inline(always)]
    pub unsafe fn read<M: Machine, S: Shape>(
        &self,
        cx: &PassThread<M>,
        input: &I,
        mut visit: impl FnMut(usize, usize, I::Item),
    ) -> bool {
        let mut takers = 0u32;
        unroll!(M, k < Self::COLUMNS, { takers |= u32::from(self.takes::<S>(k)) << k });
        if !cx.m.any(takers != 0) || cx.stopped() {
            return false;
        }
        let mut staged = [const { MaybeUninit::<I::Staged>::uninit() }; MOST_COLUMNS];
        clear(cx.m, &mut staged, Self::COLUMNS);
        unroll!(M, k < Self::COLUMNS, {
            if self.takes::<S>(k) {
                // SAFETY: the column has these rows, and staging registers may hold anything.
                unsafe {
                    input.stage::<M, S>(staged[k].assume_init_mut(), self.columns[k].position, self.width as isize)
                };
            }
        });
        // The shuffle changes nothing, but keeps the compiler from moving each column's loads to where they are used.
        let takers = warp::shuffle(cx.m, takers, From::Lane(cx.m.lane() as u32));
        cx.attempt(
            #[inline(always)]
            || {
                unroll!(M, k < Self::COLUMNS, {
                    if takers >> k & 1 != 0 {
                        unroll!(M, round < S::ROUNDS, {
                            let position = self.columns[k].position + round * self.width;
                            // SAFETY: the item was staged, and is this lane's alone.
                            visit(k, round, unsafe {
                                input.get::<M, S>(staged[k].assume_init_ref(), round, position)
                            }?);
                        });
                    }
                });
                Ok(())
            },
        );
        !cx.stopped()
    }

    /// Moves on past a haul.
    #[inline(always)]
    pub fn advance<M: Machine, S: Shape>(&mut self) {
        unroll!(M, k < Self::COLUMNS, {
            let rows = if self.takes::<S>(k) { S::ROUNDS } else { 0 };
            let Column { position, row, left } = self.columns[k];
            self.columns[k] =
                Column { position: position + rows * self.width, row: row + rows, left: left - rows as u32 };
        });
    }
}
