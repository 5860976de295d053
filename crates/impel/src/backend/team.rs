//! Shares the blocks of a launch among rayon's threads, so that no closure can deadlock them by using rayon itself.
//!
//! A thread that waits inside rayon runs other jobs meanwhile. If it is doing a part of one block's closure, and picks up
//! a block that waits for that one, neither ever ends. So a job takes blocks that wait only if it began before any
//! closure of the launch did, and cannot lie on top of one.

use super::{lock, pool::Line};
use impel_kernels::simt::Waiting;
use std::{
    cell::Cell,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

/// How long the calling thread waits for idle ones to wake.
const MUSTER: Duration = Duration::from_micros(200);

/// The bit in the count of helpers which says that closures may have begun.
const BEGUN: usize = 1 << (usize::BITS - 1);

/// Runs each block with its shared memory. They start in order, so one that waits for another waits for a running thread.
pub fn for_each_block(blocks: usize, shared_bytes: usize, waiting: Waiting, run: &(dyn Fn(usize, *mut u8) + Sync)) {
    let run_all = |blocks: &mut dyn Iterator<Item = usize>| {
        let mut shared = Vec::<Line>::with_capacity(shared_bytes.div_ceil(size_of::<Line>()));
        blocks.for_each(|block| run(block, shared.as_mut_ptr().cast()));
    };
    let helpers = rayon::current_num_threads().min(blocks) - 1;
    if helpers == 0 {
        return run_all(&mut (0..blocks));
    }
    // A last block that alone waits is left to the calling thread.
    let (next, end) = (AtomicUsize::new(0), blocks - usize::from(waiting == Waiting::Last));
    let shared_out = || std::iter::repeat_with(|| next.fetch_add(1, SeqCst)).take_while(|&block| block < end);
    let (work, arrived) = (|| run_all(&mut shared_out()), AtomicUsize::new(0));
    thread::scope(|threads| {
        let stand_ins = Mutex::new(Vec::new());
        let help = || {
            if waiting != Waiting::Any {
                work();
            } else if arrived.fetch_add(1, SeqCst) < BEGUN {
                while arrived.load(SeqCst) < BEGUN {
                    thread::yield_now();
                }
                work();
            } else if next.load(SeqCst) < end {
                // A new thread has nothing beneath it. If there is none to be had, the others do its share.
                let started = thread::Builder::new().spawn_scoped(threads, work);
                lock(&stand_ins).extend(started);
            }
        };
        rayon::in_place_scope(|jobs| {
            (0..helpers).for_each(|_| jobs.spawn(|_| help()));
            let start = Instant::now();
            while waiting == Waiting::Any && arrived.load(SeqCst) < helpers && start.elapsed() < MUSTER {
                thread::yield_now();
            }
            arrived.fetch_or(BEGUN, SeqCst);
            run_all(&mut shared_out().chain(end..blocks));
        });
        // Joining the new threads would block, and their closures may have jobs for this one.
        while !lock(&stand_ins).iter().all(|thread| thread.is_finished()) {
            pause();
        }
    });
}

/// Passes a moment while a block waits for another, whose closure may have jobs that no other thread is free to run.
pub fn pause() {
    thread_local!(static PAUSES: Cell<u8> = const { Cell::new(0) });
    if PAUSES.replace(PAUSES.get().wrapping_add(1)) == u8::MAX {
        rayon::yield_now();
    }
    thread::yield_now();
}
