//! Verdicts and their reasons.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// The gate's answer, from the mildest to the strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    /// Go ahead.
    Seal,
    /// Not yet, and the agent can mend it.
    Sabar,
    /// A person must decide.
    Hold,
    /// Never.
    Void,
}

/// The principle that a rule serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[expect(missing_docs, reason = "`name` spells them out")]
pub enum Floor {
    F1,
    F2,
    F3,
    F4,
    F5,
    F6,
    F7,
    F8,
    F9,
    F10,
    F11,
    F12,
    F13,
}

/// Why a verdict is what it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Reason {
    /// The floor.
    pub floor: Floor,
    /// The id of the rule.
    pub rule: String,
    /// The fact behind it.
    pub fact: String,
    /// What would be lost: the first few things, then how many more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: Vec<String>,
    /// The next step.
    pub next: String,
}

impl Floor {
    /// The floor's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::F1 => "Amanah",
            Self::F2 => "Truth",
            Self::F3 => "Witness",
            Self::F4 => "Clarity",
            Self::F5 => "Peace",
            Self::F6 => "Empathy",
            Self::F7 => "Humility",
            Self::F8 => "Genius",
            Self::F9 => "Anti-Hantu",
            Self::F10 => "Ontology",
            Self::F11 => "Auth",
            Self::F12 => "Injection",
            Self::F13 => "Sovereign",
        }
    }
}

impl fmt::Display for Floor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?} {}", self.name())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.floor, self.fact)?;
        if !self.lost.is_empty() {
            write!(f, " It would lose {}.", self.lost.join(", "))?;
        }
        write!(f, " {}", self.next)
    }
}
