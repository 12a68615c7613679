//! Cutting text to the encoder's size.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// A generous estimate of the tokens in `text`. It needs no vocabulary, so a document is cut the
/// same way with or without the model.
pub(super) fn tokens(text: &str) -> usize {
    text.split_whitespace().map(|word| sixths(word).div_ceil(6)).sum()
}

fn sixths(word: &str) -> usize {
    // Hashes and identifiers fall into far smaller parts than words do.
    let coded = word.contains(|c: char| c.is_ascii_digit());
    let cost = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' if coded => 5,
        'a'..='z' | 'A'..='Z' | 'À'..='ɏ' => 2,
        '가'..='힣' => 18,
        _ => 6,
    };
    word.chars().map(cost).sum()
}

/// Splits a text into parts that cover it.
type Seam = fn(&str) -> Box<dyn Iterator<Item = &str> + '_>;

/// Where a text may be cut, from the best place to the worst.
const SEAMS: &[Seam] = &[
    |text| Box::new(text.split_inclusive('\n')),
    |text| Box::new(text.split_sentence_bounds()),
    |text| Box::new(text.split_inclusive(char::is_whitespace)),
    |text| Box::new(text.split_inclusive(|c: char| !c.is_alphanumeric() && !".,-".contains(c))),
    |text| Box::new(text.split_inclusive(|_| true)),
];

/// Ranges that cover `text`, each of at most `budget` tokens.
pub(super) fn cut(text: &str, budget: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    cut_at(text, 0, budget, SEAMS, &mut ranges);
    ranges
}

fn cut_at(
    text: &str,
    mut at: usize,
    budget: usize,
    seams: &[Seam],
    ranges: &mut Vec<Range<usize>>,
) {
    let Some((split, finer)) = seams.split_first() else {
        return ranges.push(at..at + text.len());
    };
    let mut room = None;
    for part in split(text) {
        // Long runs of spaces count too, so that a passage is also bounded in bytes.
        let cost = tokens(part).max(part.len().div_ceil(16));
        match (ranges.last_mut(), room) {
            (Some(last), Some(left)) if cost <= left => {
                last.end += part.len();
                room = Some(left - cost);
            }
            _ => {
                room = budget.checked_sub(cost);
                match room {
                    Some(_) => ranges.push(at..at + part.len()),
                    None => cut_at(part, at, budget, finer, ranges),
                }
            }
        }
        at += part.len();
    }
}

/// The start of `text`, within `budget` tokens.
pub(super) fn start(text: &str, budget: usize) -> &str {
    let text = text.get(..text.floor_char_boundary(budget * 16)).unwrap_or_default();
    cut(text, budget)
        .into_iter()
        .next()
        .and_then(|range| text.get(range))
        .unwrap_or_default()
        .trim()
}

/// `text` on one line, with single spaces.
pub(super) fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
