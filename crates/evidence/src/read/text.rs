//! Plain text and source code.

use super::outline::{Bond, Outline, Place};

/// A line and its number, from 0.
type Line<'a> = (usize, &'a str);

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
