//! Where items are stored by position.

use crate::{
    func::Func,
    memory::{self, Wide},
    run::{Run, Shape},
    simt::Machine,
    source::Slice,
    tuning::Profile,
    unroll,
};

/// An output. Its methods run under a guard.
pub trait Sink<T>: Copy + crate::sealed::Sealed {
    /// What it adds to a pass.
    const PROFILE: Profile;

    /// How many items it has room for.
    fn room(&self) -> usize;

    /// Stores one item.
    ///
    /// # Safety
    /// `index` is within the room, and no other thread uses it. The memory of the sink is still there.
    unsafe fn put<M: Machine>(&self, index: usize, item: T);

    /// Stores a run with no empty slot at its index.
    ///
    /// # Safety
    /// As for `put`, for each item.
    unsafe fn put_run<M: Machine, S: Shape>(&self, run: Run<T, S>);
}

impl<T: Copy> Sink<T> for Slice<T> {
    const PROFILE: Profile = Profile::column::<T>();

    #[inline(always)]
    fn room(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn put<M: Machine>(&self, index: usize, item: T) {
        // SAFETY: the caller's promise.
        unsafe { memory::write::<M, T>(self.at::<M>(index), item) }
    }

    #[inline(always)]
    unsafe fn put_run<M: Machine, S: Shape>(&self, mut run: Run<T, S>) {
        // SAFETY: the caller's promise.
        unsafe {
            let to = self.at::<M>(run.index);
            Wide::<M, T, S>::store_run(to, run.slots(), Wide::<M, T, S>::fits(to));
        }
    }
}

/// Drops every item.
#[derive(Clone, Copy)]
pub struct Discard;
crate::seal!(Discard);

impl<T> Sink<T> for Discard {
    const PROFILE: Profile = Profile::NONE;

    #[inline(always)]
    fn room(&self) -> usize {
        usize::MAX
    }

    #[inline(always)]
    unsafe fn put<M: Machine>(&self, _: usize, _: T) {}

    #[inline(always)]
    unsafe fn put_run<M: Machine, S: Shape>(&self, mut run: Run<T, S>) {
        unroll!(M, k < S::WIDTH, { drop(run.take(k)) });
    }
}

/// Stores a function of each item.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Mapped<K, F> {
    pub sink: K,
    pub f: F,
}
crate::seal!([K, F] Mapped<K, F>);

impl<T, F: Func<(T,)>, K: Sink<F::Output>> Sink<T> for Mapped<K, F> {
    const PROFILE: Profile = K::PROFILE;

    #[inline(always)]
    fn room(&self) -> usize {
        self.sink.room()
    }

    #[inline(always)]
    unsafe fn put<M: Machine>(&self, index: usize, item: T) {
        // SAFETY: the caller's promise.
        unsafe { self.sink.put::<M>(index, self.f.call::<M>((item,))) }
    }

    #[inline(always)]
    unsafe fn put_run<M: Machine, S: Shape>(&self, mut run: Run<T, S>) {
        let mut mapped = Run::<_, S>::empty(run.index);
        unroll!(M, k < S::WIDTH, { mapped.set(k, run.take(k).map(|item| self.f.call::<M>((item,)))) });
        // SAFETY: the caller's promise.
        unsafe { self.sink.put_run::<M, S>(mapped) }
    }
}

/// Fills a sink from its end.
#[derive(Clone, Copy)]
pub struct Mirrored<K>(pub K);
crate::seal!([K] Mirrored<K>);

impl<T, K: Sink<T>> Sink<T> for Mirrored<K> {
    const PROFILE: Profile = K::PROFILE;

    #[inline(always)]
    fn room(&self) -> usize {
        self.0.room()
    }

    #[inline(always)]
    unsafe fn put<M: Machine>(&self, index: usize, item: T) {
        // SAFETY: the caller's promise holds for the mirror image.
        unsafe { self.0.put::<M>(self.room() - 1 - index, item) }
    }

    #[inline(always)]
    unsafe fn put_run<M: Machine, S: Shape>(&self, mut run: Run<T, S>) {
        let mut mirrored = Run::<T, S>::empty(self.room() - run.index - S::WIDTH);
        unroll!(M, k < S::WIDTH, { mirrored.set(S::WIDTH - 1 - k, run.take(k)) });
        // SAFETY: as in `put`.
        unsafe { self.0.put_run::<M, S>(mirrored) }
    }
}

/// Calls a macro once for each length of a tuple of sinks, with `(Sink Item index)` for each member.
#[macro_export]
macro_rules! for_each_sink_tuple {
    ($callback:ident) => {
        $crate::for_each_tuple!(@ $callback [(A TA 0)] (B TB 1) (C TC 2) (D TD 3) (E TE 4) (F TF 5) (G TG 6) (H TH 7)
            (I TI 8) (J TJ 9) (K TK 10) (L TL 11));
    };
}

/// A tuple of sinks takes one member of the item each.
macro_rules! unzip {
    ($(($sink:ident $item:ident $i:tt))*) => {
        impl<$($item, $sink: Sink<$item>),*> Sink<($($item,)*)> for ($($sink,)*) {
            const PROFILE: Profile = Profile::NONE$(.and($sink::PROFILE))*;

            #[inline(always)]
            fn room(&self) -> usize {
                usize::MAX$(.min(self.$i.room()))*
            }

            #[inline(always)]
            unsafe fn put<M: Machine>(&self, index: usize, item: ($($item,)*)) {
                // SAFETY: the caller's promise holds for each.
                unsafe { $(self.$i.put::<M>(index, item.$i);)* }
            }

            #[inline(always)]
            unsafe fn put_run<M: Machine, S: Shape>(&self, mut run: Run<($($item,)*), S>) {
                let mut columns = ($(Run::<$item, S>::empty(run.index),)*);
                unroll!(M, k < S::WIDTH, {
                    if let Some(item) = run.take(k) {
                        $(columns.$i.set(k, Some(item.$i));)*
                    }
                });
                // SAFETY: as in `put`.
                unsafe { $(self.$i.put_run::<M, S>(columns.$i);)* }
            }
        }
    };
}
for_each_sink_tuple!(unzip);
