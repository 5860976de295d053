//! Work that is recorded once and replayed, as in a CUDA graph.

use crate::{Emulator, Options, Queue};
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

type Work = Box<dyn Fn(&Options, &mut Queue)>;

/// What was queued during a capture.
pub struct Graph {
    id: u64,
    work: Vec<Work>,
    tokens: Vec<Arc<()>>,
}

// SAFETY: its work holds only addresses and kernels' arguments, which any thread may use.
unsafe impl Send for Graph {}

impl Graph {
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn record(&mut self, work: impl Fn(&Options, &mut Queue) + 'static) {
        self.work.push(Box::new(work));
    }

    pub(crate) fn keep(&mut self, token: Arc<()>) {
        self.tokens.push(token);
    }
}

impl Emulator {
    /// Records the work that `calls` queues. It panics if they wait, copy from or to the host, or free memory.
    pub fn capture(&self, calls: impl FnOnce()) -> Graph {
        static IDS: AtomicU64 = AtomicU64::new(0);
        self.idle_queue("a capture").capture =
            Some(Graph { id: IDS.fetch_add(1, Relaxed), work: Vec::new(), tokens: Vec::new() });
        calls();
        self.queue().capture.take().expect("only this ends a capture")
    }

    /// Runs the work again. It panics if that touches memory which is gone.
    pub fn replay(&self, graph: &Graph) {
        let queue = &mut *self.idle_queue("a replay");
        graph.work.iter().for_each(|work| work(&self.options, queue));
    }
}
