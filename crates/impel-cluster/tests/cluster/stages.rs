//! The stages, and the consumers that keep a share where it is.

use crate::shares::{Shares, awkward, in_rounds};
use impel::Result;
use impel_cluster::prelude::*;
use impel_tests::{Affine, assert_same};

/// It only has to compile: all that may follow the stages whose types are opaque.
#[expect(dead_code)]
fn opaque_stages_keep_their_levels(cluster: &Cluster) -> Result<()> {
    fn is_plain(_: impl DeviceIterator + Clone + Send + Sync + 'static) {}
    let (range, add) = (cluster.range(0..9u32), |a: u32, b| a + b);
    is_plain(range.clone().enumerate().into_share()?.rev());
    is_plain(range.clone().enumerate().reduce_by_key(add).into_share()?);
    is_plain(range.clone().inclusive_scan(add).enumerate().into_share()?);
    is_plain(range.clone().exclusive_scan(0, add).enumerate().into_share()?);
    _ = format!("{:?}", range.filter(|_| true).inclusive_scan(add).with(&cluster.device().upload(&[0])?));
    Ok(())
}

pub fn a_range_is_spread_evenly(cluster: &Cluster) -> Result<()> {
    let (rank, size) = (cluster.rank(), cluster.size());
    for (start, end) in [(0, 0), (5, -5), (-1, 1), (-700, 301), (i64::MAX - 7, i64::MAX)] {
        let len = (start..end).count();
        let (first, own) = (rank * (len / size) + rank.min(len % size), (len + size - 1 - rank) / size);
        let share = in_rounds(cluster, 3, || cluster.range(start..end).enumerate().collect())?;
        assert_same(&share.to_vec()?, (start..end).enumerate().skip(first).take(own));
    }
    // Positions pass 2^32.
    let longest = cluster.range(i64::MIN..i64::MAX).enumerate().into_share()?;
    let (len, first) = (longest.known_count()?, longest.take(1).collect()?.get(0)?);
    assert_eq!(len, usize::MAX / size + usize::from(rank < usize::MAX % size));
    assert_eq!(first.0, rank * (usize::MAX / size) + rank.min(usize::MAX % size));
    assert_eq!(Some(first.1), i64::MIN.checked_add_unsigned(first.0 as u64));
    Ok(())
}

pub fn per_item_stages_read_the_own_buffers(cluster: &Cluster) -> Result<()> {
    let table = cluster.device().upload(&[cluster.rank() as u32, 10, 20, 30])?;
    let (mut kept, host) = (DeviceVec::with_capacity(cluster.device(), 0)?, table.to_vec()?);
    for shares in Shares::all(cluster) {
        let (all, mut x) = shares.make(cluster, |_, word| word >> 30)?;
        let own = || all[shares.own.clone()].iter().map(|&index| host[index as usize]);
        let looked_up = x.iter().across(cluster).gather_from(&table);
        let above = looked_up.with(&table).filter(|&v, table| v != table[2]).with(&table).map(|v, table| v + table[0]);
        let rest = above.filter_map(|v| v.checked_sub(2)).with(&table).filter_map(|v, table| v.checked_rem(table[3]));
        in_rounds(cluster, 1, || rest.collect_into(&mut kept))?;
        let expected = own().filter(|&v| v != 20).filter_map(|v| (v + host[0]).checked_sub(2));
        assert_same(&kept.to_vec()?, expected.map(|v| v % 30));

        x.iter_mut().across(cluster).with(&table).for_each(|v, table| *v = table[*v as usize])?;
        x.iter_mut().across(cluster).for_each(|v| *v += 1)?;
        assert_same(&x.to_vec()?, own().map(|v| v + 1));
    }
    Ok(())
}

pub fn scans_go_on_from_rank_to_rank(cluster: &Cluster) -> Result<()> {
    let running = |total: &mut Option<Affine>, &map: &Affine| {
        *total = Some(total.map_or(map, |total| total.then(map)));
        *total
    };
    for shares in Shares::all(cluster) {
        let (all, x) = shares.make(cluster, |_, word| Affine::of(word))?;
        let totals =
            in_rounds(cluster, 3, || x.iter().across(cluster).inclusive_scan(Affine::then).enumerate().collect())?;
        let expected: Vec<_> = all.iter().scan(None, running).enumerate().collect();
        assert_same(&totals.to_vec()?, expected[shares.own.clone()].iter().copied());

        let (init, is_kept) = (Affine::of(77), |map: &Affine| map.shift % 4 == 1);
        let before = x.iter().across(cluster).filter(is_kept).exclusive_scan(init, Affine::then);
        let (mut out, count) = (x.try_clone()?, |end| all[..end].iter().filter(|map| is_kept(map)).count());
        let len = before.write_to(&mut out)?;
        let expected = [init].into_iter().chain(all.iter().filter(|map| is_kept(map)).scan(Some(init), running));
        assert_same(&out.slice(..len)?.to_vec()?, expected.take(count(shares.own.end)).skip(count(shares.own.start)));
    }
    Ok(())
}

pub fn runs_go_on_from_rank_to_rank(cluster: &Cluster) -> Result<()> {
    for shares in Shares::all(cluster) {
        for run in [1, 3, 90, usize::MAX] {
            // The zeros are one run, which keeps its first key. Each NaN is a run of its own.
            let key = |position: usize, word| match position / run % 4 {
                0 => {
                    if word % 2 == 0 {
                        0.0
                    } else {
                        -0.0
                    }
                }
                1 => awkward(word, 2),
                number => number as f32,
            };
            let (all, x) = shares.make(cluster, |position, word| (key(position, word), Affine::of(word)))?;
            let (keys, totals) =
                in_rounds(cluster, 3, || x.iter().across(cluster).reduce_by_key(Affine::then).unzip())?;

            let (mut expected, mut end) = (Vec::new(), 0);
            for run in all.chunk_by(|a, b| a.0 == b.0) {
                end += run.len();
                let total = run.iter().map(|item| item.1).reduce(Affine::then).unwrap();
                expected.extend(shares.own.contains(&(end - 1)).then_some((run[0].0.to_bits(), total)));
            }
            let found = keys.to_vec()?.into_iter().map(f32::to_bits).zip(totals.to_vec()?);
            assert_same(&Vec::from_iter(found), expected);
        }
    }
    Ok(())
}
