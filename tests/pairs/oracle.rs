// The start of a program that judges pairs of types by real values, with serde alone.
#![allow(warnings)]

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const VALUES: usize = 400;

pub struct Dice(u64);

impl Dice {
    pub fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % sides
    }
}

pub trait Make {
    fn make(dice: &mut Dice) -> Self;
}

macro_rules! one_of {
    ($($type:ty: $values:expr;)*) => {$(
        impl Make for $type {
            fn make(dice: &mut Dice) -> Self {
                $values[dice.roll($values.len())].to_owned()
            }
        }
    )*};
}

one_of! {
    bool: [false, true];
    u8: [0, 7, u8::MAX];
    i32: [0, i32::MIN, i32::MAX];
    i64: [0, i64::MIN, i64::MAX];
    u64: [0, 7, u64::MAX];
    char: ['a', '7'];
    String: ["", "7", "some words"];
    uuid::Uuid: [uuid::Uuid::nil(), uuid::Uuid::max()];
}

impl<T: Make> Make for Option<T> {
    fn make(dice: &mut Dice) -> Self {
        (dice.roll(3) > 0).then(|| T::make(dice))
    }
}

impl<T: Make> Make for Box<T> {
    fn make(dice: &mut Dice) -> Self {
        Box::new(T::make(dice))
    }
}

impl<T: Make> Make for Vec<T> {
    fn make(dice: &mut Dice) -> Self {
        (0..dice.roll(3)).map(|_| T::make(dice)).collect()
    }
}

impl<K: Make + Ord, T: Make> Make for BTreeMap<K, T> {
    fn make(dice: &mut Dice) -> Self {
        (0..dice.roll(3)).map(|_| (K::make(dice), T::make(dice))).collect()
    }
}

trait Side: Make + Serialize + DeserializeOwned {
    /// What this side writes after it has read `message`.
    fn rewrite(message: &Value) -> Result<Value, String> {
        let read: Self = serde_json::from_str(&message.to_string()).map_err(|it| it.to_string())?;
        serde_json::to_value(read).map_err(|it| it.to_string())
    }

    /// Its messages, or one that it cannot read back itself.
    fn messages() -> Result<Vec<Value>, String> {
        let (mut dice, mut messages) = (Dice(1), Vec::new());
        for _ in 0..VALUES {
            let text =
                serde_json::to_string(&Self::make(&mut dice)).map_err(|it| it.to_string())?;
            let message: Value = serde_json::from_str(&text).unwrap();
            // A name that is written twice makes the text longer than its value.
            if text.len() != message.to_string().len() || Self::rewrite(&message)? != message {
                return Err(format!("it does not read back {text}"));
            }
            messages.push(message);
        }
        Ok(messages)
    }
}

impl<T: Make + Serialize + DeserializeOwned> Side for T {}

/// Whether the two have the same values, wherever both have a property.
fn agree(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Object(left), Value::Object(right)) => {
            left.iter().all(|(name, value)| right.get(name).is_none_or(|other| agree(value, other)))
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| agree(a, b))
        }
        _ => left == right,
    }
}

fn cross<Old: Side, New: Side>(old_messages: &[Value]) -> Result<(), String> {
    for message in old_messages {
        if Old::rewrite(&New::rewrite(message)?)? != *message {
            return Err(format!("the new side changes {message}"));
        }
    }
    for message in New::messages()? {
        if !agree(&Old::rewrite(&message)?, &message) {
            return Err(format!("the old side changes {message}"));
        }
    }
    Ok(())
}

/// Each copy of `value` in which `edit` has changed one object.
fn edited(value: &Value, edit: fn(&Map<String, Value>) -> Vec<Map<String, Value>>) -> Vec<Value> {
    let (mut copies, mut places) = (Vec::new(), vec![String::new()]);
    while let Some(place) = places.pop() {
        match value.pointer(&place).unwrap() {
            Value::Array(items) => {
                places.extend((0..items.len()).map(|at| format!("{place}/{at}")))
            }
            Value::Object(object) => {
                places.extend(object.keys().map(|name| format!("{place}/{name}")));
                for changed in edit(object) {
                    copies.push(value.clone());
                    *copies.last_mut().unwrap().pointer_mut(&place).unwrap() = changed.into();
                }
            }
            _ => {}
        }
    }
    copies
}

/// A contract also speaks for other producers and consumers. So it is a break to need a property
/// that could be left out, and to open or close an object, though these two sides never notice.
fn limits<Old: Side, New: Side>(old_messages: &[Value]) -> Result<(), String> {
    let accepted = |copy: &Value| (Old::rewrite(copy).is_ok(), New::rewrite(copy).is_ok());
    for message in &old_messages[..40] {
        let with_more = edited(message, |object| {
            vec![object.clone().into_iter().chain([("unheard".into(), Value::Null)]).collect()]
        });
        let with_less = edited(message, |object| {
            let without =
                |name: &String| object.clone().into_iter().filter(|it| it.0 != *name).collect();
            object.keys().map(without).collect()
        });
        let is_opened = with_more.iter().find(|copy| accepted(copy) == (false, true));
        let is_narrowed =
            with_more.iter().chain(&with_less).find(|it| accepted(it) == (true, false));
        if let Some(copy) = is_opened.or(is_narrowed) {
            return Err(format!("only one side accepts {copy}"));
        }
    }
    Ok(())
}

fn judge<Old: Side, New: Side>() -> String {
    let judged =
        |messages: Vec<Value>| cross::<Old, New>(&messages).and(limits::<Old, New>(&messages));
    match Old::messages().map(judged) {
        Err(fault) => format!("faulty ({fault})"),
        Ok(Err(fault)) => format!("break ({fault})"),
        Ok(Ok(())) => "harmless".to_owned(),
    }
}
