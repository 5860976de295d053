//! What the calls that other code has captured in a graph need, for as long as that graph lives.
//!
//! Their workspace is cleared by the graph itself, so every replay may use the same epochs. Like a batch, a replay does
//! nothing more after a fault, which the next wait for the device reports.

use super::{Backend, Block, Workspace, driver::Driver, lock};
use crate::Result;
use std::sync::{
    Arc,
    atomic::Ordering::{Acquire, Release},
};

/// The memory of one graph.
pub struct Capture {
    id: u64,
    /// The graph holds the other reference.
    token: Arc<()>,
    pub workspace: Workspace,
    /// What its earlier calls used, which later ones may use again.
    pub spare: Vec<Block>,
}

impl Capture {
    /// Device memory that nothing outside the graph uses, since that may be replayed on any stream.
    pub fn allocate(spare: &mut Vec<Block>, backend: &Backend, bytes: usize) -> Result<Block> {
        let take = |spare: &mut Vec<Block>| {
            let fits = spare.iter().enumerate().filter(|(_, block)| block.bytes >= bytes);
            let (index, _) = fits.min_by_key(|(_, block)| block.bytes)?;
            Some(spare.swap_remove(index))
        };
        // Only a wait frees what a graph has left, and a program may never wait.
        let inherit = || {
            lock(&backend.captures).iter_mut().filter(|other| other.is_dead()).find_map(|dead| take(&mut dead.spare))
        };
        take(spare).or_else(inherit).map_or_else(|| backend.allocate_new(bytes), Ok)
    }

    fn is_dead(&self) -> bool {
        Arc::strong_count(&self.token) == 1
    }
}

impl Backend {
    /// Whether the queue is being captured. A driver that cannot say is about to fail in any case.
    pub fn is_capturing(&self) -> bool {
        self.driver().is_some_and(|driver| driver.capture_id().is_ok_and(|id| id.is_some()))
    }

    /// The memory of the graph that the queue is being captured in. It must come back through
    /// [`keep_capture`](Self::keep_capture).
    pub fn take_capture(&self, driver: &dyn Driver, id: u64) -> Result<Capture> {
        let mut captures = lock(&self.captures);
        if let Some(index) = captures.iter().position(|capture| capture.id == id) {
            return Ok(captures.swap_remove(index));
        }
        let token = Arc::new(());
        driver.give_to_graph(token.clone())?;
        Ok(Capture { id, token, workspace: Workspace::default(), spare: Vec::new() })
    }

    pub fn keep_capture(&self, capture: Capture) {
        let mut captures = lock(&self.captures);
        captures.push(capture);
        self.has_captures.store(true, Release);
    }

    /// Reports a fault that a replay has met, after a wait. Then it frees what the graphs that are gone had.
    pub fn check_captures(&self) -> Result<()> {
        if !self.has_captures.load(Acquire) {
            return Ok(());
        }
        if lock(&self.captures).iter().filter(|capture| capture.workspace.take_sign_of_lines()).count() > 0 {
            // A replay on another stream could be writing them while the host reads.
            _ = std::panic::catch_unwind(|| eprintln!("impel::println! dropped the lines of a captured graph"));
        }
        let has_failed = |capture: &Capture| capture.workspace.failed_step().is_some();
        if lock(&self.captures).iter().any(has_failed) {
            self.synchronize("the fault of a graph")?;
            if let Some(capture) = lock(&self.captures).iter_mut().find(|capture| has_failed(capture)) {
                return Err(capture.workspace.take_fault(self));
            }
        }
        self.free_captures(|capture| !has_failed(capture));
        Ok(())
    }

    /// Frees the memory of each graph that is gone, if it is `chosen`. Returns whether none is left.
    pub(super) fn free_captures(&self, chosen: impl Fn(&Capture) -> bool) -> bool {
        let mut captures = lock(&self.captures);
        let dead: Vec<_> = captures.extract_if(.., |capture| capture.is_dead() && chosen(capture)).collect();
        let none_left = captures.is_empty();
        self.has_captures.store(!none_left, Release);
        drop(captures);
        for capture in dead {
            capture.workspace.dismantle(self).into_iter().chain(capture.spare).for_each(|block| self.release(block));
        }
        none_left
    }
}
