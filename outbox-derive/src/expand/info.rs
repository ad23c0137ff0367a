//! The `EventInfo` of one event, as a constant expression.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Data, Ident, LitStr};

use crate::model::{Envelope, Event, Item, Role};

/// What a contract calls the keys that no field holds.
const COMPUTED_KEY: &str = "(computed)";
const PASSED_KEY: &str = "(passed)";

/// What every part of the output refers to.
pub struct Names {
    pub library: TokenStream,
    /// The item's name, marked as coming from this macro so that lints pass over its uses.
    pub ident: Ident,
    /// `allow` is an error under `forbid`, so it is emitted only where it is needed.
    pub allow: Option<TokenStream>,
    /// What enqueue needs of `outbox.toml`, if there is one.
    pub declaration: Option<String>,
}

impl Names {
    pub fn of(item: &Item) -> Self {
        let library = item.options.library.as_ref().map(ToTokens::to_token_stream);
        let mut attributes: Vec<&Attribute> = item.input.attrs.iter().collect();
        if let Data::Enum(data) = &item.input.data {
            attributes.extend(data.variants.iter().flat_map(|variant| &variant.attrs));
        }
        let is_deprecated = attributes.iter().any(|attr| attr.path().is_ident("deprecated"));
        Self {
            library: library.unwrap_or_else(|| quote!(::outbox_contracts)),
            ident: from_this_macro(&item.input.ident),
            allow: is_deprecated.then(|| quote!(#[allow(deprecated)])),
            declaration: None,
        }
    }
}

pub fn from_this_macro(ident: &Ident) -> Ident {
    let mut ident = ident.clone();
    ident.set_span(Span::call_site().located_at(ident.span()));
    ident
}

pub fn event_info(item: &Item, event: &Event, names: &Names) -> TokenStream {
    let library = &names.library;
    let options = &event.options;
    let place = |role, path: &Option<LitStr>| {
        let marked = event.marked(role).next().map(|(field, _)| field.serde.wire_name.clone());
        marked.or_else(|| path.as_ref().map(LitStr::value))
    };

    let name = event.name();
    let aggregate = options.aggregate.as_ref().map(LitStr::value).unwrap_or_default();
    let version = options.version.unwrap_or(1);
    let no_field = if options.has("key_passed") { PASSED_KEY } else { COMPUTED_KEY };
    let key = place(Role::Key, &options.key_path).unwrap_or_else(|| no_field.to_owned());
    let kind = if options.is_snapshot == Some(true) { quote!(Snapshot) } else { quote!(Delta) };
    let sequence = optional(place(Role::Sequence, &options.sequence_path));
    let deprecated = optional(options.deprecated.as_ref());
    let mut info = quote! {
        #library::__private::event_info(
            #name, #aggregate, #version, #key, #library::EventKind::#kind, #sequence, #deprecated,
        )
    };
    if let Some(text) = &names.declaration {
        info = quote!(#library::__private::with_declaration(#info, #text));
    }
    if item.has_default_envelope(event) {
        return info;
    }
    let envelope = envelope_format(item, options.envelope.as_ref(), names);
    let fields = event.written_fields().map(|field| field.serde.wire_name.clone());
    let struct_tag = item.serde.tag.iter().filter(|_| item.enum_tag().is_none());
    let keys = fields.chain(struct_tag.map(LitStr::value));
    quote!(#library::__private::with_envelope(#info, #envelope, &[#(#keys),*]))
}

/// An enum's `tag` and `content` name the keys, so that it is sent as serde would write it.
pub fn envelope_format(item: &Item, stated: Option<&Envelope>, names: &Names) -> TokenStream {
    let library = &names.library;
    let type_key = item.enum_tag().map(|tag| quote!(.type_key(#tag)));
    let data_key = item.serde.content.as_ref().map(|content| quote!(.data_key(#content)));
    let default = if data_key.is_some() { &Envelope::Nested } else { &Envelope::Flat };
    match stated.unwrap_or(default) {
        Envelope::Flat => quote!(#library::EnvelopeFormat::FLAT #type_key),
        Envelope::Nested => quote!(#library::EnvelopeFormat::NESTED #type_key #data_key),
        Envelope::Bare => quote!(#library::EnvelopeFormat::BARE),
        Envelope::External => quote!(#library::EnvelopeFormat::EXTERNAL),
        Envelope::CloudEvents => quote!(#library::EnvelopeFormat::CLOUD_EVENTS),
        Envelope::Constant(path) => path.to_token_stream(),
    }
}

/// An `Option<String>` that calls the event's `key_method` on `self`.
pub fn computed_key(event: &Event) -> TokenStream {
    let method = event.options.key_method.as_ref();
    optional(method.map(|method| quote!(::std::string::ToString::to_string(&self.#method()))))
}

pub fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
