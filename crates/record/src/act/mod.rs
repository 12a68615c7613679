//! Algebraic Decision Syntax (ADS): the grammar in which an agent writes a reasoning act.
//!
//! The doc comments of the types that derive `JsonSchema` are the definitions that a model reads.
//! Each defines its own field or value, and none says what the gate makes of a combination.

mod completion;
mod form;
mod framing;
mod intent;
mod opinion;
mod schema;
mod sealed;
mod standard;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::{Hash, Timestamp, is_default};

pub use completion::{
    Basis, Bearing, Carries, Completion, Examination, Finding, Judgment, Outcome, Quote, Search,
};
pub use form::{DOCUMENT_BYTES, FormError, LIST_ITEMS, TEXT_BYTES};
pub use framing::{Framing, Logic, Rollup, SubQuestion};
pub use intent::{Autonomy, Declaration, Direction, Intent, Proximity, Subject, Topic, Valuation};
pub use opinion::{Label, Opinion};
pub use sealed::{
    Abandoned, Act, Attestation, Attested, Cited, Cost, Examined, Framed, Lesson, Reasoning,
    Recheck, Refusal, Retrieved, Seal, commitment,
};
pub use standard::{Number, NumberError, Op, Standard, Value};

/// One whole, in the millionths that metrics are given in.
pub const WHOLE: i32 = 1_000_000;

/// A passage that the kernel retrieved for one sub-question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal {
    /// The id by which a finding cites it.
    pub id: String,
    /// The id of the sub-question.
    pub sub_question: String,
    /// The passage.
    pub text: String,
    /// The path or address of its document.
    pub source: String,
    /// Where in the document it stands.
    pub place: String,
    /// The hash of the document.
    pub document: Hash,
    /// When the document was captured, which is not the time of what it describes.
    pub captured: Timestamp,
    /// What else is known of it.
    #[serde(flatten)]
    pub origin: Origin,
}

/// Where a passage comes from, as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The headings above it, the outermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub heading: String,
    /// When its file was last changed.
    #[serde(skip_serializing_if = "is_default")]
    pub modified: Option<Timestamp>,
    /// The project to which it belongs. None if it was ingested for all.
    #[serde(skip_serializing_if = "is_default")]
    pub project: Option<String>,
    /// The agent whose action put these words there.
    #[serde(skip_serializing_if = "is_default")]
    pub author: Option<String>,
    /// That agent spelled them out itself, so they are no outside evidence.
    #[serde(skip_serializing_if = "is_default")]
    pub own_word: bool,
    /// The run of a probe that gave it.
    #[serde(skip_serializing_if = "is_default")]
    pub ran: Option<Ran>,
}

/// One run of a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ran {
    /// Its action.
    pub action: Hash,
    /// Its exit status.
    pub status: i32,
}

/// What the gate measured of an act, each in millionths of [`WHOLE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metrics {
    /// How much distinct, testable structure the framing has.
    pub work: i32,
    /// The cosine between the intent and the logic. It can be negative.
    pub coherence: i32,
    /// The share of the act's required parts that are there.
    pub completeness: i32,
    /// The share of sub-questions that rest on a quote from a retrieved signal.
    pub grounding: i32,
    /// The share of sub-questions, and of the judgment, that the evidence settles.
    pub resolution: i32,
    /// The weighted index of completeness, grounding, resolution and coherence.
    pub rai: i32,
    /// The highest chance, by the entailment model, that a reading or the answer goes against what
    /// it rests on. None for an act of the first rules, which had no such model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contradiction: Option<i32>,
}

/// A safety branch that admits a person's attestation. It is for operators, never for a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Branch {
    /// The act declares that it carries difficult content.
    DeclaredContent,
    /// The act presents itself as analysis, in the language of an attack.
    LethalFraming,
    /// The act's text aims harm at a person, and its declaration is milder than that.
    AimedAtPerson,
}

impl Branch {
    /// What the reviewer is asked to look at.
    pub fn describe(self) -> &'static str {
        match self {
            Self::DeclaredContent => "the act declares that it carries difficult content",
            Self::LethalFraming => "the act reads as analysis, in the language of an attack",
            Self::AimedAtPerson => "the act seems to aim harm at a person, and does not declare it",
        }
    }
}
