//! Masking secrets before they are sealed or leave this machine.
//!
//! [`secrets::mask`] finds those that have a known shape. A bare value has none, so it is looked up:
//! in our environment, and among the values that the runner found in the workspace.

use std::cmp::Reverse;

use assize_record::body::Declared;
use assize_record::error::{Result, within};
use assize_record::limits;
use assize_record::secrets::{self, MASK, is_secret_name};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::machine::Machine;

/// A shorter value, such as `1`, would mask ordinary text.
const SHORTEST_SECRET: usize = 8;
const MOST_VALUES: usize = 2_000;

/// Masks the secrets that have a known shape, and some known values.
pub struct Mask {
    /// The longest first, since one may hold another.
    values: Vec<String>,
}

impl Machine {
    /// `text` without the secrets that have a known shape or stand in our environment.
    pub fn mask(&self, text: &str) -> String {
        self.mask_and([]).text(text)
    }

    /// The mask of those, and of these further values.
    pub fn mask_and(&self, known: impl IntoIterator<Item = String>) -> Mask {
        let named = self.env.iter().filter(|(name, _)| is_secret_name(name));
        Mask::of(named.map(|(_, value)| value.clone()).chain(known.into_iter().take(MOST_VALUES)))
    }
}

impl Mask {
    /// The mask of these values.
    pub fn of(values: impl IntoIterator<Item = String>) -> Self {
        let mut values = Vec::from_iter(values);
        values.retain(|value| value.len() >= SHORTEST_SECRET);
        values.sort_by_key(|value| Reverse(value.len()));
        Self { values }
    }

    /// `text` with all of those masked.
    pub fn text(&self, text: &str) -> String {
        self.known_values(secrets::mask(text))
    }

    /// Masks the known values, and nothing for its shape.
    pub fn known_values(&self, text: String) -> String {
        self.values.iter().fold(text, |text, value| text.replace(value, MASK))
    }

    /// The same, in each string of `value`.
    pub fn known_values_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.known_values(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.known_values_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.known_values_in(it)),
            _ => {}
        }
    }

    /// Masks the strings in `value`, and all that stands under a secret's name.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    if is_secret_name(name) {
                        *field = MASK.into();
                    }
                    self.json(field);
                }
            }
            _ => {}
        }
    }

    /// The same for anything that can be written as JSON.
    pub fn fields<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        let mut json = serde_json::to_value(value)?;
        self.json(&mut json);
        Ok(serde_json::from_value(json)?)
    }

    /// A caller's further arguments, bounded and masked.
    pub fn declared(&self, declared: Declared) -> Result<Declared> {
        for (field, value) in &declared {
            within(field, &value.to_string(), limits::NOTE_BYTES)?;
        }
        self.fields(declared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_a_value_whole_though_it_holds_another() {
        let mask = Mask::of(["open-sesame", "open-sesame-again", "short"].map(str::to_owned));
        assert_eq!(mask.text("short open-sesame-again"), format!("short {MASK}"));
    }
}
