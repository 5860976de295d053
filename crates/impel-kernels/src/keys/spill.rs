//! Stores entries by partition, without knowing how many each gets.
//!
//! A block has a share of a pool of pages, and fills one page at a time for each partition. So it needs no atomic in device
//! memory until it ends, when it lists its pages.

use super::{draw, maybe::Maybe, shared_word};
use crate::{
    fault::Thread,
    memory::{self, Region},
    simt::Machine,
    source::Slice,
    tuning::keys::page_entries,
};
use core::{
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
    /// Room for a word for each page: its partition within its block.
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

/// A block's pages, and its partitions. It needs a page for each of those, beside what its entries would fill.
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
pub(super) struct Spill {
    /// The count of the pages begun, and then a cursor for each partition.
    words: Region<u32>,
    /// Where the block's pages go in the list, and its first partition there.
    starts: Region<[usize; 2]>,
}

impl Spill {
    pub const UNPLACED: Self = Self { words: Region::UNPLACED, starts: Region::UNPLACED };

    pub fn place(used: &mut usize, partitions: usize) -> Self {
        Self { words: Region::place(used, 1, 1 + partitions), starts: Region::place(used, 1, 1) }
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
    pub unsafe fn clear<M: Machine, T>(&self, m: M, share: Share) {
        let mut index = m.thread();
        while index <= share.partitions as usize {
            let word = if index == 0 { 0 } else { Pool::<T>::PAGE as u32 };
            // SAFETY: the caller's promise, and the word is this thread's.
            unsafe { memory::write::<M, u32>(self.words.of_warp(m, 0).add(index), word) };
            index += m.threads();
        }
    }

    /// Stores each lane's entry in the partition that the high bits of its hash pick.
    ///
    /// # Safety
    /// The whole warp calls it. The state is cleared, and the share is this block's part of the pool.
    #[inline(always)]
    pub unsafe fn put<M: Machine, T: Copy>(
        &self,
        t: &Thread<M>,
        (pool, share): (&Pool<T>, Share),
        mut pending: Maybe<T>,
        hash: u64,
    ) {
        const { assert!(Pool::<T>::PAGE + 1024 < 1 << PLACE_BITS) };
        let (m, page_len, place_of) = (t.m, Pool::<T>::PAGE as u32, |cursor: u32| cursor % (1 << PLACE_BITS));
        let (partition, mut has_tried) = ((((hash >> 32) * u64::from(share.partitions)) >> 32) as u32, false);
        // SAFETY: each place is drawn once, and lies in a page of the share.
        unsafe {
            let cursor = self.word(m, 1 + partition);
            loop {
                let may_draw = pending.is_there() && (!has_tried || place_of(cursor.load(Relaxed)) <= page_len);
                let mut drawn = if may_draw { draw::<M>(cursor) } else { u32::MAX };
                let admitted = pending.only_if(place_of(drawn) <= page_len);
                pending = pending.only_if(place_of(drawn) > page_len);
                let goes_on = m.any(pending.is_there());
                if let Some(entry) = admitted.get() {
                    if place_of(drawn) == page_len {
                        drawn = self.begin_page(t, (pool, share), partition) << PLACE_BITS;
                        cursor.store(drawn + 1, Relaxed);
                    }
                    let page = share.first + (drawn >> PLACE_BITS) as usize;
                    memory::write_whole::<M, T>(
                        pool.entries.at::<M>(page * Pool::<T>::PAGE + place_of(drawn) as usize),
                        entry,
                    );
                }
                if !goes_on {
                    return;
                }
                has_tried = true;
                M::keep_rolled();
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
    unsafe fn begin_page<M: Machine, T: Copy>(
        &self,
        t: &Thread<M>,
        (pool, share): (&Pool<T>, Share),
        partition: u32,
    ) -> u32 {
        // SAFETY: the caller's promise, and the page is this thread's.
        unsafe {
            let (page, last) = (draw::<M>(self.word(t.m, 0)), Self::last_page(share));
            if t.call(|| assert!(page <= last, "too many keys have the same hash")).is_some() {
                memory::write::<M, u32>(pool.owners.at::<M>(share.first + page as usize), partition);
            }
            page.min(last)
        }
    }

    /// Lists the block's pages. Its partitions are those of all blocks, unless it `has_own`.
    ///
    /// # Safety
    /// The whole block calls it, and a barrier has passed since the last [`put`](Self::put).
    #[inline(always)]
    pub unsafe fn list<M: Machine, T: Copy>(&self, m: M, (pool, share): (&Pool<T>, Share), has_own: bool) {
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
            while page < pages {
                let number = share.first + page as usize;
                let partition = memory::read::<M, u32>(pool.owners.at::<M>(number));
                let cursor = self.word(m, 1 + partition).load(Relaxed);
                let len =
                    if cursor >> PLACE_BITS == page { cursor % (1 << PLACE_BITS) } else { Pool::<T>::PAGE as u32 };
                let listing = (first_partition as u32 + partition, [number as u32, len]);
                memory::write::<M, Page>(pool.list.at::<M>(listed + page as usize), listing);
                page += m.threads() as u32;
            }
        }
    }
}
