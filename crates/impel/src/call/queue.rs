//! How a call queues kernels. Nothing here waits.

use super::{Call, Expanding, FirstPass, Joined, Scope};
use crate::{
    Result,
    backend::{
        Capture, cpu,
        driver::{self, Grid},
    },
};
use impel_kernels::{
    simt::{Kernel, Waiting},
    source::Slice,
    status::Status,
};
use std::{
    mem::{self, MaybeUninit},
    ptr, slice,
};

/// The steps of a backlog below which it is not worth a fill to make the next one the same.
const REPLAYED_STEPS: u32 = 8;

impl Call {
    /// Has `pass` run before the call's next launch, and after the passes that were added before it.
    pub(crate) fn before<F: FnOnce(&mut Self) -> Result<()> + Copy>(&mut self, pass: F) {
        // SAFETY: what a pipeline borrows lasts for the call, which alone runs the pass, and dropping it does nothing.
        self.first_passes.push(unsafe { mem::transmute::<FirstPass<'_>, FirstPass<'static>>(Box::new(pass)) });
    }

    /// The same for the first pass of `expand`, which fills `ends`. One that can be loosened leaves its `input` too.
    pub(crate) fn before_expand<I: Copy, F: FnOnce(&mut Self) -> Result<()> + Copy>(
        &mut self,
        input: Option<&I>,
        ends: Slice<usize>,
        pass: F,
    ) {
        // SAFETY: any bytes may be read as such.
        let bytes = |input: &I| unsafe { slice::from_raw_parts(ptr::from_ref(input).cast(), size_of::<I>()) }.to_vec();
        self.expanding =
            Some(Expanding { index: self.first_passes.len(), ends, input: input.map_or(Vec::new(), bytes) });
        self.before(pass);
    }

    /// Takes the bytes of that input.
    pub(crate) fn take_expand_input(&mut self) -> Vec<MaybeUninit<u8>> {
        mem::take(&mut self.expanding.as_mut().expect("`expand` has a first pass").input)
    }

    /// The rows that this pass has.
    pub(crate) fn expanded_rows(&self) -> usize {
        self.expanding.as_ref().map_or(0, |expanding| expanding.ends.len())
    }

    /// Takes that pass back before anything is queued, and returns its `ends`.
    pub(crate) fn forgo_expand(&mut self) -> Slice<usize> {
        let Expanding { index, ends, .. } = self.expanding.take().expect("`expand` has a first pass");
        drop(self.first_passes.remove(index));
        ends
    }

    pub(crate) fn queue_first_passes(&mut self) -> Result<()> {
        mem::take(&mut self.first_passes).into_iter().try_for_each(|pass| pass(self))
    }

    /// Gets ready for launches of a kernel, and returns look-back state of at least `bytes` for them.
    pub(crate) fn prepare(&mut self, kernel: u64, bytes: usize) -> Result<*mut u64> {
        self.queue_first_passes()?;
        let Joined { device, scope, scratch, has_launched, .. } = self.joined();
        let backend = device.backend();
        if !mem::replace(has_launched, true) {
            let starts_backlog = matches!(scope, Scope::Batch(_)) && backend.starts_backlog(kernel)?;
            let workspace = scope.workspace();
            if workspace.is_worn() || starts_backlog && workspace.recent_steps() >= REPLAYED_STEPS {
                workspace.clear(backend)?;
            }
        }
        match scope {
            Scope::Capture(Capture { workspace, spare, .. }) => {
                workspace.states(backend, bytes, |bytes| Capture::allocate(spare, backend, bytes), scratch)
            }
            _ => {
                scope.workspace().make_room_for_lines(backend)?;
                scope.workspace().states(backend, bytes, |bytes| backend.allocate::<u8>(bytes), scratch)
            }
        }
    }

    /// Starts a step, whose kernels do nothing if an earlier step has failed. The call is [prepared](Self::prepare).
    pub(crate) fn next_step(&mut self) -> Status {
        self.workspace().next_step()
    }

    /// The epoch of the latest launch.
    pub(crate) fn epoch(&mut self) -> u32 {
        self.workspace().epoch
    }

    /// The first of `count` epochs for the next launch, which is one more.
    pub(crate) fn next_epochs(&mut self, count: u32) -> u32 {
        let epoch = &mut self.workspace().epoch;
        mem::replace(epoch, *epoch + count) + 1
    }

    /// Takes back the epochs of the latest launches, which have finished without posting anything.
    pub(crate) fn rewind(&mut self, launches: u32) {
        self.workspace().epoch -= launches;
    }

    /// Notes that a launch may have failed in a way that its kernel does not show.
    pub(crate) fn take_risk(&mut self) {
        self.workspace().at_risk = true;
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// The contract of `Kernel::run` holds: its memory is this device's, and is not released before the call ends.
    // The PTX build finds a kernel through this function, so it must stay in the bitcode.
    #[inline(never)]
    pub(crate) unsafe fn launch<K: Kernel>(&mut self, kernel: &K, grid: Grid, waiting: Waiting) -> Result<()> {
        #[cfg(any(feature = "gpu", feature = "__emulator"))]
        if !self.backend().is_cpu() {
            use impel_kernels::simt::{self, kernel_id};
            #[cfg(feature = "__emulator")]
            let entry = simt::entry::<K>;
            #[cfg(not(feature = "__emulator"))]
            let entry = {
                simt::instantiate_entry::<K>();
                simt::absent_entry
            };
            let launch = driver::Launch {
                id: kernel_id::<K>(),
                type_name: std::any::type_name::<K>(),
                entry,
                argument: ptr::from_ref(kernel).cast(),
                bytes: size_of::<K>(),
                align: align_of::<K>(),
                grid,
            };
            // SAFETY: the caller's promise.
            return unsafe { self.launch_on_gpu(&launch) };
        }
        self.backend().counters.count_launch();
        let workspace = self.workspace();
        // SAFETY: the caller's promise.
        unsafe { cpu::launch(kernel, grid, waiting, &workspace.cpu_panics, &workspace.cpu_lines) };
        workspace.at_risk |= workspace.failed_step().is_some() || !workspace.cpu_lines.is_empty();
        Ok(())
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    #[cfg_attr(not(any(feature = "gpu", feature = "__emulator")), expect(dead_code))]
    unsafe fn launch_on_gpu(&mut self, launch: &driver::Launch) -> Result<()> {
        let Joined { device, scope, .. } = self.joined();
        let backend = device.backend();
        backend.counters.count_launch();
        let driver = backend.driver().expect("a GPU has a driver");
        // SAFETY: the caller's promise.
        let loaded = unsafe { backend.launch(driver, launch, matches!(scope, Scope::Batch(_))) }?;
        scope.workspace().at_risk |= loaded.can_fail;
        Ok(())
    }
}
