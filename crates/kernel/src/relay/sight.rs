//! What an agent with a token may read of the ledger.

use std::borrow::Cow;

use assize_ledger::witness::Kept;
use assize_ledger::{Query, Sealed};
use assize_record::act::Act;
use assize_record::body::*;
use assize_record::custody::OperatorRemoval;
use assize_record::passkey::{Passkey, PasskeyRemoval};
use assize_record::unplaced;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Question;
use crate::journal::{Journal, unknown_entry};
use crate::session::withheld::reveal;
use crate::{Error, Hold, Kernel, Line, Result, Story};

/// What bears on every agent. Acts are served to all as priors.
const COMMON: [&str; 9] = [
    Signed::<Passkey>::KIND,
    PasskeyRemoval::KIND,
    Signed::<Enrolment>::KIND,
    Signed::<OperatorRemoval>::KIND,
    Signed::<Adoption>::KIND,
    Signed::<Resume>::KIND,
    Stop::KIND,
    Revocation::KIND,
    Act::KIND,
];

/// Where a body names its agent, if its chain does not.
const AGENT: [&str; 2] = ["/case/agent", "/agent"];
/// Where a body names the entry that it answers. It is read by whoever may read that one.
const SUBJECT: [&str; 3] = ["/statement/says/hold", "/hold", "/action"];
/// Where a notice or a grant names its workspace.
const WORKSPACE: [&str; 2] = ["/workspace", "/statement/says/workspace"];

/// How many entries of others one search passes over before it ends.
const PASSED_OVER: usize = 20_000;
const PAGE: usize = 256;

/// The ledger as one caller may read it. Without a token that is all of it.
pub struct Sight<'a> {
    kernel: &'a Kernel,
    agent: Option<String>,
    /// The client's machine. What is said of a workspace there bears on each agent in it.
    machine: Option<String>,
}

/// The ledger's signed head, which gives nothing of any entry away.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Head {
    /// The number of entries.
    pub size: u64,
    /// The checkpoint over them.
    pub checkpoint: String,
    /// The key that verifies it.
    pub key: String,
}

impl Kernel {
    /// The ledger's signed head.
    pub fn head(&self) -> Result<Head> {
        if let Some(client) = &self.client {
            return client.ask(&Question::Head);
        }
        let checkpoint = self.ledger.checkpoint()?;
        let size = Kept::read(&checkpoint)?.size();
        Ok(Head { size, checkpoint, key: self.ledger.verifier_key()? })
    }

    /// The ledger as this kernel's agent may read it.
    pub fn sight(&self) -> Result<Sight<'_>> {
        // A client's server already shows it only what is its own.
        let agent = self.authenticated_agent()?.filter(|_| self.client.is_none());
        Ok(Sight::new(self, agent, None))
    }

    /// The same for an agent that calls over the network. Any other could read the store itself.
    pub(crate) fn served_sight(&self) -> Result<Sight<'_>> {
        if self.machine.served { self.sight() } else { Ok(Sight::new(self, None, None)) }
    }
}

impl<'a> Sight<'a> {
    pub(super) fn new(kernel: &'a Kernel, agent: Option<String>, machine: Option<String>) -> Self {
        Self { kernel, agent, machine }
    }

    /// The newest entries, newest first.
    pub fn log(&self, limit: usize) -> Result<Vec<Line>> {
        self.find(Query { limit: Some(limit), ..Query::default() })?.iter().map(Line::of).collect()
    }

    /// An entry, and all that belongs to its action.
    pub fn show(&self, id: &str) -> Result<Story> {
        use assize_ledger::Error::{Ambiguous, Invalid};
        match self.entry(id) {
            Ok(sealed) => self.kernel.show(&sealed.id.to_string()),
            Err(Error::Ledger(fault @ (Invalid(_) | Ambiguous(_)))) => {
                Err(Error::Input(fault.to_string()))
            }
            Err(error) => Err(error),
        }
    }

    /// The holds that have not lapsed or gone ahead.
    pub fn holds(&self) -> Result<Vec<Hold>> {
        let mut holds = self.kernel.holds()?;
        holds.retain(|hold| self.agent.as_ref().is_none_or(|agent| *agent == hold.agent));
        Ok(holds)
    }

    /// The entry whose id starts with `id`. Another's is as if there were none.
    pub(crate) fn entry(&self, id: &str) -> Result<Sealed> {
        self.by_id(id)?.ok_or_else(|| unknown_entry(id))
    }

    pub(super) fn by_id(&self, id: &str) -> Result<Option<Sealed>> {
        match self.journal().0.by_id(id)? {
            Some(sealed) if self.sees(&sealed)? => Ok(Some(sealed)),
            _ => Ok(None),
        }
    }

    pub(crate) fn find(&self, mut query: Query) -> Result<Vec<Sealed>> {
        let (wanted, mut found, mut passed) = (query.limit.unwrap_or(usize::MAX), Vec::new(), 0);
        while found.len() < wanted && passed < PASSED_OVER {
            let limit = (wanted - found.len()).max(passed).min(PAGE);
            let page = self.journal().0.find(&Query { limit: Some(limit), ..query.clone() })?;
            let last = page.len() < limit;
            for sealed in page {
                query.before = Some(sealed.entry.seq);
                if self.sees(&sealed)? { found.push(sealed) } else { passed += 1 }
            }
            if last {
                break;
            }
        }
        found.truncate(wanted);
        Ok(found)
    }

    pub(super) fn sees(&self, sealed: &Sealed) -> Result<bool> {
        let Some(agent) = &self.agent else { return Ok(true) };
        let revealed = reveal(Cow::Borrowed(sealed))?;
        let entry = &revealed.as_deref().unwrap_or(sealed).entry;
        if COMMON.contains(&entry.kind.as_str()) {
            return Ok(true);
        }
        let named = |places: &[&str]| {
            places.iter().find_map(|place| entry.body.pointer(place).and_then(Value::as_str))
        };
        let place = named(&WORKSPACE).and_then(|place| unplaced(place).0);
        if entry.chain == "kernel" && place.is_some() && place == self.machine.as_deref() {
            return Ok(true);
        }
        let owner = match entry.kind.as_str() {
            Signed::<Commission>::KIND => named(&["/statement/says/name"]),
            _ => entry.chain.strip_prefix("agent:").or_else(|| named(&AGENT)),
        };
        match (owner, named(&SUBJECT).filter(|id| id.parse::<assize_record::Hash>().is_ok())) {
            (Some(owner), _) => Ok(owner == agent),
            (None, Some(subject)) => Ok(self.by_id(subject)?.is_some()),
            (None, None) => Ok(false),
        }
    }

    fn journal(&self) -> Journal<'_> {
        self.kernel.journal()
    }
}
