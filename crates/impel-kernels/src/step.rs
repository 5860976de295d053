//! What happens to each item on its own.

use crate::{
    fault::Fault,
    func::Func,
    index::Integer,
    simt::{Machine, Probe},
    tuning::Profile,
};
use core::marker::PhantomData;

/// Turns an item into at most one item.
pub trait Step<In>: Copy + crate::sealed::Sealed {
    /// What it makes.
    type Out;
    /// Whether the result is never `None`.
    const KEEPS_ALL: bool = true;
    /// Whether it calls a function that may be the user's, and so may have any cost.
    const CALLS: bool = false;
    /// Whether that [reads buffers](Func::READS_BUFFERS).
    const READS_BUFFERS: bool = false;
    /// Whether it keeps all items and runs no closure, so that nobody can tell how often it is applied.
    const REPEATABLE: bool = false;
    /// Whether it runs user code on one of the user's items, whose position a panic is then to name.
    const VISITS: bool = Self::CALLS;
    /// Whether what it makes depends on the item's position. Only the steps that can follow `expand` need say.
    const READS_INDEX: bool = false;
    /// Whether it hands on the items that it keeps as they are.
    const ONLY_DROPS: bool = false;
    /// See [`Profile::numbers_columns`].
    const NUMBERS_COLUMNS: bool = false;

    /// Runs under a guard. `index` is the item's position, where the stream's length is exact.
    ///
    /// # Safety
    /// The memory that the step was built on is still there.
    unsafe fn apply<M: Machine>(&self, index: usize, item: In) -> Result<Option<Self::Out>, Fault>;

    /// What it makes of an item that it keeps, without running a closure.
    ///
    /// # Safety
    /// As for `apply`, and it is repeatable or only drops items.
    #[inline(always)]
    unsafe fn repeat<M: Machine>(&self, index: usize, item: In) -> Result<Self::Out, Fault> {
        // SAFETY: the caller's promise. A repeatable step keeps all items, and one that drops some has its own `repeat`.
        unsafe { Ok(self.apply::<M>(index, item)?.unwrap_unchecked()) }
    }
}

/// [`Step::apply`], or one like it.
pub type Apply<In, S> = unsafe fn(&S, usize, In) -> Result<Option<<S as Step<In>>::Out>, Fault>;

/// Chooses how to apply a step: as a [visit](Machine::visit) where its `index` is `exact`, and a panic is to name that.
///
/// Callers make it a constant. A branch there, even one that folds, would change the code of kernels that name no items.
pub const fn applying<M: Machine, In, S: Step<In>>(exact: bool) -> Apply<In, S> {
    #[inline(always)]
    unsafe fn visit<M: Machine, In, S: Step<In>>(step: &S, index: usize, item: In) -> Result<Option<S::Out>, Fault> {
        let visit = M::visit(index);
        // SAFETY: the promise of `apply`.
        let outcome = unsafe { step.apply::<M>(index, item) };
        M::leave(visit);
        outcome
    }
    if exact && S::VISITS && M::NAMES_ITEMS { visit::<M, In, S> } else { S::apply::<M> }
}

/// A source or a feed whose items pass through a step.
#[derive(Clone, Copy)]
pub struct Stepped<I, S> {
    /// Where the items come from.
    pub input: I,
    /// What happens to them.
    pub step: S,
}
crate::seal!([I, S] Stepped<I, S>);

/// What a step adds to a pass.
pub const fn profile<In, S: Step<In>>() -> Profile {
    Profile {
        largest: size_of::<S::Out>(),
        calls: S::CALLS,
        reads_buffers: S::READS_BUFFERS,
        numbers_columns: S::NUMBERS_COLUMNS,
        ..Profile::NONE
    }
}

/// Whether a step calls a function that takes `COSTLY` instructions or more.
#[inline(always)]
pub fn is_costly<M: Machine, In, S: Step<In>, const COSTLY: u32>() -> bool {
    struct Applied<In, S, const COSTLY: u32>(PhantomData<(In, S)>);
    impl<In, S: Step<In>, const COSTLY: u32> Probe for Applied<In, S, COSTLY> {
        const COSTLY: u32 = COSTLY;
        unsafe extern "C-unwind" fn run<M: Machine>(data: *mut u8) {
            // SAFETY: it never runs.
            unsafe {
                let (step, index, item) = data.cast::<(S, usize, In)>().read();
                data.cast::<Result<Option<S::Out>, Fault>>().write(step.apply::<M>(index, item));
            }
        }
    }
    if const { M::LANES > 1 && S::CALLS } { M::is_costly::<Applied<In, S, COSTLY>>() } else { false }
}

/// Applies a function.
#[derive(Clone, Copy)]
pub struct Map<F>(pub F);
crate::seal!([F] Map<F>);

impl<In, F: Func<(In,)>> Step<In> for Map<F> {
    type Out = F::Output;
    const CALLS: bool = true;
    const READS_BUFFERS: bool = F::READS_BUFFERS;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, item: In) -> Result<Option<F::Output>, Fault> {
        Ok(Some(self.0.call::<M>((item,))))
    }
}

/// Applies a function to the second member of a pair.
#[derive(Clone, Copy)]
pub struct MapSecond<F>(pub F);
crate::seal!([F] MapSecond<F>);

impl<A, B, F: Func<(B,)>> Step<(A, B)> for MapSecond<F> {
    type Out = (A, F::Output);
    const CALLS: bool = true;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, item: (A, B)) -> Result<Option<Self::Out>, Fault> {
        Ok(Some((item.0, self.0.call::<M>((item.1,)))))
    }
}

/// Keeps the items that pass a test.
#[derive(Clone, Copy)]
pub struct Filter<F>(pub F);
crate::seal!([F] Filter<F>);

impl<In, F: for<'a> Func<(&'a In,), Output = bool>> Step<In> for Filter<F> {
    type Out = In;
    const KEEPS_ALL: bool = false;
    const CALLS: bool = true;
    const READS_BUFFERS: bool = <F as Func<(&In,)>>::READS_BUFFERS;
    const ONLY_DROPS: bool = true;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, item: In) -> Result<Option<In>, Fault> {
        Ok(if self.0.call::<M>((&item,)) { Some(item) } else { None })
    }
    #[inline(always)]
    unsafe fn repeat<M: Machine>(&self, _: usize, item: In) -> Result<In, Fault> {
        Ok(item)
    }
}

/// Keeps what a function returns in `Some`.
#[derive(Clone, Copy)]
pub struct FilterMap<F>(pub F);
crate::seal!([F] FilterMap<F>);

impl<In, Out, F: Func<(In,), Output = Option<Out>>> Step<In> for FilterMap<F> {
    type Out = Out;
    const KEEPS_ALL: bool = false;
    const CALLS: bool = true;
    const READS_BUFFERS: bool = F::READS_BUFFERS;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, item: In) -> Result<Option<Out>, Fault> {
        Ok(self.0.call::<M>((item,)))
    }
}

/// Pairs each item with its position.
#[derive(Clone, Copy)]
pub struct Enumerate;
crate::seal!(Enumerate);

impl<In> Step<In> for Enumerate {
    type Out = (usize, In);
    const REPEATABLE: bool = true;
    const READS_INDEX: bool = true;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, item: In) -> Result<Option<(usize, In)>, Fault> {
        Ok(Some((index, item)))
    }
}

/// Turns the index of each `(index, value)` into a position in a buffer of this length.
#[derive(Clone, Copy)]
pub struct Locate(pub usize);
crate::seal!(Locate);

impl<I: Integer, T> Step<(I, T)> for Locate {
    type Out = (usize, T);
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, (index, value): (I, T)) -> Result<Option<(usize, T)>, Fault> {
        Ok(Some((index.position(self.0)?, value)))
    }
}
