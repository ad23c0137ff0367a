//! Gathers mistakes, so that one compile reports them all.

use std::collections::BTreeSet;
use std::fmt::Display;

use quote::ToTokens;

#[derive(Default)]
pub struct Errors {
    all: Option<syn::Error>,
    /// The variants of an enum share its options, and would each repeat a mistake in them.
    reported: BTreeSet<String>,
}

impl Errors {
    /// Reports `message` on the span of `place`.
    pub fn at(&mut self, place: impl ToTokens, message: impl Display) {
        let error = syn::Error::new_spanned(place, message);
        if self.reported.insert(format!("{:?} {error}", error.span())) {
            self.push(error);
        }
    }

    pub fn push(&mut self, error: syn::Error) {
        match &mut self.all {
            Some(earlier) => earlier.combine(error),
            None => self.all = Some(error),
        }
    }

    pub fn finish(self) -> syn::Result<()> {
        self.all.map_or(Ok(()), Err)
    }
}
