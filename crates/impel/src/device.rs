//! The handle to a GPU or the CPU.

use crate::{Error, Result, Stats, backend::Backend};
use std::{env, fmt, sync::Arc};

/// A GPU or the CPU, with one in-order queue of work and a pool of memory.
///
/// A clone is cheap and is the same device, and any thread may use it. Each call of [`gpu`](Self::gpu) or
/// [`cpu`](Self::cpu) opens a new one, whose buffers do not mix with those of others.
#[derive(Clone)]
pub struct Device(Arc<Backend>);

impl Device {
    /// GPU 0, or the CPU where the `gpu` feature is off, there is no NVIDIA driver, or that finds no GPU. Any other failure is an error.
    ///
    /// The variable `IMPEL_DEVICE` overrides the choice: `cpu`, `gpu` or `gpu:N`.
    ///
    /// ```
    /// let device = impel::Device::best()?;
    /// println!("running on {}", device.name());
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn best() -> Result<Self> {
        Self::best_for(0)
    }

    /// The [`best`](Self::best) for one of several workers on this machine. They take its GPUs in turn, so worker `n` has
    /// GPU `n` if there are enough. `IMPEL_DEVICE=gpu:N` gives all the same one.
    ///
    /// ```
    /// let devices: Vec<_> = (0..4).map(impel::Device::best_for).collect::<Result<_, _>>()?;
    /// assert!(devices.iter().all(|device| device.is_gpu() == devices[0].is_gpu()));
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn best_for(worker: usize) -> Result<Self> {
        #[cfg(feature = "gpu")]
        let gpu = || Self::gpu(crate::backend::cuda::ordinal_for(worker)?);
        #[cfg(not(feature = "gpu"))]
        let gpu = || Self::gpu(worker);
        let choice = env::var_os("IMPEL_DEVICE").unwrap_or_default();
        match &*choice.to_string_lossy() {
            "" => match gpu() {
                Err(Error::NoGpu { .. }) => Ok(Self::cpu()),
                result => result,
            },
            "cpu" => Ok(Self::cpu()),
            "gpu" => gpu(),
            other => match other.strip_prefix("gpu:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Self::gpu(ordinal),
                None => Err(Error::invalid(format!("IMPEL_DEVICE must be `cpu`, `gpu` or `gpu:N`, but is `{other}`"))),
            },
        }
    }

    /// The GPU with this number, on a stream of its own.
    ///
    /// ```
    /// assert!(matches!(impel::Device::gpu(999), Err(impel::Error::NoGpu { .. })));
    /// ```
    pub fn gpu(ordinal: usize) -> Result<Self> {
        #[cfg(feature = "gpu")]
        return Ok(Self::on(Some(Arc::new(crate::backend::cuda::Cuda::open(ordinal)?))));
        #[cfg(not(feature = "gpu"))]
        Err(Error::NoGpu { reason: format!("GPU {ordinal} needs impel's `gpu` feature, which is off in this build") })
    }

    /// The CPU, on the threads of rayon's current pool.
    pub fn cpu() -> Self {
        Self::on(None)
    }

    /// Not public API: a device on the emulator.
    #[doc(hidden)]
    #[cfg(feature = "__emulator")]
    pub fn __emulated(driver: Arc<dyn crate::backend::driver::Driver>) -> Self {
        Self::on(Some(driver))
    }

    pub(crate) fn on(driver: Option<Arc<dyn crate::backend::driver::Driver>>) -> Self {
        Self(Arc::new(Backend::new(driver)))
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0
    }

    /// The GPU's product name, or `CPU` with the number of threads.
    pub fn name(&self) -> String {
        self.0.name()
    }

    /// Whether it is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.0.driver().is_some()
    }

    /// Has the driver compile all kernels of the program now, on all cores, and not each on its first use.
    ///
    /// That spares a service slow first requests. A build with [`IMPEL_ARCH`](crate::kernels) has little to gain from it, and
    /// on the CPU it does nothing.
    ///
    /// ```
    /// impel::Device::best()?.precompile()?;
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn precompile(&self) -> Result<()> {
        self.0.load_all()
    }

    /// Gives the memory of dropped buffers back to the driver. Until then the device keeps it for new buffers.
    pub fn release_unused_memory(&self) {
        self.0.trim();
    }

    /// What the device has done since it was opened.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// device.range(0..1000u64).map(|i| i * i).filter(|square| square % 3 == 1).sum()?;
    /// assert_eq!(device.stats().launches, 1);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }
}

/// Two handles are equal if one is a clone of the other.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

impl Device {
    #[cfg(feature = "gpu")]
    pub(crate) fn cuda(&self) -> Option<&crate::backend::cuda::Cuda> {
        (self.0.driver()? as &dyn std::any::Any).downcast_ref()
    }

    /// The `CUstream` on which all work of this device is queued, or `None` for the CPU.
    ///
    /// Within a [`batch`](Self::batch), call it anew before each use: that sends the launches which are held back.
    pub fn cu_stream(&self) -> Option<*mut std::ffi::c_void> {
        // Only a device that is lost refuses them, and then it refuses the caller's work too.
        _ = self.0.queue();
        #[cfg(feature = "gpu")]
        if let Some(cuda) = self.cuda() {
            return Some(cuda.raw_stream());
        }
        None
    }

    /// The `CUcontext` that holds this device's memory, or `None` for the CPU. For [`gpu`](Self::gpu) it is the GPU's
    /// primary context, which `cust`, `cudarc` and the CUDA runtime use too.
    pub fn cu_context(&self) -> Option<*mut std::ffi::c_void> {
        #[cfg(feature = "gpu")]
        if let Some(cuda) = self.cuda() {
            return Some(cuda.raw_context());
        }
        None
    }

    /// A device that queues its work on a `CUstream` of other code, so that the work of both runs in order.
    ///
    /// # Safety
    /// The stream and its context outlive the device and all its buffers.
    #[cfg(feature = "gpu")]
    pub unsafe fn from_cu_stream(stream: *mut std::ffi::c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self::on(Some(Arc::new(unsafe { crate::backend::cuda::Cuda::open_on_stream(stream) }?))))
    }
}
