//! Reading the record: the log, and all that belongs to one action.

mod scope;
mod summary;

use std::collections::BTreeMap;

use assize_ledger::{Query, Sealed, TEXTS};
use assize_record::act::{Act, Refusal};
use assize_record::body::*;
use assize_record::error::Result;
use assize_record::memory::Memory;
use assize_record::{Hash, Standing, Timestamp};
use serde::Serialize;
use serde_json::Value;

use self::summary::summary;
use crate::handle::Kernel;
use crate::journal::{Filed, Journal, Tag, is_withheld, tagged};

pub use scope::{Head, ScopedLedger};

/// Which entries the log lists.
#[derive(Clone, Copy, Debug)]
pub enum Filter<'a> {
    /// All.
    All,
    /// One session's.
    Session(&'a str),
    /// Actions and acts that did not get SEAL.
    Refused,
    /// Actions that failed.
    Failed,
    /// Acts that a person attested.
    Attested,
}

/// One entry, as the log lists it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Line {
    /// Its id.
    pub id: Hash,
    /// Its place in the log.
    pub seq: u64,
    /// When it was sealed.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Its kind.
    pub kind: String,
    /// Its chain.
    pub chain: String,
    /// The verdict, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<assize_record::Verdict>,
    /// What it says, in short.
    pub summary: String,
}

/// An entry, with the rest of its action if it belongs to one.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Story {
    /// The entry in short.
    #[serde(flatten)]
    pub line: Line,
    /// Its body.
    pub body: Value,
    /// The action's verdict.
    #[serde(skip)]
    pub judgment: Option<Filed<Judgment>>,
    /// The entry, if it is an act.
    #[serde(skip)]
    pub act: Option<Filed<Act>>,
    /// How it stands, if it is an act.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// It is an act that relies on a fallen claim.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undermined: bool,
    /// The action's receipts: one, or two where a host reported late.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub receipts: Vec<Filed<Receipt>>,
    /// Approvals, denials and notices that concern it.
    pub related: Vec<Line>,
    /// The attachments of the entry, the verdict and the receipts, by name.
    pub attachments: BTreeMap<String, String>,
}

impl Kernel {
    /// The newest entries, newest first.
    pub fn log(&self, filter: Filter<'_>, limit: usize) -> Result<Vec<Line>> {
        let tag = match filter {
            Filter::All => None,
            Filter::Session(id) => Some(Tag::Session(id)),
            Filter::Refused => Some(Tag::Refused),
            Filter::Failed => Some(Tag::Failed),
            Filter::Attested => Some(Tag::Attested),
        };
        let query = Query { limit: Some(limit), ..tagged(tag) };
        self.served_scope()?.find(query)?.iter().map(|it| self.journal().line(it)).collect()
    }

    /// The entry whose id starts with `id`.
    pub fn entry(&self, id: &str) -> Result<Sealed> {
        self.served_scope()?.entry(id)
    }

    /// An entry, and all that belongs to its action.
    pub fn show(&self, id: &str) -> Result<Story> {
        let journal = self.journal();
        let sealed = self.entry(id)?;
        let (mut judgment, mut parts) = (None, Vec::new());
        if let Some(action) = journal.action_of(&sealed)? {
            judgment = journal.get::<Judgment>(action)?;
            let hold = judgment.as_ref().and_then(|verdict| verdict.body.hold).unwrap_or(action);
            parts.push(journal.entry(&action.to_string())?);
            for tag in [Tag::Action(action), Tag::About(hold)] {
                parts.extend(journal.reader.find(&tagged(Some(tag)))?.into_iter().rev());
            }
            parts.retain(|part| part.entry.kind != Judgment::KIND || part.id == action);
        }
        if sealed.entry.kind == Refusal::KIND {
            parts.extend(
                journal.reader.find(&tagged(Some(Tag::About(sealed.id))))?.into_iter().rev(),
            );
        }
        // An act that waits for review is for the operator who opens it, and an agent can call this.
        let withheld = sealed.entry.kind == Refusal::KIND || self.is_anothers_memory(&sealed)?;
        let own = (!withheld).then_some(&sealed);
        let mut attachments = BTreeMap::new();
        for Sealed { entry, .. } in
            parts.iter().filter(|part| part.entry.kind != Act::KIND).chain(own)
        {
            for name in entry
                .attachments
                .iter()
                .map(|attachment| &attachment.name)
                .filter(|name| *name != TEXTS)
            {
                attachments
                    .extend(journal.attachment(entry.seq, name)?.map(|text| (name.clone(), text)));
            }
        }
        let receipts = parts.iter().filter_map(|part| journal.typed(part).transpose());
        let shown = [Judgment::KIND, Start::KIND, Receipt::KIND];
        let related = parts.iter().filter(|part| !shown.contains(&part.entry.kind.as_str()));
        let ground = journal.ground(&sealed.id.to_string())?;
        Ok(Story {
            standing: ground.as_ref().map(|ground| ground.standing),
            undermined: ground.is_some_and(|ground| ground.undermined),
            line: journal.line(&sealed)?,
            judgment,
            act: journal.typed(&sealed)?,
            receipts: receipts.collect::<Result<_>>()?,
            related: related.map(|it| journal.line(it)).collect::<Result<_>>()?,
            attachments,
            body: self.machine.reveal(&sealed)?.entry.body.clone(),
        })
    }

    /// Whether an entry is of a private memory, and this process lacks its owner's token.
    fn is_anothers_memory(&self, sealed: &Sealed) -> Result<bool> {
        match self.journal().typed::<Memory>(sealed)? {
            Some(Filed { body, .. }) if body.private => Ok(body.owner != self.agent()?),
            _ => Ok(false),
        }
    }
}

impl Line {
    /// The entry as it stands. [`Journal::line`] reads a withheld one too.
    pub fn of(sealed: &Sealed) -> Result<Self> {
        let Sealed { id, entry, .. } = sealed;
        let judged = [Judgment::KIND, Refusal::KIND].contains(&entry.kind.as_str());
        let verdict = entry.body.get("verdict").filter(|_| judged);
        Ok(Self {
            id: *id,
            seq: entry.seq,
            time: entry.time,
            kind: entry.kind.clone(),
            chain: entry.chain.clone(),
            verdict: verdict.cloned().map(serde_json::from_value).transpose()?,
            summary: match is_withheld(entry) {
                true => "withheld: its session opted out".into(),
                false => summary(sealed)?,
            },
        })
    }
}

impl Journal<'_> {
    /// An entry, as the log lists it.
    pub fn line(self, sealed: &Sealed) -> Result<Line> {
        Line::of(&*self.machine.reveal(sealed)?)
    }
}
