//! Ties the buffers of one call to one device.

use crate::{Device, DeviceSlice, Error, Result, backend::Session, storage::Buffer};
use impel_kernels::source::Slice;

/// Gathers what a pipeline needs while it is turned into a feed.
///
/// No other crate can name or make this type, which seals each public trait with a method that takes it.
pub struct Binding {
    device: Option<Device>,
    scratch: Vec<Buffer>,
}

impl Binding {
    pub(crate) fn new() -> Self {
        Self { device: None, scratch: Vec::new() }
    }

    /// Notes that the call uses a device, which must be the only one.
    pub(crate) fn join(&mut self, device: &Device) -> Result<()> {
        match self.device.get_or_insert_with(|| device.clone()) {
            first if first == device => Ok(()),
            first => Err(Error::DeviceMismatch { first: first.name(), second: device.name() }),
        }
    }

    /// The address of a buffer that stays borrowed for the call.
    pub(crate) fn slice<T>(&mut self, slice: DeviceSlice<'_, T>) -> Result<Slice<T>> {
        self.join(slice.device)?;
        Ok(slice.raw)
    }

    /// Room for `len` items until the call ends, not initialised.
    pub(crate) fn scratch<T>(&mut self, len: usize) -> Result<Slice<T>> {
        let buffer = Buffer::new::<T>(self.device(), len)?;
        let raw = buffer.raw(len);
        self.scratch.push(buffer);
        Ok(raw)
    }

    pub(crate) fn device(&self) -> &Device {
        self.device.as_ref().expect("every pipeline starts at a device")
    }

    pub(crate) fn session(&self) -> Result<Session<'_>> {
        Session::new(self.device().backend())
    }
}
