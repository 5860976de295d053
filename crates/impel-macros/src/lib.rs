//! `kernels!()` and the derives. Use them through `impel`.

#[cfg(all(feature = "kernels", not(all(target_os = "linux", target_arch = "x86_64"))))]
compile_error!("impel's `gpu` feature supports only x86-64 Linux");

mod derive;
#[cfg(feature = "kernels")]
mod kernels;
mod lending;
mod println;
mod sort_key;

/// Expands to a slice with an `Image` for each kernel of the calling crate.
#[cfg(feature = "kernels")]
#[proc_macro]
pub fn images(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    kernels::images().into()
}

/// Runs LLVM for [`images!`], in a process of its own.
#[cfg(feature = "kernels")]
#[proc_macro]
pub fn serve(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    kernels::serve().into()
}

/// What `impel::println!` expands to.
#[proc_macro]
pub fn print_line(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    println::expand(syn::parse_macro_input!(input)).into()
}

/// Implements `Element` for a struct or an enum whose fields are all `Element`s.
#[proc_macro_derive(Element)]
pub fn element(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive::element(syn::parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Implements `Plain` for a struct whose fields are all `Plain`, and that has no padding.
#[proc_macro_derive(Plain)]
pub fn plain(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive::plain(syn::parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Implements `SortKey` for a struct whose fields are all `SortKey`s, or for an enum without fields.
#[proc_macro_derive(SortKey)]
pub fn sort_key(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    sort_key::derive(syn::parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// For `impel` itself: lets `.with(buffers)` come before each method of a trait or an `impl` block that takes a closure.
///
/// The method's body hands the closure on as a `Func`, or calls it in a `move` closure whose parameters have types.
#[proc_macro_attribute]
pub fn lending(_: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    lending::with_twins(syn::parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}
