//! The bodies of ledger entries, by kind. `docs/reference/entries.md` describes them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Allowance, Case, Change, Ending, Enforced, Hash, Lifted, Reason, Timestamp, Uncovered, Verdict,
    is_default,
};

/// The body of an entry. The table in `kinds.rs` gives each its kind.
pub trait Body: Serialize + DeserializeOwned {
    /// The entry's kind.
    const KIND: &'static str;
}

/// What a caller said of itself. It is recorded, and never lowers a risk.
pub type Declared = Map<String, Value>;

/// An MCP session opens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    /// Its id.
    pub session: String,
    /// The agent.
    pub agent: String,
    /// What it is for.
    pub purpose: String,
    /// The folder in which its actions run.
    pub cwd: String,
    /// The hash of its token.
    pub token: Hash,
    /// When the token lapses.
    pub expires: Timestamp,
    /// The caller's further arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared: Declared,
}

/// A verdict on an action. The masked action is its attachment `action`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgment {
    /// The action, in short.
    pub summary: String,
    /// Why the agent says that it acts.
    pub purpose: String,
    /// What the gate read.
    pub case: Case,
    /// The hash of the constitution that it applied.
    pub constitution: Hash,
    /// What it decided.
    pub verdict: Verdict,
    /// Why.
    pub reasons: Vec<Reason>,
    /// The approvals and grants on which a SEAL rests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cites: Vec<Hash>,
    /// Until when a SEAL can be spent or a HOLD waits. None where it was only a check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Timestamp>,
    /// The hold that this proposal already had. A HOLD without one opens it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<Hash>,
    /// The caller's further arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared: Declared,
}

/// An action or an undo begins. This spends the verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    /// The verdict. A person's undo has none, and is known by this entry's id.
    pub verdict: Option<Hash>,
    /// The action, in short.
    pub summary: String,
    /// The agent.
    pub agent: String,
    /// The session.
    pub session: String,
    /// The working folder.
    pub cwd: String,
    /// The workspace, unless the folder is a home or a root.
    pub workspace: Option<String>,
    /// The client on whose machine it runs, if that is not the kernel's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reported_by: Option<String>,
    /// Git's common folder, where it lies outside the workspace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub git_common: Option<String>,
    /// Who lets it go ahead.
    pub authority: Authority,
    /// The node that runs it, where several share the ledger.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: Option<Hash>,
    /// Whether a host runs it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hosted: bool,
    /// The snapshot before it. None if it only reads.
    pub before: Option<Hash>,
    /// The paths outside the workspace that its snapshots hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outside: Vec<String>,
    /// What that snapshot does not hold in full.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncovered: Vec<Uncovered>,
    /// The actions in this workspace that had not ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open: Vec<Hash>,
    /// The actions that it reverts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoes: Vec<Hash>,
    /// The snapshot from which it restores something.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restores: Option<Hash>,
}

impl Start {
    /// Whether it is an undo or a restore.
    pub fn takes_back(&self) -> bool {
        !self.undoes.is_empty() || self.restores.is_some()
    }

    /// Its [`root`](Self::root), with the machine.
    pub fn place(&self) -> String {
        crate::placed(self.reported_by.as_deref(), self.root())
    }

    /// The workspace, or the folder where there is none.
    pub fn root(&self) -> &str {
        self.workspace.as_deref().unwrap_or(&self.cwd)
    }
}

/// Who let an action go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Authority {
    /// The gate alone.
    Gate,
    /// An operator's signature: an approval or a grant.
    Operator,
    /// It was held and put to the host's own prompt, and no answer is known.
    HostAsked,
    /// Someone said yes at the host's own prompt. That is no signature.
    HostConfirmed,
    /// Whoever ran `assize undo` or `assize restore`.
    Person,
}

/// An action ends. Its masked `stdout`, `stderr` and `diff` are attachments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// The action's id.
    pub action: Hash,
    /// The action, in short.
    pub summary: String,
    /// The session.
    pub session: String,
    /// Who let it go ahead.
    pub authority: Authority,
    /// The client whose word these facts are. None where the kernel gathered them itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reported_by: Option<String>,
    /// How it ended.
    pub ending: Ending,
    /// The snapshots before and after it. None if it only read.
    pub snapshots: Option<[Hash; 2]>,
    /// The entry at which those snapshots begin. A late receipt is ordered by it.
    pub from: u64,
    /// The first of its changes.
    pub changes: Vec<Change>,
    /// How many there were.
    pub changed: u64,
    /// The sandbox saw which changes were its own, and its snapshots differ by those alone. If not,
    /// they differ by all that changed while it ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub traced: bool,
    /// If it was traced: the first of the changes that others made while it ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub others: Vec<Change>,
    /// What its snapshots do not hold in full.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncovered: Vec<Uncovered>,
    /// What it was allowed. None where a host ran it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowance: Option<Allowance>,
    /// What the operating system enforced.
    pub enforced: Enforced,
    /// Actions that were under way at the same time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlaps: Vec<Hash>,
    /// Its changes to git hooks, agent settings or policy, which were put back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reverted: Vec<String>,
    /// What it deleted or changed that no snapshot held.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: Vec<String>,
    /// What was taken back because a step failed. `changes` then lists only what stayed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
}

/// What became of a manifest's changes when one of its steps failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollback {
    /// The step that failed, from 0.
    pub step: u64,
    /// The snapshot of what it had done by then, from which that can be brought back.
    pub snapshot: Hash,
    /// The first of the changes that were taken back.
    pub changes: Vec<Change>,
    /// How many there were.
    pub changed: u64,
    /// Why the rollback itself failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// An agent sets one of its proposals aside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cooling {
    /// The action, in short.
    pub summary: String,
    /// Until when.
    pub until: Timestamp,
}

/// An agent's own permanent record. The masked text is its attachment `payload`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The session.
    pub session: String,
    /// The verdict that it follows.
    pub verdict: Option<Hash>,
    /// Whether it ends the session.
    pub closes: bool,
    /// The caller's further arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared: Declared,
}

/// Something that the operator must know.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Notice {
    /// The action that it is about, if that was judged.
    pub action: Option<Hash>,
    /// The workspace.
    pub workspace: String,
    /// What happened.
    pub text: String,
    /// Whether changes in that workspace are held until an operator resumes.
    pub alarm: bool,
}

/// The text of a constitution. A verdict names the hash of this body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charter {
    /// The built-in one, or the one that an operator set.
    pub base: String,
    /// The project's own policy.
    pub project: Option<String>,
}

/// All work stops. Like a denial and a revocation it only tightens, so it needs no signature.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Stop {
    /// What agents are told.
    pub note: String,
}

/// A hold is refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Denial {
    /// The hold.
    pub hold: Hash,
    /// What the agent is told.
    pub note: String,
}

/// A hold ends with no answer, so a later try is judged anew.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Closure {
    /// The hold.
    pub hold: Hash,
    /// Nothing was at stake any more. If not, a person dismissed it.
    pub is_moot: bool,
}

/// A grant ends early.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revocation {
    /// The grant.
    pub grant: Hash,
}

/// An operator's statement, with their signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signed<T> {
    /// What was signed.
    pub statement: Statement<T>,
    /// An armoured SSH signature over the statement's canonical bytes.
    pub signature: String,
}

/// What an operator signs.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Statement<T> {
    /// The kind of the entry, so that a signature serves one purpose.
    pub kind: String,
    /// The ledger's verifier key, so that it serves one ledger.
    pub ledger: String,
    /// Who signs.
    pub operator: String,
    /// When.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// What they say.
    pub says: T,
}

/// A new operator. The first signs for themselves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enrolment {
    /// Their name.
    pub name: String,
    /// Their public key, as in `authorized_keys`.
    pub key: String,
}

/// A new agent. Its name is never given again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commission {
    /// Its name.
    pub name: String,
    /// The hash of its token.
    pub token: Hash,
}

/// An agent's token stops working. That only tightens, so it needs no signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dismissal {
    /// The agent.
    pub agent: String,
}

/// One exact proposal may run, once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    /// The hold.
    pub hold: Hash,
    /// The hash of the exact action.
    pub action: Hash,
    /// The folder.
    pub cwd: String,
    /// The reasons that the operator was shown.
    pub shown: Vec<Reason>,
    /// The digest of all that was at stake.
    pub stakes: Hash,
    /// When it lapses.
    pub expires: Timestamp,
}

/// Some holds are lifted.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Grant {
    /// The hold that prompted it, if one did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<Hash>,
    /// Which.
    #[serde(flatten)]
    pub lifted: Lifted,
    /// The workspace. With none it holds in all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
    /// When it lapses. With none it lasts until it is revoked.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<Timestamp>,
}

/// Work goes on after a stop or an alarm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    /// The size of the ledger that the operator had seen.
    pub seen: u64,
}

/// A new constitution takes effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adoption {
    /// Its text. None goes back to the built-in one.
    pub text: Option<String>,
}
