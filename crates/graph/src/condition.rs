//! The keys under which acts are found: by what they measure, and by what they are about.

use std::collections::BTreeSet;

/// Words that do not change what an operand measures.
const FILLERS: &[&str] = &["a", "an", "the", "of", "number", "count"];

/// The key that a doubt shares with the findings that measure the same thing. Order is kept, since
/// "calls from A to B" is not "calls from B to A".
pub fn condition(operand: &str) -> String {
    let kept = split(operand).filter(|word| !FILLERS.contains(&word.as_str()));
    kept.collect::<Vec<_>>().join(" ")
}

/// The first `limit` distinct words of a text that are long enough to tell it from another.
pub fn words(text: &str, limit: usize) -> Vec<String> {
    let mut seen = BTreeSet::new();
    split(text).filter(|word| word.len() > 3 && seen.insert(word.clone())).take(limit).collect()
}

fn split(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase)
}
