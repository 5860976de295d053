//! A warp on its way down a band of a narrow matrix.
//!
//! It loads a haul of whole rows as they lie, and deals them out through shared memory. Each *group* of lanes, with one
//! lane for each column, thus gets neighbouring rows.

use super::{Bands, Lone, clear, item_bytes};
use crate::{
    func::Operator,
    memory::{self, Region},
    pass::{Layout, PassThread},
    simt::Machine,
    source::Source,
    tuning::matrix::{MOST_LOADS, Reach},
    unroll,
    warp::{self, From},
};
use core::{mem::MaybeUninit, ops::Range};

/// One lane's state.
pub struct Narrow<I: Source> {
    /// Its column's place among the columns of all bands.
    pub place: usize,
    /// Its items of the haul.
    pub items: [MaybeUninit<I::Item>; MOST_LOADS],
    /// The haul's first row.
    row: usize,
    /// The band's rows from there on.
    left: u32,
    width: u32,
    groups: u32,
    /// The lanes that are left over after the last group have a higher number.
    group: u32,
    room: *mut I::Item,
}

impl<I: Source<Item: Copy>> Narrow<I> {
    /// The items that a lane has of a haul.
    pub const ROWS: usize = Reach::narrow(item_bytes::<I>()).rows;
    /// Whether those that it works on differ from those that it loads.
    pub const DEALS: bool = Self::ROWS > 1;

    /// The shared memory through which warps deal, if they do.
    pub fn place_room(layout: &mut Layout, bands: &Bands) -> Region<I::Item> {
        let items = if bands.is_narrow() && Self::DEALS { Self::ROWS * layout.limits.lanes() } else { 0 };
        Region::place(&mut layout.shared_bytes, layout.tile.warps, items)
    }

    /// Starts on the band of a span, which may be empty.
    #[inline(always)]
    pub fn new<M: Machine>(m: M, bands: &Bands, units: Range<usize>, room: Region<I::Item>) -> Self {
        let (band, (group, column)) = (units.start / M::LANES, bands.width.divide(m.lane()));
        let row = band * bands.rows;
        Self {
            place: band * bands.width.get() + column,
            items: [MaybeUninit::uninit(); MOST_LOADS],
            row,
            left: if units.is_empty() { 0 } else { bands.rows.min(bands.height - row) as u32 },
            width: bands.width.get() as u32,
            groups: bands.abreast as u32,
            group: group as u32,
            room: room.mine(m),
        }
    }

    /// Whether the band has more rows.
    #[inline(always)]
    pub fn has_rows(&self) -> bool {
        self.left > 0
    }

    /// Those of the haul.
    #[inline(always)]
    fn rows(&self) -> u32 {
        self.left.min(Self::ROWS as u32 * self.groups)
    }

    /// Moves on past a haul.
    #[inline(always)]
    pub fn advance(&mut self) {
        (self.row, self.left) = (self.row + self.rows() as usize, self.left - self.rows());
    }

    /// The items of the haul from the first that this lane loads. They lie a warp's width apart.
    #[inline(always)]
    pub fn loaded<M: Machine>(&self, m: M) -> Loaded {
        // The shuffle changes nothing, but keeps the compiler from holding each test of an earlier call in a register.
        let len = warp::shuffle(m, self.rows() * self.width, From::Lane(0));
        Loaded { first: self.row * self.width as usize + m.lane(), len: len as i32 - m.lane() as i32 }
    }

    /// The haul's rows from this lane's first on, once they are dealt. It holds up to [`ROWS`](Self::ROWS) of them.
    #[inline(always)]
    pub fn held(&self) -> i32 {
        self.rows() as i32 - (self.group * Self::ROWS as u32) as i32
    }

    /// Whether it is not left over. The [`total`](Self::total) of a lane that is may lack the haul's first rows.
    #[inline(always)]
    pub fn is_in_group(&self) -> bool {
        self.group < self.groups
    }

    /// Whether it is in the group with the last rows of a haul.
    #[inline(always)]
    pub fn is_last_group(&self) -> bool {
        self.group + 1 == self.groups
    }

    /// Reads a haul if there is one, and deals it out. Returns false if there is none, or if a lane has failed.
    ///
    /// # Safety
    /// The bands are the source's, and the contract of [`Source::get`] holds. No other lane is using this one's slots of
    /// the room, which was [placed](Self::place_room) for them.
    #[inline(always)]
    pub unsafe fn read<M: Machine>(&mut self, cx: &PassThread<M>, input: &I) -> bool {
        if !cx.m.agreed(self.has_rows()) || cx.stopped() {
            return false;
        }
        let (loaded, mut staged) = (self.loaded(cx.m), [const { MaybeUninit::<I::Staged>::uninit() }; MOST_LOADS]);
        clear(cx.m, &mut staged, Self::ROWS);
        clear(cx.m, &mut self.items, Self::ROWS);
        unroll!(M, k < Self::ROWS, {
            if loaded.has::<M>(k) {
                // SAFETY: the item lies in the band, and staging registers may hold anything.
                unsafe { input.stage::<M, Lone>(staged[k].assume_init_mut(), loaded.position::<M>(k), 0) };
            }
        });
        let loaded = self.loaded(cx.m);
        cx.attempt(
            #[inline(always)]
            || {
                unroll!(M, k < Self::ROWS, {
                    if loaded.has::<M>(k) {
                        // SAFETY: it was staged, and is this lane's alone.
                        let item =
                            unsafe { input.get::<M, Lone>(staged[k].assume_init_ref(), 0, loaded.position::<M>(k)) };
                        self.items[k].write(item?);
                    }
                });
                Ok(())
            },
        );
        if cx.stopped() {
            return false;
        }
        if const { Self::DEALS } {
            // SAFETY: the caller's promise.
            unsafe {
                self.store::<M, false>(cx.m);
                cx.m.sync_warp();
                self.fetch::<M, true>(cx.m);
            }
        }
        true
    }

    /// Undoes the dealing, so that each lane has the items at the positions that it has loaded.
    ///
    /// # Safety
    /// The haul was [`read`](Self::read).
    #[inline(always)]
    pub unsafe fn collect<M: Machine>(&mut self, m: M) {
        if const { Self::DEALS } {
            // SAFETY: a lane stores only where it alone has fetched.
            unsafe {
                self.store::<M, true>(m);
                m.sync_warp();
                self.fetch::<M, false>(m);
            }
        }
    }

    /// Calls `visit` with each of the lane's items and its slot in the room, whether or not the haul has that many: as
    /// they are loaded, or as they are `DEALT`.
    #[inline(always)]
    fn for_each_slot<M: Machine, const DEALT: bool>(
        &mut self,
        m: M,
        visit: impl Fn(&mut MaybeUninit<I::Item>, *mut MaybeUninit<I::Item>),
    ) {
        // The shuffle changes nothing, but keeps the compiler from holding each address in a register.
        let step = if DEALT { warp::shuffle(m, self.width, From::Lane(0)) } else { M::LANES as u32 };
        let first = m.lane() as u32 + if DEALT { self.group * (Self::ROWS as u32 - 1) * step } else { 0 };
        if !DEALT || self.group < self.groups {
            let first = self.room.wrapping_add(first as usize);
            unroll!(M, k < Self::ROWS, { visit(&mut self.items[k], first.wrapping_add(k * step as usize).cast()) });
        }
    }

    /// # Safety
    /// No other lane is using these slots.
    #[inline(always)]
    unsafe fn store<M: Machine, const DEALT: bool>(&mut self, m: M) {
        // SAFETY: the caller's promise.
        self.for_each_slot::<M, DEALT>(m, |item, slot| unsafe { memory::write::<M, _>(slot, *item) });
    }

    /// # Safety
    /// All lanes have stored their items, and a barrier has passed since.
    #[inline(always)]
    unsafe fn fetch<M: Machine, const DEALT: bool>(&mut self, m: M) {
        // SAFETY: the caller's promise.
        self.for_each_slot::<M, DEALT>(m, |item, slot| *item = unsafe { memory::read::<M, _>(slot) });
    }

    /// The total of the lane's column of the haul, down to the end of its group. `operand` sees each row and item.
    ///
    /// # Safety
    /// The haul was [`read`](Self::read).
    #[inline(always)]
    pub unsafe fn total<M: Machine, T: Copy>(
        &self,
        cx: &PassThread<M>,
        operand: impl Fn(usize, I::Item) -> T,
        op: &impl Operator<T>,
    ) -> Option<T> {
        let (top, held) = (self.row + self.group as usize * Self::ROWS, self.held());
        // SAFETY: it is called only for an item that the lane holds.
        let operand = |k: usize| operand(top + k, unsafe { self.items[k].assume_init() });
        let mut total = None;
        if held > 0 {
            let mut running = operand(0);
            unroll!(M, k < Self::ROWS, {
                if k > 0 && (k as i32) < held {
                    running = cx.apply(op, running, operand(k));
                }
            });
            total = Some(running);
        }
        let mut distance = self.width;
        while cx.m.agreed(distance < self.groups * self.width) {
            let earlier = warp::shuffle_some(cx.m, total, false, From::Below(distance));
            total = cx.join(op, earlier.filter(|_| cx.m.lane() as u32 >= distance), total);
            distance *= 2;
            M::keep_rolled();
        }
        total
    }

    /// The running value before this lane's group, from that after each group. Leaves that after the last in `carry`.
    #[inline(always)]
    pub fn hand_on<M: Machine, T: Copy>(&self, m: M, after: Option<T>, carry: &mut Option<T>) -> Option<T> {
        let before = warp::shuffle_some(m, after, false, From::Below(self.width % M::LANES as u32));
        let before = if self.group == 0 { *carry } else { before };
        let last = m.lane() as u32 + (self.groups - 1) * self.width - self.group * self.width;
        *carry = warp::shuffle_some(m, after, false, From::Lane(last));
        before
    }
}

/// See [`Narrow::loaded`].
pub struct Loaded {
    first: usize,
    len: i32,
}

impl Loaded {
    #[inline(always)]
    pub fn has<M: Machine>(&self, k: usize) -> bool {
        ((k * M::LANES) as i32) < self.len
    }

    #[inline(always)]
    pub fn position<M: Machine>(&self, k: usize) -> usize {
        self.first + k * M::LANES
    }
}
