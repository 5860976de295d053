//! The key to the tuning table.

use super::max;

/// All that the table knows of a pass: sizes and kinds of work, never which closures it runs.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The bytes that are loaded ahead for each item.
    pub loaded: usize,
    /// The size of the widest item that is loaded or stored in runs.
    pub widest: usize,
    /// The size of the largest item that registers hold.
    pub largest: usize,
    /// The shared memory that each item of a span takes until the look-back is done.
    pub held: usize,
    /// The shared memory that each item of a haul takes.
    pub hauled: usize,
    /// Whether tiles are joined by a look-back.
    pub looks_back: bool,
    /// Whether each round is reduced across the warp.
    pub folds: bool,
    /// Whether each round is packed across the warp.
    pub packs: bool,
    /// Whether a GPU holds only a bit of each item, in place of the `held` bytes.
    pub picks: bool,
    /// Whether it reduces by key. A round of that is much code, which the driver takes long to compile.
    pub keyed: bool,
    /// Whether each warp starts with a search for its span.
    pub searches: bool,
    /// Whether it keeps looking things up in a table or in offsets, beside the items that it loads.
    pub looks_up: bool,
    /// Whether a step calls a function that may be the user's.
    pub calls: bool,
    /// Whether such a function has been lent buffers.
    pub reads_buffers: bool,
    /// Whether it expands rows. Its closures then make their own loads.
    pub expands: bool,
    /// Whether it tells closures each item's column, by which they are likely to load.
    pub numbers_columns: bool,
    /// Whether neighbouring items must go to neighbouring lanes.
    pub striped: bool,
    /// The size of the items that it merges, or 0 if it merges none.
    pub merged: usize,
    /// Whether it ends in bins.
    pub bins: bool,
    /// Whether they are the groups of unsorted keys, whose table takes a multiprocessor's shared memory.
    pub groups: bool,
    /// Whether their values are so large that they take locks. A round of that is much code, and takes many registers.
    pub locks: bool,
    /// Whether the length of its source is on the device.
    pub bounded: bool,
}

impl Profile {
    /// Adds nothing.
    pub const NONE: Self = Self {
        loaded: 0,
        widest: 0,
        largest: 0,
        held: 0,
        hauled: 0,
        looks_back: false,
        folds: false,
        packs: false,
        picks: false,
        keyed: false,
        searches: false,
        looks_up: false,
        calls: false,
        reads_buffers: false,
        expands: false,
        numbers_columns: false,
        striped: false,
        merged: 0,
        bins: false,
        groups: false,
        locks: false,
        bounded: false,
    };

    /// A buffer that is accessed in runs.
    pub const fn column<T>() -> Self {
        Self { widest: size_of::<T>(), largest: size_of::<T>(), ..Self::NONE }
    }

    /// Both in one pass.
    pub const fn and(self, other: Self) -> Self {
        Self {
            loaded: self.loaded + other.loaded,
            widest: max(self.widest, other.widest),
            largest: max(self.largest, other.largest),
            held: self.held + other.held,
            hauled: self.hauled + other.hauled,
            looks_back: self.looks_back | other.looks_back,
            folds: self.folds | other.folds,
            packs: self.packs | other.packs,
            picks: self.picks | other.picks,
            keyed: self.keyed | other.keyed,
            searches: self.searches | other.searches,
            looks_up: self.looks_up | other.looks_up,
            calls: self.calls | other.calls,
            reads_buffers: self.reads_buffers | other.reads_buffers,
            expands: self.expands | other.expands,
            numbers_columns: self.numbers_columns | other.numbers_columns,
            striped: self.striped | other.striped,
            merged: max(self.merged, other.merged),
            bins: self.bins | other.bins,
            groups: self.groups | other.groups,
            locks: self.locks | other.locks,
            bounded: self.bounded | other.bounded,
        }
    }
}
