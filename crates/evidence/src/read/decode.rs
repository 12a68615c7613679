//! Bytes into text, whichever way an editor saved them.

use encoding_rs::{Encoding, UTF_8};
use unicode_normalization::UnicodeNormalization;

use crate::Error;

/// The text of a file: UTF-8, or UTF-16 with a byte-order mark. Line ends become line feeds and
/// accents are composed (NFC). No other encoding is guessed at.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    decode_as(bytes, None)
}

/// Like [`decode`], for bytes whose encoding may have been declared.
pub(crate) fn decode_as(bytes: &[u8], charset: Option<&str>) -> Result<String, Error> {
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
    Err(Error::Unreadable(format!("{cause}; save it as UTF-8 text")))
}

/// `text` with one spelling for line ends and accents.
pub(super) fn tidy(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.is_ascii() { text } else { text.nfc().collect() }
}

/// Whether a file that starts with `head` is something other than text.
pub(crate) fn is_binary(head: &[u8]) -> bool {
    Encoding::for_bom(head).is_none() && head.contains(&0)
}
