//! Arguments that make no matrix, and closures that panic.

use crate::{few_shapes, scanned, totals, transposed};
use impel::{Error, Result, prelude::*};
use impel_tests::{Affine, adjoin, assert_same, everywhere};

#[test]
fn a_ragged_matrix_is_refused_and_nothing_is_written() {
    everywhere(|device| {
        let (x, mut out) = (device.upload(&[Affine::of(1); 6])?, device.upload(&[Affine::of(2); 6])?);
        for (width, reason) in [(0, "must not be 0"), (4, "6 items are no multiple of the width 4"), (7, "no multiple")]
        {
            let results = [
                x.iter().transpose(width).write_to(&mut out),
                x.iter().columns(width).reduce(Affine::then).write_to(&mut out),
                x.iter().columns(width).inclusive_scan(Affine::then).write_to(&mut out),
                x.iter().columns(width).flatten().write_to(&mut out),
            ];
            for result in results {
                assert!(
                    matches!(&result, Err(error @ Error::InvalidArgument { .. }) if error.to_string().contains(reason))
                );
            }
        }
        assert!(matches!(x.iter().transpose(2).write_to(out.slice_mut(1..)?), Err(Error::SinkTooShort { .. })));
        assert_eq!(x.slice(..0)?.iter().transpose(usize::MAX).write_to(&mut out)?, 0);
        assert_eq!(x.slice(..0)?.iter().columns(usize::MAX).inclusive_scan(Affine::then).write_to(&mut out)?, 0);
        assert_same(&out.to_vec()?, [Affine::of(2); 6]);
        Ok(())
    });
}

/// Each item is odd, and so is each total.
#[test]
fn a_panic_is_an_error_and_leaves_only_valid_items() {
    everywhere(|device| {
        for (height, width) in few_shapes(device) {
            let len = height * width;
            let items: Vec<u32> = (0..len as u32).map(|i| 2 * i + 1).collect();
            let x = device.upload(&items)?;
            let traps = [(items[0], 0), (items[len / 2], 0), (items[len - 1], 0), (0, items[len - width - 1]), (0, 0)];
            for (in_map, in_operator) in traps {
                let checked = x.iter().map(move |item| if item == in_map { panic!("trapped") } else { item });
                let last = move |a: u32, b: u32| if b == in_operator { panic!("trapped") } else { a & 1 | b & !1 };
                let check = |fails: bool, expected: Vec<u32>, run: &dyn Fn(&mut DeviceVec<u32>) -> Result<usize>| {
                    let mut out = device.upload(&vec![1; expected.len()])?;
                    let result = run(&mut out);
                    if fails {
                        assert!(matches!(result, Err(Error::Panic { .. })), "{result:?}");
                        assert!(out.to_vec()?.iter().all(|&item| item % 2 == 1 && item < 2 * len as u32));
                    } else {
                        assert_same(&out.to_vec()?, expected);
                        result?;
                    }
                    Ok::<(), Error>(())
                };
                let (columns, fails) = (checked.clone().columns(width), in_map + in_operator != 0);
                // Only a scan surely has a given item as a right operand.
                if in_operator == 0 {
                    check(fails, totals(&items, width, u32::max), &|out| columns.clone().reduce(last).write_to(out))?;
                    check(fails, transposed(&items, width), &|out| checked.clone().transpose(width).write_to(out))?;
                }
                check(fails, scanned(&items, width, u32::max), &|out| {
                    columns.clone().inclusive_scan(last).write_to(out)
                })?;
            }
        }
        Ok(())
    });
}

#[test]
fn an_operator_meets_only_neighbours() {
    everywhere(|device| {
        for width in device.share(1..=34) {
            let x = device.upload(&Vec::from_iter((0..200).flat_map(|row| vec![(row, row + 1); width])))?;
            let scanned = x.iter().columns(width).inclusive_scan(adjoin).collect()?;
            assert_same(&scanned.to_vec()?, (0..200).flat_map(|row| vec![(0, row + 1); width]));
        }
        Ok(())
    });
}
