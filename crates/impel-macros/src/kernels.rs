//! Puts what `impel-ptx` builds into the calling crate.

use impel_ptx::{Errors, Image};
use proc_macro2::TokenStream;
use quote::quote;

/// The expansion defines no item. One would renumber the crate's closures between the host's pass and the GPU's.
pub fn images() -> TokenStream {
    match impel_ptx::build() {
        Ok(images) => {
            let images = images.iter().map(|Image { id, name, ptx, can_fail, panic_sites }| {
                quote!(Image { id: #id, name: #name, ptx: #ptx, can_fail: #can_fail, panic_sites: &[#(#panic_sites),*] })
            });
            quote!(&[#(#images),*])
        }
        Err(Errors(messages)) => {
            let messages = messages.iter();
            quote!(&[#(::core::compile_error!(#messages)),*])
        }
    }
}

pub fn serve() -> TokenStream {
    impel_ptx::serve().map_or_else(|message| quote!(::core::compile_error!(#message);), |()| quote!())
}
