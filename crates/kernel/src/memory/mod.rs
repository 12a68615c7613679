//! Memory. Each event of a memory is an entry, and its text an attachment that can be erased. The
//! index only says where to look: what is served, and to whom, is read from the ledger.

mod index;
mod keep;
mod oversight;
mod petition;
mod recall;
mod sanction;
mod upkeep;

use assize_ledger::{Sealed, Tx};
use assize_record::memory::{Event, Memory, Tier};
use assize_record::{Ground, Hash, Timestamp};
use serde::Serialize;

use crate::journal::{Chain, Journal, Tag, append};
use crate::{Caller, Error, Filed, Result};
pub use keep::Wording;
pub use oversight::Kept;
pub use petition::{MemoryReview, Petitioned};
pub use recall::{Happening, Inspection, Recalled, Recollection, Seeking};
pub(crate) use sanction::Sanctions;
pub use upkeep::{MemoryAudit, Metabolized};

/// The attachment that has a memory's text.
const CONTENT: &str = "content";
/// The attachment that says where that came from.
const PROVENANCE: &str = "provenance";

/// Where a memory stands in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    /// Within its lifetime.
    Fresh,
    /// Past its lifetime, and still served.
    Stale,
    /// Past its lifetime, and no longer served.
    Expired,
    /// Another memory that says the same is served in its place.
    Merged,
    /// Its text is erased.
    Forgotten,
}

impl Life {
    fn is_served(self) -> bool {
        matches!(self, Self::Fresh | Self::Stale)
    }
}

impl Filed<Memory> {
    /// The id of the memory to which this entry belongs.
    pub fn memory_id(&self) -> Hash {
        self.body.memory.unwrap_or(self.id)
    }

    /// The event in short. Any agent can read the log, so it leaves out what the memory says.
    pub(crate) fn summary(&self) -> String {
        let Memory { tier, event, by, .. } = &self.body;
        let event = format!("{event:?}").to_lowercase();
        format!("{} in {tier}, {event} by {by}", self.memory_id().short())
    }

    fn revision(&self) -> Hash {
        self.body.revision.unwrap_or(self.id)
    }

    fn life(&self) -> Life {
        let over = self.body.expires.is_some_and(|expires| expires <= Timestamp::now());
        match self.body.event {
            Event::Forgotten => Life::Forgotten,
            Event::Merged => Life::Merged,
            Event::Expired => Life::Expired,
            _ if over && self.body.tier.is_passing() => Life::Expired,
            _ if over => Life::Stale,
            _ => Life::Fresh,
        }
    }

    /// The entry that would follow this one, if `event` changed nothing else.
    fn then(&self, event: Event, by: &str) -> Memory {
        let (memory, revision) = (Some(self.memory_id()), Some(self.revision()));
        Memory { memory, revision, event, by: by.into(), ..self.body.clone() }
    }

    fn check_served(&self) -> Result<()> {
        let fault = match (self.life(), self.body.merged_into) {
            (Life::Fresh | Life::Stale, _) => return Ok(()),
            (Life::Merged, Some(other)) => format!("was merged into {}; use that", other.short()),
            (Life::Forgotten, _) => "has been forgotten".into(),
            _ => "has expired; remember it anew".into(),
        };
        Err(Error::Refused(format!("memory {} {fault}", self.memory_id().short())))
    }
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

impl crate::Kernel {
    /// Whether an entry is of a private memory, and this process lacks its owner's token.
    pub(crate) fn is_anothers_memory(&self, sealed: &Sealed) -> Result<bool> {
        match Filed::<Memory>::if_kind(sealed)? {
            Some(Filed { body, .. }) if body.private => Ok(body.owner != self.agent()?),
            _ => Ok(false),
        }
    }

    fn reader<'a>(&self, caller: &'a Caller) -> Result<Reader<'a>> {
        Ok(Reader { caller, workspace: crate::root(&self.machine.site(&caller.cwd)?)? })
    }
}

impl Journal<'_> {
    /// The newest entry of the memory to which the entry `id` belongs.
    pub(crate) fn memory(self, id: Hash) -> Result<Option<Filed<Memory>>> {
        let Some(entry) = self.get::<Memory>(id)? else { return Ok(None) };
        Ok(Some(self.last(Tag::Memory(entry.memory_id()))?.unwrap_or(entry)))
    }

    /// The memory that `id` names. One that is not the reader's to open is as unknown as any.
    fn open_memory(self, reader: &Reader<'_>, id: &str) -> Result<Filed<Memory>> {
        let found = self.0.by_id(id)?.map(|sealed| self.memory(sealed.id)).transpose()?.flatten();
        let unknown = || Error::Input(format!("you have no memory {id} here; recall lists ids"));
        found.filter(|found| reader.may_open(&found.body)).ok_or_else(unknown)
    }

    /// Every entry of a memory, oldest first.
    fn history(self, memory: Hash) -> Result<Vec<Filed<Memory>>> {
        let later = self.all(Tag::Memory(memory))?.into_iter().rev();
        Ok(self.get(memory)?.into_iter().chain(later).collect())
    }

    /// An attachment of the revision that was current at `entry`, unless it has been erased.
    fn memory_text(self, entry: &Filed<Memory>, name: &str) -> Result<Option<String>> {
        let seq = match entry.body.revision {
            Some(revision) => self.entry(&revision.to_string())?.entry.seq,
            None => entry.seq,
        };
        self.attachment(seq, name)
    }
}

/// Seals one event of a memory.
fn seal(
    tx: &mut Tx<'_>,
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
    append(tx, if signed { Chain::Kernel } else { Chain::Agent(&by) }, &tags, memory, attachments)
}
