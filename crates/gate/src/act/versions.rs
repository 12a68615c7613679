//! Version numbers, which are ordered part by part: 14.10 comes after 14.9.

use super::passage::{Kind, Passage, Span};

/// After a hyphen, these make a version one that comes before its release.
const PREVIEWS: &[&str] = &["alpha", "beta", "dev", "pre", "rc"];

/// Its parts, without the zeros at the end.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(Vec<u64>);

impl Version {
    /// Whether `other` is this one, or a release within it: 22.04.3 is one of 22.04.
    pub fn covers(&self, other: &Self) -> bool {
        let padded = other.0.iter().chain(&[0]);
        self.0.iter().chain(&[0]).take(self.0.len().max(2)).eq(padded.take(self.0.len().max(2)))
    }

    /// The version that the whole of `passage` is.
    pub fn read(passage: &Passage) -> Option<Self> {
        let (span, version) = at(passage, usize::from(passage.text(0) == "v"))?;
        (span.end == passage.core().len()).then_some(version)
    }
}

/// The version whose first digits are at `start`, and its span.
pub(super) fn at(passage: &Passage, start: usize) -> Option<(Span, Version)> {
    if start > 1 && passage.digits(start - 2).and(passage.digits_after(".", start - 1)).is_some() {
        return None;
    }
    let (mut parts, mut end) = (vec![passage.digits(start)?.parse().ok()?], start + 1);
    while let Some(part) = passage.digits_after(".", end) {
        parts.push(part.parse().ok()?);
        end += 2;
    }
    while parts.last() == Some(&0) {
        parts.pop();
    }
    let lettered = passage.get(end).is_some_and(|next| next.joined && next.kind == Kind::Letters);
    let preview = passage.joined(end) == "-" && PREVIEWS.contains(&passage.joined(end + 1));
    (!lettered && !preview).then_some((start..end, Version(parts)))
}
