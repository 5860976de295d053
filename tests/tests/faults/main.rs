//! Whatever goes wrong, and however many threads share a device, it still works afterwards.

mod arguments;
mod long;
mod memory;
mod panics;
mod threads;

use impel::prelude::*;
use impel_tests::{Sample, assert_same, running};

impel::kernels!();

/// An item that notices garbage.
type Item = [u32; 3];

fn items(len: usize) -> Vec<Item> {
    (0..len).map(|i| Item::of(impel_tests::h(i))).collect()
}

/// Runs a look-back over several tiles, on the state and the mailbox that the last call left.
fn assert_works(device: &Device) -> impel::Result<()> {
    let items = items(700);
    let totals = device.upload(&items)?.iter().inclusive_scan(Item::then).collect()?;
    assert_same(&totals.to_vec()?, running(items, Item::then));
    Ok(())
}

/// Asserts that a call fails in the way of a pattern, and that the device still works.
macro_rules! assert_fails {
    ($device:expr, $call:expr, $error:pat) => {{
        let error = $call.err();
        assert!(matches!(error, Some($error)), "{error:?}");
        $crate::assert_works($device)?;
    }};
}
use assert_fails;
