use impel::iter::{ByWidth, Identity, Lending, NeverEmpty};

struct Own;

impl NeverEmpty for Own {}

fn main() {
    let _ = (ByWidth(0), Lending((), (), 0), Identity);
}
