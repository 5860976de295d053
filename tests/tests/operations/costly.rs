//! What the tests of costly closures share.

use impel::Result;
use impel_emulator::{Options, Schedule};
use impel_tests::{Target, emulated, is_chosen, on_hardware};

/// Runs the body on the CPU, on the GPU, and on an emulator for which every closure has this cost.
pub fn costing(closure_cost: u32, body: impl Fn(&Target) -> Result<()>) {
    on_hardware(&body);
    if is_chosen("emulator") {
        let options = Options { closure_cost, schedule: Schedule::Reversed, ..Options::default() };
        body(&emulated(options).0).unwrap();
    }
}

/// A loop of a few turns, whose number the compiler cannot know.
pub fn churn(word: u32) -> u32 {
    (0..1 + word % 4).fold(word, |word, _| (word ^ word >> 15).wrapping_mul(0x2C1B_3C6D))
}
