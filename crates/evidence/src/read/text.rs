//! Plain text and source code.

use super::outline::{Bond, Outline, Place};

/// A line and its number, from 0.
type Line<'a> = (usize, &'a str);

/// Reads a whole text under its headings: underlined lines, and a changelog's versions.
pub(super) fn document(outline: &mut Outline<'_>, text: &str) {
    let lines = Vec::from_iter(text.lines());
    let (mut marks, mut start, mut at) = (Vec::new(), 0, 0);
    let section = |outline: &mut Outline<'_>, start: usize, end: usize| {
        prose(
            outline,
            &lines.get(start..end).unwrap_or_default().join("\n"),
            Place::line(start + 1),
        );
    };
    while let Some([line, rest @ ..]) = lines.get(at..) {
        let underline = rest.first().and_then(|next| underline(line, next));
        let Some(mark) = underline.or(opens_release(line, rest).then_some('v')) else {
            at += 1;
            continue;
        };
        // As in reStructuredText, a heading's level is the order in which its mark first came.
        let level = marks.iter().position(|it| *it == mark).unwrap_or(marks.len());
        marks.extend((level == marks.len()).then_some(mark));
        section(outline, start, at);
        outline.heading(level, line, &Place::line(at + 1));
        at += 1 + usize::from(underline.is_some());
        start = at;
    }
    section(outline, start, lines.len());
}

/// The mark with which `next` underlines `line`.
fn underline(line: &str, next: &str) -> Option<char> {
    let (next, width) = (next.trim_end(), line.trim().chars().count());
    let mark = next.chars().next().filter(|mark| "=-~^*+#".contains(*mark))?;
    let fits = next.len() >= 3 && next.len().abs_diff(width) <= width.max(8);
    (fits
        && next.chars().all(|c| c == mark)
        && line.contains(char::is_alphanumeric)
        && !is_item(line)
        && !ends_sentence(line))
    .then_some(mark)
}

/// Whether `line` names a version, and a list of its changes follows.
fn opens_release(line: &str, rest: &[&str]) -> bool {
    let is_version = |word: &str| {
        let word = word.trim_start_matches(['v', '[', '(']).trim_end_matches([']', ')', ':', ',']);
        word.split_once('.').is_some_and(|(major, rest)| {
            major.parse::<u32>().is_ok() && rest.starts_with(|c: char| c.is_ascii_digit())
        })
    };
    let words = Vec::from_iter(line.split_whitespace().take(8));
    words.len() < 8
        && !line.starts_with(char::is_whitespace)
        && !is_item(line)
        && words.iter().take(3).any(|word| is_version(word))
        && rest.iter().find(|next| !next.trim().is_empty()).is_some_and(|next| is_item(next))
}

/// Reads paragraphs, lists, and lines that each state something of their own.
pub(super) fn prose(outline: &mut Outline<'_>, text: &str, top: Place) {
    for paragraph in paragraphs(text) {
        let mut bond = Bond::Prose;
        for item in paragraph.chunk_by(|_, (_, next)| !is_item(next)) {
            let sentences = item.iter().any(|(_, line)| ends_sentence(line) || line.contains(". "));
            let wrapped = sentences && is_wrapped(item);
            let continues = |(_, line): &Line<'_>, (_, next): &Line<'_>| {
                wrapped || (sentences && runs_on(line, next))
            };
            for unit in item.chunk_by(continues) {
                if unit.first().is_some_and(|(_, line)| is_item(line)) {
                    bond = Bond::Item;
                }
                add(outline, unit, " ", str::trim, bond, &top);
                bond = Bond::Item;
            }
        }
    }
}

/// Reads code. Blocks between blank lines stay whole where they fit, and share passages.
pub(super) fn code(outline: &mut Outline<'_>, text: &str, top: Place) {
    for block in paragraphs(text) {
        add(outline, &block, "\n", str::trim_end, Bond::Tight, &top);
    }
}

fn paragraphs(text: &str) -> impl Iterator<Item = Vec<Line<'_>>> {
    let blank = |(_, line): &Line<'_>| line.trim().is_empty();
    let mut lines = text.lines().enumerate();
    std::iter::from_fn(move || {
        let paragraph: Vec<_> =
            lines.by_ref().skip_while(blank).take_while(|l| !blank(l)).collect();
        (!paragraph.is_empty()).then_some(paragraph)
    })
}

fn add(
    outline: &mut Outline<'_>,
    lines: &[Line<'_>],
    joint: &str,
    trim: fn(&str) -> &str,
    bond: Bond,
    top: &Place,
) {
    let mut text = String::new();
    let mut ends = Vec::new();
    for (_, line) in lines {
        text.extend([trim(line), joint]);
        ends.push(text.len());
    }
    let first = lines.first().map_or(0, |(number, _)| *number);
    let line = |byte| first + ends.partition_point(|end| *end <= byte);
    outline.text(&text, bond, |from, to| top.within(line(from), line(to)));
}

/// Nobody wraps text at fewer characters than this.
const NARROWEST: usize = 30;

/// Whether most lines end only because the next word would not have fitted.
fn is_wrapped(lines: &[Line<'_>]) -> bool {
    let width = |line: &str| line.trim().chars().count();
    let widest = lines.iter().map(|(_, line)| width(line)).max().unwrap_or(0).max(NARROWEST);
    let full = lines.iter().zip(lines.iter().skip(1)).filter(|((_, line), (_, next))| {
        let word = next.split_whitespace().next().map_or(0, width);
        !ends_sentence(line) && (width(line) + word) * 4 >= widest * 3
    });
    full.count() * 2 >= lines.len() - 1
}

/// Whether `next` plainly goes on with the sentence of `line`.
pub(super) fn runs_on(line: &str, next: &str) -> bool {
    line.len() >= NARROWEST
        && !ends_sentence(line)
        && next.trim_start().starts_with(char::is_lowercase)
}

fn ends_sentence(line: &str) -> bool {
    let bare = line.trim_end().trim_end_matches(['"', '\'', '”', '’', ')', '*']);
    bare.ends_with(['.', '!', '?', ':', '。', '！', '？'])
}

fn is_item(line: &str) -> bool {
    line.trim_start().split_once(' ').is_some_and(|(mark, _)| {
        let number = mark.strip_suffix(['.', ')']).and_then(|digits| digits.parse::<u8>().ok());
        number.is_some() || matches!(mark, "-" | "*" | "+" | "•")
    })
}

/// `masked` with a blank line for each line of `original` that masking took out, so that line
/// numbers still point into the file.
pub(super) fn keep_lines(original: &str, masked: &str) -> String {
    let mut missing = original.lines().count().saturating_sub(masked.lines().count());
    let mut ahead = original.lines();
    let mut kept = String::with_capacity(masked.len());
    for line in masked.lines() {
        let gap = ahead.clone().take(missing + 1).position(|old| old == line).unwrap_or(0);
        ahead.nth(gap);
        missing -= gap;
        kept.extend([&"\n".repeat(gap), line, "\n"]);
    }
    kept
}
