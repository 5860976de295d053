//! The two ways to time a piece of work.

use anyhow::Result;
use impel::Device;
use std::time::{Duration, Instant};

pub enum Clock {
    Wall,
    #[cfg(feature = "cuda")]
    Events(events::Events),
}

impl Clock {
    /// The clock that sees all of a device's work, whether or not the call that queued it waits.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn of(device: &Device) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if device.is_gpu() {
            return Ok(Self::Events(events::Events::on(device)?));
        }
        Ok(Self::Wall)
    }

    pub fn time<T>(&self, work: impl FnOnce() -> impel::Result<T>) -> Result<(Duration, T)> {
        match self {
            Self::Wall => {
                let start = Instant::now();
                let value = work()?;
                Ok((start.elapsed(), value))
            }
            #[cfg(feature = "cuda")]
            Self::Events(events) => events.time(work),
        }
    }
}

#[cfg(feature = "cuda")]
mod events {
    use super::{Device, Duration, Result};
    use anyhow::{Context, ensure};
    use cust::sys::{self, CUevent, CUresult, CUstream};
    use std::ptr;

    /// A pair of events on the stream of a device, which is kept alive.
    pub struct Events {
        _device: Device,
        stream: CUstream,
        start: CUevent,
        stop: CUevent,
    }

    fn check(result: CUresult) -> Result<()> {
        ensure!(result == CUresult::CUDA_SUCCESS, "timing with events failed: {result:?}");
        Ok(())
    }

    impl Events {
        pub fn on(device: &Device) -> Result<Self> {
            let stream = device.cu_stream().context("a GPU has a stream")?.cast();
            let (mut context, mut start, mut stop) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
            // SAFETY: the device keeps its stream and context alive, and each call writes at most one handle.
            unsafe {
                check(sys::cuStreamGetCtx(stream, &mut context))?;
                check(sys::cuCtxSetCurrent(context))?;
                check(sys::cuEventCreate(&mut start, 0))?;
                check(sys::cuEventCreate(&mut stop, 0))?;
            }
            Ok(Self { _device: device.clone(), stream, start, stop })
        }

        pub fn time<T>(&self, work: impl FnOnce() -> impel::Result<T>) -> Result<(Duration, T)> {
            // SAFETY: the event and the stream are alive, in one context.
            check(unsafe { sys::cuEventRecord(self.start, self.stream) })?;
            let value = work()?;
            let mut milliseconds = 0.0;
            // SAFETY: the events and the stream are alive, in one context, and the last call writes one float.
            unsafe {
                check(sys::cuEventRecord(self.stop, self.stream))?;
                check(sys::cuEventSynchronize(self.stop))?;
                check(sys::cuEventElapsedTime(&mut milliseconds, self.start, self.stop))?;
            }
            Ok((Duration::from_secs_f64(f64::from(milliseconds) / 1000.0), value))
        }
    }

    impl Drop for Events {
        fn drop(&mut self) {
            for event in [self.start, self.stop] {
                // SAFETY: the event is alive, and is not used again.
                unsafe { sys::cuEventDestroy_v2(event) };
            }
        }
    }
}
