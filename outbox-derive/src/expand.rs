//! Emits the trait impl and the export test. All behaviour lives in the library, which keeps
//! the expansion small and users' builds fast.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::Ident;

use crate::model::{Event, Kind, Role};

pub fn event(event: &Event) -> TokenStream {
    let library = library(event);
    let ident = type_ident(event);
    let implementation = implementation(event);
    let test = format_ident!("__outbox_export_{}", event.input.ident, span = Span::call_site());
    let allow = allow_deprecated(event);
    quote! {
        #implementation
        #library::__export_event!(#allow #ident, #test);
    }
}

/// The errors, plus an impl so that each use of the event does not raise one more.
pub fn fallback(event: &Event, errors: &syn::Error) -> TokenStream {
    let mut tokens = errors.to_compile_error();
    tokens.extend(implementation(event));
    tokens
}

fn implementation(event: &Event) -> TokenStream {
    let library = library(event);
    let ident = type_ident(event);
    let options = &event.options;
    let wire_name = |role| event.marked(role).next().map(|(field, _)| &field.serde.wire_name);

    let name = event.name();
    let aggregate = options.aggregate.as_ref().map(syn::LitStr::value).unwrap_or_default();
    let version = options.version.unwrap_or(1);
    let key = wire_name(Role::Key).cloned().unwrap_or_default();
    let kind = match options.kind.unwrap_or(Kind::Delta) {
        Kind::Delta => quote!(#library::EventKind::Delta),
        Kind::Snapshot => quote!(#library::EventKind::Snapshot),
    };
    let sequence = optional(wire_name(Role::Sequence));
    let deprecated = optional(options.deprecated.as_ref());

    // Only the fallback is ever generic.
    let (parameters, arguments, _) = event.input.generics.split_for_impl();
    let bounds = event.input.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let bounds = (!event.input.generics.params.is_empty())
        .then(|| quote!(where Self: #library::__private::Payload, #(#bounds),*));
    let allow = allow_deprecated(event);
    quote! {
        #allow
        #[automatically_derived]
        impl #parameters #library::OutboxEvent for #ident #arguments #bounds {
            const INFO: #library::EventInfo = #library::__private::event_info(
                #name, #aggregate, #version, #key, #kind, #sequence, #deprecated,
            );
        }
    }
}

/// `allow` is an error under `forbid`, so it is emitted only where it is needed.
fn allow_deprecated(event: &Event) -> Option<TokenStream> {
    let is_deprecated = event.input.attrs.iter().any(|attr| attr.path().is_ident("deprecated"));
    is_deprecated.then(|| quote!(#[allow(deprecated)]))
}

fn library(event: &Event) -> TokenStream {
    let given = event.options.library.as_ref().map(ToTokens::to_token_stream);
    given.unwrap_or_else(|| quote!(::outbox_contracts))
}

/// The struct's name, marked as coming from this macro so that lints pass over its uses.
fn type_ident(event: &Event) -> Ident {
    let mut ident = event.input.ident.clone();
    ident.set_span(Span::call_site().located_at(ident.span()));
    ident
}

fn optional(text: Option<&String>) -> TokenStream {
    match text {
        Some(text) => quote!(::core::option::Option::Some(#text)),
        None => quote!(::core::option::Option::None),
    }
}
