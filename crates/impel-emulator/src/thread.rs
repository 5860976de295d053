//! One GPU thread: a coroutine that runs until it has to wait for others.

use crate::{
    stacks::Stack,
    state::{self, Id},
};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use impel::__private::Launch;
use impel_kernels::simt::{NO_POSITION, Word, intrinsics::Site};
use std::{
    any::Any,
    cell::Cell,
    fmt,
    panic::{self, AssertUnwindSafe},
    ptr,
};

/// More than one, so that a thread can catch one word ahead of another before both have arrived.
const PEEKS_IN_A_ROW: u32 = 4;

/// Something that a warp or a block does together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    SyncBlock(Site),
    SyncWarp(Site),
    Shuffle,
    ShuffleUp,
    ShuffleDown,
    Ballot,
    Any,
}

/// Where a thread stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ready,
    /// `depth` is the size of its call stack, which tells apart calls that come through different functions.
    Waiting {
        at: Collective,
        depth: u32,
    },
    Exited,
    /// It left a fault in the launch's state, and must not run again.
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready => f.write_str("is running"),
            Self::Exited => f.write_str("has exited"),
            Self::Failed => f.write_str("has failed"),
            Self::Waiting { at, .. } => match at {
                Collective::SyncBlock(site) => write!(f, "waits at sync_block ({site})"),
                Collective::SyncWarp(site) => write!(f, "waits at sync_warp ({site})"),
                Collective::Shuffle => f.write_str("waits at shuffle"),
                Collective::ShuffleUp => f.write_str("waits at shuffle_up"),
                Collective::ShuffleDown => f.write_str("waits at shuffle_down"),
                Collective::Ballot => f.write_str("waits at ballot"),
                Collective::Any => f.write_str("waits at any"),
            },
        }
    }
}

/// What a thread brings to a collective.
#[derive(Clone, Copy)]
pub struct Offer {
    pub word: Word,
    /// The lane whose word it wants, or its vote.
    pub choice: u32,
}

impl Offer {
    pub const NONE: Self = Self { word: Word::uninit(), choice: 0 };
}

/// A thread as the scheduler sees it.
pub struct Thread {
    coroutine: Coroutine<Word, (Status, Offer), (), Stack>,
    pub status: Status,
    pub offer: Offer,
    /// The result of the collective that it last waited at.
    pub reply: Word,
}

impl Thread {
    /// # Safety
    /// The launch's argument outlives the thread, and the contract of `Driver::launch` holds.
    pub unsafe fn new(launch: &Launch, id: Id, stack: Stack) -> Self {
        let Launch { entry, argument, .. } = *launch;
        let coroutine = Coroutine::with_stack(stack, move |yielder, _| {
            let running = Running {
                id,
                yielder,
                guards: Cell::new(0),
                peeks: Cell::new(0),
                position: Cell::new(NO_POSITION),
                lent: Cell::new(None),
            };
            CURRENT.set(ptr::from_ref(&running).cast());
            // SAFETY: the caller's promise.
            if let Err(payload) = panic::catch_unwind(|| unsafe { entry(argument) }) {
                running.fail(format!("panic outside a guard: {}", panic_message(payload)));
            }
            CURRENT.set(ptr::null());
        });
        Self { coroutine, status: Status::Ready, offer: Offer::NONE, reply: Word::uninit() }
    }

    pub fn resume(&mut self) {
        (self.status, self.offer) = match self.coroutine.resume(self.reply) {
            CoroutineResult::Yield(stop) => stop,
            CoroutineResult::Return(()) => (Status::Exited, Offer::NONE),
        };
    }

    /// Ends the thread wherever it stands.
    pub fn into_stack(mut self) -> Stack {
        // SAFETY: nothing points into the stack of a thread that is not running, and kernels own nothing that must be
        // dropped. Unwinding instead would be caught by guards.
        unsafe { self.coroutine.force_reset() };
        self.coroutine.into_stack()
    }
}

thread_local! {
    static CURRENT: Cell<*const Running<'static>> = const { Cell::new(ptr::null()) };
}

/// A thread as its intrinsics see it. It lives at the top of the thread's own stack.
pub struct Running<'a> {
    pub id: Id,
    yielder: &'a Yielder<Word, (Status, Offer)>,
    guards: Cell<u32>,
    /// How often it has peeked since it last let others run.
    peeks: Cell<u32>,
    /// The position of the item that user code has.
    pub position: Cell<usize>,
    /// The control and the report of the launch, through which user code prints.
    pub lent: Cell<Option<[*mut u8; 2]>>,
}

impl Running<'_> {
    /// Whether the caller is a GPU thread.
    pub fn is_any() -> bool {
        !CURRENT.get().is_null()
    }

    /// Calls `f` with the GPU thread that is running.
    #[inline(always)]
    pub fn with<R>(f: impl FnOnce(&Running<'_>) -> R) -> R {
        // SAFETY: the pointer is null except while its thread runs, and this call is part of that thread.
        f(unsafe { CURRENT.get().as_ref() }.expect("GPU code ran outside a launch"))
    }

    #[inline(always)]
    fn suspend(&self, status: Status, offer: Offer) -> Word {
        let this = CURRENT.replace(ptr::null());
        let reply = self.yielder.suspend((status, offer));
        CURRENT.set(this);
        self.peeks.set(0);
        reply
    }

    /// Waits for the other threads to reach the collective, and returns its result.
    #[inline(always)]
    pub fn meet(&self, at: Collective, offer: Offer) -> Word {
        let local = 0u8;
        // An optimiser may inline one copy of a call and not another, so the depth counts in debug builds only.
        let depth = if cfg!(debug_assertions) { ptr::from_ref(self).addr() - (&raw const local).addr() } else { 0 };
        let status = Status::Waiting { at, depth: depth as u32 };
        if self.guards.get() > 0 {
            self.fail(format!("collective inside a guard: it {status}"));
        }
        self.suspend(status, offer)
    }

    pub fn sleep(&self) {
        if self.guards.get() > 0 {
            self.fail("sleep inside a guard".to_owned());
        }
        self.suspend(Status::Ready, Offer::NONE);
    }

    /// Lets others run after a few peeks, so that a loop of nothing else cannot spin for ever.
    pub fn before_peek(&self) {
        if self.peeks.get() == PEEKS_IN_A_ROW {
            self.suspend(Status::Ready, Offer::NONE);
        }
        self.peeks.set(self.peeks.get() + 1);
    }

    /// Runs user code, and returns the message of its panic.
    pub fn guard(&self, body: impl FnOnce()) -> Result<(), String> {
        self.guards.set(self.guards.get() + 1);
        let outcome = panic::catch_unwind(AssertUnwindSafe(body));
        self.guards.set(self.guards.get() - 1);
        outcome.map_err(panic_message)
    }

    /// Ends the launch. It does not panic, since a guard would catch that.
    #[cold]
    pub fn fail(&self, fault: String) -> ! {
        let Id { thread, block, .. } = self.id;
        state::with(move |state| state.fault = Some(format!("{fault} (thread {thread} of block {block})")));
        self.suspend(Status::Failed, Offer::NONE);
        unreachable!("a failed thread was resumed")
    }
}

fn panic_message(payload: Box<dyn Any + Send>) -> String {
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap_or(&"a panic that is not a string").to_string(),
    }
}
