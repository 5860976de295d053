//! Ranks that are processes of an MPI job. Items go through host memory a piece at a time, so MPI need not know of GPUs,
//! and none of its 32-bit counts overflows.

use super::{Route, partners};
use crate::{
    tuning::{PIECE_BYTES, SLOT_BYTES},
    wire::{Byte, freeze},
};
use impel::{Device, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Error, PinnedBuffer, Result};
use mpi::{
    Tag,
    request::{Request, StaticScope},
    topology::{Process, SimpleCommunicator},
    traits::{Communicator, CommunicatorCollectives, Destination, Source},
};
use std::{
    cell::RefCell,
    mem::{ManuallyDrop, MaybeUninit},
    ops::Range,
};

/// A slot holds the length of a message, and this many of its first bytes.
const HEAD_BYTES: usize = SLOT_BYTES - size_of::<u64>();

/// The tag of all that [`Mpi::swap`] sends.
const BYTES: Tag = 0;
/// The tag of the empty messages of [`Mpi::raise_alarm`].
const ALARM: Tag = 1;

pub struct Mpi {
    communicator: ManuallyDrop<SimpleCommunicator>,
    pub rank: usize,
    pub size: usize,
    /// Room for a piece that leaves, and then for one that arrives.
    staging: RefCell<Option<PinnedBuffer<Byte>>>,
    /// This rank's alarms to all the others, if it has raised them.
    alarms: RefCell<Vec<Request<'static, [u8]>>>,
}

impl Mpi {
    pub fn new(communicator: &impl Communicator) -> Result<Self> {
        Self::check_running()?;
        if communicator.test_inter() {
            return Err(Error::invalid_argument("a cluster cannot be made of an inter-communicator: `merge` it first"));
        }
        let (rank, size) = (communicator.rank() as usize, communicator.size() as usize);
        let communicator = ManuallyDrop::new(communicator.duplicate());
        Ok(Self { communicator, rank, size, staging: RefCell::default(), alarms: RefCell::default() })
    }

    pub fn check_running() -> Result<()> {
        if mpi::environment::is_initialized() && !mpi::environment::is_finalized() {
            return Ok(());
        }
        Err(Error::invalid_argument("MPI is not running: keep the `Universe` that `mpi::initialize` returns"))
    }

    /// This rank's number among those of its machine. All ranks ask together.
    pub fn rank_on_machine(&self) -> usize {
        self.communicator.split_shared(self.communicator.rank()).rank() as usize
    }

    pub fn trade(&self, messages: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let mut slots = vec![0; self.size * SLOT_BYTES];
        for (slot, message) in slots.chunks_mut(SLOT_BYTES).zip(&messages) {
            let head = [&(message.len() as u64).to_le_bytes(), &message[..message.len().min(HEAD_BYTES)]].concat();
            slot[..head.len()].copy_from_slice(&head);
        }
        let mut arrived = vec![0u8; slots.len()];
        self.communicator.all_to_all_into(&slots[..], &mut arrived[..]);
        let unpack = |slot: &[u8]| {
            let (len, head) = slot.split_first_chunk().expect("a slot holds a length");
            let mut message = head.to_vec();
            message.resize(u64::from_le_bytes(*len) as usize, 0);
            message
        };
        let mut received: Vec<_> = arrived.chunks(SLOT_BYTES).map(unpack).collect();

        for (to, from) in partners(self.rank, self.size) {
            let tail = |message: &[u8]| message.len().min(HEAD_BYTES)..message.len();
            for (out, back) in pieces(tail(&messages[to]), tail(&received[from]), PIECE_BYTES) {
                self.swap(to, &messages[to][out], from, &mut received[from][back]);
            }
        }
        received[self.rank].clone_from(&messages[self.rank]);
        received
    }

    /// Sends some bytes while it receives others. Where there are none, there is no message.
    fn swap(&self, to: usize, out: &[u8], from: usize, back: &mut [u8]) {
        mpi::request::scope(|scope| {
            let sending = (!out.is_empty()).then(|| self.process(to).immediate_send_with_tag(scope, out, BYTES));
            if !back.is_empty() {
                self.process(from).receive_into_with_tag(back, BYTES);
            }
            sending.into_iter().for_each(|request| request.wait_without_status());
        });
    }

    fn process(&self, rank: usize) -> Process<'_> {
        self.communicator.process_at_rank(rank as mpi::Rank)
    }

    /// Tells the ranks that wait for this one outside MPI, where no round reaches them, that it has failed.
    pub fn raise_alarm(&self) {
        let mut alarms = self.alarms.borrow_mut();
        if alarms.is_empty() {
            let raise = |(to, _)| self.process(to).immediate_send_with_tag(StaticScope, &[][..], ALARM);
            alarms.extend(partners(self.rank, self.size).map(raise));
        }
    }

    /// Whether another rank has raised the alarm.
    pub fn hears_alarm(&self) -> bool {
        self.communicator.any_process().immediate_probe_with_tag(ALARM).is_some()
    }

    /// All ranks do so together. Each first raises its own, so that none needs to know which have.
    pub fn clear_alarms(&self) {
        self.raise_alarm();
        for (_, from) in partners(self.rank, self.size) {
            self.process(from).receive_into_with_tag::<[u8]>(&mut [], ALARM);
        }
        self.alarms.take().into_iter().for_each(Request::wait_without_status);
    }

    pub fn prepare(&self, device: &Device, route: &Route, item_bytes: usize) -> Result<()> {
        let lengths =
            partners(self.rank, self.size).map(|(to, from)| route.sent[to].len().max(route.received[from].len()));
        let needed = (lengths.max().unwrap_or(0) * item_bytes).min(route.piece_bytes);
        let mut staging = self.staging.borrow_mut();
        if !staging.as_ref().is_some_and(|room| (needed..=route.piece_bytes).contains(&(room.len() / 2))) {
            *staging = None;
            // Page-locking is slow, so it grows in few steps.
            let room = needed.next_power_of_two().min(route.piece_bytes);
            *staging = Some(device.pinned(Byte(MaybeUninit::new(0)), 2 * room)?);
        }
        Ok(())
    }

    pub fn move_items<T: Element>(
        &self,
        items: &DeviceVec<T>,
        target: &mut DeviceVec<T>,
        route: &Route,
    ) -> (usize, Result<()>) {
        let (device, from_start, to_start) =
            (items.device(), items.as_ptr().cast::<Byte>(), target.as_mut_ptr().cast::<Byte>());
        let in_bytes = |part: &Range<usize>| part.start * size_of::<T>()..part.end * size_of::<T>();
        let mut staging = self.staging.borrow_mut();
        let staging = staging.as_mut().expect("it is prepared");
        let room = staging.len() / 2;
        let (leaving, arriving) = staging.split_at_mut(room);

        let (mut messages, mut outcome) = (0, Ok(()));
        for (to, from) in partners(self.rank, self.size) {
            for (out, back) in pieces(in_bytes(&route.sent[to]), in_bytes(&route.received[from]), route.piece_bytes) {
                let (leaving, arriving) = (&mut leaving[..out.len()], &mut arriving[..back.len()]);
                // SAFETY: the piece is empty or lies in the items, which are borrowed and ready.
                let piece =
                    unsafe { DeviceSlice::from_raw_parts(device, from_start.wrapping_add(out.start), out.len()) };
                outcome = outcome.and_then(|()| piece?.copy_to(leaving));
                self.swap(to, freeze(leaving), from, freeze(arriving));
                messages += usize::from(!out.is_empty());
                // SAFETY: the piece is empty or lies in the target, which is borrowed to write. That is on the same
                // device, and is not read unless all its pieces have arrived.
                let piece =
                    unsafe { DeviceSliceMut::from_raw_parts(device, to_start.wrapping_add(back.start), back.len()) };
                outcome = outcome.and_then(|()| piece?.copy_from(arriving));
            }
        }
        (messages, outcome)
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if Self::check_running().is_ok() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.communicator) }
        }
    }
}

/// Cuts two ranges side by side. The one that ends first goes on with empty pieces.
fn pieces(a: Range<usize>, b: Range<usize>, most: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let piece = move |whole: &Range<usize>, skip: usize| {
        let start = whole.start + skip.min(whole.len());
        start..start + most.min(whole.end - start)
    };
    (0..a.len().max(b.len())).step_by(most).map(move |skip| (piece(&a, skip), piece(&b, skip)))
}
