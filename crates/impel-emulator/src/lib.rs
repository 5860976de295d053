//! Runs impel's GPU kernels on the CPU, one coroutine for each GPU thread, and checks what they do.
//!
//! A launch runs to its end before it returns, and panics with the cause on:
//!
//! - a deadlock or a livelock;
//! - threads that meet at different barriers, shuffles or votes, or that exit while others wait at one;
//! - a barrier, shuffle, vote or sleep inside a guard, or a panic outside one;
//! - an announced access that is misaligned or outside live memory;
//! - a data race in shared memory or, with [`Options::device_races`], in device memory.
//!
//! Fresh memory holds garbage, and posted words reach other blocks late and in any order. The same [`Options`] and the
//! same launches give the same run.

mod block;
mod capture;
pub mod chips;
mod device_races;
mod grid;
mod intrinsics;
mod memory;
mod options;
mod order;
mod posts;
mod shared;
mod stacks;
mod state;
mod thread;

pub use capture::Graph;
pub use options::{Options, Schedule, Sum};

use fastrand::Rng;
use impel::{
    __private::{Driver, Launch, Limits, Loaded},
    Error, Result,
};
use memory::{Bytes, Memory, Space};
use std::{
    collections::BTreeSet,
    ptr::{self, NonNull},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The threads in a warp.
const LANES: usize = 32;

/// An emulated GPU with one queue of work.
pub struct Emulator {
    options: Options,
    queue: Mutex<Queue>,
}

/// What outlasts a launch. Its lock puts the work of all host threads in one order.
struct Queue {
    memory: Memory,
    rng: Rng,
    records: Records,
    /// The graph that work goes into, instead of running.
    capture: Option<Graph>,
}

/// What launches have seen so far.
#[derive(Default)]
struct Records {
    /// The file and line of each barrier and fence that was reached.
    sites: BTreeSet<(&'static str, u32)>,
    /// The distinct messages of the panics that guards caught. Site 1 comes first.
    panics: Vec<String>,
    /// The ids of the kernels that spread their items.
    spreading: BTreeSet<u64>,
}

impl Emulator {
    /// Makes a GPU with no memory allocated.
    pub fn new(options: Options) -> Self {
        assert!(options.resident_blocks > 0, "`resident_blocks` must be at least 1");
        intrinsics::install();
        let (memory, rng) = (Memory::new(options.memory_limit), Rng::with_seed(options.seed));
        Self { options, queue: Mutex::new(Queue { memory, rng, records: Records::default(), capture: None }) }
    }

    /// The file and line of each barrier and fence reached so far, sorted. Each is a value for [`Options::skip_site`].
    pub fn sites(&self) -> Vec<(String, u32)> {
        self.queue().records.sites.iter().map(|&(file, line)| (file.to_owned(), line)).collect()
    }

    /// The bytes of device memory that are allocated now.
    pub fn allocated_bytes(&self) -> usize {
        self.queue().memory.used(Space::Device)
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        // A failed check leaves the queue whole, and buffers are still freed while its panic unwinds.
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The queue, for what would spoil a capture.
    fn idle_queue(&self, action: &str) -> MutexGuard<'_, Queue> {
        let queue = self.queue();
        assert!(queue.capture.is_none(), "{action} during a capture");
        queue
    }

    /// Does some work now, or records it in the graph that is being captured.
    fn enqueue(&self, work: impl Fn(&Options, &mut Queue) + 'static) -> Result<()> {
        let queue = &mut *self.queue();
        match &mut queue.capture {
            Some(graph) => graph.record(work),
            None => work(&self.options, queue),
        }
        Ok(())
    }

    fn allocate_in(&self, space: Space, bytes: usize) -> Result<NonNull<u8>> {
        let queue = &mut *self.queue();
        queue.memory.allocate(space, bytes, &mut queue.rng)
    }
}

// SAFETY: each method finishes its work under the queue's lock, so all work is in order and none is ever pending.
unsafe impl Driver for Emulator {
    fn name(&self) -> String {
        "emulator".to_owned()
    }

    fn limits(&self) -> Limits {
        self.options.limits
    }

    fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        self.allocate_in(Space::Device, bytes)
    }

    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize) {
        self.idle_queue("a free").memory.free(Space::Device, memory, bytes);
    }

    fn allocate_host(&self, bytes: usize) -> Result<NonNull<u8>> {
        self.allocate_in(Space::Host, bytes)
    }

    unsafe fn free_host(&self, memory: NonNull<u8>, bytes: usize) {
        self.idle_queue("a free").memory.free(Space::Host, memory, bytes);
    }

    unsafe fn upload(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        let queue = self.idle_queue("an upload");
        queue.memory.assert_device("an upload", to, bytes);
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
        Ok(())
    }

    unsafe fn download(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        let queue = self.idle_queue("a download");
        queue.memory.assert_device("a download", from, bytes);
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
        Ok(())
    }

    unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        self.enqueue(move |_, queue| {
            queue.memory.assert_device("the source of a copy", from, bytes);
            queue.memory.assert_device("the target of a copy", to, bytes);
            assert!(to.addr().abs_diff(from.addr()) >= bytes, "the source and the target of a copy overlap");
            // SAFETY: both ranges are live and apart.
            unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
        })
    }

    unsafe fn fill(&self, to: *mut u32, word: u32, len: usize) -> Result<()> {
        self.enqueue(move |_, queue| {
            queue.memory.assert_device("a fill", to.cast(), len * size_of::<u32>());
            // SAFETY: the range is live.
            (0..len).for_each(|i| unsafe { to.add(i).write(word) });
        })
    }

    fn is_pinned(&self, host: *const u8) -> bool {
        self.queue().memory.find(host.addr(), 1).is_ok()
    }

    fn reaches(&self, _: &dyn Driver) -> bool {
        false
    }

    fn side_queue(self: Arc<Self>) -> Result<Arc<dyn Driver>> {
        Ok(self)
    }

    fn capture_id(&self) -> Result<Option<u64>> {
        Ok(self.queue().capture.as_ref().map(Graph::id))
    }

    fn give_to_graph(&self, token: Arc<()>) -> Result<()> {
        self.queue().capture.as_mut().expect("a graph is being captured").keep(token);
        Ok(())
    }

    fn spreads(&self, id: u64) -> bool {
        self.queue().records.spreading.contains(&id)
    }

    fn load(&self, _: &Launch) -> Result<Loaded> {
        // Only the PTX build knows whether a kernel's path to a fault survives optimisation.
        Ok(Loaded { can_fail: true })
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        let argument = Bytes::new(launch.bytes, &mut Rng::with_seed(0)).ok_or(Error::__out_of_memory(launch.bytes))?;
        // SAFETY: the caller's promise, and the copy is aligned for any element.
        unsafe { argument.start().copy_from(launch.argument, launch.bytes) };
        let launch = *launch;
        self.enqueue(move |options, queue| {
            // SAFETY: the caller's promise.
            if let Err(fault) = unsafe { grid::run(&Launch { argument: argument.start(), ..launch }, options, queue) } {
                let Options { seed, schedule, .. } = options;
                panic!("{fault}\n  with seed {seed}, {schedule:?}, {:?}\n  in {}", launch.grid, launch.type_name);
            }
        })
    }

    fn describe_panic(&self, _id: u64, site: u32) -> String {
        let message = (site as usize).checked_sub(1).and_then(|index| self.queue().records.panics.get(index).cloned());
        message.unwrap_or_else(|| panic!("a kernel reported panic site {site}, which no guard returned"))
    }

    fn synchronize(&self) -> Result<()> {
        drop(self.idle_queue("a wait"));
        Ok(())
    }
}
