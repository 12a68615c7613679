//! What to mask when a command is to show a credential file. No parser knows every format, so all
//! that may be a secret goes, and a mask too many lasts only for that command.

use crate::names::{is_secret_name, is_setting_name};
use crate::values::{Secret, in_credential_file, is_stand_in, on_line, unquoted};

/// A shorter word, or part of a value, says little.
const SHORTEST_WORD: usize = 6;
/// Parts of a value are masked up to this length.
const LONGEST_PART: usize = 64;
/// What parts the words of a line.
const MARKS: &str = " \t\"'`,;&?{}[]()<>=:/@#";
/// The values after which the real one follows on the next lines.
const OPENERS: &[&str] = &["", "|", "|-", "|+", ">", ">-", ">+", "["];

/// Each secret in a credential file, what else may be one, and the two ends of each.
pub fn in_shown_file(text: &str) -> Vec<Secret> {
    let mut secrets = in_credential_file(text);
    // The secret's name whose value goes on, and how far in it stands.
    let mut open: Option<(String, usize)> = None;
    for whole in text.lines().filter(|line| !line.contains("-----")) {
        let line = whole.trim();
        let depth = whole.len() - whole.trim_start().len() + usize::from(line.starts_with("- "));
        let (name, value) = on_line(line).into_iter().next().unwrap_or_default();
        let named = |name: &str, value: &str| Secret { name: name.into(), ..Secret::of(value) };
        open = open.filter(|(_, outer)| line.is_empty() || depth > *outer);
        match &open {
            Some((outer, _)) if name.is_empty() => {
                secrets.push(named(outer, unquoted(line.trim_start_matches("- "))));
            }
            _ if is_secret_name(name.trim_end_matches('s')) && OPENERS.contains(&&*value) => {
                open = Some((name.into(), depth));
            }
            _ if is_secret_name(name) && value.len() >= SHORTEST_WORD && !is_stand_in(&value) => {
                let is_path = value.starts_with(['/', '.', '~']) && !value.contains(' ');
                secrets.extend((!is_path && !value.contains("://")).then(|| named(name, &value)));
            }
            _ => {}
        }
        let names_one = line.split(|c| MARKS.contains(c)).skip(1).any(is_secret_name);
        if names_one
            || !is_setting_name(name)
            || is_secret_name(&name.to_lowercase().replace("public", ""))
        {
            secrets.extend(odd_words(line).map(Secret::of));
        }
    }
    secrets.retain(|it| it.value.len() > 3);
    let parts = secrets.iter().filter(|it| is_secret_name(&it.name)).flat_map(ends);
    let parts = Vec::from_iter(parts);
    secrets.into_iter().map(Secret::expected).chain(parts).collect()
}

/// The words of a line that mix letters and digits, but for names and hosts.
fn odd_words(line: &str) -> impl Iterator<Item = &str> {
    let mut at = 0;
    line.split(|c| MARKS.contains(c)).filter_map(move |word| {
        let (before, after) = (line.get(..at)?, line.get(at + word.len()..)?);
        at += word.len() + 1;
        let is_name = after.trim_start_matches([' ', '"', '\'']).starts_with([':', '='])
            && !after.trim_start_matches('=').is_empty();
        let is_host = before.ends_with('@') || before.ends_with("//");
        let word = word.trim_start_matches('-');
        let is_odd = word.contains(char::is_alphabetic) && word.contains(char::is_numeric);
        (is_odd && word.len() >= SHORTEST_WORD && !is_name && !is_host).then_some(word)
    })
}

/// What is left of a value that `cut` shortens, or that a colour code splits.
fn ends(Secret { name, value, .. }: &Secret) -> impl Iterator<Item = Secret> {
    (2..value.len().min(LONGEST_PART)).flat_map(move |length| {
        let is_distinct = length >= SHORTEST_WORD;
        let last = value.get(value.len() - length..).filter(|_| is_distinct);
        let part = move |it: &str| Secret { name: name.clone(), value: it.into(), is_distinct };
        value.get(..length).into_iter().chain(last).map(part)
    })
}
