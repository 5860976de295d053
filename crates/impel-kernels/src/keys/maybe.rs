//! A value that a lane may have, for code that votes between looking at it and looking again.

use core::{hint::select_unpredictable, mem::MaybeUninit};

/// Like an `Option`, but rustc cannot tell from the path taken whether it is there. Otherwise it would copy a vote into
/// the branches before it, which makes every vote of the kernel slow.
#[derive(Clone, Copy)]
pub(super) struct Maybe<T: Copy> {
    is_there: bool,
    value: MaybeUninit<T>,
}

impl<T: Copy> Maybe<T> {
    #[inline(always)]
    pub fn new(value: Option<T>) -> Self {
        let (is_there, value) = crate::fault::split(value);
        Self { is_there, value }
    }

    #[inline(always)]
    pub fn is_there(self) -> bool {
        hidden(self.is_there)
    }

    #[inline(always)]
    pub fn get(self) -> Option<T> {
        // SAFETY: it is initialised if it is there.
        if self.is_there() { Some(unsafe { self.value.assume_init() }) } else { None }
    }

    /// Itself if a condition holds, and otherwise nothing.
    #[inline(always)]
    pub fn only_if(self, condition: bool) -> Self {
        Self { is_there: self.is_there & condition, ..self }
    }
}

impl<K: Copy, V: Copy> Maybe<(K, V)> {
    /// The value of an entry.
    #[inline(always)]
    pub fn value(self) -> Maybe<V> {
        // SAFETY: it is read as something that need not be initialised.
        let value = unsafe { (&raw const (*self.value.as_ptr()).1).cast::<MaybeUninit<V>>().read() };
        Maybe { is_there: self.is_there, value }
    }
}

/// The same condition, which only the PTX build sees through.
#[inline(always)]
pub(super) fn hidden(condition: bool) -> bool {
    select_unpredictable(condition, true, false)
}
