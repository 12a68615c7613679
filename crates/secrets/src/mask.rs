//! Finds the known values and the shapes in a text.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};

use crate::guesses::guesses;
use crate::names::{is_generated, is_placeholder, name_before};
use crate::shapes::{Tokens, odd_runs, private_keys, slice, url_passwords};
use crate::values::Secret;

/// What stands in a secret's place.
pub const MASK: &str = "[masked]";

/// A longer value is known by this much of its start.
pub(crate) const LONGEST_VALUE: usize = 4096;
/// The search is for this much of each value, which keeps it quick to set up.
const PREFIX: usize = 8;
/// This much of a generated value is masked by itself, as where a message cuts it short.
const FRAGMENT: usize = 12;

/// One secret in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// Its bytes.
    pub range: Range<usize>,
    /// How it is known.
    pub sort: Sort,
}

/// How a secret is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// It is the value with this index in [`Mask::secrets`].
    Known(usize),
    /// It has the shape of a vendor's token or a private key, by the rule with this id.
    Token(&'static str),
    /// It is a part of a known value, or stands where secrets do.
    Likely,
    /// It has a token's shape, and is plainly made up. Only the record masks it.
    Example,
}

/// Masks some known values, and all that has a secret's shape.
#[derive(Debug, Default)]
pub struct Mask {
    secrets: Vec<Secret>,
    search: OnceLock<Search>,
}

#[derive(Debug)]
struct Search {
    prefixes: Option<AhoCorasick>,
    /// For each prefix, the secrets that begin so.
    owners: Vec<Vec<usize>>,
    fragments: HashSet<[u8; FRAGMENT]>,
}

/// `text` without anything that may be a secret by its shape. For text that is sealed.
pub fn mask(text: &str) -> String {
    Mask::default().record(text)
}

impl FromIterator<Secret> for Mask {
    fn from_iter<I: IntoIterator<Item = Secret>>(secrets: I) -> Self {
        let mut seen = HashSet::new();
        let is_new =
            |it: &Secret| (it.is_distinct || !it.name.is_empty()) && seen.insert(it.clone());
        let mut secrets = Vec::from_iter(secrets.into_iter().filter(is_new));
        for Secret { value, .. } in &mut secrets {
            value.truncate(value.floor_char_boundary(LONGEST_VALUE));
        }
        Self { secrets, search: OnceLock::new() }
    }
}

impl Search {
    fn of(secrets: &[Secret]) -> Self {
        let (mut owners, mut fragments) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for (index, Secret { name, value, is_distinct }) in secrets.iter().enumerate() {
            let value = value.as_bytes();
            owners.entry(value.get(..PREFIX).unwrap_or(value)).or_default().push(index);
            // Keys and certificates have much in common, and so have all JWTs.
            if *is_distinct && !name.is_empty() && value.len() <= 256 && !value.starts_with(b"eyJ")
            {
                let path = memchr::memmem::find(value, b"://").map_or(Some(value), |at| {
                    slice(value, at + 3..value.len()).splitn(2, |it| *it == b'/').nth(1)
                });
                let runs = path.into_iter().flat_map(|it| odd_runs(it).map(|run| slice(it, run)));
                let runs = runs.filter(|run| is_generated(run) && !is_placeholder(run));
                fragments.extend(runs.flat_map(|run| run.array_windows().copied()));
            }
        }
        // A search for the longest is the quick kind, so a prefix also answers for its own starts.
        let with_starts = |prefix: &[u8]| {
            let starts = (0..=prefix.len()).filter_map(|end| owners.get(prefix.get(..end)?));
            Vec::from_iter(starts.flatten().copied())
        };
        let (prefixes, owners): (Vec<&[u8]>, _) =
            owners.keys().map(|it| (*it, with_starts(it))).unzip();
        let build =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&prefixes).ok();
        let prefixes = (!prefixes.is_empty()).then(build).flatten();
        Self { prefixes, owners, fragments }
    }
}

impl Secret {
    /// Whether its value is this secret where it follows `before`.
    pub(crate) fn may_follow(&self, before: &[u8]) -> bool {
        match self.is_distinct {
            true => {
                self.value.len() >= PREFIX || !before.last().is_some_and(u8::is_ascii_alphanumeric)
            }
            false => {
                let word = before.rsplit(u8::is_ascii_whitespace).next().unwrap_or_default();
                let word = slice(word, word.len().saturating_sub(128)..word.len());
                let in_url = word.ends_with(b":") && memchr::memmem::find(word, b"://").is_some();
                in_url || name_before(before).is_some_and(|(name, _)| name.ends_with(&self.name))
            }
        }
    }
}

impl Mask {
    /// The values that it knows.
    pub fn secrets(&self) -> &[Secret] {
        &self.secrets
    }

    fn search(&self) -> &Search {
        self.search.get_or_init(|| Search::of(&self.secrets))
    }

    /// The known values in `text`.
    pub fn find_known(&self, text: &[u8]) -> Vec<Found> {
        let Search { prefixes, owners, .. } = self.search();
        let mut found = Vec::new();
        let from = |at: usize| {
            prefixes.as_ref().filter(|_| at < text.len())?.find(Input::new(text).range(at..))
        };
        for hit in std::iter::successors(from(0), |hit| from(hit.start() + 1)) {
            let (before, rest) = text.split_at(hit.start());
            for &index in owners.get(hit.pattern().as_usize()).into_iter().flatten() {
                let Some(secret) = self.secrets.get(index) else { continue };
                let Some(after) = rest.strip_prefix(secret.value.as_bytes()) else { continue };
                let is_long = secret.is_distinct && secret.value.len() >= PREFIX;
                let ends = is_long || !after.first().is_some_and(u8::is_ascii_alphanumeric);
                if ends && secret.may_follow(before) {
                    let range = hit.start()..text.len() - after.len();
                    found.push(Found { range, sort: Sort::Known(index) });
                }
            }
        }
        found
    }

    /// The secrets in `text`, in no order. They may overlap.
    pub fn find(&self, text: &[u8]) -> Vec<Found> {
        self.find_so_far(text).0
    }

    /// The same, and the start of a private key that may go on after `text`.
    pub(crate) fn find_so_far(&self, text: &[u8]) -> (Vec<Found>, Option<usize>) {
        let (mut found, open) = self.with_examples(text);
        found.retain(|it| it.sort != Sort::Example);
        (found, open)
    }

    fn with_examples(&self, text: &[u8]) -> (Vec<Found>, Option<usize>) {
        let (mut found, mut tokens) = (self.find_known(text), Tokens::default());
        let fragments = &self.search().fragments;
        for run in odd_runs(text) {
            tokens.around(text, &run, &mut found);
            let bytes = slice(text, run.clone());
            let mut ends = [bytes.first_chunk(), bytes.last_chunk()].into_iter().flatten();
            if !fragments.is_empty() && ends.any(|end| fragments.contains(end)) {
                found.push(Found { range: run, sort: Sort::Likely });
            }
        }
        let is_real = |password: &[u8]| is_generated(password) && !is_placeholder(password);
        let passwords = url_passwords(text).filter(|range| is_real(slice(text, range.clone())));
        found.extend(passwords.map(|range| Found { range, sort: Sort::Likely }));
        let open = private_keys(text, &mut found);
        (found, open)
    }

    /// `text` for an agent or a person to read: with its secrets masked, and nothing on a guess.
    pub fn output(&self, text: &str) -> String {
        hidden(text, ranges(self.find(text.as_bytes())))
    }

    /// `text` for the ledger: without anything that may be a secret.
    pub fn record(&self, text: &str) -> String {
        hidden(text, ranges(self.with_examples(text.as_bytes()).0).chain(guesses(text)))
    }

    /// `text` with the known values masked, and nothing for its shape.
    pub fn known(&self, text: &str) -> String {
        hidden(text, ranges(self.find_known(text.as_bytes())))
    }
}

pub(crate) fn ranges(found: Vec<Found>) -> impl Iterator<Item = Range<usize>> {
    found.into_iter().map(|it| it.range)
}

/// `ranges` in order, with those joined that overlap or touch.
pub(crate) fn joined(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut ranges = Vec::from_iter(ranges.filter(|it| !it.is_empty()));
    ranges.sort_by_key(|it| it.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    ranges
}

fn hidden(text: &str, ranges: impl Iterator<Item = Range<usize>>) -> String {
    let (mut shown, mut at) = (String::with_capacity(text.len()), 0);
    for Range { start, end } in joined(ranges) {
        shown.extend([text.get(at..text.floor_char_boundary(start)).unwrap_or_default(), MASK]);
        at = text.ceil_char_boundary(end);
    }
    shown + text.get(at..).unwrap_or_default()
}
