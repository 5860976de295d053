//! Splits a `println!` into its values, and a closure that formats them.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::{
    Expr, Ident, LitStr, Result, Token,
    ext::IdentExt,
    parse::{Parse, ParseStream},
    spanned::Spanned,
};

/// The path of `impel`, and then what `std::println!` takes.
pub struct Call {
    impel: TokenTree,
    format: LitStr,
    arguments: Vec<(Option<Ident>, Expr)>,
}

impl Parse for Call {
    fn parse(input: ParseStream) -> Result<Self> {
        let (impel, format, mut arguments) = (input.parse()?, input.parse()?, Vec::new());
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if input.is_empty() {
                break;
            }
            let is_named = input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==]);
            let name = is_named.then(|| input.call(Ident::parse_any)).transpose()?;
            if is_named {
                input.parse::<Token![=]>()?;
            }
            arguments.push((name, input.parse()?));
        }
        Ok(Self { impel, format, arguments })
    }
}

pub fn expand(Call { impel, format, arguments }: Call) -> TokenStream {
    let mut arguments: Vec<_> = arguments.into_iter().map(|(name, value)| (name, quote!(#value))).collect();
    let text = format.value();
    for name in names(&text) {
        // What is no name is left for `write!` to refuse.
        if arguments.iter().all(|(given, _)| given.as_ref().is_none_or(|given| given.unraw() != name))
            && let Ok(mut variable) = syn::parse_str::<Ident>(&format!("r#{name}"))
                .or_else(|_| syn::parse::Parser::parse_str(Ident::parse_any, name))
        {
            variable.set_span(format.span());
            arguments.push((Some(variable.clone()), quote!(#variable)));
        }
    }
    // Nested pairs take any number of values.
    let (mut values, mut pattern, mut operands) = (quote!(()), quote!(()), quote!());
    for (index, (name, value)) in arguments.iter().enumerate().rev() {
        let (copy, name) = (Ident::new(&format!("value_{index}"), Span::mixed_site()), name.iter());
        let value = quote_spanned!(value.span()=> (&(#value)).__element_to_print());
        (values, pattern) = (quote!((#value, #values)), quote!((#copy, #pattern)));
        operands = quote!(, #(#name =)* #copy #operands);
    }
    let text = Ident::new("text", Span::mixed_site());
    quote!({
        #[allow(unused_imports)]
        use #impel::__private::Printable as _;
        #impel::__private::print_line(#values, |#pattern, #text| #text.write_fmt(::core::format_args!(#format #operands)))
    })
}

/// The names in a format string: `a`, `b` and `c` in `{a:b$.c$}`.
fn names(format: &str) -> Vec<&str> {
    let is_in_name = |c: char| c == '_' || c.is_alphanumeric();
    let (mut rest, mut names) = (format, Vec::new());
    while let Some((_, after)) = rest.split_once('{') {
        if let Some(after) = after.strip_prefix('{') {
            rest = after;
            continue;
        }
        let (name, after) = after.split_at(after.find([':', '}']).unwrap_or(after.len()));
        names.push(name.trim());
        // The fill may be any character, even a brace.
        let mut options = after.strip_prefix(':').unwrap_or(after);
        if let Some((at, '<' | '^' | '>')) = options.char_indices().nth(1).filter(|_| after.starts_with(':')) {
            options = &options[at..];
        }
        (options, rest) = options.split_once('}').unwrap_or((options, ""));
        let counts = options.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
        names.extend(counts.filter_map(|part| Some(part.rsplit(|c| !is_in_name(c)).next()?.trim_start_matches('0'))));
    }
    names.retain(|name| name.starts_with(|c: char| is_in_name(c) && !c.is_ascii_digit()));
    names
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn names_are_those_that_format_args_captures() {
        assert_eq!(names("{a} {{b}} {{{c:?}}} {} {0} {1:2$} {:.*}"), ["a", "c"]);
        assert_eq!(names("{a:>0width$.digits$e} {é :$<_w$}"), ["a", "width", "digits", "é", "_w"]);
        assert_eq!(names("{a:{<b$}{c:}>5}{d}>{e"), ["a", "b", "c", "d", "e"]);
    }
}
