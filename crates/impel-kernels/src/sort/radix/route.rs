//! The buffers that the passes move the rows between.

/// Names one of the [`Sides`]. It is never 0.
pub(super) type Side = u32;
const INPUT: Side = 1;
const SPARE: Side = 2;
const OTHER: Side = 3;
pub(super) const OUTPUT: Side = 4;

/// Equally long rows, which are the same memory only where the [`Routing`] says so.
#[derive(Clone, Copy)]
pub struct Sides<R> {
    /// The rows as they are at first.
    pub input: R,
    /// Room that nothing else uses.
    pub spare: R,
    /// More room, which no pass reads while it writes the output. So the two may be the same.
    pub other: R,
    /// Where the rows end up. Only these may have gaps between their items, and only if no pass reads them.
    pub output: R,
}

impl<R: Copy> Sides<R> {
    #[inline(always)]
    pub(super) fn get(&self, side: Side) -> R {
        let (early, late) =
            (if side == INPUT { self.input } else { self.spare }, if side == OTHER { self.other } else { self.output });
        if side <= SPARE { early } else { late }
    }
}

/// Which of the [`Sides`] differ.
#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
pub enum Routing {
    /// All but the spare rows are the same.
    InPlace,
    /// The input is the output, and the other rows are room of their own.
    InPlaceWithOther,
    /// The input is only read.
    Apart,
}

impl Routing {
    /// Where the rows are after `done` of their `moves`.
    #[inline(always)]
    pub(super) fn side(self, done: u32, moves: u32) -> Side {
        let goes_round = match self {
            Self::InPlace => false,
            Self::InPlaceWithOther => moves > 1 && !moves.is_multiple_of(2),
            Self::Apart => true,
        };
        match moves - done {
            _ if !goes_round && done.is_multiple_of(2) => OUTPUT,
            _ if !goes_round => SPARE,
            _ if done == 0 => INPUT,
            0 => OUTPUT,
            left if left.is_multiple_of(2) => OTHER,
            _ => SPARE,
        }
    }

    /// Whether the rows must still be copied to the output after so many moves.
    #[inline(always)]
    pub fn copies(self, moves: u32) -> bool {
        self.side(moves, moves) != OUTPUT
    }
}

/// The sides that a pass reads and writes, in one word.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(super) struct Route(pub u32);

impl Route {
    /// The pass has nothing to do.
    pub const SKIP: Self = Self(0);

    #[inline(always)]
    pub fn new(from: Side, to: Side) -> Self {
        Self(from << 8 | to)
    }

    #[inline(always)]
    pub fn from(self) -> Side {
        self.0 >> 8
    }

    #[inline(always)]
    pub fn to(self) -> Side {
        self.0 & 0xFF
    }
}
