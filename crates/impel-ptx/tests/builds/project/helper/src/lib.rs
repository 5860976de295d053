//! A dependency that knows nothing of impel.

pub static TABLE: [u32; 4] = [1, 2, 3, 4];

#[inline(never)]
pub fn opaque(x: u32) -> u32 {
    deep::mix(TABLE[x as usize])
}

#[inline]
pub fn old_panic(x: u32) -> u32 {
    if x == 3 {
        panic!("three");
    }
    x
}
