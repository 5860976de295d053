//! Histograms, scatters that reduce, and shuffles, against plain loops.

use impel::{Error, Result, prelude::*};
use impel_emulator::{Options, Sum};
use impel_tests::{Kind, Rng, Target, assert_same, emulated, everywhere, h, is_chosen, on_hardware, weighted_sum};
use std::{collections::HashMap, fmt::Debug};

impel::kernels!();

/// Bins that fit in shared memory many times, once, in part, and not at all: on the emulator, and on a GPU.
const BINS: [usize; 8] = [1, 7, 256, 1500, 3000, 50_000, 70_000, 300_000];

/// Stretches of uniform indices, of a few hot ones, of one, of one among many, and of all degrees of popularity.
fn indices(rng: &mut Rng, len: usize, bins: usize) -> Vec<u32> {
    let mut indices = Vec::new();
    while indices.len() < len {
        // Some stretches are far apart and have the same popular bins.
        let (kind, first) = (rng.below(7), [bins - 1, rng.below(bins)][rng.below(2)]);
        for _ in 0..1 + rng.below(len.min(2000)) {
            let used = [bins, bins, 3, 20, 1, [1, bins, bins][rng.below(3)], 1 << rng.below(20)][kind];
            indices.push(((first + rng.below(used)) % bins) as u32);
        }
    }
    indices.truncate(len);
    indices
}

fn cases(device: &Target) -> Vec<(usize, usize)> {
    let long = device.share(BINS).into_iter().map(|bins| (device.long(), bins));
    device.lengths().into_iter().map(|len| (len, BINS[h(len) as usize >> 29])).chain(long).collect()
}

fn counts(indices: impl IntoIterator<Item = usize>, bins: usize) -> Vec<usize> {
    let mut counts = vec![0; bins];
    indices.into_iter().for_each(|index| counts[index] += 1);
    counts
}

#[test]
fn histogram() {
    everywhere(|device| {
        for (len, bins) in cases(device) {
            let indices = indices(&mut device.rng(), len, bins);
            let found = device.upload(&indices)?.iter().histogram(bins)?;
            assert_same(&found.to_vec()?, counts(indices.iter().map(|&index| index as usize), bins));
        }
        // So many bins and items are counted in 32 bits on a GPU.
        if device.kind == Kind::Gpu && !device.is_slow() {
            let indices = indices(&mut device.rng(), 9_000_000, 5_000_000);
            let found = device.upload(&indices)?.iter().histogram(5_000_000)?;
            assert_same(&found.to_vec()?, counts(indices.iter().map(|&index| index as usize), 5_000_000));
        }
        assert!(device.upload::<u32>(&[])?.iter().histogram(0)?.is_empty());
        Ok(())
    });
}

/// Checks a scatter of `value(word)`s into a target that starts `skip` items into its buffer.
fn check_scatter<T: Plain + PartialEq + Debug>(
    device: &Target,
    skip: usize,
    value: impl Fn(u32) -> T,
    op: impl Fn(T, T) -> T + impel::DeviceClosure,
) -> Result<()> {
    for (len, bins) in cases(device) {
        let mut rng = device.rng();
        let (indices, values) = (indices(&mut rng, len, bins), Vec::from_iter(rng.words(len).into_iter().map(&value)));
        let mut expected = Vec::from_iter(rng.words(skip + bins).into_iter().map(&value));
        let mut target = device.upload(&expected)?;
        device
            .upload(&indices)?
            .iter()
            .zip(&device.upload(&values)?)
            .scatter_reduce_into(target.slice_mut(skip..)?, op)?;
        for (index, value) in indices.into_iter().zip(values) {
            expected[skip + index as usize] = op(expected[skip + index as usize], value);
        }
        assert_same(&target.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn the_operator_sees_only_real_values() {
    everywhere(|device| {
        check_scatter(
            device,
            0,
            |word| word | 1,
            |a, b| {
                assert!(a & b & 1 == 1, "not a product of items");
                a.wrapping_mul(b)
            },
        )
    });
}

#[test]
fn values_of_every_size() {
    everywhere(|device| {
        for skip in [0, 1] {
            check_scatter(device, skip, |word| word as u8, u8::wrapping_add)?;
        }
        check_scatter(device, 0, f64::from, f64::max)?;
        check_scatter(device, 0, |word| (u64::from(word), 1u64), |a, b| (a.0.max(b.0), a.1 + b.1))?;
        check_scatter(device, 1, |word| [word, !word, 1], |a, b| [a[0].max(b[0]), a[1] ^ b[1], a[2] + b[2]])
    });
}

/// Runs the body on the CPU, on the GPU, and on an emulator that takes every operator for this sum.
fn summing(sum: Sum, body: impl Fn(&Target) -> Result<()>) {
    on_hardware(&body);
    if is_chosen("emulator") {
        body(&emulated(Options { sum, ..Options::default() }).0).unwrap();
    }
}

#[test]
fn sums_that_a_gpu_has_itself() {
    summing(Sum::Integers, |device| {
        check_scatter(device, 1, |word| word, u32::wrapping_add)?;
        check_scatter(device, 0, |word| -i64::from(word) << 20, i64::wrapping_add)
    });
    summing(Sum::Floats, |device| {
        // All sums are exact. The GPU's own would drop the subnormal ones.
        for unit in [1.0, f32::from_bits(1)] {
            check_scatter(device, 0, |word| (word % 3) as f32 * unit - unit, |a, b| a + b)?;
        }
        check_scatter(device, 0, f64::from, |a, b| a + b)
    });
}

/// An empty cell is marked by a bit pattern, which must be a value like any other: as an item, and as a total.
#[test]
fn no_value_is_special() {
    const MARK: u32 = 0xFFA5_3C97;
    everywhere(|device| check_scatter(device, 0, |word| [MARK, MARK ^ 5, 5][word as usize % 3], |a, b| a ^ b));
}

#[test]
fn after_collective_stages() {
    everywhere(|device| {
        let (len, mut rng) = (device.long(), device.rng());
        let (keys, words) = (rng.keys(len), rng.words(len));
        let (k, x) = (device.upload(&keys)?, device.upload(&words)?);

        let found = x.iter().inclusive_scan(u32::wrapping_add).map(|sum| sum as u8).histogram(256)?;
        let sums = words.iter().scan(0u8, |sum, &word| {
            *sum = sum.wrapping_add(word as u8);
            Some(*sum)
        });
        assert_same(&found.to_vec()?, counts(sums.map(usize::from), 256));

        let (mut longest, mut expected) = (device.zeros::<u32>(5)?, [0; 5]);
        k.iter().map(|key| (key, 1)).reduce_by_key(|a, b| a + b).scatter_reduce_into(&mut longest, u32::max)?;
        for run in keys.chunk_by(u32::eq) {
            expected[run[0] as usize] = expected[run[0] as usize].max(run.len() as u32);
        }
        assert_eq!(longest.to_vec()?, expected);

        // An open pass, whose blocks use their caches for tile after tile.
        let (mut kept, mut parities) = (BoundedVec::with_capacity(device, len)?, device.zeros::<u32>(300_000)?);
        let (bin_of, mut expected) = (|word: u32| (word >> (word % 32)) as usize % 300_000, vec![0; 300_000]);
        x.iter().collect_bounded(&mut kept)?;
        kept.iter().map(move |word| (bin_of(word), word)).scatter_reduce_into(&mut parities, |a, b| a ^ b)?;
        words.iter().for_each(|&word| expected[bin_of(word)] ^= word);
        assert_same(&parities.to_vec()?, expected);

        let found = device.range(0..len).difference(device.range(9..len / 2)).map(|i| i % 100).histogram(100)?;
        assert_same(&found.to_vec()?, counts((0..9).chain(len / 2..len).map(|i| i % 100), 100));
        Ok(())
    });
}

#[test]
fn skewed_indices() {
    on_hardware(|device| {
        let add = |spread: bool| {
            let mut bins = device.zeros::<u64>(65536)?;
            let items = device.range(0..1 << 22).map(move |i| (if spread { h(i) >> 16 } else { 9 }, i as u64 % 7));
            items.scatter_reduce_into(&mut bins, |a, b| a + b)?;
            bins.to_vec()
        };
        assert_eq!(weighted_sum(add(true)?), 412_322_099_645);
        assert_same(&add(false)?, (0..65536).map(|bin| if bin == 9 { 12_582_907 } else { 0 }));
        Ok(())
    });
}

#[test]
fn faults_are_errors() {
    everywhere(|device| {
        let len = device.long() as i64;
        for (bins, bad) in [(10, 10), (10, -1), (10, 1 << 32), (100_000, i64::MIN), (0, 0)] {
            let indices = || device.range(0..len).map(move |i| if i == len / 2 { bad } else { 0 });
            let is_named = |error| matches!(error, Error::IndexOutOfRange { index, len, .. } if (index, len) == (bad.into(), bins));
            assert!(indices().histogram(bins).is_err_and(is_named));
            let mut target = device.zeros::<u32>(bins)?;
            assert!(indices().map(|index| (index, 1)).scatter_reduce_into(&mut target, u32::max).is_err_and(is_named));
        }
        // The operator fails in a lane, in a block's table, or only once it meets the target's old value.
        let limits = [(1, 0), (50, 0), (u64::MAX - 1, u64::MAX - 1)];
        for ((limit, old), bins) in limits.into_iter().flat_map(|limit| [9, 200, 100_000].map(|bins| (limit, bins))) {
            let mut target = device.upload(&vec![[old; 2]; bins])?;
            let failed = device.range(0..len).map(|i| (i % 9, [1; 2])).scatter_reduce_into(&mut target, move |a, b| {
                [a[0].checked_add(b[0]).filter(|&sum| sum <= limit).expect("too much"); 2]
            });
            assert!(matches!(failed, Err(Error::Panic { .. })));
        }
        Ok(())
    });
}

#[test]
fn a_shuffle_is_one_permutation_on_every_device() {
    let shuffled = |device: &Device, len: usize, seed: u64| device.range(0..len).shuffle(seed).collect()?.to_vec();
    everywhere(|device| {
        for len in device.lengths() {
            let found = shuffled(device, len, 5)?;
            assert_same(&found, shuffled(&Device::cpu(), len, 5)?);
            assert_same(&counts(found, len), vec![1; len]);
        }
        Ok(())
    });
}

#[test]
fn shuffles_are_evenly_spread() -> Result<()> {
    let shuffled = |len: usize, seed: u64| Device::cpu().range(0..len).shuffle(seed).collect()?.to_vec();
    let chi_squared = |counts: &[usize]| {
        let mean = counts.iter().sum::<usize>() as f64 / counts.len() as f64;
        counts.iter().map(|&count| (count as f64 - mean).powi(2) / mean).sum::<f64>()
    };
    // Chance exceeds each limit less than once in 1000 times.
    let mut orders = HashMap::<_, usize>::new();
    for seed in 0..2400 {
        *orders.entry(shuffled(4, seed)?).or_default() += 1;
    }
    assert!(orders.len() == 24 && chi_squared(&Vec::from_iter(orders.into_values())) < 50.0);
    let long = shuffled(160_000, 0)?;
    assert!(chi_squared(&counts(long.windows(2).map(|pair| pair[0] % 16 * 16 + pair[1] / 10_000), 256)) < 331.0);
    Ok(())
}

#[test]
#[ignore = "takes 4 GiB"]
fn stored_inputs_past_2_to_the_32() {
    on_hardware(|device| {
        const LEN: usize = (1 << 32) + (1 << 20);
        let x = device.range(0..LEN).map(|i| u8::from(i % (1 << 20) == 7)).collect()?;
        assert_eq!(x.iter().histogram(2)?.to_vec()?, [LEN - 4097, 4097]);
        let mut totals = device.zeros::<u64>(2)?;
        x.iter().map(|index| (index, 1)).scatter_reduce_into(&mut totals, |a, b| a + b)?;
        assert_eq!(totals.to_vec()?, [LEN as u64 - 4097, 4097]);
        Ok(())
    });
}
