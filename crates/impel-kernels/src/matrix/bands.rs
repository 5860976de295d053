//! How the rows of a matrix are shared among warps.

use super::item_bytes;
use crate::{
    divisor::Divisor,
    source::Source,
    tuning::{Limits, Tile, matrix::Reach},
};
use core::ops::Range;

/// The rows of a matrix, cut into bands that are equally high but for the last.
///
/// A unit of work is one column of one band. In a *narrow* matrix, of which a warp holds whole rows side by side, it is
/// one lane of the band's warp instead.
#[derive(Clone, Copy)]
pub struct Bands {
    pub(super) width: Divisor,
    pub(super) height: usize,
    /// The rows of a band.
    pub(super) rows: usize,
    /// The rows that a warp holds side by side, or 0 unless the matrix is narrow.
    pub(super) abreast: usize,
    /// The units of work in all.
    pub(super) units: usize,
    /// The units that a warp walks down at once.
    pub(super) span: usize,
}

/// Neighbouring columns of one band, which a CPU walks down together.
pub(super) struct Strip {
    /// Its first unit of work.
    pub unit: usize,
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Bands {
    /// Those for totals of type `T` over a source, whose length is a multiple of the width. A scan `rereads` them.
    pub fn new<I: Source, T>(limits: &Limits, input: &I, width: usize, rereads: bool) -> Self {
        let (height, lanes) = (input.len() / width, limits.lanes());
        let abreast = if lanes > 1 { lanes / width } else { 0 };
        let (units, reach) = match abreast {
            0 => (width, Reach::wide(item_bytes::<I>(), size_of::<T>(), false)),
            _ => (lanes, Reach::narrow(item_bytes::<I>())),
        };
        let rows = if height <= limits.short_band() {
            height.max(1)
        } else {
            limits.band_rows(height, units, lanes * reach.columns, abreast.max(1) * reach.rows, rereads).min(height)
        };
        let units = units * height.div_ceil(rows);
        Self { width: Divisor::new(width), height, rows, abreast, units, span: Self::span::<T>(limits, units, reach) }
    }

    /// One band, which is never narrow. See [`Reach::wide`] for `is_shallow`.
    pub(super) fn one<I: Source, T>(limits: &Limits, input: &I, width: usize, is_shallow: bool) -> Self {
        let (height, units) = (input.len() / width, width.min(input.len()));
        let span = Self::span::<T>(limits, units, Reach::wide(item_bytes::<I>(), size_of::<T>(), is_shallow));
        Self { width: Divisor::new(width), height, rows: height.max(1), abreast: 0, units, span }
    }

    fn span<T>(limits: &Limits, units: usize, reach: Reach) -> usize {
        if limits.lanes() == 1 { limits.strip(units, size_of::<T>()) } else { limits.lanes() * reach.columns }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.height.div_ceil(self.rows)
    }

    /// The columns of all bands together.
    pub fn columns(&self) -> usize {
        self.count() * self.width.get()
    }

    /// All but the last. There is one.
    pub fn but_last(self) -> Self {
        let count = self.count();
        Self { height: (count - 1) * self.rows, units: self.units / count * (count - 1), ..self }
    }

    #[inline(always)]
    pub(super) fn is_narrow(&self) -> bool {
        self.abreast > 0
    }

    pub(super) fn warps(&self) -> usize {
        self.units.div_ceil(self.span)
    }

    /// The shape of a launch in which a warp's units count as so much work.
    pub(super) fn tile(&self, limits: &Limits, span: usize) -> Tile {
        limits.walking_tile(self.warps(), span)
    }

    /// The strips of some units, in order. None has more than a span, or than the width.
    #[inline(always)]
    pub(super) fn strips(&self, mut units: Range<usize>) -> impl Iterator<Item = Strip> {
        core::iter::from_fn(move || {
            let (unit, (band, column)) = (units.start, self.width.divide(units.start));
            let len = units.len().min(self.span).min(self.width.get() - column);
            units.start += len;
            let rows = band * self.rows..self.height.min((band + 1) * self.rows);
            (len > 0).then_some(Strip { unit, columns: column..column + len, rows })
        })
    }
}
