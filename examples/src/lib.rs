//! What the examples share: the size option, the inputs of the benchmark baseline, and timing.

pub mod cluster;

use clap::{Args, Parser, ValueEnum};
use impel::{Result, prelude::*};
use std::{
    fmt::Display,
    time::{Duration, Instant},
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Size {
    Small,
    Medium,
    Full,
}

#[derive(Parser)]
struct Options<A: Args> {
    /// The size of the input [default: full on a GPU, medium on the CPU]
    #[arg(long)]
    size: Option<Size>,
    #[command(flatten)]
    more: A,
}

/// One run of an example.
pub struct Example {
    /// Where it runs.
    pub device: Device,
    size: Size,
}

impl Example {
    /// Reads the command line, and opens the best device.
    pub fn start() -> Result<Self> {
        Device::best().map(Self::on)
    }

    /// The same for an example with arguments of its own.
    pub fn start_with<A: Args>() -> Result<(Self, A)> {
        let Options { size, more } = Options::parse();
        Ok((Self::sized(Device::best()?, size), more))
    }

    /// Reads the command line, and runs on this device.
    pub fn on(device: Device) -> Self {
        Self::sized(device, Options::<()>::parse().size)
    }

    fn sized(device: Device, size: Option<Size>) -> Self {
        Self { size: size.unwrap_or(if device.is_gpu() { Size::Full } else { Size::Medium }), device }
    }

    /// The one of the three that was asked for.
    pub fn size<T>(&self, small: T, medium: T, full: T) -> T {
        match self.size {
            Size::Small => small,
            Size::Medium => medium,
            Size::Full => full,
        }
    }

    /// The result and the time of a second run, after one that loads the kernels and fills the memory pool.
    pub fn time<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<(T, Duration)> {
        work()?;
        self.device.synchronize()?;
        let start = Instant::now();
        let result = work()?;
        self.device.synchronize()?;
        Ok((result, start.elapsed()))
    }

    /// Prints the last line.
    pub fn report(&self, answer: impl Display, time: Duration) {
        println!("{} | {answer} | {time:.2?}", self.device.name());
    }
}

/// Scrambles a number (SplitMix64).
#[inline]
pub fn hash(i: u64) -> u64 {
    let z = i.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// Scrambles a number into `0.0..1.0`.
#[inline]
pub fn unit(i: u64) -> f64 {
    (hash(i) >> 11) as f64 / (1u64 << 53) as f64
}

/// The wrapping sum of `(j + 1) * item[j]`, as the baseline prints it.
pub fn checksum(items: impl IntoIterator<Item = u64>) -> u64 {
    (1u64..).zip(items).fold(0, |sum, (weight, item)| sum.wrapping_add(weight.wrapping_mul(item)))
}

/// The Rust blocks of the manual, as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../../docs/from-thrust.md")]
    struct FromThrust;
    #[doc = include_str!("../../docs/cluster.md")]
    struct Cluster;
    #[doc = include_str!("../../docs/data.md")]
    struct Data;
    #[cfg(feature = "cuda")]
    #[doc = include_str!("../../docs/interop.md")]
    struct Interop;
}
