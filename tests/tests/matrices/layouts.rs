//! Items of awkward sizes, off their alignment and between guard values, under an operator that refuses garbage.

use crate::{few_shapes, scanned, totals, transposed};
use impel::prelude::*;
use impel_tests::{Sample, assert_same, everywhere};

fn check<T: Sample>() {
    everywhere(|device| {
        for (height, width) in few_shapes(device) {
            let (len, guard) = (height * width, T::of(0xDEAD_BEEF));
            let guarded = |items: Vec<T>| [vec![guard; 3], items, vec![guard; 5]].concat();
            let items: Vec<T> = device.rng().words(len).into_iter().map(T::of).collect();
            let (stored, mut out) = (device.upload(&guarded(items.clone()))?, device.upload(&vec![guard; len + 8])?);
            let x = stored.slice(3..3 + len)?;

            let mut expected = totals(&items, width, T::then);
            expected.resize(len, guard);
            assert_eq!(x.iter().columns(width).reduce(T::then).write_to(out.slice_mut(3..)?)?, width);
            assert_same(&out.to_vec()?, guarded(expected));
            x.iter().columns(width).inclusive_scan(T::then).write_to(out.slice_mut(3..)?)?;
            assert_same(&out.to_vec()?, guarded(scanned(&items, width, T::then)));
            x.iter().transpose(width).write_to(out.slice_mut(3..)?)?;
            assert_same(&out.to_vec()?, guarded(transposed(&items, width)));
        }
        Ok(())
    });
}

#[test]
fn bytes() {
    check::<u8>();
}

#[test]
fn items_of_which_a_lane_loads_one() {
    check::<[u32; 17]>();
}
