//! The secrets that a credential file, a file of settings or the variables hold.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::names::{is_generated, is_placeholder, is_secret_name, is_setting_name};
use crate::shapes::{is_reference, odd_runs, slice, url_passwords};

/// A shorter value, such as `1`, would mask ordinary text even beside its name.
const SHORTEST: usize = 4;
/// A shorter value is masked only beside its name.
const SHORTEST_ALONE: usize = 8;
/// A single word of this many letters is in no dictionary.
const LONG_WORD: usize = 16;
/// What development set-ups come with, and what switches are set to.
const STOCK: &[&str] = &[
    "admin",
    "changeme",
    "false",
    "minioadmin",
    "none",
    "null",
    "password",
    "postgres",
    "rabbitmq",
    "root",
    "secret",
    "true",
];
/// How every OpenSSH key begins.
const OPENSSH_MAGIC: &str = "b3BlbnNzaC1rZXktdjE";

/// A value that is not to be shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Secret {
    /// Its variable or field. Empty for a line of a key.
    pub name: String,
    /// The value.
    pub value: String,
    /// Nothing else is likely to read the same. If not, it is masked only after its name.
    pub is_distinct: bool,
}

impl Secret {
    /// One that is masked wherever it stands, if it is long enough for that.
    pub fn of(value: impl Into<String>) -> Self {
        let value = value.into();
        Self { name: String::new(), is_distinct: value.len() >= SHORTEST_ALONE, value }
    }

    /// The same one, for a text that is likely to hold it.
    pub fn expected(self) -> Self {
        Self { is_distinct: true, ..self }
    }

    /// The same one, for a text in which a mask too many does little harm.
    pub fn suspected(self) -> Self {
        Self { is_distinct: self.value.len() >= SHORTEST_ALONE, ..self }
    }

    /// Whether a machine chose it.
    pub fn is_generated(&self) -> bool {
        is_generated(self.value.as_bytes())
    }

    /// Whether it is likely to guard something, unlike `change-me-in-production`.
    pub fn is_real(&self) -> bool {
        self.is_distinct && !is_placeholder(self.value.as_bytes())
    }
}

/// All that is not plainly a setting, in a file such as `.env`.
pub fn in_credential_file(text: &str) -> Vec<Secret> {
    pairs(text).iter().flat_map(|(name, value)| secrets(name, value, true)).collect()
}

/// Every value in such a file, settings too.
pub fn every_value(text: &str) -> impl Iterator<Item = Secret> {
    pairs(text).into_iter().map(|(_, value)| Secret::of(value))
}

/// What is named as a secret, in a file of mostly other things, such as `~/.bashrc`.
pub fn in_settings(text: &str) -> Vec<Secret> {
    pairs(text).iter().flat_map(|(name, value)| secrets(name, value, name.is_empty())).collect()
}

/// What is named as a secret among these variables, or in the JSON that one holds.
pub fn in_variables<'a>(all: impl IntoIterator<Item = (&'a String, &'a String)>) -> Vec<Secret> {
    all.into_iter().flat_map(|(name, value)| secrets(name, value, false)).collect()
}

/// The secrets in one value. With `is_suspect`, its name need not say that it is one.
fn secrets(name: &str, value: &str, is_suspect: bool) -> Vec<Secret> {
    let bytes = value.as_bytes();
    if let Some(fields) = fields_of(name, value) {
        return fields.iter().flat_map(|(name, value)| secrets(name, value, is_suspect)).collect();
    }
    if value.contains('\n') || value.contains("-----BEGIN ") {
        let lines = value.replace("\\n", "\n");
        let lines = lines.lines().filter(|_| is_suspect || is_secret_name(name));
        return key_lines(lines).flat_map(|line| secrets("", line.trim(), true)).collect();
    }
    let secret = |value: &str, is_named: bool| {
        // A development password is often the project's name.
        let is_word = value.split(['_', '-']).count() < 3
            && value.len() < LONG_WORD
            && value.chars().skip(1).all(|c| c.is_lowercase() || "_-".contains(c));
        let is_distinct = is_generated(value.as_bytes()) || (is_named && !is_word);
        let is_distinct = is_distinct && value.len() >= SHORTEST_ALONE;
        let is_one = value.len() >= SHORTEST && !STOCK.contains(&&*value.to_ascii_lowercase());
        is_one.then(|| Secret { name: name.into(), value: value.into(), is_distinct })
    };
    if let Some(password) = url_passwords(bytes).next().and_then(|range| value.get(range)) {
        let decoded = percent_decode_str(password).decode_utf8_lossy();
        let spellings = [Some(password), Some(&*decoded).filter(|it| *it != password)];
        return spellings.into_iter().flatten().filter_map(|it| secret(it, true)).collect();
    }
    // A connection string, as in `Server=db;Password=…` or `jdbc:mysql://db?password=…`.
    if value.contains([';', '?', '&']) {
        let parts = value.split([';', '?', '&']).filter_map(|part| part.split_once('='));
        let parts = Vec::from_iter(parts.map(|(name, value)| (name.trim(), value.trim())));
        let found = Vec::from_iter(parts.iter().flat_map(|it| secrets(it.0, it.1, false)));
        let is_settings = parts.len() > 1 && value.contains(';') && !is_secret_name(name);
        if !found.is_empty() || is_settings {
            return found;
        }
    }
    let has_token = |text: &[u8]| odd_runs(text).any(|run| is_generated(slice(text, run)));
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        && value.matches(['/', '.']).count() > 1;
    let is_named = is_secret_name(name);
    let is_one = match value.split_once("://") {
        Some((_, rest)) => {
            let path = rest.split_once(['/', '?']).map_or("", |(_, path)| path).as_bytes();
            let is_hook = name.to_ascii_lowercase().contains("hook");
            (is_suspect || is_named || is_hook) && (has_token(path) || is_generated(path))
        }
        None if is_stand_in(value) || (is_path && !is_generated(bytes)) => false,
        None if name.is_empty() => has_token(bytes) && !value.contains(char::is_whitespace),
        None => {
            let is_plain = value.len() < LONG_WORD
                && value.chars().all(|c| c.is_lowercase() || c == '_')
                || !value.contains(char::is_alphabetic);
            is_named || (is_suspect && !is_plain)
        }
    };
    Vec::from_iter(secret(value, is_named).filter(|_| is_one && !is_setting_name(name)))
}

/// Whether a setting's whole value stands for another. A password may begin with a bracket or a star.
pub(crate) fn is_stand_in(value: &str) -> bool {
    let is_open = value.starts_with(['{', '[', '<', '*']) && !value.ends_with(['}', ']', '>', '*']);
    is_reference(value.as_bytes()) && !is_open
}

/// The texts in `value` with the names of their fields, if it is a JSON object or list.
fn fields_of(name: &str, value: &str) -> Option<Vec<(String, String)>> {
    let json = value.starts_with(['{', '[']).then(|| serde_json::from_str(value).ok())??;
    let (mut pending, mut fields) = (vec![(name.to_owned(), json)], Vec::new());
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::String(text) => fields.push((name, text)),
            Value::Array(items) => pending.extend(items.into_iter().map(|it| (name.clone(), it))),
            Value::Object(members) => pending.extend(members),
            _ => {}
        }
    }
    Some(fields)
}

/// `lines` without the marks around keys, and without certificates and public keys.
fn key_lines<'a>(lines: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let mut is_public = false;
    lines.filter(move |line| {
        let (begins, ends) = (line.contains("-----BEGIN "), line.contains("-----END "));
        is_public = if begins || ends { !ends && !line.contains("PRIVATE") } else { is_public };
        !is_public && begins == ends && !line.starts_with(OPENSSH_MAGIC)
    })
}

/// The names and values of a file: JSON, or lines in the manner of `.env`, YAML, INI or `.netrc`.
fn pairs(text: &str) -> Vec<(String, String)> {
    let text = text.trim_start_matches('\u{feff}');
    fields_of("", text.trim()).unwrap_or_else(|| {
        let lines = key_lines(text.split(['\n', '\r']).map(str::trim));
        let lines = lines.filter(|line| !line.starts_with('#') || line.contains('='));
        lines.flat_map(on_line).map(|(name, value)| (name.into(), value)).collect()
    })
}

pub(crate) fn on_line(line: &str) -> Vec<(&str, String)> {
    let words = Vec::from_iter(line.split_whitespace());
    if !line.contains(['=', ':']) || words.first() == Some(&"machine") {
        let password = words.windows(2).find_map(|pair| match pair {
            ["password", value] => Some(("password", *value)),
            _ => None,
        });
        let (name, value) = password.unwrap_or(("", line));
        return vec![(name, unquoted(value).into())];
    }
    // PostgreSQL's `.pgpass`.
    if let [_, port, _, _, password] = *Vec::from_iter(line.splitn(5, ':'))
        && (port == "*" || port.parse::<u16>().is_ok())
        && !line.split(':').next().is_some_and(|host| host.contains('='))
    {
        return vec![("password", password.into())];
    }
    let is_name = |name: &&str| !name.contains(": ") && !name.contains("://");
    let by_equals = line.split_once('=').filter(|(name, _)| is_name(name));
    let by_colon = || line.split_once(':').filter(|(_, value)| !value.starts_with("//"));
    let (name, value) = match by_equals.or_else(by_colon) {
        // The padding of a line of base64.
        Some((name, value))
            if unquoted(value).chars().all(|c| c == '=') && is_generated(name.as_bytes()) =>
        {
            ("", line)
        }
        pair => pair.unwrap_or(("", line)),
    };
    let name = unquoted(name.trim().rsplit([' ', ':', '#']).next().unwrap_or_default());
    let value = unquoted(value);
    // A program prints a value as it means it, and `cat` as it is written.
    let meant = value.replace("\\\"", "\"").replace("\\$", "$").replace("\\\\", "\\");
    let meant = (meant != value).then_some(meant);
    [value.into()].into_iter().chain(meant).map(|value| (name, value)).collect()
}

/// A value without its quotes, and without the comment or comma after it.
pub(crate) fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let quote = value.chars().next().filter(|c| "\"'`".contains(*c));
    let inside = quote.and_then(|quote| {
        let rest = value.get(1..)?;
        let is_end =
            |at: &usize| rest.get(..*at).is_some_and(|it| quote != '"' || !it.ends_with('\\'));
        rest.get(..rest.match_indices(quote).map(|(at, _)| at).find(is_end)?)
    });
    inside.unwrap_or_else(|| {
        let value = value.split(" #").next().and_then(|it| it.split("\t#").next());
        value.unwrap_or_default().trim_matches(|c: char| c.is_whitespace() || "\"',".contains(c))
    })
}
