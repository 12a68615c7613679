//! Work in several actions: plans, and the links that an agent draws between its actions.

use serde::{Deserialize, Serialize};

use crate::body::Declared;
use crate::{Hash, is_default};

/// Steps in one plan.
pub const PLAN_STEPS: usize = 32;

/// One version of a plan. Its `goal` and `context` are attachments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The plan in short, with nothing of its goal.
    pub summary: String,
    /// The plan's id, which is that of its first version. None in that version.
    pub plan: Option<Hash>,
    /// Which version this is, from 1.
    pub version: u32,
    /// Whose it is.
    pub agent: String,
    /// The folder in which it runs.
    pub cwd: String,
    /// A verdict for each step, which holds its action.
    pub steps: Vec<Hash>,
    /// How many of the first steps had succeeded under earlier versions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub done: usize,
    /// The model that drafted its steps, if the agent did not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The caller's further arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared: Declared,
}

/// An agent means to run one version of its plan. It is no operator's approval, and lifts nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanApproval {
    /// The same, in words.
    pub summary: String,
    /// The version's entry.
    pub version: Hash,
    /// The verdicts that its remaining steps had then.
    pub verdicts: Vec<Hash>,
}

/// A SEAL is the one on which a step of a plan runs. Any earlier one for that step is spent by this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanStep {
    /// The same, in words.
    pub summary: String,
    /// The version's entry.
    pub version: Hash,
    /// The step, from 0.
    pub step: usize,
    /// The verdict.
    pub verdict: Hash,
}

/// What an action that ran was tied to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// The same, in words.
    pub summary: String,
    /// The action.
    pub action: Hash,
    /// The action before it in a chain, which had succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub follows: Option<Hash>,
    /// The earlier action on whose result it works.
    #[serde(skip_serializing_if = "is_default")]
    pub artifact: Option<Hash>,
    /// Any entry that it is filed under.
    #[serde(skip_serializing_if = "is_default")]
    pub entry: Option<Hash>,
    /// The agent accepted that it cannot be undone.
    #[serde(skip_serializing_if = "is_default")]
    pub acknowledged: bool,
}
