//! An unoptimised build keeps each copy of an item on the stack, and a CPU thread has only 2 MiB of that.

use impel::prelude::*;

type Item = [u32; 256];

#[test]
fn items_of_a_kibibyte_fit_the_stack() -> impel::Result<()> {
    let device = Device::cpu();
    let items: Vec<Item> = (0..300).map(|i| [i / 7; 256]).collect();
    let (x, mut y) = (device.upload(&items)?, device.repeat([9; 256], items.len()).collect()?);
    let firsts: Vec<Item> = items.iter().copied().step_by(7).collect();

    assert!(x.iter().chunk_by(|a, b| a[0] == b[0]).reduce(|first, _| first).collect()?.to_vec()? == firsts);
    let keyed = x.iter().map(|item| (item[0], item)).reduce_by_key(|first, _| first);
    assert!(keyed.map(|(_, first)| first).collect()?.to_vec()? == firsts);
    x.iter().enumerate().scatter_into(&mut y)?;
    assert!(y.to_vec()? == items);
    Ok(())
}
