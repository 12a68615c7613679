//! RoBERTa's byte-pair tokenizer. A marker such as `</s>` in a text is only text. Letters and
//! numbers are told by pinned Unicode tables, so that no upgrade changes a score.

use std::collections::HashMap;

use unicode_categories::UnicodeCategories;

const CONTRACTIONS: [&str; 7] = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d"];
/// A longer word is cut, since merging takes time with the square of its length.
const WORD_BYTES: usize = 256;

pub(crate) struct BytePairs {
    /// The token of each byte.
    bytes: Vec<u16>,
    /// For two neighbours: how early they merge, and into what.
    merges: HashMap<(u16, u16), (usize, u16)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Letter,
    Number,
    Space,
    Other,
}

impl BytePairs {
    /// From the texts of `vocab.json` and `merges.txt`, whose hashes vouch for their form.
    pub(crate) fn new(vocabulary: &str, merges: &str) -> Self {
        let pieces: HashMap<String, u16> = serde_json::from_str(vocabulary).unwrap_or_default();
        let token = |piece: &str| pieces.get(piece).copied();
        // The files spell a byte that does not print as a letter from U+0100 on.
        let mut spare = '\u{100}'..;
        let letters = (0..=u8::MAX).filter_map(|byte| match byte {
            b'!'..=b'~' | 0xA1..=0xAC | 0xAE.. => Some(char::from(byte)),
            _ => spare.next(),
        });
        let bytes = letters.filter_map(|letter| token(&letter.to_string())).collect();
        let merge = |(rank, line): (usize, &str)| {
            let (left, right) = line.split_once(' ')?;
            Some(((token(left)?, token(right)?), (rank, token(&[left, right].concat())?)))
        };
        Self { bytes, merges: merges.lines().enumerate().skip(1).filter_map(merge).collect() }
    }

    /// The first `most` tokens of `text`.
    pub(crate) fn tokens(&self, mut text: &str, most: usize) -> Vec<u16> {
        let mut tokens = Vec::new();
        while !text.is_empty() && tokens.len() < most {
            let near = text.split_at(text.floor_char_boundary(WORD_BYTES)).0;
            let (word, rest) = text.split_at(first_word(near));
            tokens.extend(self.merged(word));
            text = rest;
        }
        tokens.truncate(most);
        tokens
    }

    fn merged(&self, word: &str) -> Vec<u16> {
        let bytes = word.bytes().filter_map(|byte| self.bytes.get(usize::from(byte)));
        let mut tokens = Vec::from_iter(bytes.copied());
        loop {
            let pairs = tokens.iter().zip(tokens.iter().skip(1)).enumerate();
            let merges = pairs.filter_map(|(at, (a, b))| Some((self.merges.get(&(*a, *b))?, at)));
            let Some((&(_, merged), at)) = merges.min() else { return tokens };
            tokens.splice(at..at + 2, [merged]);
        }
    }
}

/// The length of the contraction, or the run of one class after an optional space, that opens `text`.
fn first_word(text: &str) -> usize {
    if let Some(contraction) = CONTRACTIONS.iter().find(|it| text.starts_with(**it)) {
        return contraction.len();
    }
    let is_word = |rest: &&str| rest.starts_with(|c| class(c) != Class::Space);
    let body = text.strip_prefix(' ').filter(is_word).unwrap_or(text);
    let kind = body.chars().next().map_or(Class::Other, class);
    let rest = body.trim_start_matches(|c| class(c) == kind);
    let run = text.split_at(text.len() - rest.len()).0;
    match run.char_indices().next_back() {
        // The last of several spaces goes with what follows.
        Some((last @ 1.., _)) if kind == Class::Space && !rest.is_empty() => last,
        _ => run.len(),
    }
}

fn class(c: char) -> Class {
    match c {
        _ if c.is_letter() => Class::Letter,
        _ if c.is_number() => Class::Number,
        '\t'..='\r' | '\u{85}' => Class::Space,
        _ if c.is_separator() => Class::Space,
        _ => Class::Other,
    }
}
