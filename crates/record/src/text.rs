//! Showing text that an agent wrote, so that it stays text.

use std::borrow::Cow;

/// `text` on one line, with control, invisible and direction-changing characters spelled out.
pub fn line(text: &str) -> Cow<'_, str> {
    escape(text, &[])
}

/// Like [`line`], but line feeds and tabs stay.
pub fn block(text: &str) -> Cow<'_, str> {
    escape(text, &['\n', '\t'])
}

/// At most `bytes` of `text`, and a mark where it was cut.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    match text.split_at_checked(text.floor_char_boundary(bytes)) {
        Some((head, tail)) if !tail.is_empty() => format!("{head}…").into(),
        _ => text.into(),
    }
}

/// `word` as one word of a shell command.
pub fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:@%+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

fn escape<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let hidden = |c: char| is_hidden(c) && !kept.contains(&c);
    if !text.contains(hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{feff}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_out_what_a_terminal_would_obey() {
        assert_eq!(line("é\u{1b}[2K\r\u{202e}\n"), r"é\u{1b}[2K\r\u{202e}\n");
        assert_eq!(block("a\tb\n\u{9b}"), "a\tb\n\\u{9b}");
    }

    #[test]
    fn clips_between_characters() {
        assert_eq!(clip("aé", 2), "a…");
        assert_eq!(clip("aé", 3), "aé");
    }

    #[test]
    fn quotes_only_what_needs_it() {
        assert_eq!(quote("src/a.rs"), "src/a.rs");
        assert_eq!(quote("it's $x"), r"'it'\''s $x'");
    }
}
