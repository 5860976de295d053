//! Keeps a choice between two floats from becoming their `min` or `max`.
//!
//! Where neither can be NaN, LLVM's code generator takes `if x < y { y } else { x }` for a `max`. But that of -0 and 0 is 0,
//! where the choice gives -0, and so `clamp` would lose the sign.

use crate::llvm::{Builder, Module, Number};

/// Hides the comparison from each such choice. It comes after optimisation, which that would hinder.
pub fn keep_signed_zeros(module: &Module) {
    let instructions = module.functions().into_iter().flat_map(|function| function.instructions());
    for select in instructions.filter(|value| value.is_select() && matches!(value.number(), Number::F32 | Number::F64))
    {
        let (condition, yes, no) = (select.operand(0), select.operand(1), select.operand(2));
        if condition.is_comparison() && !condition.is_vector() {
            let (builder, hide) =
                (Builder::before(module, select), module.declare("impel.hide", Some(condition), &[condition]));
            select.replace_with(builder.repeat(select, &[builder.call(hide, &[condition]), yes, no]));
            select.erase();
        }
    }
}
