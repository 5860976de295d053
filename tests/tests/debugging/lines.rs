//! `impel::println!`. Each test runs again in a process of its own, whose output it reads.

use impel::{Error, Result, prelude::*};
use impel_emulator::Options;
use impel_tests::{Target, emulated, everywhere, is_chosen};
use std::{env, fmt, io::Read, process::Command, thread};

const CHILD: &str = "IMPEL_TEST_CHILD";
const KEPT: u32 = 4096;

/// Runs the body in a child. The lines since its last [`expect`] must be those that the next one lists, in any order.
fn with_output(body: impl FnOnce()) {
    if env::var_os(CHILD).is_some() {
        return body();
    }
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture", "--quiet"])
        .env(CHILD, "1")
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    assert!(child.wait().unwrap().success() && output.contains("1 passed"), "{output}");
    let (mut found, mut expected) = (Vec::new(), Vec::new());
    for line in output.lines() {
        if line.starts_with('>') || line.starts_with("impel::println!") {
            found.push(line);
        } else if let Some(line) = line.strip_prefix("expect ") {
            expected.push(line);
        } else if line == "compare" {
            found.sort_unstable();
            expected.sort_unstable();
            assert!(found == expected, "found {found:#?}\nexpected {expected:#?}");
            (found, expected) = (Vec::new(), Vec::new());
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

fn expect(lines: impl IntoIterator<Item = String>) {
    lines.into_iter().for_each(|line| println!("expect {line}"));
    println!("compare");
}

fn in_child(body: impl Fn(&Target) -> Result<()>) {
    with_output(|| everywhere(body));
}

#[derive(Clone, Copy, Debug, Element)]
#[repr(align(32))]
struct Point(f32, Option<u128>);

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        assert!(self.0 != 13.0, "an unlucky point");
        write!(f, "<{}, {:?}>", self.0, self.1)
    }
}

/// Hands the same arguments to any macro.
macro_rules! describe {
    ($($print:ident)::+, $i:ident) => {{
        let (point, width) = (&Point($i as f32, u128::from($i).checked_sub(1)), $i as usize % 7);
        $($print)::+!(
            "> {{}} 100%s %n é\\ {} {point} {point:?} {0:#06x} {1:>width$.digits$} {:?} {kind:?}",
            $i,
            -1.0 / f64::from($i),
            digits = 3,
            kind = (['{', 'ß'], $i == 2, ()),
        )
    }};
}

#[test]
fn lines_are_those_of_std() {
    in_child(|device| {
        device.range(0..70u32).for_each(|i| describe!(impel::println, i))?;
        // The line that cannot be formatted counts as dropped.
        let lines = (0..70u32).filter(|&i| i != 13).map(|i| describe!(format, i));
        expect(lines.chain([note(1, 70)]));
        Ok(())
    });
}

fn show<T: impel::Element + fmt::Debug>(value: T) -> T {
    impel::println!("> {value:?}");
    value
}

#[test]
fn a_generic_function_prints_each_type_and_works_on_the_host() {
    in_child(|device| {
        let x = device.upload(&[1u8, 2, 3])?;
        let kept = x.iter().map(show).filter(|item| show(*item != 2)).map(|item| show([-i64::from(item); 30])[0]);
        assert_eq!(kept.sum()?, show(-4));
        let lines = ["1", "2", "3", "true", "false", "true", "-4"].map(|value| format!("> {value}"));
        expect(lines.into_iter().chain([-1, -3].map(|item| format!("> {:?}", [item; 30]))));
        Ok(())
    });
}

fn note(dropped: u32, all: u32) -> String {
    format!("impel::println! dropped {dropped} of {all} lines; it keeps {KEPT} between two waits")
}

/// Prints the tag once for each of `len` items, and panics after that of `bad`.
fn tags(device: &Device, tag: char, len: u32, bad: u32) -> Result<()> {
    device.range(0..len).for_each(move |i| {
        impel::println!("> {tag}");
        assert!(i != bad);
    })
}

fn times(tag: char, count: u32) -> impl Iterator<Item = String> {
    (0..count).map(move |_| format!("> {tag}"))
}

#[test]
fn lines_past_the_bound_are_counted() {
    in_child(|device| {
        for len in device.share([0, KEPT + 1, KEPT, 3 * KEPT, 1, KEPT - 1]) {
            tags(device, 'a', len, u32::MAX)?;
            expect(times('a', len.min(KEPT)).chain((len > KEPT).then(|| note(len - KEPT, len))));
        }
        Ok(())
    });
}

#[test]
fn a_batch_prints_by_its_end_and_up_to_a_panic() {
    in_child(|device| {
        let outcome = device.batch(|| {
            (0..20).try_for_each(|_| tags(device, 'a', 3, u32::MAX))?;
            _ = tags(device, 'b', 1, 0);
            tags(device, 'c', 5, u32::MAX)
        });
        assert!(matches!(outcome, Err(Error::Panic { .. })));
        expect(times('a', 60).chain(times('b', 1)));
        tags(device, 'd', 2, u32::MAX)?;
        expect(times('d', 2));
        Ok(())
    });
}

#[test]
fn a_comparator_prints() {
    in_child(|device| {
        let mut x = device.upload(&[2u32, 1])?;
        let mut calls = device.zeros::<u32>(1)?;
        x.with(calls.as_atomic()).sort_by(|a, b, calls| {
            calls[0].fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            impel::println!("> s");
            a.cmp(b)
        })?;
        assert!(x.to_vec()? == [1, 2] && calls.get(0)? > 0);
        expect(times('s', calls.get(0)?));
        Ok(())
    });
}

#[test]
fn a_captured_graph_says_that_it_drops_its_lines() {
    with_output(|| {
        if is_chosen("emulator") {
            let (device, emulator) = emulated(Options::default());
            let graph = emulator.capture(|| tags(&device, 'a', 3, u32::MAX).unwrap());
            for _ in 0..2 {
                emulator.replay(&graph);
                tags(&device, 'b', 1, u32::MAX).unwrap();
                expect(times('b', 1).chain(["impel::println! dropped the lines of a captured graph".into()]));
            }
        }
    });
}
