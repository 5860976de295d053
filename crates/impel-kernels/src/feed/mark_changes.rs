//! Finds segments by comparing each item with the one before it.

use super::Linear;
use crate::{
    func::Func,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::Source,
    tuning::Profile,
    unroll,
    warp::{self, From},
};

/// Marks each item whose key is not the `same` as that of the item before.
#[derive(Clone, Copy)]
pub struct MarkChanges<I, Keys, Key, Same> {
    /// The items.
    pub input: Linear<I>,
    /// Their keys, from which each span reads the one before its first. It may be read any number of times.
    pub keys: Keys,
    /// Takes the key out of an item.
    pub key: Key,
    /// Whether two neighbours belong together. If it panics they do not.
    pub same: Same,
}
crate::seal!([I, Keys, Key, Same] MarkChanges<I, Keys, Key, Same>);

impl<I, K, Keys, Key, Same> Feed for MarkChanges<I, Keys, Key, Same>
where
    I: Source<Item: Copy>,
    K: Copy,
    Keys: Source<Item = K>,
    Key: Fn(I::Item) -> K + Copy,
    Same: for<'a> Func<(&'a K, &'a K), Output = bool>,
{
    type Item = (bool, I::Item);
    const EXACT: bool = true;
    const PROFILE: Profile = I::PROFILE;

    super::same_extent!();

    fn reserve(&mut self, _: &mut Layout) {}

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<Self::Item>) {
        let mut last = None;
        // SAFETY: the key before the span is in range, and the rest is the caller's promise.
        unsafe {
            if cx.m.lane() == 0 && 0 < cx.start && cx.start < cx.end {
                last = cx.attempt(|| self.keys.read::<M>(cx.start - 1));
            }
            self.input.push::<M, S>(cx, Marking { key: &self.key, same: &self.same, last, drain });
        }
    }
}

struct Marking<'a, K, Key, Same, D> {
    key: &'a Key,
    same: &'a Same,
    /// In lane 0, the key before the next round.
    last: Option<K>,
    drain: D,
}

impl<T: Copy, K: Copy, Key, Same, D> Drain<T> for Marking<'_, K, Key, Same, D>
where
    Key: Fn(T) -> K,
    Same: for<'a> Func<(&'a K, &'a K), Output = bool>,
    D: Drain<(bool, T)>,
{
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<T, S>) {
        // A rotation gives lane 0 the last lane's key, which it needs in the next round.
        let neighbour = From::Lane(((cx.m.lane() + M::LANES - 1) % M::LANES) as u32);
        let rotated = warp::shuffle_some(cx.m, run.get(S::WIDTH - 1).map(self.key), run.full, neighbour);
        let mut previous = if cx.m.lane() == 0 { self.last } else { rotated };
        self.last = rotated;

        let mut marked = Run::<_, S>::empty(run.index);
        marked.full = run.full;
        unroll!(M, k < S::WIDTH, {
            if let Some(item) = run.get(k) {
                let key = (self.key)(item);
                let continues = match previous {
                    Some(previous) => cx.call(|| self.same.call::<M>((&previous, &key))).unwrap_or(false),
                    None => false,
                };
                marked.set(k, Some((!continues, item)));
                previous = Some(key);
            }
        });
        self.drain.accept(cx, marked);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        self.drain.close(cx);
    }
}
