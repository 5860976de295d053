//! Some neighbouring lanes of a warp, which share a segment.

use super::LANES;
use crate::simt::Machine;

/// A lane's place in its team. The teams of a warp take every step together, so that they meet at each shuffle.
#[derive(Clone, Copy)]
pub struct Team {
    /// The lanes in a team.
    pub lanes: u32,
    /// This lane's number in its team.
    pub member: u32,
    /// The team's number in its warp.
    pub number: u32,
    /// The teams in a warp.
    pub count: u32,
}

impl Team {
    /// `lanes` is a power of two, and at most a warp.
    #[inline(always)]
    pub fn new(m: impl Machine, lanes: u32) -> Self {
        let (lane, shift) = (m.lane() as u32, lanes.trailing_zeros());
        Self { lanes, member: lane & (lanes - 1), number: lane >> shift, count: LANES as u32 >> shift }
    }

    /// A bit for each lane of the team.
    #[inline(always)]
    pub fn mask(self) -> u32 {
        u32::MAX >> (LANES as u32 - self.lanes) << (self.number * self.lanes)
    }
}
