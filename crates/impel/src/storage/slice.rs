//! Borrowed parts of a buffer.

use crate::{
    Device, Element, Error, Result,
    backend::{Direction, Reason, Transfer, bytes_of},
    call::{Call, Promise},
};
use impel_kernels::source::Slice;
use std::{
    fmt,
    ops::{Bound, RangeBounds},
};

/// Items on a device, borrowed to read: see [`DeviceVec::slice`](crate::DeviceVec::slice).
#[derive(Clone, Copy)]
pub struct DeviceSlice<'a, T> {
    pub(crate) device: &'a Device,
    pub(crate) raw: Slice<T>,
    /// What the items rest on, if a batch has yet to fill them.
    pub(crate) promise: Option<&'a Promise>,
}

// SAFETY: it stands for a `&[T]`.
unsafe impl<T: Sync> Send for DeviceSlice<'_, T> {}
// SAFETY: it stands for a `&[T]`.
unsafe impl<T: Sync> Sync for DeviceSlice<'_, T> {}

impl<'a, T: Element> DeviceSlice<'a, T> {
    super::reading_methods!('a);

    /// Borrows memory that other code allocated, without a copy. For the CPU that is ordinary host memory.
    ///
    /// A pointer that is null or misaligned is an error, and so is one to memory that is not this GPU's.
    ///
    /// ```
    /// # use impel::{DeviceSlice, prelude::*};
    /// let (device, items) = (Device::cpu(), vec![1, 2, 3]);
    /// // SAFETY: the vector outlives the slice, and does not change.
    /// let slice = unsafe { DeviceSlice::from_raw_parts(&device, items.as_ptr(), items.len()) }?;
    /// assert_eq!(slice.iter().sum()?, 6);
    /// # Ok::<(), impel::Error>(())
    /// ```
    ///
    /// # Safety
    /// `start` points to `len` valid items. They stay allocated and unchanged until the slice is gone and the work that
    /// was queued on it has run. What wrote them has finished, or was queued earlier on the device's stream.
    pub unsafe fn from_raw_parts(device: &'a Device, start: *const T, len: usize) -> Result<Self> {
        let bytes = bytes_of::<T>(len)?;
        if bytes == 0 {
            // SAFETY: the items take no memory.
            return Ok(Self { device, raw: unsafe { Slice::new(std::ptr::dangling_mut(), len) }, promise: None });
        }
        if start.is_null() || !start.is_aligned() {
            return Err(Error::invalid(format!("the pointer {start:p} is null or not aligned to {}", align_of::<T>())));
        }
        #[cfg(feature = "gpu")]
        device.cuda().map_or(Ok(()), |cuda| cuda.check_pointer(start.cast(), bytes))?;
        // SAFETY: the caller's promise.
        Ok(Self { device, raw: unsafe { Slice::new(start.cast_mut(), len) }, promise: None })
    }

    fn as_slice(&self) -> Self {
        *self
    }

    pub(super) fn narrow(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let len = self.raw.len();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => Error::add_lengths(start, 1)?,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => Error::add_lengths(end, 1)?,
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        if start > end || end > len {
            return Err(Error::BadRange { start, end, len });
        }
        Ok(Self { raw: self.raw.part(start..end), ..self })
    }

    /// The address of the items, which stay borrowed for the call.
    pub(crate) fn bind(self, call: &mut Call) -> Result<Slice<T>> {
        call.borrow(self.device, self.promise).map(|()| self.raw)
    }

    /// # Safety
    /// `host` has room for the items. Unless it `is_visible`, it is not read after an error.
    pub(super) unsafe fn download_to(self, host: *mut T, is_visible: bool) -> Result<()> {
        Call::run(|call| {
            let items = self.bind(call)?;
            // SAFETY: the caller's promise, and the slice is valid.
            unsafe { call.transfer(Transfer::new(Direction::ToHost, host, items.start(), items.len()), is_visible) }
        })
    }

    pub(super) fn download(self, host: &mut [T]) -> Result<()> {
        Error::unless_equal(self.raw.len(), host.len())?;
        // SAFETY: the lengths are equal.
        unsafe { self.download_to(host.as_mut_ptr(), true) }
    }

    pub(super) fn download_new(self) -> Result<Vec<T>> {
        let mut host = Vec::with_capacity(self.raw.len());
        // SAFETY: there is room, and the copy initialises it.
        unsafe {
            self.download_to(host.as_mut_ptr(), false)?;
            host.set_len(self.raw.len());
        }
        Ok(host)
    }

    pub(super) fn download_one(self, index: usize) -> Result<T> {
        let one = self
            .narrow(index..=index)
            .map_err(|_| Error::IndexOutOfRange { index: index as i128, len: self.raw.len() })?;
        // SAFETY: the slice is valid.
        Call::run(|call| unsafe { one.bind(call).and_then(|item| call.download(item.start())) })
    }
}

/// Items on a device, borrowed to write: see [`DeviceVec::slice_mut`](crate::DeviceVec::slice_mut).
pub struct DeviceSliceMut<'a, T>(pub(crate) DeviceSlice<'a, T>);

impl<'a, T: Element> DeviceSliceMut<'a, T> {
    /// Borrows memory that other code allocated, to write.
    ///
    /// # Safety
    /// As for [`DeviceSlice::from_raw_parts`], and nothing else reads the items during that time.
    pub unsafe fn from_raw_parts(device: &'a Device, start: *mut T, len: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { DeviceSlice::from_raw_parts(device, start, len) }.map(Self)
    }

    super::reading_methods!('_);
    super::writing_methods!();

    /// All the items, to read.
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        self.0
    }

    /// All the items, for a shorter time.
    pub fn as_mut_slice(&mut self) -> DeviceSliceMut<'_, T> {
        DeviceSliceMut(self.0)
    }

    /// After an error, the items are as they were if they are `visible`, and may be anything otherwise.
    pub(super) fn upload(self, host: &[T], is_visible: bool) -> Result<()> {
        Error::unless_equal(self.len(), host.len())?;
        Call::run(|call| {
            let items = self.0.bind(call)?;
            // SAFETY: the lengths are equal, and the slice is borrowed to write.
            unsafe {
                call.transfer(Transfer::new(Direction::ToDevice, items.start(), host.as_ptr(), items.len()), is_visible)
            }
        })
    }

    /// Copies items from any device, and waits for that. Each way first learns of the earlier faults of both devices.
    pub(super) fn fetch(self, items: DeviceSlice<'_, T>) -> Result<()> {
        const REASON: Reason = "a copy between devices";
        Error::unless_equal(self.len(), items.len())?;
        let settled = |slice: DeviceSlice<'_, T>| {
            Call::run(|call| slice.bind(call).and_then(|raw| call.synchronize(REASON).map(|()| raw)))
        };
        match (items.device.backend().driver(), self.0.device.backend().driver()) {
            // SAFETY: the CPU's memory is the host's, and the slice is borrowed to write.
            (_, None) => unsafe { items.download_to(settled(self.0)?.start(), true) },
            // SAFETY: the CPU's memory is the host's, and the items are borrowed.
            (None, _) => self.upload(unsafe { std::slice::from_raw_parts(settled(items)?.start(), items.len()) }, true),
            (Some(from), Some(to)) if to.reaches(from) => {
                let from = settled(items)?;
                Call::run(|call| {
                    let to = self.0.bind(call)?;
                    call.needs_host(REASON)?;
                    call.check(REASON)?;
                    // SAFETY: the lengths are equal, and one is borrowed to write.
                    unsafe { call.backend().copy(to.start(), from.start(), from.len()) }?;
                    // Their own device may change them as soon as this returns.
                    call.synchronize(REASON)
                })
            }
            _ => self.upload(&items.to_vec()?, true),
        }
    }
}

impl<'a, T: Element> From<&DeviceSlice<'a, T>> for DeviceSlice<'a, T> {
    fn from(slice: &DeviceSlice<'a, T>) -> Self {
        *slice
    }
}

impl<'a, T: Element> From<&'a DeviceSliceMut<'_, T>> for DeviceSlice<'a, T> {
    fn from(slice: &'a DeviceSliceMut<'_, T>) -> Self {
        slice.as_slice()
    }
}

impl<'a, T: Element> From<&'a mut DeviceSliceMut<'_, T>> for DeviceSliceMut<'a, T> {
    fn from(slice: &'a mut DeviceSliceMut<'_, T>) -> Self {
        slice.as_mut_slice()
    }
}

/// How many items `Debug` shows.
const SHOWN: usize = 16;

/// Shows the first of `len` items, and how many more there are.
pub(super) fn debug_cut_short<T: fmt::Debug>(f: &mut fmt::Formatter<'_>, first: &[T], len: usize) -> fmt::Result {
    let mut list = f.debug_list();
    list.entries(first.iter().take(SHOWN));
    if len > SHOWN {
        list.entry(&format_args!("... {} more", len - SHOWN));
    }
    list.finish()
}

/// Shows the first 16 items, which it waits for.
impl<T: Element + fmt::Debug> fmt::Debug for DeviceSlice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.slice(..self.len().min(SHOWN)).and_then(|first| first.to_vec()) {
            Ok(first) => debug_cut_short(f, &first, self.len()),
            Err(error) => write!(f, "[{} items that cannot be read: {error}]", self.len()),
        }
    }
}

/// Shows the first 16 items, which it waits for.
impl<T: Element + fmt::Debug> fmt::Debug for DeviceSliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
