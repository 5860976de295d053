//! The consumers whose result is the same on every rank.

use crate::shares::{Shares, awkward, in_rounds, traffic};
use impel::Result;
use impel_cluster::prelude::*;
use impel_tests::{Affine, assert_same};
use std::num::Wrapping;

pub fn reductions_keep_the_order_of_operands(cluster: &Cluster) -> Result<()> {
    for shares in Shares::all(cluster) {
        let (all, x) = shares.make(cluster, |_, word| Affine::of(word))?;
        let total = in_rounds(cluster, 1, || x.iter().across(cluster).reduce(Affine::then))?;
        assert_eq!(total, all.iter().copied().reduce(Affine::then));
        let count = in_rounds(cluster, 1, || x.iter().across(cluster).filter(|map| map.shift % 3 == 0).count())?;
        assert_eq!(count, all.iter().filter(|map| map.shift % 3 == 0).count());
        let (all, x) = shares.make(cluster, |_, word| Wrapping(word | 1))?;
        assert_eq!(x.iter().across(cluster).product()?, all.iter().product());
    }
    Ok(())
}

pub fn float_sums_have_the_same_bits_on_every_rank_and_run(cluster: &Cluster) -> Result<()> {
    for shares in Shares::all(cluster) {
        let (all, x) = shares.make(cluster, |_, word| word as f32 / 1e9)?;
        let (sum, exact) = (x.iter().across(cluster).sum()?, all.iter().copied().map(f64::from).sum::<f64>());
        assert!((f64::from(sum) - exact).abs() <= 1e-5 * exact);
        let again = cluster.device().upload(&[x.iter().across(cluster).sum()?.to_bits()])?;
        assert_eq!(again.iter().across(cluster).to_vec()?, vec![sum.to_bits(); cluster.size()]);
        // An empty share adds no zero, which would lose the sign.
        let (all, x) = shares.make(cluster, |_, _| -0.0f32)?;
        assert_eq!(x.iter().across(cluster).sum()?.is_sign_negative(), !all.is_empty());
    }
    Ok(())
}

/// The position and the bits of the first NaN, or else of the first item that none beats.
fn winner(items: &[f32], beats: fn(&f32, &f32) -> bool) -> Option<(usize, u32)> {
    let best = (0..items.len()).reduce(|best, next| if beats(&items[next], &items[best]) { next } else { best });
    items.iter().position(|item| item.is_nan()).or(best).map(|position| (position, items[position].to_bits()))
}

pub fn the_first_nan_or_the_first_tie_wins(cluster: &Cluster) -> Result<()> {
    let bits = |found: Option<(usize, f32)>| found.map(|(position, item)| (position, item.to_bits()));
    for (shares, nan_one_in) in Shares::all(cluster).zip([2, 1 << 20, 60].into_iter().cycle()) {
        let (all, x) = shares.make(cluster, |_, word| awkward(word, nan_one_in))?;
        let (least, greatest, items) = (winner(&all, f32::lt), winner(&all, f32::gt), || x.iter().across(cluster));
        assert_eq!(items().min()?.map(f32::to_bits), least.map(|(_, bits)| bits));
        assert_eq!(items().max()?.map(f32::to_bits), greatest.map(|(_, bits)| bits));
        assert_eq!(bits(in_rounds(cluster, 1, || items().argmax())?), greatest);
        let kept: Vec<_> = all.iter().copied().filter(|&item| item != -2.5).collect();
        assert_eq!(bits(items().filter(|&item| item != -2.5).argmin()?), winner(&kept, f32::lt));

        let (_, pairs) = shares.make(cluster, |position, word| (position, awkward(word, nan_one_in)))?;
        let pairs = || pairs.iter().across(cluster);
        assert_eq!(bits(pairs().min_by_key(|pair| pair.1)?), least);
        assert_eq!(bits(pairs().max_by_key(|pair| pair.1)?), greatest);
        let in_order = |a: &(usize, f32), b: &(usize, f32)| a.1.total_cmp(&b.1);
        let host = || all.iter().copied().enumerate();
        assert_eq!(bits(pairs().min_by(in_order)?), bits(host().min_by(in_order)));
        assert_eq!(bits(pairs().max_by(in_order)?), bits(host().rev().max_by(in_order)));
    }
    Ok(())
}

pub fn searches_find_the_first(cluster: &Cluster) -> Result<()> {
    for shares in Shares::all(cluster) {
        let (all, x) = shares.make(cluster, |_, word| word)?;
        for limit in [0, 1 << 24, 1 << 30, u32::MAX] {
            let (is_small, items) = (move |word| word < limit, || x.iter().across(cluster));
            assert_eq!(items().position_first(is_small)?, all.iter().copied().position(is_small));
            assert_eq!(items().any(is_small)?, all.iter().copied().any(is_small));
            assert_eq!(items().all(is_small)?, all.iter().copied().all(is_small));
        }
    }
    Ok(())
}

pub fn histograms_add_up(cluster: &Cluster) -> Result<()> {
    for (shares, bins) in Shares::all(cluster).zip([0, 1, 2, 3, 1, 7, 100, 4, 1001, 64]) {
        let (all, x) = shares.make(cluster, |_, word| word % bins)?;
        let (counts, sent) = traffic(cluster, || x.iter().across(cluster).histogram(bins as usize))?;
        assert_same(&counts.to_vec()?, (0..bins).map(|bin| all.iter().filter(|&&item| item == bin).count()));
        assert!(sent.items_sent < u64::from(2 * bins) + cluster.size() as u64);
    }
    Ok(())
}
