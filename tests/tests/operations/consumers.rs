//! The consumers.

use impel::{prelude::*, sink};
use impel_tests::{Affine, assert_same, everywhere, h};

#[test]
fn partition_keeps_both_orders() {
    everywhere(|device| {
        for len in device.lengths().into_iter().filter(|&len| !device.is_slow() || len < 21_000) {
            let (words, limit) = (device.rng().words(len), [1 << 31, 1 << 22, u32::MAX - (1 << 22)][len % 3]);
            let (yes, no) = device.upload(&words)?.iter().filter(|w| w % 5 != 0).partition(move |&w| w < limit)?;
            let expected: (Vec<_>, Vec<_>) = words.into_iter().filter(|w| w % 5 != 0).partition(|&w| w < limit);
            assert_same(&yes.to_vec()?, expected.0);
            assert_same(&no.to_vec()?, expected.1);
        }
        Ok(())
    });
}

#[test]
fn sinks_split_map_and_discard() {
    everywhere(|device| {
        for len in device.few_lengths() {
            let words = device.rng().words(len);
            let (mut low, mut wide) = (device.upload(&vec![9u8; len + 3])?, device.upload(&vec![9u64; len + 1])?);
            let both = (low.slice_mut(3..)?, sink::map(&mut wide, |w: u32| u64::from(w) << 9), discard());
            assert_eq!(device.upload(&words)?.iter().map(|w| (w as u8, w, 'x')).write_to(both)?, len);
            assert_same(&low.to_vec()?, [9; 3].into_iter().chain(words.iter().map(|&w| w as u8)));
            assert_same(&wide.to_vec()?, words.iter().map(|&w| u64::from(w) << 9).chain([9]));
        }
        Ok(())
    });
}

#[test]
fn scatter_stores_whole_words_at_duplicates() {
    everywhere(|device| {
        let mut rng = device.rng();
        for len in device.few_lengths() {
            let places: Vec<_> = (0..len).map(|_| rng.below(len)).collect();
            let mut target = device.upload(&vec![[u32::MAX; 3]; len + 2])?;
            let items = device.upload(&places)?;
            items
                .iter()
                .enumerate()
                .map(|(i, place)| (place, [i as u32; 3]))
                .scatter_into(target.slice_mut(1..=len)?)?;
            let mut is_hit = vec![false; len + 2];
            places.iter().for_each(|place| is_hit[place + 1] = true);
            for (at, words) in target.to_vec()?.into_iter().enumerate() {
                let fits = |i: u32| if is_hit[at] { places[i as usize] + 1 == at } else { i == u32::MAX };
                assert!(words.into_iter().all(fits), "{words:?} at {at}");
            }
        }
        Ok(())
    });
}

#[test]
fn reduce_into_counts_its_first_value_once() {
    everywhere(|device| {
        for len in device.few_lengths().into_iter().chain(device.share([device.long()])) {
            let (words, init, guard) = (device.rng().words(len), Affine::of(77_777), Affine::of(1));
            let mut out = device.upload(&[guard; 3])?;
            device.upload(&words)?.iter().map(Affine::of).reduce_into(out.slice_mut(1..)?, init, Affine::then)?;
            assert_eq!(out.to_vec()?, [guard, words.into_iter().map(Affine::of).fold(init, Affine::then), guard]);
        }
        Ok(())
    });
}

#[test]
fn a_filtered_reduce_keeps_what_a_partial_round_holds() {
    everywhere(|device| {
        let is_kept = |map: &Affine| map.shift % 4 == 1;
        for len in device.share((0..70).chain([100, 129, 255, 300, 1000, 1500])) {
            let maps = Vec::from_iter(device.rng().words(len).into_iter().map(Affine::of));
            let total = device.upload(&maps)?.iter().filter(is_kept).reduce(Affine::then)?;
            assert_eq!(total, maps.into_iter().filter(is_kept).reduce(Affine::then), "of {len}");
        }
        Ok(())
    });
}

#[test]
fn collect_into_reuses_its_room() {
    everywhere(|device| {
        let mut kept = DeviceVec::with_capacity(device, 500)?;
        for (len, divisor, stays) in [(400, 2, true), (4000, 9, true), (0, 1, true), (4000, 2, false), (30, 1, true)] {
            let start = kept.as_ptr();
            device.range(0..len).filter(move |i: &u32| i.is_multiple_of(divisor)).collect_into(&mut kept)?;
            assert_same(&kept.to_vec()?, (0..len).step_by(divisor as usize));
            assert_eq!(kept.as_ptr() == start, stays);
        }
        Ok(())
    });
}

/// The position of the first NaN, or else of the first item that none `beats`.
fn winner(items: &[f32], beats: fn(&f32, &f32) -> bool) -> Option<(usize, u32)> {
    let best = || (0..items.len()).reduce(|best, i| if beats(&items[i], &items[best]) { i } else { best });
    items.iter().position(|item| item.is_nan()).or_else(best).map(|i| (i, items[i].to_bits()))
}

#[test]
fn the_first_nan_or_the_first_tie_wins() {
    everywhere(|device| {
        let mut rng = device.rng();
        for (len, nans, sign) in
            device.few_lengths().into_iter().flat_map(|len| [(len, 0, 1.0), (len, 0, -1.0), (len, 3, 1.0)])
        {
            // The two zeros tie for one end, and their bits show which won.
            let mut items: Vec<f32> = (0..len).map(|_| sign * [0.0, -0.0, 1.0, 2.0, 3.0, 7.0][rng.below(6)]).collect();
            for _ in 0..nans.min(len) {
                items[rng.below(len)] = f32::from_bits(0x7FC0_0000 | rng.bits() as u32);
            }
            let x = device.upload(&items)?;
            let bits = |found: Option<(usize, f32)>| found.map(|(i, item)| (i, item.to_bits()));
            let (least, greatest) = (winner(&items, f32::lt), winner(&items, f32::gt));
            assert_eq!(x.iter().min()?.map(f32::to_bits), least.map(|best| best.1));
            assert_eq!(x.iter().max()?.map(f32::to_bits), greatest.map(|best| best.1));
            assert_eq!(bits(x.iter().argmax()?), greatest);
            assert_eq!(bits(x.iter().enumerate().min_by_key(|item| item.1)?), least);
            items.retain(|item| item.abs() != 2.0);
            assert_eq!(bits(x.iter().filter(|item| item.abs() != 2.0).argmin()?), winner(&items, f32::lt));
        }
        Ok(())
    });
}

#[test]
fn a_nan_in_a_tuple_wins_wherever_it_is() {
    everywhere(|device| {
        for at in device.share([0, 1, 7, 8, 300, 999]) {
            let items = device.range(0..1000u32).map(move |i| (1000 - i, if i == at { f32::NAN } else { 0.0 }));
            assert_eq!(items.max()?.map(|item| item.0), Some(1000 - at));
        }
        Ok(())
    });
}

#[test]
fn comparators_take_the_first_of_equals() {
    everywhere(|device| {
        for len in device.few_lengths() {
            let order = |a: &usize, b: &usize| (h(*a) >> 28).cmp(&(h(*b) >> 28));
            assert_eq!(device.range(0..len).min_by(order)?, (0..len).min_by(order));
            assert_eq!(device.range(0..len).max_by(order)?, (0..len).rev().max_by(order));
        }
        Ok(())
    });
}

#[test]
fn searches_find_the_first_and_stop() {
    everywhere(|device| {
        let long = device.long();
        for (len, from) in
            device.share([(0, 0), (long, long - 1), (700, 700), (usize::MAX, 0), (9, 4), (usize::MAX, long)])
        {
            let items = || device.range(0..len);
            assert_eq!(items().position_first(move |i| i >= from)?, (from < len).then_some(from));
            assert_eq!(items().any(move |i| i == from)?, from < len);
            assert_eq!(items().all(move |i| i != from)?, from >= len);
        }
        Ok(())
    });
}
