//! Atomics, and the state that blocks post.

use super::*;

#[test]
fn state_between_blocks_is_relaxed() {
    let image = kernel!(|m: M, data, _| {
        M::prefetch(data);
        M::post(data, M::peek(data.add(1)));
        m.fence();
        m.sleep(20);
        M::post_pair(data.cast(), M::peek_pair(data.add(4).cast()));
        M::post_pair_to_host(data.cast(), [1, 2]);
    });
    image.is_lean().has(".relaxed.gpu.global.u32", 2).has(".relaxed.gpu.global.v2.u64", 2).has(".relaxed.sys", 1);
    image.has("fence.acq_rel.gpu", 1).has("prefetch.global.L2", 1).has("nanosleep", 1);
}

#[test]
fn atomics_keep_their_space_and_their_ordering() {
    let relaxed = kernel!(|m: M, data, _| {
        let count = AtomicU32::from_ptr(m.shared().cast()).fetch_add(1, Ordering::Relaxed);
        AtomicU32::from_ptr(data).fetch_max(count, Ordering::Relaxed);
        AtomicU32::from_ptr(data.add(1)).store(count, Ordering::Relaxed);
    });
    relaxed.is_lean().has("shared.add", 1).has("global.max", 1).has("st.relaxed.gpu.global", 1).has("fence", 0);
    let ordered = kernel!(|_m: M, data, _| { *data.add(1) = AtomicU32::from_ptr(data).swap(1, Ordering::SeqCst) });
    ordered.has("fence.sc.gpu", 1).has("global.exch", 1).has(".sys", 0);
    assert_eq!(ordered.ptx.matches("fence").count(), 2);
    let in_block = kernel!(|m: M, _data, _| {
        let word = AtomicU32::from_ptr(m.shared().cast());
        word.store(word.load(Ordering::Acquire) ^ 1, Ordering::Release);
    });
    in_block.has("ld.acquire.cta.shared", 1).has("fence.acq_rel.cta", 1).has(".gpu", 0);
    let shared = kernel!(|m: M, data, _| { *data = AtomicU32::from_ptr(m.shared().cast()).swap(1, Ordering::AcqRel) });
    shared.has("fence.acq_rel.cta", 2).has(".gpu", 0);
}

#[test]
fn an_atomic_sum_of_floats_is_one_instruction() {
    let sums = kernel!(|_m: M, data, n| {
        float_sums::add_f32(AtomicU32::from_ptr(data), n as f32);
        float_sums::add_f64(AtomicU64::from_ptr(data.add(2).cast()), n as f64);
    });
    sums.is_lean().has("global.add.f32", 1).has("global.add.f64", 1).has(".cas", 0).has("fence", 0);
    let unawaited = kernel!(|_m: M, data, n| {
        M::add(data.cast(), n as u64, false, Sum::Floats);
        M::add(data.add(2).cast(), n as u64, true, Sum::Integers);
    });
    unawaited.is_lean().has("red.", 2).has("global.add.f32", 1).has("global.add.u64", 1);
}

#[test]
fn atomics_on_locals_are_plain() {
    let local = map(|x| {
        let own = [1, 2, 3].map(AtomicU32::new);
        own[x as usize % 3].fetch_add(x, Ordering::SeqCst);
        _ = own[x as usize / 4 % 3].compare_exchange(2, x, Ordering::SeqCst, Ordering::SeqCst);
        own[x as usize / 16 % 3].load(Ordering::SeqCst)
    });
    local.has("atom.", 0).has("fence", 0).has("relaxed", 0).has("isspacep", 0).has("call", 0);
    let either = kernel!(|_m: M, data, n| {
        let own = [1, 2, 3].map(AtomicU32::new);
        let chosen = if n > 5 { &own[n % 3] } else { AtomicU32::from_ptr(data) };
        *data.add(1) = chosen.swap(7, Ordering::Relaxed) + own[0].load(Ordering::Relaxed);
    });
    either.has("isspacep.local", 1).has("atom.", 1).has("atom.local", 0).has("call", 0);
}
