//! The edits that people make to types, at a random place.

use fastrand::Rng;

use crate::types::{self, Enum, Field, MAP_KEYS, SCALARS, Struct, Tagging, Type, Variant};

pub fn edit_struct(target: &mut Struct, rng: &mut Rng) {
    match rng.u8(..14) {
        0 => target.is_camel_case ^= true,
        1 => target.is_closed ^= true,
        _ => edit_fields(&mut target.fields, rng),
    }
}

fn edit_fields(fields: &mut Vec<Field>, rng: &mut Rng) {
    let at = rng.usize(..fields.len());
    let is_scalar = matches!(fields[at].kind, Type::Scalar(_));
    match rng.u8(..if is_scalar { 12 } else { 24 }) {
        0 | 1 => {
            let added = Field::random(rng, 1);
            fields.push(Field { kind: Type::Option(Box::new(added.kind)), ..added });
        }
        2 => fields.push(Field::random(rng, 1)),
        3 if fields.len() > 1 => drop(fields.remove(at)),
        3 | 4 => fields.reverse(),
        5..10 => edit_attributes(&mut fields[at], rng),
        _ => edit_type(&mut fields[at].kind, rng),
    }
}

fn edit_attributes(field: &mut Field, rng: &mut Rng) {
    let wire_name = field.rename.clone().unwrap_or(field.name.clone());
    match rng.u8(..9) {
        0 => field.rename = Some(types::name(rng)),
        1 => (field.rename, field.alias) = (Some(types::name(rng)), Some(wire_name)),
        2 => (field.name, field.rename) = (types::name(rng), Some(wire_name)),
        3 => field.alias = Some(types::name(rng)),
        4 | 5 => field.has_default ^= true,
        6 => field.skips_empty ^= true,
        7 => field.is_flattened ^= true,
        _ => field.is_never_read = true,
    }
}

fn edit_type(target: &mut Type, rng: &mut Rng) {
    let wrapped = Box::new(target.clone());
    match (rng.u8(..10), &mut *target) {
        (0, Type::Option(inner)) => *target = *inner.clone(),
        (0, _) => *target = Type::Option(wrapped),
        (1, _) => *target = Type::Boxed(wrapped),
        (2 | 3, Type::Map(key, _)) => *key = rng.choice(MAP_KEYS).unwrap(),
        (_, Type::Scalar(name)) => *name = rng.choice(SCALARS).unwrap(),
        (_, Type::Option(inner) | Type::Boxed(inner) | Type::List(inner) | Type::Map(_, inner)) => {
            edit_type(inner, rng);
        }
        (_, Type::Struct(inner)) => edit_struct(inner, rng),
        (_, Type::Enum(inner)) => edit_enum(inner, rng),
    }
}

fn edit_enum(Enum { variants, tagging }: &mut Enum, rng: &mut Rng) {
    let at = rng.usize(..variants.len());
    match (rng.u8(..10), variants.len()) {
        (0, _) => *tagging = Tagging::random(rng),
        (1, _) => variants.push(Variant::random(rng, 0)),
        (2, 2..) => drop(variants.remove(at)),
        (2 | 3, _) => variants.reverse(),
        (4, _) => variants[at].rename = Some(types::name(rng)),
        (5, _) => {
            let Variant { name, rename, .. } = &mut variants[at];
            rename.get_or_insert(name.clone());
            *name += "2";
        }
        _ => match &mut variants[at].fields {
            Some(fields) => edit_fields(fields, rng),
            unit => *unit = Some(vec![Field::random(rng, 0)]),
        },
    }
}
