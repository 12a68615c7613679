//! How much of a file's contents another has.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// Whether `new` has at least half of `old`, by the sizes of their parts.
pub(super) fn has_most<T: Eq + Hash>(
    old: impl Iterator<Item = (T, usize)>,
    new: impl Iterator<Item = T>,
) -> bool {
    let mut counts = HashMap::<T, usize>::new();
    new.for_each(|part| *counts.entry(part).or_default() += 1);
    has_most_by_count(old, |part| counts.get(part).copied())
}

/// The same, given how often the new has each part.
pub(super) fn has_most_by_count<T: Eq + Hash>(
    old: impl Iterator<Item = (T, usize)>,
    count: impl Fn(&T) -> Option<usize>,
) -> bool {
    let (mut left, mut found, mut all) = (HashMap::new(), 0, 0);
    for (part, size) in old {
        all += size;
        if let Some(left @ 1..) = count(&part).map(|count| left.entry(part).or_insert(count)) {
            (*left, found) = (*left - 1, found + size);
        }
    }
    found * 2 >= all
}

/// By its words, so that to format a text anew takes nothing from it.
pub(super) fn has_most_words(old: &[u8], new: &[u8]) -> bool {
    fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
            .filter(|it| !it.is_empty())
    }
    has_most(words(old).map(|word| (word, word.len())), words(new))
}

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

/// Whether `now` has most of the lines that `old` had and `then` lacked.
pub(super) fn has_lines_back(old: &[u8], then: &[u8], now: &[u8]) -> bool {
    let then = HashSet::<&[u8]>::from_iter(lines(then));
    has_most(lines(old).filter(|it| !then.contains(it)).map(|it| (it, it.len())), lines(now))
}

/// Whether it is a counter, a time or a version, which is there to be replaced.
pub(super) fn is_a_number(text: &[u8]) -> bool {
    let is_word = |run: &[u8]| run.iter().all(|it| it.is_ascii_alphabetic() || !it.is_ascii());
    lines(text).nth(1).is_none() && text.len() <= 64 && !text.windows(3).any(is_word)
}

/// Whether a compiler made it: an ELF, Mach-O or WebAssembly file, or a library of those.
pub(super) fn is_compiled(start: &[u8]) -> bool {
    let marks: [&[u8]; 5] =
        [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm", b"!<arch>\n"];
    marks.iter().any(|mark| start.starts_with(mark))
}
