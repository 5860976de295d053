//! Reads what a panic would say, where that is known at build time.
//!
//! It only looks at the code, so no kernel changes. It knows the routines of `core` by their names, which differ between
//! versions of Rust, and says nothing where it meets one that it does not know.

use crate::{llvm::Value, names::demangle};
use std::collections::BTreeSet;

/// How many `#[track_caller]` functions deep a location is followed.
const MAX_DEPTH: usize = 8;

/// The routines that always say the same, less their numbers.
const FIXED: &[(&str, &str)] = &[
    ("core::option::unwrap_failed", "called `Option::unwrap()` on a `None` value"),
    ("core::panicking::panic_bounds_check", "index out of bounds"),
    ("core::panicking::panic_const::panic_const_add_overflow", "attempt to add with overflow"),
    ("core::panicking::panic_const::panic_const_div_by_zero", "attempt to divide by zero"),
    ("core::panicking::panic_const::panic_const_div_overflow", "attempt to divide with overflow"),
    ("core::panicking::panic_const::panic_const_mul_overflow", "attempt to multiply with overflow"),
    ("core::panicking::panic_const::panic_const_neg_overflow", "attempt to negate with overflow"),
    (
        "core::panicking::panic_const::panic_const_rem_by_zero",
        "attempt to calculate the remainder with a divisor of zero",
    ),
    ("core::panicking::panic_const::panic_const_rem_overflow", "attempt to calculate the remainder with overflow"),
    ("core::panicking::panic_const::panic_const_shl_overflow", "attempt to shift left with overflow"),
    ("core::panicking::panic_const::panic_const_shr_overflow", "attempt to shift right with overflow"),
    ("core::panicking::panic_const::panic_const_sub_overflow", "attempt to subtract with overflow"),
    ("core::slice::index::slice_end_index_len_fail", BAD_RANGE),
    ("core::slice::index::slice_index_fail", BAD_RANGE),
    ("core::slice::index::slice_index_order_fail", BAD_RANGE),
    ("core::slice::index::slice_start_index_len_fail", BAD_RANGE),
];
const BAD_RANGE: &str = "range does not fit the slice";

/// The routines whose first two arguments are a `&str` that starts the message.
const QUOTING: &[&str] = &["core::option::expect_failed", "core::panicking::panic", "core::result::unwrap_failed"];

/// What the panics at a constant `Location` say, if all of that is known.
///
/// One location can stand for several panics, as in `a * b + c`. To tell them apart would cost instructions.
pub fn at(location: Value) -> Option<String> {
    let mut messages = BTreeSet::new();
    follow(location, &[], 0, &mut messages)?;
    (!messages.is_empty()).then(|| Vec::from_iter(messages).join(", or "))
}

/// Adds the message of each routine that gets the location. `passed` pairs its function's parameters with their values.
fn follow<'m>(
    location: Value<'m>,
    passed: &[(Value<'m>, Value<'m>)],
    depth: usize,
    messages: &mut BTreeSet<String>,
) -> Option<()> {
    let resolve = |value| passed.iter().find(|&&(parameter, _)| parameter == value).map_or(value, |&(_, given)| given);
    for call in location.users() {
        let callee = (call.is_call() || call.is_invoke()).then(|| call.callee()).filter(|f| f.is_function())?;
        let arguments = call.arguments();
        let (_, others) = arguments.split_last().filter(|&(&last, _)| last == location)?;
        let others: Vec<_> = others.iter().copied().map(resolve).collect();
        if let Some(message) = said_by(&demangle(&callee.name()), &others) {
            messages.insert(message);
        } else if callee.is_declaration() || depth == MAX_DEPTH {
            return None;
        } else {
            let parameters = callee.parameters();
            let passed: Vec<_> = parameters.iter().copied().zip(others).collect();
            follow(*parameters.last()?, &passed, depth + 1, messages)?;
        }
    }
    Some(())
}

/// What a routine says, given its arguments before the location.
fn said_by(routine: &str, arguments: &[Value]) -> Option<String> {
    if let Some(&(_, message)) = FIXED.iter().find(|(name, _)| *name == routine) {
        return Some(message.into());
    }
    // One scheme of mangling keeps the generic arguments.
    match (routine.split("::<").next()?, arguments) {
        (name, &[text, len, ..]) if QUOTING.contains(&name) => string(text, len.integer()?),
        ("core::panicking::panic_fmt", _) => literal(arguments),
        ("core::panicking::assert_failed", [kind, _, _, rest @ ..]) => {
            let failed = format!("assertion `left {} right` failed", ["==", "!="].get(kind.integer()? as usize)?);
            Some(literal(rest).map_or(failed.clone(), |reason| format!("{failed}: {reason}")))
        }
        _ => None,
    }
}

/// The text of `fmt::Arguments` that have nothing to format.
fn literal(arguments: &[Value]) -> Option<String> {
    match *arguments {
        // It comes with its length, shifted and marked by a low bit.
        [text, marked] => {
            let marked = marked.is_constant_expression().then(|| marked.operand(0).integer())??;
            (marked % 2 == 1).then(|| string(text, marked / 2))?
        }
        // In older versions of Rust it is a local that starts with a slice of one `&str`, and an empty slice of values.
        [local] if local.is_local() => {
            let [pieces, count, values] = [0, 8, 24].map(|offset| sole_store(local, offset));
            let is_plain = count?.integer()? == 1 && values?.integer()? == 0;
            let piece = pieces?.initializer().filter(|piece| is_plain && piece.operand_count() == 2)?;
            string(piece.operand(0), u64::from_le_bytes(piece.operand(1).bytes()?.try_into().ok()?))
        }
        _ => None,
    }
}

/// What is stored so many bytes into a local, or into one that is copied there, if only one thing is.
fn sole_store<'m>(address: Value<'m>, offset: u64) -> Option<Value<'m>> {
    let mut stored = Vec::new();
    for user in address.users() {
        if let Some(rest) = user.byte_offset().and_then(|skipped| offset.checked_sub(skipped)) {
            stored.extend(sole_store(user, rest).map(Some));
        } else if user.is_store() && user.operand(1) == address && offset == 0 {
            stored.push(Some(user.operand(0)));
        } else if is_copy_to(user, address) {
            // One copy is followed, so a ring of them cannot be.
            let source = Some(user.operand(1)).filter(|source| source.is_local() && !is_copied_to(*source));
            stored.push(source.and_then(|source| sole_store(source, offset)));
        }
    }
    if let [value] = stored[..] { value } else { None }
}

fn is_copied_to(local: Value) -> bool {
    local.users().into_iter().any(|user| is_copy_to(user, local))
}

fn is_copy_to(user: Value, address: Value) -> bool {
    user.is_call() && user.callee().name().starts_with("llvm.memcpy") && user.operand(0) == address
}

fn string(start: Value, len: u64) -> Option<String> {
    String::from_utf8(start.constant_bytes()?.get(..len as usize)?.to_vec()).ok()
}
