//! Stores each item at its position.

use crate::{
    pass::{Consumer, Drain, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    sink::Sink,
    tuning::Profile,
    unroll,
};

/// Ends an exact feed in a sink with room for it, or any feed in a sink that ignores positions.
#[derive(Clone, Copy)]
pub struct Write<K>(pub K);
crate::seal!([K] Write<K>);

impl<T, K: Sink<T>> Consumer<T> for Write<K> {
    const PROFILE: Profile = K::PROFILE;

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<T> {
        Writing(&self.0)
    }
}

struct Writing<'a, K>(&'a K);

impl<T, K: Sink<T>> Drain<T> for Writing<'_, K> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, mut run: Run<T, S>) {
        // SAFETY: the sink has room for the feed, which gives each position once.
        cx.call(
            #[inline(always)]
            || unsafe {
                if run.full {
                    return self.0.put_run::<M, S>(run);
                }
                unroll!(M, k < S::WIDTH, {
                    if let Some(item) = run.take(k) {
                        self.0.put::<M>(run.index + k, item);
                    }
                });
            },
        );
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<T, Single>) {
        self.accept(cx, run);
    }

    #[inline(always)]
    fn close<M: Machine>(self, _: &PassThread<M>) {}
}
