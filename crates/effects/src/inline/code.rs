//! The strings that a piece of code builds, as far as they are plain to see.

use std::collections::BTreeMap;

use super::Language;
use super::tokens::Token;
use crate::value::ANY;
use crate::wildcard::matches_any;

/// Functions that give back the path that their arguments make.
const PATHS: &str = "Path PosixPath Pathname str join resolve abspath realpath normpath \
    expanduser expand_path glob";
/// Tokens in one argument, and levels of brackets in it.
const ARGUMENT: usize = 256;
const LEVELS: usize = 8;

pub struct Code<'a> {
    pub language: Language,
    pub text: &'a str,
    /// The command that has connected it to a database, if one has.
    pub client: Option<&'a str>,
    pub home: &'a str,
    pub variables: BTreeMap<&'a str, String>,
    /// What an imported name stands for, such as `os.system`.
    pub imports: BTreeMap<&'a str, String>,
}

pub fn window(tokens: &[Token]) -> &[Token] {
    tokens.get(..ARGUMENT).unwrap_or(tokens)
}

impl<'a> Code<'a> {
    /// Notes the names that Python's `import` brings in.
    pub fn import(&mut self, before: &[Token], after: &'a [Token]) {
        let module = match before {
            [.., Token::Name(word), Token::Name(module)] if word == "from" => format!("{module}."),
            _ => String::new(),
        };
        let line = after.split(|token| matches!(token, Token::Mark(';' | '\n'))).next();
        for item in line.unwrap_or_default().split(|token| *token == Token::Mark(',')) {
            if let [Token::Name(name), Token::Name(_), Token::Name(alias)]
            | [Token::Name(name @ alias)] = item
            {
                self.imports.insert(alias, format!("{module}{name}"));
            }
        }
    }

    /// The values up to a closing bracket, with lists flattened. A named argument is empty.
    pub fn arguments(&self, tokens: &mut &[Token], level: usize) -> Vec<String> {
        let mut values = Vec::new();
        loop {
            while let [Token::Mark('\n'), rest @ ..] = tokens {
                *tokens = rest;
            }
            match tokens {
                [Token::Mark('['), rest @ ..] if level < LEVELS => {
                    *tokens = rest;
                    values.append(&mut self.arguments(tokens, level + 1));
                }
                [Token::Name(_), Token::Mark('=' | ':'), ..] | [Token::Mark('{'), ..] => {
                    self.value(tokens, level);
                    values.push(String::new());
                }
                [Token::Mark(')' | ']'), ..] => {}
                _ => values.push(self.value(tokens, level)),
            }
            if tokens.split_off_first() != Some(&Token::Mark(',')) {
                return values;
            }
        }
    }

    /// The text that one expression gives.
    pub fn value(&self, tokens: &mut &[Token], level: usize) -> String {
        let mut text = String::new();
        let mut known = level < LEVELS;
        // In Python, a colon outside brackets ends the head of a `for` or an `if`.
        let ends =
            if level == 0 && self.language == Language::Python { ",)]};\n:" } else { ",)]};\n" };
        while tokens.first().is_some_and(|it| !matches!(it, Token::Mark(c) if ends.contains(*c))) {
            match (tokens.split_off_first(), *tokens) {
                (Some(Token::Text(plain, false)), _) => text += plain,
                (Some(Token::Text(fields, true)), _) => text += &self.filled(fields),
                (
                    Some(Token::Name(_)),
                    [Token::Mark('.'), Token::Name(_), Token::Mark('.' | '('), ..],
                ) if self.is_module(tokens) => {}
                (Some(Token::Name(name)), [Token::Mark('('), rest @ ..]) if level < LEVELS => {
                    *tokens = rest;
                    let arguments = self.arguments(tokens, level + 1);
                    text += &match (name.as_str(), arguments.as_slice()) {
                        ("home" | "homedir", []) => self.home.into(),
                        ("getenv" | "get", [name, ..]) if name == "HOME" => self.home.into(),
                        ("getcwd" | "cwd", []) => ".".into(),
                        ("require" | "split", _) => String::new(),
                        _ if matches_any(PATHS, name) => arguments.join("/"),
                        _ => ANY.into(),
                    };
                }
                (Some(Token::Name(name)), _) => {
                    text += self.variables.get(name.as_str()).map_or(&*ANY.to_string(), |it| it)
                }
                (Some(Token::Mark('+' | '.')), _) => {}
                (Some(Token::Mark('/')), _) => text.push('/'),
                (Some(Token::Mark('(' | '[' | '{')), _) if level < LEVELS => {
                    self.arguments(tokens, level + 1);
                    known = false;
                }
                _ => known = false,
            }
        }
        if known && text.len() < 4096 { text } else { ANY.into() }
    }

    /// Whether the name before `after` only leads to a function of paths, as `os.path.` does.
    fn is_module(&self, after: &[Token]) -> bool {
        let [_, Token::Name(next), ..] = after else { return false };
        matches_any(PATHS, next) || matches_any("path home homedir getenv environ get *cwd", next)
    }

    /// `text` with its `{name}`, `${name}`, `#{name}` and `$name` fields filled in.
    pub fn filled(&self, text: &str) -> String {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((plain, field)) = rest.split_once('{')
            && let Some((name, after)) = field.split_once('}')
            && filled.len() < 4096
        {
            filled += plain.trim_end_matches(['$', '#']);
            filled += self.variables.get(name).map_or(&*ANY.to_string(), |it| it);
            rest = after;
        }
        filled += rest;
        if self.language == Language::Perl { filled.replace('$', &ANY.to_string()) } else { filled }
    }
}
