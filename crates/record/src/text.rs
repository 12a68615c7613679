//! Showing text that an agent wrote, so that it stays text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use unicode_normalization::UnicodeNormalization;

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

/// Whether `c` is a control, one of Unicode's default ignorable code points, or a blank that could
/// pass for a space.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || (c.is_whitespace() && c != ' ')
        || matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}'
            | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}'
            | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
            | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// The text of a file: UTF-8, UTF-16 with a byte-order mark, or the `charset` that was declared. No
/// other encoding is guessed at. The error names the cause.
pub fn decode(bytes: &[u8], charset: Option<&str>) -> Result<String, String> {
    let declared = charset.and_then(|label| Encoding::for_label(label.as_bytes()));
    let (text, encoding, malformed) = declared.unwrap_or(UTF_8).decode(bytes);
    let text = tidy(&text);
    let cause = if text.contains('\0') {
        "it has zero bytes, so it is binary, UTF-32, or UTF-16 with no byte-order mark".into()
    } else if malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        format!("line {line} is not {}, so the file has another encoding", encoding.name())
    } else {
        return Ok(text);
    };
    Err(format!("{cause}; save it as UTF-8 text"))
}

/// `text` with line feeds for line ends, and composed accents (NFC).
pub fn tidy(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.is_ascii() { text } else { text.nfc().collect() }
}

/// A command's output without the codes that colour it or move the cursor.
pub fn without_colours(output: &str) -> String {
    anstream::adapter::strip_str(output).to_string().replace("\r\n", "\n")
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
    fn spells_out_what_has_no_shape_of_its_own() {
        assert_eq!(
            line("a b\u{a0}c\u{3164}\u{e0100}\u{2028}"),
            r"a b\u{a0}c\u{3164}\u{e0100}\u{2028}"
        );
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
