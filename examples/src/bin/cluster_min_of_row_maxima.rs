//! Find the least of the row maxima, where the rows are runs of equal keys that take no heed of where a rank's share ends.
//!
//! The ranks trade one total for each such row. The maxima are never stored.

use impel::Result;
use impel_cluster::prelude::*;
use impel_examples::{cluster, hash};

impel::kernels!();

const WIDTH: i32 = 250;

fn value(i: i32) -> i32 {
    hash(i as u64) as i32
}

fn main() -> Result<()> {
    cluster::run(|example, cluster| {
        let n = example.size(1 << 14, 1 << 24, 1 << 30);
        let (keys, values) = cluster.range(0..n).map(|i| (i / WIDTH, value(i))).unzip()?;

        let (least, time) = example
            .time(|| keys.iter().zip(&values).across(cluster).reduce_by_key(i32::max).map(|(_, max)| max).min())?;

        if cluster.rank() == 0 {
            let maxima =
                (0..n).step_by(WIDTH as usize).filter_map(|first| (first..n.min(first + WIDTH)).map(value).max());
            assert_eq!(least, maxima.min());
        }
        assert_eq!(cluster.stats().items_sent, 0);
        Ok((format!("{n} items in rows of {WIDTH}: minimum {}", least.expect("there are rows")), time))
    })
}
