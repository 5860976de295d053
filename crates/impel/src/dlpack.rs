//! Borrows and hands over tensors of DLPack, with no copy.

use crate::{Device, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Error, Result, call::Call};
use dlpark::{
    DlpackFlags, Managed, ManagedTensorBase, TensorRef,
    ffi::{DLDataType, DLDataTypeCode, DLDevice, DLDeviceType},
    metadata::Dynamic,
    versioned::Dlpack,
};
use std::{fmt::Display, mem, ptr};

mod private {
    pub trait Sealed {}
}

/// An element that a tensor can hold: `bool`, a float, or an integer of at most 64 bits. No other crate can implement it.
pub trait TensorElement: Element + private::Sealed {
    /// Not public API.
    #[doc(hidden)]
    const DTYPE: DLDataType;
}

macro_rules! elements {
    ($code:ident: $($type:ty),*) => {$(
        impl private::Sealed for $type {}
        impl TensorElement for $type {
            const DTYPE: DLDataType = DLDataType::scalar(DLDataTypeCode::$code, 8 * size_of::<Self>() as u8);
        }
    )*};
}
elements!(BOOL: bool);
elements!(INT: i8, i16, i32, i64, isize);
elements!(UINT: u8, u16, u32, u64, usize);
elements!(FLOAT: f32, f64);
#[cfg(feature = "half")]
elements!(FLOAT: half::f16);
#[cfg(feature = "half")]
elements!(BFLOAT: half::bf16);

impl<'a, T: TensorElement> DeviceSlice<'a, T> {
    /// Borrows the items of a tensor of any shape, row by row. Another item type or device is an error, and so is a tensor
    /// that is not contiguous.
    ///
    /// ```
    /// # use impel::{DeviceSlice, prelude::*};
    /// # let device = Device::cpu();
    /// let tensor = device.upload(&[1, 2, 3, 4, 5, 6])?.take_dlpack(&[2, 3])?;
    /// // SAFETY: nothing else uses the tensor, and it is there until the sums have been read.
    /// let matrix = unsafe { DeviceSlice::<i32>::from_dlpack(&device, &tensor) }?;
    /// assert_eq!(matrix.iter().chunks(3).reduce(|a, b| a + b).collect()?.to_vec()?, [6, 15]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    ///
    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts), since a tensor says nothing of streams or of who else has its items.
    /// In particular each `bool` is 0 or 1.
    pub unsafe fn from_dlpack<M: ManagedTensorBase>(device: &'a Device, tensor: &'a Managed<M>) -> Result<Self> {
        let tensor = tensor.validate().map_err(malformed)?;
        // The host can read pinned memory like any other.
        let place = if matches!(tensor.device().device_type, DLDeviceType::CPU | DLDeviceType::CUDAHOST) {
            DLDevice::CPU
        } else {
            tensor.device()
        };
        if place != place_of(device) {
            let (place, wanted) = (place_name(place), place_name(place_of(device)));
            return Err(Error::invalid(format!("the tensor is on {place}, but the device is {wanted}")));
        }
        if tensor.dtype() != T::DTYPE {
            let (found, wanted) = (type_name(tensor.dtype()), type_name(T::DTYPE));
            return Err(Error::invalid(format!("the tensor holds {found}, but {wanted} is needed")));
        }
        if let Some(strides) = tensor.strides().filter(|strides| !is_contiguous(&tensor, strides)) {
            let shape = tensor.shape();
            return Err(Error::invalid(format!(
                "the tensor is not contiguous: its shape is {shape:?}, and its strides are {strides:?}"
            )));
        }
        // SAFETY: the caller's promise, and the items lie side by side.
        unsafe {
            Self::from_raw_parts(device, tensor.offset_bytes_ptr().map_err(malformed)?.cast(), tensor.num_elements())
        }
    }
}

impl<'a, T: TensorElement> DeviceSliceMut<'a, T> {
    /// [Borrows a tensor](DeviceSlice::from_dlpack) to write. One that is marked read-only is an error.
    ///
    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts).
    pub unsafe fn from_dlpack<M: ManagedTensorBase>(device: &'a Device, tensor: &'a mut Managed<M>) -> Result<Self> {
        if tensor.flags().contains(DlpackFlags::READ_ONLY) {
            return Err(Error::invalid("the tensor is read-only"));
        }
        // SAFETY: the caller's promise.
        unsafe { DeviceSlice::from_dlpack(device, tensor) }.map(Self)
    }
}

impl<T: TensorElement> DeviceVec<T> {
    /// Hands the items over to a tensor of this shape, row by row, and is left empty. A shape of another number of items is
    /// an error that leaves it as it was.
    ///
    /// Work that writes the items may still be queued. So use the tensor on the device's stream, or after
    /// [`synchronize`](Device::synchronize). Once it is deleted, the next work on that stream may reuse its memory.
    #[doc(alias("to_dlpack", "into_dlpack"))]
    pub fn take_dlpack(&mut self, shape: &[usize]) -> Result<Dlpack> {
        // A tensor cannot give its items back if a batch fails.
        Call::run(|call| {
            self.as_slice().bind(call)?;
            call.check_unless_captured("the faults before a vector becomes a tensor")
        })?;
        let len = self.len();
        if shape.iter().try_fold(1usize, |items, &extent| items.checked_mul(extent)) != Some(len) {
            return Err(Error::invalid(format!("{len} items do not make a tensor of the shape {shape:?}")));
        }
        let prepared = Dynamic::compact(shape).prepare().map_err(malformed)?;
        let device = self.device().clone();
        device.backend().queue()?;

        let mut items = Box::new(mem::replace(self, Self::with_capacity(&device, 0)?));
        let start = if len == 0 { ptr::null_mut() } else { items.as_mut_ptr() };
        let mut tensor = prepared.initialize(items);
        tensor.set_data(start.cast()).set_dtype(T::DTYPE).set_device(place_of(&device));
        // SAFETY: it owns the items, whose number its shape has.
        Ok(unsafe { tensor.finish() })
    }
}

/// No step is ever taken along an extent of 1, so its stride may be anything, and in PyTorch often is.
fn is_contiguous(tensor: &TensorRef<'_>, strides: &[i64]) -> bool {
    let mut axes = tensor.shape().iter().zip(strides).rev().filter(|&(&extent, _)| extent != 1);
    tensor.num_elements() == 0
        || axes
            .try_fold(1, |inner, (&extent, &stride)| stride.checked_mul(extent).filter(|_| stride == inner))
            .is_some()
}

#[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
fn place_of(device: &Device) -> DLDevice {
    #[cfg(feature = "gpu")]
    if let Some(cuda) = device.cuda() {
        return DLDevice::cuda(cuda.ordinal() as i32);
    }
    DLDevice::CPU
}

fn place_name(DLDevice { device_type, device_id }: DLDevice) -> String {
    match device_type {
        DLDeviceType::CPU => "the CPU".into(),
        DLDeviceType::CUDA => format!("GPU {device_id}"),
        DLDeviceType(other) => format!("a device of DLPack's type {other}"),
    }
}

fn type_name(DLDataType { code, bits, lanes }: DLDataType) -> String {
    let scalar = match code {
        DLDataTypeCode::INT => format!("i{bits}"),
        DLDataTypeCode::UINT => format!("u{bits}"),
        DLDataTypeCode::FLOAT => format!("f{bits}"),
        DLDataTypeCode::BFLOAT => format!("bf{bits}"),
        DLDataTypeCode::BOOL => "bool".into(),
        DLDataTypeCode(other) => format!("DLPack's type {other} of {bits} bits"),
    };
    if lanes == 1 { scalar } else { format!("[{scalar}; {lanes}]") }
}

fn malformed(error: impl Display) -> Error {
    Error::invalid(format!("the tensor is malformed: {error}"))
}
