//! Building JSON results, and sizing JSON up before it is parsed.

use serde::Serialize;
use serde_json::{Value, json};

use crate::limits::{MESSAGE_VALUES, NAME_BYTES};

/// The fields of the object `base`, then those of `more`.
pub fn merged(base: impl Serialize, mut more: Value) -> Value {
    let mut base = json!(base);
    if let (Some(base), Some(more)) = (base.as_object_mut(), more.as_object_mut()) {
        base.append(more);
    }
    base
}

/// Counts the values in JSON text without parsing it, since a parsed value takes far more memory
/// than its text. It keeps only the message's `id`, so that a refusal can be addressed.
#[derive(Default)]
pub struct Census {
    /// The `id`, once it has been read.
    pub id: Option<Value>,
    /// About one for each value: commas and opening brackets are what is counted.
    pub values: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the outermost member that is being read.
    member: Vec<u8>,
}

impl Census {
    /// Takes in more of the text.
    pub fn count(&mut self, text: &[u8]) -> &Self {
        for &byte in text {
            let outermost = self.depth <= 1 && !self.in_string;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b',' => self.values += 1,
                b'[' | b'{' => (self.values, self.depth) = (self.values + 1, self.depth + 1),
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if outermost && matches!(byte, b'{' | b',' | b'}') {
                self.id = self.id.take().or_else(|| id_in(&self.member));
                self.member.clear();
            } else if self.member.len() < 2 * NAME_BYTES {
                self.member.push(byte);
            }
        }
        self
    }
}

/// Whether `json` has more values than a message may have.
pub fn is_crowded(json: &[u8]) -> bool {
    has_more_values(json, MESSAGE_VALUES)
}

/// Whether `json` has more than `limit` values.
pub fn has_more_values(json: &[u8], limit: usize) -> bool {
    json.len() > limit && Census::default().count(json).values > limit
}

fn id_in(member: &[u8]) -> Option<Value> {
    let rest = member.trim_ascii_start().strip_prefix(b"\"id\"")?;
    serde_json::from_slice(rest.trim_ascii_start().strip_prefix(b":")?).ok()
}
