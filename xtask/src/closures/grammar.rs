//! The forms of expressions, with their weights. Each must be able to stand before a method call.
//!
//! | In a form | Stands for |
//! |---|---|
//! | `$X`, `#X`, `@X` | An expression, a literal and the name of the type `X` |
//! | `T`; `S`, `U` | The form's own type; the signed and the unsigned integer as wide |
//! | `I`, `F`, `X` | Some integer, float and number, each the same throughout the form |
//! | `B`, `W`, `Z` | `bool`, `u32` and `usize` |
//! | `$N`, `$C` | A `T` that is mostly negated, and an `F` that is never a plain variable |
//! | `~`, `$~` | A new variable of type `T`, and a `T` that may use it |
//! | `‹a b›` | `a` or `b` |
//!
//! A method whose result Rust leaves open for some floats starts with [`CERTAIN`].

pub type Forms = &'static [(u32, &'static str)];

/// See `impel_closures::Certain`.
pub const CERTAIN: &str = "certain_";

/// For every number.
pub const NUMBER: Forms = &[
    (24, "($I as @T)"),
    (5, "($F as @T)"),
    (6, "(if $B { $T } else { $T })"),
    (1, "(match $I { 0 => $T, 1..=9 => $T, @I::MAX => #T, _ => $T })"),
    (1, "(match Ord::‹min max›($I, ‹0 5 100›) { 0 => $T, 5 => $T, 100 => #T, _ => $T })"),
    (1, "(match $Z % 5 { 0 => #T, 1 => #T, 2 => #T, 3 => #T, _ => $T })"),
    (3, "({ let ~ = $T; $~ })"),
    (1, "@T::from_‹le be›_bytes($U.to_‹le be›_bytes())"),
    (1, "({ let mut v = $U.to_le_bytes(); v[$Z % size_of::<@T>()] = $I as u8; @T::from_le_bytes(v) })"),
    // Structs and enums
    (1, "({ let mut v = Packed($I, $T); if $B { v.1 = $T; } v.1 })"),
    (1, "[Padded(#I, #T), Padded($I, $T)][$Z & 1].1"),
    (1, "(match if $B { Left($T) } else { Right($X) } { Left(~) => $~, Right(v) => v as @T, Neither => #T })"),
    (1, "$B.then_some($T).map_or(#T, |~| $~)"),
    // Arrays and tables
    (2, "[$T, $T, $T][$Z % 3]"),
    (2, "(const { &[#T, #T, #T, #T, #T] })[$Z % ‹5 5 6›]"),
    (1, "({ static TABLE: [@T; 4] = [#T, #T, #T, #T]; TABLE[$Z & 3] })"),
    (1, "({ let mut v = [$T; 6]; v[$Z % 6] = $T; v[$Z % 6] })"),
    // Loops
    (2, "({ let mut ~ = $T; for _ in 0..$W % 7 { ~ = $~; } ~ })"),
    (1, "({ let mut ~ = $T; for _ in 0..3 { ~ = $~; if $B { break; } } ~ })"),
    (1, "({ let (mut ~, mut k) = ($T, $W); while k > 0 { ~ = $~; k >>= 7; } ~ })"),
    // Panics
    (1, "({ assert!($B); $T })"),
    (1, "({ debug_assert!($B); $T })"),
    (1, "$T.clamp($T, $T)"),
];

pub const INTEGER: Forms = &[
    (10, "$T.‹min max›($T)"),
    (8, "$N.min($N).min($N)"),
    (8, "$N.max($N).max($N)"),
    (4, "$N.‹min max›($N).‹min max›($N).‹min max›($T)"),
    (8, "$T.wrapping_neg()"),
    (8, "($I.wrapping_neg() as @T)"),
    (14, "($C.certain_to_bits() as @T)"),
    (2, "(($C.certain_to_bits() >> ‹8 16 23›) as @T)"),
    (1, "($F.certain_total_cmp(&$F) as @T)"),
    (2, "($B as @T)"),
    (3, "((if $B { ‹1 2 4 !0› } else { 0 as @T }) ‹| | & ^› (if $B { ‹1 2 !0› } else { 0 }))"),
    (1, "(Ord::cmp(&$I, &$I) as @T)"),
    (1, "(char::from_u32($W).unwrap_or('x').to_ascii_‹upper lower›case() as @T)"),
    (2, "@T::try_from($I).‹unwrap_or_default() unwrap_or_default() unwrap()›"),
    (6, "($T ‹+ - *› $T)"),
    (10, "($T ‹& | ^› $T)"),
    (2, "(!$T)"),
    (1, "($T ‹/ %› $T)"),
    (3, "($T ‹/ %› #T)"),
    (4, "($T ‹<< >>› ‹1 3 7›)"),
    (1, "($T ‹<< >>› $I)"),
    (12, "$T.‹wrapping saturating›_‹add sub mul›($T)"),
    (3, "$T.checked_‹add sub mul div rem div_euclid rem_euclid›($T).unwrap_or($T)"),
    (2, "({ let (~, k) = $T.overflowing_‹add sub mul›($T); if k { $~ } else { ~ } })"),
    (1, "$T.‹wrapping_div wrapping_rem saturating_div div_euclid rem_euclid›($T)"),
    (1, "$T.wrapping_‹div rem›_euclid($T)"),
    (1, "$T.overflowing_‹div rem div_euclid rem_euclid›($T).0"),
    (1, "$T.checked_neg().‹unwrap_or_default() unwrap()›"),
    (1, "$T.overflowing_neg().0"),
    (4, "$T.‹wrapping_shl wrapping_shr unbounded_shl unbounded_shr rotate_left rotate_right›($W)"),
    (1, "$T.checked_‹shl shr›($W).unwrap_or(#T)"),
    (1, "$T.overflowing_‹shl shr›($W).0"),
    (1, "$T.‹pow wrapping_pow saturating_pow›(‹2 3 $W%5›)"),
    (1, "$T.‹checked_pow(3).unwrap_or(#T) overflowing_pow(3).0›"),
    (3, "$T.‹swap_bytes reverse_bits to_be›()"),
    (3, "($I.‹count leading trailing›_‹zeros ones›() as @T)"),
    (1, "($I.‹ilog2() ilog10() ilog(3)› as @T)"),
    (1, "($I.checked_‹ilog2() ilog10() ilog(7)›.unwrap_or(99) as @T)"),
    (1, "$T.isqrt()"),
    (2, "$T.midpoint($T)"),
    (2, "($I.abs_diff($I) as @T)"),
    (2, "$T.clamp(‹0 1›, ‹1 100 127›)"),
    (1, "[$N, $N, $N].into_iter().‹min max›().unwrap()"),
    (1, "[$T, $T, $T].into_iter().fold(#T, @T::wrapping_‹add sub mul›)"),
    (1, "({ let mut v = [$T, $T, $T]; v.‹sort_unstable() reverse() swap(0,$Z%3)›; v[‹0 1 2›] })"),
];

pub const SIGNED: Forms = &[
    (6, "(-$T)"),
    (6, "$T.saturating_‹neg abs›()"),
    (12, "$T.‹abs wrapping_abs wrapping_abs›()"),
    (2, "$T.‹checked_abs().unwrap_or(#T) overflowing_abs().0›"),
    (6, "$T.signum()"),
    (4, "$T.wrapping_‹abs neg›().‹signum() min($T) max($T) midpoint($T)›"),
    (1, "$T.checked_isqrt().unwrap_or(#T)"),
    (2, "$T.‹wrapping saturating›_‹add sub›_unsigned($U)"),
    (1, "$T.checked_‹add sub›_unsigned($U).unwrap_or(#T)"),
    (1, "$T.overflowing_‹add sub›_unsigned($U).0"),
    (1, "$U.cast_signed()"),
];

pub const UNSIGNED: Forms = &[
    (6, "$S.‹unsigned_abs cast_unsigned›()"),
    (2, "$T.‹wrapping saturating›_add_signed($S)"),
    (1, "$T.‹checked_add_signed($S).unwrap_or(#T) overflowing_add_signed($S).0›"),
    (1, "$T.‹div_ceil next_multiple_of›($T)"),
    (1, "$T.checked_next_‹multiple_of($T) power_of_two()›.unwrap_or(#T)"),
    (1, "$T.next_power_of_two()"),
];

/// Only what must give the host's bits.
pub const FLOAT: Forms = &[
    (70, "($T ‹+ - * * /› ‹$T #T›)"),
    (6, "(-$T)"),
    (6, "$T.‹abs signum›()"),
    (6, "$T.‹sqrt() recip() powi(2) to_degrees() to_radians()›"),
    (10, "$T.‹floor ceil round round_ties_even trunc fract›()"),
    (6, "$T.mul_add($T, $T)"),
    (6, "$T.certain_‹min max copysign›($T)"),
    (4, "$N.certain_‹min max›($N).certain_‹min max›($N)"),
    (2, "$T.clamp(-1.0, ‹0.5 255.0›)"),
    (1, "$T.midpoint($T)"),
    (1, "$T.next_‹up down›()"),
    (1, "‹($T%$T) $T.div_euclid($T) $T.rem_euclid($T)›"),
    (4, "@T::from_bits($U)"),
    (2, "(if $B { ‹-1.0 -0.0 0.0 1.0 $T.abs()› } else { ‹-1.0 -0.0 0.0 1.0› as @T })"),
    (1, "@T::from_bits(@U::from($B))"),
    (1, "@T::from_bits(@U::from($B).wrapping_neg())"),
];

pub const TRUTH: Forms = &[
    (20, "($X ‹< <= == != > >=› $X)"),
    (6, "($I ‹< >= ==› 0)"),
    (4, "($I.wrapping_neg() ‹< >› $I)"),
    (4, "($B ‹&& || ^› $B)"),
    (2, "({ let v = [$B, $B, $B]; ((v[0] ‹& | ^› v[1]) ‹& | ^› v[‹0 1 2›]) ‹& | ^› (v[0] ‹& |› v[‹1 2›]) })"),
    (2, "((((u32::from($B) << ‹0 1›) | u32::from($B)) ‹== !=› 0) ‹& | ^› $B)"),
    (1, "(!$B)"),
    (3, "$F.‹is_nan is_finite is_infinite is_normal is_subnormal certain_is_sign_negative›()"),
    (2, "$I.overflowing_‹add($I) sub($I) mul($I) neg()›.1"),
    (1, "($I as i‹8 16 32 64›).is_‹negative positive›()"),
    (1, "($I as u‹8 16 32 64›).is_‹power_of_two() multiple_of(6)›"),
    (1, "(#I..=$I).contains(&$I)"),
    (1, "([$I, $I] ‹< ==› [$I, $I])"),
];

/// What `$N` stands for.
pub const NEGATED: Forms = &[(3, "(-$T)"), (3, "$T.wrapping_neg()"), (2, "$T")];
