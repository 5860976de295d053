//! Elements as bytes.

use impel::Element;
use std::{arch::asm, mem::MaybeUninit, ptr};

/// A byte of an element, which may be padding.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Byte(pub MaybeUninit<u8>);

// SAFETY: it holds no pointer.
unsafe impl Element for Byte {}

/// Gives padding an arbitrary but fixed value. Nothing says which bytes of an element are padding, so they cannot be
/// cleared.
pub fn freeze(bytes: &mut [Byte]) -> &mut [u8] {
    let start = bytes.as_mut_ptr().cast::<u8>();
    // SAFETY: the block stands for code that stores in each byte what the machine holds there, which initialises it.
    unsafe {
        asm!("/* {0} */", in(reg) start, options(nostack, preserves_flags));
        std::slice::from_raw_parts_mut(start, bytes.len())
    }
}

/// Appends the number of values, and their bytes.
pub fn encode<T: Element>(values: &[T], message: &mut Vec<u8>) {
    // SAFETY: any memory holds `Byte`s.
    let mut bytes = unsafe { std::slice::from_raw_parts(values.as_ptr().cast::<Byte>(), size_of_val(values)) }.to_vec();
    message.extend((values.len() as u64).to_le_bytes());
    message.extend_from_slice(freeze(&mut bytes));
}

/// # Safety
/// [`encode`] has made the message from values of this type.
pub unsafe fn decode<T: Element>(message: &[u8]) -> Vec<T> {
    let (len, bytes) = message.split_first_chunk().expect("a message starts with a count");
    let len = u64::from_le_bytes(*len) as usize;
    assert_eq!(Some(bytes.len()), len.checked_mul(size_of::<T>()));
    let mut values = Vec::<T>::with_capacity(len);
    // SAFETY: there is room for the bytes, which are those of `len` values that hold no pointer.
    unsafe {
        ptr::copy_nonoverlapping(bytes.as_ptr(), values.as_mut_ptr().cast(), bytes.len());
        values.set_len(len);
    }
    values
}
