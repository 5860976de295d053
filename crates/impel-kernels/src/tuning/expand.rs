//! The shape of an `expand` that goes [at once](crate::feed::AtOnce).

use super::{Architecture, Limits, MAX_WARPS, afford};

/// How warps share the windows of rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Teams {
    /// The warps in a block: whole teams.
    pub warps: u32,
    /// The warps that share a window: a power of two.
    pub size: u32,
    /// The most outputs for each of them. A window with more is put off.
    pub share: u32,
}

impl Limits {
    /// The teams for so many rows, unless these are to have a first pass.
    pub fn teams(&self, rows: usize) -> Option<Teams> {
        match self.architecture {
            Architecture::Cpu => None,
            // Its tests are built with debug assertions, and must reach teams of several sizes all the same.
            Architecture::Emulator => Some(Teams { warps: 4, size: 1 << (rows % 3), share: 160 }),
            // A panic is to name the position of its item, which only a first pass can tell.
            Architecture::Sm(_) if cfg!(debug_assertions) => None,
            Architecture::Sm(_) => {
                // Large teams balance long rows, but each wave of warps waits for its rows before it does anything.
                let size = afford(2 * self.resident_warps(), rows.div_ceil(self.lanes()), MAX_WARPS) as u32;
                // A lone warp should not take much longer for its share than two more launches would.
                Some(Teams { warps: size.max(4), size, share: 3072 })
            }
        }
    }
}
