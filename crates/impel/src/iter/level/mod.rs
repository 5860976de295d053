//! Which stages may still follow in a pipeline. The compiler tracks this, so that what type-checks is one pass.
//!
//! | Level | Made by | `zip`, segments, `dedup` | Scans, `expand`, `join` | `enumerate` |
//! |---|---|---|---|---|
//! | [`Indexed`] | A source, `map`, `zip` | yes | yes | yes |
//! | [`Filtered`] | `filter` | no | yes | no |
//! | [`Collective`] | A scan, `expand`, `join`, `flatten`, `transpose`, a reduce of `chunks`, `segments` or `columns` | no | no | yes |
//! | [`Packed`] | `dedup`, or a collective stage with a filter | no | no | no |
//! | [`Keyed`] | `reduce_by_key` | only `reduce_by_key` | no | no |
//!
//! Per-item stages and consumers follow any level. Only a generic function that scans a filtered pipeline needs to name
//! one: it takes an `impl DeviceIterator<Item = T, Level = Filtered>`.

mod keyed;

pub use keyed::AllowsKeyedReduce;

mod private {
    #[expect(unnameable_types)]
    pub trait Sealed {}
}

/// One of the levels.
pub trait Level: private::Sealed {
    /// The level after a filter.
    type Filtered: Level;
}

macro_rules! levels {
    ($($(#[$doc:meta])* $level:ident, filtered: $filtered:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub enum $level {}
        impl private::Sealed for $level {}
        impl Level for $level {
            type Filtered = $filtered;
        }
    )*};
}

levels! {
    /// Any item can be read by its position.
    Indexed, filtered: Filtered;
    /// A filter has dropped items, and there is no collective stage yet.
    Filtered, filtered: Filtered;
    /// There is a collective stage, and the number of items is known.
    Collective, filtered: Packed;
    /// There is a collective stage, and the number of items is not known.
    Packed, filtered: Packed;
    /// The one collective stage is a keyed reduce, which another may follow.
    Keyed, filtered: Keyed;
}

/// The levels that have no collective stage yet.
#[diagnostic::on_unimplemented(
    message = "this stage needs a pipeline that is known to have no collective stage yet",
    label = "the pipeline has one already, or its type does not say",
    note = "if it is an `impl DeviceIterator`, ask for `impl IndexedDeviceIterator`, or for `Level = Filtered`",
    note = "a pipeline has at most one collective stage: store the items with `.collect()?`, and go on from `.iter()`"
)]
pub trait AllowsCollective: Level {
    /// The level after a scan.
    type Scanned: Level;
}

impl AllowsCollective for Indexed {
    type Scanned = Collective;
}

impl AllowsCollective for Filtered {
    type Scanned = Packed;
}

/// The levels at which each item knows its position.
#[diagnostic::on_unimplemented(
    message = "the items' positions are not known here",
    label = "an earlier stage drops items, or the pipeline's type does not say",
    note = "if it is an `impl DeviceIterator`, ask for `impl IndexedDeviceIterator`",
    note = "put `enumerate` before the stage that drops items, or store them first with `.collect()?`"
)]
pub trait KnowsPositions: Level {}

impl KnowsPositions for Indexed {}
impl KnowsPositions for Collective {}
