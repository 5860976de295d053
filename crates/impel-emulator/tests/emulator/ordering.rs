//! How blocks see each other: posts, fences and waiting.

use crate::*;
use std::cell::Cell;

#[test]
fn a_chain_of_blocks_finishes() {
    for options in variants() {
        let emulator = Emulator::new(options);
        let counts = Words::upload(&emulator, &[0; 200]);
        launch(&emulator, 200, 32, |m| {
            if m.thread() == 0 {
                let before = m.block().checked_sub(1).map_or(0, |block| counts.wait(m, block));
                counts.post(m.block(), before + 1);
                assert_eq!(counts.peek(m.block()), before + 1);
            }
            m.sync_block();
        })
        .unwrap();
        assert!(counts.download(&emulator, 200).into_iter().eq(1..=200));
    }
}

#[test]
fn waiting_for_nothing_is_a_fault() {
    for schedule in Schedule::ALL {
        let emulator = Emulator::new(Options { schedule, resident_blocks: 2, ..Options::default() });
        let flag = Words::upload(&emulator, &[0]);
        let waits_for_a_later_block = |m: Gpu| if m.block() == 2 { flag.post(0, 1) } else { _ = flag.wait(m, 0) };
        assert_fault(launch(&emulator, 3, 32, waits_for_a_later_block), "deadlock or livelock: blocks [0, 1]");
    }
    let emulator = Emulator::new(Options::default());
    let flag = Words::upload(&emulator, &[0]);
    assert_fault(launch(&emulator, 1, 32, |m| while m.thread() == 0 && flag.peek(0) == 0 {}), "deadlock or livelock");
}

/// Whether a block ever sees word 2 of some other block's state before word 0.
fn is_reordered(post: impl Fn(Gpu, Words)) -> bool {
    let emulator = Emulator::new(Options::default());
    let states = Words::upload(&emulator, &[0; 400]);
    let reordered = Cell::new(false);
    launch(&emulator, 200, 32, |m| {
        let state = Words(states.at(m.block() / 2 * 4));
        match (m.thread(), m.block() % 2) {
            (0, 0) => post(m, state),
            (0, _) => {
                state.wait(m, 2);
                // SAFETY: the state is a live, aligned pair.
                let [first, _] = unsafe { Gpu::peek_pair(state.0.cast()) };
                reordered.set(reordered.get() || first == 0);
            }
            _ => {}
        }
    })
    .unwrap();
    reordered.get()
}

#[test]
fn posts_arrive_in_any_order_unless_fenced() {
    // SAFETY: the state is a live, aligned pair.
    assert!(is_reordered(|_, state| unsafe { Gpu::post_pair(state.0.cast(), [1, 1]) }));
    assert!(is_reordered(|_, state| [0, 2].into_iter().for_each(|index| state.post(index, 1))));
    assert!(!is_reordered(|m, state| {
        state.post(0, 1);
        m.fence();
        state.post(2, 1);
    }));
}

#[test]
fn posts_to_one_word_keep_their_order() {
    let emulator = Emulator::new(Options::default());
    let words = Words::upload(&emulator, &[0; 100]);
    launch(&emulator, 100, 32, |m| (1..=5).filter(|_| m.thread() == 0).for_each(|value| words.post(m.block(), value)))
        .unwrap();
    assert_eq!(words.download(&emulator, 100), [5; 100]);
}

/// Moves each tile two places down in place. A block hears of the tile that it overwrites only through the one between.
fn shift_in_place(options: Options) -> Result<Emulator, String> {
    const TILES: usize = 12;
    let emulator = Emulator::new(Options { device_races: true, ..options });
    let items = Words::upload(&emulator, &Vec::from_iter(0..TILES as u32 * 64));
    let flags = Words::upload(&emulator, &[0; TILES]);
    launch(&emulator, TILES, 64, |m| {
        let item = items.get(m.block() * 64 + m.thread());
        if m.thread() == 0 && m.block() > 0 {
            flags.wait(m, m.block() - 1);
            m.fence();
        }
        m.sync_block();
        if m.thread() == 63 {
            m.fence();
            flags.post(m.block(), 1);
        }
        if m.block() >= 2 {
            items.set((m.block() - 2) * 64 + m.thread(), item);
        }
    })?;
    assert!(items.download(&emulator, (TILES - 2) * 64).into_iter().eq(128..TILES as u32 * 64));
    Ok(emulator)
}

#[test]
fn skipping_any_fence_or_barrier_shows_a_race_between_blocks() {
    for options in variants() {
        let sites = shift_in_place(options.clone()).unwrap().sites();
        assert_eq!(sites.len(), 3);
        for site in sites {
            let outcome = shift_in_place(Options { skip_site: Some(site), ..options.clone() });
            assert_fault(outcome.map(drop), "data race in device memory");
        }
    }
}

#[test]
fn a_fence_releases_only_what_came_before_it() {
    for write_first in [true, false] {
        let emulator = Emulator::new(Options { device_races: true, ..Options::default() });
        let words = Words::upload(&emulator, &[0; 2]);
        let outcome = launch(&emulator, 2, 32, |m| match (m.block(), m.thread()) {
            (0, 0) => {
                m.fence();
                words.set(1, 7);
                if write_first {
                    m.fence();
                }
                words.post(0, 1);
            }
            (1, 0) => {
                words.wait(m, 0);
                m.fence();
                assert_eq!(words.get(1), 7);
            }
            _ => {}
        });
        if write_first { outcome.unwrap() } else { assert_fault(outcome, "after a write by thread 0 of block 0") }
    }
}
