//! As much English as it takes to tell what a sentence is about: stems, names and subjects.

use std::collections::BTreeSet;

use super::passage::{FUNCTION_WORDS, Passage, is_listed, is_negator};

/// Words that stand where a name could, and are none.
const PRONOUNS: &str = "all both each everything he her here his i it its my no none nothing one our \
    she some that their there these they this those we what which who you your";
/// Verbs after which a word is the subject of its clause.
const VERBS: &str = "is was are were has had have can could will does did runs ran gets got achieves \
    achieved claims gives gave delivers offers shows showed takes took uses needs requires supports \
    makes made cuts reaches reached";
/// Verbs with which a yes-or-no question opens.
pub(super) const AUXILIARIES: &str =
    "is are was were do does did has have had can could will would should may must";

/// A word without its usual endings, so that "follows" and "followed" are one.
pub(super) fn stem(word: &str) -> String {
    let cut = |ending: &&str| word.strip_suffix(*ending).filter(|rest| rest.chars().count() > 2);
    let endings = ["ies", "ied", "ing", "ed", "es", "s", "e", "y"];
    let mut stem =
        endings.iter().find_map(cut).filter(|_| !word.ends_with("ss")).unwrap_or(word).to_owned();
    let mut back = stem.chars().rev();
    if back.next().is_some_and(|last| last.is_alphabetic() && Some(last) == back.next()) {
        stem.pop();
    }
    stem
}

/// The stems of the words that say something, in order, without negators.
pub(super) fn stems_in_order(text: &str) -> Vec<String> {
    let passage = Passage::new(&text.replace('_', " "));
    let tells = |word: &&str| !is_listed(FUNCTION_WORDS, word) && !is_negator(word);
    passage.words().filter(tells).map(stem).collect()
}

pub(super) fn stems(text: &str) -> BTreeSet<String> {
    stems_in_order(text).into_iter().collect()
}

/// Whether `text` has one of the words in `list`.
pub(super) fn has_any(text: &str, list: &str) -> bool {
    Passage::new(&text.replace('_', " ")).core().iter().any(|token| is_listed(list, token))
}

/// The same in any of their forms.
pub(super) fn has_stem(text: &str, list: &str) -> bool {
    let said = Vec::from_iter(Passage::new(&text.replace('_', " ")).words().map(stem));
    list.split_whitespace().any(|word| said.contains(&stem(word)))
}

/// The words of `text` as they are written, without the marks around them or a possessive.
pub(super) fn written(text: &str) -> Vec<&str> {
    let words =
        text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words = words.map(|it| it.strip_suffix("'s").or(it.strip_suffix("’s")).unwrap_or(it));
    words.filter(|word| !word.is_empty()).collect()
}

/// Whether a word can only be a name, wherever it stands: `orders_old`, `PostgreSQL`, `flake8`.
pub(super) fn is_coded(word: &str) -> bool {
    let inner = |c: char| c == '_' || c.is_uppercase() || c.is_ascii_digit();
    word.starts_with(char::is_alphabetic) && word.len() > 2 && word.chars().skip(1).any(inner)
}

/// Whether a word could name a thing.
fn could_name(word: &str) -> bool {
    let lower = word.to_lowercase();
    word.starts_with(char::is_alphabetic)
        && !is_negator(&lower)
        && ![FUNCTION_WORDS, PRONOUNS].iter().any(|list| is_listed(list, &lower))
}

/// The words that are names by their spelling, in lower case.
pub(super) fn names(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for sentence in sentences(text) {
        let words = written(sentence).into_iter().enumerate();
        let is_name = |(at, word): &(usize, &str)| {
            could_name(word)
                && (is_coded(word) || (*at > 0 && word.starts_with(char::is_uppercase)))
        };
        names.extend(words.filter(is_name).map(|(_, word)| word.to_lowercase()));
    }
    names
}

/// The bare words that a question asks about, as `uv` in "How fast is uv?" and "the speed of uv".
pub(super) fn asked_about(question: &str) -> BTreeSet<String> {
    let words = written(question);
    let owners = question.split_whitespace().filter(|it| it.ends_with("'s") || it.ends_with("’s"));
    let follows = words.iter().zip(words.iter().skip(1)).filter(|(before, _)| {
        let before = before.to_lowercase();
        is_listed(AUXILIARIES, &before) || before == "of"
    });
    let found = follows.map(|(_, word)| *word).chain(owners.flat_map(written));
    found.filter(|word| could_name(word)).map(str::to_lowercase).collect()
}

/// The words of which `sentence` says something: one that opens a clause before a verb, and a
/// coded name among its first two.
pub(super) fn subjects(sentence: &str) -> Vec<&str> {
    let mut found = Vec::from_iter(written(sentence).into_iter().take(2).filter(|it| is_coded(it)));
    for clause in sentence.split([',', ';', ':', '"', '“', '(']) {
        let words = written(clause);
        let joins = |word: &&str| is_listed("and but while whereas that", word);
        let openings = words.split(joins).filter_map(|part| Some((*part.first()?, *part.get(1)?)));
        found.extend(openings.filter(|(_, verb)| is_listed(VERBS, verb)).map(|(word, _)| word));
    }
    found.retain(|word| could_name(word));
    found
}

/// Whether `text` names `name`, other than as what something is compared with.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    let [text, name] = [text, name].map(|it| Passage::new(&it.replace('_', " ")));
    let wanted = Vec::from_iter(name.words().map(stem));
    let words = Vec::from_iter([""].into_iter().chain(text.words()).map(stem));
    words
        .windows(wanted.len() + 1)
        .any(|run| run.split_first().is_some_and(|(before, run)| before != "than" && run == wanted))
}

/// The lines and sentences of `text`. They are cut at white space, so their tokens are the text's.
pub(super) fn sentences(text: &str) -> Vec<&str> {
    let mut last = ' ';
    let ends = move |c: char| {
        let before = std::mem::replace(&mut last, c);
        c == '\n' || (c == ' ' && ['.', '!', '?'].contains(&before))
    };
    text.split(ends).filter(|sentence| !sentence.trim().is_empty()).collect()
}
