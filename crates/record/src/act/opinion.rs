//! The gate's word on a draft or a plain claim, before anything is committed.

use serde::{Deserialize, Serialize};

use super::Lesson;
use crate::body::Declared;
use crate::{Hash, Verdict, is_default};

/// What kind of statement a step of reasoning is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Label {
    /// Words that stand in something which the kernel captured.
    Obs,
    /// What the kernel computed.
    Der,
    /// An agent's or a model's own reading.
    Int,
    /// What was laid down: a standard, a rule, a step to take.
    Spec,
}

/// A verdict on a draft or a claim. All that the gate read of a claim is its attachment `case`,
/// unless it was stopped on safety.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opinion {
    /// The same, in words.
    pub summary: String,
    /// The agent.
    pub agent: String,
    /// The session.
    pub session: String,
    /// The turn, if it is on a draft.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: Option<Hash>,
    /// A salted or keyed hash of what was judged.
    pub subject: Hash,
    /// The verdict.
    pub verdict: Verdict,
    /// The checks behind it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lessons: Vec<Lesson>,
    /// The caller's further arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared: Declared,
}
