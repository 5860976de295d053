//! The derive of `SortKey`.
//!
//! Unsafe code trusts a key, so the expansion runs no code of the user's: it only copies fields and casts variants.

use proc_macro2::{TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Result, parse_quote, parse_quote_spanned, spanned::Spanned};

pub fn derive(mut input: DeriveInput) -> Result<TokenStream> {
    let predicates = &mut input.generics.make_where_clause().predicates;
    predicates.push(parse_quote!(Self: ::core::marker::Copy));
    let body = match &input.data {
        Data::Struct(data) => {
            for field in data.fields.iter().map(|field| &field.ty) {
                predicates.push(parse_quote_spanned!(field.span()=> #field: ::impel::SortKey));
            }
            by_fields(&data.fields)
        }
        Data::Enum(data) => by_discriminant(&input, data)?,
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "`SortKey` cannot be derived for a union")),
    };
    let (ident, (parameters, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::impel::__private::Key for #ident #arguments #bounds { #body }
    })
}

/// Pairs of pairs, since a struct may have more fields than a tuple that is a key.
fn nest(parts: &[TokenStream]) -> TokenStream {
    match parts {
        [] => quote!(::core::marker::PhantomData::<()>),
        [only] => only.clone(),
        _ => {
            let (left, right) = parts.split_at(parts.len() / 2);
            let (left, right) = (nest(left), nest(right));
            quote!((#left, #right))
        }
    }
}

fn by_fields(fields: &Fields) -> TokenStream {
    let types = fields.iter().map(|field| &field.ty).map(|field| quote_spanned!(field.span()=> #field));
    let types = nest(&types.collect::<Vec<_>>());
    let key = quote!(<#types as ::impel::__private::Key>);
    // The braces copy a field, which in a packed struct cannot be borrowed.
    let [this, other] = [quote!(self), quote!(__other)]
        .map(|value| nest(&fields.members().map(|member| quote!({ #value.#member })).collect::<Vec<_>>()));
    quote! {
        const BITS: ::core::primitive::u32 = #key::BITS;
        #[inline(always)]
        fn bits(&self, __falling: ::core::primitive::bool) -> ::core::primitive::u128 {
            #key::bits(&#this, __falling)
        }
        #[inline(always)]
        fn order(&self, __other: &Self, __falling: ::core::primitive::bool) -> ::core::cmp::Ordering {
            #key::order(&#this, &#other, __falling)
        }
        #[inline(always)]
        fn precedes(&self, __other: &Self, __falling: ::core::primitive::bool) -> ::core::primitive::bool {
            #key::precedes(&#this, &#other, __falling)
        }
    }
}

fn by_discriminant(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    if let Some(variant) = data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        let message = "an enum with fields cannot derive `SortKey`: sort by a key that is made from it";
        return Err(Error::new_spanned(variant, message));
    }
    if data.variants.is_empty() {
        return Err(Error::new_spanned(&input.ident, "an enum without variants cannot derive `SortKey`"));
    }
    // All other discriminants fit an `i128`.
    let reprs = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let is_u128 = reprs.filter_map(|repr| repr.meta.require_list().ok()).any(|list| names_u128(list.tokens.clone()));
    let wide = if is_u128 { quote!(::core::primitive::u128) } else { quote!(::core::primitive::i128) };
    let number = |value| quote!((#value as #wide).abs_diff(#wide::MIN));
    let all = data.variants.iter().map(|variant| &variant.ident).map(|variant| number(quote!(Self::#variant)));
    let (variants, this) = (quote!(::impel::__private::Variants::new(&[#(#all),*])), number(quote!(*self)));
    Ok(quote! {
        const BITS: ::core::primitive::u32 = #variants.width();
        #[inline(always)]
        fn bits(&self, __falling: ::core::primitive::bool) -> ::core::primitive::u128 {
            const { #variants }.bits(#this, __falling)
        }
    })
}

fn names_u128(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => name == "u128",
        TokenTree::Group(group) => names_u128(group.stream()),
        _ => false,
    })
}
