//! What can be told of a macro's tokens without expanding it.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use syn::parse::ParseStream;
use syn::{Attribute, Item, Meta, Token, token};

use super::cfg::Cfg;

/// A `cfg` before one of these hides no event.
const NOT_TYPES: [&str; 6] = ["const", "fn", "impl", "static", "trait", "use"];

/// The arms of `cfg_if!` or `cfg_select!`, each with the condition under which it is the one taken.
pub fn arms(call: &syn::Macro) -> Option<Vec<(Cfg, Vec<Item>)>> {
    let arm: fn(ParseStream) -> syn::Result<(Cfg, Vec<Item>)> =
        match call.path.segments.last()?.ident.to_string().as_str() {
            "cfg_if" => if_arm,
            "cfg_select" => select_arm,
            _ => return None,
        };
    let all = |input: ParseStream| {
        let (mut arms, mut earlier) = (Vec::new(), Vec::new());
        while !input.is_empty() {
            let (own, items) = arm(input)?;
            arms.push((Cfg::Not(Box::new(Cfg::Any(earlier.clone()))).and(own.clone()), items));
            earlier.push(own);
        }
        Ok(arms)
    };
    call.parse_body_with(all).ok()
}

fn if_arm(input: ParseStream) -> syn::Result<(Cfg, Vec<Item>)> {
    input.parse::<Option<Token![else]>>()?;
    input.parse::<Option<Token![if]>>()?;
    Ok((Cfg::of(&Attribute::parse_outer(input)?), braced_items(input)?))
}

fn select_arm(input: ParseStream) -> syn::Result<(Cfg, Vec<Item>)> {
    let cfg = match input.parse::<Option<Token![_]>>()? {
        Some(_) => Cfg::ALWAYS,
        None => Cfg::parse(&input.parse::<Meta>()?),
    };
    input.parse::<Token![=>]>()?;
    let items = if input.peek(token::Brace) { braced_items(input)? } else { vec![input.parse()?] };
    input.parse::<Option<Token![,]>>()?;
    Ok((cfg, items))
}

fn braced_items(input: ParseStream) -> syn::Result<Vec<Item>> {
    let inside;
    syn::braced!(inside in input);
    Ok(inside.parse::<syn::File>()?.items)
}

/// The identifiers, with `!` after those that call a macro.
pub fn words(tokens: TokenStream) -> Vec<String> {
    let mut found = Vec::new();
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match (token, tokens.peek()) {
            (TokenTree::Ident(name), Some(TokenTree::Punct(next)))
                if next.as_char() == '!' && next.spacing() == Spacing::Alone =>
            {
                found.push(format!("{name}!"));
            }
            (TokenTree::Ident(name), _) => found.push(name.to_string()),
            (TokenTree::Group(group), _) => found.extend(words(group.stream())),
            _ => {}
        }
    }
    found
}

/// The condition of each `#[cfg]` that may be on an event, or on a part of one.
pub fn conditions(tokens: TokenStream) -> Vec<Cfg> {
    let (mut found, mut pending) = (Vec::new(), Vec::new());
    let (mut is_attribute, mut is_code) = (false, false);
    for token in tokens {
        match &token {
            TokenTree::Group(group) if is_attribute => {
                if let Ok(Meta::List(list)) = syn::parse2(group.stream())
                    && list.path.is_ident("cfg")
                {
                    pending.extend(list.parse_args().ok().as_ref().map(Cfg::parse));
                }
            }
            TokenTree::Group(group) if is_code => is_code = group.delimiter() != Delimiter::Brace,
            TokenTree::Group(group) => found.extend(conditions(group.stream())),
            TokenTree::Ident(word) if word == "pub" || word == "async" => {}
            TokenTree::Ident(word) if NOT_TYPES.iter().any(|each| word == each) => {
                pending.clear();
                is_code = true;
            }
            TokenTree::Punct(mark) if mark.as_char() == ';' => is_code = false,
            TokenTree::Ident(_) | TokenTree::Literal(_) => found.append(&mut pending),
            TokenTree::Punct(_) => {}
        }
        is_attribute = matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '#');
    }
    found
}
