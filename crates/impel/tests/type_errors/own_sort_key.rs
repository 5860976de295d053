use impel::prelude::*;

#[derive(Clone, Copy, Element)]
struct Byte(u8);

impl impel_kernels::sort::Key for Byte {
    const BITS: u32 = 1;

    fn bits(&self, _: bool) -> u128 {
        self.0.into()
    }
}

fn main() {}
