use impel::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Element)]
struct Byte(u8);

impl impel::Atomic for Byte {
    type Cell = std::sync::atomic::AtomicU64;
}

fn main() {}
