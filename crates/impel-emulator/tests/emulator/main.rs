//! Runs small kernels, sound and faulty, and checks what the emulator makes of them.

mod collectives;
mod memory;
mod ordering;
mod tuning;

use impel::__private::{Driver, Grid, Launch};
use impel_emulator::{Emulator, Options, Schedule};
use impel_kernels::simt::{Gpu, Machine};
use std::panic::{self, AssertUnwindSafe};

/// Runs `body` in every thread of a grid with 1 KiB of shared memory, and returns the emulator's complaint.
fn launch<F: Fn(Gpu)>(emulator: &Emulator, blocks: usize, threads: usize, body: F) -> Result<(), String> {
    use impel_kernels::simt::{Kernel, entry, kernel_id};

    #[derive(Clone, Copy)]
    struct Closure<'a>(&'a dyn Fn(Gpu));
    impl Kernel for Closure<'_> {
        const MAX_THREADS: u32 = 1024;
        const MIN_BLOCKS: u32 = 1;
        unsafe fn run<M: Machine>(&self, m: M) {
            // SAFETY: only `entry` runs this kernel, and it passes a `Gpu`.
            self.0(unsafe { std::mem::transmute_copy(&m) })
        }
    }

    let kernel = Closure(&body);
    let launch = Launch {
        id: kernel_id::<Closure>(),
        type_name: std::any::type_name::<F>(),
        entry: entry::<Closure>,
        argument: (&raw const kernel).cast(),
        bytes: size_of::<Closure>(),
        align: align_of::<Closure>(),
        grid: Grid { blocks, threads, shared_bytes: 1024 },
    };
    // SAFETY: the kernels here announce every access, so the emulator stops a bad one before it happens.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| unsafe { emulator.launch(&launch) }.unwrap()));
    outcome.map(drop).map_err(|payload| *payload.downcast().unwrap())
}

/// Each schedule with a few seeds.
fn variants() -> impl Iterator<Item = Options> {
    Schedule::ALL
        .into_iter()
        .flat_map(|schedule| (0..3).map(move |seed| Options { seed, schedule, ..Options::default() }))
}

#[track_caller]
fn assert_fault(outcome: Result<(), String>, expected: &str) {
    let fault = outcome.expect_err(expected);
    assert!(fault.contains(expected), "expected `{expected}` in: {fault}");
}

/// Asserts that one block of two warps fails under every schedule.
#[track_caller]
fn assert_always_fails(expected: &str, body: impl Fn(Gpu)) {
    for options in variants() {
        assert_fault(launch(&Emulator::new(options), 1, 64, &body), expected);
    }
}

/// Words of device or shared memory, with accesses that are announced.
#[derive(Clone, Copy)]
struct Words(*mut u32);

impl Words {
    fn upload(emulator: &Emulator, words: &[u32]) -> Self {
        let memory = emulator.allocate(size_of_val(words)).unwrap().as_ptr();
        // SAFETY: both have this size.
        unsafe { emulator.upload(memory, words.as_ptr().cast(), size_of_val(words)) }.unwrap();
        Self(memory.cast())
    }

    fn download(self, emulator: &Emulator, len: usize) -> Vec<u32> {
        let mut words = vec![0; len];
        // SAFETY: `words` has this size, and the emulator checks the source.
        unsafe { emulator.download(words.as_mut_ptr().cast(), self.0.cast(), len * 4) }.unwrap();
        words
    }

    fn shared(m: Gpu) -> Self {
        Self(m.shared().cast())
    }

    fn at(self, index: usize) -> *mut u32 {
        self.0.wrapping_add(index)
    }

    fn get(self, index: usize) -> u32 {
        Gpu::check(self.at(index), 1, false);
        // SAFETY: checked.
        unsafe { self.at(index).read() }
    }

    fn set(self, index: usize, value: u32) {
        Gpu::check(self.at(index), 1, true);
        // SAFETY: checked.
        unsafe { self.at(index).write(value) }
    }

    fn peek(self, index: usize) -> u32 {
        // SAFETY: the emulator checks it.
        unsafe { Gpu::peek(self.at(index)) }
    }

    fn post(self, index: usize, value: u32) {
        // SAFETY: the emulator checks it.
        unsafe { Gpu::post(self.at(index), value) }
    }

    /// Polls until a word is not 0.
    fn wait(self, m: Gpu, index: usize) -> u32 {
        loop {
            match self.peek(index) {
                0 => m.sleep(20),
                value => return value,
            }
        }
    }
}
