//! What the wording of a memory or a question shows, beside its subject. The tables are English;
//! in another language they do nothing.

use super::key;
use crate::words::{lists, split, telling_words};

/// Words that any question may have, whatever it is about.
const COMMON: &str = "a about an and any are as at be been by can could did do does for from had \
    has have he her him his how i if in into is it its me my of on or our s she should so some t \
    that the their them there these they this those to us was we were what when where which who \
    whom whose why will with would you your";
/// Words that place something in time.
const TIMES: &str = "yesterday today tomorrow tonight ago last next since recently day days week \
    weeks weekend month months year years morning night monday tuesday wednesday thursday friday \
    saturday sunday january february march april june july august september october november \
    december";
/// How a question asks for a time, besides opening with "when".
const ASKS_TIME: [[&str; 2]; 5] =
    [["how", "long"], ["what", "year"], ["what", "month"], ["what", "day"], ["what", "date"]];

/// What is kept of a memory's wording.
pub(super) struct Traits {
    /// Its words.
    pub length: usize,
    /// It asks something, so the next memory may be the answer.
    pub asks: bool,
    /// It says when.
    pub dated: bool,
    /// The word before an opening colon: who speaks, or the topic.
    pub label: Option<i64>,
}

impl Traits {
    pub fn of(text: &str) -> Self {
        let text = text.to_lowercase();
        let year = |word: &str| matches!(word.parse(), Ok(1900..2100));
        let head = text.split_once(": ").map(|(head, _)| head);
        Self {
            length: split(&text).count(),
            asks: text.contains('?'),
            dated: split(&text).any(|word| year(word) || lists(TIMES, word)),
            label: head.filter(|head| head.chars().all(char::is_alphanumeric)).map(key),
        }
    }
}

/// What a question asks for.
pub(super) struct Question {
    /// The words that tell what it is about, each once.
    pub terms: Vec<String>,
    /// It asks when.
    pub asks_time: bool,
}

impl Question {
    pub fn of(text: &str) -> Self {
        let text = text.to_lowercase();
        let words: Vec<&str> = split(&text).collect();
        let mut terms = Vec::from_iter(telling_words(&text, COMMON).into_iter().map(String::from));
        terms.sort();
        terms.dedup();
        let asks_time = words.first() == Some(&"when")
            || words.array_windows().any(|pair| ASKS_TIME.contains(pair));
        Self { terms, asks_time }
    }
}
