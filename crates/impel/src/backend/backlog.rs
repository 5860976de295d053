//! Launches that a batch holds back, so that the driver gets many at once.
//!
//! A driver can replay a backlog that it has seen before for less than the cost of its launches. So backlogs end where the
//! loop that fills them comes round again.

use super::{driver::Launch, pool::Line};
use crate::{Error, Result};
use std::{collections::HashSet, mem::MaybeUninit};

/// The launches after which a backlog ends with its loop's next turns.
const AMPLE: usize = 96;
/// The turns of a loop after which buffers that it swaps or rotates are back in their places.
const TURNS: usize = 6;

/// The launches, in order.
#[derive(Default)]
pub struct Backlog {
    /// Their arguments are set only as they leave.
    launches: Vec<Launch>,
    arguments: Vec<Line>,
    /// How many later calls have started with the same kernel as the first.
    turns: usize,
    /// The kernels that the driver has launched before, and so has found room for.
    trusted: HashSet<u64>,
    /// Why the driver refused launches whose calls had succeeded. No buffer is known to be valid after that.
    loss: Option<Error>,
}

// SAFETY: it owns the arguments, whose closures and elements are `Send`.
unsafe impl Send for Backlog {}

impl Backlog {
    /// Whether it can hold a launch. A kernel's first goes straight to the driver, whose refusal its call then returns.
    pub fn takes(&self, launch: &Launch) -> bool {
        launch.align <= align_of::<Line>() && self.loss.is_none() && self.trusted.contains(&launch.id)
    }

    /// Notes that the driver has launched a kernel.
    pub fn trust(&mut self, kernel: u64) {
        self.trusted.insert(kernel);
    }

    pub fn is_empty(&self) -> bool {
        self.launches.is_empty()
    }

    /// Notes that a call starts with this kernel, and says whether the backlog should end before it.
    pub fn ends_before(&mut self, kernel: u64) -> bool {
        let (len, comes_round) = (self.launches.len(), self.launches.first().is_some_and(|first| first.id == kernel));
        self.turns += usize::from(comes_round);
        match self.turns {
            // It began before the loop, or there is none.
            0 => len >= AMPLE,
            turns => comes_round && turns.is_multiple_of(TURNS) && len >= AMPLE || len >= 8 * AMPLE,
        }
    }

    /// # Safety
    /// The launch's argument is valid, and it [`takes`](Self::takes) the launch.
    pub unsafe fn push(&mut self, launch: &Launch) {
        let start = self.arguments.len();
        self.arguments.resize(start + launch.bytes.div_ceil(size_of::<Line>()), Line(MaybeUninit::uninit()));
        // SAFETY: the caller's promise, and there is room now.
        unsafe { self.arguments.as_mut_ptr().add(start).cast::<u8>().copy_from(launch.argument, launch.bytes) };
        self.launches.push(*launch);
    }

    /// Hands the launches to `send`, and is empty afterwards. Once that has failed, it always does.
    pub fn drain(&mut self, send: impl FnOnce(&[Launch]) -> Result<()>) -> Result<()> {
        self.loss.clone().map_or(Ok(()), Err)?;
        let mut argument = self.arguments.as_mut_ptr();
        for launch in &mut self.launches {
            launch.argument = argument.cast_const().cast();
            argument = argument.wrapping_add(launch.bytes.div_ceil(size_of::<Line>()));
        }
        // The emulator panics on a broken kernel, which must not run again.
        let mut launches = std::mem::take(&mut self.launches);
        self.turns = 0;
        let mut arguments = std::mem::take(&mut self.arguments);
        let outcome = send(&launches);
        self.loss = outcome.clone().err();
        launches.clear();
        arguments.clear();
        (self.launches, self.arguments) = (launches, arguments);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::driver::Grid;

    #[test]
    fn lost_launches_are_never_forgotten() {
        extern "C-unwind" fn entry(_: *const u8) {}
        let grid = Grid { blocks: 1, threads: 32, shared_bytes: 0 };
        let launch = Launch { id: 7, type_name: "Fill", entry, argument: &0, bytes: 1, align: 1, grid };
        let (mut backlog, refusal) = (Backlog::default(), Err(Error::OutOfMemory { bytes: 9 }));
        assert!(!backlog.takes(&launch));
        backlog.trust(7);
        assert!(backlog.takes(&launch));
        // SAFETY: the argument is a constant.
        unsafe { backlog.push(&launch) };
        assert_eq!(backlog.drain(|_| refusal.clone()), refusal);
        assert_eq!(backlog.drain(|_| Ok(())), refusal);
        assert!(!backlog.takes(&launch));
    }
}
