//! Where every reader puts what it finds: it becomes pieces of the right size, under their headings.

use std::fmt;
use std::ops::Range;

use assize_record::act::Origin;
use assize_record::text::tidy;
use assize_record::{Hash, Timestamp};
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use crate::limits::{HEADING_TOKENS, PASSAGE_TOKENS, PASSAGES};

/// A part of a document, in the document's own words, that can be quoted alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    /// The words.
    pub text: String,
    /// A path or a URL.
    pub source: String,
    /// Where it stands, with the headings above it: `lines 10-24 (Backups)`, `page 3`, `row 7`.
    pub place: String,
    /// The digest of the whole document's bytes.
    pub document: Hash,
    /// When those bytes were read.
    pub captured: Timestamp,
    /// What else is known of it.
    #[serde(flatten)]
    pub origin: Origin,
}

/// The time of a capture, to the second.
pub(crate) fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

/// Takes the secrets out of a text.
pub(crate) type Mask<'a> = &'a dyn Fn(&str) -> String;

/// A name, which may be empty, and its value.
pub(super) type Field = (String, String);

/// Where in a document something stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Lines(usize, usize),
    Page(u32),
    Row(usize),
    Paragraph(usize),
    /// A JSON pointer.
    Pointer(String),
}

impl Place {
    pub fn line(number: usize) -> Self {
        Self::Lines(number, number)
    }

    /// The place of some lines of a text that starts here, counted from 0.
    pub fn within(&self, first: usize, last: usize) -> Self {
        match self {
            Self::Lines(top, _) => Self::Lines(top + first, top + last),
            other => other.clone(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lines(first, last) if first == last => write!(f, "line {first}"),
            Self::Lines(first, last) => write!(f, "lines {first}-{last}"),
            Self::Page(number) => write!(f, "page {number}"),
            Self::Row(number) => write!(f, "row {number}"),
            Self::Paragraph(number) => write!(f, "paragraph {number}"),
            Self::Pointer(pointer) if pointer.is_empty() => f.write_str("top level"),
            Self::Pointer(pointer) => f.write_str(pointer),
        }
    }
}

/// A passage that does not know its document yet.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub text: String,
    /// The headings above it, which count in its rank.
    pub headings: String,
    place: Place,
}

impl Piece {
    pub fn place(&self) -> String {
        match self.headings.as_str() {
            "" => self.place.to_string(),
            headings => format!("{} ({headings})", self.place),
        }
    }

    pub fn passage(self, source: &str, document: Hash, captured: Timestamp) -> Passage {
        let (place, origin) =
            (self.place(), Origin { heading: self.headings, ..Origin::default() });
        Passage { place, text: self.text, source: source.into(), document, captured, origin }
    }
}

/// Whether a text shares a passage with the one before it, if both fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bond {
    /// Only after a heading, or after a line that ends in a colon.
    Prose,
    /// Also if it is too short to stand alone, or if its list has an introduction.
    Item,
    /// Always.
    Tight,
    /// Never, and nothing joins it.
    Alone,
}

/// The pieces of one document, as they are read.
pub(super) struct Outline<'a> {
    pub mask: Mask<'a>,
    pieces: Vec<Piece>,
    levels: Vec<(usize, String)>,
    headings: String,
    /// What the last piece still takes.
    takes: Takes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    Nothing,
    Fragments,
    Items,
    Anything,
}

impl<'a> Outline<'a> {
    pub fn new(mask: Mask<'a>) -> Self {
        let (pieces, levels, headings) = Default::default();
        Self { mask, pieces, levels, headings, takes: Takes::Nothing }
    }

    /// Starts a section. The heading is also the start of its first passage, so it can be quoted.
    pub fn heading(&mut self, level: usize, text: &str, place: &Place) {
        let text = squeeze(&tidy(text));
        if text.is_empty() {
            return;
        }
        self.levels.retain(|(outer, _)| *outer < level);
        self.levels.push((level, start(&text, HEADING_TOKENS).into()));
        // The nearest headings say the most, so the outer ones give way.
        let names: Vec<_> = self.levels.iter().map(|(_, name)| name.as_str()).collect();
        self.headings = (0..names.len())
            .filter_map(|outer| Some(names.get(outer..)?.join(" > ")))
            .find(|path| tokens(path) <= HEADING_TOKENS)
            .unwrap_or_default();
        if self.takes != Takes::Anything {
            self.takes = Takes::Nothing;
        }
        self.text(&text, Bond::Prose, |_, _| place.clone());
        self.takes = Takes::Anything;
    }

    /// Adds text that is already masked. `place` is given the first and last byte of each part.
    pub fn text(&mut self, text: &str, bond: Bond, place: impl Fn(usize, usize) -> Place) {
        for (index, range) in cut(text, PASSAGE_TOKENS).into_iter().enumerate() {
            let part = text.get(range.clone()).unwrap_or_default().trim_end();
            let last = range.start + part.len().saturating_sub(1);
            let part = part.trim_start_matches(if bond == Bond::Tight { '\n' } else { ' ' });
            if part.contains(char::is_alphanumeric) || (bond == Bond::Tight && !part.is_empty()) {
                if index > 0 {
                    self.takes = Takes::Nothing;
                }
                self.push(tidy(part), bond, place(range.start, last));
            }
        }
    }

    /// Adds a row or an object as `name: value; name: value`. Each part of a long one repeats the
    /// first field, and each part of a long value its name, so that it can be quoted alone.
    pub fn record(&mut self, fields: &[Field], place: &Place) {
        let mut parts =
            fields.iter().flat_map(|field| self.field(field)).collect::<Vec<_>>().into_iter();
        let Some(mut text) = parts.next() else { return };
        let subject = Some(text.clone()).filter(|first| tokens(first) < HEADING_TOKENS);
        for part in parts {
            let longer = format!("{text}; {part}");
            if tokens(&longer) <= PASSAGE_TOKENS {
                text = longer;
            } else {
                self.push(text, Bond::Alone, place.clone());
                text = subject.as_ref().map_or(part.clone(), |first| format!("{first}; {part}"));
            }
        }
        self.push(text, Bond::Alone, place.clone());
    }

    fn field(&self, (name, value): &Field) -> Vec<String> {
        if value.trim().is_empty() {
            return Vec::new();
        }
        let label = match start(&squeeze(&tidy(&(self.mask)(name))), HEADING_TOKENS) {
            "" => String::new(),
            name => format!("{name}: "),
        };
        let text = squeeze(&tidy(&(self.mask)(&format!("{label}{}", value.trim()))));
        let (label, value) = text.strip_prefix(&label).map_or(("", &*text), |rest| (&label, rest));
        let parts = cut(value, PASSAGE_TOKENS - HEADING_TOKENS - tokens(label)).into_iter();
        parts.filter_map(|range| Some(format!("{label}{}", value.get(range)?.trim()))).collect()
    }

    fn push(&mut self, text: String, bond: Bond, place: Place) {
        let wanted = match (bond, self.takes) {
            (Bond::Alone, _) | (_, Takes::Nothing) => false,
            (Bond::Tight, _) | (_, Takes::Anything) | (Bond::Item, Takes::Items) => true,
            (Bond::Item, _) => is_fragment(&text),
            (Bond::Prose, _) => false,
        };
        let introduced = matches!(self.takes, Takes::Items | Takes::Anything)
            && self.pieces.last().is_some_and(|last| last.text.lines().any(|l| l.ends_with(':')));
        self.takes = match bond {
            Bond::Alone => Takes::Nothing,
            _ if text.ends_with(':') => Takes::Anything,
            Bond::Item if introduced => Takes::Items,
            _ => Takes::Fragments,
        };
        if let Some(last) = self.pieces.last_mut()
            && wanted
            && tokens(&last.text) + tokens(&text) <= PASSAGE_TOKENS
        {
            last.text = format!("{}\n{text}", last.text);
            last.headings.clone_from(&self.headings);
            if let (Place::Lines(_, end), Place::Lines(_, new_end)) = (&mut last.place, place) {
                *end = new_end;
            }
        } else if !self.is_over() {
            self.pieces.push(Piece { text, headings: self.headings.clone(), place });
        }
    }

    /// Ends the last piece, as at the end of a page.
    pub fn close(&mut self) {
        self.takes = Takes::Nothing;
    }

    /// Whether there are more pieces than a document may have.
    pub fn is_over(&self) -> bool {
        self.pieces.len() > PASSAGES
    }

    pub fn finish(self) -> Vec<Piece> {
        self.pieces
    }
}

/// Whether `text` is too short to state anything.
fn is_fragment(text: &str) -> bool {
    let words = text.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
    words.count() < 3 && tokens(text) < 12
}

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
