//! Guards, and what leaves them: panics and printed lines.

use super::*;

#[test]
fn a_guard_that_cannot_panic_leaves_nothing() {
    let image = map(|x| [3, 4, 5].iter().fold(x, |x, y| x.wrapping_mul(*y) / 7));
    assert!(!image.can_fail && image.panic_sites.is_empty());
    image.is_lean().has("vote", 0).has("bra", 0).has("trap", 0);
}

#[test]
fn a_panic_returns_its_site() {
    let line = line!() + 1;
    let image = map(|x| if x == 77 { panic!("{x} is {:?}", Some(x)) } else { 0 });
    assert!(image.can_fail);
    let site = 1 + image.panic_sites.iter().position(|site| *site == format!("{}:{line}:38", file!())).unwrap();
    image.is_lean().has("vote.sync.any", 1).has("trap", 0).has("st.global", 1);
    assert!(image.ptx.contains(&format!(" {site},")) || image.ptx.contains(&format!(" {site};")), "{}", image.ptx);
}

#[test]
fn a_site_has_its_message_where_that_is_a_literal() {
    #[track_caller]
    fn checked(x: u32, why: &str) -> u32 {
        x.checked_sub(90).expect(why)
    }
    let image = map(|x| {
        let table = [x, 2, 3];
        match x % 16 {
            0 => panic!("a \"{{literal}}\" with 100%s\n and é"),
            1 => assert!(x < 50, "too large"),
            2 => assert!(x < 50),
            3 => assert_eq!(x, 3),
            4 => assert_ne!(x, 4, "four"),
            5 => _ = x.checked_sub(70).unwrap(),
            6 => _ = u8::try_from(x).expect("a byte"),
            7 => _ = checked(x, "passed on"),
            8 => _ = table[x as usize / 16],
            9 => _ = table[..x as usize / 16].len(),
            10 => _ = (x as i32) / (x as i32 >> 8),
            11 => panic!("{x} is formatted"),
            12 => _ = checked(x, if x > 12 { "this" } else { "that" }),
            _ => unreachable!(),
        }
        x
    });
    let first = line!() - 17;
    let expected = [
        Some("a \"{literal}\" with 100%s\n and é"),
        Some("too large"),
        Some("assertion failed: x < 50"),
        Some("assertion `left == right` failed"),
        Some("assertion `left != right` failed: four"),
        Some("called `Option::unwrap()` on a `None` value"),
        Some("a byte"),
        Some("passed on"),
        Some("index out of bounds"),
        Some("range does not fit the slice"),
        Some("attempt to divide by zero, or attempt to divide with overflow"),
        None,
        None,
        Some("internal error: entered unreachable code"),
    ];
    for (line, expected) in (first..).zip(expected) {
        let sites = image.panic_sites.iter().filter_map(|site| site.strip_prefix(&format!("{}:{line}:", file!())));
        let messages: Vec<_> = sites.map(|rest| rest.split_once(": ").map(|(_column, message)| message)).collect();
        assert!(messages.contains(&expected), "line {line} has {messages:?}");
    }
}

#[test]
fn a_position_stays_in_registers() {
    let image = kernel!(|m: M, data, n| {
        let outcome = m.guard(|| {
            let visit = M::visit(n + 12345);
            *data = 100 / *data;
            M::leave(visit);
        });
        if outcome.is_err() {
            data.cast::<usize>().write(M::take_position());
        }
    });
    image.is_lean().has(" 12345;", 1).has("st.global", 2);
}

#[test]
fn a_kernel_that_prints_is_waited_for_and_one_that_does_not_has_no_trace_of_it() {
    let printing = kernel!(|m: M, data, n| {
        M::lend_status(data.cast(), data.add(100).cast());
        _ = m.guard(|| impel_kernels::log::record(7, (n, 1u8)));
    });
    assert!(printing.is_lean().has("atom.", 1).can_fail);
    let silent = kernel!(|_m: M, data, _| { M::lend_status(data.cast(), data.add(100).cast()) });
    assert!(!silent.has("ld.", 0).can_fail);
}

#[test]
fn guards_nest() {
    let image = kernel!(|m: M, data, n| {
        let outer = m.guard(|| m.guard(|| 100 / n).is_ok());
        if outer.is_err() {
            M::may_fail();
        }
        *data = u32::from(outer == Ok(true));
    });
    assert!(!image.can_fail);
    image.is_lean().has("trap", 0).has("setp", 1);
}

#[test]
fn a_panic_outside_a_guard_traps() {
    kernel!(|_m: M, data, n| { *data = 100 / n as u32 }).has("trap;", 1);
}
