//! The context of one call: it binds buffers, queues kernels, and yields results that are pending.
//!
//! Nothing reaches the device while a pipeline is bound. The host waits only in the methods of `wait.rs`.

mod batch;
mod order;
mod promise;
mod queue;
mod wait;

pub use promise::{Promise, Verdict};
pub use wait::{EXPANDED, Inbox, Pending};

use crate::{
    Device, Error, Result,
    backend::{Backend, Block, Capture, Workspace, bytes_of},
};
use batch::Batch;
use impel_kernels::source::Slice;
use std::mem::{self, MaybeUninit};

/// What one method of the public API needs while it runs. Calls on other threads have their own.
///
/// No other crate can name or make this type, which seals each public trait with a method that takes it.
pub struct Call {
    /// It is there from the first buffer on.
    joined: Option<Joined>,
    /// The passes that stages need before the main one.
    first_passes: Vec<FirstPass<'static>>,
    expanding: Option<Expanding>,
    /// Whether the host is about to learn the total of `expand`, and then what that total waits for.
    wants_expanded: bool,
    expanded: Option<Pending<usize>>,
    /// The longest row that the main pass holds whole, once its first passes run.
    pub(crate) held_row: usize,
}

type FirstPass<'a> = Box<dyn FnOnce(&mut Call) -> Result<()> + 'a>;

/// The first pass of `expand`.
struct Expanding {
    /// Its place among the first passes.
    index: usize,
    /// Where it leaves the ends of the rows.
    ends: Slice<usize>,
    /// The bytes of the feed that yields those rows, if the `expand` can be loosened.
    input: Vec<MaybeUninit<u8>>,
}

struct Joined {
    device: Device,
    scope: Scope,
    /// The memory that goes back when the call ends.
    scratch: Vec<Block>,
    /// How many of the mailbox's slots are taken.
    slots: usize,
    has_launched: bool,
    /// The number of the last step before the call's own.
    earlier_steps: u64,
    was_skipped: bool,
}

/// Whose workspace a call uses, and so who learns of its faults.
enum Scope {
    /// The call itself, before it returns.
    Own(Workspace),
    /// A later wait, or the end of the batch.
    Batch(Batch),
    /// A wait after the graph has been replayed.
    Capture(Capture),
}

impl Scope {
    fn workspace(&mut self) -> &mut Workspace {
        match self {
            Self::Own(workspace) | Self::Batch(Batch { workspace, .. }) | Self::Capture(Capture { workspace, .. }) => {
                workspace
            }
        }
    }
}

impl Call {
    /// Runs `queue`, and then waits if that is the only way to report its fault.
    pub(crate) fn run<R>(queue: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let mut call = Self::new();
        let result = queue(&mut call);
        call.end(result)
    }

    // Inlined, this and `end` would be compiled again for each pipeline.
    #[inline(never)]
    fn new() -> Self {
        Self {
            joined: None,
            first_passes: Vec::new(),
            expanding: None,
            wants_expanded: false,
            expanded: None,
            held_row: 0,
        }
    }

    #[inline(never)]
    fn end<R>(&mut self, result: Result<R>) -> Result<R> {
        self.conclude().and(result)
    }

    /// The same for a call that starts with a device.
    pub(crate) fn on<R>(device: &Device, queue: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        Self::run(|call| call.join(device).and_then(|()| queue(call)))
    }

    /// Notes that the call uses a device, which must be the only one.
    pub(crate) fn join(&mut self, device: &Device) -> Result<()> {
        match &self.joined {
            Some(joined) if joined.device == *device => Ok(()),
            Some(joined) => Err(Error::DeviceMismatch { first: joined.device.name(), second: device.name() }),
            None => self.start(device),
        }
    }

    fn start(&mut self, device: &Device) -> Result<()> {
        let backend = device.backend();
        let mut scope = if let Some(driver) = backend.driver()
            && let Some(id) = driver.capture_id()?
        {
            Scope::Capture(backend.take_capture(driver, id)?)
        } else {
            Batch::take(device).map_or_else(|| Scope::Own(backend.take_workspace()), Scope::Batch)
        };
        let (device, earlier_steps) = (device.clone(), scope.workspace().step());
        let (scratch, has_launched, was_skipped) = (Vec::new(), false, false);
        self.joined = Some(Joined { device, scope, scratch, slots: 0, has_launched, earlier_steps, was_skipped });
        self.known_fault()
    }

    /// Notes that the call uses a buffer, which a batch may only have promised.
    pub(crate) fn borrow(&mut self, device: &Device, promise: Option<&Promise>) -> Result<()> {
        self.join(device)?;
        promise.map_or(Ok(()), |promise| self.rely_on(promise))
    }

    /// Room for `len` items until the call ends, not initialised.
    pub(crate) fn scratch<T>(&mut self, len: usize) -> Result<Slice<T>> {
        let (bytes, Joined { device, scope, scratch, .. }) = (bytes_of::<T>(len)?, self.joined());
        let block = match scope {
            Scope::Capture(capture) if bytes > 0 => Capture::allocate(&mut capture.spare, device.backend(), bytes)?,
            _ => device.backend().allocate::<u8>(bytes)?,
        };
        let start = block.start.as_ptr().cast();
        if block.bytes > 0 {
            scratch.push(block);
        }
        // SAFETY: the block is the call's own until its launches are queued, and later users of it are queued behind them.
        Ok(unsafe { Slice::new(start, len) })
    }

    /// The same, filled with zeros.
    pub(crate) fn zeroed(&mut self, len: usize) -> Result<Slice<u32>> {
        let words = self.scratch(len)?;
        // SAFETY: they are this call's.
        unsafe { self.backend().fill(words.start(), 0, len) }.map(|()| words)
    }

    fn joined(&mut self) -> &mut Joined {
        self.joined.as_mut().expect("every pipeline starts at a device")
    }

    fn workspace(&mut self) -> &mut Workspace {
        self.joined().scope.workspace()
    }

    pub(crate) fn device(&self) -> &Device {
        &self.joined.as_ref().expect("every pipeline starts at a device").device
    }

    pub(crate) fn backend(&self) -> &Backend {
        self.device().backend()
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // Its fault must not be left to the next call.
            _ = self.conclude();
        }
        let Some(Joined { device, scope, mut scratch, .. }) = self.joined.take() else { return };
        match scope {
            Scope::Own(workspace) => device.backend().keep_workspace(workspace),
            Scope::Batch(batch) => batch.put_back(&device),
            Scope::Capture(mut capture) => {
                capture.spare.append(&mut scratch);
                device.backend().keep_capture(capture);
            }
        }
        mem::take(&mut scratch).into_iter().for_each(|block| device.backend().release(block));
    }
}
