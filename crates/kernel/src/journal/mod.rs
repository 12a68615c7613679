//! Typed access to the ledger, and the tags by which entries are found.

mod scan;
mod withheld;

use std::fmt;

use assize_ledger::Error::{Ambiguous, Invalid};
use assize_ledger::{Draft, Query, Reader, Sealed};
use assize_record::body::{Approval, Body, Grant, Judgment, Signed};
use assize_record::error::{Error, Result};
use assize_record::upkeep::CopyLost;
use assize_record::{Hash, Timestamp, erasable_fields, unplaced};
use serde::{Deserialize, Serialize};

use crate::machine::Machine;
pub use scan::{OnChain, PAGE_ITEMS, Page, STRIDE};
pub use withheld::is_withheld;

/// How many entries are read at a time when going back through the log.
const PAGE: usize = 256;

/// The kinds that mean nothing without their texts. Once those are erased, a hold no longer waits,
/// a signature lifts nothing, and a loss is not listed.
const VOID_IF_ERASED: [&str; 4] =
    [Judgment::KIND, Signed::<Approval>::KIND, Signed::<Grant>::KIND, CopyLost::KIND];

/// An entry with a typed body.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Filed{B}")]
pub struct Filed<B> {
    /// The entry's id.
    pub id: Hash,
    /// Its place in the log.
    pub seq: u64,
    /// When it was sealed.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Its body.
    #[serde(flatten)]
    pub body: B,
}

impl<B> Filed<B> {
    /// `body`, in the place of an entry.
    pub fn at(Sealed { id, entry, .. }: &Sealed, body: B) -> Self {
        Self { id: *id, seq: entry.seq, time: entry.time, body }
    }
}

impl<B: Body> Filed<B> {
    /// The entry as it stands, whose kind is known. [`Journal::typed`] reads a withheld one too.
    pub fn of(sealed: &Sealed) -> Result<Self> {
        if is_withheld(&sealed.entry) {
            let fault =
                "is of a session that opted out, and only the home that sealed it can read it";
            return Err(Error::Refused(format!("{} {fault}", sealed.id.short())));
        }
        Ok(Self::at(sealed, B::deserialize(&sealed.entry.body)?))
    }

    /// The entry as it stands, if it is of this kind and not withheld.
    pub fn if_kind(sealed: &Sealed) -> Result<Option<Self>> {
        let known = sealed.entry.kind == B::KIND && !is_withheld(&sealed.entry);
        known.then(|| Self::of(sealed)).transpose()
    }
}

/// A key under which entries are found.
#[derive(Clone, Copy)]
pub enum Tag<'a> {
    /// Anything of this session.
    Session(&'a str),
    /// The framings, acts and refused acts of this agent.
    Agent(&'a str),
    /// The commission and dismissal of this agent.
    Identity(&'a str),
    /// The commission whose token has this hash.
    Token(Hash),
    /// A verdict or a memory that rests on this act.
    RestsOn(Hash),
    /// A verdict other than SEAL, on an action or an act.
    Refused,
    /// The receipt of an action that failed, or whose tests did.
    Failed,
    /// A receipt of this session's, for a run of tests.
    Tests(&'a str),
    /// An act that a person attested.
    Attested,
    /// Anything in this workspace.
    Workspace(&'a str),
    /// A start in this workspace that took a snapshot, or a receipt that changed something there.
    Changes(&'a str),
    /// A notice that holds changes in this workspace.
    Alarm(&'a str),
    /// The start, receipts and notices of this action.
    Action(Hash),
    /// An undo of this action.
    Undoes(Hash),
    /// Receipts and coolings of this proposal: one agent's action in one folder.
    Proposal(Hash),
    /// Any verdict that opens a hold.
    AnyHold,
    /// A verdict that opens a hold on this proposal.
    Hold(Hash),
    /// What follows on this hold, grant or turn, or is merged into this memory.
    About(Hash),
    /// The entries of this memory, after its first.
    Memory(Hash),
    /// What ends this hold or turn.
    Settles(Hash),
    /// The verdict and start of this call of a host's tool.
    Call(Hash),
    /// What used this nonce or idempotency key.
    Once(Hash),
    /// The verdict with this `judge_state_hash`.
    State(Hash),
    /// The constitution with this hash.
    Constitution(Hash),
    /// The link of an action that was filed under this entry.
    FiledUnder(Hash),
    /// A key that only one module uses: its name there, and what it is about.
    Keyed(&'static str, Hash),
}

impl fmt::Display for Tag<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (machine, path) = match *self {
            Self::Workspace(place) | Self::Changes(place) | Self::Alarm(place) => unplaced(place),
            _ => (None, ""),
        };
        let (name, hash) = match *self {
            Self::AnyHold => return f.write_str("hold"),
            Self::Refused => return f.write_str("refused"),
            Self::Failed => return f.write_str("failed"),
            Self::Tests(session) => ("tests", Hash::of(session)),
            Self::Attested => return f.write_str("attested"),
            Self::Agent(name) => ("agent", Hash::of(name)),
            Self::Identity(name) => ("identity", Hash::of(name)),
            Self::Token(hash) => ("token", hash),
            Self::RestsOn(hash) => ("rests-on", hash),
            Self::Session(id) => ("session", Hash::of(id)),
            Self::Workspace(_) => ("workspace", Hash::of(path)),
            Self::Changes(_) => ("changes", Hash::of(path)),
            Self::Alarm(_) => ("alarm", Hash::of(path)),
            Self::Action(hash) => ("action", hash),
            Self::Undoes(hash) => ("undoes", hash),
            Self::Proposal(hash) => ("proposal", hash),
            Self::Hold(hash) => ("hold", hash),
            Self::About(hash) => ("about", hash),
            Self::Memory(hash) => ("memory", hash),
            Self::Settles(hash) => ("settles", hash),
            Self::Call(hash) => ("call", hash),
            Self::Once(hash) => ("once", hash),
            Self::State(hash) => ("state", hash),
            Self::Constitution(hash) => ("constitution", hash),
            Self::FiledUnder(hash) => ("filed-under", hash),
            Self::Keyed(name, hash) => (name, hash),
        };
        // Half of the digest is as unique, and halves the index.
        write!(f, "{name}:{}", hex::encode(hash.0.split_at(16).0))?;
        machine.map_or(Ok(()), |machine| write!(f, "@{machine}"))
    }
}

/// Adds a client's machine to a workspace's tag. A client names its workspaces by path alone, while
/// the server files them under path and machine.
pub fn tag_on(machine: &str, tag: String) -> String {
    let of_place = ["workspace:", "changes:", "alarm:"].iter().any(|name| tag.starts_with(name));
    if of_place && !tag.contains('@') { format!("{tag}@{machine}") } else { tag }
}

/// The hash chain that an entry extends.
#[derive(Clone, Copy)]
pub enum Chain<'a> {
    /// That of the agent with this name.
    Agent(&'a str),
    /// That of the verdicts other than SEAL.
    Refusals,
    /// That of what operators and the kernel itself say.
    Kernel,
}

/// Reads the ledger. Everything comes newest first.
#[derive(Clone, Copy)]
pub struct Journal<'a> {
    /// The entries as they were sealed.
    pub reader: Reader<'a>,
    /// The machine that has the clock, the indexes and what is withheld.
    pub machine: &'a Machine,
}

/// A transaction of the ledger. All that it appends is sealed, or none of it.
pub struct Tx<'a, 'b> {
    /// The ledger's own transaction.
    pub ledger: &'a mut assize_ledger::Tx<'b>,
    /// As in [`Journal`].
    pub machine: &'a Machine,
    /// The holds, losses and alarms that it has appended.
    pub(crate) urgent: &'a mut Vec<Hash>,
}

impl Journal<'_> {
    /// The time now.
    pub fn now(self) -> Timestamp {
        (self.machine.clock)()
    }

    /// The entry, if it is of this kind and this home knows its body.
    pub fn typed<B: Body>(self, sealed: &Sealed) -> Result<Option<Filed<B>>> {
        if sealed.entry.kind == B::KIND && !(sealed.erased && VOID_IF_ERASED.contains(&B::KIND)) {
            Filed::if_kind(&*self.machine.reveal(sealed)?)
        } else {
            Ok(None)
        }
    }

    /// The entry with this id, whose kind is known.
    pub fn known<B: Body>(self, id: Hash) -> Result<Filed<B>> {
        Filed::of(&*self.machine.reveal(&self.entry(&id.to_string())?)?)
    }

    /// The entry whose id starts with `id`.
    pub fn entry(self, id: &str) -> Result<Sealed> {
        self.reader.by_id(id)?.ok_or_else(|| unknown_entry(id))
    }

    /// The entry with this id, if it is of this kind.
    pub fn get<B: Body>(self, id: Hash) -> Result<Option<Filed<B>>> {
        self.reader.by_id(&id.to_string())?.map_or(Ok(None), |sealed| self.typed(&sealed))
    }

    /// The same for text from a caller. None unless it is the start of exactly one id.
    pub fn named<B: Body>(self, id: &str) -> Result<Option<Filed<B>>> {
        match self.reader.by_id(id) {
            Ok(Some(sealed)) => self.typed(&sealed),
            Ok(None) | Err(Invalid(_) | Ambiguous(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether any entry has this tag.
    pub fn has(self, tag: Tag<'_>) -> Result<bool> {
        Ok(self.reader.has(&tag.to_string())?)
    }

    /// The newest `limit` entries of a kind.
    pub fn newest<'t, B: Body>(
        self,
        tag: impl Into<Option<Tag<'t>>>,
        limit: usize,
    ) -> Result<Vec<Filed<B>>> {
        self.find(Query { limit: Some(limit), ..tagged(tag.into()) })
    }

    /// The newest entry of a kind.
    pub fn last<'t, B: Body>(self, tag: impl Into<Option<Tag<'t>>>) -> Result<Option<Filed<B>>> {
        Ok(self.newest(tag, 1)?.pop())
    }

    /// The newest entry of a kind, even if its body is withheld and lies in another node's home.
    /// Alarms, holds and denials are read this way, since they must bind every node.
    pub fn last_sealed<B: Body>(self, tag: Tag<'_>) -> Result<Option<Sealed>> {
        let query = Query { kind: Some(B::KIND.into()), limit: Some(1), ..tagged(Some(tag)) };
        Ok(self.reader.find(&query)?.pop())
    }

    /// Every entry of a kind. Use it only where there are few.
    pub fn all<'t, B: Body>(self, tag: impl Into<Option<Tag<'t>>>) -> Result<Vec<Filed<B>>> {
        self.find(tagged(tag.into()))
    }

    /// The entries of a kind that come after the place `seq`.
    pub fn after<B: Body>(self, tag: Tag<'_>, seq: u64) -> Result<Vec<Filed<B>>> {
        self.find(Query { after: Some(seq), ..tagged(Some(tag)) })
    }

    /// Entries from the newest back, for as long as `wanted` holds.
    pub fn back_while<B: Body>(
        self,
        tag: Tag<'_>,
        mut wanted: impl FnMut(&Filed<B>) -> Result<bool>,
    ) -> Result<Vec<Filed<B>>> {
        let mut found: Vec<Filed<B>> = Vec::new();
        loop {
            // Most walks end at once, so pages start small.
            let limit = (found.len() + 1).min(PAGE);
            let before = found.last().map(|entry| entry.seq);
            let page = self.find(Query { before, limit: Some(limit), ..tagged(Some(tag)) })?;
            let last = page.len() < limit;
            for entry in page {
                if !wanted(&entry)? {
                    return Ok(found);
                }
                found.push(entry);
            }
            if last {
                return Ok(found);
            }
        }
    }

    /// The newest entry for which `wanted` holds.
    pub fn first_back<B: Body + Clone>(
        self,
        tag: Tag<'_>,
        mut wanted: impl FnMut(&Filed<B>) -> Result<bool>,
    ) -> Result<Option<Filed<B>>> {
        let mut found = None;
        self.back_while(tag, |entry| {
            found = wanted(entry)?.then(|| entry.clone());
            Ok(found.is_none())
        })?;
        Ok(found)
    }

    /// The entries from this time on.
    pub fn since<B: Body>(self, tag: Tag<'_>, time: Timestamp) -> Result<Vec<Filed<B>>> {
        self.back_while(tag, |entry| Ok(entry.time >= time))
    }

    /// The entries of one kind. One whose body is withheld, and not in this home, is passed over.
    pub fn find<B: Body>(self, query: Query) -> Result<Vec<Filed<B>>> {
        let (limit, mut found) = (query.limit, Vec::new());
        let mut query = Query { kind: Some(B::KIND.into()), ..query };
        loop {
            let page = self.reader.find(&query)?;
            let full = query.limit == Some(page.len());
            query.before = page.last().map(|last| last.entry.seq);
            for sealed in page {
                found.extend(self.typed(&sealed)?);
            }
            query.limit = limit.map(|limit| limit - found.len());
            if !full || query.limit == Some(0) {
                return Ok(found);
            }
        }
    }

    /// How many entries the ledger has.
    pub fn size(self) -> Result<u64> {
        Ok(self.reader.size()?)
    }
}

pub(crate) fn unknown_entry(id: &str) -> Error {
    Error::Input(format!("no entry has the id `{id}`; `assize log` lists them"))
}

/// The query for one kind of entry.
pub fn of_kind<B: Body>() -> Query {
    Query { kind: Some(B::KIND.into()), ..Query::default() }
}

/// The query for one tag, or with none for all.
pub fn tagged(tag: Option<Tag<'_>>) -> Query {
    Query { tag: tag.map(|tag| tag.to_string()), ..Query::default() }
}

impl Tx<'_, '_> {
    /// Reads the ledger, with what this has appended.
    pub fn journal(&self) -> Journal<'_> {
        Journal { reader: self.ledger.reader(), machine: self.machine }
    }

    /// Seals `body`, with the attachments that are not empty.
    pub fn append<B: Body>(
        &mut self,
        chain: Chain<'_>,
        tags: &[Tag<'_>],
        body: B,
        attachments: &[(&str, &str)],
    ) -> Result<Filed<B>> {
        let chain = match chain {
            Chain::Agent(name) => format!("agent:{name}"),
            Chain::Refusals => "refusals".into(),
            Chain::Kernel => "kernel".into(),
        };
        let attachments = attachments.iter().filter(|(_, text)| !text.is_empty());
        let mut draft = Draft {
            time: self.journal().now(),
            kind: B::KIND.into(),
            chain,
            tags: tags.iter().map(Tag::to_string).collect(),
            body: serde_json::to_value(&body)?,
            attachments: attachments.map(|&(name, text)| (name.into(), text.into())).collect(),
        };
        self.journal().withhold(tags, &mut draft)?;
        draft.set_aside(erasable_fields(B::KIND));
        let sealed = self.ledger.append(draft)?;
        let is_urgent = B::KIND == CopyLost::KIND
            || tags.iter().any(|it| matches!(it, Tag::AnyHold | Tag::Alarm(_)));
        self.urgent.extend(is_urgent.then_some(sealed.id));
        Ok(Filed::at(&sealed, body))
    }
}

/// `seconds` after `time`, or before it if negative.
pub fn offset(time: Timestamp, seconds: impl Into<i64>) -> Result<Timestamp> {
    Ok(time.checked_add(jiff::SignedDuration::from_secs(seconds.into()))?)
}

/// Whether a notice holds changes in its workspace. Its tags say so even where its text is withheld.
pub(crate) fn is_alarm(notice: &Sealed) -> bool {
    notice.entry.tags.iter().any(|tag| tag.starts_with("alarm:"))
}
