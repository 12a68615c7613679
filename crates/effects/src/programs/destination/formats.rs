//! Reads the files in which tools keep their settings.

use serde_json::{Map, Value};
use yaml_rust2::parser::{Event, Parser};

/// Levels in a YAML file.
const DEPTH: usize = 64;

/// The form of a file of settings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// JSON.
    Json,
    /// The first document of some YAML, with each scalar as text.
    Yaml,
    /// TOML.
    Toml,
    /// `name = value` lines, with or without `[sections]`.
    Ini,
    /// The `NAME=value` lines of a `.env` file or a shell script.
    Variables,
    /// The whole file is the value.
    Text,
}

impl Format {
    /// What `text` holds, unless it is broken.
    pub fn parse(self, text: &str) -> Option<Value> {
        let text = text.trim_start_matches('\u{feff}');
        match self {
            Self::Json => serde_json::from_str(text).ok(),
            Self::Yaml => yaml(text),
            Self::Toml => toml::from_str(text).ok(),
            Self::Ini => Some(ini(text.lines())),
            Self::Variables => Some(ini(text.lines().filter(|it| !it.trim().starts_with('[')))),
            Self::Text => Some(text.trim().into()),
        }
    }
}

/// The text under `keys`. In a list, a key picks the item that has it as its name, or set to true.
pub fn get(document: &Value, keys: &[String]) -> Option<String> {
    let found = keys.iter().try_fold(document, |value, key| match value {
        Value::Array(items) => items.iter().find(|item| {
            item.get("name").is_some_and(|name| name == key)
                || item.get(key) == Some(&Value::Bool(true))
        }),
        _ => value.get(key),
    });
    match found? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn ini<'a>(lines: impl Iterator<Item = &'a str>) -> Value {
    let (mut top, mut section) = (Map::new(), None);
    for line in lines.map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            section = Some(name.trim());
        } else if let Some((name, value)) = line.split_once('=') {
            let fields = match section {
                Some(name) => top.entry(name).or_insert_with(|| Map::new().into()).as_object_mut(),
                None => Some(&mut top),
            };
            if let Some(fields) = fields {
                let name = name.trim_start_matches("export ").trim();
                fields.insert(name.into(), unquoted(value.trim()).into());
            }
        }
    }
    top.into()
}

fn unquoted(value: &str) -> &str {
    let quoted = |quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0);
    let plain = || value.split(" #").next().unwrap_or(value).trim_end();
    quoted('"').or_else(|| quoted('\'')).unwrap_or_else(plain)
}

/// Built from the parser's events, since its loader copies each alias and so has no bound. Here an
/// alias is a value that is not known.
fn yaml(text: &str) -> Option<Value> {
    let mut parser = Parser::new_from_str(text);
    let mut open: Vec<Vec<Value>> = Vec::new();
    loop {
        let value = match parser.next_token().ok()?.0 {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == DEPTH => {
                return None;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd => open.pop()?.into(),
            Event::MappingEnd => {
                let (mut items, mut fields) = (open.pop()?.into_iter(), Map::new());
                while let (Some(key), Some(value)) = (items.next(), items.next()) {
                    fields.insert(key.as_str()?.into(), value);
                }
                fields.into()
            }
            Event::Scalar(text, ..) => text.into(),
            Event::Alias(_) => crate::value::ANY.to_string().into(),
            Event::StreamEnd => return Some(Value::Null),
            _ => continue,
        };
        match open.last_mut() {
            Some(items) => items.push(value),
            None => return Some(value),
        }
    }
}
