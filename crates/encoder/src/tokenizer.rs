//! BERT's uncased WordPiece tokenizer, as Hugging Face's `tokenizers` has it.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::RangeInclusive;

use unicode_categories::UnicodeCategories;
use unicode_normalization_alignments::UnicodeNormalization;

/// The most tokens that are encoded, counting the two that mark the start and the end.
pub const MAX_TOKENS: usize = 256;

const UNKNOWN: u16 = 100;
const START: u16 = 101;
const END: u16 = 102;

/// Spellings that stand for a token wherever they appear.
const MARKERS: [(&str, u16); 5] =
    [("[PAD]", 0), ("[UNK]", UNKNOWN), ("[CLS]", START), ("[SEP]", END), ("[MASK]", 103)];

/// Each of these characters is a word of its own.
const IDEOGRAPHS: [RangeInclusive<char>; 7] = [
    '\u{3400}'..='\u{4DBF}',
    '\u{4E00}'..='\u{9FFF}',
    '\u{F900}'..='\u{FAFF}',
    '\u{20000}'..='\u{2A6DF}',
    '\u{2A700}'..='\u{2B81F}',
    '\u{2B920}'..='\u{2CEAF}',
    '\u{2F800}'..='\u{2FA1F}',
];

/// A word of more characters is unknown.
const LONGEST_WORD: usize = 100;

/// Bounds the time spent on text that yields few tokens, such as a gigabyte of spaces.
const MAX_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub(crate) struct Tokenizer {
    /// Pieces that begin a word.
    first: HashMap<String, u16>,
    /// Pieces that continue one.
    later: HashMap<String, u16>,
}

impl Tokenizer {
    /// Reads a vocabulary: one piece a line, numbered from zero.
    pub(crate) fn read(file: &mut dyn Read) -> io::Result<Tokenizer> {
        let mut tokenizer = Tokenizer::default();
        for (piece, token) in io::read_to_string(file)?.lines().zip(0..=u16::MAX) {
            match piece.strip_prefix("##") {
                Some(piece) => tokenizer.later.insert(piece.to_owned(), token),
                None => tokenizer.first.insert(piece.to_owned(), token),
            };
        }
        Ok(tokenizer)
    }

    pub(crate) fn tokens(&self, text: &str) -> Vec<u16> {
        let mut rest = text.split_at(text.floor_char_boundary(MAX_BYTES)).0;
        let mut tokens = vec![START];
        while !rest.is_empty() && tokens.len() < MAX_TOKENS {
            let (plain, marker, after) = split_at_marker(rest);
            self.push_words(plain, &mut tokens);
            tokens.extend(marker);
            rest = after;
        }
        tokens.truncate(MAX_TOKENS - 1);
        tokens.push(END);
        tokens
    }

    fn push_words(&self, text: &str, tokens: &mut Vec<u16>) {
        let mut word = String::new();
        for c in normalise(text).chain([' ']) {
            let punctuation = c.is_ascii_punctuation() || c.is_punctuation();
            if !punctuation && !c.is_whitespace() {
                word.push(c);
                continue;
            }
            self.push_word(&word, tokens);
            word.clear();
            if punctuation {
                self.push_word(c.encode_utf8(&mut [0; 4]), tokens);
            }
            if tokens.len() >= MAX_TOKENS {
                return;
            }
        }
    }

    fn push_word(&self, word: &str, tokens: &mut Vec<u16>) {
        tokens.extend(self.pieces(word).unwrap_or_else(|| vec![UNKNOWN]));
    }

    /// Spells `word` with the longest piece that fits at each point.
    fn pieces(&self, mut word: &str) -> Option<Vec<u16>> {
        if word.chars().nth(LONGEST_WORD).is_some() {
            return None;
        }
        let mut pieces = Vec::new();
        while !word.is_empty() {
            let known = if pieces.is_empty() { &self.first } else { &self.later };
            let mut splits = (1..=word.len()).rev().filter_map(|end| word.split_at_checked(end));
            let (token, rest) =
                splits.find_map(|(piece, rest)| Some((*known.get(piece)?, rest)))?;
            pieces.push(token);
            word = rest;
        }
        Some(pieces)
    }
}

/// The text before the first marker, that marker's token, and the text after it.
fn split_at_marker(text: &str) -> (&str, Option<u16>, &str) {
    for (at, _) in text.match_indices('[') {
        let (before, rest) = text.split_at(at);
        for (marker, token) in MARKERS {
            if let Some(after) = rest.strip_prefix(marker) {
                return (before, Some(token), after);
            }
        }
    }
    (text, None, "")
}

/// Drops control characters and accents, sets ideographs apart, and lowers the case.
fn normalise(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|&c| matches!(c, '\t' | '\n' | '\r') || !(c.is_other() || c == '\u{FFFD}'))
        .flat_map(|c| {
            let space = IDEOGRAPHS.iter().any(|range| range.contains(&c)).then_some(' ');
            [space, Some(c), space].into_iter().flatten()
        })
        .nfd()
        .filter_map(|(c, _)| (!c.is_mark_nonspacing()).then_some(c))
        .flat_map(char::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tokens between the start and the end, in a vocabulary of eight pieces.
    fn tokens(text: &str) -> Vec<u16> {
        let vocabulary = "[PAD]\nun\nundo\n##do\n##ne\ncafe\n!\n水";
        let tokens = Tokenizer::read(&mut vocabulary.as_bytes()).unwrap().tokens(text);
        let [START, inner @ .., END] = tokens.as_slice() else { panic!("{tokens:?}") };
        inner.to_vec()
    }

    #[test]
    fn words_are_normalised_and_spelled_greedily() {
        for (text, expected) in [
            ("", &[][..]),
            ("Undone!", &[2, 4, 6]),
            ("CAFÉ cafe\u{301}", &[5, 5]),
            ("\u{FEFF}un\0\u{200B}do\r\nun\u{A0}un", &[2, 1, 1]),
            ("un水水un", &[1, 7, 7, 1]),
            ("undox 🙂 un", &[UNKNOWN, UNKNOWN, 1]),
            ("un[SEP]un", &[1, END, 1]),
        ] {
            assert_eq!(tokens(text), expected, "{text:?}");
        }
    }

    #[test]
    fn words_tokens_and_bytes_are_bounded() {
        assert_eq!(tokens(&format!("un{}", "ne".repeat(49))).len(), 50);
        assert_eq!(tokens(&format!("un{}", "ne".repeat(50))), [UNKNOWN]);
        assert_eq!(tokens(&"undone ".repeat(1000)), [2, 4].repeat(127));
        assert_eq!(tokens(&format!("un{}!", "\u{3000}".repeat(MAX_BYTES))), [1]);
    }
}
