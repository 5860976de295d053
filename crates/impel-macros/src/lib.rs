//! `kernels!()` and the derives. Use them through `impel`.

#[cfg(all(feature = "kernels", not(all(target_os = "linux", target_arch = "x86_64"))))]
compile_error!("impel's `cuda` feature supports only x86-64 Linux");

mod derive;
#[cfg(feature = "kernels")]
mod kernels;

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
