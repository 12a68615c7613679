//! What an agent with a token may read of the ledger.

use assize_ledger::witness::Kept;
use assize_ledger::{Query, Sealed};
use assize_record::act::{Act, Attestation, Opinion, Refusal};
use assize_record::body::*;
use assize_record::custody::{OperatorRecovery, OperatorRemoval, RecoveryCode};
use assize_record::error::Result;
use assize_record::memory::Promotion;
use assize_record::passkey::{Passkey, PasskeyRemoval};
use assize_record::upkeep::{CopyLost, LossSettled};
use assize_record::{Hash, unplaced};
use serde::{Deserialize, Serialize};

use super::{Line, Story};
use crate::handle::Kernel;
use crate::holds::Hold;
use crate::journal::{Filed, Journal, is_withheld, unknown_entry};

/// How many entries of others one search passes over before it ends.
const PASSED_OVER: usize = 20_000;
const PAGE: usize = 256;

/// Which agents may read an entry. An operator reads them all.
enum Readers {
    /// All, since it bears on each. Acts are served to all as priors.
    All,
    /// The one with this name.
    Agent(String),
    /// Those who may read the entry that it answers, and all on the machine of this workspace.
    Of(Option<Hash>, Option<String>),
}

impl Readers {
    /// A kind that is not named here, and is on no agent's own chain, is for operators alone.
    fn of(sealed: &Sealed) -> Result<Self> {
        fn body<B: Body>(sealed: &Sealed) -> Result<B> {
            Ok(Filed::of(sealed)?.body)
        }
        let answering = |entry| Self::Of(entry, None);
        Ok(match (sealed.entry.kind.as_str(), sealed.entry.chain.strip_prefix("agent:")) {
            (
                Signed::<Passkey>::KIND
                | PasskeyRemoval::KIND
                | Signed::<Enrolment>::KIND
                | Signed::<OperatorRemoval>::KIND
                | Signed::<RecoveryCode>::KIND
                | Signed::<OperatorRecovery>::KIND
                | Signed::<Adoption>::KIND
                | Signed::<Resume>::KIND
                | Stop::KIND
                | Revocation::KIND
                | Act::KIND,
                _,
            ) => Self::All,
            (_, Some(agent)) => Self::Agent(agent.into()),
            _ if is_withheld(&sealed.entry) => answering(None),
            (Judgment::KIND, _) => Self::Agent(body::<Judgment>(sealed)?.case.agent),
            (Refusal::KIND, _) => Self::Agent(body::<Refusal>(sealed)?.agent),
            (Opinion::KIND, _) => Self::Agent(body::<Opinion>(sealed)?.agent),
            (Dismissal::KIND, _) => Self::Agent(body::<Dismissal>(sealed)?.agent),
            (Signed::<Commission>::KIND, _) => {
                Self::Agent(body::<Signed<Commission>>(sealed)?.statement.says.name)
            }
            (Closure::KIND, _) => answering(Some(body::<Closure>(sealed)?.hold)),
            (Denial::KIND, _) => answering(Some(body::<Denial>(sealed)?.hold)),
            (Signed::<Approval>::KIND, _) => {
                answering(Some(body::<Signed<Approval>>(sealed)?.statement.says.hold))
            }
            (Signed::<Attestation>::KIND, _) => {
                answering(Some(body::<Signed<Attestation>>(sealed)?.statement.says.hold))
            }
            (Signed::<Promotion>::KIND, _) => {
                answering(body::<Signed<Promotion>>(sealed)?.statement.says.hold)
            }
            (Signed::<Grant>::KIND, _) => {
                let Grant { hold, workspace, .. } = body::<Signed<Grant>>(sealed)?.statement.says;
                workspace.map_or(Self::All, |workspace| Self::Of(hold, Some(workspace)))
            }
            (Notice::KIND, _) => body(sealed)
                .map(|Notice { action, workspace, .. }| Self::Of(action, Some(workspace)))?,
            (CopyLost::KIND, _) => body(sealed)
                .map(|CopyLost { action, workspace, .. }| Self::Of(action, Some(workspace)))?,
            (LossSettled::KIND, _) => Self::Of(None, Some(body::<LossSettled>(sealed)?.workspace)),
            _ => answering(None),
        })
    }
}

/// The ledger as one caller may read it. Without a token that is all of it.
pub struct ScopedLedger<'a> {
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
        let checkpoint = self.ledger.checkpoint()?;
        let size = Kept::read(&checkpoint)?.size();
        Ok(Head { size, checkpoint, key: self.ledger.verifier_key()? })
    }

    /// The ledger as this kernel's agent may read it.
    pub fn scope(&self) -> Result<ScopedLedger<'_>> {
        // A client's server already shows it only what is its own.
        let agent = self.authenticated_agent()?.filter(|_| self.ask_agent.is_none());
        Ok(ScopedLedger::new(self, agent, None))
    }

    /// The same for an agent that calls over the network. Any other could read the store itself.
    pub(crate) fn served_scope(&self) -> Result<ScopedLedger<'_>> {
        if self.served { self.scope() } else { Ok(ScopedLedger::new(self, None, None)) }
    }
}

impl<'a> ScopedLedger<'a> {
    pub(crate) fn new(kernel: &'a Kernel, agent: Option<String>, machine: Option<String>) -> Self {
        Self { kernel, agent, machine }
    }

    /// The newest entries, newest first.
    pub fn log(&self, limit: usize) -> Result<Vec<Line>> {
        self.find(Query { limit: Some(limit), ..Query::default() })?
            .iter()
            .map(|it| self.journal().line(it))
            .collect()
    }

    /// An entry, and all that belongs to its action.
    pub fn show(&self, id: &str) -> Result<Story> {
        self.kernel.show(&self.entry(id)?.id.to_string())
    }

    /// Those of `holds` that are its agent's.
    pub fn own(&self, mut holds: Vec<Hold>) -> Vec<Hold> {
        holds.retain(|hold| self.agent.as_ref().is_none_or(|agent| *agent == hold.agent));
        holds
    }

    /// The entry whose id starts with `id`. Another's is as if there were none.
    pub fn entry(&self, id: &str) -> Result<Sealed> {
        self.by_id(id)?.ok_or_else(|| unknown_entry(id))
    }

    pub(crate) fn by_id(&self, id: &str) -> Result<Option<Sealed>> {
        match self.journal().reader.by_id(id)? {
            Some(sealed) if self.sees(&sealed)? => Ok(Some(sealed)),
            _ => Ok(None),
        }
    }

    /// The entries that a query finds, of those that it may read.
    pub fn find(&self, mut query: Query) -> Result<Vec<Sealed>> {
        let (wanted, mut found, mut passed) = (query.limit.unwrap_or(usize::MAX), Vec::new(), 0);
        while found.len() < wanted && passed < PASSED_OVER {
            let limit = (wanted - found.len()).max(passed).min(PAGE);
            let page =
                self.journal().reader.find(&Query { limit: Some(limit), ..query.clone() })?;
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

    pub(crate) fn sees(&self, sealed: &Sealed) -> Result<bool> {
        let Some(agent) = &self.agent else { return Ok(true) };
        Ok(match Readers::of(&*self.kernel.machine.reveal(sealed)?)? {
            Readers::All => true,
            Readers::Agent(owner) => owner == *agent,
            Readers::Of(subject, workspace) => {
                let machine = workspace.as_deref().and_then(|place| unplaced(place).0);
                (machine.is_some() && machine == self.machine.as_deref())
                    || subject
                        .map(|id| self.by_id(&id.to_string()))
                        .transpose()?
                        .flatten()
                        .is_some()
            }
        })
    }

    fn journal(&self) -> Journal<'_> {
        self.kernel.journal()
    }
}
