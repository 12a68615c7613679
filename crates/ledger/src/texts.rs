//! The texts of a body that must stay erasable. They are sealed as one attachment, a JSON list, and in
//! the body `[text N]` stands for its item N. Readers get the body with them put back.

use std::collections::HashMap;

use assize_record::{AttachmentRef, Entry, canonical};
use serde_json::Value;

use crate::{Draft, Error, Sealed, attachment};

/// The name of that attachment.
pub const TEXTS: &str = "texts";
/// What readers get in the place of a text that was erased.
pub const ERASED: &str = "[erased]";
const START: &str = "[text ";
/// The first format that has them.
const SINCE: u32 = 2;

/// What has been taken out of a body, and the place of each text among that.
#[derive(Default)]
struct Taken(Vec<Value>, HashMap<String, usize>);

impl Draft {
    /// Moves to the attachment each text under one of `fields`, which are parted by spaces. Where such
    /// a field is `declared`, whose values are the caller's own JSON, each of those goes whole.
    pub fn set_aside(&mut self, fields: &str) {
        let mut taken = Taken::default();
        if !fields.is_empty() {
            taken.below(&mut self.body, &Vec::from_iter(fields.split(' ')), false);
        }
        if !taken.0.is_empty() {
            self.attachments.push((TEXTS.into(), Value::Array(taken.0).to_string()));
        }
    }
}

impl Taken {
    fn below(&mut self, value: &mut Value, fields: &[&str], is_wanted: bool) {
        match value {
            // A text that only looks like a stand-in must go too.
            Value::String(text) if (is_wanted && !text.is_empty()) || text.starts_with(START) => {
                self.take(value)
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|it| self.below(it, fields, is_wanted))
            }
            Value::Object(members) => {
                for (name, member) in members {
                    match member {
                        Value::Object(own) if name == "declared" => own
                            .values_mut()
                            .filter(|it| reads_back(it))
                            .for_each(|it| self.take(it)),
                        _ => self.below(member, fields, fields.contains(&name.as_str())),
                    }
                }
            }
            _ => {}
        }
    }

    fn take(&mut self, value: &mut Value) {
        let next = self.0.len();
        let place = value.as_str().map_or(next, |text| *self.1.entry(text.into()).or_insert(next));
        let text = std::mem::replace(value, format!("{START}{place}]").into());
        self.0.extend((place == next).then_some(text));
    }
}

/// What does not stays in the body, which is then refused.
fn reads_back(value: &Value) -> bool {
    canonical::to_string(&[value]).is_ok_and(|text| serde_json::from_str::<Value>(&text).is_ok())
}

/// What `entry` seals of that attachment, if it has one.
pub(crate) fn reference(entry: &Entry) -> Option<&AttachmentRef> {
    entry.attachments.iter().find(|it| it.name == TEXTS && entry.v >= SINCE)
}

impl Sealed {
    /// Puts back the `texts` of its attachment, which has been checked. With none, they were erased.
    pub(crate) fn with_texts(mut self, texts: Option<&str>) -> Result<Self, Error> {
        if reference(&self.entry).is_none() {
            return Ok(self);
        }
        let damaged = || attachment::damaged(self.entry.seq, TEXTS);
        let texts =
            texts.map(serde_json::from_str::<Vec<Value>>).transpose().map_err(|_| damaged())?;
        let mut pending = vec![&mut self.entry.body];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => {
                    let Some(place) = text.strip_prefix(START) else { continue };
                    let place = place.strip_suffix(']').and_then(|it| it.parse::<usize>().ok());
                    *value = match &texts {
                        Some(texts) => {
                            place.and_then(|it| texts.get(it)).ok_or_else(damaged)?.clone()
                        }
                        None => ERASED.into(),
                    };
                }
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values_mut()),
                _ => {}
            }
        }
        Ok(Self { erased: texts.is_none(), ..self })
    }

    /// The same, given all its attachments that are at hand. It takes this one out of them.
    pub(crate) fn with_texts_from(self, all: &mut crate::Texts) -> Result<Self, Error> {
        let texts = reference(&self.entry).and_then(|_| all.remove(TEXTS));
        self.with_texts(texts.as_deref())
    }
}
