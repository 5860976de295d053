//! Where two pipelines first differ.

use crate::{Result, call::Call, launch::fold};
use impel_kernels::{
    feed::Linear,
    source::Source,
    step::{Enumerate, FilterMap, Stepped},
};

pub(super) fn first_difference<A: Source<Item: PartialEq<B::Item>>, B: Source>(
    call: &mut Call,
    a: A,
    b: B,
) -> Result<Option<usize>> {
    fn if_unequal<T: PartialEq<U>, U>((position, (a, b)): (usize, (T, U))) -> Option<usize> {
        (a != b).then_some(position)
    }
    let len = a.len().min(b.len());
    let pairs = Linear((a, b));
    let unequal =
        Stepped { input: Stepped { input: pairs, step: Enumerate }, step: FilterMap(if_unequal::<A::Item, B::Item>) };
    Ok(fold::first(call, unequal)?.or((a.len() != b.len()).then_some(len)))
}
