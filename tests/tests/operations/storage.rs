//! Buffers and their views.

use impel::{DeviceSlice, DeviceSliceMut, Error, prelude::*};
use impel_tests::{assert_same, everywhere};

#[test]
fn a_buffer_follows_a_vec() {
    everywhere(|device| {
        let (mut rng, mut model, mut x) = (device.rng(), Vec::new(), DeviceVec::with_capacity(device, 0)?);
        for _ in 0..120 {
            let (len, value, start) = (rng.below(700), rng.bits() as u32, rng.below(model.len() + 1));
            let part = start..start + rng.below(model.len() - start + 1);
            match rng.below(8) {
                0 => {
                    let words = rng.words(len);
                    x.extend_from_slice(&words)?;
                    model.extend(words);
                }
                1 => {
                    x.resize(len, value)?;
                    model.resize(len, value);
                }
                2 => {
                    x.truncate(len);
                    model.truncate(len);
                }
                3 => {
                    x.reserve(len)?;
                    assert!(x.capacity() >= model.len() + len);
                }
                4 => {
                    x.slice_mut(part.clone())?.fill(value)?;
                    model[part.clone()].fill(value);
                }
                5 => {
                    let words = rng.words(part.len());
                    x.split_at_mut(start)?.1.slice_mut(..part.len())?.copy_from(&words)?;
                    model[part.clone()].copy_from_slice(&words);
                }
                6 => x = x.clone(),
                _ => {
                    assert_eq!(x.slice(part.clone())?.to_vec()?, model[part]);
                    assert_eq!(x.get(start).ok(), model.get(start).copied());
                }
            }
            assert_same(&x.to_vec()?, model.iter().copied());
        }
        Ok(())
    });
}

#[test]
#[expect(clippy::reversed_empty_ranges)]
fn bad_ranges_and_lengths_are_errors() {
    everywhere(|device| {
        let mut x = device.upload(&[1u32, 2, 3])?;
        assert!(matches!(x.slice(2..5), Err(Error::BadRange { start: 2, end: 5, len: 3, .. })));
        assert!(matches!(x.slice_mut(2..1), Err(Error::BadRange { start: 2, end: 1, .. })));
        assert!(matches!(x.split_at_mut(4), Err(Error::BadRange { .. })));
        assert!(x.slice(..=usize::MAX).is_err());
        assert!(matches!(x.get(3), Err(Error::IndexOutOfRange { index: 3, len: 3, .. })));
        assert!(matches!(x.get(usize::MAX), Err(Error::IndexOutOfRange { len: 3, .. })));
        assert!(matches!(x.copy_from(&[7; 4]), Err(Error::LengthMismatch { left: 3, right: 4, .. })));
        assert!(matches!(x.copy_to(&mut [0; 2]), Err(Error::LengthMismatch { left: 3, right: 2, .. })));
        assert!(x.slice(3..)?.is_empty());
        assert_eq!(x.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn pinned_memory_may_change_as_soon_as_a_copy_returns() {
    everywhere(|device| {
        let len = if device.is_fast() { 1 << 24 } else { 1000 };
        let mut host = device.pinned(7u32, len)?;
        let x = device.upload(&host)?;
        host[len - 1] = 8;
        assert_eq!(x.get(len - 1)?, 7);
        x.copy_to(&mut host)?;
        assert_eq!(host[len - 1], 7);
        assert!(device.pinned(0u32, 0)?.is_empty());
        Ok(())
    });
}

#[test]
fn debug_shows_the_first_items() {
    everywhere(|device| {
        let mut x = device.upload(&[1u32; 20])?;
        assert_eq!(format!("{:?}", x.slice_mut(..2)?), "[1, 1]");
        assert_eq!(format!("{x:?}"), format!("[{}... 4 more]", "1, ".repeat(16)));
        assert_eq!(format!("{:?}", device.pinned(1u32, 20)?), format!("{x:?}"));
        Ok(())
    });
}

#[test]
fn raw_parts_borrow_without_a_copy() {
    everywhere(|device| {
        let mut x = device.upload(&[1u32, 2, 3, 4])?;
        let start = x.as_mut_ptr();
        // SAFETY: `x` outlives the slices and is not used meanwhile, and the bad pointers are refused unread.
        unsafe {
            DeviceSliceMut::from_raw_parts(device, start.wrapping_add(1), 2)?.fill(9)?;
            assert_eq!(DeviceSlice::from_raw_parts(device, start, 3)?.to_vec()?, [1, 9, 9]);
            assert!(DeviceSlice::<u32>::from_raw_parts(device, std::ptr::null(), 0)?.is_empty());
            assert!(DeviceSlice::<u32>::from_raw_parts(device, std::ptr::null(), 1).is_err());
            assert!(DeviceSlice::from_raw_parts(device, start.wrapping_byte_add(1), 1).is_err());
        }
        assert_eq!(x.to_vec()?, [1, 9, 9, 4]);
        Ok(())
    });
}
