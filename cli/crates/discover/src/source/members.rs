//! A type's fields and variants, as a tree that a payload path can be followed through.

use std::path::Path;

use outbox_diagnostics::Location;
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Ident, Lit, Meta, MetaNameValue};

use super::cfg::{self, Cfg};

/// A type, a variant or a field.
#[derive(Debug, Default)]
pub struct Member {
    pub location: Location,
    /// The name in Rust. `None` if the member has no property of its own.
    name: Option<String>,
    rename: Option<String>,
    /// Whether its own members can appear in the object that holds it.
    pub is_see_through: bool,
    pub is_flattened: bool,
    pub members: Vec<Member>,
    /// Every path in a field's type: `Vec<a::B>` gives `Vec` and `a::B`.
    pub types: Vec<Vec<String>>,
    /// Conditions on the member, or on an attribute that shapes it on the wire.
    pub conditions: Vec<Cfg>,
    /// The functions that give and recognise its default.
    pub functions: Vec<String>,
    pub has_default: bool,
    /// Its attributes that can name code, as text.
    pub attributes: String,
    pub aliases: Vec<String>,
    /// Whether a function reads it, which makes even an `Option` a needed field.
    pub is_read_with: bool,
    pub tag: Option<String>,
    /// The options of `#[outbox(...)]`.
    pub event_name: Option<String>,
    /// With the condition that the attribute is under.
    pub event_version: Option<(u32, Cfg)>,
    /// Whether hand-written code, or another type's, reads it, writes it or gives its schema.
    pub is_custom: bool,
    pub is_enum: bool,
    pub is_unwritten: bool,
    /// Whether it, or an attribute of it, is under a `cfg`.
    pub is_conditional: bool,
    /// Whether `key_path` or `key_method` is given.
    names_key: bool,
    renames_all: bool,
    renames_all_fields: bool,
    is_other: bool,
    is_skipped: bool,
    is_untagged: bool,
}

impl Member {
    pub fn of_struct(file: &Path, item: &syn::ItemStruct) -> Self {
        Self {
            members: fields(file, &item.fields),
            ..Self::of_derived(file, &item.ident, &item.attrs)
        }
    }

    pub fn of_enum(file: &Path, item: &syn::ItemEnum) -> Self {
        let mut whole = Self { is_enum: true, ..Self::of_derived(file, &item.ident, &item.attrs) };
        let is_external = whole.tag.is_none() && !whole.is_untagged;
        let variants = item.variants.iter().map(|variant| Self {
            name: is_external.then(|| variant.ident.unraw().to_string()),
            is_see_through: true,
            members: fields(file, &variant.fields),
            ..Self::new(file, variant.ident.span(), &variant.attrs)
        });
        whole.members = variants.filter(|variant| !variant.is_skipped).collect();
        whole
    }

    /// The variants that are events of their own, each as if it were a struct. A variant that
    /// only wraps an event is left out, and so is every variant of an enum without `#[outbox]`.
    pub fn of_event_variants(file: &Path, item: &syn::ItemEnum) -> Vec<(Self, Cfg)> {
        let whole = Self::of_derived(file, &item.ident, &item.attrs);
        let mut events = Vec::new();
        for variant in &item.variants {
            let own = Self::new(file, variant.ident.span(), &variant.attrs);
            let names_key = own.names_key || whole.names_key;
            let is_wrapper = matches!(variant.fields, syn::Fields::Unnamed(_)) && !names_key;
            let version = own.event_version.clone().or(whole.event_version.clone());
            if version.is_none() || is_wrapper || own.is_skipped || own.is_unwritten || own.is_other
            {
                continue;
            }
            let name = variant.ident.unraw().to_string();
            let wire_name = own.rename.clone().or((!whole.renames_all).then(|| name.clone()));
            let event = Self {
                name: Some(name),
                members: fields(file, &variant.fields),
                event_name: own.event_name.clone().or(wire_name),
                event_version: version,
                is_custom: own.is_custom || whole.is_custom,
                renames_all: own.renames_all || whole.renames_all_fields,
                // A variant that only tests have is no event in production.
                conditions: whole.conditions.clone(),
                ..own
            };
            events.push((event, Cfg::of(&variant.attrs)));
        }
        events
    }

    pub fn of_alias(file: &Path, item: &syn::ItemType) -> Self {
        Self { types: paths(&item.ty), ..Self::of_type(file, &item.ident, &item.attrs) }
    }

    /// Every `rename_all` rule changes only case and separators, so those are ignored.
    pub fn is_written_as(&self, property: &str) -> bool {
        let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        match (&self.name, &self.rename) {
            (Some(_), Some(rename)) => rename == property,
            (Some(name), None) => letters(name) == letters(property),
            (None, _) => false,
        }
    }

    pub fn is_written_like(&self, other: &Self) -> bool {
        other.rename.as_ref().or(other.name.as_ref()).is_some_and(|name| self.is_written_as(name))
    }

    /// A variant's name in the usual cases, and the strings in its attributes.
    pub fn spellings(&self) -> Vec<String> {
        let name = self.name.clone().unwrap_or_default();
        let mut snake = String::new();
        for letter in name.chars() {
            snake.extend((letter.is_uppercase() && !snake.is_empty()).then_some('_'));
            snake.extend(letter.to_lowercase());
        }
        let cases =
            [name.to_lowercase(), snake.to_uppercase(), snake.replace('_', "-"), snake, name];
        let given = self.attributes.split('"').skip(1).step_by(2).map(str::to_owned);
        cases.into_iter().chain(given).collect()
    }

    /// The exact name of this field of `owner`, unless a `rename_all` rule decides it.
    pub fn wire_name(&self, owner: &Self) -> Option<String> {
        self.rename.clone().or(self.name.clone().filter(|_| !owner.renames_all))
    }

    /// Whether `Option::is_none` is the only function that it names.
    pub fn omits_none(&self) -> bool {
        let words = ["", "core", "std", "option", "Option", "is_none"];
        self.functions.iter().any(|name| name == "is_none")
            && self.functions.iter().all(|name| words.contains(&name.as_str()))
    }

    fn of_derived(file: &Path, ident: &Ident, attributes: &[Attribute]) -> Self {
        let mut derived = Vec::new();
        for (_, meta) in cfg::opened(attributes) {
            if let Meta::List(list) = meta
                && list.path.is_ident("derive")
            {
                let paths = cfg::arguments(&list).into_iter();
                derived.extend(
                    paths.filter_map(|it| Some(it.path().segments.last()?.ident.to_string())),
                );
            }
        }
        let mut whole = Self::of_type(file, ident, attributes);
        let is_derived = |name: &&str| derived.iter().any(|each| each == name);
        whole.is_custom |= !["Serialize", "Deserialize", "JsonSchema"].iter().all(is_derived);
        whole
    }

    fn of_type(file: &Path, ident: &Ident, attributes: &[Attribute]) -> Self {
        let mut whole = Self::new(file, ident.span(), attributes);
        // A `Default` impl is indexed under its type's name.
        whole.functions.push(ident.to_string());
        whole
    }

    fn new(file: &Path, span: Span, attributes: &[Attribute]) -> Self {
        let is_condition =
            |it: &Attribute| it.path().is_ident("cfg") || it.path().is_ident("cfg_attr");
        let mut member = Self {
            location: Location { file: file.to_owned(), line: span.start().line },
            conditions: vec![Cfg::of(attributes)],
            is_conditional: attributes.iter().any(is_condition),
            ..Self::default()
        };
        for (condition, meta) in cfg::opened(attributes) {
            let Meta::List(list) = meta else { continue };
            if list.path.is_ident("serde") {
                cfg::arguments(&list).iter().for_each(|option| member.read_serde(option));
            }
            member.is_custom |= list.path.is_ident("serde_as") || list.path.is_ident("schemars");
            if !list.path.is_ident("derive") && !list.path.is_ident("outbox") {
                member.attributes += &format!("#[{}] ", list.tokens);
            }
            if list.path.is_ident("outbox") {
                cfg::arguments(&list)
                    .iter()
                    .for_each(|option| member.read_outbox(option, &condition));
            }
            if ["serde", "schemars", "outbox"].iter().any(|name| list.path.is_ident(name)) {
                member.conditions.push(condition);
            }
        }
        // Skipped in every build, so its conditions cannot matter.
        member.is_skipped &= attributes.iter().all(|each| !each.path().is_ident("cfg_attr"));
        member
    }

    fn read_outbox(&mut self, option: &Meta, condition: &Cfg) {
        let Meta::NameValue(MetaNameValue { path, value, .. }) = option else { return };
        self.names_key |= path.is_ident("key_path") || path.is_ident("key_method");
        if path.is_ident("name") {
            self.event_name = cfg::text(value);
        } else if let Expr::Lit(ExprLit { lit: Lit::Int(version), .. }) = value
            && path.is_ident("version")
        {
            self.event_version = version.base10_parse().ok().map(|each| (each, condition.clone()));
        }
    }

    fn read_serde(&mut self, option: &Meta) {
        let text = |meta: &Meta| cfg::text(&meta.require_name_value().ok()?.value);
        let name = option.path().get_ident().map(Ident::to_string).unwrap_or_default();
        match (name.as_str(), option) {
            ("rename", Meta::List(halves)) => {
                let halves = cfg::arguments(halves);
                self.rename =
                    halves.iter().find(|half| half.path().is_ident("serialize")).and_then(text);
            }
            ("rename", _) => self.rename = text(option),
            ("tag", _) => self.tag = text(option),
            ("flatten", _) => (self.is_flattened, self.is_see_through) = (true, true),
            ("skip", _) => self.is_skipped = true,
            ("skip_serializing", _) => self.is_unwritten = true,
            ("rename_all", _) => self.renames_all = true,
            ("with" | "deserialize_with", _) => (self.is_custom, self.is_read_with) = (true, true),
            ("serialize_with", _) => self.is_custom = true,
            ("alias", _) => self.aliases.extend(text(option)),
            ("from" | "try_from" | "into" | "remote", _) => self.is_custom = true,
            ("rename_all_fields", _) => self.renames_all_fields = true,
            ("other", _) => self.is_other = true,
            ("untagged", _) => self.is_untagged = true,
            ("default" | "skip_serializing_if", _) => {
                self.has_default |= name == "default";
                let path = text(option).unwrap_or_default();
                self.functions.extend(path.split("::").map(str::to_owned));
            }
            _ => {}
        }
    }
}

fn fields(file: &Path, fields: &syn::Fields) -> Vec<Member> {
    let field = |field: &syn::Field| {
        let span = field
            .ident
            .as_ref()
            .map_or_else(|| syn::spanned::Spanned::span(&field.ty), Ident::span);
        let mut member = Member::new(file, span, &field.attrs);
        member.is_see_through |= field.ident.is_none();
        let ident = field.ident.as_ref().filter(|_| !member.is_see_through);
        member.name = ident.map(|ident| ident.unraw().to_string());
        member.types = paths(&field.ty);
        member
    };
    fields.iter().map(field).filter(|member| !member.is_skipped).collect()
}

fn paths(ty: &syn::Type) -> Vec<Vec<String>> {
    struct Paths(Vec<Vec<String>>);
    impl Visit<'_> for Paths {
        fn visit_path(&mut self, path: &syn::Path) {
            self.0.push(path.segments.iter().map(|part| part.ident.unraw().to_string()).collect());
            visit::visit_path(self, path);
        }
    }
    let mut paths = Paths(Vec::new());
    paths.visit_type(ty);
    paths.0
}
