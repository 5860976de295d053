//! Runs a launch: starts its blocks in order, gives them turns, and notices when none gets anywhere.

use crate::{
    LANES, Options, Queue, Schedule,
    block::{Block, Turn},
    stacks::{Lease, MAX_STACKS},
    state::{self, State},
};
use fastrand::Rng;
use impel::__private::{Grid, Launch};
use impel_kernels::tuning::{Architecture, Limits};
use std::mem;

const MAX_THREADS: usize = 1024;
/// The steps of the longest turn.
const LONG_TURN: u64 = 4096;
/// The rounds in which all others must only poll before a stalled block goes on: enough for posts to arrive and for a
/// look-back to cross several windows.
const STALL_ROUNDS: u32 = 8;

/// How much a launch may do without working before it counts as stuck. A step costs 1.
const PATIENCE: u64 = 1 << 24;
/// A turn that peeks may be waiting, or may only be looking for an early exit.
const PEEK_COST: u64 = 1 << 5;
/// A round in which every block polls and one sleeps is surely waiting.
const SLEEP_ROUND_COST: u64 = 1 << 13;

/// Runs a launch to its end, or to its first fault.
///
/// # Safety
/// The contract of `Driver::launch` holds.
pub unsafe fn run(launch: &Launch, options: &Options, queue: &mut Queue) -> Result<(), String> {
    let (Grid { blocks, threads, shared_bytes }, limits) = (launch.grid, &options.limits);
    check_shape(launch.grid, limits)?;
    let room = match limits.architecture {
        Architecture::Sm(_) => limits.processors * limits.resident_blocks(threads, shared_bytes),
        _ => usize::MAX,
    };
    let slots = options.resident_blocks.min(room).min(blocks).min(MAX_STACKS / threads);
    let mut scheduler = Scheduler {
        launch,
        schedule: options.schedule,
        rng: queue.rng.fork(),
        stacks: Lease::new(slots * launch.grid.threads),
        resident: Vec::new(),
        started: 0,
        stall: None,
        idleness: 0,
    };
    let state = State::new(mem::take(&mut queue.memory), mem::take(&mut queue.records), options, queue.rng.fork());
    let (mut state, outcome) = state::scope(state, || scheduler.run(slots));
    state.end_launch();
    if state.spreads {
        state.records.spreading.insert(launch.id);
    }
    (queue.memory, queue.records) = (state.memory, state.records);
    outcome
}

fn check_shape(Grid { blocks, threads, shared_bytes }: Grid, limits: &Limits) -> Result<(), String> {
    let fault = if !(1..1 << 31).contains(&blocks) {
        "the blocks must number at least 1 and under 2^31"
    } else if !(LANES..=MAX_THREADS).contains(&threads) || threads % LANES != 0 {
        "a block must have 1 to 32 whole warps"
    } else if shared_bytes > limits.block_shared_bytes {
        "a block asks for more shared memory than there is"
    } else {
        return Ok(());
    };
    Err(format!("bad launch: {fault}"))
}

/// The block that [`Schedule::StalledPredecessor`] holds back.
struct Stall {
    block: usize,
    /// The steps that it takes first.
    head_start: u64,
    /// The rounds in a row in which the others only polled.
    rounds: u32,
}

struct Scheduler<'a> {
    /// Meets the contract of `Driver::launch`.
    launch: &'a Launch,
    schedule: Schedule,
    rng: Rng,
    stacks: Lease,
    resident: Vec<Block>,
    started: usize,
    stall: Option<Stall>,
    /// The cost of all that was done since a block last worked.
    idleness: u64,
}

impl Scheduler<'_> {
    fn run(&mut self, slots: usize) -> Result<(), String> {
        (0..slots).for_each(|slot| self.admit(slot));
        while !self.resident.is_empty() {
            self.round()?;
            if self.idleness > PATIENCE {
                let mut blocks: Vec<_> = self.resident.iter().map(|block| block.number).collect();
                blocks.sort_unstable();
                return Err(format!(
                    "deadlock or livelock: blocks {blocks:?} wait or loop without end, and {} have yet to start",
                    self.launch.grid.blocks - self.started
                ));
            }
        }
        Ok(())
    }

    /// Puts the next block, if there is one, in a free slot.
    fn admit(&mut self, slot: usize) {
        if self.started == self.launch.grid.blocks {
            return;
        }
        if self.schedule == Schedule::StalledPredecessor && self.stall.is_none() {
            let head_start = if self.rng.bool() { 0 } else { self.rng.u64(..32) };
            self.stall = Some(Stall { block: self.started, head_start, rounds: 0 });
        }
        self.resident.push(Block::new(self.launch, self.started, slot));
        self.started += 1;
    }

    /// Gives each resident block a turn, and replaces those that finish.
    fn round(&mut self) -> Result<(), String> {
        if self.schedule != Schedule::Reversed {
            self.rng.shuffle(&mut self.resident);
        }
        let (mut all_polled, mut any_slept) = (true, false);
        let mut freed = Vec::new();
        for index in (0..self.resident.len()).rev() {
            let Some(turn) = self.turn(index)? else { continue };
            all_polled &= turn.peeked || turn.slept;
            any_slept |= turn.slept;
            let cost = turn.steps + u64::from(turn.peeked) * PEEK_COST;
            self.idleness = if turn.worked { 0 } else { self.idleness + cost };
            if self.resident[index].is_done() {
                let mut block = self.resident.remove(index);
                block.retire(&mut self.stacks);
                self.stall.take_if(|stall| stall.block == block.number);
                freed.push(block.slot);
            }
        }
        if all_polled && any_slept {
            self.idleness += SLEEP_ROUND_COST;
        }
        if let Some(stall) = &mut self.stall
            && stall.rounds < STALL_ROUNDS
        {
            stall.rounds = if all_polled { stall.rounds + 1 } else { 0 };
        }
        freed.into_iter().for_each(|slot| self.admit(slot));
        Ok(())
    }

    /// Runs one resident block for a while, unless it is stalled.
    fn turn(&mut self, index: usize) -> Result<Option<Turn>, String> {
        let block = &mut self.resident[index];
        let steps = match &mut self.stall {
            Some(stall) if stall.block == block.number && stall.rounds < STALL_ROUNDS => {
                mem::take(&mut stall.head_start)
            }
            // Others get long turns, so that soon all of them wait for the stalled block.
            _ if self.schedule != Schedule::Random || self.rng.bool() => LONG_TURN,
            _ => self.rng.u64(1..=32),
        };
        if steps == 0 {
            return Ok(None);
        }
        // SAFETY: the launch meets its contract, and outlives this scheduler and so its blocks.
        unsafe { block.start(self.launch, &mut self.stacks) };
        let turn = block.take_turn(steps, self.schedule, &mut self.rng)?;
        state::with(State::end_turn);
        Ok(Some(turn))
    }
}

impl Drop for Scheduler<'_> {
    fn drop(&mut self) {
        self.resident.iter_mut().for_each(|block| block.retire(&mut self.stacks));
    }
}
