//! Passes that end in bins.

use super::{drain, queue, queue_with};
use crate::{DeviceVec, Result, call::Call};
use impel_kernels::{
    consumer::bins::{Count, LOCKS, Reduce, Settle, Target},
    feed::Linear,
    func::Operator,
    index::Integer,
    pass::Feed,
    source::{Counting, Slice},
    step::Stepped,
};

/// How often each index below `bins` comes.
pub fn count(call: &mut Call, feed: impl Feed<Item: Integer>, bins: usize) -> Result<DeviceVec<usize>> {
    call.needs_host(DeviceVec::<usize>::NEW_ITEMS)?;
    let mut counts = DeviceVec::<usize>::with_capacity(call.device(), bins)?;
    // SAFETY: the buffer has room for them.
    unsafe { call.backend().fill(counts.as_mut_ptr().cast(), 0, bins * (size_of::<usize>() / size_of::<u32>())) }?;
    queue(call, feed, Count::new(counts.whole()))?;
    // SAFETY: zero bits are an integer.
    unsafe { counts.set_len(bins, call.promise()?) };
    Ok(counts)
}

/// Joins each value into its bin. The values have no padding and are valid for any bits.
pub fn reduce<N: Integer, T: Copy>(
    call: &mut Call,
    feed: impl Feed<Item = (N, T)>,
    values: Slice<T>,
    op: impl Operator<T>,
) -> Result<()> {
    let locks = call.zeroed(if Target::needs_locks(values) { LOCKS } else { 0 })?.start();
    let mut reduce = Reduce::new(Target { values, locks }, op);
    queue_with(call, feed, reduce, |call, consumer| {
        consumer.copy_memory = call.zeroed(consumer.copy_bytes() / size_of::<u32>())?.start().cast();
        reduce = *consumer;
        Ok(())
    })?;
    if reduce.copied_bins() == 0 {
        return Ok(());
    }
    drain(call, Stepped { input: Linear(Counting { start: 0, len: reduce.copied_bins() }), step: Settle(reduce) })
}
