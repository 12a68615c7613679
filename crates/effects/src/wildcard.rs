//! Shell patterns: `*`, `?`, `[a-z]`, and a backslash before a plain character.

use crate::value::NAME;

/// Steps in one match, past which it is taken to succeed.
const STEPS: usize = 1 << 14;

/// Whether `pattern` holds a wildcard.
pub fn is_pattern(pattern: &str) -> bool {
    let mut chars = pattern.chars();
    let mut bracket = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '[' => bracket = true,
            ']' if bracket => return true,
            '*' | '?' | '(' => return true,
            _ => {}
        }
    }
    false
}

/// The pattern that matches only `text`.
pub fn escape(text: &str) -> String {
    let escaped = |c| "*?[]()\\|<^#~".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

/// The text that `pattern` stands for when it matches nothing.
pub fn literal(pattern: &str) -> String {
    let mut chars = pattern.chars();
    std::iter::from_fn(|| {
        chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c })
    })
    .collect()
}

/// Whether all of `text` matches `pattern`.
pub fn matches(mut pattern: &str, mut text: &str) -> bool {
    let mut retry = None;
    for _ in 0..STEPS {
        if let Some(rest) = pattern.strip_prefix(['*', NAME]) {
            pattern = rest;
            retry = Some((rest, text));
            continue;
        }
        let mut chars = text.chars();
        let Some(c) = chars.next() else { return pattern.is_empty() };
        if let Some(rest) = step(pattern, c) {
            (pattern, text) = (rest, chars.as_str());
        } else if let Some((after_star, from)) = retry {
            let mut chars = from.chars();
            chars.next();
            (pattern, text) = (after_star, chars.as_str());
            retry = Some((pattern, text));
        } else {
            return false;
        }
    }
    true
}

/// Whether `text` matches one of `patterns`, which spaces or bars divide.
pub fn matches_any(patterns: &str, text: &str) -> bool {
    patterns.split([' ', '|', '\n']).any(|pattern| !pattern.is_empty() && matches(pattern, text))
}

/// The character, `?` or class that `pattern` starts with, and the rest.
pub fn first_element(pattern: &str) -> Option<(&str, &str)> {
    let mut chars = pattern.chars();
    let rest = match chars.next()? {
        '[' if let Some((_, rest)) = class(chars.as_str(), ' ') => rest,
        '\\' => {
            chars.next();
            chars.as_str()
        }
        _ => chars.as_str(),
    };
    Some((pattern.strip_suffix(rest)?, rest))
}

/// The rest of `pattern`, if its first element matches `c`.
pub fn step(pattern: &str, c: char) -> Option<&str> {
    let mut chars = pattern.chars();
    let matched = match chars.next()? {
        '?' => true,
        '\\' => chars.next().unwrap_or('\\') == c,
        '[' if let Some((matched, rest)) = class(chars.as_str(), c) => {
            return matched.then_some(rest);
        }
        plain => plain == c,
    };
    matched.then_some(chars.as_str())
}

/// Whether the class at the start of `pattern` holds `c`, and what follows the class.
fn class(pattern: &str, c: char) -> Option<(bool, &str)> {
    let negated = pattern.starts_with(['!', '^']);
    let mut chars = pattern.get(usize::from(negated)..)?.chars();
    let mut matched = false;
    for index in 0..128 {
        if let Some(named) = chars.as_str().strip_prefix("[:") {
            let (name, rest) = named.split_once(':')?;
            matched |= match name {
                "digit" => c.is_ascii_digit(),
                "alpha" => c.is_alphabetic(),
                "alnum" => c.is_alphanumeric(),
                "upper" => c.is_uppercase(),
                "lower" => c.is_lowercase(),
                "space" | "blank" => c.is_whitespace(),
                _ => !negated,
            };
            chars = rest.strip_prefix(']')?.chars();
            continue;
        }
        let low = match chars.next()? {
            ']' if index > 0 => return Some((matched != negated, chars.as_str())),
            '\\' => chars.next()?,
            low => low,
        };
        let mut high = low;
        if let Some(rest) = chars.as_str().strip_prefix('-').filter(|rest| !rest.starts_with(']')) {
            chars = rest.chars();
            high = chars.next()?;
        }
        matched |= (low..=high).contains(&c);
    }
    None
}

/// The bounds of the `<1-9>` that `text` starts with, and what follows it.
pub fn numeric_range(text: &str) -> Option<(u128, u128, &str)> {
    fn number(text: &str, end: char) -> Option<(Option<u128>, &str)> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        Some((text.strip_suffix(rest)?.parse().ok(), rest.strip_prefix(end)?))
    }
    let (low, rest) = number(text.strip_prefix('<')?, '-')?;
    let (high, rest) = number(rest, '>')?;
    Some((low.unwrap_or(0), high.unwrap_or(u128::MAX), rest))
}
