//! The first passes of work on whole rows.

use super::queue;
use crate::{Result, call::Call};
use impel_kernels::{
    consumer::Write,
    feed::{Linear, Scan},
    func::Operator,
    pass::Feed,
    rows::{Earlier, NoteLength, Places, Ragged, ReduceRows, SetHead, Unchanged},
    source::{Slice, Source},
    step::{Enumerate, Map, Stepped},
    tuning::rows::ALWAYS_HELD,
};

/// Has first passes enter the heads of rows in a table.
///
/// # Safety
/// Unless an earlier step fails, the feed marks position 0, and at most `most_rows` in all that lie below `len`.
pub unsafe fn places(
    call: &mut Call,
    marked: impl Feed<Item = (bool, usize)>,
    len: usize,
    most_rows: usize,
) -> Result<Ragged> {
    #[inline]
    fn summary(word: (usize, u64)) -> (bool, Earlier) {
        (false, Earlier::of(word))
    }
    let words = Ragged::words(len);
    let (heads, earlier) = (call.scratch::<u64>(words + 1)?, call.scratch(words)?);
    // SAFETY: the caller's promise, and these are the passes that it asks for.
    let places = unsafe { Ragged::new(heads, earlier, len, most_rows) };
    call.before(move |call| {
        // SAFETY: they are this call's.
        unsafe { call.backend().fill(heads.start().cast(), 0, 2 * heads.len()) }?;
        super::drain(call, Stepped { input: marked, step: SetHead(places) })?;
        let numbered = Stepped { input: Linear(heads.part(0..words)), step: Enumerate };
        let scan = Scan::exclusive(Stepped { input: numbered, step: Map(summary) }, Earlier::NONE, Earlier::and);
        queue(call, Stepped { input: scan, step: NoteLength(places) }, Write(earlier))
    });
    Ok(places)
}

/// Has a first pass store the total of each row, unless the main pass `flattens` and then holds them all.
///
/// # Safety
/// The places are those of the operands, which may be read again.
pub unsafe fn totals<T: Copy, P: Places>(
    call: &mut Call,
    operands: impl Source<Item = T>,
    places: P,
    op: impl Operator<T>,
    flattens: bool,
) -> Result<Slice<T>> {
    let are_within = move |length| places.width().is_some_and(|width| width <= length);
    let totals = call.scratch(if flattens && are_within(ALWAYS_HELD) { 0 } else { places.most_rows() })?;
    call.before(move |call| {
        if are_within(call.held_row) {
            return Ok(());
        }
        assert_eq!(totals.len(), places.most_rows());
        // SAFETY: the caller's promise, and there is room.
        let totals_feed = unsafe { ReduceRows::new(operands, Unchanged, places, op, call.held_row) };
        queue(call, totals_feed, Write(totals))
    });
    Ok(totals)
}
