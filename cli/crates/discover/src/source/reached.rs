//! Reads the tokens of an item: its text without comments, its literals and the names it mentions.

use std::collections::BTreeSet;
use std::path::PathBuf;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use serde_json::Value;
use syn::Lit;

/// Their input is not in the sources.
const OPAQUE_MACROS: [&str; 5] = ["env", "option_env", "include", "include_bytes", "include_str"];

/// The code that can be reached from some place.
#[derive(Default)]
pub struct Reached {
    /// Its tokens, without comments.
    pub text: String,
    pub literals: Vec<Value>,
    /// The files that hold it or pass its names on, from the workspace's root.
    pub files: BTreeSet<PathBuf>,
    /// Whether it takes in a file or a variable.
    pub has_other_inputs: bool,
}

/// A name, with what stands before it.
pub(super) enum Mention {
    Plain(String),
    Qualified(String, String),
    /// A method or a macro, which needs no import.
    Anywhere(String),
}

impl Reached {
    /// Takes in one item, and returns the names that it mentions.
    pub(super) fn read(&mut self, text: &str) -> Vec<Mention> {
        let lex = |text: &str| text.parse::<TokenStream>().unwrap_or_default();
        // Each token, with whether it is inside an attribute. The last is the next.
        let in_order = |tokens: TokenStream, is_attribute| {
            Vec::from_iter(tokens).into_iter().rev().map(move |token| (token, is_attribute))
        };
        let mut pending: Vec<_> = in_order(lex(text), false).collect();
        let (mut words, mut mentions) = (Vec::<String>::new(), Vec::new());
        while let Some((token, is_attribute)) = pending.pop() {
            match &token {
                TokenTree::Group(group) => {
                    let opens_attribute = group.delimiter() == Delimiter::Bracket
                        && words.last().is_some_and(|it| it == "#");
                    if opens_attribute
                        && group
                            .stream()
                            .into_iter()
                            .next()
                            .is_some_and(|it| it.to_string() == "doc")
                    {
                        words.pop();
                        continue;
                    }
                    pending.push((
                        proc_macro2::Punct::new(';', proc_macro2::Spacing::Alone).into(),
                        is_attribute,
                    ));
                    pending.extend(in_order(group.stream(), is_attribute || opens_attribute));
                    words.push(format!("{:?}", group.delimiter()));
                    continue;
                }
                TokenTree::Ident(ident) => {
                    let name = ident.to_string();
                    let next = pending.last().map(|(token, _)| token);
                    let is_macro =
                        matches!(next, Some(TokenTree::Punct(it)) if it.as_char() == '!');
                    self.has_other_inputs |= is_macro && OPAQUE_MACROS.contains(&name.as_str());
                    mentions.push(match &words[..] {
                        [.., outer, a, b] if a == ":" && b == ":" => {
                            Mention::Qualified(outer.clone(), name)
                        }
                        [.., before, dot] if dot == "." && before != "." => {
                            Mention::Anywhere(format!(".{name}"))
                        }
                        _ if is_macro => Mention::Anywhere(name),
                        _ => Mention::Plain(name),
                    });
                }
                TokenTree::Literal(literal) => match Lit::new(literal.clone()) {
                    // As in `with = "day"`.
                    Lit::Str(code) if is_attribute => {
                        pending.extend(in_order(lex(&code.value()), true))
                    }
                    other => {
                        let new =
                            super::literals::value(&other).filter(|it| !self.literals.contains(it));
                        self.literals.extend(new);
                    }
                },
                TokenTree::Punct(_) => {}
            }
            words.push(token.to_string());
        }
        self.text.extend(words.iter().flat_map(|word| [word, " "]));
        mentions
    }
}
