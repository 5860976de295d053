//! The PTX build merges the bounds checks of a costly closure. It must panic exactly where the host would.

use impel::{DeviceClosure, Error, prelude::*};
use impel_tests::{Kind, assert_same, on_hardware};
use std::ops::Range;

const WIDTH: usize = 37;
const LEN: usize = 20 * WIDTH;

/// The window of `stencil` lies within the image for exactly the `valid` items. For the others it panics on this line.
fn agrees(valid: Range<usize>, line: u32, stencil: impl Fn(usize, (&[u32], &[u32])) -> u32 + DeviceClosure) {
    on_hardware(|device| {
        let (image, weights) = (device.rng().words(LEN), &device.rng().words(LEN + 25)[LEN..]);
        let (x, w) = (device.upload(&image)?, device.upload(weights)?);
        let run = |items: Range<usize>| device.range(items).with((&x, &w)).map(stencil).collect();
        assert_same(&run(valid.clone())?.to_vec()?, valid.clone().map(|i| stencil(i, (&image, weights))));
        for bad in (valid.start.saturating_sub(8)..valid.start).chain(valid.end..valid.end + 8) {
            let Err(Error::Panic { message, .. }) = run(bad..bad + 1) else { panic!("item {bad} did not panic") };
            assert!(device.kind != Kind::Gpu || message.contains(&format!("stencils.rs:{line}:")), "{message}");
        }
        Ok(())
    });
}

/// A sum that shows the order of its terms.
fn then(total: u32, term: u32) -> u32 {
    total.wrapping_mul(31).wrapping_add(term)
}

#[test]
fn indices_of_each_width_are_checked_at_both_ends() {
    let (width, reach) = (std::hint::black_box(WIDTH), 2 * WIDTH + 2);
    agrees(reach..LEN - reach, line!() + 4, move |i, (image, _)| {
        let mut total = 0;
        for dy in 0..5 {
            for dx in 0..5 {
                total = then(total, image[(i + dy * width + dx).wrapping_sub(reach)]);
            }
        }
        total
    });
    agrees(reach..LEN - reach, line!() + 4, move |i, (image, _)| {
        let mut total = 0;
        for dy in -2..=2 {
            for dx in -2..=2 {
                total = then(total, image[(i as i32 + dy * width as i32 + dx) as usize]);
            }
        }
        total
    });
    agrees(12..LEN - 12, line!() + 1, |i, (image, _)| {
        (0..25).fold(0, |total, k| then(total, image[(i as u32 + k).wrapping_sub(12) as usize]))
    });
}

#[test]
fn the_first_check_that_fails_is_reported() {
    let convolve = |i: usize, (image, weights): (&[u32], &[u32])| {
        (0..25).fold(0, |total, k| {
            let item = image[i + k];
            then(total, item.wrapping_mul(weights[k]))
        })
    };
    let line = line!() - 4;
    agrees(0..LEN - 24, line, convolve);
    on_hardware(|device| {
        let (x, w) = (device.zeros::<u32>(LEN)?, device.zeros::<u32>(10)?);
        // The weights end at turn 10, and the image at the turn before, the same one or the next.
        for (i, line) in [(LEN - 9, line), (LEN - 10, line), (LEN - 11, line + 1), (0, line + 1)] {
            let outcome = device.range(i..i + 1).with((&x, &w)).map(convolve).collect();
            let Err(Error::Panic { message, .. }) = outcome else { panic!("item {i} did not panic") };
            assert!(device.kind != Kind::Gpu || message.contains(&format!("stencils.rs:{line}:")), "{message}");
        }
        Ok(())
    });
}
