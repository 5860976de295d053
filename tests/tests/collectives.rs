//! Each collective stage against `std` iterators, before each kind of consumer.

use impel::prelude::*;
use impel_tests::{Affine, assert_same, everywhere};

impel::kernels!();

const INIT: Affine = Affine { scale: 7, shift: 11 };

fn affines(words: &[u32]) -> impl Iterator<Item = Affine> + Clone {
    words.iter().copied().map(Affine::of)
}

fn inclusive(items: impl Iterator<Item = Affine>) -> impl Iterator<Item = Affine> {
    items.scan(None, |total: &mut Option<Affine>, item| {
        Some(*total.insert(total.map_or(item, |total| total.then(item))))
    })
}

fn exclusive(items: impl Iterator<Item = Affine>) -> impl Iterator<Item = Affine> {
    items.scan(INIT, |total, item| Some(std::mem::replace(total, total.then(item))))
}

fn total(words: &[u32]) -> Option<Affine> {
    affines(words).reduce(Affine::then)
}

fn is_kept(item: &Affine) -> bool {
    item.shift & 48 != 0
}

/// Each run of equal keys, with its values.
fn runs<'a>(keys: &'a [u32], mut values: &'a [u32]) -> impl Iterator<Item = (u32, &'a [u32])> {
    keys.chunk_by(u32::eq).map(move |run| (run[0], values.split_off(..run.len()).expect("a value for each key")))
}

fn segments<'a>(words: &'a [u32], offsets: &'a [u32]) -> impl Iterator<Item = &'a [u32]> + Clone {
    offsets.windows(2).map(|ends| &words[ends[0] as usize..ends[1] as usize])
}

#[test]
fn scans() {
    everywhere(|device| {
        for len in device.lengths() {
            let words = device.rng().words(len);
            let x = device.upload(&words)?;
            let items = || x.iter().map(Affine::of);
            assert_same(&items().inclusive_scan(Affine::then).collect()?.to_vec()?, inclusive(affines(&words)));
            assert_same(&items().exclusive_scan(INIT, Affine::then).collect()?.to_vec()?, exclusive(affines(&words)));
        }
        Ok(())
    });
}

#[test]
fn scans_between_filters() {
    everywhere(|device| {
        for len in device.lengths() {
            let words = device.rng().words(len);
            // From nearly nothing, which leaves whole tiles empty, to half.
            let limit = [1 << 19, 1 << 31, 1 << 26][len % 3];
            let x = device.upload(&words)?;
            let items = || x.iter().map(Affine::of).filter(move |item| item.shift < limit);
            let expected = affines(&words).filter(|item| item.shift < limit);
            let found = items().inclusive_scan(Affine::then).filter(is_kept).collect()?;
            assert_same(&found.to_vec()?, inclusive(expected.clone()).filter(is_kept));
            let found = items().exclusive_scan(INIT, Affine::then).reduce(Affine::then)?;
            assert_eq!(found, exclusive(expected).reduce(Affine::then));
        }
        Ok(())
    });
}

#[test]
fn reduce_by_key() {
    everywhere(|device| {
        for len in device.lengths() {
            let (keys, words) = (device.rng().keys(len), device.rng().words(len));
            let (k, x) = (device.upload(&keys)?, device.upload(&words)?);
            let totals = || k.iter().zip(x.iter().map(Affine::of)).reduce_by_key(Affine::then);
            let expected: Vec<_> = runs(&keys, &words).map(|(key, run)| (key, total(run).unwrap())).collect();
            let (found_keys, found_totals) = totals().unzip()?;
            assert_same(&found_keys.to_vec()?, expected.iter().map(|run| run.0));
            assert_same(&found_totals.to_vec()?, expected.iter().map(|run| run.1));
            let kept = totals().filter(|run| is_kept(&run.1)).collect()?;
            assert_same(&kept.to_vec()?, expected.iter().copied().filter(|run| is_kept(&run.1)));
            assert_eq!(totals().map(|run| run.1).reduce(Affine::then)?, total(&words));
        }
        Ok(())
    });
}

/// Equal keys that can still be told apart.
#[derive(Clone, Copy, Debug, Element)]
struct Tagged {
    key: u32,
    tag: usize,
}

impl PartialEq for Tagged {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

#[test]
fn reduce_by_key_keeps_the_first_key() {
    everywhere(|device| {
        for len in device.lengths() {
            let keys = device.rng().keys(len);
            let k = device.upload(&keys)?;
            let runs = k.iter().enumerate().map(|(tag, key)| (Tagged { key, tag }, 1)).reduce_by_key(|a, b| a + b);
            let found = runs.map(|(first, len)| (first.tag, len)).collect()?;
            let lengths = keys.chunk_by(u32::eq).map(<[u32]>::len);
            assert_same(&found.to_vec()?, lengths.scan(0, |end, len| Some((std::mem::replace(end, *end + len), len))));
        }
        Ok(())
    });
}

#[test]
fn reduce_by_key_twice() {
    everywhere(|device| {
        for len in device.lengths() {
            let (keys, words) = (device.rng().keys(len), device.rng().words(len));
            let (k, x) = (device.upload(&keys)?, device.upload(&words)?);
            // The second runs are short, long, or all one.
            let divisor = [2, 4, 5][len % 3];
            let regroup = move |(key, total): (u32, Affine)| is_kept(&total).then_some((key / divisor, total));
            let pairs = k.iter().zip(x.iter().map(Affine::of));
            let found = pairs.reduce_by_key(Affine::then).filter_map(regroup).reduce_by_key(Affine::then).collect()?;
            let once: Vec<_> = runs(&keys, &words).filter_map(|(key, run)| regroup((key, total(run)?))).collect();
            let twice = once.chunk_by(|a, b| a.0 == b.0);
            assert_same(
                &found.to_vec()?,
                twice.map(|run| (run[0].0, run.iter().map(|r| r.1).reduce(Affine::then).unwrap())),
            );
        }
        Ok(())
    });
}

#[test]
fn scans_by_key_and_dedup() {
    everywhere(|device| {
        for len in device.lengths() {
            let (keys, words) = (device.rng().keys(len), device.rng().words(len));
            let (k, x) = (device.upload(&keys)?, device.upload(&words)?);
            let pairs = || k.iter().zip(x.iter().map(Affine::of));
            let found = pairs().inclusive_scan_by_key(Affine::then).collect()?;
            assert_same(&found.to_vec()?, runs(&keys, &words).flat_map(|(_, run)| inclusive(affines(run))));
            let found = pairs().exclusive_scan_by_key(INIT, Affine::then).collect()?;
            assert_same(&found.to_vec()?, runs(&keys, &words).flat_map(|(_, run)| exclusive(affines(run))));
            assert_same(&k.iter().dedup().collect()?.to_vec()?, runs(&keys, &words).map(|(key, _)| key));
        }
        Ok(())
    });
}

#[test]
fn chunk_by_an_asymmetric_test() {
    everywhere(|device| {
        for len in device.lengths() {
            let words = device.rng().words(len);
            let found =
                device.upload(&words)?.iter().chunk_by(u32::lt).map(Affine::of).reduce(Affine::then).collect()?;
            assert_same(&found.to_vec()?, words.chunk_by(u32::lt).filter_map(total));
        }
        Ok(())
    });
}

#[test]
fn segments_reduce() {
    everywhere(|device| {
        for len in device.lengths() {
            let (offsets, words) = (device.rng().offsets(len), device.rng().words(len));
            let (o, x) = (device.upload(&offsets)?, device.upload(&words)?);
            let totals = || x.iter().segments(&o).map(Affine::of).reduce_or(INIT, Affine::then);
            let expected = segments(&words, &offsets).map(|segment| total(segment).unwrap_or(INIT));
            assert_same(&totals().collect()?.to_vec()?, expected.clone());
            let kept = totals().enumerate().filter(|(_, total)| is_kept(total)).collect()?;
            assert_same(&kept.to_vec()?, expected.enumerate().filter(|(_, total)| is_kept(total)));
        }
        Ok(())
    });
}

#[test]
fn segments_scan_and_first() {
    everywhere(|device| {
        for len in device.lengths() {
            let (offsets, words) = (device.rng().offsets(len), device.rng().words(len));
            let (o, x) = (device.upload(&offsets)?, device.upload(&words)?);
            let (cut, expected) = (|| x.iter().segments(&o).map(Affine::of), segments(&words, &offsets).map(affines));
            assert_same(
                &cut().exclusive_scan(INIT, Affine::then).collect()?.to_vec()?,
                expected.clone().flat_map(exclusive),
            );
            assert_same(&cut().first().collect()?.to_vec()?, expected.filter_map(|mut segment| segment.next()));
        }
        Ok(())
    });
}

#[test]
fn chunks() {
    everywhere(|device| {
        for (len, width) in
            device.lengths().into_iter().rev().zip([1, 5000, 3, 256, usize::MAX, 33].into_iter().cycle())
        {
            let words = device.rng().words(len);
            let x = device.upload(&words)?;
            let cut = || x.iter().map(Affine::of).chunks(width);
            let found = cut().reduce(Affine::then).map(|total| Affine::of(total.shift)).reduce(Affine::then)?;
            assert_eq!(found, words.chunks(width).filter_map(total).map(|t| Affine::of(t.shift)).reduce(Affine::then));
            let found = cut().inclusive_scan(Affine::then).collect()?;
            assert_same(&found.to_vec()?, words.chunks(width).map(affines).flat_map(inclusive));
        }
        Ok(())
    });
}

#[test]
fn expand() {
    everywhere(|device| {
        for len in device.lengths() {
            let offsets = device.rng().offsets(len);
            // Negative starts, and empty ranges that run backwards.
            let rows: Vec<_> = offsets.windows(2).map(|ends| (ends[0] as i32 - 9, ends[1] as i32 - 9)).collect();
            let range = |(start, end): (i32, i32)| if start == end { start..end - 3 } else { start..end };
            let (x, expected) = (device.upload(&rows)?, rows.iter().flat_map(|&row| range(row).map(move |i| (row, i))));
            assert_same(&x.iter().expand(range).collect()?.to_vec()?, expected.clone());
            let found = x.iter().filter(|row| row.0 % 3 != 0).expand(range).filter(|(_, i)| i % 5 != 0).collect()?;
            assert_same(&found.to_vec()?, expected.filter(|(row, i)| row.0 % 3 != 0 && i % 5 != 0));
        }
        Ok(())
    });
}

#[test]
fn expand_round_the_edges_of_rounds_and_windows() {
    everywhere(|device| {
        let shapes = [0, 1, 31, 32, 33, 63, 64, 65, 96, 257].map(|len| [1, 31, 32, 33, 97].map(|rows| (rows, len)));
        for (rows, len) in device.share(shapes.into_iter().flatten()) {
            // The first row shifts all the others.
            let lengths: Vec<u32> = [rows % 3].into_iter().chain((1..rows).map(|_| len)).collect();
            let found = device.upload(&lengths)?.iter().enumerate().expand(|(_, len)| 0..len).enumerate().collect()?;
            let expected = lengths.iter().copied().enumerate().flat_map(|row| (0..row.1).map(move |i| (row, i)));
            assert_same(&found.to_vec()?, expected.enumerate());
        }
        Ok(())
    });
}
