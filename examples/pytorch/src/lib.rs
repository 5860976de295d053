//! The Python module `impel_rows`. `top_k.py` gives it PyTorch's tensors and stream.

use dlpark::{
    legacy::Dlpack,
    python::{ImportedDlpack, from_dlpack},
};
use impel::{DeviceSlice, DeviceSliceMut, prelude::*, sink};
use pyo3::{exceptions::PyValueError, prelude::*};

impel::kernels!();

fn to_python(error: impel::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// What PyTorch's `to_dlpack` returns.
struct Tensor(Dlpack);

impl FromPyObject<'_, '_> for Tensor {
    type Error = PyErr;

    fn extract(capsule: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match from_dlpack(capsule, None, None)? {
            ImportedDlpack::Legacy(tensor) => Ok(Self(tensor)),
            ImportedDlpack::Versioned(_) => Err(PyValueError::new_err("the tensor does not come from `to_dlpack`")),
        }
    }
}

/// impel on the CPU, or on one stream of PyTorch.
#[pyclass(frozen)]
struct Rows(Device);

#[pymethods]
impl Rows {
    #[new]
    fn new() -> Self {
        Self(Device::cpu())
    }

    /// Works on the stream with this `cuda_stream`, which must outlive the result.
    #[cfg(feature = "gpu")]
    #[staticmethod]
    fn on_stream(stream: usize) -> PyResult<Self> {
        // SAFETY: the caller's promise, and PyTorch never destroys its streams.
        unsafe { Device::from_cu_stream(std::ptr::with_exposed_provenance_mut(stream)) }.map(Self).map_err(to_python)
    }

    /// Writes the `k` greatest of each `width` items, and their places. The outputs must be new tensors of this stream.
    fn top_k(&self, x: Tensor, width: usize, k: usize, mut values: Tensor, mut places: Tensor) -> PyResult<()> {
        let mut select = || {
            // SAFETY: all three are in use on this stream only, on which PyTorch would also reuse their memory.
            let (x, values, places) = unsafe {
                (
                    DeviceSlice::<f32>::from_dlpack(&self.0, &x.0)?,
                    DeviceSliceMut::<f32>::from_dlpack(&self.0, &mut values.0)?,
                    DeviceSliceMut::<i64>::from_dlpack(&self.0, &mut places.0)?,
                )
            };
            let outputs = (sink::map(places, |place: usize| place as i64), values);
            x.iter().chunks(width).enumerate().top_k_by_key_into(outputs, k, |item| item.1)
        };
        select().map(drop).map_err(to_python)
    }
}

#[pymodule]
fn impel_rows(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Rows>()
}
