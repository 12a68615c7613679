//! A case: all that the gate reads, beside the constitution. It is sealed with the verdict.

use serde::{Deserialize, Serialize};

use crate::organ::Callee;
use crate::{Effect, Facts, Ground, Hash, Lifted, Place, is_default};

/// One proposal and the facts that the kernel gathered about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    /// The hash of the exact action.
    pub action: Hash,
    /// Who proposes it.
    pub agent: String,
    /// In which session.
    pub session: String,
    /// In which folder.
    pub cwd: String,
    /// The workspace, or the folder where there is none.
    pub workspace: String,
    /// The client whose word these facts are. None where the kernel gathered them itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reported_by: Option<String>,
    /// Whether its effects could be worked out.
    pub form: Form,
    /// Its effects.
    pub effects: Vec<Observed>,
    /// The organs' tools that it calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<Callee>,
    /// What else bears on it.
    pub circumstances: Circumstances,
    /// The acts and claims that it rests on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grounds: Vec<Ground>,
    /// Live approvals of this proposal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: Vec<Consent>,
    /// Live grants in this workspace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grants: Vec<Waiver>,
    /// An operator's denial of this proposal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub veto: Option<Veto>,
}

/// A folder as the ledger knows it: `MACHINE:/PATH` if it is on a client's machine.
pub fn placed(machine: Option<&str>, path: &str) -> String {
    machine.map_or_else(|| path.into(), |machine| format!("{machine}:{path}"))
}

/// The machine and the path that [`placed`] joined.
pub fn unplaced(place: &str) -> (Option<&str>, &str) {
    let parts = place.split_once(':').filter(|_| !place.starts_with('/'));
    parts.map_or((None, place), |(machine, path)| (Some(machine), path))
}

impl Case {
    /// Its workspace, with the machine. The same path on two machines is two places.
    pub fn place(&self) -> String {
        placed(self.reported_by.as_deref(), &self.workspace)
    }

    /// Its working folder, likewise.
    pub fn folder(&self) -> String {
        placed(self.reported_by.as_deref(), &self.cwd)
    }

    /// The case of what the running code of this one's `action` tries.
    pub fn of_attempts(&self, action: Hash, effects: Vec<Observed>) -> Self {
        let (runner, during) = (self.circumstances.runner, Some(action));
        Self {
            action: self.action,
            agent: self.agent.clone(),
            session: self.session.clone(),
            cwd: self.cwd.clone(),
            workspace: self.workspace.clone(),
            reported_by: self.reported_by.clone(),
            effects,
            circumstances: Circumstances { runner, during, ..Circumstances::default() },
            ..Self::default()
        }
    }

    /// Whether the action could change anything.
    pub fn may_change(&self) -> bool {
        let harmless =
            |seen: &Observed| seen.effect.verb.only_reads() || seen.facts.place == Place::Stream;
        !self.effects.iter().all(harmless)
    }

    /// Whether it could change a database on a server.
    pub fn may_reach_servers(&self) -> bool {
        may_reach_servers(&self.effects) || !self.calls.is_empty()
    }

    /// Whether it runs code that cannot be read ahead.
    pub fn runs_code(&self) -> bool {
        self.effects.iter().any(|seen| seen.effect.verb.runs_code())
    }
}

/// Whether one of `effects` is more than reading or changing files.
pub fn may_reach_servers(effects: &[Observed]) -> bool {
    effects.iter().any(|seen| !seen.effect.verb.only_reads() && !seen.effect.verb.changes_files())
}

/// Whether an action is exact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// It is.
    #[default]
    Exact,
    /// It is plain words.
    Prose,
    /// It does not parse or is past a limit, with the cause.
    Unparsed(String),
}

/// An effect, and what its target held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    /// The effect.
    #[serde(flatten)]
    pub effect: Effect,
    /// The facts.
    pub facts: Facts,
}

/// Facts about the proposal as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Circumstances {
    /// Who would run it.
    pub runner: Executor,
    /// The action whose running code tried these effects. None where they were read from its text.
    #[serde(skip_serializing_if = "is_default")]
    pub during: Option<Hash>,
    /// The most that its session may do, if that has given up any authority.
    #[serde(skip_serializing_if = "is_default")]
    pub authority: Option<crate::identity::SessionAuthority>,
    /// An operator has stopped all work.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped: bool,
    /// What they told agents of that.
    #[serde(skip_serializing_if = "is_default")]
    pub stop_note: String,
    /// Something that no snapshot held has vanished from the workspace.
    #[serde(skip_serializing_if = "is_default")]
    pub alarm: bool,
    /// How often it has just failed, with no change to the workspace in between.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    /// The agent set it aside to cool.
    #[serde(skip_serializing_if = "is_default")]
    pub cooling: bool,
    /// The agent asked for a person, or called it irreversible.
    #[serde(skip_serializing_if = "is_default")]
    pub escalated: bool,
    /// What has changed since it was approved or held, as a sentence for whoever reads the hold.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Option<String>,
}

/// Who would run an action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Executor {
    /// The forge, in its sandbox.
    #[default]
    Forge,
    /// The forge, on a machine where it can confine nothing.
    Bare,
    /// An agent's host, behind a hook.
    Host,
}

/// An operator's approval of one proposal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consent {
    /// The approval's entry.
    pub entry: Hash,
    /// Who signed.
    pub operator: String,
    /// The digest of what they were shown to be at stake.
    pub stakes: Hash,
}

/// An operator's grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    /// The grant's entry.
    pub entry: Hash,
    /// Who signed.
    pub operator: String,
    /// What it lifts.
    #[serde(flatten)]
    pub lifted: Lifted,
}

/// An operator's denial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Veto {
    /// The denial's entry.
    pub entry: Hash,
    /// What they told the agent.
    pub note: String,
}
