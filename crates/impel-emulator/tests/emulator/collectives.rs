//! Shuffles, votes, barriers, guards and schedules.

use crate::*;
use impel_kernels::simt::Word;
use std::{cell::RefCell, hint::black_box};

#[test]
fn shuffles_and_votes_give_each_lane_its_value() {
    for options in variants() {
        launch(&Emulator::new(options), 3, 96, |m| {
            assert_eq!((m.blocks(), m.threads()), (3, 96));
            let (lane, own) = (m.lane() as u32, (m.block() * 96 + m.thread()) as u32);
            let word = Word::new(own);
            assert_eq!(Gpu::freeze(m.shuffle(word, 31 - lane)), own ^ 31);
            assert_eq!(Gpu::freeze(m.shuffle_up(word, 3)), if lane < 3 { own } else { own - 3 });
            assert_eq!(Gpu::freeze(m.shuffle_down(word, 5)), if lane > 26 { own } else { own + 5 });
            assert_eq!(m.ballot(lane % 4 == 1), 0x2222_2222);
            assert_eq!(m.any_failed(m.thread() == 40), m.warp() == 1);
        })
        .unwrap();
    }
}

#[test]
fn divergence_is_a_fault() {
    assert_always_fails("waits at ballot, but thread 7 waits at any", |m| {
        black_box(if m.thread() == 7 { m.any_failed(true).into() } else { m.ballot(true) });
    });
    assert_always_fails("waits at sync_warp", |m| match m.lane() {
        0 => m.sync_warp(),
        _ => m.sync_warp(),
    });
    assert_always_fails("but thread 32 waits at sync_block", |m| match m.warp() {
        0 => m.sync_block(),
        _ => m.sync_block(),
    });
    assert_always_fails("thread 9 has exited", |m| {
        if m.thread() != 9 {
            m.shuffle(Word::new(0), 0);
        }
    });
    assert_always_fails("thread 32 has exited", |m| {
        if m.warp() == 0 {
            m.sync_block();
        }
    });
    assert_always_fails("over 32 lanes", |m| _ = m.shuffle_up(Word::new(0), 32));
}

#[test]
#[cfg(debug_assertions)]
fn shuffles_in_different_functions_do_not_meet() {
    #[inline(never)]
    fn nested(m: Gpu) -> Word {
        black_box(m.shuffle(Word::new(0), 0))
    }
    assert_always_fails("by way of other calls", |m| {
        black_box(if m.lane() < 16 { nested(m) } else { m.shuffle(Word::new(0), 0) });
    });
}

#[test]
fn a_guard_turns_a_panic_into_a_site() {
    let emulator = Emulator::new(Options::default());
    let sites = Words::upload(&emulator, &[0; 32]);
    launch(&emulator, 1, 32, |m| {
        let lane = m.lane();
        let outcome = m.guard(|| assert!(lane % 30 != 1, "lane {lane} is unlucky"));
        assert_eq!(m.ballot(outcome.is_err()), 1 << 1 | 1 << 31);
        sites.set(lane, outcome.err().map_or(0, u32::from));
    })
    .unwrap();
    let sites = sites.download(&emulator, 32);
    assert_eq!(emulator.describe_panic(0, sites[1]), "lane 1 is unlucky");
    assert_eq!(emulator.describe_panic(0, sites[31]), "lane 31 is unlucky");
}

#[test]
fn a_guard_hides_no_fault() {
    assert_always_fails("collective inside a guard", |m| _ = m.guard(|| m.ballot(true)));
    assert_always_fails("collective inside a guard", |m| _ = m.guard(|| m.sync_block()));
    assert_always_fails("sleep inside a guard", |m| _ = m.guard(|| m.sleep(1)));
    assert_always_fails("out of bounds", |m| _ = m.guard(|| Words::shared(m).get(256)));
    assert_always_fails("panic outside a guard: oh (thread 5 of block 0)", |m| assert!(m.thread() != 5, "oh"));
}

#[test]
fn a_bad_shape_is_a_fault_and_the_emulator_goes_on() {
    let emulator = Emulator::new(Options::default());
    for (blocks, threads) in [(0, 32), (1 << 31, 32), (1, 0), (1, 48), (1, 1056)] {
        assert_fault(launch(&emulator, blocks, threads, |_| ()), "bad launch");
    }
    launch(&emulator, 2, 1024, |m| m.sync_block()).unwrap();
}

fn finishing_order(options: Options) -> Vec<usize> {
    let order = RefCell::new(Vec::new());
    launch(&Emulator::new(options), 20, 32, |m| {
        (0..40).for_each(|_| m.sync_block());
        if m.thread() == 0 {
            order.borrow_mut().push(m.block());
        }
    })
    .unwrap();
    order.into_inner()
}

#[test]
fn schedules_order_blocks_as_they_say() {
    let order = |schedule, seed| finishing_order(Options { schedule, seed, ..Options::default() });
    assert!(order(Schedule::Reversed, 0).into_iter().eq((0..20).rev()));
    assert_eq!(order(Schedule::StalledPredecessor, 0)[19], 0);
    assert_eq!(order(Schedule::Random, 1), order(Schedule::Random, 1));
    assert_ne!(order(Schedule::Random, 1), order(Schedule::Random, 2));
    assert!(finishing_order(Options { resident_blocks: 1, ..Options::default() }).into_iter().eq(0..20));
}

#[test]
fn host_threads_share_an_emulator() {
    let emulator = Emulator::new(Options::default());
    std::thread::scope(|scope| {
        for value in 1..=4 {
            let emulator = &emulator;
            scope.spawn(move || {
                let words = Words::upload(emulator, &[0; 128]);
                for _ in 0..10 {
                    let index = |m: Gpu| m.block() * 32 + m.thread();
                    launch(emulator, 4, 32, |m| words.set(index(m), words.get(index(m)) + value)).unwrap();
                }
                assert_eq!(words.download(emulator, 128), [value * 10; 128]);
            });
        }
    });
}

#[test]
fn millions_of_shuffles_are_not_a_livelock() {
    launch(&Emulator::new(Options::default()), 80, 64, |m| {
        let mut word = Word::new(m.lane() as u32);
        for _ in 0..1001 {
            word = m.shuffle(word, (m.lane() as u32 + 1) % 32);
        }
        assert_eq!(Gpu::freeze(word), (m.lane() as u32 + 1001) % 32);
    })
    .unwrap();
}

#[test]
fn a_stack_holds_many_tiles_of_large_items() {
    launch(&Emulator::new(Options::default()), 1, 32, |m| {
        let mut tiles = [[[m.lane() as u8; 384]; 16]; 64];
        black_box(&mut tiles);
        m.sync_warp();
        assert_eq!(tiles[63][15][383], m.lane() as u8);
    })
    .unwrap();
}
