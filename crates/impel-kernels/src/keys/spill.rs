//! Stores entries by partition, without knowing how many each gets.
//!
//! A block has a share of a pool of pages, and fills two at a time for each partition: one with full [`Trays`], and one with
//! single entries. So it needs no atomic in device memory until it ends, when it lists its pages.

use super::{
    draw,
    maybe::{Maybe, hidden},
    shared_word,
    trays::{Sectors, Trays},
};
use crate::{
    fault::Thread,
    memory::{self, Region},
    simt::Machine,
    source::Slice,
    tuning::{Limits, keys::page_entries},
    warp::{self, Lanes},
};
use core::{
    hint::select_unpredictable,
    ptr::null_mut,
    sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
};

/// A page's partition, and then its number in the pool and how many entries it has.
pub type Page = (u32, [u32; 2]);

/// What the blocks of a launch have made. It starts as zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally {
    /// The pages in the list.
    pub pages: usize,
    /// The entries on them.
    pub entries: usize,
    /// The partitions that [`Finish`](super::Finish) has begun.
    pub partitions: usize,
    /// The groups that it has finished.
    pub groups: usize,
}

/// Adds to a member of a [`Tally`], and returns what it held.
///
/// # Safety
/// It is valid for the launch.
#[inline(always)]
pub(super) unsafe fn reserve<M: Machine>(count: *mut usize, more: u32) -> usize {
    M::check(count, 1, false);
    // SAFETY: the caller's promise, and kernels only add to it.
    unsafe { AtomicUsize::from_ptr(count) }.fetch_add(more as usize, Relaxed)
}

/// Device memory for fewer than 2^32 pages.
#[derive(Clone, Copy)]
pub struct Pool<T> {
    /// Room for the entries of each page.
    pub entries: Slice<T>,
    /// Room for a word for each page: the number of its cursor within its block.
    pub owners: Slice<u32>,
    /// Room to list each page.
    pub list: Slice<Page>,
    /// Counts the list.
    pub tally: *mut Tally,
}

impl<T> Pool<T> {
    /// The entries of a page.
    pub const PAGE: usize = page_entries(size_of::<T>());

    /// Stands in until there is one.
    pub(super) const NONE: Self = Self {
        entries: Slice { start: null_mut(), len: 0 },
        owners: Slice { start: null_mut(), len: 0 },
        list: Slice { start: null_mut(), len: 0 },
        tally: null_mut(),
    };
}

/// The cursors of a partition, each of which fills a page.
pub(super) const CURSORS: usize = 2;

/// The pages that a block may leave partly filled for each partition. With one lane to a warp it has no trays.
#[inline(always)]
pub(super) const fn open_pages(lanes: usize) -> usize {
    if lanes == 1 { 1 } else { CURSORS }
}

/// A block's pages, and its partitions. It needs their [`open_pages`] beside what its entries would fill.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub first: usize,
    pub pages: usize,
    pub partitions: u32,
}

/// A cursor is a page of the share above so many bits, and the next place in it below. The thread that draws the place
/// after the last starts a new page. Each other thread may draw one more in vain, so these bits count those too.
const PLACE_BITS: u32 = 11;

/// A block's state in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Spill<T> {
    /// The count of the pages begun, and then the cursors of each partition: that of single entries, and that of trays.
    words: Region<u32>,
    /// Where the block's pages go in the list, and its first partition there.
    starts: Region<[usize; 2]>,
    trays: Trays<T>,
}

impl<T: Copy> Spill<T> {
    pub const UNPLACED: Self = Self { words: Region::UNPLACED, starts: Region::UNPLACED, trays: Trays::UNPLACED };

    pub fn place(used: &mut usize, limits: &Limits, partitions: usize) -> Self {
        let (words, starts) = (Region::place(used, 1, 1 + CURSORS * partitions), Region::place(used, 1, 1));
        Self { words, starts, trays: Trays::place(used, limits.trays(*used, partitions, size_of::<T>())) }
    }

    /// The entries in one place of a cursor's pages.
    #[inline(always)]
    fn step(cursor: u32) -> u32 {
        if cursor.is_multiple_of(2) { 1 } else { Trays::<T>::ENTRIES as u32 }
    }

    /// The places in one of them.
    #[inline(always)]
    fn places(cursor: u32) -> u32 {
        (if cursor.is_multiple_of(2) { Pool::<T>::PAGE } else { Pool::<T>::PAGE / Trays::<T>::ENTRIES }) as u32
    }

    /// # Safety
    /// It is [`clear`](Self::clear)ed, and has that word.
    #[inline(always)]
    unsafe fn word<M: Machine>(&self, m: M, index: u32) -> &AtomicU32 {
        // SAFETY: the caller's promise.
        unsafe { shared_word::<M>(self.words.of_warp(m, 0).add(index as usize)) }
    }

    /// Starts with no pages. The whole block calls it, and a barrier follows.
    ///
    /// # Safety
    /// It was placed for this launch, and for the share's partitions.
    #[inline(always)]
    pub unsafe fn clear<M: Machine>(&self, m: M, share: Share) {
        let mut index = m.thread() as u32;
        // SAFETY: the caller's promise, and each word is this thread's.
        unsafe {
            while index <= CURSORS as u32 * share.partitions {
                let word = index.checked_sub(1).map_or(0, Self::places);
                memory::write::<M, u32>(self.words.of_warp(m, 0).add(index as usize), word);
                index += m.threads() as u32;
            }
            self.trays.clear(m);
        }
    }

    /// Stores each lane's entry in the partition that the high bits of its hash pick. If it `GATHERS`, the entry may stay on a
    /// tray until the [`flush`](Self::flush).
    ///
    /// # Safety
    /// The whole warp calls it. The state is cleared, and the share is this block's part of the pool.
    #[inline(always)]
    pub unsafe fn put<M: Machine, const GATHERS: bool>(
        &self,
        t: &Thread<M>,
        (pool, share): (&Pool<T>, Share),
        mut entry: Maybe<T>,
        hash: u64,
    ) {
        let (partition, mut full) = ((((hash >> 32) * u64::from(share.partitions)) >> 32) as u32, Maybe::new(None));
        // SAFETY: the caller's promise.
        unsafe {
            if GATHERS && self.trays.serve::<M>(share.partitions) {
                (entry, full) = self.trays.gather(t.m, share.partitions, partition, entry);
            }
            self.store(t, (pool, share), partition, entry, full);
        }
    }

    /// Stores what is left on the trays.
    ///
    /// # Safety
    /// As for [`put`](Self::put). The whole block calls it, once, and a barrier has passed since the last entry was gathered.
    #[inline(always)]
    pub unsafe fn flush<M: Machine>(&self, t: &Thread<M>, (pool, share): (&Pool<T>, Share)) {
        let (m, mut place) = (t.m, t.m.thread() as u32);
        while self.trays.serve::<M>(share.partitions) && m.any(place < self.trays.places()) {
            // SAFETY: the caller's promise.
            unsafe {
                let (entry, partition) = self.trays.left(m, share.partitions, place);
                self.store(t, (pool, share), partition, entry, Maybe::new(None));
            }
            place += m.threads() as u32;
            M::keep_rolled();
        }
    }

    /// Stores each lane's entry or its full tray.
    ///
    /// # Safety
    /// As for [`put`](Self::put). The share has the partition, and no lane has both.
    #[inline(always)]
    unsafe fn store<M: Machine>(
        &self,
        t: &Thread<M>,
        (pool, share): (&Pool<T>, Share),
        partition: u32,
        entry: Maybe<T>,
        full: Maybe<Sectors>,
    ) {
        const { assert!(Pool::<T>::PAGE + 1024 < 1 << PLACE_BITS) };
        let (m, number) = (t.m, CURSORS as u32 * partition + u32::from(full.is_there()));
        let (places, place_of) = (Self::places(number), |cursor: u32| cursor % (1 << PLACE_BITS));
        let (mut is_pending, mut has_tried, mut drawn) = (entry.is_there() | full.is_there(), false, 0);
        // SAFETY: each place is drawn once, and lies in a page of the share. Pages and trays are whole sectors.
        unsafe {
            let cursor = self.word(m, 1 + number);
            loop {
                let may_draw = hidden(is_pending) && (!has_tried || place_of(cursor.load(Relaxed)) <= places);
                let ticket = if may_draw { draw::<M>(cursor) } else { u32::MAX };
                drawn = select_unpredictable(is_pending, ticket, drawn);
                is_pending &= place_of(ticket) > places;
                let goes_on = m.any(hidden(is_pending));
                if hidden(place_of(ticket) == places) {
                    drawn = self.begin_page(t, (pool, share), number) << PLACE_BITS;
                    cursor.store(drawn + 1, Relaxed);
                }
                if !goes_on {
                    break;
                }
                has_tried = true;
                M::keep_rolled();
            }
            let page = share.first + (drawn >> PLACE_BITS) as usize;
            let to = || pool.entries.at::<M>(page * Pool::<T>::PAGE + (place_of(drawn) * Self::step(number)) as usize);
            if let Some(entry) = entry.get() {
                memory::write_whole::<M, T>(to(), entry);
            }
            if let Some(sectors) = full.get() {
                Trays::store::<M>(to(), sectors);
            }
        }
    }

    #[inline(always)]
    fn last_page(share: Share) -> u32 {
        (share.pages - 1).min(u32::MAX as usize >> PLACE_BITS) as u32
    }

    /// The next page of the share. If a cursor cannot name it the launch fails, and nothing reads its pages.
    ///
    /// # Safety
    /// As for [`put`](Self::put), but for one lane.
    #[inline(always)]
    unsafe fn begin_page<M: Machine>(&self, t: &Thread<M>, (pool, share): (&Pool<T>, Share), cursor: u32) -> u32 {
        // SAFETY: the caller's promise, and the page is this thread's.
        unsafe {
            let (page, last) = (draw::<M>(self.word(t.m, 0)), Self::last_page(share));
            if t.call(|| assert!(page <= last, "too many keys have the same hash")).is_some() {
                memory::write::<M, u32>(pool.owners.at::<M>(share.first + page as usize), cursor);
            }
            page.min(last)
        }
    }

    /// Lists the block's pages. Its partitions are those of all blocks, unless it `has_own`.
    ///
    /// # Safety
    /// The whole block calls it, and a barrier has passed since the last entry was stored.
    #[inline(always)]
    pub unsafe fn list<M: Machine>(&self, t: &Thread<M>, (pool, share): (&Pool<T>, Share), has_own: bool) {
        let m = t.m;
        // SAFETY: each page that was begun has its owner, and the tally gives the block its own part of the list.
        unsafe {
            let (pages, starts) =
                (self.word(m, 0).load(Relaxed).min(Self::last_page(share) + 1), self.starts.of_warp(m, 0));
            if m.agreed(pages == 0) {
                return;
            }
            if m.thread() == 0 {
                let tally = M::global(pool.tally);
                let partition = if has_own { reserve::<M>(&raw mut (*tally).partitions, share.partitions) } else { 0 };
                memory::write::<M, _>(starts, [reserve::<M>(&raw mut (*tally).pages, pages), partition]);
            }
            m.sync_block();
            let ([listed, first_partition], mut page) = (memory::read::<M, _>(starts), m.thread() as u32);
            let mut entries = 0;
            while page < pages {
                let number = share.first + page as usize;
                let owner = memory::read::<M, u32>(pool.owners.at::<M>(number));
                let cursor = self.word(m, 1 + owner).load(Relaxed);
                let places =
                    if cursor >> PLACE_BITS == page { cursor % (1 << PLACE_BITS) } else { Self::places(owner) };
                let partition = first_partition as u32 + owner / CURSORS as u32;
                let listing = (partition, [number as u32, places * Self::step(owner)]);
                memory::write::<M, Page>(pool.list.at::<M>(listed + page as usize), listing);
                (page, entries) = (page + m.threads() as u32, entries + listing.1[1]);
            }
            let entries = warp::reduce(t, &u32::wrapping_add, Some(entries), Lanes::Full);
            if let Some(entries) = entries.filter(|&entries| m.lane() == 0 && entries > 0) {
                reserve::<M>(&raw mut (*M::global(pool.tally)).entries, entries);
            }
        }
    }
}
