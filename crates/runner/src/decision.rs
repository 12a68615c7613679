//! What a caller proposes, and the verdict as it reads it.

use std::collections::BTreeSet;
use std::fmt;

use assize_gate::Weighing;
use assize_kernel::{Caller, Filed, proposal_key, state_hash};
use assize_record::body::{Declared, Judgment};
use assize_record::error::{Error, Result};
use assize_record::{Action, Case, Ground, Hash, Reason, Timestamp, Verdict, act, text};
use serde::Serialize;

/// An action, and what its proposer says of it.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// The action.
    pub action: Action,
    /// The acts and claims that it rests on. Those in a declared `evidence` count too.
    pub because: Vec<String>,
    /// Asks for a person's decision, whatever the facts.
    pub escalate: bool,
    /// A string that works once.
    pub nonce: Option<String>,
    /// Further arguments, for the record.
    pub declared: Declared,
}

impl From<Action> for Proposal {
    fn from(action: Action) -> Self {
        Self {
            action,
            because: Vec::new(),
            escalate: false,
            nonce: None,
            declared: Declared::new(),
        }
    }
}

/// A sealed verdict.
#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    /// The verdict's entry, which is also the action's id.
    pub id: Hash,
    /// The verdict.
    pub verdict: Verdict,
    /// Why.
    pub reasons: Vec<Reason>,
    /// The hold that waits for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_id: Option<Hash>,
    /// The hash of the exact action.
    #[serde(skip)]
    pub action_hash: Hash,
    /// The hash of the case and the constitution.
    #[serde(skip)]
    pub state_hash: Hash,
    /// Until when it can be spent.
    #[serde(skip)]
    pub expires: Option<Timestamp>,
    /// How grave its action is, if that is exact.
    #[serde(skip)]
    pub weighing: Option<Weighing>,
    /// The session, and the acts that it rests on.
    #[serde(skip)]
    pub thread: Thread,
    /// The key under which its action's coolings are filed.
    #[serde(skip)]
    pub proposal: Hash,
}

impl Decision {
    pub(crate) fn of(Filed { id, body, .. }: &Filed<Judgment>) -> Result<Self> {
        let queued = body.verdict == Verdict::Hold && body.expires.is_some();
        Ok(Self {
            id: *id,
            verdict: body.verdict,
            reasons: body.reasons.clone(),
            hold_id: queued.then(|| body.hold.unwrap_or(*id)),
            action_hash: body.case.action,
            state_hash: state_hash(&body.case, body.constitution)?,
            expires: body.expires,
            weighing: Weighing::of(&body.case, &body.declared),
            thread: Thread::of(&body.case),
            proposal: proposal_key(&body.case),
        })
    }

    /// How a hold goes on, for an agent to read.
    pub fn way_on(&self) -> Option<String> {
        Some(format!(
            "A person can allow it with `assize approve {}`, and then the same action passes once. \
             Meanwhile go on with other work.",
            self.hold_id?.short()
        ))
    }

    /// The verdict, its reasons and the way on, for an agent to read.
    pub fn explain(&self) -> String {
        self.explain_as("Assize")
    }

    /// The same under this heading.
    pub(crate) fn explain_as(&self, heading: &str) -> String {
        let lines = self.reasons.iter().map(Reason::to_string).chain(self.way_on());
        lines.fold(format!("{heading}: {}", self.verdict), |all, line| {
            all + "\n" + &text::line(&line)
        })
    }
}

/// A `constitutional_chain_id`: a session, and the acts that something in it rests on.
#[derive(Clone, Debug)]
pub struct Thread {
    session: String,
    pub(crate) acts: BTreeSet<String>,
}

impl Thread {
    /// The caller's session, resting on these acts.
    pub fn new(caller: &Caller, acts: impl IntoIterator<Item = Hash>) -> Self {
        let acts = acts.into_iter().map(|act| act.short()).collect();
        Self { session: caller.session.clone(), acts }
    }

    pub(crate) fn of(case: &Case) -> Self {
        let acts = case.grounds.iter().filter_map(Ground::act).map(|act| act.short());
        Self { session: case.session.clone(), acts: acts.collect() }
    }

    /// Reads an id, which must be of the caller's session.
    pub fn parse(caller: &Caller, id: &str) -> Result<Self> {
        let rest = id.trim().strip_prefix(&Self::new(caller, []).to_string());
        let mut parts = rest.unwrap_or(id).split('+');
        if rest.is_none() || parts.next() != Some("") || parts.clone().count() > act::LIST_ITEMS {
            let fault = "constitutional_chain_id is not a chain of this session";
            return Err(Error::Refused(format!(
                "{fault}; copy it from an earlier result, or leave it out"
            )));
        }
        Ok(Self { session: caller.session.clone(), acts: parts.map(str::to_owned).collect() })
    }

    /// The ids of its acts.
    pub fn acts(self) -> Vec<String> {
        self.acts.into_iter().collect()
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chain:{}", self.session)?;
        self.acts.iter().try_for_each(|act| write!(f, "+{act}"))
    }
}
