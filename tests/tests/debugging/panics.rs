//! What a panic tells about itself.

use impel::{Error, Result, prelude::*};
use impel_tests::{Kind, Target, everywhere};

/// Passes on any item but `bad`.
fn refuse(bad: u32) -> impl Fn(u32) -> u32 + Copy {
    move |item| {
        assert!(item != bad, "a bad item");
        item
    }
}

#[track_caller]
fn assert_panics_at<T>(device: &Target, result: Result<T>, expected: Option<u32>) {
    let Err(error) = result else { panic!("no panic was reported") };
    let Error::Panic { message, position, .. } = &error else { panic!("{error}") };
    let expected = expected.filter(|_| device.kind == Kind::Cpu || cfg!(debug_assertions));
    assert_eq!(*position, expected.map(|at| at as usize), "{error}");
    assert!(message.ends_with("a bad item") && message.starts_with(file!()) == (device.kind == Kind::Gpu), "{error}");
    let item = expected.map_or(String::new(), |at| format!(" on item {at}"));
    assert_eq!(error.to_string(), format!("a closure panicked{item}: {message}"));
}

/// Runs the body with the items `0..len`, and one of them: at each end, in a whole round and in the rest.
fn each_place(body: impl Fn(&Target, &DeviceVec<u32>, u32)) {
    everywhere(|device| {
        let len = if device.kind == Kind::Emulator { 2305 } else { device.long() as u32 };
        let x = device.upload(&Vec::from_iter(0..len))?;
        device.share([0, 1, 130, 1027, len - 2, len - 1]).into_iter().for_each(|bad| body(device, &x, bad));
        Ok(())
    });
}

#[test]
fn a_panic_names_its_item_before_and_after_a_scan() {
    each_place(|device, x, bad| {
        for (before, after) in [(bad, u32::MAX), (u32::MAX, bad)] {
            let totals = x.iter().map(refuse(before)).inclusive_scan(u32::max).map(refuse(after));
            assert_panics_at(device, device.batch(|| totals.collect()), Some(bad));
        }
    });
}

#[test]
fn the_position_is_that_in_front_of_the_closure() {
    each_place(|device, x, bad| {
        let last = x.len() as u32 - 1;
        for (inner, outer, position) in [(bad, u32::MAX, bad), (u32::MAX, bad, last - bad)] {
            let items = x.iter().gather_from(x.iter().map(refuse(inner)).rev()).map(refuse(outer));
            assert_panics_at(device, items.for_each(drop), Some(position));
        }
    });
}

#[test]
fn there_is_none_after_a_filter_or_in_an_operator() {
    each_place(|device, x, bad| {
        for (closure, position) in [(0, Some(bad)), (1, None), (2, None)] {
            let [test, map, op] = [0, 1, 2].map(|this| refuse(if this == closure { bad } else { u32::MAX }));
            let kept = x.iter().filter(move |&item| test(item) != 5).map(map);
            assert_panics_at(device, kept.reduce(move |a, b| op(a).max(op(b))), position);
        }
    });
}

#[test]
fn in_segments_it_counts_all_items() {
    each_place(|device, x, bad| {
        assert_panics_at(device, x.iter().chunks(100).map(refuse(bad)).reduce(u32::max).for_each(drop), Some(bad));
    });
}

#[test]
fn round_an_expand_it_counts_rows_and_then_outputs() {
    each_place(|device, x, bad| {
        let len = x.len() as u32;
        let run = |rows, width: u32, [range, output]: [u32; 2]| {
            let (range, output) = (refuse(range), refuse(output));
            let outputs = x.slice(..rows)?.iter().expand(move |row| range(row) * width..(row + 1) * width);
            outputs.for_each(move |(_, i)| _ = output(i))
        };
        assert_panics_at(device, run(x.len(), 2, [bad, u32::MAX]), Some(bad));
        // The emulator knows the positions only of rows that it puts off.
        let width = if device.kind == Kind::Emulator { len } else { 1 };
        assert_panics_at(device, run((len / width) as usize, width, [u32::MAX, bad]), Some(bad));
    });
}
