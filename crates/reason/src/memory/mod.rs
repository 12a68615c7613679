//! Memory, and what an agent may do to it alone: remember, revise and attest.
//!
//! Each event of a memory is an entry, and its text an attachment that can be erased. The index only
//! says where to look: what is served, and to whom, is read from the ledger.

mod conflicts;
mod index;
mod oversight;
mod recall;

use std::collections::BTreeSet;

use assize_kernel::{Caller, Chain, Filed, Journal, Kernel, Life, Tag, Tx, offset};
use assize_record::body::{Declared, Session};
use assize_record::error::{Error, Result, within};
use assize_record::memory::{Event, Memory, Tier, TruthClass};
use assize_record::{Ground, Hash, Timestamp, limits};
use assize_runner::{mask_for_prose, workspace_at};

use self::recall::check_grounds;

pub use conflicts::{Conflicts, conflicts};
pub(crate) use index::discard_index;
pub(crate) use index::scrub_index;
pub use index::{audit_memories, metabolize, reindex};
pub use oversight::{
    MemoryReview, Petitioned, StoredMemory, ask_to_forget, ask_to_promote, memories, promote,
    promote_memory, review_memory,
};
pub(crate) use oversight::{kept_memory, seal_forgotten, with_duplicates};
pub use recall::{RecallQuery, Recollection, inspect, recollect};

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

const HOUR: u32 = 3600;
/// Acts and claims on which one memory may rest.
const GROUNDS: usize = 32;

/// The text of a memory, and what its author says of it.
#[derive(Clone, Debug, Default)]
pub struct Wording {
    /// The text.
    pub content: String,
    /// Where it came from. Each act or claim that it names is also a ground.
    pub provenance: String,
    /// How it is known. By default `claimed`, or as before.
    pub truth_class: Option<TruthClass>,
    /// The acts and claims on which it rests. By default none, or as before.
    pub relies_on: Option<Vec<String>>,
    /// The same request with the same key is done once.
    pub idempotency_key: Option<String>,
    /// Further arguments, for the record.
    pub declared: Declared,
}

/// A wording that has been checked and masked, and whose grounds have their whole ids.
struct Checked {
    wording: Wording,
    once: Option<Tag<'static>>,
}

/// Keeps a new memory in L1, L2 or L3. By default a commissioned agent's is private.
pub fn remember(
    kernel: &mut Kernel,
    caller: &Caller,
    tier: Tier,
    private: Option<bool>,
    wording: Wording,
) -> Result<Filed<Memory>> {
    if tier > Tier::L3 {
        return Err(oversight::not_directly(tier));
    }
    let commissioned = kernel.authenticated_agent()?.is_some();
    if private == Some(true) && !commissioned {
        return Err(Error::Refused(
            "F11 Auth: only an agent with a token of its own can keep a private memory; \
             leave out `private`, or use tier L2"
                .into(),
        ));
    }
    let workspace = reader_of(kernel, caller)?.workspace;
    let scope = if tier.is_passing() { &caller.session } else { &workspace };
    let wording = check_wording(kernel, caller, scope, wording)?;
    let memory = Memory {
        memory: None,
        event: Event::Remembered,
        by: caller.agent.clone(),
        revision: None,
        owner: caller.agent.clone(),
        session: caller.session.clone(),
        workspace,
        private: private.unwrap_or(commissioned),
        tier,
        truth_class: TruthClass::Claimed,
        expires: None,
        relies_on: Vec::new(),
        attested_by: Vec::new(),
        sanction: None,
        merged_into: None,
    };
    kernel.write(|tx| wording.seal(tx, caller, memory))
}

/// Gives a memory a new text. The earlier ones stay in its history, so it keeps its readers:
/// a `tier` or `private` other than its own is refused.
pub fn revise(
    kernel: &mut Kernel,
    caller: &Caller,
    id: &str,
    tier: Option<Tier>,
    private: Option<bool>,
    wording: Wording,
) -> Result<Filed<Memory>> {
    let reader = reader_of(kernel, caller)?;
    let memory = open_memory(kernel.journal(), &reader, id)?;
    if tier.is_some_and(|tier| tier != memory.body.tier)
        || private.is_some_and(|private| private != memory.body.private)
    {
        return Err(Error::Input(
            "revise changes neither `tier` nor `private`; leave them out, or remember the new \
             text as a memory of its own"
                .into(),
        ));
    }
    let wording = check_wording(kernel, caller, &memory.memory_id().to_string(), wording)?;
    kernel.write(|tx| {
        let last = open_memory(tx.journal(), &reader, id)?;
        check_served(&last, tx.journal().now())?;
        let Memory { tier, owner, .. } = &last.body;
        let fault = match tier.signed_class() {
            Some(_) => format!("an operator signed for the text of this {tier} memory"),
            None if *owner != caller.agent => format!("this memory is {owner}'s"),
            None => {
                let revised = next_event(&last, Event::Revised, &caller.agent);
                let revised = Memory { revision: None, attested_by: Vec::new(), ..revised };
                return wording.seal(tx, caller, revised);
            }
        };
        let next = "remember the correction, and ask to forget this one";
        Err(Error::Refused(format!("F13 Sovereign: {fault}; {next}")))
    })
}

/// Vouches for a memory's text. In L3 that makes it fresh again; its tier stays.
pub fn vouch(kernel: &mut Kernel, caller: &Caller, id: &str) -> Result<Filed<Memory>> {
    let reader = reader_of(kernel, caller)?;
    check_grounds(kernel, &open_memory(kernel.journal(), &reader, id)?.body.relies_on)?;
    kernel.write(|tx| {
        let journal = tx.journal();
        journal.check_not_stopped()?;
        let last = open_memory(journal, &reader, id)?;
        check_served(&last, tx.journal().now())?;
        let mut memory = next_event(&last, Event::Attested, &caller.agent);
        if !memory.attested_by.contains(&caller.agent) {
            memory.attested_by.push(caller.agent.clone());
        }
        if memory.tier == Tier::L3 {
            memory.expires = expiry(journal, &memory)?;
        }
        seal(tx, memory, &[Tag::Session(&caller.session)], &[])
    })
}

/// The whole ids of the grounds that a wording gives, which must stand. None if it is silent.
fn named_grounds(
    kernel: &Kernel,
    listed: Option<Vec<String>>,
    provenance: &str,
) -> Result<Option<Vec<String>>> {
    let journal = kernel.journal();
    let mut grounds = BTreeSet::from_iter(journal.cited_in_text(provenance)?);
    if listed.is_none() && grounds.is_empty() {
        return Ok(None);
    }
    let listed = listed.unwrap_or_default();
    for ground in listed.iter().take(GROUNDS) {
        let unknown = || Error::Input(format!("relies_on: {ground} is no act or claim"));
        grounds.insert(journal.whole_id(ground)?.ok_or_else(unknown)?);
    }
    if listed.len().max(grounds.len()) > GROUNDS {
        let fault = format!("relies_on and provenance may name at most {GROUNDS} grounds");
        return Err(Error::Input(fault));
    }
    let grounds = Vec::from_iter(grounds);
    check_grounds(kernel, &grounds).map(|()| Some(grounds))
}

/// An idempotency key holds within `scope`.
fn check_wording(
    kernel: &Kernel,
    caller: &Caller,
    scope: &str,
    wording: Wording,
) -> Result<Checked> {
    let Wording { content, provenance, truth_class, relies_on, idempotency_key, declared } =
        wording;
    within("content", &content, limits::MEMORY_BYTES)?;
    within("provenance", &provenance, limits::NOTE_BYTES)?;
    if content.trim().is_empty() {
        return Err(Error::Input("content is empty; give the text to keep".into()));
    }
    if matches!(truth_class, Some(TruthClass::Approved | TruthClass::Sealed)) {
        return Err(Error::Refused(
            "F13 Sovereign: only an operator makes a memory approved or sealed; use observed, \
             claimed or derived, then mode promote"
                .into(),
        ));
    }
    let relies_on = named_grounds(kernel, relies_on, &provenance)?;
    let request = |key| serde_json::json!(["memory", caller.agent, scope, key]).to_string();
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    let (content, provenance) = (mask.text(&content), mask.text(provenance.trim()));
    let (declared, once) = (
        mask.declared(declared)?,
        idempotency_key.clone().map(|key| Tag::Once(Hash::of(request(key)))),
    );
    let wording =
        Wording { content, provenance, truth_class, relies_on, idempotency_key, declared };
    Ok(Checked { wording, once })
}

impl Checked {
    fn seal(self, tx: &mut Tx<'_, '_>, by: &Caller, mut memory: Memory) -> Result<Filed<Memory>> {
        let Wording { content, provenance, truth_class, relies_on, declared, .. } = self.wording;
        let journal = tx.journal();
        journal.check_not_stopped()?;
        if let Some(done) = self.once.map(|key| journal.last(key)).transpose()?.flatten() {
            if memory_text(journal, &done, CONTENT)? == Some(content) {
                return Ok(done);
            }
            let fault = "that idempotency_key was used for another text; send a fresh one";
            return Err(Error::Input(fault.into()));
        }
        memory.truth_class = truth_class.unwrap_or(memory.truth_class);
        memory.relies_on = relies_on.unwrap_or(memory.relies_on);
        memory.expires = expiry(journal, &memory)?;
        let tags = Vec::from_iter([Tag::Session(&by.session)].into_iter().chain(self.once));
        let declared =
            if declared.is_empty() { String::new() } else { serde_json::to_string(&declared)? };
        let texts = [(CONTENT, &*content), (PROVENANCE, &provenance), ("declared", &declared)];
        seal(tx, memory, &tags, &texts)
    }
}

/// When a memory that is fresh now will end or go stale.
fn expiry(journal: Journal<'_>, memory: &Memory) -> Result<Option<Timestamp>> {
    let hours = if memory.tier == Tier::L1 { Some(1) } else { memory.truth_class.hours() };
    let own = hours.map(|hours| offset(journal.now(), hours * HOUR)).transpose()?;
    if !memory.tier.is_passing() {
        return Ok(own);
    }
    let session = journal.last::<Session>(Tag::Session(&memory.session))?;
    Ok(own.into_iter().chain(session.map(|session| session.body.expires)).min())
}
