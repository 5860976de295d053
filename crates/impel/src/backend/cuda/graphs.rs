//! Replays backlogs of launches as CUDA graphs, which takes the driver far less time than a launch each.
//!
//! A graph serves every backlog with the same kernels in the same order. Where a launch differs from the last replay's, as
//! when a closure captures a loop's counter, only its node is updated.

use super::{api, modules::Function, sys::*};
use crate::{Result, backend::driver::Launch};
use std::{
    collections::VecDeque,
    ffi::c_void,
    hash::{DefaultHasher, Hash, Hasher},
    ptr, slice,
};

/// Fewer launches are not worth a graph.
const LEAST_LAUNCHES: usize = 8;
/// How many graphs are kept, and how many backlogs that have none yet are remembered.
const KEPT: usize = 32;

/// The graphs of one stream. Their context is bound for every method, and when they are dropped.
#[derive(Default)]
pub struct Graphs {
    /// The latest to be used comes first.
    ready: VecDeque<Graph>,
    /// The hashes of backlogs that have come once. Making a graph pays only for one that comes again.
    seen: VecDeque<u64>,
}

// SAFETY: the driver's handles may be used from any thread, one at a time.
unsafe impl Send for Graphs {}

impl Graphs {
    /// Queues the launches as a graph if that is worth it, and says whether it did.
    ///
    /// # Safety
    /// As for `Driver::launch`, for each. `kernel` gives the loaded kernel of a launch.
    pub unsafe fn replay(
        &mut self,
        launches: &[Launch],
        kernel: impl Fn(&Launch) -> Result<Function>,
        overlaps: bool,
        stream: CUstream,
    ) -> Result<bool> {
        if launches.len() < LEAST_LAUNCHES {
            return Ok(false);
        }
        let is_alike =
            |graph: &Graph| graph.nodes.iter().map(|node| node.id).eq(launches.iter().map(|launch| launch.id));
        // SAFETY: the caller's promise.
        let graph = unsafe {
            match self.ready.iter().position(is_alike).and_then(|index| self.ready.remove(index)) {
                Some(mut graph) => graph.update(launches, kernel).map(|()| graph),
                None if self.has_seen(launches) => Graph::new(launches, kernel, overlaps),
                None => return Ok(false),
            }
        };
        // A graph takes memory, which plain launches do without.
        let Ok(graph) = graph else { return Ok(false) };
        // SAFETY: the caller's promise, since its nodes are those launches.
        unsafe { api::launch_graph(graph.executable, stream) }?;
        self.ready.push_front(graph);
        self.ready.truncate(KEPT);
        Ok(true)
    }

    fn has_seen(&mut self, launches: &[Launch]) -> bool {
        let mut hasher = DefaultHasher::new();
        launches.iter().for_each(|launch| launch.id.hash(&mut hasher));
        let is_known = self.seen.contains(&hasher.finish());
        if !is_known {
            self.seen.push_front(hasher.finish());
            self.seen.truncate(KEPT);
        }
        is_known
    }
}

struct Graph {
    /// The nodes are named by their handles in this.
    template: CUgraph,
    executable: CUgraphExec,
    nodes: Vec<Node>,
}

/// A node, with the launch that it makes now.
struct Node {
    handle: CUgraphNode,
    id: u64,
    shape: [u32; 3],
    argument: Vec<u8>,
}

impl Graph {
    /// If the kernels `overlap`, each starts before the one before it has ended, and waits for that by itself.
    ///
    /// # Safety
    /// The launches' arguments are valid.
    unsafe fn new(launches: &[Launch], kernel: impl Fn(&Launch) -> Result<Function>, overlaps: bool) -> Result<Self> {
        let mut graph = Self { template: ptr::null_mut(), executable: ptr::null_mut(), nodes: Vec::new() };
        // SAFETY: the caller's promise. Each call writes at most one handle, and copies the parameters that it is given.
        unsafe {
            api::create_graph(&mut graph.template, 0)?;
            for launch in launches {
                let (mut argument, mut handle) = (launch.argument.cast_mut().cast(), ptr::null_mut());
                let node = parameters(launch, kernel(launch)?, &mut argument);
                api::add_kernel_node(&mut handle, graph.template, ptr::null(), 0, &node)?;
                match graph.nodes.last() {
                    Some(last) if overlaps => api::add_overlapping_edge(graph.template, last.handle, handle)?,
                    Some(last) => api::add_edges(graph.template, &last.handle, &handle, 1)?,
                    None => {}
                }
                graph.nodes.push(Node {
                    handle,
                    id: launch.id,
                    shape: launch.grid.shape(),
                    argument: bytes(launch).to_vec(),
                });
            }
            api::instantiate(&mut graph.executable, graph.template, 0)?;
        }
        Ok(graph)
    }

    /// Makes the nodes those launches. Replays that are queued already stay as they were.
    ///
    /// # Safety
    /// The launches' arguments are valid, and their kernels are those of the nodes.
    unsafe fn update(&mut self, launches: &[Launch], kernel: impl Fn(&Launch) -> Result<Function>) -> Result<()> {
        for (node, launch) in self.nodes.iter_mut().zip(launches) {
            // SAFETY: the caller's promise, and the driver copies the parameters.
            unsafe {
                if node.shape != launch.grid.shape() || node.argument != bytes(launch) {
                    let mut argument = launch.argument.cast_mut().cast();
                    api::set_kernel_node(
                        self.executable,
                        node.handle,
                        &parameters(launch, kernel(launch)?, &mut argument),
                    )?;
                    node.shape = launch.grid.shape();
                    node.argument.copy_from_slice(bytes(launch));
                }
            }
        }
        Ok(())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is their last use. The driver lets replays that are queued finish, and refuses a null handle.
        unsafe {
            _ = api::destroy_executable(self.executable);
            _ = api::destroy_graph(self.template);
        }
    }
}

fn parameters(launch: &Launch, kernel: Function, argument: &mut *mut c_void) -> CUDA_KERNEL_NODE_PARAMS {
    let [blocks, threads, shared_bytes] = launch.grid.shape();
    CUDA_KERNEL_NODE_PARAMS {
        func: kernel.function,
        gridDimX: blocks,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: threads,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: shared_bytes,
        kernelParams: argument,
        extra: ptr::null_mut(),
    }
}

/// A launch's argument, with whatever its padding happens to hold.
///
/// # Safety
/// The argument is valid, in memory that may be written.
unsafe fn bytes(launch: &Launch) -> &[u8] {
    // SAFETY: for all that the compiler knows, the assembly writes every byte, so each has some fixed value afterwards.
    unsafe {
        std::arch::asm!("/* {} */", in(reg) launch.argument, options(nostack, preserves_flags));
        slice::from_raw_parts(launch.argument, launch.bytes)
    }
}
