//! What sets a merge and the set operations apart.

/// Which items a merge yields.
pub trait Rule: Copy + crate::sealed::Sealed {
    /// Whether equal items of the two inputs are passed in pairs. Otherwise every item is yielded.
    const PAIRS: bool;
    /// Whether a turn that passes an item of these inputs yields one. Of a pair, that is the first input's.
    fn yields(a: bool, b: bool) -> bool;
}

macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident, pairs: $pairs:literal, |$a:ident, $b:ident| $yields:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name;

        crate::seal!($name);

        impl Rule for $name {
            const PAIRS: bool = $pairs;
            #[inline(always)]
            fn yields($a: bool, $b: bool) -> bool {
                $yields
            }
        }
    )*};
}

rules! {
    /// Every item of both inputs.
    Everything, pairs: false, |a, b| a | b;
    /// One of each pair, and the items without a partner.
    Union, pairs: true, |a, b| a | b;
    /// One of each pair.
    Intersection, pairs: true, |a, b| a & b;
    /// The first input's items without a partner.
    Difference, pairs: true, |a, b| a & !b;
    /// The items without a partner.
    SymmetricDifference, pairs: true, |a, b| a ^ b;
}
