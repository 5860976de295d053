//! A dependency of a dependency.

#[inline(never)]
pub fn mix(x: u32) -> u32 {
    x ^ 900_001
}
