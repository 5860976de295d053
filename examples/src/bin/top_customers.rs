//! Filter, group by and top k over the columns of a table:
//!
//! ```sql
//! SELECT customer, SUM(cents) FROM sales WHERE day >= 180 GROUP BY customer ORDER BY 2 DESC, 1 LIMIT 10
//! ```

use impel::{Result, prelude::*};
use impel_examples::{Example, hash};
use std::cmp::Reverse;

impel::kernels!();

const FIRST_DAY: u16 = 180;
const LIMIT: usize = 10;

struct Sales {
    customer: DeviceVec<u32>,
    day: DeviceVec<u16>,
    cents: DeviceVec<u32>,
}

fn top_customers(sales: &Sales) -> Result<Vec<(u32, u64)>> {
    let totals = (&sales.customer, &sales.day, &sales.cents)
        .into_device_iter()
        .filter_map(|(customer, day, cents)| (day >= FIRST_DAY).then_some((customer, u64::from(cents))))
        .group_reduce(|a, b| a + b)?;
    totals.iter().top_k_by_key(LIMIT, |&(customer, total)| (total, Reverse(customer)))?.to_vec()
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let (device, rows) = (&example.device, example.size(1 << 12, 1 << 21, 1usize << 25));
    let customers = rows / 128;
    let sale = move |row: usize| {
        let bits = hash(row as u64);
        ((bits % customers as u64) as u32, (bits >> 48) as u16 % 365, hash(bits) as u32)
    };
    let mut sales = Sales { customer: device.zeros(rows)?, day: device.zeros(rows)?, cents: device.zeros(rows)? };
    device.range(0..rows).map(sale).write_to((&mut sales.customer, &mut sales.day, &mut sales.cents))?;
    let (top, time) = example.time(|| top_customers(&sales))?;

    let mut totals: Vec<(u32, u64)> = (0..customers as u32).map(|customer| (customer, 0)).collect();
    for (customer, _, cents) in (0..rows).map(sale).filter(|&(_, day, _)| day >= FIRST_DAY) {
        totals[customer as usize].1 += u64::from(cents);
    }
    totals.sort_by_key(|&(_, total)| Reverse(total));
    assert_eq!(top, totals[..LIMIT]);
    example.report(format!("{rows} sales: customer {} leads with {}", top[0].0, top[0].1), time);
    Ok(())
}
