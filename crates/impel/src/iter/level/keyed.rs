//! The levels that `reduce_by_key` can follow, each of which has its own way to do it.

use super::{Indexed, Keyed, Level, Packed};
use crate::{
    Element, Result,
    call::Call,
    iter::{DeviceIterator, IndexedDeviceIterator, marks::mark_key_changes},
};
use impel_kernels::{
    feed::{ReduceMarked, Regroup},
    func::Operator,
    pass::Feed,
};

/// The levels at which the pipeline `I` can be reduced by key.
#[diagnostic::on_unimplemented(
    message = "`reduce_by_key` follows only an indexed pipeline or one other `reduce_by_key`",
    label = "`filter` or a collective stage comes before this, or the pipeline's type does not say",
    note = "if it is an `impl DeviceIterator`, ask for `impl IndexedDeviceIterator + Clone`",
    note = "store the items first with `.collect()?`, and go on from `.iter()`"
)]
pub trait AllowsKeyedReduce<I>: Level {
    /// The level after it.
    type Reduced: Level;

    /// Not public API.
    #[doc(hidden)]
    fn reduce<K: Element + PartialEq, V: Element, Op: Operator<V>>(
        input: I,
        op: Op,
        call: &mut Call,
    ) -> Result<impl Feed<Item = (K, V)> + use<Self, I, K, V, Op>>
    where
        I: DeviceIterator<Item = (K, V)>;
}

impl<I: IndexedDeviceIterator + Clone> AllowsKeyedReduce<I> for Indexed {
    type Reduced = Keyed;

    fn reduce<K: Element + PartialEq, V: Element, Op: Operator<V>>(
        input: I,
        op: Op,
        call: &mut Call,
    ) -> Result<impl Feed<Item = (K, V)> + use<I, K, V, Op>>
    where
        I: DeviceIterator<Item = (K, V)>,
    {
        Ok(ReduceMarked::new(mark_key_changes(input.source(call)?), op))
    }
}

impl<I> AllowsKeyedReduce<I> for Keyed {
    type Reduced = Packed;

    fn reduce<K: Element + PartialEq, V: Element, Op: Operator<V>>(
        input: I,
        op: Op,
        call: &mut Call,
    ) -> Result<impl Feed<Item = (K, V)> + use<I, K, V, Op>>
    where
        I: DeviceIterator<Item = (K, V)>,
    {
        Ok(Regroup::new(input.feed(call)?, op))
    }
}
