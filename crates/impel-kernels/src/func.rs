//! What kernels call, and the buffers that `.with` lends to a closure.

use crate::simt::Machine;

/// Something that a kernel can call with a tuple of arguments.
pub trait Func<Args>: Copy {
    /// What it returns.
    type Output;
    /// For an operator of impel's own, a value that changes nothing, which saves tracking which operands exist. Such an
    /// operator is never applied to segments.
    const NEUTRAL: Option<Self::Output> = None;
    /// Whether it is an operator of impel's own that only chooses among its operands, and so never rounds.
    const CHOOSES: bool = false;
    /// Whether it is a closure that has been lent buffers, which makes a call costly.
    const READS_BUFFERS: bool = false;
    /// Calls it. The caller provides the guard.
    fn call<M: Machine>(&self, args: Args) -> Self::Output;
    /// The same for an operator that chooses among so few values that a CPU cannot predict its choice.
    #[inline(always)]
    fn call_among_few<M: Machine>(&self, args: Args) -> Self::Output {
        self.call::<M>(args)
    }
}

/// Joins two neighbouring values. It is associative unless the user broke that promise.
pub trait Operator<T>: Func<(T, T), Output = T> {
    /// The value, or else the neutral one if there is one.
    #[inline(always)]
    fn or_neutral(value: Option<T>) -> Option<T>
    where
        T: Copy,
    {
        // Copying a constant `None` would copy its padding, through local memory.
        if const { Self::NEUTRAL.is_some() } { value.or(Self::NEUTRAL) } else { value }
    }
}
impl<T, F: Func<(T, T), Output = T>> Operator<T> for F {}

/// Buffers that a closure sees as slices.
pub trait View: Copy {
    /// The slices.
    type Slices;
    /// Makes them.
    fn slices<M: Machine>(&self) -> Self::Slices;
}

macro_rules! funcs {
    ($(($($arg:ident: $type:ident),*))*) => {$(
        impl<F: Fn($($type),*) -> R + Copy, R, $($type),*> Func<($($type,)*)> for F {
            type Output = R;
            #[inline(always)]
            fn call<M: Machine>(&self, ($($arg,)*): ($($type,)*)) -> R {
                self($($arg),*)
            }
        }
    )*};
}
funcs!((a: A) (a: A, b: B));

/// Joins the values of two `(key, value)` items and keeps the first key.
#[derive(Clone, Copy)]
pub struct OnValues<Op>(pub Op);

impl<K, V, Op: Operator<V>> Func<((K, V), (K, V))> for OnValues<Op> {
    type Output = (K, V);
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): ((K, V), (K, V))) -> (K, V) {
        (left.0, self.0.call::<M>((left.1, right.1)))
    }
}

/// Adds two counts.
#[derive(Clone, Copy)]
pub struct AddCounts;

impl Func<(usize, usize)> for AddCounts {
    type Output = usize;
    const NEUTRAL: Option<usize> = Some(0);
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): (usize, usize)) -> usize {
        left.wrapping_add(right)
    }
}

/// Returns its argument beside what a function makes of it.
#[derive(Clone, Copy)]
pub struct Beside<F>(pub F);

impl<A: Copy, F: Func<(A,)>> Func<(A,)> for Beside<F> {
    type Output = (A, F::Output);
    #[inline(always)]
    fn call<M: Machine>(&self, (item,): (A,)) -> Self::Output {
        (item, self.0.call::<M>((item,)))
    }
}

/// Device memory seen as a `&'a [T]`.
pub struct SliceView<'a, T> {
    start: *const T,
    len: usize,
    borrow: core::marker::PhantomData<&'a [T]>,
}

impl<T> SliceView<'_, T> {
    /// # Safety
    /// Whenever a kernel makes the slice, `start` is `len` items of its device that may be shared.
    pub unsafe fn new(start: *const T, len: usize) -> Self {
        Self { start, len, borrow: core::marker::PhantomData }
    }
}

impl<T> Clone for SliceView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for SliceView<'_, T> {}

// SAFETY: it stands for a `&[T]`.
unsafe impl<T: Sync> Send for SliceView<'_, T> {}
// SAFETY: it stands for a `&[T]`.
unsafe impl<T: Sync> Sync for SliceView<'_, T> {}

impl<'a, T> View for SliceView<'a, T> {
    type Slices = &'a [T];
    #[inline(always)]
    fn slices<M: Machine>(&self) -> &'a [T] {
        // SAFETY: the promise of `new`.
        unsafe { core::slice::from_raw_parts(M::global(self.start.cast_mut()), self.len) }
    }
}

macro_rules! tuple_view {
    ($(($type:ident $i:tt))*) => {
        impl<$($type: View),*> View for ($($type,)*) {
            type Slices = ($($type::Slices,)*);
            #[inline(always)]
            fn slices<M: Machine>(&self) -> Self::Slices {
                ($(self.$i.slices::<M>(),)*)
            }
        }
    };
}
crate::for_each_tuple!(tuple_view);
