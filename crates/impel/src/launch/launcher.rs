//! Queues the launches of one pass.

use super::plan::{Plan, spread_tile};
use crate::{
    Result,
    backend::{Backend, driver::Grid},
    call::Call,
};
use impel_kernels::{
    memory::Region,
    pass::{Consumer, Feed, Header, LAPS, OpenPass, Pass},
    simt::{Kernel, Waiting, kernel_id},
};

/// A pass of known size on its way through the work, in one launch or several.
pub struct Launcher<'c, P: ?Sized> {
    pub call: &'c mut Call,
    pub plan: Plan,
    in_place: bool,
    #[cfg(feature = "tracing")]
    _span: tracing::span::EnteredSpan,
    pub pass: P,
}

/// A pass of any pipeline. Host code that takes it as `dyn` is compiled once, not for each pipeline of the user's.
pub trait AnyPass {
    fn header(&mut self) -> &mut Header;
    /// # Safety
    /// As for [`Call::launch`].
    unsafe fn launch(&self, call: &mut Call, grid: Grid, waiting: Waiting) -> Result<()>;
}

impl<F: Feed, C: Consumer<F::Item>> AnyPass for Pass<F, C> {
    fn header(&mut self) -> &mut Header {
        &mut self.header
    }
    unsafe fn launch(&self, call: &mut Call, grid: Grid, waiting: Waiting) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call.launch(self, grid, waiting) }
    }
}

/// The launcher of such a pass.
pub type AnyLauncher<'c, 'p> = Launcher<'c, dyn AnyPass + 'p>;

impl<'c, F: Feed, C: Consumer<F::Item>> Launcher<'c, Pass<F, C>> {
    /// The feed has [learnt](Feed::learn) its size.
    pub fn new(call: &'c mut Call, mut feed: F, mut consumer: C) -> Result<Self> {
        let plan = lay_out(call.backend(), &mut feed, &mut consumer);
        let header = plan.first_header(call, kernel_id::<Pass<F, C>>())?;
        Ok(Self {
            #[cfg(feature = "tracing")]
            _span: span::<Pass<F, C>>(plan.work),
            call,
            pass: Pass { feed, consumer, header },
            plan,
            in_place: C::IN_PLACE,
        })
    }

    /// Launches the next tiles, at most so many. Unless they are the last, they must be whole groups.
    pub fn launch(&mut self, tiles: usize) -> Result<()> {
        AnyLauncher::launch(self, tiles)
    }

    /// Launches all the rest.
    pub fn launch_all(&mut self) -> Result<()> {
        AnyLauncher::launch_all(self)
    }
}

impl AnyLauncher<'_, '_> {
    pub fn launch(&mut self, tiles: usize) -> Result<()> {
        // A pass in place must go on after a fault, or it would lose items.
        if self.plan.done > 0 && !self.in_place {
            self.pass.header().status = self.call.next_step();
        }
        let grid = self.plan.advance(self.call, self.pass.header(), tiles);
        // SAFETY: the grid and the header match the layout that the pass reserved, and its memory is bound to the call.
        unsafe { self.pass.launch(self.call, grid, self.plan.layout.waiting) }
    }

    pub fn launch_all(&mut self) -> Result<()> {
        /// Even a launch that does nothing takes a while, so few may queue behind a fault.
        const MOST_UNCHECKED: usize = 8;
        for launches in 1.. {
            self.launch(usize::MAX)?;
            if self.plan.remaining() == 0 {
                break;
            }
            // The host must not queue far past a fault.
            if !self.in_place && (launches % MOST_UNCHECKED == 0 || self.call.backend().is_cpu()) {
                self.call.check_unless_captured("a part of a very long pass")?;
            }
        }
        Ok(())
    }
}

/// Picks the tile of a pass, and gives its parts their shares of the memory. It queues nothing.
pub fn lay_out<F: Feed, C: Consumer<F::Item>>(backend: &Backend, feed: &mut F, consumer: &mut C) -> Plan {
    let most_tiles = consumer.most_tiles(&backend.limits);
    let arranged = feed.arrange(&backend.limits, &Pass::<F, C>::PROFILE);
    let (kernel, profile) = (kernel_id::<Pass<F, C>>(), &Pass::<F, C>::PROFILE);
    let arranged = arranged.or(spread_tile(backend, kernel, profile, feed.work(), most_tiles));
    let mut plan = Plan::new(backend, profile, feed.work(), arranged, most_tiles);
    feed.reserve(&mut plan.layout);
    consumer.reserve(&mut plan.layout);
    plan
}

/// The same for an open pass, with its blocks and the place of their tickets.
pub fn lay_out_open<F: Feed, C: Consumer<F::Item>>(
    backend: &Backend,
    feed: &mut F,
    consumer: &mut C,
) -> (Plan, usize, Region<u64>) {
    // Any more work has the same tiles.
    const AMPLE_WORK: usize = 1 << 40;
    let (limits, most_work) = (backend.limits, feed.work().min(AMPLE_WORK));
    let mut plan = Plan::new(backend, &Pass::<F, C>::PROFILE, most_work, None, consumer.most_tiles(&limits));
    if backend.spreads(kernel_id::<OpenPass<F, C>>()) {
        plan.layout.width = 1;
    }
    let (resident, lap) = limits.open_grid(OpenPass::<F, C>::MIN_BLOCKS);
    let blocks = most_work.div_ceil(plan.layout.tile.warps * limits.lanes() * plan.layout.width).clamp(1, resident);
    plan.layout.tiles = plan.remaining().max(blocks).next_power_of_two().min(lap);
    let ticket = OpenPass::<F, C>::reserve(&mut plan.layout);
    feed.reserve(&mut plan.layout);
    consumer.reserve(&mut plan.layout);
    (plan, blocks, ticket)
}

/// Queues a pass whose size is on the device. `finish` sees the consumer once it has its share of the memory.
pub fn launch_open<F: Feed, C: Consumer<F::Item>>(
    call: &mut Call,
    mut feed: F,
    mut consumer: C,
    finish: impl FnOnce(&mut Call, &mut C) -> Result<()>,
) -> Result<()> {
    let (plan, blocks, ticket) = lay_out_open(call.backend(), &mut feed, &mut consumer);
    finish(call, &mut consumer)?;

    let mut header = plan.first_header(call, kernel_id::<OpenPass<F, C>>())?;
    header.epoch = call.next_epochs(LAPS);
    #[cfg(feature = "tracing")]
    let _span = span::<OpenPass<F, C>>(feed.work());
    let kernel = OpenPass::new(Pass { feed, consumer, header }, &plan.layout, ticket);
    // SAFETY: the grid and the header match the layout that the pass reserved, and its memory is bound to the call.
    unsafe { call.launch(&kernel, plan.grid(blocks), Waiting::Any) }?;
    if feed.work() / LAPS as usize >= plan.max_tiles() * plan.tile_work() {
        // Its work may be too long for its epochs.
        call.take_risk();
    }
    Ok(())
}

#[cfg(feature = "tracing")]
fn span<K>(size: usize) -> tracing::span::EnteredSpan {
    tracing::info_span!("pass", kernel = std::any::type_name::<K>(), size).entered()
}
