//! Going back through the log a page at a time, so that a page costs the same however long it is.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use assize_ledger::{Query, Sealed};
use assize_record::Timestamp;
use assize_record::error::Result;
use serde::Serialize;

use super::Journal;

/// Items on one page.
pub const PAGE_ITEMS: usize = 30;
/// Entries that are read at a time.
pub const STRIDE: usize = 128;
/// How long a search goes on, before it says where it stopped.
const PATIENCE: Duration = Duration::from_millis(90);

/// Part of a list, newest first.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Page<T> {
    /// What was found. A search that ran out of time may have found nothing yet.
    pub items: Vec<T>,
    /// The `before` with which to go on. None at the end.
    pub next: Option<u64>,
}

/// Some of the entries, which can be read from any place back.
pub trait Strand {
    /// Some of them before the place `before`, newest first.
    fn back_from(&self, journal: Journal<'_>, before: Option<u64>) -> Result<Vec<Sealed>>;
}

/// A hash chain, from this place on.
pub struct OnChain<'a>(pub &'a str, pub u64);

impl Strand for Query {
    fn back_from(&self, journal: Journal<'_>, before: Option<u64>) -> Result<Vec<Sealed>> {
        Ok(journal.reader.find(&Self { before, limit: Some(STRIDE), ..self.clone() })?)
    }
}

impl Strand for OnChain<'_> {
    fn back_from(&self, journal: Journal<'_>, before: Option<u64>) -> Result<Vec<Sealed>> {
        Ok(journal.reader.on_chain(self.0, self.1..before.unwrap_or(u64::MAX), STRIDE)?)
    }
}

impl Journal<'_> {
    /// Goes back through the entries that any of `sources` finds, while `more` says so and there is
    /// time. Returns where to go on, unless none is left.
    pub fn scan(
        self,
        sources: &[impl Strand],
        mut before: Option<u64>,
        patience: Duration,
        mut more: impl FnMut(&Sealed) -> Result<bool>,
    ) -> Result<Option<u64>> {
        let began = Instant::now();
        loop {
            let mut found = Vec::new();
            for source in sources {
                found.extend(source.back_from(self, before)?);
            }
            found.sort_by_key(|sealed| Reverse(sealed.entry.seq));
            found.dedup_by_key(|sealed| sealed.entry.seq);
            for sealed in found.iter().take(STRIDE) {
                if !more(sealed)? {
                    return Ok(Some(sealed.entry.seq + 1));
                }
                before = Some(sealed.entry.seq);
            }
            if found.len() < STRIDE {
                return Ok(None);
            }
            if began.elapsed() > patience {
                return Ok(before);
            }
        }
    }

    /// One page of what `pick` makes of those entries.
    pub fn page<T>(
        self,
        sources: &[impl Strand],
        before: Option<u64>,
        mut pick: impl FnMut(&Sealed) -> Result<Option<T>>,
    ) -> Result<Page<T>> {
        let mut items = Vec::new();
        let next = self.scan(sources, before, PATIENCE, |sealed| {
            let picked = pick(sealed)?;
            let fits = picked.is_none() || items.len() < PAGE_ITEMS;
            items.extend(picked.filter(|_| fits));
            Ok(fits)
        })?;
        Ok(Page { items, next })
    }

    /// How many entries were sealed before `time`.
    pub fn size_at(self, time: Timestamp) -> Result<u64> {
        let (mut low, mut high) = (0, self.reader.size()?);
        while low < high {
            let middle = low.midpoint(high);
            match self.reader.at(middle)?.is_some_and(|sealed| sealed.entry.time < time) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        Ok(low)
    }
}
