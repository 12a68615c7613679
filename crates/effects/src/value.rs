//! Text that may be known only in part, and where it came from.
//!
//! What is not known stands in the text as a private-use character, so it survives joining,
//! splitting and being parsed again as a script.

use std::collections::BTreeSet;
use std::rc::Rc;

use assize_record::Hash;
use assize_secrets as secrets;
use serde_json::Value as Json;

/// Stands for any text.
pub const ANY: char = '\u{e000}';
/// Stands for one word with no slash in it, such as a date or a process id.
pub const NAME: char = '\u{e001}';
/// As the end of a path, stands for all that its folder holds.
pub const ALL: char = '\u{e002}';
/// Bytes in one value. A longer one is unknown.
const BYTES: usize = 256 * 1024;
/// Files that one value is traced to.
const SOURCES: usize = 256;

/// An argument, a variable's value, or what flows through a pipe.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Value {
    pub text: String,
    pub origin: Origin,
    /// It rests on a variable that is empty or may be unset.
    pub hollow: bool,
    /// It is an element of an array. Zsh tells an array of one from a text.
    pub is_element: bool,
    /// How it was written, if it is not known in full.
    pub source: Option<Rc<str>>,
}

/// What went into a value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The files whose contents it may hold.
    pub files: Rc<BTreeSet<String>>,
    /// The other machine that it came from.
    pub download: Option<Rc<str>>,
    /// It is what a tool prints for a shell to set itself up with.
    pub setup: bool,
    /// It comes straight from git, and is kept in no file.
    pub recorded: Option<Rc<Recorded>>,
}

/// What git has printed. No paths means the whole work tree.
#[derive(Debug, PartialEq)]
pub enum Recorded {
    /// A file as it was committed.
    File(String),
    /// The uncommitted edits to these paths.
    Edits(Vec<Value>),
    /// An archive of these paths as they were committed.
    Tree(Vec<Value>),
}

impl Origin {
    pub fn join(&mut self, other: &Self) {
        if self.files.is_empty() {
            self.files = Rc::clone(&other.files);
        } else if !Rc::ptr_eq(&self.files, &other.files) {
            other.files.iter().for_each(|file| self.add(file));
        }
        self.download = self.download.take().or_else(|| other.download.clone());
        self.setup |= other.setup;
        self.recorded = self.recorded.take().or_else(|| other.recorded.clone());
    }

    pub fn add(&mut self, file: &str) {
        if self.files.len() < SOURCES && !self.files.contains(file) {
            Rc::make_mut(&mut self.files).insert(file.into());
        }
    }
}

impl Value {
    pub fn unknown() -> Self {
        ANY.to_string().into()
    }

    pub fn is_known(&self) -> bool {
        is_known(&self.text)
    }

    /// Other text of the same origin.
    pub fn with(&self, text: impl Into<String>) -> Self {
        let (origin, source) = (self.origin.clone(), self.source.clone());
        Self { text: text.into(), origin, hollow: self.hollow, is_element: false, source }
    }

    pub fn push(&mut self, other: &Self) {
        if self.text.len() + other.text.len() <= BYTES {
            self.text += &other.text;
        } else if !self.text.ends_with(ANY) {
            self.text.push(ANY);
        }
        self.origin.join(&other.origin);
        self.hollow |= other.hollow;
        self.source = self.source.take().or_else(|| other.source.clone());
    }

    /// `values` with `separator` between them.
    pub fn join<'a>(values: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let (mut joined, separator) = (Self::default(), separator.into());
        for (index, value) in values.into_iter().enumerate() {
            if index > 0 {
                joined.push(&separator);
            }
            joined.push(value);
        }
        joined
    }

    /// The pieces between `separators`, leaving out the empty ones.
    pub fn split(&self, separators: &str) -> Vec<Self> {
        let pieces = self.text.split(|c| separators.contains(c));
        pieces.filter(|piece| !piece.is_empty()).map(|piece| self.with(piece)).collect()
    }

    /// How to show it to a person.
    pub fn shown(&self) -> String {
        self.source.as_deref().map_or_else(|| shown(&self.text), shown)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

pub fn is_known(text: &str) -> bool {
    !text.contains([ANY, NAME, ALL])
}

/// `text`, short and with an ellipsis for each gap.
pub fn shown(text: &str) -> String {
    spelled(&assize_record::text::clip(text, 200))
}

/// Like [`shown`], but texts that differ past the cut still differ.
pub fn distinct(text: &str) -> String {
    if text.len() <= 200 {
        return spelled(text);
    }
    format!("{} {}", shown(text), digest(text))
}

/// A short mark that tells `text` from other texts, and says nothing of its secrets.
pub fn digest(text: &str) -> String {
    format!("#{:.16}", Hash::of(secrets::mask(text).as_bytes()).to_string())
}

fn spelled(text: &str) -> String {
    text.replace([ANY, NAME], "…").replace(ALL, "*")
}

/// Replaces the backslash escapes that C, `printf` and most languages share.
pub fn unescape(text: &str) -> String {
    let mut chars = text.chars().peekable();
    let mut plain = String::with_capacity(text.len());
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        let (radix, digits) = match chars.next_if(|c| !c.is_digit(8)) {
            None => (8, 3),
            Some('x') => (16, 2),
            Some('u') => (16, 4),
            Some('U') => (16, 8),
            Some(c) => {
                match c {
                    'n' => plain.push('\n'),
                    't' => plain.push('\t'),
                    'r' => plain.push('\r'),
                    '\\' | '\'' | '"' => plain.push(c),
                    _ => plain.extend(['\\', c]),
                }
                continue;
            }
        };
        let number: String =
            (0..digits).map_while(|_| chars.next_if(|c| c.is_digit(radix))).collect();
        plain.push(
            u32::from_str_radix(&number, radix).ok().and_then(char::from_u32).unwrap_or('\\'),
        );
    }
    plain
}

/// As deep as JSON is parsed.
const LEVELS: usize = 128;

/// Gathers the strings in `json`, each with the name of the argument that holds it.
pub fn strings<'a>(
    key: &'a str,
    json: &'a Json,
    level: usize,
    found: &mut Vec<(&'a str, &'a str)>,
) {
    match json {
        Json::String(text) => found.push((key, text)),
        Json::Array(items) if level < LEVELS => {
            items.iter().for_each(|item| strings(key, item, level + 1, found))
        }
        Json::Object(fields) if level < LEVELS => {
            fields.iter().for_each(|(key, item)| strings(key, item, level + 1, found))
        }
        _ => {}
    }
}
