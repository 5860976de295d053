//! The devices that a test runs on, and the sizes that suit each.

use crate::Rng;
use impel::{Device, Error, Result};
use impel_emulator::{Emulator, Options, Schedule};
use std::{
    env,
    ops::Deref,
    sync::{Arc, LazyLock},
};

/// What is behind a device.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Kind {
    Cpu,
    Emulator,
    Gpu,
}

/// A fresh device for one run of a test body.
pub struct Target {
    /// What is behind it.
    pub kind: Kind,
    device: Device,
    /// The emulator runs a body once for each schedule, and each run takes its share of the sizes.
    share: (usize, usize),
}

impl Deref for Target {
    type Target = Device;
    fn deref(&self) -> &Device {
        &self.device
    }
}

impl Target {
    fn new(kind: Kind, device: Device) -> Self {
        Self { kind, device, share: (0, 1) }
    }

    /// Another device of the same kind.
    pub fn sibling(&self) -> Result<Device> {
        match self.kind {
            Kind::Cpu => Ok(Device::cpu()),
            Kind::Emulator => Ok(emulated(Options::default()).0.device),
            Kind::Gpu => Device::gpu(0),
        }
    }

    /// Whether sizes must stay small: on the emulator, and under a sanitizer.
    pub fn is_slow(&self) -> bool {
        self.kind == Kind::Emulator || env::var_os("IMPEL_TEST_SMALL").is_some()
    }

    /// Whether it gets through billions of items in seconds: a GPU, or the CPU in an optimised build.
    pub fn is_fast(&self) -> bool {
        !self.is_slow() && (self.kind == Kind::Gpu || !cfg!(debug_assertions))
    }

    /// A generator with a fixed seed for this run.
    pub fn rng(&self) -> Rng {
        Rng::new(self.share.0 as u64)
    }

    /// This run's share of some cases.
    pub fn share<T>(&self, cases: impl IntoIterator<Item = T>) -> Vec<T> {
        cases.into_iter().skip(self.share.0).step_by(self.share.1).collect()
    }

    /// Lengths round the edges of runs, warps, batches, tiles, groups of tiles and launches, and a few random ones.
    pub fn lengths(&self) -> Vec<usize> {
        let mut lengths = vec![0, 1, 2, 3, 31, 32, 33, 127, 128, 129, 255, 256, 257, 1023, 1024, 1025, 2305, 4097];
        let mut rng = Rng::new(7);
        lengths.extend((0..3).map(|_| rng.below(6000)));
        match self.kind {
            // An even length has the smallest tiles: these fill one group, several, and more than one launch.
            Kind::Emulator => lengths.extend([16384, 16386, 50_002, 20_001, 8194, 83_001]),
            _ if self.is_slow() => lengths.extend([16385, 300_001]),
            Kind::Cpu => lengths.extend([65_536, 200_003]),
            Kind::Gpu => lengths.extend([16384, 16385, 262_144, 262_145, 1_000_003, 9_000_001]),
        }
        self.share(lengths)
    }

    /// Fewer lengths, for what has no look-back or shares it with a pipeline that gets all [`lengths`](Self::lengths).
    pub fn few_lengths(&self) -> Vec<usize> {
        let mut lengths = vec![0, 1, 2, 33, 255, 256, 1025, 2305, 4098];
        if self.kind != Kind::Emulator {
            lengths.push(self.long());
        }
        self.share(lengths)
    }

    /// A length of many tiles, with a partial one at the end.
    pub fn long(&self) -> usize {
        match self.kind {
            Kind::Emulator => [20_002, 40_001, 26_002][self.share.0 % 3],
            Kind::Gpu if !self.is_slow() => 3_000_001,
            _ => 100_003,
        }
    }
}

/// Whether tests are to run on the `cpu`, the `emulator` or the `gpu`.
pub fn is_chosen(name: &str) -> bool {
    env::var("IMPEL_TEST_ON").map_or(true, |names| names.split(',').any(|chosen| chosen == name))
}

/// A device on an emulator with these options.
pub fn emulated(options: Options) -> (Target, Arc<Emulator>) {
    let emulator = Arc::new(Emulator::new(options));
    (Target::new(Kind::Emulator, Device::__emulated(emulator.clone())), emulator)
}

fn run(target: &Target, body: &dyn Fn(&Target) -> Result<()>) {
    // Shown if the body fails.
    println!("on {:?}, run {}", target.kind, target.share.0);
    body(target).unwrap_or_else(|error| panic!("on {:?}: {error}", target.kind));
}

/// Runs the body on the CPU, and on the GPU if there is one: for cases too large for the emulator.
pub fn on_hardware(body: impl Fn(&Target) -> Result<()>) {
    // It keeps the context and the loaded kernels from one test to the next.
    static GPU: LazyLock<Result<Device>> = LazyLock::new(|| Device::gpu(0));
    if is_chosen("cpu") {
        run(&Target::new(Kind::Cpu, Device::cpu()), &body);
    }
    if is_chosen("gpu") {
        match GPU.clone().and_then(|_| Device::gpu(0)) {
            Ok(device) => run(&Target::new(Kind::Gpu, device), &body),
            Err(Error::NoGpu { .. }) if env::var_os("IMPEL_TEST_ON").is_none() => {}
            Err(error) => panic!("{error}"),
        }
    }
}

/// Runs the body on the GPU, and fails if there is none: for the ignored tests that no other device can run.
pub fn on_gpu(body: impl Fn(&Target) -> Result<()>) {
    run(&Target::new(Kind::Gpu, Device::gpu(0).expect("this test needs a GPU")), &body);
}

/// Runs the body on the CPU, on the emulator with each schedule, and on the GPU if there is one.
pub fn everywhere(body: impl Fn(&Target) -> Result<()>) {
    on_hardware(&body);
    if is_chosen("emulator") {
        for (run_number, schedule) in Schedule::ALL.into_iter().enumerate() {
            let (target, _) = emulated(Options { seed: run_number as u64, schedule, ..Options::default() });
            run(&Target { share: (run_number, Schedule::ALL.len()), ..target }, &body);
        }
    }
}
