//! A model of Rust types with serde's attributes, and how to draw one.

use fastrand::Rng;

pub const SCALARS: [&str; 8] = ["bool", "u8", "i32", "i64", "u64", "String", "char", "uuid::Uuid"];
pub const MAP_KEYS: [&str; 2] = ["String", "u8"];

#[derive(Clone)]
pub enum Type {
    Scalar(&'static str),
    Option(Box<Type>),
    Boxed(Box<Type>),
    List(Box<Type>),
    Map(&'static str, Box<Type>),
    Struct(Struct),
    Enum(Enum),
}

#[derive(Clone, Default)]
pub struct Struct {
    pub fields: Vec<Field>,
    pub is_camel_case: bool,
    pub is_closed: bool,
}

/// An attribute that does not suit the field's type is left out of the source.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Type,
    pub rename: Option<String>,
    pub alias: Option<String>,
    pub has_default: bool,
    pub skips_empty: bool,
    pub is_flattened: bool,
    pub is_never_read: bool,
}

#[derive(Clone)]
pub struct Enum {
    pub variants: Vec<Variant>,
    pub tagging: Tagging,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tagging {
    External,
    Internal,
    Adjacent,
    Untagged,
}

#[derive(Clone)]
pub struct Variant {
    pub name: String,
    pub rename: Option<String>,
    /// `None` for a unit variant.
    pub fields: Option<Vec<Field>>,
}

pub fn name(rng: &mut Rng) -> String {
    format!("{}_{}", rng.lowercase(), (0..4).map(|_| rng.lowercase()).collect::<String>())
}

fn one_in(rng: &mut Rng, cases: u8) -> bool {
    rng.u8(..cases) == 0
}

impl Type {
    pub fn random(rng: &mut Rng, depth: u8) -> Self {
        let inner = |rng: &mut Rng| Box::new(Self::random(rng, depth.saturating_sub(1)));
        match rng.u8(..if depth == 0 { 4 } else { 11 }) {
            0..4 => Self::Scalar(rng.choice(SCALARS).unwrap()),
            4 | 5 => Self::Option(inner(rng)),
            6 => Self::List(inner(rng)),
            7 => Self::Map(rng.choice(MAP_KEYS).unwrap(), inner(rng)),
            8 => Self::Struct(Struct::random(rng, depth - 1)),
            _ => Self::Enum(Enum {
                variants: (0..rng.u8(1..=3)).map(|_| Variant::random(rng, depth - 1)).collect(),
                tagging: Tagging::random(rng),
            }),
        }
    }
}

impl Struct {
    pub fn random(rng: &mut Rng, depth: u8) -> Self {
        let fields = (0..rng.u8(1..=2)).map(|_| Field::random(rng, depth)).collect();
        Self { fields, is_camel_case: rng.bool(), is_closed: one_in(rng, 8) }
    }
}

impl Field {
    pub fn random(rng: &mut Rng, depth: u8) -> Self {
        let has_default = one_in(rng, 4);
        Self {
            name: name(rng),
            kind: Type::random(rng, depth),
            rename: one_in(rng, 8).then(|| name(rng)),
            alias: None,
            has_default,
            skips_empty: has_default && rng.bool(),
            is_flattened: one_in(rng, 5),
            is_never_read: false,
        }
    }
}

impl Tagging {
    pub fn random(rng: &mut Rng) -> Self {
        rng.choice([Self::External, Self::Internal, Self::Adjacent, Self::Untagged]).unwrap()
    }
}

impl Variant {
    pub fn random(rng: &mut Rng, depth: u8) -> Self {
        let fields = (!one_in(rng, 3)).then(|| Struct::random(rng, depth).fields);
        Self { name: format!("V{}", name(rng).replace('_', "")), rename: None, fields }
    }
}
