//! Keeping the index of memories abreast of the ledger.

use assize_evidence::memory::{Index, Item, Reached, Update};
use assize_kernel::{Filed, Journal, Kernel, Life};
use assize_ledger::{Query, Verified};
use assize_record::act::Act;
use assize_record::error::{Error, Result};
use assize_record::memory::{Memory, Tier};

use super::{CONTENT, Reader, memory_text};
use crate::encoder::LazyEncoder;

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

pub(super) fn discard_index(kernel: &Kernel) -> Result<()> {
    Ok(Index::discard(&kernel.machine().folder(FOLDER)?)?)
}

/// Indexes what is new, so that the next recall need not. It fetches no encoder.
pub fn index_memories(kernel: &Kernel, encoder: &LazyEncoder) -> Result<()> {
    with_index(kernel, |index| match encoder.at_hand() {
        Some(encoder) => Ok(index.encode(encoder)?),
        None => Ok(()),
    })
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
