//! Compares the closures of one kernel with the host.

use crate::{Value, certain};
use fastrand::Rng;
use impel::{Device, Error};
use std::{fmt::Debug, ops::Range, panic};

/// The inputs that are drawn for a kernel.
const POOL: usize = 256;
/// Enough for whole batches of the narrowest items, and then part of one.
const LONG: usize = 40_009;
/// The different inputs in each run of a pipeline whose items meet. Among many, the extremes would hide all others.
const FEW: [usize; 3] = [3, 8, POOL];

/// A pipeline, and the closures that take turns in it. Each function takes the seed of one.
pub struct Kernel<I, O> {
    /// One for each closure.
    pub seeds: Range<u64>,
    /// Whether a long input takes another path than a short one.
    pub long: bool,
    /// Whether each result comes from the input at its position alone.
    pub per_item: bool,
    /// Calls the closure, or its twin with [`Certain`](crate::Certain) methods.
    pub screen: fn(u64, I),
    /// The pipeline under `std`.
    pub host: fn(u64, &[I]) -> Vec<O>,
    /// The pipeline under impel.
    pub device: fn(u64, &Device, &[I]) -> impel::Result<Vec<O>>,
}

/// How one closure did.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The results and the panics agree.
    Same,
    /// No input has a specified result.
    Unspecified,
    /// The first disagreement.
    #[expect(missing_docs)]
    Differs { input: String, host: String, device: String },
}

impl<I: Value, O: Value> Kernel<I, O> {
    /// Passes on each closure's seed and verdict, until the device is lost.
    pub fn check(&self, device: &Device, report: &mut dyn FnMut(u64, Verdict)) {
        let mut rng = Rng::with_seed(self.seeds.start);
        let mut pool = Vec::new();
        while pool.len() < POOL {
            pool.push(I::random(&mut rng));
        }
        check(&Trial { kernel: self, device, pool }, self.seeds.clone(), self.long, self.per_item, report);
    }
}

/// A kernel with its inputs, which are named by index. Whatever is generic is built again for each kernel, so this keeps
/// the types from the rest.
trait Untyped {
    fn input(&self, index: usize) -> &dyn Debug;
    fn screen(&self, seed: u64, index: usize);
    /// The position of the first result that differs, with the host's and the device's.
    fn compare(&self, seed: u64, indices: &[usize]) -> impel::Result<Option<(usize, String, String)>>;
    fn run(&self, seed: u64, indices: &[usize]) -> impel::Result<()>;
    fn is_lost(&self) -> bool;
}

struct Trial<'a, I, O> {
    kernel: &'a Kernel<I, O>,
    device: &'a Device,
    pool: Vec<I>,
}

impl<I: Value, O> Trial<'_, I, O> {
    fn inputs(&self, indices: &[usize]) -> Vec<I> {
        let (pool, mut inputs) = (&self.pool[..], Vec::new());
        for &index in indices {
            inputs.push(pool[index]);
        }
        inputs
    }
}

impl<I: Value, O: Value> Untyped for Trial<'_, I, O> {
    fn input(&self, index: usize) -> &dyn Debug {
        &self.pool[index]
    }

    fn screen(&self, seed: u64, index: usize) {
        (self.kernel.screen)(seed, self.pool[index]);
    }

    fn compare(&self, seed: u64, indices: &[usize]) -> impel::Result<Option<(usize, String, String)>> {
        let inputs = self.inputs(indices);
        let (host, device) = ((self.kernel.host)(seed, &inputs), (self.kernel.device)(seed, self.device, &inputs)?);
        let (host, device, mut at) = (&host[..], &device[..], 0);
        while at < host.len() && at < device.len() && host[at].same(device[at]) {
            at += 1;
        }
        let show = |results: &[O]| if at < results.len() { format!("{:?}", results[at]) } else { "nothing".into() };
        Ok(if at == host.len() && at == device.len() { None } else { Some((at, show(host), show(device))) })
    }

    fn run(&self, seed: u64, indices: &[usize]) -> impel::Result<()> {
        (self.kernel.device)(seed, self.device, &self.inputs(indices))?;
        Ok(())
    }

    fn is_lost(&self) -> bool {
        self.device.synchronize().is_err()
    }
}

fn check(trial: &dyn Untyped, seeds: Range<u64>, long: bool, per_item: bool, report: &mut dyn FnMut(u64, Verdict)) {
    for seed in seeds {
        let verdict = judge(trial, seed, long, per_item);
        let is_lost = verdict != Verdict::Same && trial.is_lost();
        report(seed, verdict);
        if is_lost {
            return;
        }
    }
}

fn judge(trial: &dyn Untyped, seed: u64, long: bool, per_item: bool) -> Verdict {
    let (mut returning, mut panicking) = (Vec::new(), Vec::new());
    for index in 0..POOL {
        let returns = panic::catch_unwind(panic::AssertUnwindSafe(|| trial.screen(seed, index))).is_ok();
        if !certain::take_doubt() {
            if returns { &mut returning } else { &mut panicking }.push(index);
        }
    }
    if returning.is_empty() && panicking.is_empty() {
        return Verdict::Unspecified;
    }

    let mut rng = Rng::with_seed(seed);
    let mut indices = Vec::new();
    for &most in if per_item { &[POOL][..] } else { &FEW }.iter().filter(|_| !returning.is_empty()) {
        let few = rng.choose_multiple(returning.iter().copied(), most);
        indices = if long { (0..LONG).map(|_| few[rng.usize(..few.len())]).collect() } else { few.clone() };
        let drawn = || {
            let listed: Vec<_> = few.iter().take(FEW[1]).map(|&index| trial.input(index)).collect();
            let more = if few.len() > listed.len() { " and others" } else { "" };
            format!("{} items from {listed:?}{more}", indices.len())
        };
        let (input, host, device) = match trial.compare(seed, &indices) {
            Ok(None) => continue,
            Ok(Some((at, host, device))) if per_item && at < indices.len() => {
                (format!("{:?}, item {at} of {}", trial.input(indices[at]), indices.len()), host, device)
            }
            Ok(Some((at, host, device))) => (format!("{}; result {at}", drawn()), host, device),
            Err(error) => (drawn(), "no panic".into(), error.to_string()),
        };
        return Verdict::Differs { input, host, device };
    }

    // Only one, since any panic would hide the lack of another.
    let Some(culprit) = rng.choice(panicking) else { return Verdict::Same };
    let at = rng.usize(..=indices.len());
    indices.insert(at, culprit);
    let device = match trial.run(seed, &indices) {
        Err(Error::Panic { .. }) => return Verdict::Same,
        Err(error) => error.to_string(),
        Ok(()) => "no panic".into(),
    };
    let input = format!("{:?}, item {at} of {}", trial.input(culprit), indices.len());
    Verdict::Differs { input, host: "a panic".into(), device }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Certain;
    use impel::prelude::*;

    /// The verdict on a `map` of `$host` that the device takes for `$device`.
    macro_rules! verdict {
        ($type:ty, $host:expr, $device:expr) => {{
            let kernel = Kernel::<$type, _> {
                seeds: 7..8,
                long: false,
                per_item: true,
                screen: |_, x| _ = [x].map($host),
                host: |_, x| x.iter().copied().map($host).collect(),
                device: |_, device, x| device.upload(x)?.iter().map($device).collect()?.to_vec(),
            };
            let mut verdicts = Vec::new();
            kernel.check(&Device::cpu(), &mut |seed, verdict| verdicts.push((seed, verdict)));
            assert!(matches!(verdicts[..], [(7, _)]));
            verdicts.remove(0).1
        }};
    }

    #[track_caller]
    fn assert_differs(verdict: Verdict, expected: [&str; 3]) {
        let Verdict::Differs { input, host, device } = verdict else { panic!("the verdict is {verdict:?}") };
        for (found, expected) in [input, host, device].iter().zip(expected) {
            assert!(found.starts_with(expected), "`{found}` is not `{expected}`");
        }
    }

    #[test]
    fn a_wrong_result_at_an_edge_is_found() {
        assert_eq!(verdict!(i16, i16::saturating_neg, i16::saturating_neg), Verdict::Same);
        assert_differs(verdict!(i16, i16::saturating_neg, i16::wrapping_neg), ["-32768, item", "32767", "-32768"]);
    }

    #[test]
    fn panics_must_agree() {
        assert_eq!(verdict!(u8, |v| 200 / v, |v| 200 / v), Verdict::Same);
        assert_differs(verdict!(u8, |v| 200 / v, |v| 200 / v.max(1)), ["0, item", "a panic", "no panic"]);
        assert_differs(verdict!(u8, |v| 200 / v.max(1), |v| 200 / v), ["256 items", "no panic", "a closure panicked"]);
    }

    #[test]
    fn a_closure_that_panics_is_compared_where_it_does_not() {
        assert_differs(verdict!(u8, |v| 200 / v, |v| 200 / v + u8::from(v == 1)), ["1, item", "200", "201"]);
    }

    #[test]
    fn the_bits_of_a_nan_do_not_count_but_the_sign_of_a_zero_does() {
        assert_eq!(verdict!(f32, |v| v, |v| if v.is_nan() { -v } else { v }), Verdict::Same);
        assert_eq!(verdict!(f32, f32::certain_to_bits, |v| if v.is_nan() { 0 } else { v.to_bits() }), Verdict::Same);
        assert_eq!(verdict!(f32, |_| f32::NAN.certain_to_bits(), |_| 0), Verdict::Unspecified);
        assert_differs(verdict!(f32, |_| 0.0f32, |_| -0.0), ["", "0.0", "-0.0"]);
    }
}
