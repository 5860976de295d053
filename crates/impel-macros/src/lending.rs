//! Derives from each method that takes a closure its twin, which follows `.with(buffers)`.
//!
//! The twin has the method's own signature and body, where `I` is what `with` was called on and `C` the buffers:
//!
//! | In the method | In the twin |
//! |---|---|
//! | `Fn(A, B)` | `Fn(A, B, C::Slices)` |
//! | `Self::Item`, and the bound `Self: Trait` | `I::Item`, `I: Trait` |
//! | `self`, and its type | `Lending<I, C>`, which binds the buffers |
//! | The closure, and its type in the result | `InContext<F, C>`, which is a `Func` but no `Fn` |
//! | A `move` closure that calls it, and `impl Fn` in the result | An `InContext` too, which hands the slices on |

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Block, Error, Expr, ExprClosure, FnArg, Ident, ImplItem, Item, ItemImpl, ItemTrait, NamedArg, Pat, PathArguments,
    PathSegment, ReceiverKind, Result, Signature, TraitItem, Type, TypeParamBound, Visibility, WherePredicate,
    parse_quote,
    visit_mut::{self, VisitMut},
};

pub fn with_twins(item: Item) -> Result<TokenStream> {
    let twins = match &item {
        Item::Trait(item) => of_trait(item),
        Item::Impl(item) => of_impl(item),
        _ => Err(Error::new_spanned(&item, "`lending` goes on a trait or an `impl` block")),
    }?;
    Ok(quote!(#item #twins))
}

/// A variable of the twin's own, which those of the body cannot hide.
fn variable(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

fn lending() -> TokenStream {
    quote!(crate::iter::Lending<I, C>)
}

/// The trait is one of pipelines, unless it extends `Columns`.
fn of_trait(item: &ItemTrait) -> Result<TokenStream> {
    let mut twins = TokenStream::new();
    for member in &item.items {
        if let TraitItem::Fn(method) = member
            && let Some(body) = &method.default
        {
            twins.extend(twin(&item.ident, &lending(), method.sig.clone(), body.clone())?);
        }
    }
    let header = match item.supertraits.iter().any(|bound| is_trait(bound, "Columns")) {
        true => {
            quote!(impl<I: crate::iter::Columns + ?Sized, C: crate::iter::Context> crate::iter::ColumnsWith<'_, I, C>)
        }
        false => quote!(impl<I: crate::iter::DeviceIterator, C: crate::iter::Context> crate::iter::With<I, C>),
    };
    Ok(quote!(#header { #twins }))
}

/// The type wraps a pipeline `I`.
fn of_impl(item: &ItemImpl) -> Result<TokenStream> {
    let ItemImpl { generics, self_ty, .. } = item;
    let Type::Path(path) = &**self_ty else { return Err(Error::new_spanned(self_ty, "expected a named type")) };
    let owner = &path.path.segments.last().expect("a path has a segment").ident;
    let lent = substitute(self_ty, &|name, _| (name == "I").then(lending));
    let mut twins = TokenStream::new();
    for member in &item.items {
        if let ImplItem::Fn(method) = member
            && let Visibility::Public(_) = method.vis
        {
            twins.extend(twin(owner, &lent, method.sig.clone(), method.block.clone())?);
        }
    }
    let (parameters, bounds) = (generics.params.iter(), &generics.where_clause);
    Ok(quote!(impl<#(#parameters,)* C: crate::iter::Context> crate::iter::With<#self_ty, C> #bounds { #twins }))
}

/// Nothing, if the method takes no closure. `lent` is the type of `self` once it lends the buffers.
fn twin(owner: &Ident, lent: &TokenStream, mut signature: Signature, mut body: Block) -> Result<TokenStream> {
    let types = closure_types(&signature);
    let closures = closure_arguments(&signature, &types)?;
    if closures.is_empty() {
        return Ok(TokenStream::new());
    }
    let Some(FnArg::Receiver(receiver)) = signature.inputs.first_mut() else {
        return Err(Error::new_spanned(&signature, "`with` can only come before a method"));
    };
    let (this, buffers) = (variable("this"), variable("buffers"));
    let borrow = matches!(receiver.kind, ReceiverKind::Reference(..)).then(|| quote!(let #this = &mut { #this };));
    receiver.kind = ReceiverKind::Value;
    AppendSlices.visit_signature_mut(&mut signature);
    HandSlicesOn { closures: &closures, found_call: false }.visit_block_mut(&mut body);

    let self_type =
        |name: &Ident, before_colon| (name == "Self").then(|| if before_colon { quote!(I) } else { lent.clone() });
    let output = substitute(&signature.output, &|name, before_colon| match name {
        _ if types.contains(name) => Some(quote!(crate::iter::InContext<#name, C>)),
        _ if name == "I" && !before_colon => Some(lending()),
        _ => self_type(name, before_colon),
    });
    let Signature { ident, generics, inputs, .. } = &signature;
    let (head, bounds) =
        (substitute(quote!(#generics(#inputs)), &self_type), substitute(&generics.where_clause, &self_type));
    let body = substitute(&body, &|name, before_colon| {
        if name == "self" { Some(quote!(#this)) } else { self_type(name, before_colon) }
    });

    let (doc, bare) = (format!("See [`{owner}::{ident}`]."), closures.iter().map(bare));
    Ok(quote! {
        #[doc = #doc]
        #[allow(unused_braces, unused_variables, clippy::type_complexity, clippy::wrong_self_convention)]
        pub fn #ident #head #output #bounds {
            let (#this, #buffers) = self.lend();
            #borrow
            #(let (#bare, #closures) = (#closures, crate::iter::InContext::new(#closures, #buffers));)*
            #body
        }
    })
}

fn is_trait(bound: &TypeParamBound, name: &str) -> bool {
    matches!(bound, TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident == name))
}

fn has_fn<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> bool {
    bounds.into_iter().any(|bound| is_trait(bound, "Fn"))
}

fn name_of(ty: &Type) -> Option<&Ident> {
    if let Type::Path(ty) = ty { ty.path.get_ident() } else { None }
}

/// The type parameters with an `Fn` bound.
fn closure_types(Signature { generics, .. }: &Signature) -> Vec<Ident> {
    let inline = generics.type_params().filter(|parameter| has_fn(&parameter.bounds)).map(|parameter| &parameter.ident);
    let apart =
        generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|predicate| match predicate {
            WherePredicate::Type(predicate) if has_fn(&predicate.bounds) => name_of(&predicate.bounded_ty),
            _ => None,
        });
    inline.chain(apart).cloned().collect()
}

/// The arguments of those types.
fn closure_arguments(signature: &Signature, types: &[Ident]) -> Result<Vec<Ident>> {
    let mut closures = Vec::new();
    for input in &signature.inputs {
        let FnArg::Typed(argument) = input else { continue };
        match (&*argument.pat, &*argument.ty) {
            (_, Type::ImplTrait(ty)) if has_fn(&ty.bounds) => {
                return Err(Error::new_spanned(ty, "give the closure a type parameter"));
            }
            (Pat::Ident(pattern), ty) if name_of(ty).is_some_and(|name| types.contains(name)) => {
                closures.push(pattern.ident.clone());
            }
            _ => {}
        }
    }
    Ok(closures)
}

/// The name of a closure without its buffers.
fn bare(closure: &Ident) -> Ident {
    variable(&format!("bare_{closure}"))
}

/// Replaces the names for which `replacement(name, whether a colon follows)` gives something.
fn substitute(tokens: impl ToTokens, replacement: &dyn Fn(&Ident, bool) -> Option<TokenStream>) -> TokenStream {
    let (mut tokens, mut result) = (tokens.into_token_stream().into_iter().peekable(), TokenStream::new());
    while let Some(token) = tokens.next() {
        let before_colon = matches!(tokens.peek(), Some(TokenTree::Punct(next)) if next.as_char() == ':');
        result.extend(match token {
            TokenTree::Ident(name) => replacement(&name, before_colon).unwrap_or_else(|| name.into_token_stream()),
            TokenTree::Group(group) => {
                let mut new = Group::new(group.delimiter(), substitute(group.stream(), replacement));
                new.set_span(group.span());
                new.into_token_stream()
            }
            other => other.into(),
        });
    }
    result
}

/// Gives each `Fn` in a signature its last argument.
struct AppendSlices;

impl VisitMut for AppendSlices {
    fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
        visit_mut::visit_path_segment_mut(self, segment);
        if let PathArguments::Parenthesized(arguments) = &mut segment.arguments {
            arguments.inputs.push(NamedArg { attrs: Vec::new(), name: None, ty: parse_quote!(C::Slices) });
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if matches!(ty, Type::ImplTrait(opaque) if has_fn(&opaque.bounds)) {
            *ty = parse_quote!(crate::iter::InContext<#ty, C>);
        }
    }
}

/// Gives each call of the closures its last argument, which the nearest `move` closure around it takes in turn.
struct HandSlicesOn<'a> {
    closures: &'a [Ident],
    found_call: bool,
}

impl VisitMut for HandSlicesOn<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let found_before = std::mem::take(&mut self.found_call);
        visit_mut::visit_expr_mut(self, expr);
        let (slices, buffers) = (variable("slices"), variable("buffers"));
        match expr {
            Expr::Call(call) => {
                if let Expr::Path(callee) = &mut *call.func
                    && let Some(closure) = self.closures.iter().find(|&closure| callee.path.is_ident(closure))
                {
                    callee.path = bare(closure).into();
                    call.args.push(parse_quote!(#slices));
                    self.found_call = true;
                }
            }
            Expr::Closure(ExprClosure { capture: Some(_), inputs, output, body, .. }) if self.found_call => {
                let inputs = inputs.iter();
                let closure = quote!(move |#(#inputs,)* #slices: C::Slices| #output #body);
                *expr = parse_quote!(crate::iter::InContext::new(#closure, #buffers));
                self.found_call = false;
            }
            _ => {}
        }
        self.found_call |= found_before;
    }
}
