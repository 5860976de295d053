//! Sources that read no memory.

use super::Source;
use crate::{fault::Fault, index::Integer, run::Shape, simt::Machine, tuning::Profile};

/// `start`, `start + 1`, and so on.
#[derive(Clone, Copy)]
pub struct Counting<T> {
    /// The first item.
    pub start: T,
    /// How many there are.
    pub len: usize,
}
crate::seal!([T] Counting<T>);

impl<T: Integer> Source for Counting<T> {
    type Item = T;
    type Staged = ();
    const PROFILE: Profile = Profile { largest: size_of::<T>(), ..Profile::NONE };
    const REPEATABLE: bool = true;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), _: usize, index: usize) -> Result<T, Fault> {
        Ok(self.start.advance(index))
    }
}

/// One value many times.
#[derive(Clone, Copy)]
pub struct Repeat<T> {
    /// The value.
    pub value: T,
    /// How many times.
    pub len: usize,
}
crate::seal!([T] Repeat<T>);

impl<T: Copy> Source for Repeat<T> {
    type Item = T;
    type Staged = ();
    const PROFILE: Profile = Profile { largest: size_of::<T>(), ..Profile::NONE };
    const REPEATABLE: bool = true;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), _: usize, _: usize) -> Result<T, Fault> {
        Ok(self.value)
    }
}
