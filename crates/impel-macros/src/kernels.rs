//! Puts what `impel-ptx` builds into the calling crate.

use impel_ptx::{Errors, Image};
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use std::path;

/// With kernels, the expansion defines no item. One would renumber the crate's closures between the host's pass and
/// the GPU's.
pub fn images() -> TokenStream {
    match impel_ptx::build() {
        Ok(images) => {
            let libdevice = images.iter().any(|image| image.uses_libdevice).then(impel_ptx::find_libdevice).flatten();
            let watched = libdevice.and_then(|path| path::absolute(path).ok()?.into_os_string().into_string().ok());
            let watched = watched.iter();
            let images = images.iter().map(|Image { id, name, ptx, can_fail, panic_sites, machine_code, .. }| {
                let (capabilities, code) = (
                    machine_code.iter().map(|code| code.0),
                    machine_code.iter().map(|code| Literal::byte_string(&code.1)),
                );
                quote!(Image {
                    id: #id, name: #name, ptx: #ptx, can_fail: #can_fail, panic_sites: &[#(#panic_sites),*],
                    machine_code: &[#((#capabilities, #code)),*],
                })
            });
            // The inclusion only has cargo rebuild the crate when the file changes.
            quote!({ #(let _ = ::core::include_bytes!(#watched);)* &[#(#images),*] })
        }
        Err(Errors::Messages(messages)) => {
            let messages = messages.iter();
            quote!(&[#(::core::compile_error!(#messages)),*])
        }
        Err(Errors::UnlessReported(message)) => {
            // The assembler runs only once rustc has found nothing wrong. Its strings are one line, with no escapes.
            let line = message.lines().collect::<Vec<_>>().join(" ").replace('"', "'").replace('\\', "/");
            let directive = format!(".error \"{line}\"");
            quote!({
                mod failed {
                    ::core::arch::global_asm!(#directive, options(raw));
                }
                &[]
            })
        }
    }
}

pub fn serve() -> TokenStream {
    impel_ptx::serve().map_or_else(|message| quote!(::core::compile_error!(#message);), |()| quote!())
}
