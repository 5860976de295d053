//! The shape of a case's matrix, and what checks its result on the device, where a plain loop would take seconds.

use crate::bench::Bench;
use impel::{DeviceClosure, Result, prelude::*};

/// The items of a matrix, less those that would not fill a row.
const ITEMS: usize = 1 << 28;

/// A row-major matrix.
#[derive(Clone, Copy)]
pub struct Shape {
    pub height: usize,
    pub width: usize,
}

impl Shape {
    pub fn of(bench: &Bench, width: usize) -> Self {
        Self::within(bench.scaled(ITEMS), width)
    }

    /// As many whole rows as fit, and at least one.
    pub fn within(items: usize, width: usize) -> Self {
        Self { height: (items / width).max(1), width }
    }

    pub fn len(self) -> usize {
        self.height * self.width
    }

    pub fn rows(self) -> Lines {
        Lines { count: self.height, length: self.width, apart: self.width, step: 1 }
    }

    pub fn columns(self) -> Lines {
        Lines { count: self.width, length: self.height, apart: 1, step: self.width }
    }
}

/// The rows or the columns of a matrix.
#[derive(Clone, Copy)]
pub struct Lines {
    pub count: usize,
    pub length: usize,
    /// From the first item of one to that of the next.
    apart: usize,
    /// From an item to the next of its line.
    step: usize,
}

impl Lines {
    /// Where an item lies in the matrix, which is the `i`th if they are taken line by line.
    pub fn index(self, i: usize) -> usize {
        i / self.length * self.apart + i % self.length * self.step
    }

    /// The total of each over `item(index)`, by a keyed reduce, which is none of the kernels that a matrix case times.
    pub fn totals<T: Element + Default>(
        self,
        device: &Device,
        item: impl Fn(u64) -> T + DeviceClosure,
        op: impl Fn(T, T) -> T + DeviceClosure,
    ) -> Result<DeviceVec<T>> {
        let mut totals = device.repeat(T::default(), self.count).collect()?;
        let items = device.range(0..self.count * self.length);
        let keyed = items.map(move |i| (i / self.length, item(self.index(i) as u64)));
        keyed.reduce_by_key(op).map(|(_, total)| total).write_to(&mut totals)?;
        Ok(totals)
    }

    /// How many of `sums` are not their item of `x` plus the sum before them in their line.
    pub fn wrong_sums(self, x: &DeviceVec<f32>, sums: &DeviceVec<f32>) -> Result<usize> {
        let is_wrong = move |&i: &usize, (x, sums): (&[f32], &[f32])| {
            let starts = (i / self.step).is_multiple_of(self.length);
            sums[i] != if starts { x[i] } else { sums[i - self.step] + x[i] }
        };
        x.device().range(0..x.len()).with((x, sums)).filter(is_wrong).count()
    }
}

/// How many items of the two differ.
pub fn differences<T: Element + PartialEq>(a: &DeviceVec<T>, b: &DeviceVec<T>) -> Result<usize> {
    a.iter().zip(b).filter(|(a, b)| a != b).count()
}
