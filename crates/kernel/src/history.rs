//! Reading the record: the log, and all that belongs to one action.

use std::borrow::Cow;
use std::collections::BTreeMap;

use assize_ledger::{Query, Sealed};
use assize_record::act::{Act, Attestation, Framed, Refusal, Retrieved};
use assize_record::body::*;
use assize_record::custody::{OperatorRemoval, Rekey};
use assize_record::memory::{Erase, Memory, Petition, Promotion};
use assize_record::passkey::Passkey;
use assize_record::{Hash, Standing, Timestamp};
use serde::Serialize;
use serde_json::Value;

use crate::journal::{Journal, Tag, tagged};
use crate::session::withheld::reveal;
use crate::{Caller, Error, Filed, Kernel, Result};

/// Which entries the log lists.
#[derive(Clone, Copy, Debug)]
pub enum Filter<'a> {
    /// All.
    All,
    /// One session's.
    Session(&'a str),
    /// Actions and acts that did not get SEAL.
    Refused,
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

impl Journal<'_> {
    /// The action to which the entry `id` belongs.
    pub fn action_id(self, id: &str) -> Result<Hash> {
        let sealed = self.entry(id)?;
        let kind = &sealed.entry.kind;
        action_of(&sealed)?.ok_or_else(|| {
            Error::Input(format!(
                "{id} is an entry of kind {kind}, not an action; `assize log` lists those"
            ))
        })
    }
}

impl Kernel {
    /// The newest entries, newest first.
    pub fn log(&self, filter: Filter<'_>, limit: usize) -> Result<Vec<Line>> {
        let tag = match filter {
            Filter::All => None,
            Filter::Session(id) => Some(Tag::Session(id)),
            Filter::Refused => Some(Tag::Refused),
            Filter::Attested => Some(Tag::Attested),
        };
        let query = Query { limit: Some(limit), ..tagged(tag) };
        self.served_sight()?.find(query)?.iter().map(Line::of).collect()
    }

    /// The entry whose id starts with `id`.
    pub fn entry(&self, id: &str) -> Result<Sealed> {
        self.served_sight()?.entry(id)
    }

    /// An entry, and all that belongs to its action.
    pub fn show(&self, id: &str) -> Result<Story> {
        let journal = self.journal();
        let sealed = self.entry(id)?;
        let (mut judgment, mut parts) = (None, Vec::new());
        if let Some(action) = action_of(&sealed)? {
            judgment = journal.get::<Judgment>(action)?;
            let hold = judgment.as_ref().and_then(|verdict| verdict.body.hold).unwrap_or(action);
            parts.push(journal.entry(&action.to_string())?);
            for tag in [Tag::Action(action), Tag::About(hold)] {
                parts.extend(journal.0.find(&tagged(Some(tag)))?.into_iter().rev());
            }
            parts.retain(|part| part.entry.kind != Judgment::KIND || part.id == action);
        }
        if sealed.entry.kind == Refusal::KIND {
            parts.extend(journal.0.find(&tagged(Some(Tag::About(sealed.id))))?.into_iter().rev());
        }
        // An act that waits for review is for the operator who opens it, and an agent can call this.
        let withheld = sealed.entry.kind == Refusal::KIND || self.is_anothers_memory(&sealed)?;
        let own = (!withheld).then_some(&sealed);
        let mut attachments = BTreeMap::new();
        for Sealed { entry, .. } in
            parts.iter().filter(|part| part.entry.kind != Act::KIND).chain(own)
        {
            for name in entry.attachments.iter().map(|attachment| &attachment.name) {
                attachments
                    .extend(journal.attachment(entry.seq, name)?.map(|text| (name.clone(), text)));
            }
        }
        let receipts = parts.iter().filter_map(|part| Filed::if_kind(part).transpose());
        let shown = [Judgment::KIND, Start::KIND, Receipt::KIND];
        let related = parts.iter().filter(|part| !shown.contains(&part.entry.kind.as_str()));
        let ground = self.ground(&sealed.id.to_string())?;
        Ok(Story {
            standing: ground.as_ref().map(|ground| ground.standing),
            undermined: ground.is_some_and(|ground| ground.undermined),
            line: Line::of(&sealed)?,
            judgment,
            act: Filed::if_kind(&sealed)?,
            receipts: receipts.collect::<Result<_>>()?,
            related: related.map(Line::of).collect::<Result<_>>()?,
            attachments,
            body: reveal(Cow::Borrowed(&sealed))?.as_deref().unwrap_or(&sealed).entry.body.clone(),
        })
    }

    /// The newest receipts in the caller's workspace whose summary or changed paths hold `words`.
    pub fn recall(
        &self,
        caller: &Caller,
        words: &str,
        limit: usize,
    ) -> Result<Vec<Filed<Receipt>>> {
        /// How far back a search goes.
        const SEARCHED: usize = 2_000;
        let workspace = crate::root(&self.machine.site(&caller.cwd)?)?;
        let (kind, tag) = (Some(Receipt::KIND.into()), Some(Tag::Workspace(&workspace)));
        let found = self.sight()?.find(Query { kind, limit: Some(SEARCHED), ..tagged(tag) })?;
        let receipts = found.iter().filter_map(|sealed| Filed::if_kind(sealed).transpose());
        let receipts = receipts.collect::<Result<Vec<_>>>()?;
        let words = words.to_lowercase();
        let matches = |Filed { body, .. }: &Filed<Receipt>| {
            let paths = body.changes.iter().map(|change| change.path.as_str());
            let text =
                paths.chain([body.summary.as_str()]).collect::<Vec<_>>().join(" ").to_lowercase();
            words.split_whitespace().all(|word| text.contains(word))
        };
        Ok(receipts.into_iter().filter(matches).take(limit).collect())
    }
}

fn action_of(sealed: &Sealed) -> Result<Option<Hash>> {
    Ok(match sealed.entry.kind.as_str() {
        Judgment::KIND => Some(sealed.id),
        Start::KIND => Filed::<Start>::if_kind(sealed)?.map(|start| start.action()),
        Receipt::KIND => Filed::<Receipt>::if_kind(sealed)?.map(|receipt| receipt.body.action),
        _ => None,
    })
}

impl Line {
    pub(crate) fn of(sealed: &Sealed) -> Result<Self> {
        let Sealed { id, entry } = sealed;
        let judged = [Judgment::KIND, Refusal::KIND].contains(&entry.kind.as_str());
        let verdict = entry.body.get("verdict").filter(|_| judged);
        Ok(Self {
            id: *id,
            seq: entry.seq,
            time: entry.time,
            kind: entry.kind.clone(),
            chain: entry.chain.clone(),
            verdict: verdict.cloned().map(serde_json::from_value).transpose()?,
            summary: match reveal(Cow::Borrowed(sealed))? {
                Some(sealed) => summary(&sealed)?,
                None => "withheld: its session opted out".into(),
            },
        })
    }
}

fn summary(sealed: &Sealed) -> Result<String> {
    fn body<B: Body>(sealed: &Sealed) -> Result<B> {
        Ok(Filed::of(sealed.clone())?.body)
    }
    fn signed<T>(sealed: &Sealed, says: impl Fn(T) -> String) -> Result<String>
    where
        Signed<T>: Body,
    {
        let Signed { statement, .. } = body(sealed)?;
        Ok(format!("{} {}", statement.operator, says(statement.says)))
    }
    Ok(match sealed.entry.kind.as_str() {
        Judgment::KIND => body::<Judgment>(sealed)?.summary,
        Start::KIND => body::<Start>(sealed)?.summary,
        Cooling::KIND => body::<Cooling>(sealed)?.summary,
        Session::KIND => body::<Session>(sealed)?.purpose,
        Notice::KIND => body::<Notice>(sealed)?.text,
        Framed::KIND => format!("{} opens a turn", body::<Framed>(sealed)?.agent),
        Retrieved::KIND => format!("for turn {}", body::<Retrieved>(sealed)?.turn.short()),
        Act::KIND => {
            let Act { reasoning, attested, .. } = body(sealed)?;
            let attested = attested.map(|attested| format!("(attested by {}) ", attested.operator));
            attested.unwrap_or_default() + &reasoning.framing.logic.question
        }
        Refusal::KIND => {
            let Refusal { agent, lessons, .. } = body(sealed)?;
            let rules: Vec<String> = lessons.into_iter().map(|lesson| lesson.rule).collect();
            format!("an act of {agent}: {}", rules.join(", "))
        }
        Signed::<Attestation>::KIND => {
            signed(sealed, |Attestation { hold, .. }| format!("attests {}", hold.short()))?
        }
        Memory::KIND => Filed::<Memory>::of(sealed.clone())?.summary(),
        Petition::KIND => body::<Petition>(sealed)?.summary(),
        Signed::<Promotion>::KIND => signed(sealed, |Promotion { memory, tier, .. }| {
            format!("promotes {} to {tier}", memory.short())
        })?,
        Signed::<Erase>::KIND => {
            signed(sealed, |Erase { subject, .. }| format!("erases {}", subject.short()))?
        }
        Stop::KIND => body::<Stop>(sealed)?.note,
        Receipt::KIND => {
            let Receipt { summary, ending, changed, authority, .. } = body(sealed)?;
            let confirmed =
                if authority == Authority::HostConfirmed { ", host-confirmed" } else { "" };
            format!("{summary} ({ending}, {changed} changed{confirmed})")
        }
        Record::KIND if body::<Record>(sealed)?.closes => "closes the session".into(),
        Denial::KIND => {
            body(sealed).map(|Denial { hold, note }| format!("of {} {note}", hold.short()))?
        }
        Revocation::KIND => format!("of {}", body::<Revocation>(sealed)?.grant.short()),
        Signed::<Enrolment>::KIND => {
            signed(sealed, |Enrolment { name, .. }| format!("enrols {name}"))?
        }
        Signed::<OperatorRemoval>::KIND => signed(sealed, |OperatorRemoval { name, note }| {
            format!("removes {name} {note}").trim_end().into()
        })?,
        Signed::<Passkey>::KIND => signed(sealed, |Passkey { credential, .. }| {
            format!("enrols the passkey {}", credential.label)
        })?,
        Signed::<Commission>::KIND => {
            signed(sealed, |Commission { name, .. }| format!("commissions {name}"))?
        }
        Dismissal::KIND => format!("of {}", body::<Dismissal>(sealed)?.agent),
        Signed::<Approval>::KIND => {
            signed(sealed, |Approval { hold, .. }| format!("approves {}", hold.short()))?
        }
        Signed::<Grant>::KIND => {
            signed(sealed, |Grant { rule, target, .. }| format!("lifts {rule} on {target}"))?
        }
        Signed::<Rekey>::KIND => signed(sealed, |Rekey { revoked, note, .. }| {
            format!("{} the ledger's key {note}", if revoked { "revokes" } else { "rotates" })
        })?,
        Signed::<Resume>::KIND => signed(sealed, |Resume { .. }| "resumes work".into())?,
        Signed::<Adoption>::KIND => {
            signed(sealed, |Adoption { .. }| "sets the constitution".into())?
        }
        _ => sealed.entry.body.get("summary").and_then(Value::as_str).unwrap_or_default().into(),
    })
}
