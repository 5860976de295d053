//! Bitmaps, in Arrow's order.

use impel::{Error, prelude::*};
use impel_tests::{assert_same, everywhere};

fn unpacked(bytes: &[u8]) -> Vec<bool> {
    bytes.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1)).collect()
}

fn packed(bits: &[bool]) -> Vec<u8> {
    bits.chunks(8).map(|bits| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit))).collect()
}

#[test]
fn slices_at_any_bit() {
    everywhere(|device| {
        let mut rng = device.rng();
        for len in device.few_lengths() {
            let words = rng.words(len);
            let values = device.upload(&words)?;
            for offset in [0, 1 + rng.below(6), 7, 8 + rng.below(50)] {
                // The bitmap ends with the last bit's byte, so the emulator sees any read past that.
                let bytes: Vec<_> = (0..(offset + len).div_ceil(8)).map(|_| rng.bits() as u8).collect();
                let (bitmap, bits) = (device.upload(&bytes)?, &unpacked(&bytes)[offset..][..len]);
                let slice = bitmap.iter().bits().skip(offset).take(len);
                assert_same(&slice.clone().collect()?.to_vec()?, bits.iter().copied());
                assert_same(&slice.clone().collect_bits()?.to_vec()?, packed(bits));

                let nullable = values.iter().zip(slice).rev().map(|(value, is_valid)| is_valid.then_some(value));
                let expected = words.iter().zip(bits).rev().map(|(&value, is_valid)| is_valid.then_some(value));
                assert_same(&nullable.collect()?.to_vec()?, expected);
            }
        }
        Ok(())
    });
}

#[test]
fn closures_make_the_bytes() {
    everywhere(|device| {
        let negated = |bytes: &[u8], bad: u8| {
            let bytes = device.upload(bytes)?;
            bytes.iter().map(move |byte| if byte == bad { panic!("a bad byte") } else { !byte }).bits().collect_bits()
        };
        let bytes: Vec<_> = (1..=255).collect();
        assert_same(&negated(&bytes, 0)?.to_vec()?, bytes.iter().map(|byte| !byte));
        assert!(matches!(negated(&bytes, 77), Err(Error::Panic { .. })));
        Ok(())
    });
}

#[test]
fn too_many_bits_are_an_error() {
    everywhere(|device| {
        let last = |len| device.repeat(0x80u8, len).bits().skip(usize::MAX - 9).collect();
        assert_eq!(last(usize::MAX / 8)?.to_vec()?, [false, true]);
        assert!(matches!(last(usize::MAX / 8 + 1), Err(Error::TooLong { .. })));
        Ok(())
    });
}
