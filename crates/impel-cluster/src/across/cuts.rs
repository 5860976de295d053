//! Finds where to cut each rank's sorted items, so that every rank gets exactly as many as it had.
//!
//! Items are ordered by key, rank and position, so no two are equal. Rank `r` finds the cut before its own result. On
//! each rank that cut lies in a *window*, which is at first the whole share. In a round every rank shows `r` evenly spaced
//! keys of its window, and `r` answers with a narrower one. A window of few items is shown whole, which settles it.

use crate::{exchange::end_to_end, operation::Operation, tuning::SAMPLES};
use impel::{DeviceClosure, Element, Error, Result, iter::SortKey, prelude::*};
use std::ops::Range;

/// Where the part for each rank starts in this rank's items, and at last their end.
pub fn find<T: Element, K: SortKey>(
    operation: &mut Operation,
    sorted: Result<&DeviceVec<T>, &Error>,
    key: impl Fn(&T) -> K + DeviceClosure,
) -> Result<Vec<usize>> {
    let sorted = sorted.map_err(Error::clone);
    let lengths = operation.all_gather(sorted.clone().map(DeviceVec::len))?;
    let (sorted, shares, rank) = (sorted?, end_to_end(&lengths)?, operation.cluster.rank());
    let total = shares[shares.len() - 1].end;

    // A share has no more than `before` items before a cut, and no more than `total - before` after it.
    let widest = |len: usize, before: usize| len.saturating_sub(total - before)..len.min(before);
    let mut own_windows: Vec<_> = shares.iter().map(|share| widest(lengths[rank], share.start)).collect();
    let mut searched: Vec<_> = lengths.iter().map(|&len| widest(len, shares[rank].start)).collect();
    let mut is_settled = shares.iter().all(|share| lengths.iter().all(|&len| widest(len, share.start).is_empty()));
    while !is_settled {
        let samples = operation.all_to_all(sample(sorted, &own_windows, key))?;
        narrow(&mut searched, &samples, shares[rank].start);
        let is_found = searched.iter().all(Range::is_empty);
        let answers = searched.iter().map(|window| vec![(window.start, window.end, is_found)]).collect();
        let answers = operation.all_to_all(Ok(answers))?.concat();
        own_windows = answers.iter().map(|&(start, end, _)| start..end).collect();
        is_settled = answers.iter().all(|&(.., is_found)| is_found);
    }
    Ok(own_windows.iter().map(|window| window.start).chain([lengths[rank]]).collect())
}

/// The positions of the keys that are shown of a window: the middles of equal parts.
fn places(window: &Range<usize>) -> impl ExactSizeIterator<Item = usize> + use<> {
    let (start, len, count) = (window.start, window.len(), window.len().min(SAMPLES));
    (0..count).map(move |part| start + ((2 * part as u128 + 1) * len as u128 / (2 * count as u128)) as usize)
}

fn sample<T: Element, K: SortKey>(
    sorted: &DeviceVec<T>,
    windows: &[Range<usize>],
    key: impl Fn(&T) -> K + DeviceClosure,
) -> Result<Vec<Vec<K>>> {
    let positions = sorted.device().upload(&Vec::from_iter(windows.iter().flat_map(places)))?;
    let mut keys = positions.iter().gather_from(sorted).map(move |item| key(&item)).collect()?.to_vec()?.into_iter();
    Ok(windows.iter().map(|window| keys.by_ref().take(places(window).len()).collect()).collect())
}

/// Moves the ends of each rank's window past the samples that are certain to lie on one side of the cut, which has
/// `before` items before it.
fn narrow<K: SortKey>(windows: &mut [Range<usize>], samples: &[Vec<K>], before: usize) {
    let mut order: Vec<_> =
        samples.iter().enumerate().flat_map(|(rank, keys)| keys.iter().map(move |key| (rank, key))).collect();
    order.sort_by(|a, b| a.1.sort_cmp(b.1));

    // On each rank, what precedes the sample in hand ends somewhere between that rank's last sample and its next.
    let mut ahead: Vec<_> = windows.iter().map(|window| places(window).chain([window.end])).collect();
    let mut gaps: Vec<_> = windows
        .iter()
        .zip(&mut ahead)
        .map(|(window, ahead)| window.start..ahead.next().expect("it has an end"))
        .collect();
    let (mut least, mut most): (usize, usize) =
        (gaps.iter().map(|gap| gap.start).sum(), gaps.iter().map(|gap| gap.end).sum());
    for (rank, _) in order {
        let (place, next) = (gaps[rank].end, ahead[rank].next().expect("each sample has a place"));
        // From `least` to `most` items come before it.
        least += gaps[rank].len();
        if most < before {
            windows[rank].start = place + 1;
        } else if least >= before {
            windows[rank].end = windows[rank].end.min(place);
        }
        (least, most, gaps[rank]) = (least + 1, most + (next - place), place + 1..next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use impel_tests::Rng;

    /// The cut on each rank, and the number of rounds.
    fn search(lengths: &[usize], before: usize, key: impl Fn(usize, usize) -> u64) -> (Vec<usize>, u32) {
        let (mut windows, mut rounds) = (Vec::from_iter(lengths.iter().map(|&len| 0..len)), 0);
        while !windows.iter().all(Range::is_empty) {
            let shown = |(rank, window)| places(window).map(|place| key(rank, place)).collect();
            let samples: Vec<Vec<u64>> = windows.iter().enumerate().map(shown).collect();
            narrow(&mut windows, &samples, before);
            rounds += 1;
        }
        (windows.iter().map(|window| window.start).collect(), rounds)
    }

    #[test]
    fn cuts_are_exact_after_few_rounds_for_many_ranks_and_items() {
        let mut rng = Rng::new(1);
        for (ranks, longest) in [(2, 3), (3, 200), (7, 100_000), (64, 1 << 33), (512, 1 << 36)] {
            for run in [1, 1000, u64::MAX] {
                let lengths: Vec<_> = (0..ranks).map(|_| rng.below(longest) >> (8 * rng.below(3))).collect();
                let total: usize = lengths.iter().sum();
                let key = |rank: usize, place: usize| (place * (rank % 5 + 1) + rank * 77) as u64 / run;
                let before = rng.below(total + 1);
                let (cuts, rounds) = search(&lengths, before, key);
                assert_eq!(cuts.iter().sum::<usize>(), before);
                let last =
                    (0..ranks).filter(|&rank| cuts[rank] > 0).map(|rank| (key(rank, cuts[rank] - 1), rank)).max();
                let mut later = (0..ranks).filter(|&rank| cuts[rank] < lengths[rank]);
                assert!(later.all(|rank| last <= Some((key(rank, cuts[rank]), rank))));
                assert!(rounds <= total.max(1).ilog(SAMPLES / 4) + 1, "{rounds} rounds for {total} items");
            }
        }
    }

    #[test]
    fn keys_that_are_not_sorted_still_end_the_search() {
        let (cuts, _) = search(&[5000, 0, 70, 90_000], 40_000, |rank, place| Rng::new((rank + place) as u64).bits());
        assert_eq!(cuts.iter().sum::<usize>(), 40_000);
    }
}
