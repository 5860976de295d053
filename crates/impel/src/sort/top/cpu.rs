//! The selection of the CPU back end: a running bar, and a list that is cut back to `k` whenever it has doubled.

use crate::{
    Element, Result,
    backend::{Cpu, cpu::Shared},
    call::Call,
    sort::cpu::guarded,
};
use impel_kernels::{
    feed::Offsets,
    pass::Lengths,
    sink::Sink,
    sort::{Key, KeyOf, top::Contest},
    source::Source,
    status::Fault,
    tuning::sort::SERIAL_TOP_ITEMS,
};
use rayon::prelude::*;
use std::{cmp::Ordering, ops::Range};

/// Selects from all segments, of which none is listed and any may be empty.
pub fn select<S: Source<Item: Element>, O: Offsets, K: Key + Send>(
    call: &mut Call,
    contest: Contest<S, O>,
    key: impl KeyOf<S::Item, K>,
) -> Result<()> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("top_k", kernel = "rayon", size = contest.count).entered();
    call.queue_first_passes()?;
    call.check("a selection")?;
    let least = (SERIAL_TOP_ITEMS / contest.source.len().div_ceil(contest.count)).max(1);
    let shared = Shared((contest, key));
    let outcome = guarded(|| {
        let segments = (0..shared.get().0.count).into_par_iter().with_min_len(least);
        // SAFETY: each segment comes once.
        segments.try_for_each_init(Vec::new, |list, segment| unsafe { select_one(&shared, segment, list) })
    });
    match outcome {
        Ok(outcome) => outcome.or_else(|fault| call.fail(call.error(fault))),
        Err(panic) => call.fail(panic),
    }
}

/// # Safety
/// The segment exists, and no other thread has it.
unsafe fn select_one<S: Source<Item: Element>, O: Offsets, K: Key + Send>(
    shared: &Shared<(Contest<S, O>, impl KeyOf<S::Item, K>)>,
    segment: usize,
    list: &mut Vec<(K, usize)>,
) -> Result<(), Fault> {
    let Contest { source, offsets, starts, k, winners, .. } = shared.0.0;
    // SAFETY: the caller's promise. The list holds `k` of the segment's indices, or all.
    unsafe {
        let output = if starts.len() == 0 { segment * k } else { starts.read::<Cpu>(segment)? };
        shortlist(shared, offsets.start::<Cpu>(segment)..offsets.start::<Cpu>(segment + 1), list)?;
        if list.len() < SERIAL_TOP_ITEMS {
            list.sort_unstable_by(best_first);
        } else {
            list.par_sort_unstable_by(best_first);
        }
        for (nth, &(_, index)) in list.iter().enumerate() {
            winners.put::<Cpu>(output + nth, source.read::<Cpu>(index)?);
        }
    }
    Ok(())
}

/// Leaves the keys and indices of the best items in the list, in any order.
///
/// # Safety
/// The items exist.
unsafe fn shortlist<S: Source<Item: Element>, O: Offsets, K: Key + Send>(
    shared: &Shared<(Contest<S, O>, impl KeyOf<S::Item, K>)>,
    items: Range<usize>,
    list: &mut Vec<(K, usize)>,
) -> Result<(), Fault> {
    const LEAST_ROOM: usize = 16;
    let (Contest { source, k, .. }, key) = shared.get();
    list.clear();
    // Each half starts without a bar, so it must be much longer than `k`.
    if items.len() / 2 > SERIAL_TOP_ITEMS.max(k.saturating_mul(64)) {
        let (middle, mut others) = (items.start.midpoint(items.end), Vec::new());
        // SAFETY: the caller's promise.
        let half = |items, list| unsafe { shortlist(shared, items, list) };
        let (left, right) = rayon::join(|| half(items.start..middle, list), || half(middle..items.end, &mut others));
        left.and(right)?;
        list.append(&mut others);
    } else {
        let (room, mut bar) = (k.saturating_mul(2).max(LEAST_ROOM), None);
        for index in items {
            // SAFETY: the caller's promise.
            let key = key.call::<Cpu>((&unsafe { source.read::<Cpu>(index) }?,));
            if bar.as_ref().is_none_or(|bar| key.precedes(bar, true)) {
                list.push((key, index));
                if list.len() == room {
                    bar = cut(list, k);
                }
            }
        }
    }
    cut(list, k);
    Ok(())
}

/// Drops all but the `k` best if there are more, and returns the key of the last.
fn cut<K: Key>(list: &mut Vec<(K, usize)>, k: usize) -> Option<K> {
    let last = (list.len() > k).then(|| list.select_nth_unstable_by(k - 1, best_first).1.0);
    list.truncate(k);
    last
}

fn best_first<K: Key>(left: &(K, usize), right: &(K, usize)) -> Ordering {
    left.0.order(&right.0, true).then(left.1.cmp(&right.1))
}
