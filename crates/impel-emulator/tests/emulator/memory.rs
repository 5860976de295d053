//! Allocation, bounds, alignment and races in shared memory.

use crate::*;
use impel::Error;

#[test]
fn memory_is_limited_and_starts_as_garbage() {
    let emulator = Emulator::new(Options { memory_limit: 1000, ..Options::default() });
    let memory = emulator.allocate(600).unwrap();
    assert_eq!(memory.addr().get() % 256, 0);
    assert!(!Words(memory.as_ptr().cast()).download(&emulator, 150).contains(&0));
    assert!(matches!(emulator.allocate(401), Err(Error::OutOfMemory { bytes: 401, .. })));
    assert!(matches!(emulator.allocate_host(usize::MAX), Err(Error::OutOfMemory { .. })));
    // SAFETY: it was allocated with this size.
    unsafe { emulator.free(memory, 600) };
    assert_eq!(emulator.allocated_bytes(), 0);
    emulator.allocate(1000).unwrap();

    launch(&emulator, 200, 32, |m| {
        assert_ne!(Words::shared(m).get(m.thread()), 0);
        Words::shared(m).set(m.thread(), 0);
    })
    .unwrap();
}

#[test]
fn copies_and_fills_move_the_right_bytes() {
    let emulator = Emulator::new(Options::default());
    let words = Words::upload(&emulator, &[1, 2, 3, 4, 5]);
    // SAFETY: all ranges lie in the five words.
    unsafe {
        emulator.copy(words.at(3).cast(), words.at(0).cast(), 8).unwrap();
        emulator.fill(words.at(1).cast(), 0, 1).unwrap();
    }
    assert_eq!(words.download(&emulator, 5), [1, 0, 3, 1, 2]);
}

#[test]
#[should_panic(expected = "out of bounds: a download of 12 bytes")]
fn a_download_past_the_end_is_a_fault() {
    let emulator = Emulator::new(Options::default());
    Words::upload(&emulator, &[1, 2]).download(&emulator, 3);
}

#[test]
fn stray_accesses_are_faults() {
    let emulator = Emulator::new(Options::default());
    let words = Words::upload(&emulator, &[0; 10]);
    let fails = |expected, body: &dyn Fn(Gpu)| assert_fault(launch(&emulator, 1, 32, body), expected);
    fails("out of bounds: a read of 4 bytes", &|_| _ = words.get(10));
    fails("out of bounds: a write", &|_| words.set(usize::MAX, 0));
    fails("out of bounds: a peek", &|_| _ = words.peek(10));
    fails("out of bounds: a post", &|_| words.post(10, 0));
    fails("at offset 1024 of shared memory", &|m| Words::shared(m).set(256, 0));
    fails("misaligned", &|_| _ = Words(words.0.wrapping_byte_add(2)).get(0));
    // SAFETY: the emulator stops each of these before it happens.
    unsafe {
        fails("misaligned", &|_| Gpu::load_wide([0u32; 4].as_mut_ptr().cast(), words.at(1).cast(), false));
        fails("out of bounds", &|_| Gpu::store_wide(words.at(8).cast(), [0u32; 4].as_ptr().cast()));
        fails("misaligned", &|_| _ = Gpu::peek_pair(words.at(2).cast()));
        fails("wrong memory", &|_| Gpu::post_pair_to_host(words.0.cast(), [1, 2]));
    }

    // SAFETY: it was allocated with this size.
    unsafe { emulator.free(std::ptr::NonNull::new(words.0.cast()).unwrap(), 40) };
    fails("out of bounds", &|_| _ = words.get(0));
    launch(&emulator, 1, 32, |_| Gpu::check(words.0, 0, true)).unwrap();
}

#[test]
fn a_kernel_posts_to_host_memory() {
    let emulator = Emulator::new(Options::default());
    let mailbox = emulator.allocate_host(16).unwrap().cast::<[u64; 2]>();
    // SAFETY: the mailbox has room for a pair, and the launch is over when it is read.
    unsafe {
        launch(&emulator, 1, 32, |_| Gpu::post_pair_to_host(mailbox.as_ptr().cast(), [7, 8])).unwrap();
        assert_eq!(mailbox.read(), [7, 8]);
    }
}

/// Swaps values between warps and then between lanes. It needs each of its four barriers.
fn exchange(m: Gpu) {
    let (shared, thread) = (Words::shared(m), m.thread());
    shared.set(thread, thread as u32);
    m.sync_block();
    let value = shared.get(thread ^ 32);
    m.sync_block();
    shared.set(thread, value);
    m.sync_warp();
    let value = shared.get(thread ^ 1);
    m.sync_warp();
    shared.set(thread, value);
}

#[test]
fn skipping_any_barrier_shows_a_race() {
    for options in variants() {
        let emulator = Emulator::new(options.clone());
        launch(&emulator, 100, 64, exchange).unwrap();
        assert_eq!(emulator.sites().len(), 4);
        for site in emulator.sites() {
            let emulator = Emulator::new(Options { skip_site: Some(site), ..options.clone() });
            assert_fault(launch(&emulator, 1, 64, exchange), "data race in shared memory");
        }
    }
}

#[test]
fn only_the_right_barrier_orders_accesses() {
    assert_always_fails("data race", |m| {
        Words::shared(m).set(m.thread(), 0);
        m.ballot(true);
        Words::shared(m).get(m.thread() ^ 1);
    });
    assert_always_fails("data race", |m| Words::shared(m).set(m.lane(), 0));
    // The writer's own read must not hide those of others.
    assert_always_fails("data race", |m| {
        Words::shared(m).get(m.warp());
        m.ballot(true);
        if m.lane() == 0 {
            Words::shared(m).set(m.warp(), Words::shared(m).get(m.warp()));
        }
    });
    assert_always_fails("data race", |m| {
        Words::shared(m).get(0);
        m.sync_warp();
        if m.thread() == 0 {
            Words::shared(m).set(0, Words::shared(m).get(0));
        }
    });
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let emulator = Emulator::new(Options { device_races: true, ..Options::default() });
    let bytes = emulator.allocate(3 * 64).unwrap().as_ptr();
    launch(&emulator, 1, 64, |m| {
        Gpu::check(m.shared().wrapping_add(3 * m.thread()), 3, true);
        Gpu::check(bytes.wrapping_add(3 * m.thread()), 3, true);
    })
    .unwrap();
}
