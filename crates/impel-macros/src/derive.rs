//! The derives of `Element` and `Plain`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Result, Type, parse_quote_spanned, spanned::Spanned};

pub fn element(input: DeriveInput) -> Result<TokenStream> {
    let fields: Vec<Type> = match &input.data {
        Data::Struct(data) => data.fields.iter().map(|field| field.ty.clone()).collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|v| &v.fields).map(|field| field.ty.clone()).collect(),
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "`Element` cannot be derived for a union")),
    };
    Ok(implement(input, quote!(::impel::Element), &fields, quote!()))
}

pub fn plain(input: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "only a struct can be `Plain`: any bits must be a valid value"));
    };
    let fields: Vec<Type> = data.fields.iter().map(|field| field.ty.clone()).collect();
    let name = &input.ident;
    // A generic struct is checked for each use instead.
    let check = input.generics.params.is_empty().then(|| {
        let message = format!("`{name}` has padding, so it cannot be `Plain`: fill the gaps with fields");
        quote_spanned!(name.span()=> const _: () = ::core::assert!(<#name as ::impel::Plain>::__UNPADDED, #message);)
    });
    let unpadded = quote! {
        const __UNPADDED: bool = ::core::mem::size_of::<Self>() == 0 #(+ ::core::mem::size_of::<#fields>())*
            #(&& <#fields as ::impel::Plain>::__UNPADDED)*;
    };
    let implementation = implement(input, quote!(::impel::Plain), &fields, unpadded);
    Ok(quote!(#implementation #check))
}

/// Implements the trait wherever all fields do.
fn implement(mut input: DeriveInput, name: TokenStream, fields: &[Type], body: TokenStream) -> TokenStream {
    let predicates = &mut input.generics.make_where_clause().predicates;
    predicates
        .push(syn::parse_quote!(Self: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static));
    for field in fields {
        predicates.push(parse_quote_spanned!(field.span()=> #field: #name));
    }
    let (ident, (parameters, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #name for #ident #arguments #bounds { #body }
    }
}
