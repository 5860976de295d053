//! Find the revenue of sales that lie on other ranks than the prices of their products.
//!
//! `partition_by_key` brings both sides of each product to one rank, where an ordinary map joins them.

use impel::Result;
use impel_cluster::prelude::*;
use impel_examples::{cluster, hash};

impel::kernels!();

/// A product with its price, or with the amount that was sold.
type Row = (u32, u32);

fn product(row: &Row) -> u32 {
    row.0
}

/// Every tenth product has none.
fn price(product: u32) -> Option<u32> {
    (!product.is_multiple_of(10)).then(|| hash(product.into()) as u32 % 1000)
}

fn revenue(cluster: &Cluster, sales: &DeviceVec<Row>, prices: &DeviceVec<Row>) -> Result<u64> {
    let sales = sales.iter().across(cluster).partition_by_key(product)?;
    let prices = prices.iter().across(cluster).partition_by_key(product)?.iter().collect_map(u32::min)?;
    let sales = sales.iter().across(cluster).with(&prices);
    sales.filter_map(|(product, amount), prices| Some(u64::from(amount * prices.get(&product)?))).sum()
}

fn main() -> Result<()> {
    cluster::run(|example, cluster| {
        let (n, products) = example.size((1 << 12, 1 << 8), (1 << 22, 1 << 16), (1u64 << 28, 1 << 22));
        let sale = move |i: u64| ((hash(i) >> 32) as u32 % products, hash(i) as u32 % 20);
        let sales = cluster.range(0..n).map(sale).collect()?;
        let prices = cluster.range(0..products).filter_map(|product| Some((product, price(product)?))).collect()?;

        let (total, time) = example.time(|| revenue(cluster, &sales, &prices))?;

        if cluster.rank() == 0 {
            let expected = (0..n).map(sale).filter_map(|(product, amount)| Some(u64::from(amount * price(product)?)));
            assert_eq!(total, expected.sum());
        }
        Ok((format!("{n} sales of {products} products: revenue {total}"), time))
    })
}
