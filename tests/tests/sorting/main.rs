//! The sorts against those of `std`.

mod faults;
mod flat_tops;
mod keys;
mod segments;
mod tops;
mod wide;

use impel::{Error, Result, prelude::*};
use impel_emulator::{Options, chips};
use impel_tests::{Kind, Target, assert_same, emulated, everywhere, h, is_chosen, on_gpu, on_hardware, weighted_sum};
use segments::check_segments;
use std::{
    cmp::{Ordering, Reverse},
    sync::atomic::{self, AtomicU32},
};

impel::kernels!();

/// A key, and the position that its row started at.
type Pair = (u32, u32);

/// Lengths round the edges of threads, warps and tiles, and ones with several merge passes and radix launches.
fn lengths(device: &Target) -> Vec<usize> {
    let mut lengths = vec![0, 1, 2, 3, 17, 33, 34, 545, 704, 705, 1088, 1089, 2112, 2113, 4097, 10_241, 16_386];
    if !device.is_slow() {
        lengths.extend([4352, 4353, 11_264, 11_265, 12_288, 12_289, 16_384, 16_385, 200_003]);
        lengths.extend((device.kind == Kind::Gpu).then_some(3_000_001));
    }
    device.share(lengths)
}

/// A length of several tiles.
fn long(device: &Target) -> usize {
    if device.is_slow() { 6002 } else { 100_003 }
}

/// Runs the body with lengths round each block that ranks rows. The emulator's have more than two warps only under the limits
/// of a real GPU, and a T4 has no room for the most of the widest keys.
fn with_few_rows(body: impl Fn(&Target, usize) -> Result<()>) {
    const LENGTHS: [usize; 13] = [2, 63, 64, 65, 128, 129, 256, 257, 513, 1024, 1025, 2048, 2049];
    let run = |device: &Target| device.share(LENGTHS).into_iter().try_for_each(|len| body(device, len));
    everywhere(run);
    if is_chosen("emulator") {
        run(&emulated(Options { limits: chips::T4, device_races: true, ..Options::default() }).0).unwrap();
    }
}

fn pairs(keys: impl IntoIterator<Item = u32>) -> Vec<Pair> {
    keys.into_iter().zip(0..).collect()
}

fn sorted_by_key<T: Clone, K: Ord>(items: &[T], key: impl Fn(&T) -> K) -> Vec<T> {
    let mut items = items.to_vec();
    items.sort_by_key(key);
    items
}

fn key(pair: &Pair) -> u32 {
    pair.0
}

/// Rows of [`pairs`] in two columns.
struct Table(DeviceVec<u32>, DeviceVec<u32>);

impl Table {
    fn new(device: &Device, rows: &[Pair]) -> Result<Self> {
        let (keys, positions): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
        Ok(Self(device.upload(&keys)?, device.upload(&positions)?))
    }

    fn columns(&mut self) -> (&mut DeviceVec<u32>, &mut DeviceVec<u32>) {
        (&mut self.0, &mut self.1)
    }

    fn rows(&self) -> Result<Vec<Pair>> {
        Ok(self.0.to_vec()?.into_iter().zip(self.1.to_vec()?).collect())
    }

    #[track_caller]
    fn assert_holds(&self, rows: &[Pair]) {
        assert_same(&sorted_by_key(&self.rows().expect("the device works"), |row| row.1), rows.iter().copied());
    }
}

/// One comparator for all tests of pairs, since each closure costs kernels.
#[derive(Clone, Copy, Debug)]
enum Rule {
    ByKey,
    /// A different answer for each pair, in either order.
    Random,
    /// An order but for one pair in 64.
    NearlyByKey,
    Always(Ordering),
    PanicsAt(u32),
}

impl Rule {
    fn comparator(self) -> impl Fn(&Pair, &Pair) -> Ordering + Copy + Send + Sync + 'static {
        move |left, right| {
            let noise = h((h(left.1 as usize) >> 7 ^ right.1) as usize) >> 20;
            match self {
                Self::Random => noise.cmp(&2048),
                Self::NearlyByKey if noise < 64 => right.0.cmp(&left.0),
                Self::Always(order) => order,
                Self::PanicsAt(position) if left.1 == position || right.1 == position => panic!("a bad row"),
                _ => left.0.cmp(&right.0),
            }
        }
    }
}

/// A key that panics at a position.
fn key_but_at(position: u32) -> impl Fn(&Pair) -> u32 + Copy + Send + Sync + 'static {
    move |row| if row.1 == position { panic!("a bad row") } else { row.0 }
}

#[test]
fn keys_in_a_slice() {
    everywhere(|device| {
        for len in lengths(device) {
            let mut words = device.rng().words(len + 2);
            let mut x = device.upload(&words)?;
            x.slice_mut(1..=len)?.sort()?;
            words[1..=len].sort();
            assert_same(&x.to_vec()?, words);
        }
        Ok(())
    });
}

#[test]
fn pairs_by_key_whichever_passes_are_skipped() {
    const MASKS: [u32; 7] = [0x0303_0303, 0xFF, 0, 0xFF00_0100, 0x0107_0F00, 0x0080_0000, u32::MAX];
    everywhere(|device| {
        for len in lengths(device) {
            for mask in (0..if device.is_slow() { 1 } else { 7 }).map(|i| MASKS[(len + i) % 7]) {
                let rows = pairs(device.rng().words(len).iter().map(|word| word & mask | 0x5A5A_5A5A & !mask));
                let mut table = Table::new(device, &rows)?;
                table.columns().sort_by_key(key_but_at(u32::MAX))?;
                assert_same(&table.rows()?, sorted_by_key(&rows, key));
            }
        }
        Ok(())
    });
}

/// The slots past the last row have the greatest key too, and a row whose key panics has the least.
#[test]
fn few_pairs_with_extreme_keys_or_a_panic() {
    with_few_rows(|device, len| {
        let words = device.rng().words(len);
        for keys in [&[0, 1, u32::MAX - 1, u32::MAX][..], &[u32::MAX]] {
            let rows = pairs(words.iter().map(|&word| keys[word as usize % keys.len()]));
            let mut table = Table::new(device, &rows)?;
            table.columns().sort_by_key(key_but_at(u32::MAX))?;
            assert_same(&table.rows()?, sorted_by_key(&rows, key));
            let outcome = table.columns().sort_by_key(key_but_at(len as u32 / 3 * 2));
            assert!(matches!(outcome, Err(Error::Panic { .. })), "{outcome:?}");
            table.assert_holds(&rows);
        }
        Ok(())
    });
}

#[test]
fn pairs_by_comparator() {
    everywhere(|device| {
        for len in lengths(device) {
            let random = device.rng().words(len).into_iter().map(|word| word % (1 + len as u32 / 8));
            let falling = (0..len as u32).rev().map(|i| i / 3);
            for rows in [pairs(random), pairs(falling)] {
                let mut table = Table::new(device, &rows)?;
                table.columns().sort_by(Rule::ByKey.comparator())?;
                assert_same(&table.rows()?, sorted_by_key(&rows, key));
            }
        }
        Ok(())
    });
}

#[test]
fn a_key_with_buffers_runs_once_for_each_row() {
    everywhere(|device| {
        let rows = pairs(device.rng().words(long(device)).iter().map(|word| word % 1000));
        let (mut table, mut calls) = (Table::new(device, &rows)?, device.zeros::<u32>(rows.len())?);
        // A second call for a row would give another key.
        let key_once =
            |row: &Pair, calls: &[AtomicU32]| row.0 ^ calls[row.1 as usize].fetch_add(77, atomic::Ordering::Relaxed);
        table.columns().with(calls.as_atomic()).sort_by_key(key_once)?;
        assert_same(&table.rows()?, sorted_by_key(&rows, key));
        assert_same(&calls.to_vec()?, vec![77; rows.len()]);
        Ok(())
    });
}

#[test]
fn a_comparator_reads_buffers() {
    everywhere(|device| {
        let words: Vec<u32> = device.rng().words(long(device)).iter().map(|word| word % 1000).collect();
        let (table, ids) = (device.upload(&words)?, (0..words.len()).collect::<Vec<_>>());
        let found = device.range(0..ids.len()).with(&table).sorted_by(|&a, &b, table| table[a].cmp(&table[b]))?;
        assert_same(&found.to_vec()?, sorted_by_key(&ids, |&id| words[id]));
        Ok(())
    });
}

/// These only combine the kernels of the other tests, so they are not worth the time of compiling them for a GPU.
#[cfg(not(feature = "cuda"))]
#[test]
fn the_other_spellings() {
    everywhere(|device| {
        let words: Vec<u32> = device.rng().words(1500).iter().map(|word| word % 100).collect();
        let (table, ids) = (device.upload(&words)?, (0..words.len()).collect::<Vec<_>>());
        let expected = sorted_by_key(&ids, |&id| words[id]);
        assert_same(&table.iter().argsort_by(u32::cmp)?.to_vec()?, expected.clone());
        let found = device.range(0..ids.len()).with(&table).sorted_by_key(|&id, table| table[id])?;
        assert_same(&found.to_vec()?, expected.clone());
        let mut x = device.upload(&ids)?;
        x.with(&table).sort_by(|&a, &b, table| table[a].cmp(&table[b]))?;
        assert_same(&x.to_vec()?, expected);

        // Rows so large that their indices are sorted.
        let mut x = device.range(0..ids.len()).map(|id| [id; 5]).collect()?;
        x.with(&table).sort_segments_by_key(&device.upload(&[0, 7, 1500])?, |row, table| table[row[4]])?;
        assert_same(&x.to_vec()?, sorted_by_key(&ids, |&id| (id >= 7, words[id])).into_iter().map(|id| [id; 5]));
        Ok(())
    });
}

#[test]
fn no_kernel_races_in_device_memory() -> Result<()> {
    let (device, _) = emulated(Options { device_races: true, ..Options::default() });
    let rows = pairs(device.rng().words(11_000).iter().map(|word| word % 60_000));
    let (mut by_key, mut by_comparator) = (Table::new(&device, &rows)?, Table::new(&device, &rows)?);
    by_key.columns().sort_by_key(key_but_at(u32::MAX))?;
    by_comparator.columns().sort_by(Rule::ByKey.comparator())?;
    assert_same(&by_key.rows()?, by_comparator.rows()?);
    check_segments(&device, &device.rng().offsets(3000))?;
    check_segments(&device, &(0..=3000).step_by(50).collect::<Vec<_>>())
}

#[test]
fn keys_of_every_kind() {
    type Mixed = (bool, Reverse<i8>, char, [i16; 2], Reverse<(u8, i64)>);
    fn mixed(i: usize) -> Mixed {
        let pick = |shift: u32| (h(i) >> shift) as usize % 3;
        let small = [i16::MIN, -1, i16::MAX];
        let inner = (pick(9) as u8 * 127, [i64::MIN, 0, 1 << 40][pick(3)]);
        let (tiny, letter) = ([-128, 0, 127][pick(25)], ['\0', 'é', char::MAX][pick(21)]);
        (pick(29) == 0, Reverse(tiny), letter, [small[pick(17)], small[pick(13)]], Reverse(inner))
    }
    let shorter = |&(a, b, c, d, Reverse((_, e))): &Mixed| (a, b, c, d, Reverse(e));
    everywhere(|device| {
        let keys: Vec<Mixed> = (0..long(device) / 4).map(mixed).collect();
        // 134 bits are compared, and the 126 that are left without the `u8` take a radix sort.
        let mut x = device.upload(&keys)?;
        x.sort()?;
        assert_same(&x.to_vec()?, sorted_by_key(&keys, |&key| key));

        x.copy_from(&keys)?;
        x.sort_by_key(shorter)?;
        assert_same(&x.to_vec()?, sorted_by_key(&keys, shorter));
        Ok(())
    });
    with_few_rows(|device, len| {
        let keys: Vec<Mixed> = (0..len).map(mixed).collect();
        let mut x = device.upload(&keys)?;
        x.sort_by_key(shorter)?;
        assert_same(&x.to_vec()?, sorted_by_key(&keys, shorter));
        Ok(())
    });
}

#[test]
fn large_items() {
    everywhere(|device| {
        let mut keys = device.upload(&(0..1000).map(h).collect::<Vec<_>>())?;
        let payload = |i: u32| -> [u32; 96] { std::array::from_fn(|j| 96 * i + j as u32) };
        let mut payloads = device.upload(&(0..1000).map(payload).collect::<Vec<_>>())?;
        (&mut keys, &mut payloads).sort_by_key(|row| row.0)?;
        let found = payloads.to_vec()?;
        let order: Vec<u32> = found.iter().map(|words| words[0] / 96).collect();
        assert_eq!(order[..5], [0, 610, 233, 843, 466]);
        assert_eq!(weighted_sum(order.iter().map(|&i| i.into())), 250_526_342);
        assert_same(&found, order.iter().copied().map(payload));

        (&mut keys, &mut payloads).sort_by(|left, right| left.1[95].cmp(&right.1[95]))?;
        assert_same(&keys.to_vec()?, (0..1000).map(h));
        assert_same(&payloads.to_vec()?, (0..1000).map(payload));
        Ok(())
    });
}

#[test]
fn nan_order() {
    everywhere(|device| {
        for len in device.share([7, 129, 4097]) {
            let nan = |i: usize| f32::from_bits(if i < 3 { 0xFFC0_0000 } else { 0x7FC0_0000 });
            let x = device.upload(&(0..len).map(|i| if i < 6 { nan(i) } else { i as f32 }).collect::<Vec<_>>())?;
            assert_same(&x.iter().argsort()?.to_vec()?, (6..len).chain(0..6));
        }
        Ok(())
    });
}

#[test]
fn signed_zero() {
    on_hardware(|device| {
        let keys: Vec<f32> = [0.0, -0.0, -1.0, 1.0].repeat(25_000);
        let mut x = device.upload(&keys)?;
        let order = x.iter().argsort()?.to_vec()?;
        assert_eq!(weighted_sum(order.iter().map(|&i| i as u64)), 281_250_937_437_500);
        x.sort()?;
        let found: Vec<u32> = x.to_vec()?.into_iter().map(f32::to_bits).collect();
        assert_same(&found, order.iter().map(|&i| keys[i].to_bits()));
        Ok(())
    });
}

#[test]
fn top_k_and_is_sorted() {
    const TINY: f64 = 5e-324;
    const FALLING: [f64; 9] = [f64::INFINITY, f64::MAX, TINY, -0.0, 0.0, -TINY, -1.5, f64::NEG_INFINITY, -f64::NAN];
    let bits = |items: &[f64]| items.iter().map(|item| item.to_bits()).collect::<Vec<_>>();
    everywhere(|device| {
        let x = device.upload(&[8, 6, 3, 0, 7, 2, 4, 5, 1].map(|i| FALLING[i]))?;
        for k in device.share([0, 1, 4, 9, usize::MAX]) {
            assert_eq!(bits(&x.iter().top_k(k)?.to_vec()?), bits(&FALLING[..k.min(9)]));
        }
        let rising = [7, 6, 5, 4, 3, 4, 2, 1, 0, 8, 8].map(|i| FALLING[i]);
        for (items, sorted) in [(&rising[..], true), (&[], true), (&[f64::NAN, 1.0], false), (&FALLING, false)] {
            assert_eq!(device.upload(items)?.iter().is_sorted()?, sorted, "{items:?}");
        }
        Ok(())
    });
}

/// Runs rounds of the case that hung another library, and checks that each gives a sorted order.
fn rare_hang(device: &Device, rounds: impl Iterator<Item = usize>) -> Result<()> {
    let key = |i: usize| (h(i) >> 26, h(i) % 1000);
    for round in rounds {
        let order = device.range(0..1usize << 20).argsort_by_key(move |i| key(i + round))?;
        assert!(order.iter().is_sorted_by(move |&a, &b| (key(a + round), a) < (key(b + round), b))?, "round {round}");
        let sum = || order.to_vec().map(|order| weighted_sum(order.into_iter().map(|i| i as u64)));
        match round {
            0 => assert_eq!(sum()?, 288_231_880_519_072_080),
            9999 => assert_eq!(sum()?, 288_231_041_235_735_683),
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn rare_hang_first_and_last_round() {
    on_hardware(|device| rare_hang(device, [0, 9999].into_iter()));
}

#[test]
#[ignore = "takes seconds on a GPU"]
fn rare_hang_in_10000_rounds() {
    on_gpu(|device| rare_hang(device, 0..10_000));
}

#[test]
#[ignore = "takes 16 GiB on a GPU"]
fn past_2_to_the_32_items() {
    const LEN: usize = (1 << 32) + (1 << 20);
    type Sort = fn(&mut DeviceVec<u16>) -> Result<()>;
    const SORTS: [Sort; 2] = [|x| x.sort(), |x| x.sort_by(u16::cmp)];
    on_gpu(|device| {
        for sort in SORTS {
            // An odd factor gives each value equally often.
            let mut x = device.range(0..LEN).map(|i| h(i) as u16).collect()?;
            sort(&mut x)?;
            assert!(x.iter().enumerate().all(|(i, value)| usize::from(value) == i / (LEN >> 16))?);
        }
        Ok(())
    });
}
