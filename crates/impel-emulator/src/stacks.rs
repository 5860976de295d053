//! The stacks of emulated threads, from one pool for the whole process.

use corosensei::stack::{DefaultStack, StackPointer};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Unoptimised code copies a tile of large items many times. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 4 << 20;

/// A stack and its guard page are two mappings, and Linux gives a process 65530 by default.
pub const MAX_STACKS: usize = 24 << 10;

pub struct Stack {
    memory: DefaultStack,
    /// Keeps the tops of neighbouring stacks out of each other's cache sets.
    skew: usize,
}

// SAFETY: it is a `DefaultStack`, guard page and all, less an aligned sliver at the top.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.memory.base().get() - self.skew).expect("a stack is larger than its skew")
    }

    fn limit(&self) -> StackPointer {
        self.memory.limit()
    }
}

struct Pool {
    idle: Vec<Stack>,
    leased: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), leased: 0 });
static RETURNED: Condvar = Condvar::new();

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The right to use a number of stacks at once.
pub struct Lease {
    idle: Vec<Stack>,
    count: usize,
    made: usize,
}

impl Lease {
    /// Waits until other launches leave room for `count` stacks, which is at most [`MAX_STACKS`].
    pub fn new(count: usize) -> Self {
        let full = |pool: &mut Pool| pool.leased + count > MAX_STACKS;
        let mut pool = RETURNED.wait_while(pool(), full).unwrap_or_else(PoisonError::into_inner);
        pool.leased += count;
        let keep = pool.idle.len().saturating_sub(count);
        Self { idle: pool.idle.split_off(keep), count, made: 0 }
    }

    /// The stack that was used last, since it may still be in the cache.
    pub fn take(&mut self) -> Stack {
        self.idle.pop().unwrap_or_else(|| {
            self.made += 1;
            let memory = DefaultStack::new(STACK_BYTES).expect("the host has no room for another stack");
            // Whole multiples of the greatest alignment of an item, so that a call is equally deep on every stack.
            Stack { memory, skew: self.made % 32 * 128 }
        })
    }

    pub fn put(&mut self, stack: Stack) {
        self.idle.push(stack);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pool = pool();
        pool.idle.append(&mut self.idle);
        pool.leased -= self.count;
        RETURNED.notify_all();
    }
}
