//! Queries 1, 3 and 6 of TPC-H: a group-by with few groups, two joins and a group-by with many, and a filtered sum.

mod files;
mod tables;

use impel::{Result, prelude::*};
use impel_examples::Example;
use std::{
    array,
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    path::PathBuf,
};
use tables::{Database, Line, Tables};

impel::kernels!();

const JANUARY_1_1994: i32 = 8766;
const MARCH_15_1995: i32 = 9204;
const SEPTEMBER_2_1998: i32 = 10471;
const BUILDING: u8 = b'B';

/// The quantity, the price, that after the discount and after tax, the discount, and the number of lines.
type Summary = [i64; 6];
/// An order's key, date and priority, with its revenue.
type Unshipped = ((u32, i32, i32), i64);

fn revenue(line: Line) -> i64 {
    i64::from(line.price) * i64::from(100 - line.discount)
}

fn summary(line: Line) -> Summary {
    let charge = revenue(line) * i64::from(100 + line.tax);
    [line.quantity.into(), line.price.into(), revenue(line), charge, line.discount.into(), 1]
}

fn add(a: Summary, b: Summary) -> Summary {
    array::from_fn(|i| a[i] + b[i])
}

fn pricing_summary(database: &Database) -> Result<Vec<([u8; 2], Summary)>> {
    let shipped = database.lines().filter(|line| line.shipped <= SEPTEMBER_2_1998);
    let mut groups = shipped.map(|line| (line.flags, summary(line))).group_reduce(add)?.to_vec()?;
    groups.sort();
    Ok(groups)
}

/// The greatest comes first. The query leaves ties open, and here the order's key settles them.
fn rank(&((key, date, _), revenue): &Unshipped) -> (i64, Reverse<i32>, Reverse<u32>) {
    (revenue, Reverse(date), Reverse(key))
}

fn shipping_priority(database: &Database) -> Result<Vec<Unshipped>> {
    let builders = database.customers.iter().filter(|customer| customer.segment == BUILDING);
    let builders = builders.map(|customer| (customer.key, ())).collect_map(|_, _| ())?;
    let orders = (database.orders.iter().with(&builders))
        .filter(|order, builders| order.date < MARCH_15_1995 && builders.contains_key(&order.customer))
        .map(|order| (order.key, (order.date, order.priority)))
        .collect_map(|first, _| first)?;
    let revenues = (database.lines().filter(|line| line.shipped > MARCH_15_1995).with(&orders))
        .filter_map(|line, orders| {
            orders.get(&line.order).map(|(date, priority)| ((line.order, date, priority), revenue(line)))
        })
        .group_reduce(|a, b| a + b)?;
    revenues.iter().top_k_by_key(10, rank)?.to_vec()
}

fn is_forgone(line: &Line) -> bool {
    (JANUARY_1_1994..JANUARY_1_1994 + 365).contains(&line.shipped)
        && (5..=7).contains(&line.discount)
        && line.quantity < 24
}

fn forgone_revenue(database: &Database) -> Result<i64> {
    database.lines().filter(is_forgone).map(|line| i64::from(line.price) * i64::from(line.discount)).sum()
}

#[derive(clap::Args)]
struct Input {
    /// A folder with lineitem.parquet, orders.parquet and customer.parquet [default: generate the tables]
    #[arg(long, value_name = "FOLDER")]
    parquet: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let (example, Input { parquet }) = Example::start_with()?;
    let (tables, database) = if let Some(folder) = parquet {
        let database = files::load(&example.device, &folder)?;
        (database.download()?, database)
    } else {
        let tables = Tables::generate(example.size(0.002, 1.0, 10.0));
        let database = Database::upload(&example.device, &tables)?;
        (tables, database)
    };
    let lines = || tables.lines.iter().copied();

    let (groups, time) = example.time(|| pricing_summary(&database))?;
    let mut expected = BTreeMap::new();
    for line in lines().filter(|line| line.shipped <= SEPTEMBER_2_1998) {
        let total = expected.entry(line.flags).or_default();
        *total = add(*total, summary(line));
    }
    assert_eq!(groups, Vec::from_iter(expected));
    let charge: i128 = groups.iter().map(|(_, summary)| i128::from(summary[3])).sum();
    example.report(
        format!("query 1: {} groups of {} lines, which charge {:.6}", groups.len(), lines().len(), charge as f64 / 1e6),
        time,
    );

    let (top, time) = example.time(|| shipping_priority(&database))?;
    let builders = tables.customers.iter().filter(|customer| customer.segment == BUILDING);
    let builders: HashSet<_> = builders.map(|customer| customer.key).collect();
    let orders = tables.orders.iter().filter(|order| order.date < MARCH_15_1995 && builders.contains(&order.customer));
    let (orders, mut revenues) = (HashMap::<_, _>::from_iter(orders.map(|order| (order.key, order))), HashMap::new());
    for line in lines().filter(|line| line.shipped > MARCH_15_1995) {
        if let Some(order) = orders.get(&line.order) {
            *revenues.entry((order.key, order.date, order.priority)).or_default() += revenue(line);
        }
    }
    let mut expected = Vec::from_iter(revenues);
    expected.sort_by_key(|order| Reverse(rank(order)));
    expected.truncate(10);
    assert_eq!(top, expected);
    let leader = top.first().map(|((key, ..), revenue)| format!("order {key} leads with {:.4}", *revenue as f64 / 1e4));
    example.report(format!("query 3: {}", leader.as_deref().unwrap_or("no order")), time);

    let (forgone, time) = example.time(|| forgone_revenue(&database))?;
    assert_eq!(forgone, lines().filter(is_forgone).map(|line| i64::from(line.price * line.discount)).sum::<i64>());
    example.report(format!("query 6: {:.4}", forgone as f64 / 1e4), time);
    Ok(())
}
