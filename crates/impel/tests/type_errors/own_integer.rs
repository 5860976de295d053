use impel::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Element)]
struct Byte(u8);

impl impel_kernels::index::Integer for Byte {
    fn widen(self) -> i128 {
        0
    }

    fn advance(self, _: usize) -> Self {
        self
    }
}

fn main() {}
