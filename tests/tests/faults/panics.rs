//! A panic in each kind of closure.

use crate::{assert_fails, assert_works};
use impel::{Error, Result, prelude::*, sink};
use impel_tests::{Kind, Target, assert_same, everywhere};

/// A position, how many items it stands for, and a seal.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Part(u32, u32, u32);

impl Part {
    fn new(position: u32, count: u32) -> Self {
        Self(position, count, !(position ^ count))
    }

    fn is_whole(self) -> bool {
        self == Self::new(self.0, self.1)
    }
}

/// Makes one of a pipeline's closures panic.
#[derive(Clone, Copy, Debug)]
struct Trap {
    closure: u32,
    /// From this position on, or in the operator for totals of so many items.
    from: u32,
}

const OPERATOR: u32 = 0;

impl Trap {
    fn pass(self, closure: u32, part: Part) -> Part {
        let at = if closure == OPERATOR { part.1 } else { part.0 };
        // Few panic, since each takes long on a CPU.
        assert!(closure != self.closure || at < self.from || closure != OPERATOR && at > self.from + 2, "trapped");
        part
    }

    fn join(self, a: Part, b: Part) -> Part {
        // Garbage stays garbage, for the checks of what is left in the buffers.
        let seal = if a.is_whole() && b.is_whole() { 0 } else { 1 };
        let total = self.pass(OPERATOR, Part::new(b.0, a.1.wrapping_add(b.1)));
        Part(total.0, total.1, total.2 ^ seal)
    }
}

/// Over two groups of the emulator's tiles.
fn length(device: &Target) -> u32 {
    if device.kind == Kind::Emulator { 8400 } else { device.long() as u32 }
}

fn parts(len: u32) -> Vec<Part> {
    (0..len).map(|i| Part::new(i, 1)).collect()
}

#[track_caller]
fn assert_trapped<T>(device: &Target, result: Result<T>) {
    let Err(Error::Panic { message, .. }) = result else { panic!("no panic was reported: {:?}", result.err()) };
    assert!(message.contains(if device.kind == Kind::Gpu { "panics.rs:" } else { "trapped" }), "{message}");
}

/// Springs each of these closures, at the start, within or at the end. The operator springs only on long totals, which
/// are first made in the look-back.
fn each_trap<T>(closures: &[u32], run: impl Fn(&Target, &DeviceVec<Part>, Trap) -> Result<T>) {
    everywhere(|device| {
        let len = length(device);
        let x = device.upload(&parts(len))?;
        let places =
            |closure| if closure == OPERATOR { [len / 12, len / 2, len - 9] } else { [0, len / 2 + 7, len - 1] };
        let traps = closures.iter().flat_map(|&closure| places(closure).map(|from| Trap { closure, from }));
        // The emulator springs each closure in one place only, but for the operator.
        let is_chosen = |trap: &Trap| {
            device.kind != Kind::Emulator
                || trap.closure == OPERATOR
                || trap.from == places(1)[trap.closure as usize % 3]
        };
        for trap in device.share(traps.filter(is_chosen)) {
            println!("{trap:?}");
            assert_trapped(device, run(device, &x, trap));
            assert_works(device)?;
            assert_same(&x.to_vec()?, parts(len));
        }
        Ok(())
    });
}

#[track_caller]
fn assert_whole(parts: &DeviceVec<Part>) -> Result<()> {
    assert_eq!(parts.to_vec()?.into_iter().find(|part| !part.is_whole()), None);
    Ok(())
}

#[test]
fn round_a_scan_between_filters() {
    each_trap(&[OPERATOR, 1, 2, 3, 4], |_, x, trap| {
        let mut out = x.try_clone()?;
        let before = x.iter().map(move |p| trap.pass(1, p)).filter(move |&p| trap.pass(2, p).0 != 5);
        let after = before.inclusive_scan(move |a, b| trap.join(a, b)).filter(move |&p| trap.pass(3, p).0 != 6);
        let result = after.write_to(sink::map(&mut out, move |p| trap.pass(4, p)));
        assert_whole(&out).and(result)
    });
}

#[test]
fn round_an_exact_scan() {
    each_trap(&[OPERATOR, 1], |_, x, trap| {
        let mut out = x.try_clone()?;
        let cut = x.iter().chunks(usize::MAX).map(move |p| trap.pass(1, p));
        let result = cut.exclusive_scan(Part::new(0, 1), move |a, b| trap.join(a, b)).write_to(&mut out);
        assert_whole(&out).and(result)
    });
}

#[test]
fn round_a_reduce() {
    each_trap(&[OPERATOR, 1], |device, x, trap| {
        let mut out = device.upload(&parts(1))?;
        let items = x.iter().map(move |p| trap.pass(1, p));
        let result = items.reduce_into(&mut out, Part::new(0, 0), move |a, b| trap.join(a, b));
        assert_whole(&out).and(result)
    });
}

#[test]
fn round_runs() {
    each_trap(&[OPERATOR, 1, 2, 3, 4], |_, x, trap| {
        let mut out = x.try_clone()?;
        let same = move |a: &Part, b: &Part| trap.closure == OPERATOR || trap.pass(2, *b).0 / 2 == a.0 / 2;
        let cut = x.iter().map(move |p| trap.pass(1, p)).chunk_by(same).map(move |p| trap.pass(3, p));
        let result = cut.reduce(move |a, b| trap.join(a, b)).map(move |p| trap.pass(4, p)).write_to(&mut out);
        assert_whole(&out).and(result)
    });
}

#[test]
fn round_segments() {
    each_trap(&[OPERATOR, 1, 2], |device, x, trap| {
        let len = x.len() as u32;
        let step = if trap.closure == OPERATOR { x.len() } else { 3 };
        let offsets = device.upload(&(0..len).step_by(step).chain([len, len]).collect::<Vec<_>>())?;
        let mut out = x.try_clone()?;
        let cut = x.iter().map(move |p| trap.pass(1, p)).segments(&offsets);
        let totals = cut.reduce_or(Part::new(u32::MAX, 0), move |a, b| trap.join(a, b));
        let result = totals.map(move |p| trap.pass(2, p)).write_to(&mut out);
        assert_whole(&out).and(result)
    });
}

#[test]
fn round_an_expand_and_a_partition() {
    each_trap(&[1, 2], |_, x, trap| {
        x.iter().expand(move |p| 0..trap.pass(1, p).1).partition(move |&(p, _)| trap.pass(2, p).0 % 2 == 0)
    });
}

#[test]
fn a_failed_collect_leaves_nothing_to_read() {
    each_trap(&[1, 2, 3], |device, x, trap| {
        // Room for all, and room for few.
        let mut out = device.upload(&parts(if trap.closure == 1 { x.len() as u32 } else { 5 }))?;
        let items = x.iter().chain(x).map(move |p| trap.pass(trap.closure, p));
        let result = match trap.closure {
            3 => items.collect_into(&mut out),
            _ => items.take(x.len() * trap.closure as usize).filter(|p| p.0 % 2 == 0).collect_into(&mut out),
        };
        assert!(out.is_empty());
        result
    });
}

#[test]
fn in_place_scans_leave_valid_rows() {
    each_trap(&[OPERATOR], |_, x, trap| {
        let mut x = x.try_clone()?;
        let result = x.inclusive_scan_in_place(move |a, b| trap.join(a, b));
        assert_whole(&x).and(result)
    });
}

#[test]
fn retain_and_dedup_lose_no_row() {
    each_trap(&[1, 2, 3, 4], |_, x, trap| {
        let (len, mut x) = (x.len() as u32, x.try_clone()?);
        let result = match trap.closure {
            1 | 2 => x.retain(move |&p| trap.pass(trap.closure, p).0 % 2 == 0),
            _ => x.dedup_by_key(move |&p| trap.pass(trap.closure, p).0 / 2),
        };
        let rows = x.to_vec()?;
        assert!(rows.iter().all(|p| p.is_whole()) && rows.is_sorted_by(|a, b| a.0 < b.0));
        assert!(rows.iter().map(|p| p.0).filter(|i| i % 2 == 0).eq((0..len).step_by(2)));
        result
    });
}

#[test]
fn an_index_into_a_lent_slice_is_checked() {
    everywhere(|device| {
        let (table, mut x) = (device.upload(&[1u32; 999])?, device.upload(&[0u32; 1000])?);
        let result = x.iter_mut().enumerate().with(&table).for_each(|(i, item), table| *item = table[i]);
        assert_fails!(device, result, Error::Panic { .. });
        Ok(())
    });
}

#[test]
fn overflow_behaves_as_in_rust() {
    everywhere(|device| {
        let sum = device.upload(&[1u32 << 20; 4097])?.iter().sum();
        if cfg!(debug_assertions) {
            assert_fails!(device, sum, Error::Panic { .. });
        } else {
            assert_eq!(sum?, 1 << 20);
        }
        Ok(())
    });
}
