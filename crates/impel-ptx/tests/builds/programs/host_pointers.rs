//! Each closure follows an address on the host, at the line that says so.

use impel::prelude::*;
use project::launch;

impel::kernels!();

#[derive(Clone, Copy)]
struct Smuggled(&'static u32);
unsafe impl Element for Smuggled {}

fn main() -> impel::Result<()> {
    let (names, number): (_, &'static u32) = (["x", "yy", "zzz"], &5);
    launch(move |x| {
        let mut copy = names;
        copy[x as usize / 4 % 3] = "own";
        copy[x as usize % 3].as_bytes()[0].into() // refused: copied as bytes
    })?;
    let inner = (7u64, Some(number), [1u64; 40]);
    launch(move |x| {
        let (mut first, mut second) = ([inner, (0, Some(&1), [2; 40])], [(0, Some(&2), [3; 40]); 3]);
        first[x as usize % 2].0 = 1;
        second[x as usize % 3] = first[x as usize / 4 % 2];
        let places = [&first[..], &second[..]];
        places[x as usize / 8 % 2][x as usize / 16 % 2].1.map_or(0, |place| *place) // refused: through three locals
    })?;
    launch(move |x| {
        let mut addresses = [&raw const *number as usize ^ 1, &raw const x as usize ^ 1];
        addresses.swap(0, x as usize % 2);
        unsafe { *((addresses[x as usize / 2 % 2] ^ 1) as *const u32) } // refused: as an integer
    })?;
    let address = &raw const *number as usize;
    launch(move |x| {
        let mut addresses = [address, &raw const x as usize];
        addresses.swap(0, x as usize % 2);
        unsafe { *((addresses[x as usize / 2 % 2] + 4) as *const u32) } // refused: captured as an integer
    })?;
    launch(move |x| unsafe { *if x > 1 { address as *const u32 } else { &raw const x } })?; // refused: one of two

    let device = Device::gpu(0)?;
    device
        .range(0..99u32)
        .map(move |x| Smuggled(if x % 2 == 0 { number } else { &1 }))
        .inclusive_scan(|a, b| if (&raw const *a.0).addr() & 64 == 0 { a } else { b })
        .map(|item| *item.0) // refused: through shuffles and shared memory
        .collect()?;
    let items = device.upload(&[Smuggled(number)])?;
    device
        .range(0..99u32)
        .with(&items)
        .map(|x, items| *if x % 2 == 0 { items[0].0 } else { &1 }) // refused: from a buffer
        .collect()?;
    Ok(())
}
