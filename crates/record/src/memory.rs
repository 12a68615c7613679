//! Memories, and what an operator signs about them.
//! `docs/reference/memory.md` describes their life.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Hash, Timestamp, is_default};

/// How long a memory lasts, and how far it reaches.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
pub enum Tier {
    /// Working memory: one session, for an hour.
    L1 = 1,
    /// One session.
    L2,
    /// One project.
    L3,
    /// One project, and an operator attests it.
    L4,
    /// The committed acts.
    L5,
    /// Canon, which an operator seals for every project.
    L6,
}

/// How a memory is known, which sets how long it is fresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TruthClass {
    /// Its author says that they saw it.
    Observed,
    /// Someone said so.
    Claimed,
    /// It was worked out.
    Derived,
    /// An operator attests it.
    Approved,
    /// An operator made it canon.
    Sealed,
}

/// What happened to a memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is named for the mode that makes it")]
pub enum Event {
    Remembered,
    Revised,
    Attested,
    Promoted,
    Expired,
    Merged,
    Forgotten,
}

/// A memory as an event left it, so its newest entry is all of its state. An entry that gives it a
/// text has the attachments `content`, `provenance` and `declared`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    /// The memory's id, which is that of its first entry. None in that entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: Option<Hash>,
    /// What happened.
    pub event: Event,
    /// The agent or operator who did it.
    pub by: String,
    /// The entry that has its text. None in that entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<Hash>,
    /// The agent that remembered it.
    pub owner: String,
    /// In which session.
    pub session: String,
    /// In which workspace.
    pub workspace: String,
    /// No other agent may read it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    /// Its tier.
    pub tier: Tier,
    /// How it is known.
    pub truth_class: TruthClass,
    /// When it ends or, from L3 up, goes stale. Canon never does.
    pub expires: Option<Timestamp>,
    /// The acts and claims on which it rests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub relies_on: Vec<String>,
    /// The agents that vouch for this revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attested_by: Vec<String>,
    /// The operator's signature behind its tier, or behind its erasure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sanction: Option<Hash>,
    /// The memory that says the same, and is served in its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub merged_into: Option<Hash>,
}

/// An agent asks an operator to promote a memory, or to forget it. It is a hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Petition {
    /// The memory.
    pub memory: Hash,
    /// Its revision then. A promotion is of that text alone.
    pub revision: Hash,
    /// The tier to raise it to. None asks to forget it.
    pub promote_to: Option<Tier>,
    /// Who asks.
    pub agent: String,
    /// In which session.
    pub session: String,
    /// In which workspace.
    pub workspace: String,
}

/// One revision of a memory moves up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Promotion {
    /// The petition. None where the operator acts unasked.
    pub hold: Option<Hash>,
    /// The memory.
    pub memory: Hash,
    /// The entry that has the text that the operator read.
    pub revision: Hash,
    /// Its new tier.
    pub tier: Tier,
}

/// All that is attached to these entries is to be erased.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erase {
    /// The entry or memory that was named. None where a text was sought.
    pub subject: Option<Hash>,
    /// The `seq` of each entry.
    pub entries: Vec<u64>,
}

impl Tier {
    /// Whether a memory of this tier belongs to one session, and ends when it expires.
    pub fn is_passing(self) -> bool {
        self <= Self::L2
    }

    /// The class that an operator's signature gives. None for a tier that takes no signature.
    pub fn signed_class(self) -> Option<TruthClass> {
        match self {
            Self::L4 => Some(TruthClass::Approved),
            Self::L6 => Some(TruthClass::Sealed),
            _ => None,
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "L{}", *self as u8)
    }
}

impl TruthClass {
    /// For how many hours it is fresh. None is for ever.
    pub fn hours(self) -> Option<u32> {
        match self {
            Self::Observed => Some(24),
            Self::Claimed => Some(72),
            Self::Derived => Some(90 * 24),
            Self::Approved => Some(365 * 24),
            Self::Sealed => None,
        }
    }
}

impl Petition {
    /// What is asked. Any agent can list holds, so it leaves out what the memory says.
    pub fn summary(&self) -> String {
        match self.promote_to {
            Some(tier) => format!("promote memory {} to {tier}", self.memory.short()),
            None => format!("forget memory {}", self.memory.short()),
        }
    }
}
