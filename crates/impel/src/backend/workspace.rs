//! What launches need beside their buffers: the look-back's state, and a way back to the host.

use super::{Backend, Block, cpu::Panics, lock};
use crate::{
    Error, Result,
    print::{self, formats},
};
use impel_kernels::{
    log::{Line, MAX_LINES},
    lookback::slot::EPOCHS,
    simt::NO_POSITION,
    status::{Control, Fault, Report, STEP_MARK, Status},
};
use std::{
    mem,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// The largest value that a kernel can report.
pub const MAX_VALUE_BYTES: usize = 4096;

/// The bytes before the look-back's state, whose first word is the base of the steps' numbers.
const BASE_BYTES: usize = 128;

/// Host memory that kernels write, so that a result needs no copy.
#[repr(C)]
struct Mailbox {
    /// Room for the slots of one value and a few counts.
    slots: [u128; MAX_VALUE_BYTES / 8 + 4],
    report: Report,
}

/// One call uses it at a time. It is seldom cleared, since each launch has a new epoch.
#[derive(Default)]
pub struct Workspace {
    mailbox: Block,
    control: Block,
    states: Block,
    /// Host memory for what a GPU prints.
    lines: Block,
    /// How much of the states may hold a tag.
    used_bytes: usize,
    /// The steps before it was last cleared.
    base: u64,
    /// The steps since.
    steps: u32,
    /// The epoch of the latest launch.
    pub epoch: u32,
    /// Whether a launch may have met a fault, or printed a line, that the host has not looked for.
    pub at_risk: bool,
    pub cpu_panics: Panics,
    pub cpu_lines: print::cpu::Lines,
}

impl Workspace {
    /// The number of the latest step, which only grows.
    pub fn step(&self) -> u64 {
        self.base + u64::from(self.steps)
    }

    /// The steps since it was last cleared.
    pub fn recent_steps(&self) -> u32 {
        self.steps
    }

    /// Whether it is time to [`clear`](Self::clear) it, before its epochs or steps run out.
    pub fn is_worn(&self) -> bool {
        self.epoch.max(self.steps) > EPOCHS / 2
    }

    /// Starts its epochs and steps anew, so that the launches which follow have the arguments that earlier ones had.
    pub fn clear(&mut self, backend: &Backend) -> Result<()> {
        self.fill(backend, self.step(), self.used_bytes)?;
        (self.base, self.steps, self.epoch, self.used_bytes) = (self.step(), 0, 0, 0);
        Ok(())
    }

    /// One word serves both as the base and as a tag of no epoch.
    fn fill(&self, backend: &Backend, base: u64, bytes: usize) -> Result<()> {
        // SAFETY: the block is this workspace's, and has that many bytes.
        unsafe { backend.fill(self.states.start.cast().as_ptr(), base as u32 | STEP_MARK, bytes.div_ceil(4)) }
    }

    /// The mailbox's room for slots, in units of 16 bytes.
    pub fn slots(&mut self, backend: &Backend) -> Result<*mut [u128]> {
        if self.mailbox.bytes == 0 {
            self.mailbox = backend.allocate_host::<Mailbox>(1)?;
            // SAFETY: the block is new and fits a mailbox, for which zeros are valid.
            unsafe {
                self.mailbox.start.cast::<Mailbox>().write_bytes(0, 1);
                (*self.report()).position = NO_POSITION;
            }
        }
        // SAFETY: the mailbox is there.
        Ok(unsafe { &raw mut (*self.mailbox.start.cast::<Mailbox>().as_ptr()).slots })
    }

    /// Look-back state of at least `bytes`, which is good until the next call of this.
    ///
    /// More memory comes from `allocate`, and what it replaces goes into `spent`.
    pub fn states(
        &mut self,
        backend: &Backend,
        bytes: usize,
        mut allocate: impl FnMut(usize) -> Result<Block>,
        spent: &mut Vec<Block>,
    ) -> Result<*mut u64> {
        self.slots(backend)?;
        let mut filled = |bytes: usize, word| {
            let block = allocate(bytes)?;
            // SAFETY: the block is new, and has that many bytes.
            let outcome = unsafe { backend.fill(block.start.cast().as_ptr(), word, block.bytes / 4) };
            Ok((block, outcome))
        };
        let mut replace = |old: &mut Block, new: Result<(Block, Result<()>)>| {
            let (new, outcome) = new?;
            spent.push(if outcome.is_ok() { mem::replace(old, new) } else { new });
            outcome
        };
        if self.control.bytes == 0 {
            replace(&mut self.control, filled(size_of::<Control>(), 0))?;
        }
        let bytes = BASE_BYTES + bytes;
        if self.states.bytes < bytes {
            replace(&mut self.states, filled(bytes.next_power_of_two().max(64 << 10), self.base as u32 | STEP_MARK))?;
        } else if backend.is_cpu() {
            // Its slots also hold values without tags, which a later layout could take for tags.
            self.fill(backend, self.base, bytes)?;
        }
        self.used_bytes = self.used_bytes.max(bytes);
        Ok(self.states.start.as_ptr().wrapping_add(BASE_BYTES).cast())
    }

    /// Starts a step. The [`states`](Self::states) are there.
    pub fn next_step(&mut self) -> Status {
        self.steps += 1;
        let (control, base) = (self.control.start.cast().as_ptr(), self.states.start.cast().as_ptr());
        Status { control, report: self.report(), base, step: self.steps, follows_risk: self.at_risk.into() }
    }

    fn report(&self) -> *mut Report {
        self.mailbox.start.as_ptr().wrapping_add(mem::offset_of!(Mailbox, report)).cast()
    }

    /// The word that a fault sets to its step's number, if anything was ever launched. It lives as long as the mailbox.
    pub fn alarm(&self) -> Option<&AtomicU32> {
        // SAFETY: the mailbox is there.
        (self.mailbox.bytes > 0).then(|| unsafe { &(*self.report()).step })
    }

    /// The step whose fault has arrived, if one has.
    pub fn failed_step(&self) -> Option<u64> {
        let number = self.alarm().map(|alarm| alarm.load(Relaxed)).filter(|&number| number != 0)?;
        Some(self.step() - u64::from((self.step() as u32).wrapping_sub(number) & !STEP_MARK))
    }

    /// Takes the fault of a [failed step](Self::failed_step) out of the mailbox, once its kernel has ended.
    pub fn take_fault(&mut self, backend: &Backend) -> Error {
        // SAFETY: the mailbox is there, and any words are valid.
        let (kernel, words, position) = unsafe {
            let report = self.report();
            let fault = (
                (&raw const (*report).kernel).read_volatile(),
                (&raw const (*report).words).read_volatile(),
                (&raw const (*report).position).read_volatile(),
            );
            (*report).step.store(0, Relaxed);
            fault
        };
        let cpu_panics = mem::take(&mut *lock(&self.cpu_panics));
        let position = (position != NO_POSITION).then_some(position);
        error(Fault::decode(words), |site| match backend.driver() {
            Some(driver) => Error::Panic { message: driver.describe_panic(kernel, site), position },
            None => cpu_panics[site as usize - 1].clone(),
        })
    }

    /// Lets a GPU keep lines, if the program has any `println!`.
    pub fn make_room_for_lines(&mut self, backend: &Backend) -> Result<()> {
        if self.lines.bytes == 0 && !backend.is_cpu() && !formats::ALL.is_empty() {
            self.slots(backend)?;
            self.lines = backend.allocate_host::<Line>(MAX_LINES)?;
            // SAFETY: the mailbox is there, and no kernel has had it yet.
            unsafe { (*self.report()).log.lines = self.lines.start.cast().as_ptr() };
        }
        Ok(())
    }

    /// Whether a GPU has printed since this was last asked.
    pub fn take_sign_of_lines(&self) -> bool {
        // SAFETY: the mailbox is there.
        let is_used = (self.mailbox.bytes > 0).then(|| unsafe { &(*self.report()).log.is_used });
        is_used.is_some_and(|is_used| is_used.load(Relaxed) != 0 && is_used.swap(0, Relaxed) != 0)
    }

    /// Prints what closures have printed, once their kernels have ended.
    pub fn print_lines(&mut self, backend: &Backend) -> Result<()> {
        self.cpu_lines.print();
        if !self.take_sign_of_lines() {
            return Ok(());
        }
        let (counter, mut count) = (self.control.start.as_ptr().wrapping_add(mem::offset_of!(Control, lines)), 0u64);
        // SAFETY: the control is there, and its kernels have written the first lines that they counted, where there is room.
        unsafe {
            backend
                .wait("the number of printed lines", |driver| driver.download((&raw mut count).cast(), counter, 8))?;
            backend.fill(counter.cast(), 0, 2)?;
            let kept = (count as usize).min(self.lines.bytes / size_of::<Line>());
            let lines = (0..kept).map(|number| self.lines.start.cast::<Line>().add(number).read());
            print::emit(lines.filter_map(|line| Some((*formats::ALL.get(&line.format)?, line))), count);
        }
        Ok(())
    }

    /// Lets launches run again after a fault.
    pub fn lift_halt(&mut self, backend: &Backend) -> Result<()> {
        // SAFETY: the block is this workspace's, and holds a `Control`.
        unsafe { backend.fill(self.control.start.cast().as_ptr(), 0, size_of::<Control>() / 4) }
    }

    /// Frees its host memory, and returns its device memory.
    pub fn dismantle(self, backend: &Backend) -> [Block; 2] {
        // SAFETY: both came from there, and the workspace is gone.
        [self.mailbox, self.lines].into_iter().for_each(|block| unsafe { backend.free_host(block) });
        [self.control, self.states]
    }
}

/// What a fault means to the user.
pub fn error(fault: Fault, describe_panic: impl FnOnce(u32) -> Error) -> Error {
    match fault {
        Fault::Panic(site) => describe_panic(site.get()),
        Fault::Index { index, len } => Error::IndexOutOfRange { index, len },
        Fault::Offset { position, offset, len } => Error::BadOffsets { position, offset, len },
        Fault::Overfull { room, items } => Error::SinkTooShort { room, items },
        Fault::TooLong { rows } => {
            Error::TooLong { what: format!("the total length of the {rows} ranges of `expand`") }
        }
    }
}
