//! Sorts a few rows by a key in one block, in less time than a tile's merges take.
//!
//! A row stays in its thread's registers, and only the number of its key moves. In each round two sorted runs become one: a
//! row's new place is its rank in its own run plus that in the other, which a search finds. Numbers cannot contradict each
//! other, so no two rows get one place. The slots past the last row have the greatest number, and so stay last.

use super::{Held, Key, KeyOf, LANES, Rows};
use crate::{
    fault::{Status, Thread},
    memory::{read, write},
    simt::{Kernel, Machine},
    source::Source,
    tuning::sort::RANKED,
    unroll,
};
use core::{hint::select_unpredictable, marker::PhantomData};

/// One block, whose slots are a power of two and no fewer than the rows.
#[derive(Clone, Copy)]
pub struct RankRows<R, F, K> {
    /// The rows.
    pub from: R,
    /// Where they go, which may be the same columns.
    pub to: R,
    /// Their key, of at most 128 bits.
    pub key: F,
    /// Where a panic goes.
    pub status: Status,
    /// Its type.
    pub keys: PhantomData<K>,
}

/// Where a number lies. The gaps keep the probes of a search, which are a power of two apart, off each other's banks.
#[inline(always)]
const fn padded(place: u32) -> u32 {
    place + place / 32
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key> RankRows<R, F, K> {
    const NUMBER_BYTES: usize = K::BITS.div_ceil(u32::BITS).next_power_of_two() as usize * size_of::<u32>();

    /// The shared memory of a block of so many warps: the numbers of one round and of the next.
    pub fn shared_bytes(warps: usize) -> usize {
        2 * padded((warps * LANES * RANKED.items) as u32) as usize * Self::NUMBER_BYTES
    }

    /// # Safety
    /// As for [`Kernel::run`], and `N` is the unsigned integer of `NUMBER_BYTES`.
    #[inline(always)]
    unsafe fn by_numbers<M: Machine, N: Copy + Ord + TryFrom<u128>>(&self, m: M) {
        let (len, slots) = (self.from.len() as u32, (m.threads() * RANKED.items) as u32);
        let greatest = u128::MAX >> (u128::BITS as usize - 8 * size_of::<N>());
        let first = |k: usize| (m.thread() + k * m.threads()) as u32;
        let (mut rows, mut numbers, mut places) = (Held::<M, T>::new(), [greatest; RANKED.items], [0; RANKED.items]);
        // SAFETY: the places are a permutation of the slots in each round, and those of rows end below the length. A barrier
        // parts each store of a number from the loads of it and from those a round earlier, and the loads of rows from their
        // stores. A search stays within the other run.
        unsafe {
            let narrow = |number: u128| N::try_from(number & greatest).unwrap_unchecked();
            let t = Thread::new(m, self.status);
            unroll!(M, k < RANKED.items, {
                places[k] = first(k);
                if first(k) < len {
                    let row = self.from.row::<M>(first(k) as usize);
                    // After a panic any number will do.
                    numbers[k] = t.call(|| self.key.call::<M>((&row,)).bits(false)).unwrap_or(0);
                    rows.put(k, row);
                }
            });
            let (mut run, mut side) = (1, 0);
            while run < slots {
                // Offsets count bytes, which spares each probe a multiplication.
                let (at, size) = (|offset: u32| m.shared().add(offset as usize).cast::<N>(), size_of::<N>() as u32);
                let offset = |place: u32| (side + padded(place)) * size;
                unroll!(M, k < RANKED.items, { write::<M, N>(at(offset(places[k])), narrow(numbers[k])) });
                m.sync_block();
                // A row passes the numbers up to its bar: in the later run the equal ones too. It looks for the last of them.
                let (mut bars, mut last) = ([narrow(0); RANKED.items], [0; RANKED.items]);
                unroll!(M, k < RANKED.items, {
                    bars[k] = narrow(numbers[k].wrapping_sub((places[k] & run == 0).into()));
                    last[k] = offset((places[k] ^ run) & !(run - 1));
                });
                let mut step = padded(run) / 2;
                while step > 0 {
                    unroll!(M, k < RANKED.items, {
                        let probe = last[k] + step * size;
                        last[k] = select_unpredictable(read::<M, N>(at(probe)) <= bars[k], probe, last[k]);
                    });
                    step /= 2;
                    M::keep_rolled();
                }
                unroll!(M, k < RANKED.items, {
                    let (found, is_passed) = (last[k] / size - side, read::<M, N>(at(last[k])) <= bars[k]);
                    if places[k] & run != 0 || narrow(numbers[k]) > narrow(0) {
                        places[k] = (places[k] & !run) + ((found - found / 33) & (run - 1)) + u32::from(is_passed);
                    }
                });
                (run, side) = (2 * run, padded(slots) - side);
                M::keep_rolled();
            }
            unroll!(M, k < RANKED.items, {
                if first(k) < len {
                    self.to.put::<M>(places[k] as usize, rows.get(k).assume_init());
                }
            });
            t.finish();
        }
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key> Kernel for RankRows<R, F, K> {
    const MAX_THREADS: u32 = (RANKED.warps * LANES) as u32;
    const MIN_BLOCKS: u32 = RANKED.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let run: unsafe fn(&Self, M) = const {
            match Self::NUMBER_BYTES {
                4 => Self::by_numbers::<M, u32>,
                8 => Self::by_numbers::<M, u64>,
                _ => Self::by_numbers::<M, u128>,
            }
        };
        // SAFETY: the caller's promise.
        unsafe { run(self, m) }
    }
}
