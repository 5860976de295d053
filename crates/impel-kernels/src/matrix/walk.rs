//! A warp on its way down the columns of a band.
//!
//! In a wide matrix a lane takes a few columns, a warp's width apart. In a narrow one the warp loads whole rows side by
//! side, and deals them out through shared memory, so that each *group* of lanes gets neighbouring rows.

use super::{Bands, Lone, item_bytes};
use crate::{
    func::{Func, Operator},
    memory::{self, Region},
    pass::{Layout, PassThread},
    simt::Machine,
    source::{Source, Uninit},
    tuning::matrix::{MOST_COLUMNS, MOST_LOADS, Reach},
    unroll,
    warp::{self, From},
};
use core::{marker::PhantomData, mem::MaybeUninit, ops::Range};

/// One column of a band, as a lane sees it.
#[derive(Clone, Copy)]
pub struct Column {
    /// Its place among the columns of all bands.
    pub place: usize,
    /// The position of the first item that the lane loads.
    first: usize,
    /// The band's first row.
    top: usize,
    /// The band's rows, or 0 if the lane has no such column.
    pub rows: u32,
}

/// One lane's state, for totals of type `T`. Item `row * COLUMNS + k` of a haul belongs to its column `k`.
pub struct Walk<I: Source, T, const NARROW: bool, const ONE_BAND: bool> {
    pub columns: [Column; MOST_COLUMNS],
    pub items: [MaybeUninit<I::Item>; MOST_LOADS],
    width: usize,
    groups: u32,
    group: u32,
    /// The rows before this haul.
    done: u32,
    total: PhantomData<T>,
}

/// The shared memory through which a warp deals out the rows of a narrow matrix.
pub fn place_room<I: Source>(layout: &mut Layout, bands: &Bands) -> Region<I::Item> {
    let rows = Reach::narrow(item_bytes::<I>()).rows;
    let items = if bands.is_narrow() && rows > 1 { rows * layout.limits.lanes() } else { 0 };
    Region::place(&mut layout.shared_bytes, layout.tile.warps, items)
}

impl<I: Source<Item: Copy>, T: Copy, const NARROW: bool, const ONE_BAND: bool> Walk<I, T, NARROW, ONE_BAND> {
    const REACH: Reach = match NARROW {
        true => Reach::narrow(item_bytes::<I>()),
        false => Reach::wide(item_bytes::<I>(), size_of::<T>(), ONE_BAND),
    };
    pub const COLUMNS: usize = Self::REACH.columns;
    pub const ROWS: usize = Self::REACH.rows;
    /// Whether a lane works on other items than it loads.
    pub const DEALS: bool = NARROW && Self::ROWS > 1;

    /// Starts on the first span of some units.
    #[inline(always)]
    pub fn new<M: Machine>(m: M, bands: &Bands, units: Range<usize>) -> Self {
        let (width, groups) = (bands.width.get(), if NARROW { bands.abreast } else { 1 });
        let (group, in_group) = if NARROW { bands.width.divide(m.lane()) } else { (0, 0) };
        let mut columns = [Column { place: 0, first: 0, top: 0, rows: 0 }; MOST_COLUMNS];
        unroll!(M, k < Self::COLUMNS, {
            let unit = units.start + k * M::LANES + m.lane();
            let (band, column) = match (NARROW, ONE_BAND) {
                (true, _) => (units.start / M::LANES, in_group),
                (_, true) => (0, unit),
                _ => bands.width.divide(unit),
            };
            let (top, place) = (band * bands.rows, if NARROW { band * width + column } else { unit });
            let rows = if unit < units.end && group < groups { bands.rows.min(bands.height - top) } else { 0 };
            columns[k] = Column { place, first: (top + group) * width + column, top, rows: rows as u32 };
        });
        let (items, groups, group) = ([MaybeUninit::uninit(); MOST_LOADS], groups as u32, group as u32);
        Self { columns, items, width, groups, group, done: 0, total: PhantomData }
    }

    /// Whether the warp has another haul.
    #[inline(always)]
    pub fn goes_on<M: Machine>(&self, cx: &PassThread<M>) -> bool {
        // No later column of a lane lies in a higher band than its first.
        cx.m.any(self.done < self.columns[0].rows) && !cx.stopped()
    }

    /// Moves on to the next haul.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.done += Self::ROWS as u32 * self.groups;
    }

    /// Whether the lane loads an item of the haul.
    #[inline(always)]
    pub fn loads(&self, row: usize, k: usize) -> bool {
        ((row as u32 * self.groups) as i32) < self.columns[k].rows as i32 - (self.done + self.group) as i32
    }

    /// The position of an item that it loads.
    #[inline(always)]
    pub fn position(&self, row: usize, k: usize) -> usize {
        self.columns[k].first + (self.done + row as u32 * self.groups) as usize * self.width
    }

    /// The band's rows before those that the lane holds once they are dealt.
    #[inline(always)]
    fn above(&self) -> u32 {
        self.done + self.group * Self::ROWS as u32
    }

    /// Whether it then holds an item.
    #[inline(always)]
    pub fn holds(&self, row: usize, k: usize) -> bool {
        (row as i32) < self.columns[k].rows as i32 - self.above() as i32
    }

    /// Whether it is in the group with the last rows of a haul.
    #[inline(always)]
    pub fn is_last_group(&self) -> bool {
        self.group + 1 == self.groups
    }

    /// Reads the haul, and gives each lane its items. Returns false if a lane has failed.
    ///
    /// # Safety
    /// The bands are the source's, and the contract of [`Source::get`] holds. No lane is using the `room`, which comes
    /// from [`place_room`].
    #[inline(always)]
    pub unsafe fn load<M: Machine>(&mut self, cx: &PassThread<M>, input: &I, room: *mut I::Item) -> bool {
        let mut staged = [const { MaybeUninit::<I::Staged>::uninit() }; MOST_LOADS];
        unroll!(M, slot < Self::ROWS * Self::COLUMNS, {
            let (row, k, staged) = (slot / Self::COLUMNS, slot % Self::COLUMNS, staged[slot].write(Uninit::uninit()));
            if self.loads(row, k) {
                // SAFETY: the item lies in the band.
                unsafe { input.stage::<M, Lone>(staged, self.position(row, k), 0) };
            }
        });
        cx.attempt(
            #[inline(always)]
            || {
                unroll!(M, slot < Self::ROWS * Self::COLUMNS, {
                    let (row, k) = (slot / Self::COLUMNS, slot % Self::COLUMNS);
                    if self.loads(row, k) {
                        // SAFETY: it was staged, and is this lane's alone.
                        let item =
                            unsafe { input.get::<M, Lone>(staged[slot].assume_init_ref(), 0, self.position(row, k)) };
                        self.items[slot].write(item?);
                    }
                });
                Ok(())
            },
        );
        if cx.stopped() {
            return false;
        }
        if const { Self::DEALS } {
            // SAFETY: the caller's promise, and the lanes hold just the items that they have loaded.
            unsafe {
                self.store::<M, false>(cx.m, room);
                cx.m.sync_warp();
                self.fetch::<M, true>(cx.m, room);
            }
        }
        true
    }

    /// Where an item of a narrow haul lies in the room, if the lane has it: as it is loaded, or as it is `DEALT`.
    #[inline(always)]
    fn slot<M: Machine, const DEALT: bool>(&self, m: M, room: *mut I::Item, row: usize) -> Option<*mut I::Item> {
        let (lane, width) = (m.lane() as u32, self.width as u32);
        let rows_on = if DEALT { self.group * (Self::ROWS as u32 - 1) + row as u32 } else { row as u32 * self.groups };
        let has = if DEALT { self.holds(row, 0) } else { self.loads(row, 0) };
        has.then_some(room.wrapping_add((lane + rows_on * width) as usize))
    }

    /// Puts the lane's items in the room.
    ///
    /// # Safety
    /// The room comes from [`place_room`], and no other lane is using these slots.
    #[inline(always)]
    pub unsafe fn store<M: Machine, const DEALT: bool>(&self, m: M, room: *mut I::Item) {
        unroll!(M, row < Self::ROWS, {
            if let Some(slot) = self.slot::<M, DEALT>(m, room, row) {
                // SAFETY: the caller's promise.
                unsafe { memory::write::<M, _>(slot.cast(), self.items[row]) };
            }
        });
    }

    /// Takes the lane's items from the room.
    ///
    /// # Safety
    /// All lanes have stored theirs, and a barrier has passed since.
    #[inline(always)]
    pub unsafe fn fetch<M: Machine, const DEALT: bool>(&mut self, m: M, room: *mut I::Item) {
        unroll!(M, row < Self::ROWS, {
            self.items[row] = match self.slot::<M, DEALT>(m, room, row) {
                // SAFETY: the caller's promise.
                Some(slot) => unsafe { memory::read::<M, _>(slot.cast()) },
                None => MaybeUninit::uninit(),
            };
        });
    }

    /// The total of a column of the haul, up to the end of this lane's group. `operand` sees each row and item.
    ///
    /// # Safety
    /// The haul is [loaded](Self::load).
    #[inline(always)]
    pub unsafe fn total<M: Machine>(
        &self,
        cx: &PassThread<M>,
        k: usize,
        operand: &impl Func<(usize, I::Item), Output = T>,
        op: &impl Operator<T>,
    ) -> Option<T> {
        let top = self.columns[k].top + self.above() as usize;
        // SAFETY: it is called only for an item that the lane holds.
        let operand =
            |row: usize| operand.call::<M>((top + row, unsafe { self.items[row * Self::COLUMNS + k].assume_init() }));
        let mut total = None;
        if self.holds(0, k) {
            let mut running = operand(0);
            unroll!(M, row < Self::ROWS, {
                if row > 0 && self.holds(row, k) {
                    running = cx.apply(op, running, operand(row));
                }
            });
            total = Some(running);
        }
        let mut distance = self.width as u32;
        while NARROW && cx.m.agreed(distance < self.groups * self.width as u32) {
            let earlier = warp::shuffle_some(cx.m, total, false, From::Below(distance));
            total = cx.join(op, earlier.filter(|_| cx.m.lane() as u32 >= distance), total);
            distance *= 2;
            M::keep_rolled();
        }
        total
    }

    /// The running value before this lane's group, from that after each group. Leaves that after the last in `carry`.
    #[inline(always)]
    pub fn hand_on<M: Machine>(&self, m: M, after: Option<T>, carry: &mut Option<T>) -> Option<T> {
        let width = self.width as u32;
        let before = warp::shuffle_some(m, after, false, From::Below(width));
        let before = if self.group == 0 { *carry } else { before };
        let last = m.lane() as u32 + (self.groups - 1) * width - self.group * width;
        *carry = warp::shuffle_some(m, after, false, From::Lane(last));
        before
    }
}
