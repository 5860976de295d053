//! The consumers that send items.

use crate::shares::{Shares, awkward, in_rounds, traffic};
use impel::Result;
use impel_cluster::prelude::*;
use impel_tests::assert_same;
use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

/// A key, a position and a payload, with padding.
pub type Row = (f32, u32, Option<u8>);

pub fn key(row: &Row) -> f32 {
    row.0
}

pub fn rows(cluster: &Cluster, shares: &Shares, key: fn(usize, u32) -> f32) -> Result<(Vec<Row>, DeviceVec<Row>)> {
    shares.make(cluster, |position, word| (key(position, word), position as u32, u8::try_from(word >> 23).ok()))
}

/// Random, equal, awkward, rising and falling keys.
const KEYS: [fn(usize, u32) -> f32; 5] = [
    |_, word| word as f32,
    |_, _| 1.0,
    |_, word| awkward(word, 9),
    |position, _| (position / 3) as f32,
    |position, _| -(position as f32),
];

fn comparable(rows: &[Row]) -> Vec<(u32, u32, Option<u8>)> {
    rows.iter().map(|row| (row.0.to_bits(), row.1, row.2)).collect()
}

/// Sorts by a number of each row, with NaN last.
fn sort_on_host(rows: &mut [Row], number: fn(&Row) -> f32) {
    rows.sort_by(|a, b| number(a).partial_cmp(&number(b)).unwrap_or(a.0.is_nan().cmp(&b.0.is_nan())));
}

pub fn sorts_are_stable_and_keep_each_length(cluster: &Cluster) -> Result<()> {
    for (number, shares) in Shares::all(cluster).enumerate() {
        for keys in KEYS.into_iter().skip(number % 2).step_by(if shares.words.len() > 100 { 1 } else { 2 }) {
            let (mut all, x) = rows(cluster, &shares, keys)?;
            let (sorted, sent) = traffic(cluster, || x.iter().across(cluster).sorted_by_key(key))?;
            sort_on_host(&mut all, key);
            let own = &all[shares.own.clone()];
            assert_same(&comparable(&sorted.to_vec()?), comparable(own));
            let stay = own.iter().filter(|row| shares.own.contains(&(row.1 as usize))).count();
            assert_eq!(sent.items_sent as usize, own.len() - stay);
            assert!(sent.bytes_sent as usize <= size_of_val(&own[stay..]) + 1200 * (cluster.size() - 1), "{sent:?}");
        }
        let (mut all, x) = shares.make(cluster, |_, word| word as u8)?;
        all.sort();
        assert_same(&x.iter().across(cluster).sorted()?.to_vec()?, all[shares.own].iter().copied());
    }
    Ok(())
}

pub fn top_k_takes_the_first_of_ties(cluster: &Cluster) -> Result<()> {
    let cases =
        Shares::all(cluster).zip([3, 2, 100, 0, 1, usize::MAX, 4, 2, 50, 20]).zip(KEYS.into_iter().cycle().skip(3));
    for ((shares, k), keys) in cases {
        let (mut all, x) = rows(cluster, &shares, keys)?;
        let (top, sent) = traffic(cluster, || x.iter().across(cluster).top_k_by_key(k, key))?;
        sort_on_host(&mut all, |row| -row.0);
        assert_same(&comparable(&top.to_vec()?), comparable(&all).into_iter().take(k));
        assert_eq!(sent.items_sent as usize, k.min(x.len()) * (cluster.size() - 1));

        let (mut all, x) = shares.make(cluster, |_, word| word as u8)?;
        all.sort_by_key(|&byte| Reverse(byte));
        assert_same(&x.iter().across(cluster).top_k(k)?.to_vec()?, all.into_iter().take(k));
    }
    Ok(())
}

pub fn partitions_bring_equal_keys_together(cluster: &Cluster) -> Result<()> {
    let group = |row: &Row| row.2;
    for shares in Shares::all(cluster) {
        let (all, x) = rows(cluster, &shares, KEYS[0])?;
        let (own, sent) = traffic(cluster, || x.iter().across(cluster).partition_by_key(group))?;
        // It has every row of its keys, and no other rank has any of those.
        let keys: HashSet<_> = own.to_vec()?.iter().map(group).collect();
        assert_same(&own.to_vec()?, all.iter().copied().filter(|row| keys.contains(&row.2)));
        assert_eq!(own.iter().across(cluster).to_vec()?.len(), all.len());
        assert_eq!(sent.items_sent as usize, all[shares.own].iter().filter(|row| !keys.contains(&row.2)).count());
        assert!(all.len() < 2000 || keys.len() > 128 / cluster.size());
    }
    Ok(())
}

pub fn groups_are_reduced_before_they_are_sent(cluster: &Cluster) -> Result<()> {
    let keys: [fn(u32) -> u32; 3] = [|word| if word % 8 == 0 { word >> 22 } else { 7 }, |_| 0, |word| word];
    for (shares, key) in Shares::all(cluster).zip(keys.into_iter().cycle()) {
        let (all, x) = shares.make(cluster, |_, word| (key(word), word))?;
        let (own, sent) = traffic(cluster, || x.iter().across(cluster).group_reduce(u32::wrapping_add))?;
        let mut expected = HashMap::new();
        for &(key, word) in &all {
            expected.entry(key).and_modify(|total: &mut u32| *total = total.wrapping_add(word)).or_insert(word);
        }
        let (mut found, mut expected) = (own.iter().across(cluster).to_vec()?, Vec::from_iter(expected));
        found.sort();
        expected.sort();
        assert_same(&found, expected);

        let kept: HashSet<_> = own.to_vec()?.into_iter().map(|(key, _)| key).collect();
        let had: HashSet<_> = all[shares.own].iter().map(|&(key, _)| key).collect();
        assert_eq!(sent.items_sent as usize, had.difference(&kept).count());
        assert!(own.len() <= 20 + found.len() * 3 / (2 * cluster.size()));
    }
    Ok(())
}

pub fn rebalancing_sends_only_what_must_move(cluster: &Cluster) -> Result<()> {
    let (rank, size) = (cluster.rank(), cluster.size());
    for shares in Shares::all(cluster) {
        let (all, x) = rows(cluster, &shares, KEYS[0])?;
        let (even, sent) = traffic(cluster, || x.iter().across(cluster).rebalance())?;
        let start = |rank| (0..rank).map(|rank| (all.len() + size - 1 - rank) / size).sum::<usize>();
        let own = start(rank)..start(rank + 1);
        assert_same(&even.to_vec()?, all[own.clone()].iter().copied());
        assert_eq!(sent.items_sent as usize, shares.of_rank[rank].clone().filter(|at| !own.contains(at)).count());
        // A round for the lengths, and one that shows that nothing moves.
        let same = in_rounds(cluster, 2, || even.iter().across(cluster).rebalance())?;
        assert_same(&same.to_vec()?, all[own].iter().copied());
        assert_same(&x.iter().across(cluster).to_vec()?, all);
    }
    // Items without bytes.
    let mut nothing = DeviceVec::<()>::with_capacity(cluster.device(), 0)?;
    nothing.resize(if rank == 0 { 2 * size } else { 0 }, ())?;
    assert_eq!(nothing.iter().across(cluster).rebalance()?.len(), 2);
    Ok(())
}
