//! Passes that end in bins.

use super::{
    drain, queue,
    queue::{laid_out, queue_ready, ready},
    write,
};
use crate::{DeviceVec, Result, call::Call};
use impel_kernels::{
    consumer::bins::{Cached, Count, Empty, LOCKS, Reduce, Target},
    feed::Linear,
    func::Operator,
    index::Integer,
    pass::Feed,
    source::{Counting, Slice},
    step::{Map, Stepped},
};
use std::ptr;

/// How often each index below `bins` comes.
pub fn count(call: &mut Call, feed: impl Feed<Item: Integer>, bins: usize) -> Result<DeviceVec<usize>> {
    call.needs_host(DeviceVec::<usize>::NEW_ITEMS)?;
    let mut counts = DeviceVec::<usize>::with_capacity(call.device(), bins)?;
    let feed = ready(call, feed)?;
    if call.backend().limits.counts_narrowly(bins, feed.bound()) {
        let narrow = call.zeroed(bins)?;
        let cached = Cached::new(Target { values: narrow, locks: ptr::null_mut() }, u32::wrapping_add);
        through_caches(call, Stepped { input: feed, step: Map(once) }, cached)?;
        write(call, Linear(Stepped { input: narrow, step: Map(widen) }), counts.whole())?;
    } else {
        // SAFETY: the buffer has room for them.
        unsafe { call.backend().fill(counts.as_mut_ptr().cast(), 0, bins * (size_of::<usize>() / size_of::<u32>())) }?;
        queue_ready(call, feed, Count::new(counts.whole()), |_, _| Ok(()))?;
    }
    // SAFETY: either way all are written, unless a step fails.
    unsafe { counts.set_len(bins, call.promise()?) };
    Ok(counts)
}

fn once<N>(index: N) -> (N, u32) {
    (index, 1)
}

#[inline]
fn widen(count: u32) -> usize {
    count as usize
}

/// Joins each value into its bin. The values have no padding and are valid for any bits.
pub fn reduce<N: Integer, T: Copy>(
    call: &mut Call,
    feed: impl Feed<Item = (N, T)>,
    values: Slice<T>,
    op: impl Operator<T>,
) -> Result<()> {
    let feed = ready(call, feed)?;
    let locks = call.zeroed(if Target::needs_locks(values) { LOCKS.min(values.len()) } else { 0 })?.start();
    let target = Target { values, locks };
    if const { size_of::<T>() > size_of::<u64>() } {
        let own = Reduce::<_, _, true>::new(target, op);
        if laid_out(call, feed, own).fits() {
            return in_tables(call, feed, own);
        }
    }
    let shared = Reduce::<_, _, false>::new(target, op);
    if laid_out(call, feed, shared).fits() {
        in_tables(call, feed, shared)
    } else {
        through_caches(call, feed, Cached::new(target, op))
    }
}

fn in_tables<N: Integer, T: Copy, Op: Operator<T>, const OWN: bool>(
    call: &mut Call,
    feed: impl Feed<Item = (N, T)>,
    mut reduce: Reduce<T, Op, OWN>,
) -> Result<()> {
    queue_ready(call, feed, reduce, |call, consumer| {
        if !consumer.fits() {
            unreachable!("a pass is laid out the same way each time");
        }
        consumer.copy_memory = call.zeroed(consumer.copy_bytes() / size_of::<u32>())?.start().cast();
        reduce = *consumer;
        Ok(())
    })?;
    if reduce.copied_bins() == 0 {
        return Ok(());
    }
    drain(call, Stepped { input: Linear(Counting { start: 0, len: reduce.copied_bins() }), step: reduce.settle() })
}

fn through_caches<N: Integer, T: Copy, Op: Operator<T>>(
    call: &mut Call,
    feed: impl Feed<Item = (N, T)>,
    mut cached: Cached<T, Op>,
) -> Result<()> {
    queue_ready(call, feed, cached, |call, consumer| {
        consumer.overflow = call.zeroed(consumer.overflow_bytes() / size_of::<u32>())?.start().cast();
        cached = *consumer;
        Ok(())
    })?;
    if cached.overflow_slots() == 0 {
        return Ok(());
    }
    queue(call, Linear(Counting { start: 0, len: cached.overflow_slots() }), Empty(cached))
}
