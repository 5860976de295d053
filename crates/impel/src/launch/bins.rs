//! Passes that end in bins.

use super::{Binding, Launcher};
use crate::{DeviceVec, Result};
use impel_kernels::{
    drain::bins::{Count, LOCKS, Reduce, Settle, Target},
    feed::Linear,
    func::Operator,
    index::Integer,
    pass::Feed,
    source::{Counting, Slice},
    step::Stepped,
};

/// How often each index below `bins` comes.
pub fn count(binding: &Binding, feed: impl Feed<Item: Integer>, bins: usize) -> Result<DeviceVec<usize>> {
    let mut counts = zeroed(binding, bins)?;
    super::run(&mut binding.session()?, feed, Count::new(counts.room()))?;
    Ok(counts)
}

/// Joins each value into its bin. The values have no padding and are valid for any bits.
pub fn reduce<N: Integer, T: Copy>(
    binding: &Binding,
    feed: impl Feed<Item = (N, T)>,
    values: Slice<T>,
    op: impl Operator<T>,
) -> Result<()> {
    let mut locks = zeroed::<u32>(binding, if Target::needs_locks(values) { LOCKS } else { 0 })?;
    let target = Target { values, locks: locks.as_mut_ptr() };
    let mut session = binding.session()?;
    let mut copies;
    let reduce = {
        let mut launcher = Launcher::new(&mut session, feed, Reduce::new(target, op))?;
        copies = zeroed::<u32>(binding, launcher.pass.consumer.copy_bytes() / size_of::<u32>())?;
        launcher.pass.consumer.copy_memory = copies.as_mut_ptr().cast();
        launcher.launch_all()?;
        launcher.pass.consumer
    };
    session.check()?;
    if reduce.copied_bins() == 0 {
        return Ok(());
    }
    let input = Linear(Counting { start: 0, len: reduce.copied_bins() });
    super::drain(&mut binding.session()?, Stepped { input, step: Settle(reduce) })
}

/// Zeros that cost no kernel.
fn zeroed<T: crate::Integer>(binding: &Binding, len: usize) -> Result<DeviceVec<T>> {
    let mut zeros = DeviceVec::<T>::with_capacity(binding.device(), len)?;
    if len > 0 {
        // SAFETY: the buffer has room for them, and zero bits are an integer.
        unsafe {
            binding.device().backend().zero(zeros.as_mut_ptr().cast(), len * size_of::<T>())?;
            zeros.set_len(len);
        }
    }
    Ok(zeros)
}
