//! What a case uses to time its work, and what it returns.

use crate::clock::Clock;
use anyhow::Result;
use criterion::{Criterion, SamplingMode};
use impel::Device;
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

const WARM_UPS: usize = 3;
/// The driver clears the buffers that the run before has freed, which slows the next few milliseconds by a tenth.
const QUICK_WARM_UP: Duration = Duration::from_millis(20);
const QUICK_REPEATS: usize = 5;

/// How often to run each piece of work.
pub enum Effort {
    /// Once, with no warm-up.
    Once,
    /// Enough to rank tuning values, or to time long work.
    Quick,
    /// As criterion sees fit, with its records in this folder.
    Criterion(PathBuf),
}

/// The median time of some work, and what its last run returned.
pub struct Timed<T> {
    pub micros: f64,
    pub value: T,
}

pub struct Bench<'a> {
    pub device: Device,
    pub name: &'static str,
    pub effort: &'a Effort,
    /// By how much the inputs that are [`scaled`](Self::scaled) shrink.
    pub shrink: usize,
}

impl Bench<'_> {
    /// The size of an input that has `items` in a real run.
    pub fn scaled(&self, items: usize) -> usize {
        items.div_ceil(self.shrink)
    }

    /// Times `work` as the baseline does: between two events on the device's stream.
    pub fn time<T>(&self, mut work: impl FnMut() -> impel::Result<T>) -> Result<Timed<T>> {
        self.time_in_place(&mut (), |_| Ok(()), |_| work())
    }

    /// The same for work that spoils its input, which `restore` sets up before each run, outside the timing.
    pub fn time_in_place<S, T>(
        &self,
        state: &mut S,
        mut restore: impl FnMut(&mut S) -> impel::Result<()>,
        mut work: impl FnMut(&mut S) -> impel::Result<T>,
    ) -> Result<Timed<T>> {
        let clock = Clock::of(&self.device)?;
        self.repeat("impel", || {
            restore(state)?;
            self.device.synchronize()?;
            clock.time(|| work(state))
        })
    }

    /// Times `work` by the wall clock, until it returns.
    pub fn time_latency<T>(&self, mut work: impl FnMut() -> impel::Result<T>) -> Result<Timed<T>> {
        self.repeat("impel", || {
            self.device.synchronize()?;
            Clock::Wall.time(&mut work)
        })
    }

    /// Times `work` by the wall clock, with a wait for the device after it.
    pub fn time_with_wait<T>(&self, mut work: impl FnMut() -> impel::Result<T>) -> Result<Timed<T>> {
        self.time_latency(|| work().and_then(|value| self.device.synchronize().map(|()| value)))
    }

    /// For work so long that criterion's two dozen runs would take seconds.
    pub fn briefly(&self) -> Self {
        let effort = if matches!(self.effort, Effort::Once) { &Effort::Once } else { &Effort::Quick };
        Self { device: self.device.clone(), effort, ..*self }
    }

    /// Times a peer that runs on the host.
    pub fn time_peer<T>(&self, peer: &str, mut work: impl FnMut() -> T) -> Result<Timed<T>> {
        self.repeat(peer, || Clock::Wall.time(|| Ok(work())))
    }

    /// The same for a peer that spoils its input.
    pub fn time_peer_in_place<S>(
        &self,
        peer: &str,
        state: &mut S,
        restore: impl Fn(&mut S),
        work: impl Fn(&mut S),
    ) -> Result<Timed<()>> {
        self.repeat(peer, || {
            restore(state);
            Clock::Wall.time(|| {
                work(state);
                Ok(())
            })
        })
    }

    fn repeat<T>(&self, label: &str, mut run: impl FnMut() -> Result<(Duration, T)>) -> Result<Timed<T>> {
        let mut value = None;
        let mut times = self.sample(label, &mut || {
            // Dropped first, so that a run can reuse the memory of the one before.
            value = None;
            let (time, last) = run()?;
            value = Some(last);
            Ok(time)
        })?;
        times.sort();
        Ok(Timed { micros: times[times.len() / 2].as_secs_f64() * 1e6, value: value.expect("the work has run") })
    }

    fn sample(&self, label: &str, run: &mut dyn FnMut() -> Result<Duration>) -> Result<Vec<Duration>> {
        let mut runs = |count: usize| (0..count).map(|_| run()).collect::<Result<Vec<_>>>();
        let folder = match self.effort {
            Effort::Once => return runs(1),
            Effort::Quick => {
                runs(1)?;
                let start = Instant::now();
                while start.elapsed() < QUICK_WARM_UP {
                    runs(1)?;
                }
                return runs(QUICK_REPEATS);
            }
            Effort::Criterion(folder) => folder,
        };
        runs(WARM_UPS - 1)?;
        let start = Instant::now();
        runs(1)?;
        // Two runs for each of criterion's ten samples, and more of work so short that they cost nothing.
        let budget = (19 * start.elapsed()).max(Duration::from_millis(10));

        let mut criterion = Criterion::default().without_plots().output_directory(folder).nresamples(1001);
        let mut group = criterion.benchmark_group(self.name);
        group.sampling_mode(SamplingMode::Flat).sample_size(10);
        group.warm_up_time(Duration::from_nanos(1)).measurement_time(budget);
        // Criterion keeps only the mean of each sample; the baseline reports the median of single runs.
        let mut times = Vec::new();
        group.bench_function(label, |bencher| {
            bencher.iter_custom(|count| {
                let sample = runs(count as usize).expect("work that succeeded in the warm-up");
                times.extend(&sample);
                sample.iter().sum()
            })
        });
        group.finish();
        Ok(times)
    }
}

/// What a case measured.
pub struct Outcome {
    /// The size, as the baseline counts it.
    pub n: usize,
    /// What any implementation must read and write, or 0 where memory is not the limit.
    pub bytes: usize,
    /// impel's first.
    pub rows: Vec<Row>,
    /// Computes the right checksum, for a case that has no peer to agree with.
    pub reference: Option<Box<dyn FnOnce() -> u64 + Send>>,
    /// How many items of the result failed a check that the case made itself.
    pub wrong_items: usize,
}

pub struct Row {
    pub implementation: &'static str,
    pub micros: f64,
    pub checksum: String,
}

impl Outcome {
    pub fn new(n: usize, bytes: usize, micros: f64, checksum: impl ToString) -> Self {
        Self { n, bytes, rows: Vec::new(), reference: None, wrong_items: 0 }.with_row("impel", micros, checksum)
    }

    pub fn with_row(mut self, implementation: &'static str, micros: f64, checksum: impl ToString) -> Self {
        self.rows.push(Row { implementation, micros, checksum: checksum.to_string() });
        self
    }

    pub fn with_reference(self, reference: impl FnOnce() -> u64 + Send + 'static) -> Self {
        Self { reference: Some(Box::new(reference)), ..self }
    }

    pub fn with_wrong_items(self, wrong_items: usize) -> Self {
        Self { wrong_items, ..self }
    }
}
