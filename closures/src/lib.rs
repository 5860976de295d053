//! What the programs of `cargo xtask closures` share: inputs, and the comparison of a device with the host.

mod certain;
mod kernel;
mod value;

pub use certain::Certain;
pub use kernel::{Kernel, Verdict};
pub use value::{Either, Packed, Padded, Value};

use impel::Device;
use std::{env, error::Error, panic};

/// Checks the closures of one kernel, and passes on each one's seed and verdict.
pub type Check = fn(&Device, &mut dyn FnMut(u64, Verdict));

/// The whole of a program. With the arguments `K N` it checks every `N`th kernel, from the `K`th on.
///
/// It prints the device's name, and then a line of fields between tabs for each closure. It has one thread, so that a
/// lost CUDA context is blamed on the right closure.
pub fn main(kernels: &[Check]) -> Result<(), Box<dyn Error>> {
    let argument = |index, default| env::args().nth(index).map_or(Ok(default), |text| text.parse());
    let device = Device::best()?;
    println!("{}", device.name());
    // Closures panic by the million.
    panic::set_hook(Box::new(|_| {}));
    for check in kernels.iter().skip(argument(1, 0)?).step_by(argument(2, 1)?) {
        check(&device, &mut |seed, verdict| match verdict {
            Verdict::Same => println!("{seed}\tsame"),
            Verdict::Unspecified => println!("{seed}\tunspecified"),
            Verdict::Differs { input, host, device } => {
                println!("{seed}\tdiffers\t{input}\t{host}\t{}", device.replace(['\t', '\n'], " "));
            }
        });
        device.synchronize()?;
    }
    Ok(())
}

/// Items to be overwritten.
pub fn filler<T: Value>(len: usize) -> Vec<T> {
    vec![T::random(&mut fastrand::Rng::with_seed(0)); len]
}

/// Keys for `len` items, in runs that are short at first and then long.
pub fn keys(len: usize) -> Vec<u32> {
    (0..len as u32).map(u32::isqrt).collect()
}
