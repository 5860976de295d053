//! The lengths that a vector goes back to if a batch fails.

use crate::call::{Promise, Verdict};

/// The changes of length that rest on steps of one batch.
#[derive(Clone)]
pub struct Undo {
    /// That of the latest.
    promise: Promise,
    /// Each step, with how many items are valid if it fails or is skipped.
    earlier_lens: Vec<(u64, usize)>,
}

impl Undo {
    /// Adds a change from `len` to those that are not known to have happened.
    pub fn extend(undo: &mut Option<Box<Self>>, promise: Promise, len: usize) {
        match undo {
            Some(undo) if undo.promise.is_beside(&promise) => {
                undo.earlier_lens.push((promise.step, len));
                undo.promise = promise;
            }
            _ => *undo = Some(Box::new(Self { earlier_lens: vec![(promise.step, len)], promise })),
        }
    }

    /// The true length of a vector that hopes for `len`, and the promise that this still rests on.
    pub fn apply(&self, len: usize) -> (usize, Option<&Promise>) {
        match self.promise.verdict() {
            Verdict::Open => (len, Some(&self.promise)),
            Verdict::Kept => (len, None),
            Verdict::Broken(failed) => {
                (self.earlier_lens.iter().find(|(step, _)| *step >= failed).map_or(0, |(_, len)| *len), None)
            }
        }
    }

    /// Whether the batch is known to have failed before the latest change.
    pub fn has_happened(&self) -> bool {
        matches!(self.promise.verdict(), Verdict::Broken(_))
    }

    /// Notes that the items from `len` on are gone, whatever becomes of the batch.
    pub fn forget_from(&mut self, len: usize) {
        self.earlier_lens.iter_mut().for_each(|(_, earlier)| *earlier = len.min(*earlier));
    }
}
