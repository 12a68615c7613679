//! Memory. Each event of a memory is an entry, and its text an attachment that can be erased. The
//! index only says where to look: what is served, and to whom, is read from the ledger.

mod index;
mod keep;
mod oversight;
mod petition;
mod recall;
mod upkeep;

use assize_kernel::{Caller, Chain, Filed, Journal, Kernel, Life, Tag, Tx};
use assize_record::error::{Error, Result};
use assize_record::memory::{Event, Memory, Tier};
use assize_record::{Ground, Hash, Timestamp};
use assize_runner::workspace_at;
pub(crate) use index::scrub_index;
pub use index::{index_memories, reindex};
pub use keep::{Wording, remember, revise, vouch};
pub use oversight::{StoredMemory, kept_memory, memories, promote_memory};
pub use petition::{
    MemoryReview, Petitioned, ask_to_forget, ask_to_promote, promote, review_memory,
};
pub(crate) use petition::{seal_forgotten, with_duplicates};
pub use recall::{Recollection, Seeking, inspect, recollect};
pub use upkeep::{audit_memories, metabolize};

/// The attachment that has a memory's text.
const CONTENT: &str = "content";
/// The attachment that says where that came from.
const PROVENANCE: &str = "provenance";

/// The entry that would follow this one, if `event` changed nothing else.
fn next_event(entry: &Filed<Memory>, event: Event, by: &str) -> Memory {
    let (memory, revision) = (Some(entry.memory_id()), Some(entry.revision()));
    Memory { memory, revision, event, by: by.into(), ..entry.body.clone() }
}

fn check_served(entry: &Filed<Memory>, now: Timestamp) -> Result<()> {
    let fault = match (entry.life(now), entry.body.merged_into) {
        (Life::Fresh | Life::Stale, _) => return Ok(()),
        (Life::Merged, Some(other)) => format!("was merged into {}; use that", other.short()),
        (Life::Forgotten, _) => "has been forgotten".into(),
        _ => "has expired; remember it anew".into(),
    };
    Err(Error::Refused(format!("memory {} {fault}", entry.memory_id().short())))
}

/// A caller, and the workspace in which it stands.
struct Reader<'a> {
    caller: &'a Caller,
    workspace: String,
}

impl Reader<'_> {
    /// Whether it may open this memory by its id.
    fn may_open(&self, memory: &Memory) -> bool {
        let own = memory.owner == self.caller.agent;
        (own || !(memory.private || memory.tier.is_passing()))
            && (memory.tier == Tier::L6 || memory.workspace == self.workspace)
    }
}

fn reader_of<'a>(kernel: &Kernel, caller: &'a Caller) -> Result<Reader<'a>> {
    Ok(Reader { caller, workspace: workspace_at(kernel.machine(), &caller.cwd)? })
}

/// The memory that `id` names. One that is not the reader's to open is as unknown as any.
fn open_memory(journal: Journal<'_>, reader: &Reader<'_>, id: &str) -> Result<Filed<Memory>> {
    let found =
        journal.reader.by_id(id)?.map(|sealed| journal.memory(sealed.id)).transpose()?.flatten();
    let unknown = || Error::Input(format!("you have no memory {id} here; recall lists ids"));
    found.filter(|found| reader.may_open(&found.body)).ok_or_else(unknown)
}

/// Every entry of a memory, oldest first.
fn history_of(journal: Journal<'_>, memory: Hash) -> Result<Vec<Filed<Memory>>> {
    let later = journal.all(Tag::Memory(memory))?.into_iter().rev();
    Ok(journal.get(memory)?.into_iter().chain(later).collect())
}

/// An attachment of the revision that was current at `entry`, unless it has been erased.
fn memory_text(journal: Journal<'_>, entry: &Filed<Memory>, name: &str) -> Result<Option<String>> {
    let seq = match entry.body.revision {
        Some(revision) => journal.entry(&revision.to_string())?.entry.seq,
        None => entry.seq,
    };
    journal.attachment(seq, name)
}

/// Seals one event of a memory.
fn seal(
    tx: &mut Tx<'_, '_>,
    memory: Memory,
    tags: &[Tag<'_>],
    attachments: &[(&str, &str)],
) -> Result<Filed<Memory>> {
    let mut tags = tags.to_vec();
    tags.extend(memory.memory.map(Tag::Memory));
    if memory.revision.is_none() {
        let acts = memory.relies_on.iter().filter_map(|ground| Some(Ground::parse(ground)?.0));
        tags.extend(std::collections::BTreeSet::from_iter(acts).into_iter().map(Tag::RestsOn));
    }
    let by = memory.by.clone();
    let signed = matches!(memory.event, Event::Promoted | Event::Forgotten);
    tx.append(if signed { Chain::Kernel } else { Chain::Agent(&by) }, &tags, memory, attachments)
}
