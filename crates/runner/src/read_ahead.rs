//! The end of a server's ledger, fetched in a few requests. An undo or a diff asks several questions
//! about each action, and would wait a round trip for each.

use std::collections::{HashMap, HashSet};

use assize_kernel::{ANSWER_ENTRIES, Tag};
use assize_ledger::{Error, Query, Sealed, Source};

/// To pass over this many entries costs about as much as the questions about one action.
const ENTRIES_FOR_ACTION: u64 = 64;
/// For fewer actions, the questions are as quick.
const FEW: usize = 4;

/// All that a client may read from one place on.
#[derive(Default)]
pub(crate) struct Tail {
    start: u64,
    /// Oldest first, as are the places under each tag.
    entries: Vec<Sealed>,
    by_id: HashMap<String, usize>,
    by_tag: HashMap<String, Vec<usize>>,
    /// The tags that name one of these entries, and so are on none before them.
    new_tags: HashSet<String>,
}

impl Tail {
    /// From the place `start` on. None if that does not pay for this many `actions`.
    pub fn fetch(server: &dyn Source, start: u64, actions: usize) -> Result<Option<Self>, Error> {
        let end = if actions < FEW { return Ok(None) } else { server.size()? };
        if end.saturating_sub(start) > ENTRIES_FOR_ACTION * actions as u64 {
            return Ok(None);
        }
        let mut tail = Self { start, ..Self::default() };
        // A server gives up on a long search among others' entries, so each request has a short range.
        for first in (start..end).step_by(ANSWER_ENTRIES) {
            let (after, before) = (first.checked_sub(1), Some(first + ANSWER_ENTRIES as u64));
            let query = Query { after, before, limit: Some(ANSWER_ENTRIES), ..Query::default() };
            server.find(&query)?.into_iter().rev().for_each(|sealed| tail.add(sealed));
        }
        Ok(Some(tail))
    }

    fn add(&mut self, sealed: Sealed) {
        let at = self.entries.len();
        self.by_id.insert(sealed.id.to_string(), at);
        for tag in HashSet::<&String>::from_iter(&sealed.entry.tags) {
            self.by_tag.entry(tag.clone()).or_default().push(at);
        }
        self.new_tags.extend([Tag::Action, Tag::Undoes].map(|tag| tag(sealed.id).to_string()));
        self.entries.push(sealed);
    }

    pub fn by_id(&self, id: &str) -> Option<Sealed> {
        self.entries.get(*self.by_id.get(id)?).cloned()
    }

    /// What `query` finds under `tag`, as the server spells that. None if earlier entries may count.
    pub fn find(&self, tag: &str, query: &Query) -> Option<Vec<Sealed>> {
        let fits = |Sealed { entry, .. }: &&Sealed| {
            query.kind.as_ref().is_none_or(|kind| *kind == entry.kind)
                && query.after.is_none_or(|after| entry.seq > after)
                && query.before.is_none_or(|before| entry.seq < before)
        };
        let places = self.by_tag.get(tag).map_or(&[][..], Vec::as_slice);
        let tagged = places.iter().rev().filter_map(|at| self.entries.get(*at));
        let found = Vec::from_iter(tagged.filter(fits).take(query.limit.unwrap_or(usize::MAX)));
        let is_all = Some(found.len()) == query.limit
            || query.after.is_some_and(|after| after.saturating_add(1) >= self.start)
            || self.new_tags.contains(tag);
        is_all.then(|| found.into_iter().cloned().collect())
    }
}
