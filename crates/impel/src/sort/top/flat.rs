//! Selects the best items of a whole pipeline: one pass stores those that reach a bar, and only those are sorted.
//!
//! A feed that can be read again gets its bar from a sample. Any other goes part by part, and its bar is the last of the
//! best so far.

use crate::{
    DeviceVec, Element, Result,
    call::Call,
    launch::{
        self, Launcher,
        collect::{collect, collect_known},
    },
    sort,
};
use impel_kernels::{
    feed::Linear,
    pass::Feed,
    sort::{
        Key, KeyOf,
        top::{Again, BestFirst, Candidate, Keyed, Nominate, Qualify, Sample, Tally},
    },
    source::{Counting, Slice},
    step::{Map, Stepped},
    tuning::GROUP,
};
use std::{marker::PhantomData, ops::Range};

/// What [`flat_top_k`] leaves.
pub enum Selection<T> {
    /// The `k` best, in order.
    Best(DeviceVec<T>),
    /// All items as they came, since they are few or so many are wanted that a sort is faster.
    All(DeviceVec<T>),
}

type Candidates<K, T> = Slice<Candidate<K, T>>;

/// Runs the pipeline's closures once for each item.
pub fn flat_top_k<T: Element, K: Key + Send, F: Feed<Item = T>>(
    call: &mut Call,
    mut feed: F,
    k: usize,
    key: impl KeyOf<T, K>,
) -> Result<Selection<T>> {
    feed.learn(call)?;
    if !call.backend().limits.selects_top(feed.bound(), k) {
        let mut all = DeviceVec::with_capacity(call.device(), 0)?;
        return collect_known(call, feed, &mut all).map(|()| Selection::All(all));
    }
    call.needs_host(DeviceVec::<T>::NEW_ITEMS)?;
    // Even with none wanted, the closures run and may fail.
    let (nominate, wanted) = (Keyed(key, PhantomData::<K>), k.max(1));
    let sampled = if const { F::REPEATABLE } { by_sample(call, feed, nominate, wanted)? } else { None };
    let best = match sampled {
        Some(best) => best,
        None if const { F::EXACT } => part_by_part::<_, _, _, true>(call, feed, nominate, wanted)?,
        None => part_by_part::<_, _, _, false>(call, feed, nominate, wanted)?,
    };
    let winners = Linear(best.part(0..k.min(best.len())));
    collect(call, Stepped { input: winners, step: Map(Candidate::item) }).map(Selection::Best)
}

fn new_tally(call: &mut Call) -> Result<*mut Tally> {
    Ok(call.zeroed(size_of::<Tally>() / size_of::<u32>())?.start().cast())
}

/// At least the `k` best items of a repeatable feed, in order. There are none if it is short, or if the sample misleads.
fn by_sample<F: Feed, K: Key + Send, T: Element>(
    call: &mut Call,
    feed: F,
    nominate: impl Nominate<F::Item, K, T>,
    k: usize,
) -> Result<Option<Candidates<K, T>>> {
    let limits = call.backend().limits;
    let Some(shape) = limits.top_sample(feed.work(), k) else { return Ok(None) };
    let (leaders, room, tally) = (call.scratch(shape.groups)?, call.scratch(shape.room)?, new_tally(call)?);
    let lanes = Linear(Counting { start: 0, len: shape.groups * limits.lanes() });
    launch::queue(call, lanes, Sample::new(feed, nominate, shape.stride, leaders))?;
    sort::by(call, leaders, BestFirst)?;

    // SAFETY: the call keeps both, and the pass is skipped unless all leaders are there.
    let mut qualify = unsafe { Qualify::<_, K, T, true>::new(nominate, tally, room) };
    qualify.bar = leaders.part(shape.rank..shape.rank + 1).start();
    Launcher::new(call, feed, qualify)?.launch_all()?;
    // SAFETY: it is the call's own, and started as zeros.
    let count = unsafe { call.download(tally) }?.count;
    if !(k..=room.len()).contains(&count) {
        return Ok(None);
    }
    sort::by(call, room.part(0..count), BestFirst).map(|()| Some(room.part(0..count)))
}

/// Puts the `k` best first, in order.
fn bring_forward<K: Key + Send, T: Element>(call: &mut Call, candidates: Candidates<K, T>, k: usize) -> Result<()> {
    match by_sample(call, Linear(candidates), Again, k)? {
        // SAFETY: they are apart, and each has at least `k`.
        Some(best) => unsafe { call.backend().copy(candidates.start(), best.start(), k) },
        None => sort::by(call, candidates, BestFirst),
    }
}

/// Candidates of which the first are the `k` best items, in order.
///
/// There is room for all items of one part beyond a limit. The launch that passes the limit halts those queued behind it.
/// The host then drops all but the best, and resumes.
fn part_by_part<F: Feed<Item = T>, K: Key + Send, T: Element, const EXACT: bool>(
    call: &mut Call,
    feed: F,
    nominate: impl Nominate<T, K, T>,
    k: usize,
) -> Result<Candidates<K, T>> {
    const MOST_QUEUED: usize = 64;
    let (device, limits, tally, none) =
        (call.device().clone(), call.backend().limits, new_tally(call)?, call.scratch(0)?);
    // SAFETY: the call keeps the tally, and the bar is one of the candidates that it holds.
    let mut launcher = Launcher::new(call, feed, unsafe { Qualify::<_, K, T, EXACT>::new(nominate, tally, none) })?;
    let (tile_items, tiles) = (launcher.pass.consumer.tile_items, launcher.plan.remaining());
    let shape = limits.top_parts(tiles, tile_items, size_of::<Candidate<K, T>>(), k);
    let whole = |tiles: usize| tiles.next_multiple_of(if F::PROFILE.looks_back { GROUP } else { 1 });
    let most = whole(shape.tiles).min(launcher.plan.max_tiles());
    let parts = Parts::new(tiles, whole(shape.first_tiles).min(most), most, F::PROFILE.looks_back);
    let room = launcher.call.scratch(feed.bound().min(shape.limit + most * tile_items))?;

    let (mut done, mut held, mut to_queue) = (0, 0, parts.ends.len());
    loop {
        let qualify = &mut launcher.pass.consumer;
        (qualify.room, qualify.limit) = (room.part(held..room.len()), shape.limit - held);
        let queued = to_queue.min(parts.len() - done);
        for (number, part) in (1..).zip((done..done + queued).map(|part| parts.get(part))) {
            (launcher.pass.consumer.number, launcher.plan.done) = (number, part.start);
            launcher.launch(part.len())?;
        }
        // SAFETY: it is the call's own, and started as zeros.
        let Tally { count, halted } = unsafe { launcher.call.download(tally) }?;
        let ran = if halted == 0 { queued } else { halted as usize };
        launcher.call.rewind((queued - ran) as u32);
        (done, held) = (done + ran, held + count);
        let candidates = room.part(0..held);
        if done == parts.len() {
            return bring_forward(launcher.call, candidates, k).map(|()| candidates);
        }
        to_queue = MOST_QUEUED.min(8 * ran);
        if held > shape.limit || launcher.pass.consumer.bar.is_null() && held >= k {
            // A call of its own leaves this one's look-back and epochs as the next launch expects them.
            Call::on(&device, |call| bring_forward(call, candidates, k))?;
            (launcher.pass.consumer.bar, held, to_queue) = (room.part(k - 1..k).start(), k, 1);
        }
        // SAFETY: it is the call's own.
        unsafe { launcher.call.backend().fill(tally.cast(), 0, size_of::<Tally>() / size_of::<u32>()) }?;
    }
}

/// The tiles, in parts. Those at the ends come first and give the first bar, since sorted items have their best there.
struct Parts {
    ends: Vec<Range<usize>>,
    middle: Range<usize>,
    /// The tiles of a part in the middle.
    most: usize,
}

impl Parts {
    /// An end has `first` tiles. Those that must go `in_order` have only one end.
    fn new(tiles: usize, first: usize, most: usize, in_order: bool) -> Self {
        let (head, tail) = (first.min(tiles), if in_order || tiles < 2 * first { tiles } else { tiles - first });
        let ends = [tail..tiles, 0..head].into_iter().filter(|part| !part.is_empty()).collect();
        Self { ends, middle: head..tail, most }
    }

    fn len(&self) -> usize {
        self.ends.len() + self.middle.len().div_ceil(self.most)
    }

    fn get(&self, number: usize) -> Range<usize> {
        self.ends.get(number).cloned().unwrap_or_else(|| {
            let start = self.middle.start + (number - self.ends.len()) * self.most;
            start..self.middle.end.min(start + self.most)
        })
    }
}
