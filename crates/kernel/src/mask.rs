//! Masking secrets before they are sealed or leave this machine.

use assize_record::body::Declared;
use assize_record::error::{Result, within};
use assize_record::limits;
use assize_secrets::{MASK, Secret, in_variables, is_secret_name};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::machine::Machine;

/// Masks some known values, and all that may be a secret by its shape.
pub struct Mask(assize_secrets::Mask);

impl Machine {
    /// `text` without the secrets that have a known shape or stand in our environment.
    pub fn mask(&self, text: &str) -> String {
        self.mask_and([]).text(text)
    }

    /// The mask of those, and of these further ones.
    pub fn mask_and(&self, known: impl IntoIterator<Item = Secret>) -> Mask {
        Mask(in_variables(&self.env).into_iter().chain(known).map(Secret::suspected).collect())
    }
}

impl Mask {
    /// The mask of these values.
    pub fn of(values: impl IntoIterator<Item = String>) -> Self {
        Self(values.into_iter().map(Secret::of).collect())
    }

    /// `text` with all of those masked.
    pub fn text(&self, text: &str) -> String {
        self.0.record(text)
    }

    /// Masks the known values, and nothing for its shape.
    pub fn known_values(&self, text: &str) -> String {
        self.0.known(text)
    }

    /// The same, in each string of `value`.
    pub fn known_values_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.known_values(text),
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
