//! How documents and memories alike are split into words.

pub(crate) const TOKENIZER: &str = "tokenize = 'porter unicode61 remove_diacritics 2'";
/// Words of a question that find candidates.
pub(crate) const QUESTION_WORDS: usize = 64;
/// Words that any English text has, so that to share them says nothing.
const FILLERS: &str = "a about an and any are as at be by can did do does for from has have how i \
    if in is it its me my of on or our should that the their there this to was we were what when \
    where which who why will with you";

/// The words of `text`. Each can stand between quotes in a query.
pub(crate) fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// How much a word tells, when `having` of `all` texts have it.
pub(crate) fn rarity(all: usize, having: usize) -> f64 {
    ((all as f64 + 1.0) / (having as f64 + 0.5)).ln()
}

/// Whether `word` is among those that spaces part in `words`, in any ASCII case.
pub(crate) fn lists(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The words of `question` without its fillers, unless it has no others.
pub fn keywords(question: &str) -> Vec<&str> {
    telling_words(question, FILLERS)
}

/// The same, with the caller's own list of `fillers`.
pub(crate) fn telling_words<'a>(question: &'a str, fillers: &str) -> Vec<&'a str> {
    let telling = |word: &&str| !lists(fillers, word);
    let any = split(question).any(|word| telling(&word));
    split(question).filter(|word| !any || telling(word)).take(QUESTION_WORDS).collect()
}
