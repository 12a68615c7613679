//! Splits code into names, strings and marks, which is all that finding its calls needs.

use std::str::Chars;

use super::Language;
use crate::value::unescape;
use crate::wildcard::matches_any;

#[derive(PartialEq)]
pub enum Token {
    Name(String),
    /// A string, and whether it has `{name}` fields.
    Text(String, bool),
    /// Backquotes, where they run a shell.
    Command(String),
    Mark(char),
}

pub fn tokens(language: Language, code: &str) -> Vec<Token> {
    let is_script = matches!(language, Language::JavaScript | Language::Mongo);
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let mut chars = code.chars();
    let mut tokens = Vec::new();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        let token = match c {
            '#' if !is_script => skip_line(&mut chars),
            '/' if is_script && rest.starts_with('/') => skip_line(&mut chars),
            '/' if language != Language::Python
                && matches!(
                    tokens.last(),
                    None | Some(Token::Mark(
                        '(' | ',' | '~' | '=' | '!' | '&' | '|' | '{' | '}' | ';' | '\n'
                    ))
                ) =>
            {
                quoted(&mut chars, "/");
                Token::Mark('/')
            }
            '`' if language == Language::Perl => Token::Command(quoted(&mut chars, "`")),
            '%' | 'q'
                if language == Language::Perl
                    && let Some((end, inside)) = command(rest) =>
            {
                chars = inside.chars();
                Token::Command(quoted(&mut chars, end))
            }
            '\'' | '"' | '`' => {
                let triple = c.to_string().repeat(3);
                let end = match triple
                    .get(1..)
                    .and_then(|two| rest.strip_prefix(two))
                    .filter(|_| language == Language::Python)
                {
                    Some(inside) => {
                        chars = inside.chars();
                        triple
                    }
                    None => c.into(),
                };
                let formats = tokens.pop_if(|it| is_prefix(it, "f rf fr")).is_some();
                tokens.pop_if(|it| is_prefix(it, "r b rb br u"));
                Token::Text(
                    unescape(&quoted(&mut chars, &end)),
                    formats || c == '`' || (c == '"' && language == Language::Perl),
                )
            }
            _ if is_name(c) => {
                let (name, rest) = rest.split_at(rest.find(|c| !is_name(c)).unwrap_or(rest.len()));
                chars = rest.chars();
                Token::Name(format!("{c}{name}"))
            }
            ' ' | '\t' | '\r' => continue,
            _ => Token::Mark(c),
        };
        tokens.push(token);
    }
    tokens
}

/// How the command of Ruby's `%x( )` or Perl's `qx{ }` ends, and the text from its start on.
fn command(rest: &str) -> Option<(&'static str, &str)> {
    let pairs = [("x(", ")"), ("x{", "}"), ("x[", "]"), ("x/", "/")];
    pairs.iter().find_map(|(start, end)| Some((*end, rest.strip_prefix(start)?)))
}

fn is_prefix(token: &Token, prefixes: &str) -> bool {
    matches!(token, Token::Name(name) if matches_any(prefixes, name))
}

fn skip_line(chars: &mut Chars) -> Token {
    chars.find(|&c| c == '\n');
    Token::Mark('\n')
}

/// The text up to `end`, with its backslashes.
fn quoted(chars: &mut Chars, end: &str) -> String {
    let mut text = String::new();
    loop {
        if let Some(rest) = chars.as_str().strip_prefix(end) {
            *chars = rest.chars();
            return text;
        }
        match chars.next() {
            Some('\\') => text.extend(['\\'].into_iter().chain(chars.next())),
            Some(c) => text.push(c),
            None => return text,
        }
    }
}
