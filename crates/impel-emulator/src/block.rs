//! Runs the warps of one block, and completes the collectives that they meet at.

use crate::{
    LANES, Schedule,
    stacks::Lease,
    state::{self, Id},
    thread::{Collective, Status, Thread},
};
use fastrand::Rng;
use impel::__private::Launch;
use impel_kernels::simt::Word;

/// A set of a block's warps, one bit for each.
type Warps = u32;

/// What a block did in one turn.
#[derive(Default)]
pub struct Turn {
    /// How often one of its warps ran up to the next stop.
    pub steps: u64,
    pub peeked: bool,
    pub slept: bool,
    /// Whether it accessed device memory or a warp exited, neither of which is part of waiting.
    pub worked: bool,
}

pub struct Block {
    pub number: usize,
    pub slot: usize,
    /// Empty until its first turn, so that blocks which run one after another use the same stacks.
    threads: Vec<Thread>,
    shared: *mut u8,
    /// The warps that have neither exited nor reached a block barrier.
    runnable: Warps,
}

impl Block {
    pub fn new(launch: &Launch, number: usize, slot: usize) -> Self {
        let shared = state::with(|state| state.start_block(slot, launch.grid));
        Self { number, slot, threads: Vec::new(), shared, runnable: first_warps(launch.grid.threads / LANES) }
    }

    /// Makes its threads, unless it has them.
    ///
    /// # Safety
    /// As for [`Thread::new`].
    pub unsafe fn start(&mut self, launch: &Launch, stacks: &mut Lease) {
        let (block, slot, shared, grid) = (self.number, self.slot, self.shared, launch.grid);
        self.threads.extend((self.threads.len()..grid.threads).map(|thread| {
            // SAFETY: the caller's promise.
            unsafe { Thread::new(launch, Id { thread, block, slot, grid, shared }, stacks.take()) }
        }));
    }

    pub fn is_done(&self) -> bool {
        self.runnable == 0
    }

    /// Ends its threads wherever they stand.
    pub fn retire(&mut self, stacks: &mut Lease) {
        self.threads.drain(..).for_each(|thread| stacks.put(thread.into_stack()));
    }

    /// Runs for at most `steps` steps, or until each warp that can run has polled.
    pub fn take_turn(&mut self, steps: u64, schedule: Schedule, rng: &mut Rng) -> Result<Turn, String> {
        let mut turn = Turn::default();
        let mut polled: Warps = 0;
        let mut warp = 0;
        while turn.steps < steps && self.runnable & !polled != 0 {
            let candidates = self.runnable & !polled;
            // Lanes run in the order of their numbers with these bits flipped.
            let mut flip = LANES - 1;
            if schedule == Schedule::Reversed {
                warp = candidates.ilog2();
            } else {
                flip &= rng.usize(..);
                // Mostly staying with one warp lets it get far ahead, and keeps its stacks in the cache.
                if turn.steps == 0 || candidates >> warp & 1 == 0 || rng.u8(..8) == 0 {
                    let from = rng.u32(..(self.threads.len() / LANES) as u32);
                    warp = (from + candidates.rotate_right(from).trailing_zeros()) % Warps::BITS;
                }
            }

            let exited = self.step(warp as usize, flip)?;
            let activity = state::with(|state| state.take_activity());
            polled |= Warps::from(activity.peeked || activity.slept) << warp;
            turn.steps += 1;
            turn.peeked |= activity.peeked;
            turn.slept |= activity.slept;
            turn.worked |= activity.worked || exited;
        }
        Ok(turn)
    }

    /// Runs each lane that can run up to its next stop. Returns whether the whole warp has exited.
    fn step(&mut self, warp: usize, flip: usize) -> Result<bool, String> {
        let lanes = &mut self.threads[warp * LANES..][..LANES];
        let mut all_stopped = true;
        for lane in 0..LANES {
            let thread = &mut lanes[lane ^ flip];
            if matches!(thread.status, Status::Ready) {
                thread.resume();
                match thread.status {
                    Status::Failed => return Err(state::with(|state| state.fault.take()).unwrap_or_default()),
                    Status::Ready => all_stopped = false,
                    _ => {}
                }
            }
        }
        if !all_stopped {
            return Ok(false);
        }

        let status = self.agreed(warp * LANES..(warp + 1) * LANES)?;
        match status {
            Status::Waiting { at, .. } if !matches!(at, Collective::SyncBlock(_)) => self.complete(warp, at),
            _ => self.park(warp)?,
        }
        Ok(matches!(status, Status::Exited))
    }

    /// Completes a collective of one warp.
    fn complete(&mut self, warp: usize, collective: Collective) {
        let lanes = &mut self.threads[warp * LANES..][..LANES];
        match collective {
            Collective::SyncWarp(_) => state::with(|state| state.sync_warp(self.slot, warp)),
            Collective::Ballot | Collective::Any => {
                let votes = lanes.iter().rfold(0, |votes, lane| votes << 1 | lane.offer.choice);
                lanes.iter_mut().for_each(|lane| lane.reply = Word::new(votes));
            }
            _ => (0..LANES).for_each(|lane| lanes[lane].reply = lanes[lanes[lane].offer.choice as usize].offer.word),
        }
        lanes.iter_mut().for_each(|lane| lane.status = Status::Ready);
    }

    /// Sets aside a warp that has exited or reached a block barrier. The last one to reach a barrier opens it.
    fn park(&mut self, warp: usize) -> Result<(), String> {
        self.runnable &= !(1 << warp);
        if self.runnable == 0 && self.agreed((0..self.threads.len()).step_by(LANES))? != Status::Exited {
            state::with(|state| state.sync_block(self.slot));
            self.threads.iter_mut().for_each(|thread| thread.status = Status::Ready);
            self.runnable = first_warps(self.threads.len() / LANES);
        }
        Ok(())
    }

    /// The status that the given threads must all have.
    fn agreed(&self, mut threads: impl Iterator<Item = usize>) -> Result<Status, String> {
        let first = threads.next().expect("a block has threads");
        let status = self.threads[first].status;
        let Some(other) = threads.find(|&other| self.threads[other].status != status) else { return Ok(status) };
        let (ours, theirs) = (status.to_string(), self.threads[other].status.to_string());
        let route = if ours == theirs { " by way of other calls" } else { "" };
        Err(format!("divergence in block {}: thread {first} {ours}, but thread {other} {theirs}{route}", self.number))
    }
}

fn first_warps(count: usize) -> Warps {
    Warps::MAX >> (Warps::BITS as usize - count)
}
