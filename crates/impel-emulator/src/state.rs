//! What the threads of a launch share: memory, and the order of their accesses to it.

use crate::{
    LANES, Options, Records,
    device_races::{DeviceRaces, Knowledge, Releases},
    memory::{Memory, Space},
    order::{Clock, access_name},
    posts::{Cell, Post, Posts},
    shared::Shared,
};
use fastrand::Rng;
use impel::__private::Grid;
use impel_kernels::simt::intrinsics::Site;
use std::{cell::RefCell, mem, ptr};

/// Which thread of which launch this is.
#[derive(Clone, Copy)]
pub struct Id {
    pub thread: usize,
    pub block: usize,
    /// Which of the places for resident blocks its block has.
    pub slot: usize,
    pub grid: Grid,
    pub shared: *mut u8,
}

/// The memory and the time of a resident block.
struct Slot {
    shared: Shared,
    clock: Clock,
    /// One for each thread.
    knowledge: Vec<Knowledge>,
}

/// What threads have done since the scheduler last asked.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    pub peeked: bool,
    pub slept: bool,
    /// Whether one did something that waiting does not involve.
    pub worked: bool,
}

pub struct State {
    pub memory: Memory,
    pub records: Records,
    pub activity: Activity,
    pub fault: Option<String>,
    pub closure_cost: u32,
    pub sum: impel_kernels::simt::Sum,
    /// Whether the kernel has said that it spreads its items.
    pub spreads: bool,
    slots: Vec<Slot>,
    posts: Posts,
    races: Option<DeviceRaces>,
    skip_site: Option<(String, u32)>,
    /// The site that was reached last and whether it counts, since a whole warp asks in a row.
    last_site: Option<(Site, bool)>,
    rng: Rng,
    turn: u64,
}

thread_local! {
    static STATE: RefCell<Option<State>> = const { RefCell::new(None) };
}

/// Calls `f`, which must not switch threads, with the launch that this host thread is running.
#[inline]
pub fn with<R>(f: impl FnOnce(&mut State) -> R) -> R {
    STATE.with_borrow_mut(|state| f(state.as_mut().expect("GPU code ran outside a launch")))
}

/// Runs `f` with `state` as that of this host thread.
pub fn scope<R>(state: State, f: impl FnOnce() -> R) -> (State, R) {
    STATE.set(Some(state));
    let result = f();
    (STATE.take().expect("a kernel launched a kernel"), result)
}

impl State {
    pub fn new(memory: Memory, records: Records, options: &Options, rng: Rng) -> Self {
        Self {
            memory,
            records,
            activity: Activity::default(),
            fault: None,
            closure_cost: options.closure_cost,
            sum: options.sum,
            spreads: false,
            slots: Vec::new(),
            posts: Posts::default(),
            races: options.device_races.then(DeviceRaces::default),
            skip_site: options.skip_site.clone(),
            last_site: None,
            rng,
            turn: 0,
        }
    }

    /// Readies a used slot, or the first unused one, for a new block. Returns its shared memory.
    pub fn start_block(&mut self, slot: usize, grid: Grid) -> *mut u8 {
        let clock = Clock::new(grid.threads / LANES);
        let knowledge = vec![Knowledge::default(); grid.threads];
        if let Some(slot) = self.slots.get_mut(slot) {
            slot.shared.reset(&mut self.rng);
            (slot.clock, slot.knowledge) = (clock, knowledge);
        } else {
            self.slots.push(Slot { shared: Shared::new(grid.shared_bytes, &mut self.rng), clock, knowledge });
        }
        self.slots[slot].shared.start()
    }

    pub fn end_turn(&mut self) {
        self.turn += 1;
        self.posts.deliver(&mut self.races, |post| post.due < self.turn);
    }

    pub fn end_launch(&mut self) {
        self.posts.deliver(&mut self.races, |_| true);
    }

    /// Records a barrier or a fence, and says whether it is to have its effect.
    pub fn reach(&mut self, site: Site) -> bool {
        if let Some((last, counts)) = self.last_site
            && ptr::eq(last, site)
        {
            return counts;
        }
        self.records.sites.insert((site.file(), site.line()));
        let skipped = self.skip_site.as_ref().is_some_and(|(file, line)| *line == site.line() && file == site.file());
        self.last_site = Some((site, !skipped));
        !skipped
    }

    /// The site number that stands for a panic's message.
    pub fn panic_site(&mut self, message: String) -> u32 {
        let panics = &mut self.records.panics;
        let index = panics.iter().rposition(|known| *known == message).unwrap_or_else(|| {
            panics.push(message);
            panics.len() - 1
        });
        index as u32 + 1
    }

    pub fn sync_warp(&mut self, slot: usize, warp: usize) {
        let slot = &mut self.slots[slot];
        slot.clock.sync_warp(warp);
        if self.races.is_some() {
            Knowledge::share(&mut slot.knowledge[warp * LANES..][..LANES]);
        }
    }

    pub fn sync_block(&mut self, slot: usize) {
        let slot = &mut self.slots[slot];
        slot.clock.sync_block();
        if self.races.is_some() {
            Knowledge::share(&mut slot.knowledge);
        }
    }

    pub fn fence(&mut self, id: &Id) {
        self.posts.deliver(&mut self.races, |post| post.block == id.block);
        let slot = &mut self.slots[id.slot];
        slot.knowledge[id.thread].fence(slot.clock.view(id.thread));
        slot.clock.tick();
    }

    /// Checks a plain access of shared, device or page-locked memory.
    pub fn access(&mut self, id: &Id, address: usize, len: usize, align: usize, write: bool) -> Result<(), String> {
        if len == 0 {
            return Ok(());
        }
        let what = access_name(write);
        check_alignment(what, address, align)?;
        let slot = &mut self.slots[id.slot];
        let view = slot.clock.view(id.thread);
        if let Some(offset) = slot.shared.offset_of(address, len) {
            return slot.shared.access(offset, len, view, write);
        }
        if let Err(place) = self.memory.find(address, len) {
            let place = slot.shared.describe_near(address).unwrap_or(place);
            return Err(format!("out of bounds: a {what} of {len} bytes {place}"));
        }
        self.activity.worked = true;
        match &mut self.races {
            Some(races) => races.access(address..address + len, write, id.block, view, &slot.knowledge[id.thread]),
            None => Ok(()),
        }
    }

    /// Checks that a peek or a post of `len` bytes is aligned to its size and lies in `space`.
    fn check_atomic(&self, what: &str, space: Space, address: usize, len: usize) -> Result<(), String> {
        check_alignment(what, address, len)?;
        match self.memory.find(address, len) {
            Ok(found) if found == space => Ok(()),
            Ok(found) => Err(format!("wrong memory: a {what} meant for {space:?} memory is in {found:?} memory")),
            Err(place) => Err(format!("out of bounds: a {what} of {len} bytes {place}")),
        }
    }

    /// Loads `N` words, which must be neighbours that fill `len` bytes.
    pub fn peek<const N: usize>(&mut self, id: &Id, cells: [Cell; N], len: usize) -> Result<[u64; N], String> {
        self.check_atomic("peek", Space::Device, cells[0].address(), len)?;
        self.activity.peeked = true;
        Ok(cells.map(|cell| {
            self.posts.own(id.block, cell).unwrap_or_else(|| {
                if let Some(races) = &self.races {
                    races.peek(cell.address(), &mut self.slots[id.slot].knowledge[id.thread]);
                }
                // SAFETY: checked above.
                unsafe { cell.load() }
            })
        }))
    }

    /// Stores words, which must be neighbours that fill `len` bytes, each after a delay of its own.
    pub fn post(&mut self, id: &Id, space: Space, words: &[(Cell, u64)], len: usize) -> Result<(), String> {
        self.check_atomic("post", space, words[0].0.address(), len)?;
        let released = match &mut self.races {
            Some(races) => races.release(id.block, &self.slots[id.slot].knowledge[id.thread]),
            None => Releases::default(),
        };
        for &(cell, value) in words {
            // Up to three turns of every resident block.
            let delay = self.rng.u64(..=3) * self.rng.u64(..=self.slots.len() as u64);
            let post = Post { cell, value, block: id.block, due: self.turn + delay, released: released.clone() };
            // SAFETY: checked above, and nothing is freed during a launch.
            unsafe { self.posts.push(post) };
        }
        Ok(())
    }

    pub fn is_outrun(&mut self) -> bool {
        self.rng.u8(..4) == 0
    }

    pub fn take_activity(&mut self) -> Activity {
        mem::take(&mut self.activity)
    }
}

fn check_alignment(what: &str, address: usize, align: usize) -> Result<(), String> {
    if address & (align - 1) != 0 {
        return Err(format!("misaligned: a {what} at {address:#x} needs an alignment of {align}"));
    }
    Ok(())
}
