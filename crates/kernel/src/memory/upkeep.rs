//! Going through all of a caller's memories: to check them, and to tidy them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use assize_evidence::memory::gist;
use assize_ledger::Query;
use assize_record::Hash;
use assize_record::memory::{Event, Memory, Tier};
use serde::Serialize;

use super::index::shelf_of;
use super::{CONTENT, Life, Reader, seal};
use crate::journal::{Journal, Tag};
use crate::{Caller, Error, Filed, Kernel, Result, SessionState};

/// Entries that are read, or written, at a time.
const PAGE: usize = 512;
/// Ids that an audit lists under one heading.
const LISTED: usize = 50;

/// What a scan of the caller's memories found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct MemoryAudit {
    /// Whether every text matches its sealed hash.
    pub ok: bool,
    /// How many memories were checked.
    pub checked: usize,
    /// How many of them are served, by tier.
    pub tiers: BTreeMap<Tier, usize>,
    /// The newest of those that are past their lifetime and still served.
    pub stale: Vec<Hash>,
    /// The newest of those whose ground has fallen.
    pub fallen: Vec<Hash>,
    /// What is damaged.
    pub faults: Vec<String>,
    /// Whether the index disagreed with the ledger, and was thrown away to be built anew.
    pub reindexed: bool,
}

/// What a tidying did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Metabolized {
    /// How many memories of L1 and L2 it ended.
    pub expired: usize,
    /// How many duplicates it merged.
    pub merged: usize,
}

impl Kernel {
    /// Checks the caller's memories against their hashes, and the index against them. With `only`,
    /// just those.
    pub fn audit_memories(
        &self,
        caller: &Caller,
        tier: Option<Tier>,
        only: Option<&[Hash]>,
    ) -> Result<MemoryAudit> {
        let (journal, reader) = (self.journal(), self.reader(caller)?);
        let mut memories = journal.memories(&reader, tier)?;
        memories.retain(|last| only.is_none_or(|only| only.contains(&last.memory_id())));
        let mut audit = MemoryAudit { checked: memories.len(), ..MemoryAudit::default() };
        let mut served = Vec::new();
        for last in &memories {
            let (id, history) = (last.memory_id(), journal.history(last.memory_id())?);
            match history.iter().try_for_each(|entry| journal.memory_text(entry, CONTENT).map(drop))
            {
                Err(fault @ Error::Ledger(_)) => {
                    audit.faults.push(format!("{}: {fault}", id.short()))
                }
                Err(other) => return Err(other),
                Ok(()) if last.life().is_served() => {
                    let now = self.recollection(last)?;
                    *audit.tiers.entry(now.tier).or_default() += 1;
                    audit.stale.extend((now.state == Life::Stale).then_some(id));
                    audit.fallen.extend(now.has_fallen().then_some(id));
                    served.push((id, Hash::of(now.content)));
                }
                Ok(()) => {}
            }
        }
        audit.ok = audit.faults.is_empty();
        audit.reindexed = audit.ok && !self.is_indexed(&served)?;
        if audit.reindexed {
            self.discard_index()?;
        }
        audit.stale.truncate(LISTED);
        audit.fallen.truncate(LISTED);
        audit.faults.truncate(LISTED);
        Ok(audit)
    }

    fn is_indexed(&self, texts: &[(Hash, Hash)]) -> Result<bool> {
        self.with_index(|index| {
            for &(id, text) in texts {
                if index.text(id)?.map(Hash::of) != Some(text) {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// Ends the caller's own memories whose time or session is over, and merges those that say the
    /// same to the same readers on the same grounds. No text is lost, and nothing is touched that
    /// an operator signed for or has been asked about.
    pub fn metabolize(&mut self, caller: &Caller, tier: Option<Tier>) -> Result<Metabolized> {
        let mut done = Metabolized::default();
        for changes in self.plan_metabolism(caller, tier)?.chunks(PAGE) {
            self.ledger.write(|tx| {
                Journal(tx.reader()).check_not_stopped()?;
                for (seen, change) in changes {
                    if !Journal(tx.reader()).are_newest(seen)? {
                        continue;
                    }
                    let mut tags = vec![Tag::Session(&caller.session)];
                    tags.extend(change.merged_into.map(Tag::About));
                    seal(tx, change.clone(), &tags, &[])?;
                    match change.event {
                        Event::Merged => done.merged += 1,
                        _ => done.expired += 1,
                    }
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(done)
    }

    /// Each change, with the entries that must still be their memories' newest for it to be right.
    fn plan_metabolism(
        &self,
        caller: &Caller,
        tier: Option<Tier>,
    ) -> Result<Vec<(Vec<Hash>, Memory)>> {
        let journal = self.journal();
        let petitions = journal.petitions(&self.base_constitution()?.limits)?;
        let asked: HashSet<Hash> = petitions.iter().map(|petition| petition.body.memory).collect();
        let mut memories = journal.memories(&self.reader(caller)?, tier)?;
        memories.retain(|last| {
            let ended = matches!(last.body.event, Event::Expired | Event::Merged);
            let own = last.body.owner == caller.agent && last.body.sanction.is_none();
            own && !ended && !asked.contains(&last.memory_id())
        });
        // Of duplicates, the one that stays is the best attested, and then the longest lived.
        memories.sort_by_key(|last| Reverse((last.body.attested_by.len(), last.body.expires)));
        let (mut changes, mut kept) = (Vec::new(), HashMap::new());
        for last in &memories {
            let memory = &last.body;
            if memory.tier.is_passing()
                && (last.life() == Life::Expired
                    || self.session_state(&memory.session)? != SessionState::Live)
            {
                changes.push((vec![last.id], last.then(Event::Expired, &caller.agent)));
                continue;
            }
            let text = journal.memory_text(last, CONTENT)?.unwrap_or_default();
            let same = (gist(&text), shelf_of(memory), memory.tier, &memory.relies_on);
            let first = *kept.entry(same).or_insert(last);
            if first.id != last.id {
                let merged = last.then(Event::Merged, &caller.agent);
                let merged = Memory { merged_into: Some(first.memory_id()), ..merged };
                changes.push((vec![last.id, first.id], merged));
            }
        }
        Ok(changes)
    }
}

impl Journal<'_> {
    /// The newest entry of each memory that the reader may open, newest first.
    fn memories(self, reader: &Reader<'_>, tier: Option<Tier>) -> Result<Vec<Filed<Memory>>> {
        let (mut found, mut seen, mut before) = (Vec::new(), HashSet::new(), None);
        loop {
            let page =
                self.find::<Memory>(Query { before, limit: Some(PAGE), ..Query::default() })?;
            let Some(oldest) = page.last() else { return Ok(found) };
            before = Some(oldest.seq);
            found.extend(page.into_iter().filter(|entry| {
                seen.insert(entry.memory_id())
                    && reader.may_open(&entry.body)
                    && tier.is_none_or(|tier| tier == entry.body.tier)
            }));
        }
    }

    fn are_newest(self, entries: &[Hash]) -> Result<bool> {
        let newest = |id: Hash| Ok(self.memory(id)?.is_some_and(|last| last.id == id));
        entries.iter().try_fold(true, |all, &id| if all { newest(id) } else { Ok(false) })
    }
}
