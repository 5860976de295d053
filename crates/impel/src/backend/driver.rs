//! What impel asks of a GPU. The CUDA driver and the emulator both provide it.

use crate::Result;
pub use impel_kernels::tuning::Limits;
use std::{any::Any, ptr::NonNull, sync::Arc};

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// At least 1, and under 2^31.
    pub blocks: usize,
    /// The threads of each block: a whole number of warps.
    pub threads: usize,
    /// The shared memory of each block, at most [`Limits::block_shared_bytes`].
    pub shared_bytes: usize,
}

impl Grid {
    /// The three numbers as CUDA takes them. It refuses the largest, whereas a truncated one could pass.
    pub fn shape(self) -> [u32; 3] {
        [self.blocks, self.threads, self.shared_bytes].map(|number| number.try_into().unwrap_or(u32::MAX))
    }
}

/// A kernel with its argument.
#[derive(Clone, Copy)]
pub struct Launch {
    /// The `kernel_id` of its type.
    pub id: u64,
    /// The name of its type.
    pub type_name: &'static str,
    /// Its `entry`, compiled for the host.
    pub entry: unsafe extern "C-unwind" fn(*const u8),
    /// The kernel value.
    pub argument: *const u8,
    /// Its size.
    pub bytes: usize,
    /// Its alignment.
    pub align: usize,
    /// The shape to run it in.
    pub grid: Grid,
}

/// What is known about a kernel once it is loaded.
#[derive(Clone, Copy, Debug)]
pub struct Loaded {
    /// Whether it can report a fault, so that the host must wait for it.
    pub can_fail: bool,
}

/// One in-order queue of work on one GPU. Any thread may call any method.
///
/// # Safety
/// Each method must do what it says: impel's safety rests on the memory and on the order of the work.
pub unsafe trait Driver: Any + Send + Sync {
    /// The product name of the GPU.
    fn name(&self) -> String;
    /// What the GPU has room for.
    fn limits(&self) -> Limits;

    /// Device memory, not initialised and aligned to 256. `bytes` is not 0.
    fn allocate(&self, bytes: usize) -> Result<NonNull<u8>>;
    /// Gives memory back once the queued work is done.
    ///
    /// # Safety
    /// It came from `allocate` with this size, and nothing queued later uses it.
    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize);
    /// Page-locked host memory, aligned to 256, which kernels can write at the same address. `bytes` is not 0.
    fn allocate_host(&self, bytes: usize) -> Result<NonNull<u8>>;
    /// Gives host memory back once the queued work is done.
    ///
    /// # Safety
    /// It came from `allocate_host` with this size, and nothing uses it later.
    unsafe fn free_host(&self, memory: NonNull<u8>, bytes: usize);

    /// Queues a copy to the device, and returns once `from` may change.
    ///
    /// # Safety
    /// `to` is device memory and `from` host memory, each valid for `bytes`.
    unsafe fn upload(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()>;
    /// Copies to the host after the queued work, and waits for it.
    ///
    /// # Safety
    /// `to` is host memory and `from` device memory, each valid for `bytes`.
    unsafe fn download(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()>;
    /// Queues a copy within the device.
    ///
    /// # Safety
    /// Both are device memory, valid for `bytes`, and do not overlap.
    unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()>;
    /// Queues a fill.
    ///
    /// # Safety
    /// `to` is device memory, valid for `len` words.
    unsafe fn fill(&self, to: *mut u32, word: u32, len: usize) -> Result<()>;
    /// Whether the GPU can reach this host memory without a staging copy.
    fn is_pinned(&self, host: *const u8) -> bool;
    /// Whether [`copy`](Self::copy) also takes its source from that one's memory.
    fn reaches(&self, other: &dyn Driver) -> bool;
    /// Another queue with the same memory, whose work is not ordered with this one's.
    fn side_queue(self: Arc<Self>) -> Result<Arc<dyn Driver>>;

    /// Which graph the queue is being captured in, if any. Work is then recorded there, and nothing may wait for it.
    fn capture_id(&self) -> Result<Option<u64>>;
    /// Has that graph keep `token` until it is gone, with all its copies and replays.
    fn give_to_graph(&self, token: Arc<()>) -> Result<()>;

    /// Whether the kernel with this id gives each lane one costly item at a time. Only its speed depends on the answer.
    fn spreads(&self, id: u64) -> bool;
    /// Gets a launch's kernel ready to run.
    fn load(&self, launch: &Launch) -> Result<Loaded>;
    /// Gets every kernel of the program ready.
    fn load_all(&self) -> Result<()> {
        Ok(())
    }
    /// Queues a kernel. Its argument is copied before the call returns.
    ///
    /// # Safety
    /// The contract of `Kernel::run` holds when the kernel's turn comes.
    unsafe fn launch(&self, launch: &Launch) -> Result<()>;
    /// Queues them in order.
    ///
    /// # Safety
    /// As for `launch`, and the arguments lie in memory that may be written.
    unsafe fn launch_all(&self, launches: &[Launch]) -> Result<()> {
        // SAFETY: the caller's promise.
        launches.iter().try_for_each(|launch| unsafe { self.launch(launch) })
    }
    /// Says where the panic that kernel `id` reported as `site` is.
    fn describe_panic(&self, id: u64, site: u32) -> String;
    /// Waits until all queued work is done.
    fn synchronize(&self) -> Result<()>;
}
