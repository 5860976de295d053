//! Pipelines whose types users need not name: each is the closure that makes its feed or source.

use super::{DeviceIterator, IndexedDeviceIterator, level::Level};
use crate::{Result, call::Call};
use impel_kernels::{pass::Feed, source::Source};
use std::marker::PhantomData;

/// A pipeline of level `L`, which is not `Indexed`.
pub struct Stream<L, C>(C, PhantomData<L>);

pub fn stream<L: Level, F: Feed, C: FnOnce(&mut Call) -> Result<F>>(make: C) -> Stream<L, C> {
    Stream(make, PhantomData)
}

impl<L: Level, F: Feed, C: FnOnce(&mut Call) -> Result<F>> DeviceIterator for Stream<L, C> {
    type Item = F::Item;
    type Level = L;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = F::Item> + use<L, F, C>> {
        (self.0)(call)
    }
}

/// An indexed pipeline.
#[derive(Clone)]
pub struct View<C>(C);

pub fn view<S: Source, C: FnOnce(&mut Call) -> Result<S>>(make: C) -> View<C> {
    View(make)
}

super::read_linearly!([S: Source, C: FnOnce(&mut Call) -> Result<S>] View<C> => S::Item, use<S, C>);

impl<S: Source, C: FnOnce(&mut Call) -> Result<S>> IndexedDeviceIterator for View<C> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = S::Item> + use<S, C>> {
        (self.0)(call)
    }
}
