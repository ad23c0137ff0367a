//! `cfg` conditions, as far as they can be judged from the features alone.

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Lit, Meta, MetaList, Token};

#[derive(Clone, Debug)]
pub enum Cfg {
    Test,
    Feature(String),
    /// `unix`, `debug_assertions` and the like.
    Other,
    Not(Box<Cfg>),
    All(Vec<Cfg>),
    Any(Vec<Cfg>),
}

impl Cfg {
    pub const ALWAYS: Self = Self::All(Vec::new());

    /// The condition under which an item with these attributes exists.
    pub fn of(attributes: &[Attribute]) -> Self {
        let condition = |attribute: &Attribute| match &attribute.meta {
            Meta::List(list) if list.path.is_ident("cfg") => {
                Some(arguments(list).first().map_or(Self::Other, Self::parse))
            }
            Meta::Path(path) | Meta::List(MetaList { path, .. }) => {
                (path.segments.last()?.ident == "test").then_some(Self::Test)
            }
            Meta::NameValue(_) => None,
        };
        Self::All(attributes.iter().filter_map(condition).collect())
    }

    pub fn and(&self, other: Self) -> Self {
        match other {
            Self::All(parts) if parts.is_empty() => self.clone(),
            other => Self::All(vec![self.clone(), other]),
        }
    }

    /// Whether only test builds have it.
    pub fn is_test_only(&self, features: &[String]) -> bool {
        self.holds_with(false, features) == Some(false)
            && self.holds_with(true, features) != Some(false)
    }

    pub fn holds_in_tests(&self, features: &[String]) -> bool {
        self.holds_with(true, features) == Some(true)
    }

    /// Whether test and production builds can disagree on it.
    pub fn depends_on_test(&self, features: &[String]) -> bool {
        self.holds_with(false, features) != self.holds_with(true, features)
    }

    /// Whether a production build with these features lacks it, although another can have it.
    pub fn is_off(&self, features: &[String]) -> bool {
        self.can_ship() && self.holds_with(false, features) == Some(false)
    }

    /// Whether any production build can have it.
    pub fn can_ship(&self) -> bool {
        self.holds(false, &|_| None) != Some(false)
    }

    pub fn features(&self) -> Vec<&str> {
        match self {
            Self::Feature(name) => vec![name],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::features).collect(),
            Self::Test | Self::Other | Self::Not(_) => Vec::new(),
        }
    }

    fn holds_with(&self, is_test: bool, features: &[String]) -> Option<bool> {
        self.holds(is_test, &|name| Some(features.iter().any(|feature| feature == name)))
    }

    /// `None` is "cannot tell".
    fn holds(&self, is_test: bool, has: &dyn Fn(&str) -> Option<bool>) -> Option<bool> {
        let settled_by = |parts: &[Self], decisive: bool| {
            let values: Vec<_> = parts.iter().map(|part| part.holds(is_test, has)).collect();
            if values.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                values.iter().all(Option::is_some).then_some(!decisive)
            }
        };
        match self {
            Self::Test => Some(is_test),
            Self::Feature(name) => has(name),
            Self::Other => None,
            Self::Not(inner) => inner.holds(is_test, has).map(|value| !value),
            Self::All(parts) => settled_by(parts, false),
            Self::Any(parts) => settled_by(parts, true),
        }
    }

    pub fn parse(meta: &Meta) -> Self {
        match meta {
            Meta::Path(path) if path.is_ident("test") => Self::Test,
            Meta::Path(path) if path.is_ident("doc") || path.is_ident("doctest") => {
                Self::Any(Vec::new())
            }
            Meta::NameValue(pair) if pair.path.is_ident("feature") => {
                text(&pair.value).map_or(Self::Other, Self::Feature)
            }
            Meta::List(list) => {
                let parts = arguments(list).iter().map(Self::parse).collect();
                match list.path.get_ident().map(ToString::to_string).as_deref() {
                    Some("all") => Self::All(parts),
                    Some("any") => Self::Any(parts),
                    Some("not") => Self::Not(Box::new(Self::All(parts))),
                    _ => Self::Other,
                }
            }
            _ => Self::Other,
        }
    }
}

/// The attributes with each `cfg_attr` opened, beside the condition that each is under.
pub fn opened(attributes: &[Attribute]) -> Vec<(Cfg, Meta)> {
    fn open(condition: Cfg, meta: &Meta, found: &mut Vec<(Cfg, Meta)>) {
        match meta {
            Meta::List(list) if list.path.is_ident("cfg_attr") => {
                if let Some((first, rest)) = arguments(list).split_first() {
                    for inner in rest {
                        open(condition.and(Cfg::parse(first)), inner, found);
                    }
                }
            }
            _ if meta.path().is_ident("doc") => {}
            _ => found.push((condition, meta.clone())),
        }
    }
    let mut found = Vec::new();
    for attribute in attributes {
        open(Cfg::ALWAYS, &attribute.meta, &mut found);
    }
    found
}

pub fn arguments(list: &MetaList) -> Vec<Meta> {
    let parsed = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    parsed.map(Vec::from_iter).unwrap_or_default()
}

pub fn text(expression: &Expr) -> Option<String> {
    let Expr::Lit(literal) = expression else { return None };
    let Lit::Str(text) = &literal.lit else { return None };
    Some(text.value())
}
