//! Merges, set operations, searches and partitions against serial ones.

use impel::{Error, prelude::*};
use impel_tests::{Affine, Rng, assert_same, everywhere, h, on_hardware};
use std::cmp::{Ordering, Reverse};

impel::kernels!();

/// A key, and a tag that shows which of equal items was taken.
type Tagged = (u32, u32);

fn key(item: &Tagged) -> u32 {
    item.0
}

/// Two sorted lists of `len` items in all. The length picks how they share it, and how often keys repeat.
fn lists(rng: &mut Rng, len: usize) -> (Vec<Tagged>, Vec<Tagged>) {
    let first = [len / 2, len / 3, len.min(5), len - len / 50, len / 2, len, 0][len % 7];
    let distinct = [len + 1, 3, len / 10 + 1, 1, len / 700 + 2][len % 5];
    let mut list = |tags: std::ops::Range<usize>| {
        let mut keys: Vec<_> = tags.clone().map(|_| rng.below(distinct) as u32).collect();
        keys.sort();
        keys.into_iter().zip(tags.map(|tag| tag as u32)).collect()
    };
    (list(0..first), list(first..len))
}

fn merged<T: Copy>(a: &[T], b: &[T], compare: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
    let mut all = [a, b].concat();
    all.sort_by(compare);
    all
}

/// What a serial set operation passes, turn by turn: `Less` for `a` alone, `Greater` for `b` alone, `Equal` for a pair.
fn turns(a: &[Tagged], b: &[Tagged], wanted: fn(Ordering) -> bool) -> Vec<Tagged> {
    let (mut i, mut j, mut kept) = (0, 0, Vec::new());
    while i < a.len() || j < b.len() {
        let key_at = |list: &[Tagged], i: usize| list.get(i).map_or(u64::MAX, |item| item.0.into());
        let order = key_at(a, i).cmp(&key_at(b, j));
        kept.extend(wanted(order).then(|| if order.is_le() { a[i] } else { b[j] }));
        (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
    }
    kept
}

#[test]
fn merge_is_stable() {
    everywhere(|device| {
        for len in device.lengths() {
            let (a, b) = lists(&mut device.rng(), len);
            let (x, y) = (device.upload(&a)?, device.upload(&b)?);
            let (both, expected) = (|| x.iter().ordered_by_key(key).merge(&y), merged(&a, &b, |p, q| p.0.cmp(&q.0)));
            assert_same(&both().collect()?.to_vec()?, expected.iter().copied());
            let fingerprint = |(i, item): (usize, Tagged)| Affine::of(h(i) ^ item.1);
            let total = expected.into_iter().enumerate().map(fingerprint).reduce(Affine::then);
            assert_eq!(both().enumerate().map(fingerprint).reduce(Affine::then)?, total);
        }
        Ok(())
    });
}

#[test]
fn set_operations_pair_equal_items_in_order() {
    everywhere(|device| {
        for len in device.lengths() {
            let (a, b) = lists(&mut device.rng(), len);
            let (x, y) = (device.upload(&a)?, device.upload(&b)?);
            let x = || x.iter().ordered_by_key(key);
            assert_same(&x().union(&y).collect()?.to_vec()?, turns(&a, &b, |_| true));
            assert_same(&x().intersection(&y).collect()?.to_vec()?, turns(&a, &b, Ordering::is_eq));
            assert_same(&x().difference(&y).collect()?.to_vec()?, turns(&a, &b, Ordering::is_lt));
            assert_same(&x().symmetric_difference(&y).collect()?.to_vec()?, turns(&a, &b, Ordering::is_ne));
        }
        Ok(())
    });
}

#[test]
fn nans_are_last_and_zeros_equal() {
    everywhere(|device| {
        let list = |zero: f32, nan: f32, len: usize| {
            let finite = (0..len).map(|i| (i / 100) as f32 - 3.0).map(|v| if v == 0.0 { zero } else { v });
            Vec::from_iter(finite.chain([f32::INFINITY]).chain(vec![nan; 700]))
        };
        let (a, b) = (list(0.0, f32::NAN, device.long()), list(-0.0, -f32::NAN, 2000));
        let order = |p: &f32, q: &f32| p.partial_cmp(q).unwrap_or(p.is_nan().cmp(&q.is_nan()));
        // A slice that starts off the alignment of a wide load.
        let (x, y) = (device.upload(&a)?, device.upload(&b)?);
        let found = x.slice(1..)?.iter().merge(&y).collect()?.to_vec()?;
        assert_same(
            &Vec::from_iter(found.into_iter().map(f32::to_bits)),
            merged(&a[1..], &b, order).into_iter().map(f32::to_bits),
        );
        let queries = device.upload(&[-0.0, f32::INFINITY, -f32::NAN])?;
        let bounds = queries.iter().lower_bound_in(&x).zip(queries.iter().upper_bound_in(&x)).collect()?;
        assert_eq!(bounds.to_vec()?, [(300, 400), (a.len() - 701, a.len() - 700), (a.len() - 700, a.len())]);
        // A NaN is last among the members of a tuple too, and also in a falling order.
        let keys =
            device.upload(&[(Reverse(2.0), 9u8), (Reverse(1.0), 0), (Reverse(f32::NAN), 1), (Reverse(f32::NAN), 2)])?;
        assert_eq!(keys.iter().lower_bound_in(&keys).collect()?.to_vec()?, [0, 1, 2, 3]);
        Ok(())
    });
}

#[test]
fn large_items_from_lazy_inputs() {
    everywhere(|device| {
        let (len, widen) = (device.long() as u32 / 8, |key: u32| [key; 25]);
        let multiples = |of: u32| device.range(0..len).map(move |i| widen(of * i));
        let expected = (0..3 * len).filter(|key| key % 3 == 0 || (key % 2 == 0 && *key < 2 * len));
        assert_same(
            &multiples(2).ordered_by_key(|item| item[7]).union(multiples(3)).collect()?.to_vec()?,
            expected.map(widen),
        );
        Ok(())
    });
}

#[test]
fn any_comparator_is_safe() {
    everywhere(|device| {
        // The longer one has a first pass for its cuts.
        for len in [3001, 2 * device.long()] {
            let x = device.upload(&Vec::from_iter((0..len).map(|i| h(i) | 1)))?;
            let (a, b) = (x.slice(..len / 3)?, x.slice(len / 3..)?);
            // Unsorted inputs under a true order, and then answers at random.
            for is_random in [false, true] {
                let order = move |p: &u32, q: &u32| {
                    assert!(p & q & 1 == 1, "not an item");
                    if is_random { (h((p ^ (q >> 3)) as usize) % 3).cmp(&1) } else { p.cmp(q) }
                };
                let mut out = device.zeros::<u32>(len)?;
                assert_eq!(a.iter().ordered_by(order).merge(b).write_to(&mut out)?, len);
                let union = a.iter().ordered_by(order).union(b).collect()?.to_vec()?;
                assert!(union.len() <= len && out.to_vec()?.iter().chain(&union).all(|item| item & 1 == 1));
            }
        }
        Ok(())
    });
}

#[test]
fn a_panic_at_one_item_is_an_error() {
    everywhere(|device| {
        let len = device.long() as u32 / 2;
        // The item is met in the search for a tile, or only by one thread. `len` is no item.
        for bad in device.share([0, 1, 17, 496, 991, 992, len / 2, len - 1, len]) {
            for (in_load, in_order) in [(bad, len), (len, bad)] {
                let items = || device.range(0..len).map(move |i| if i == in_load { panic!("a bad item") } else { i });
                let order = move |p: &u32, q: &u32| if *p == in_order { panic!("a bad pair") } else { p.cmp(q) };
                let found = items().ordered_by(order).intersection(items()).collect();
                match found {
                    Ok(found) if bad == len => assert_same(&found.to_vec()?, 0..len),
                    found => assert!(bad < len && matches!(found, Err(Error::Panic { .. }))),
                }
            }
        }
        Ok(())
    });
}

#[test]
fn searches() {
    everywhere(|device| {
        for len in device.lengths() {
            let (a, b) = lists(&mut device.rng(), len);
            let queries: Vec<_> = b.iter().rev().map(|item| item.0 + item.1 % 2).chain([0, u32::MAX]).collect();
            let (sorted, q) = (device.upload(&a)?, device.upload(&queries)?);
            let found = q.iter().lower_bound_in(sorted.iter().map(|item| item.0)).collect()?;
            assert_same(&found.to_vec()?, queries.iter().map(|&query| a.partition_point(|item| item.0 < query)));
            let odd = |query: &u32| query % 2 == 1;
            let found = q.iter().filter(odd).partition_point_in(&sorted, |item, &query| item.0 <= query).collect()?;
            let expected = queries.iter().copied().filter(odd).map(|query| a.partition_point(|item| item.0 <= query));
            assert_same(&found.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn partition_keeps_both_orders() {
    everywhere(|device| {
        for len in device.lengths() {
            let (keys, words) = (device.rng().keys(len), device.rng().words(len));
            let (k, x, limit) =
                (device.upload(&keys)?, device.upload(&words)?, [1 << 31, 0, u32::MAX, 1 << 24][len % 4]);
            let test = move |word: &u32| *word < limit;
            let check = |(yes, no): (DeviceVec<u32>, DeviceVec<u32>), items: &[u32]| {
                assert_same(&yes.to_vec()?, items.iter().copied().filter(test));
                assert_same(&no.to_vec()?, items.iter().copied().filter(|word| !test(word)));
                impel::Result::Ok(())
            };
            check(x.iter().partition(test)?, &words)?;
            // A keyed reduce leaves gaps, and yields some items late.
            let firsts = (0..len).filter(|&i| i == 0 || keys[i - 1] != keys[i]).map(|i| words[i]);
            check(k.iter().zip(&x).reduce_by_key(|a, _| a).map(|run| run.1).partition(test)?, &Vec::from_iter(firsts))?;
        }
        Ok(())
    });
}

#[test]
fn equality_and_first_mismatch() {
    everywhere(|device| {
        for len in device.lengths() {
            let mut words = device.rng().words(len);
            let x = device.upload(&words)?;
            assert!(x.iter().eq(&x)?);
            assert_eq!(x.iter().mismatch(&x)?, None);
            if len > 0 {
                assert!(!x.iter().eq(x.slice(..len - 1)?)?);
                assert_eq!(x.slice(..len - 1)?.iter().mismatch(&x)?, Some(len - 1));
                for at in [len - 1, len / 2] {
                    words[at] = words[at].wrapping_add(1);
                    let y = device.upload(&words)?;
                    assert_eq!((x.iter().mismatch(&y)?, x.iter().eq(&y)?), (Some(at), false));
                }
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "takes 9 GiB"]
fn stored_inputs_past_2_to_the_32() {
    on_hardware(|device| {
        // Each byte comes in a run of `RUN`, and once more in `b` if it is even.
        const RUN: usize = (1 << 24) + 3;
        let a = device.range(0..256 * RUN).map(|i| (i / RUN) as u8).collect()?;
        let b = device.upload(&Vec::from_iter((0..=255u8).step_by(2)))?;
        let all = a.iter().merge(&b).collect()?;
        let starts = device.upload(&Vec::from_iter(0..=255u8))?.iter().lower_bound_in(&all).collect()?;
        assert_same(&starts.to_vec()?, (0..256usize).map(|byte| byte * RUN + byte.div_ceil(2)));
        assert_eq!(a.iter().difference(&b).count()?, a.len() - 128);
        Ok(())
    });
}
