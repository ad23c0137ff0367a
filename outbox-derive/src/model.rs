//! An event as the user declared it. The syntax is kept for the spans of errors.

use syn::{DeriveInput, Ident, LitStr, Path, Type};

use crate::serde_attrs::{SerdeContainer, SerdeField};

pub struct Event<'a> {
    pub input: &'a DeriveInput,
    pub options: Options,
    pub serde: SerdeContainer,
    /// `None` unless the item is a struct with named fields.
    pub fields: Option<Vec<Field<'a>>>,
    /// An attribute could not be read, so an option that seems missing may only be misspelt.
    pub has_unread_options: bool,
}

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub aggregate: Option<LitStr>,
    pub version: Option<u32>,
    pub kind: Option<Kind>,
    pub deprecated: Option<String>,
    pub library: Option<Path>,
    /// Every option that was written, whether or not its value was usable.
    pub written: Vec<&'static str>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Delta,
    Snapshot,
}

pub struct Field<'a> {
    pub ident: &'a Ident,
    pub ty: &'a Type,
    pub serde: SerdeField,
    pub marks: Vec<(Role, Path)>,
}

/// What `#[outbox(...)]` can make of a field.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Key,
    Sequence,
}

impl Role {
    pub fn option(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Sequence => "sequence",
        }
    }
}

impl<'a> Event<'a> {
    /// The fields marked with `role`, each with the mark itself.
    pub fn marked(&self, role: Role) -> impl Iterator<Item = (&Field<'a>, &Path)> {
        self.fields.iter().flatten().flat_map(move |field| {
            let marks = field.marks.iter().filter(move |mark| mark.0 == role);
            marks.map(move |mark| (field, &mark.1))
        })
    }

    pub fn name(&self) -> String {
        let given = self.options.name.as_ref().map(LitStr::value);
        given.unwrap_or_else(|| syn::ext::IdentExt::unraw(&self.input.ident).to_string())
    }
}
