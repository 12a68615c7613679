//! A text as a row of tokens, so that it compares the same however it was typeset.

use std::collections::BTreeSet;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Quote marks and Markdown's emphasis, which count as white space.
const DECORATION: &str = "'\"`*_“”„‟‚«»‹›「」";

/// Punctuation that a writer adds or drops at the ends of a quote.
const LOOSE_ENDS: &[&str] = &[".", ",", ";", ":", "!", "?", "。"];

/// Words that say nothing of a subject.
pub(super) const FUNCTION_WORDS: &str = "a an and any are as at be been by can could decide determine did do \
    does for from had has have how if in is it its many much of on or s should so than that the \
    their there they this to was were what when where whether which who why will with would";

/// Words that deny what follows them, besides those that end in "n't".
const NEGATORS: &[&str] =
    &["not", "no", "non", "un", "never", "cannot", "without", "neither", "nor"];

/// Words that a denial reaches across, as in "not yet been approved".
const AFTER_NEGATOR: &[&str] =
    &["a", "an", "the", "any", "be", "been", "yet", "ever", "longer", "currently"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Letters,
    Digits,
    /// One character of a script that puts no spaces between words.
    Glyph,
    Mark,
}

#[derive(Debug)]
pub(super) struct Token {
    pub text: String,
    pub kind: Kind,
    /// No space parts it from the token before.
    pub joined: bool,
}

/// Positions of tokens in a passage.
pub(super) type Span = Range<usize>;

#[derive(Debug)]
pub(super) struct Passage(Vec<Token>);

impl Passage {
    pub fn new(text: &str) -> Self {
        let chars: Vec<char> = regular(text).to_lowercase().replace('ς', "σ").chars().collect();
        let mut tokens: Vec<Token> = Vec::new();
        let mut joined = false;
        for (at, &c) in chars.iter().enumerate() {
            let open = tokens.last_mut().filter(|_| joined);
            // "can't" and "orders_old" are one word each, so no quote can stop inside them.
            let next = chars.get(at + 1).copied().unwrap_or(' ');
            let binds = (c == '\'' && next == 't') || (c == '_' && next.is_alphabetic());
            match (open, kind(c)) {
                (Some(word), _) if word.kind == Kind::Letters && binds => word.text.push(c),
                _ if c == ' ' || DECORATION.contains(c) => joined = false,
                (Some(run), kind @ (Kind::Letters | Kind::Digits)) if run.kind == kind => {
                    run.text.push(c);
                }
                (_, kind) => {
                    tokens.push(Token { text: c.into(), kind, joined });
                    joined = true;
                }
            }
        }
        Self(tokens)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, at: usize) -> Option<&Token> {
        self.0.get(at)
    }

    /// The text of a token, which is empty past the end.
    pub fn text(&self, at: usize) -> &str {
        self.get(at).map_or("", |token| &token.text)
    }

    /// The text of a token that touches the one before, or else nothing.
    pub fn joined(&self, at: usize) -> &str {
        self.get(at).filter(|token| token.joined).map_or("", |token| &token.text)
    }

    /// The tokens of `span`, with a space where they had any.
    pub fn written(&self, span: &Span) -> String {
        let gap = |at: usize| if at > span.start && self.joined(at).is_empty() { " " } else { "" };
        span.clone().flat_map(|at| [gap(at), self.text(at)]).collect()
    }

    /// The token that `at` touches on its left.
    pub fn touching(&self, at: usize) -> Option<&Token> {
        self.get(at).filter(|token| token.joined).and(self.get(at.checked_sub(1)?))
    }

    pub fn digits(&self, at: usize) -> Option<&str> {
        self.get(at).filter(|token| token.kind == Kind::Digits).map(|token| token.text.as_str())
    }

    /// The digits that follow a `mark` at `at`, with no space on either side of it.
    pub fn digits_after(&self, mark: &str, at: usize) -> Option<&str> {
        self.digits(at + 1).filter(|_| self.joined(at) == mark && !self.joined(at + 1).is_empty())
    }

    /// Whether one of its tokens is in `words`.
    pub fn names(&self, words: &[&str]) -> bool {
        self.0.iter().any(|token| words.contains(&token.text.as_str()))
    }

    /// Its words and runs of digits.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|token| token.kind != Kind::Mark).map(|token| token.text.as_str())
    }

    /// The words that say something of a subject.
    pub fn content(&self) -> BTreeSet<&str> {
        self.words().filter(|word| !is_listed(FUNCTION_WORDS, word)).collect()
    }

    /// Its tokens, without the punctuation at either end.
    pub fn core(&self) -> Vec<&str> {
        let firm = |token: &Token| !LOOSE_ENDS.contains(&token.text.as_str());
        let end = self.0.iter().rposition(firm).map_or(0, |last| last + 1);
        self.0.iter().take(end).skip_while(|token| !firm(token)).map(|t| t.text.as_str()).collect()
    }

    /// Each place where `part` stands in it, from one word boundary to another.
    pub fn find(&self, part: &Self) -> Vec<Span> {
        let part = part.core();
        let spans = (0..self.len()).map(|start| start..start + part.len());
        spans
            .filter(|span| span.clone().zip(&part).all(|(at, text)| self.text(at) == *text))
            .filter(|span| !span.is_empty() && !self.in_word(span.start) && !self.in_word(span.end))
            .collect()
    }

    /// Each place where `part` stands in it and is not denied.
    pub fn affirms(&self, part: &Self) -> Vec<Span> {
        self.find(part).into_iter().filter(|span| !self.is_denied(span.start)).collect()
    }

    /// Whether a negator stands directly before `at`, as in "not approved" and "non-compliant".
    pub fn is_denied(&self, at: usize) -> bool {
        let hyphen = self.touching(at).is_some_and(|left| left.text == "-" && left.joined);
        let mut before = (0..at - usize::from(hyphen)).rev().take(4);
        let Some(word) = before.find(|at| !AFTER_NEGATOR.contains(&self.text(*at))) else {
            return false;
        };
        // In "shared: no owner: ops", the "no" ends the line before.
        let assigns = |at: usize| [":", "="].contains(&self.text(at));
        is_negator(self.text(word)) && !(assigns(word.saturating_sub(1)) && assigns(word + 2))
    }

    fn in_word(&self, at: usize) -> bool {
        let wordy = |token: &Token| matches!(token.kind, Kind::Letters | Kind::Digits);
        self.get(at).is_some_and(wordy) && self.touching(at).is_some_and(wordy)
    }
}

/// Whether `word` is among those that spaces part in `list`.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(super) fn is_negator(word: &str) -> bool {
    NEGATORS.contains(&word) || word.ends_with("n't")
}

/// Whether `inner` lies wholly in `outer`.
pub(super) fn within(inner: &Span, outer: &Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// `text` on one line, in one Unicode form, with one kind of dash and apostrophe.
pub(super) fn regular(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => {}
            '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => {}
            '‘' | '’' | 'ʼ' | '´' | '′' => plain.push('\''),
            '\u{2010}'..='\u{2015}' | '−' => plain.push('-'),
            '″' => plain.push('"'),
            // The compatibility form of 10² is 102, and that of 1½ starts with 11.
            _ if c.is_numeric() && !('０'..='９').contains(&c) => plain.push(c),
            _ => decompose_compatible(c, |part| plain.push(part)),
        }
    }
    plain.split_whitespace().collect::<Vec<_>>().join(" ").nfc().collect()
}

fn kind(c: char) -> Kind {
    match c {
        '0'..='9' => Kind::Digits,
        // Thai and Lao, Burmese, Khmer, kana and Han.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Kind::Glyph,
        '\u{3040}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}' => Kind::Glyph,
        _ if c.is_alphabetic() || is_combining_mark(c) => Kind::Letters,
        _ => Kind::Mark,
    }
}
