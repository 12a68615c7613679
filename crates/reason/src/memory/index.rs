//! Upkeep: keeping the index abreast of the ledger, and checking and tidying a caller's memories.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use assize_evidence::memory::{Index, Item, Reached, Update, gist};
use assize_kernel::{Caller, Filed, Journal, Kernel, Life, OpenHold, SessionState, Tag};
use assize_ledger::{ERASED, Query, Verified};
use assize_record::Hash;
use assize_record::act::Act;
use assize_record::error::{Error, Result};
use assize_record::memory::{Event, Memory, Tier};
use serde::Serialize;

use super::recall::recollection_of;
use super::{CONTENT, Reader, history_of, memory_text, next_event, reader_of, seal};

const FOLDER: &str = "memory";
/// Entries that are taken in under one lock.
const STRETCH: u64 = 2_048;
/// The scope of canon and of acts.
const EVERYWHERE: &str = "";

/// Names those to whom a memory is served: one agent or any, in a session, a workspace or all.
fn shelf(owner: Option<&str>, scope: &str) -> String {
    serde_json::json!([owner, scope]).to_string()
}

pub(super) fn shelf_of(memory: &Memory) -> String {
    let scope = match memory.tier {
        Tier::L1 | Tier::L2 => &memory.session,
        Tier::L3 | Tier::L4 => &memory.workspace,
        Tier::L5 | Tier::L6 => EVERYWHERE,
    };
    shelf(memory.private.then_some(&memory.owner), scope)
}

impl Reader<'_> {
    /// The shelves from which it is served.
    pub(super) fn shelves(&self) -> Vec<String> {
        let both = |scope| [shelf(None, scope), shelf(Some(&self.caller.agent), scope)];
        [&self.caller.session, &self.workspace, EVERYWHERE].into_iter().flat_map(both).collect()
    }
}

/// What an act says, as a memory.
pub(super) fn act_text(Act { reasoning, .. }: &Act) -> String {
    let (logic, completion) = (&reasoning.framing.logic, &reasoning.completion);
    let (answer, why) = (&completion.outcome.answer, &completion.judgment.conjunction_prose);
    format!("{} {answer} {why}", logic.question)
}

/// Runs `work` on an index that holds the whole ledger. A damaged one is built anew.
pub(super) fn with_index<T>(kernel: &Kernel, work: impl Fn(&mut Index) -> Result<T>) -> Result<T> {
    let folder = kernel.machine().folder(FOLDER)?;
    let attempt = || {
        let mut index = Index::open(&folder)?;
        catch_up(kernel.journal(), &mut index)?;
        work(&mut index)
    };
    match attempt() {
        Err(Error::Index(_)) => {
            discard_index(kernel)?;
            attempt()
        }
        done => done,
    }
}

pub(crate) fn discard_index(kernel: &Kernel) -> Result<()> {
    Ok(Index::discard(&kernel.machine().folder(FOLDER)?)?)
}

/// Leaves no byte of an erased memory in the index. It costs less to scrub one than to encode
/// everything again, but one that cannot be scrubbed must go.
pub(crate) fn scrub_index(kernel: &Kernel) -> Result<()> {
    with_index(kernel, |index| Ok(index.scrub()?)).or_else(|_| discard_index(kernel))
}

fn catch_up(journal: Journal<'_>, index: &mut Index) -> Result<()> {
    let size = journal.size()?;
    while indexed(journal, index.reached()?)? < size {
        // Texts are read under the index's lock, so none can slip in after its erasure.
        let update = index.update()?;
        let from = indexed(journal, update.reached()?)?;
        if from == 0 {
            update.clear()?;
        }
        let to = size.min(from + STRETCH).max(from);
        let stretch = Query { after: from.checked_sub(1), before: Some(to), ..Query::default() };
        for entry in journal.find::<Memory>(stretch.clone())?.iter().rev() {
            index_entry(journal, &update, entry)?;
        }
        for Filed { id, seq, body, .. } in journal.find::<Act>(stretch)? {
            if body.reasoning.framing.logic.question == ERASED {
                continue;
            }
            let (text, shelf, tier) = (act_text(&body), shelf(None, EVERYWHERE), Tier::L5 as u8);
            update
                .put(seq, &Item { id, text, shelf, tier, until: None, thread: id.to_string() })?;
        }
        let last = journal.reader.at(to - 1)?.map(|last| last.id).unwrap_or_default();
        update.commit(Reached { size: to, last })?;
    }
    Ok(())
}

/// How many entries an index holds: none, if it was made from another history.
fn indexed(journal: Journal<'_>, reached: Option<Reached>) -> Result<u64> {
    let Some(Reached { size, last }) = reached else { return Ok(0) };
    let ours = journal.reader.at(size.saturating_sub(1))?.is_some_and(|entry| entry.id == last);
    Ok(if ours { size } else { 0 })
}

fn index_entry(journal: Journal<'_>, update: &Update<'_>, entry: &Filed<Memory>) -> Result<()> {
    let (id, memory) = (entry.memory_id(), &entry.body);
    let text = match entry.life(journal.now()) {
        Life::Fresh | Life::Stale => memory_text(journal, entry, CONTENT)?,
        Life::Expired | Life::Merged | Life::Forgotten => None,
    };
    let Some(text) = text else { return Ok(update.remove(id)?) };
    let (shelf, tier, thread) = (shelf_of(memory), memory.tier as u8, memory.session.clone());
    let until = memory.expires.filter(|_| memory.tier.is_passing());
    Ok(update.put(entry.seq, &Item { id, text, shelf, tier, until, thread })?)
}

/// Makes every index anew from the entries: the ledger's own, the graph's and the memories'. Texts
/// are encoded again at the next recall.
pub fn reindex(kernel: &mut Kernel) -> Result<Verified> {
    let verified = kernel.reindex()?;
    discard_index(kernel)?;
    with_index(kernel, |_| Ok(())).map(|()| verified)
}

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

/// Checks the caller's memories against their hashes, and the index against them. With `only`,
/// just those.
pub fn audit_memories(
    kernel: &Kernel,
    caller: &Caller,
    tier: Option<Tier>,
    only: Option<&[Hash]>,
) -> Result<MemoryAudit> {
    let (journal, reader) = (kernel.journal(), reader_of(kernel, caller)?);
    let mut memories = open_memories(journal, &reader, tier)?;
    memories.retain(|last| only.is_none_or(|only| only.contains(&last.memory_id())));
    let mut audit = MemoryAudit { checked: memories.len(), ..MemoryAudit::default() };
    let mut served = Vec::new();
    for last in &memories {
        let (id, history) = (last.memory_id(), history_of(journal, last.memory_id())?);
        match history.iter().try_for_each(|entry| memory_text(journal, entry, CONTENT).map(drop)) {
            Err(fault @ Error::Ledger(_)) => audit.faults.push(format!("{}: {fault}", id.short())),
            Err(other) => return Err(other),
            Ok(()) if last.life(kernel.now()).is_served() => {
                let now = recollection_of(kernel, last)?;
                *audit.tiers.entry(now.tier).or_default() += 1;
                audit.stale.extend((now.state == Life::Stale).then_some(id));
                audit.fallen.extend(now.has_fallen().then_some(id));
                served.push((id, Hash::of(now.content)));
            }
            Ok(()) => {}
        }
    }
    audit.ok = audit.faults.is_empty();
    audit.reindexed = audit.ok && !is_indexed(kernel, &served)?;
    if audit.reindexed {
        discard_index(kernel)?;
    }
    audit.stale.truncate(LISTED);
    audit.fallen.truncate(LISTED);
    audit.faults.truncate(LISTED);
    Ok(audit)
}

fn is_indexed(kernel: &Kernel, texts: &[(Hash, Hash)]) -> Result<bool> {
    with_index(kernel, |index| {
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
pub fn metabolize(kernel: &mut Kernel, caller: &Caller, tier: Option<Tier>) -> Result<Metabolized> {
    let mut done = Metabolized::default();
    for changes in plan_metabolism(kernel, caller, tier)?.chunks(PAGE) {
        kernel.write(|tx| {
            tx.journal().check_not_stopped()?;
            for (seen, change) in changes {
                if !are_newest(tx.journal(), seen)? {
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
    kernel: &Kernel,
    caller: &Caller,
    tier: Option<Tier>,
) -> Result<Vec<(Vec<Hash>, Memory)>> {
    let journal = kernel.journal();
    let holds = journal.live_holds(&kernel.base_constitution()?.limits)?;
    let asked = HashSet::<Hash>::from_iter(holds.iter().filter_map(|hold| match hold {
        OpenHold::Memory(petition) => Some(petition.body.memory),
        _ => None,
    }));
    let mut memories = open_memories(journal, &reader_of(kernel, caller)?, tier)?;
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
            && (last.life(kernel.now()) == Life::Expired
                || kernel.session_state(&memory.session)? != SessionState::Live)
        {
            changes.push((vec![last.id], next_event(last, Event::Expired, &caller.agent)));
            continue;
        }
        let text = memory_text(journal, last, CONTENT)?.unwrap_or_default();
        let same = (gist(&text), shelf_of(memory), memory.tier, &memory.relies_on);
        let first = *kept.entry(same).or_insert(last);
        if first.id != last.id {
            let merged = next_event(last, Event::Merged, &caller.agent);
            let merged = Memory { merged_into: Some(first.memory_id()), ..merged };
            changes.push((vec![last.id, first.id], merged));
        }
    }
    Ok(changes)
}

/// The newest entry of each memory that the reader may open, newest first.
fn open_memories(
    journal: Journal<'_>,
    reader: &Reader<'_>,
    tier: Option<Tier>,
) -> Result<Vec<Filed<Memory>>> {
    let (mut found, mut seen, mut before) = (Vec::new(), HashSet::new(), None);
    loop {
        let page =
            journal.find::<Memory>(Query { before, limit: Some(PAGE), ..Query::default() })?;
        let Some(oldest) = page.last() else { return Ok(found) };
        before = Some(oldest.seq);
        found.extend(page.into_iter().filter(|entry| {
            seen.insert(entry.memory_id())
                && reader.may_open(&entry.body)
                && tier.is_none_or(|tier| tier == entry.body.tier)
        }));
    }
}

fn are_newest(journal: Journal<'_>, entries: &[Hash]) -> Result<bool> {
    let newest = |id: Hash| Ok(journal.memory(id)?.is_some_and(|last| last.id == id));
    entries.iter().try_fold(true, |all, &id| if all { newest(id) } else { Ok(false) })
}
