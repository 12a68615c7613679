//! A tool's fields: one table gives both its schema and the check of its arguments.

use std::collections::BTreeMap;

use assize_kernel::Kernel;
use assize_record::Timestamp;
use assize_record::body::Declared;
use assize_record::error::{Error, Result};
use assize_record::identity::ActorClaim;
use assize_record::json::merged;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use super::Verb;

/// Every tool takes these.
const COMMON: &[Field] = &[
    field("session_id", Type::Text, "From arif_init"),
    field("session_token", Type::Text, "From arif_init"),
    field("actor_id", Type::Text, "Your name; self-declared unless signed"),
];
pub const NONCE: Field = field("nonce", Type::Text, "A fresh random string; each works once");

/// What is never copied into an entry's `declared`: it is secret, or has a place of its own.
const UNDECLARED: &[&str] =
    &["mode", "session_id", "session_token", "nonce", "intent", "candidate", "idempotency_key"];

/// The arguments that prove an actor. Even where a tool does not advertise them they must be
/// strings, or a malformed signature would pass for an absent one.
const SIGNING: &[&str] = &["actor_signature", "key_id", "nonce"];

/// An argument or a part of a result.
#[derive(Clone, Copy)]
pub struct Field {
    name: &'static str,
    kind: Type,
    about: &'static str,
}

#[derive(Clone, Copy)]
pub enum Type {
    /// Advertised as a list of ids. Existing clients send any JSON, which is recorded.
    Citations,
    Text,
    /// Text. A client that parses it as JSON first may send the object.
    Document,
    /// A [`Type::Document`] that may be an action, as [`manifest`] reads it.
    Manifest,
    /// One of these words.
    Choice(&'static [&'static str]),
    Flag,
    Integer,
    Number,
    /// A JSON object, or its text.
    Object,
    /// A list of things of this JSON type, its text, or one string that stands for a list of it.
    List(&'static str),
}

pub const fn field(name: &'static str, kind: Type, about: &'static str) -> Field {
    Field { name, kind, about }
}

/// All the arguments that a tool advertises.
pub fn inputs(verb: &Verb) -> impl Iterator<Item = Field> {
    let mode = field("mode", Type::Choice(verb.modes), verb.about_modes);
    [mode].into_iter().chain(verb.input.iter().chain(COMMON).copied())
}

/// The JSON Schema of an object with these fields. What a mode requires is checked in the call.
pub fn schema(fields: impl Iterator<Item = Field>) -> Map<String, Value> {
    let property = |Field { name, kind, about }| {
        let schema = match kind {
            Type::Text | Type::Document | Type::Manifest => json!({ "type": "string" }),
            Type::Choice(words) => json!({ "type": "string", "enum": words }),
            Type::Flag => json!({ "type": "boolean" }),
            Type::Integer => json!({ "type": "integer" }),
            Type::Number => json!({ "type": "number" }),
            Type::Object => json!({ "type": "object" }),
            Type::Citations => json!({ "type": "array", "items": { "type": "string" } }),
            Type::List(of) => json!({ "type": "array", "items": { "type": of } }),
        };
        let about = if about.is_empty() { Value::Null } else { json!({ "description": about }) };
        (name.to_owned(), merged(schema, about))
    };
    let properties = Value::Object(fields.map(property).collect());
    Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties)])
}

/// A place in the record.
pub enum Point {
    /// Just after the entry with this id.
    Entry(String),
    Time(Timestamp),
}

impl Point {
    /// The `seq` of the first entry after it, and its time.
    pub fn locate(&self, kernel: &Kernel) -> Result<(u64, Timestamp)> {
        match self {
            Self::Time(time) => Ok((kernel.journal().size_at(*time)?, *time)),
            Self::Entry(id) => kernel.entry(id).map(|it| (it.entry.seq + 1, it.entry.time)),
        }
    }
}

/// The checked arguments of one call.
pub struct Arguments {
    values: Map<String, Value>,
    /// The mode, or its default.
    pub mode: &'static str,
}

impl Arguments {
    pub fn check(verb: &Verb, mut values: Map<String, Value>) -> Result<Self> {
        // Clients fill in what they have no value for.
        values.retain(|_, value| !value.is_null() && value != "");
        for (name, value) in &mut values {
            match inputs(verb).find(|field| field.name == name) {
                Some(field) => field.admit(value)?,
                None if SIGNING.contains(&name.as_str()) && !value.is_string() => {
                    return Err(Error::Input(format!("`{name}` must be a string")));
                }
                None if verb.also.contains(&name.as_str()) => {}
                None => {
                    let known = Vec::from_iter(inputs(verb).map(|field| field.name)).join(", ");
                    let (tool, name) = (verb.name, assize_record::text::clip(name, 80));
                    let fault = format!("{tool} has no argument `{name}`; it takes {known}");
                    return Err(Error::Input(fault));
                }
            }
        }
        let is_meant = |mode: &&str| values.get("mode").is_none_or(|given| given == mode);
        Ok(Self { mode: verb.modes.iter().copied().find(is_meant).unwrap_or_default(), values })
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str()
    }

    pub fn owned(&self, name: &str) -> Option<String> {
        self.text(name).map(str::to_owned)
    }

    /// An argument that this mode requires.
    pub fn required(&self, name: &str, what: &str) -> Result<&str> {
        self.text(name)
            .ok_or_else(|| Error::Input(format!("mode {} needs `{name}`: {what}", self.mode)))
    }

    /// The same, unless it was given under the name `alias`.
    pub fn required_or(&self, name: &str, alias: &str, what: &str) -> Result<&str> {
        self.text(name).or(self.text(alias)).map_or_else(|| self.required(name, what), Ok)
    }

    /// The argument `since`: an entry's id, a time, or an age.
    pub fn since(&self) -> Result<Option<Point>> {
        let point = |text: &str| {
            if text.len() >= 6 && text.chars().all(|c| c.is_ascii_hexdigit()) {
                return Ok(Point::Entry(text.into()));
            }
            let fault = |next| Error::Input(format!("`since`: {next}, or an entry's id"));
            assize_audit::timeline::moment(text).map(Point::Time).map_err(fault)
        };
        self.text("since").map(str::trim).map(point).transpose()
    }

    /// An argument that is more than text.
    pub fn parsed<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.values.get(name).map(T::deserialize).transpose();
        parsed.map_err(|fault| Error::Input(format!("`{name}`: {fault}")))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.values.get(name) == Some(&Value::Bool(true))
    }

    /// Who the call says that it is.
    pub fn claim(&self) -> ActorClaim {
        let [actor_id, signature, key_id, nonce] =
            ["actor_id", "actor_signature", "key_id", "nonce"].map(|name| self.owned(name));
        ActorClaim { actor_id, signature, key_id, nonce }
    }

    /// Adds the kernel's finding to what is recorded of the call.
    pub fn note(&mut self, name: &str, finding: Value) {
        self.values.insert(name.into(), finding);
    }

    /// What the caller said of itself and its call, but for the arguments in `except`.
    pub fn declared(&self, except: &[&str]) -> Declared {
        let kept = |name: &str| !UNDECLARED.contains(&name) && !except.contains(&name);
        self.values.clone().into_iter().filter(|(name, _)| kept(name)).collect()
    }
}

/// An action as models write one, in its usual form: out of its Markdown fence, and with a lone step
/// or a bare list of steps made a manifest.
pub fn manifest(text: &str) -> String {
    let fenced =
        text.trim().strip_prefix("```").and_then(|it| it.strip_suffix("\n```")?.split_once('\n'));
    let fenced = fenced.filter(|(language, inner)| {
        ["", "json", "sh", "bash", "shell"].contains(&language.trim()) && !inner.contains("\n```")
    });
    let text = fenced.map_or(text, |(_, inner)| inner.trim_end_matches('\r'));
    type Keys = BTreeMap<String, IgnoredAny>;
    if serde_json::from_str::<Keys>(text)
        .is_ok_and(|keys| keys.len() == 1 && !keys.contains_key("steps"))
    {
        format!(r#"{{"steps":[{text}]}}"#)
    } else if serde_json::from_str::<Vec<IgnoredAny>>(text).is_ok() {
        format!(r#"{{"steps":{text}}}"#)
    } else {
        text.into()
    }
}

impl Field {
    /// Checks `value`, and gives it its usual form.
    fn admit(&self, value: &mut Value) -> Result<()> {
        let usual = match (self.kind, &*value) {
            (Type::Document, Value::Object(_) | Value::Array(_)) => Some(value.to_string().into()),
            (Type::Manifest, Value::Object(_) | Value::Array(_)) => {
                Some(manifest(&value.to_string()).into())
            }
            (Type::Manifest, Value::String(text)) => Some(manifest(text).into()),
            (Type::List(_), Value::String(text)) if !text.trim_start().starts_with('[') => {
                Some(json!([text]))
            }
            (
                Type::Object | Type::List(_) | Type::Flag | Type::Integer | Type::Number,
                Value::String(text),
            ) => serde_json::from_str(text).ok(),
            (Type::Choice(words), Value::String(text)) => {
                words.iter().find(|word| word.eq_ignore_ascii_case(text)).map(|word| (*word).into())
            }
            _ => None,
        };
        if let Some(usual) = usual {
            *value = usual;
        }
        let (fits, wanted) = match self.kind {
            Type::Text | Type::Document | Type::Manifest => (value.is_string(), "a string".into()),
            Type::Choice(words) => {
                (words.iter().any(|word| value == word), format!("one of {}", words.join(", ")))
            }
            Type::Flag => (value.is_boolean(), "true or false".into()),
            Type::Integer => (value.is_i64(), "a whole number".into()),
            Type::Number => (value.is_number(), "a number".into()),
            Type::Object => (value.is_object(), "a JSON object".into()),
            Type::Citations => return Ok(()),
            Type::List(_) => (value.is_array(), "a list".into()),
        };
        if fits { Ok(()) } else { Err(Error::Input(format!("`{}` must be {wanted}", self.name))) }
    }
}
