//! Tensors that impel hands over, and those of other code.

use dlpark::{
    DlpackFlags, Managed, ManagedTensorBase,
    ffi::{DLDataType, DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLTensor},
    metadata::Dynamic,
    versioned::Dlpack,
};
use half::bf16;
use impel::{DeviceSlice, DeviceSliceMut, Error, Result, prelude::*};
use impel_tests::{Kind, Target, assert_same, everywhere, reason};
use std::thread;

impel::kernels!();

fn place(device: &Target) -> DLDevice {
    if device.kind == Kind::Gpu { DLDevice::cuda(0) } else { DLDevice::CPU }
}

/// Other code's tensor over the numbers from 0 to 23 on a device, which `change` may make anything else.
fn foreign<M: ManagedTensorBase>(
    device: &Target,
    (shape, strides): (&[i64], &[i64]),
    change: impl FnOnce(&mut DLTensor),
) -> Result<Managed<M>> {
    let mut items = Box::new(device.upload(&Vec::from_iter(0..24))?);
    let start: *mut i32 = items.as_mut_ptr();
    let mut tensor = Dynamic::new(shape, strides).initialize_as::<M>(items).unwrap();
    let place = place(device);
    change(tensor.set_data(start.cast()).set_dtype(DLDataType::I32).set_device(place).tensor_mut());
    // SAFETY: it owns its items, and each test stays within them or is refused.
    Ok(unsafe { tensor.finish() })
}

fn read<M: ManagedTensorBase>(device: &Device, tensor: &Managed<M>) -> Result<Vec<i32>> {
    // SAFETY: nothing else uses it, and `to_vec` waits.
    unsafe { DeviceSlice::from_dlpack(device, tensor) }?.to_vec()
}

#[test]
fn items_go_over_and_come_back_with_no_copy() {
    everywhere(|device| {
        let mut x = device.range(0..600u16).map(|i| bf16::from_f32(i.into())).collect()?;
        let start = x.as_ptr();
        let mut tensor = x.take_dlpack(&[2, 3, 100])?;
        let seen = tensor.validate_export().unwrap();
        assert_eq!((seen.shape(), seen.strides()), (&[2, 3, 100][..], Some(&[300, 100, 1][..])));
        assert_eq!((seen.dtype(), seen.data_ptr(), x.len()), (DLDataType::BF16, start.cast(), 0));
        assert_eq!(seen.device(), place(device));

        // SAFETY: nothing else uses it, and `to_vec` waits.
        let mut back = unsafe { DeviceSliceMut::<bf16>::from_dlpack(device, &mut tensor) }?;
        back.iter_mut().for_each(|value| *value = -*value)?;
        assert_eq!(back.as_ptr(), start);
        assert_same(&back.to_vec()?, (0..600u16).map(|i| -bf16::from_f32(i.into())));

        // The memory is the tensor's until that is deleted, on any thread.
        let other = DeviceVec::<bf16>::with_capacity(device, 600)?;
        assert_ne!(other.as_ptr(), start);
        thread::spawn(move || drop(tensor)).join().unwrap();
        assert_eq!(DeviceVec::<bf16>::with_capacity(device, 600)?.as_ptr(), start);
        Ok(())
    });
}

#[test]
fn a_tensor_may_be_a_scalar_or_empty() {
    everywhere(|device| {
        assert_eq!(read(device, &device.upload(&[7])?.take_dlpack(&[])?)?, [7]);
        let empty = device.sibling()?.zeros::<i32>(0)?.take_dlpack(&[3, 0])?;
        assert!(empty.validate().unwrap().data_ptr().is_null());
        assert_eq!(read(device, &empty)?, []);
        Ok(())
    });
}

#[test]
fn masks_and_indices_are_tensors_too() {
    everywhere(|device| {
        let (mask, order) =
            (device.upload(&[true, false])?.take_dlpack(&[2])?, device.upload(&[1usize])?.take_dlpack(&[])?);
        assert_eq!(
            [&mask, &order].map(|tensor| tensor.validate().unwrap().dtype()),
            [DLDataType::BOOL, DLDataType::U64]
        );
        // SAFETY: nothing else uses it, and `to_vec` waits.
        assert_eq!(unsafe { DeviceSlice::<bool>::from_dlpack(device, &mask) }?.to_vec()?, [true, false]);
        Ok(())
    });
}

#[test]
fn a_wrong_shape_loses_nothing() {
    everywhere(|device| {
        let mut x = device.upload(&[1, 2, 3, 4])?;
        for shape in [&[][..], &[5], &[4, 0], &[usize::MAX / 2 + 2, 4]] {
            assert!(reason(x.take_dlpack(shape)).contains(&format!("{shape:?}")));
        }
        assert_eq!(x.to_vec()?, [1, 2, 3, 4]);
        assert!(reason(device.zeros::<i32>(0)?.take_dlpack(&[0, usize::MAX])).contains("malformed"));
        Ok(())
    });
}

#[test]
fn no_tensor_is_made_of_what_a_batch_has_failed_to_write() {
    everywhere(|device| {
        let picked = |last: i32, tensor: &mut Option<Dlpack>| {
            device.batch(|| {
                *tensor = Some(
                    device.range(last - 1..last + 1).gather_from(device.range(5..9)).collect()?.take_dlpack(&[2])?,
                );
                Ok(())
            })
        };
        let mut tensor = None;
        assert!(matches!(picked(4, &mut tensor), Err(Error::IndexOutOfRange { .. })) && tensor.is_none());
        picked(3, &mut tensor)?;
        assert_eq!(read(device, &tensor.take().unwrap())?, [7, 8]);

        // Nor of a vector whose length the batch leaves alone.
        let mut x = device.upload(&[1, 2])?;
        let outcome = device.batch(|| {
            device.range(3..5).gather_from(device.range(5..9)).collect_into(&mut x)?;
            x.take_dlpack(&[2]).map(|made| tensor = Some(made))
        });
        assert!(matches!(outcome, Err(Error::IndexOutOfRange { .. })) && tensor.is_none());
        Ok(())
    });
}

#[test]
fn any_contiguous_tensor_is_borrowed() {
    everywhere(|device| {
        let layouts: [(&[i64], &[i64], i32); 4] = [
            (&[2, 3, 4], &[12, 4, 1], 24),
            (&[1, 5], &[12, 1], 5),
            (&[3, 1, 2], &[2, -7, 1], 6),
            (&[0, 2], &[1, 9], 0),
        ];
        for (shape, strides, len) in layouts {
            let tensor: Dlpack = foreign(device, (shape, strides), |_| ())?;
            assert_same(&read(device, &tensor)?, 0..len);
        }
        for device_type in [DLDeviceType::CPU, DLDeviceType::CUDAHOST].into_iter().filter(|_| device.kind == Kind::Cpu)
        {
            let host: Dlpack =
                foreign(device, (&[2], &[1]), |tensor| tensor.device = DLDevice { device_type, device_id: 3 })?;
            assert_eq!(read(device, &host)?, [0, 1]);
        }
        let old = foreign::<DLManagedTensor>(device, (&[2, 2], &[2, 1]), |tensor| {
            (tensor.byte_offset, tensor.strides) = (12, std::ptr::null_mut())
        })?;
        assert_eq!(read(device, &old)?, [3, 4, 5, 6]);
        Ok(())
    });
}

#[test]
fn any_other_is_an_error_that_says_why() {
    everywhere(|device| {
        let refusal = |layout, change: fn(&mut DLTensor)| {
            Ok::<_, Error>(reason(read(device, &foreign::<DLManagedTensorVersioned>(device, layout, change)?)))
        };
        let gappy: [(&[i64], &[i64]); 4] = [(&[3, 2], &[1, 3]), (&[2, 2], &[4, 1]), (&[3], &[0]), (&[3], &[2])];
        for layout in gappy {
            assert!(refusal(layout, |_| ())?.starts_with("the tensor is not contiguous"));
        }
        let row: (&[i64], &[i64]) = (&[4], &[1]);
        assert_eq!(refusal(row, |tensor| tensor.dtype = DLDataType::F32)?, "the tensor holds f32, but i32 is needed");
        assert!(refusal(row, |tensor| tensor.dtype.lanes = 2)?.contains("holds [i32; 2]"));
        assert!(refusal(row, |tensor| tensor.device = DLDevice::cuda(9))?.starts_with("the tensor is on GPU 9, but"));
        assert!(refusal(row, |tensor| tensor.device.device_type = DLDeviceType::METAL)?.contains("type 8"));
        assert!(refusal(row, |tensor| tensor.byte_offset = 1)?.contains("align"));
        assert!(refusal(row, |tensor| tensor.data = std::ptr::null_mut())?.contains("null"));

        let mut tensor: Dlpack = foreign(device, row, |_| ())?;
        // SAFETY: the flag only forbids, and nothing is written.
        let outcome = unsafe {
            *tensor.flags_mut() = DlpackFlags::READ_ONLY;
            DeviceSliceMut::<i32>::from_dlpack(device, &mut tensor)
        };
        assert_eq!(reason(outcome), "the tensor is read-only");
        assert_eq!(read(device, &tensor)?, [0, 1, 2, 3]);
        Ok(())
    });
}
