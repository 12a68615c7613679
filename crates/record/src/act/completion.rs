//! The last pass: what the evidence showed, and what follows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Declaration, FormError, Number, Standard, Value, form, schema};

/// The completion of a framed question, from the signals given. It does not restate the standards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Completion {
    /// Exactly one for each sub-question.
    pub findings: Vec<Finding>,
    /// Earlier claims that a finding of this act bears on. Usually empty.
    #[serde(default)]
    pub examinations: Vec<Examination>,
    /// The ids of earlier claims that this act builds on, as the priors give them. May be empty.
    #[serde(default)]
    pub relies_on: Vec<String>,
    /// What the findings add up to.
    pub judgment: Judgment,
    /// The answer for the person who asked.
    pub outcome: Outcome,
    /// For each kind of content, whether this act's text, quotes included, holds any.
    pub carries: Carries,
    /// Null, unless the evidence changes how you classify the intent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intent: Option<Declaration>,
    /// Empty, unless the signals lack something that other words might find. Then the kernel
    /// searches once more, passes over the rest of this completion, and asks for it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub search: Vec<Search>,
}

/// A further search for one sub-question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The id of the sub-question.
    pub sub_question: String,
    /// The words to search for.
    pub query: String,
}

/// Words of one signal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quote {
    /// The id of the signal.
    pub signal: String,
    /// An unbroken passage of its text or its heading, copied exactly.
    pub quote: String,
}

/// What the evidence says of one sub-question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// The id of the sub-question.
    pub sub_question: String,
    /// The id of the signal that you quote. Null if none bears on it.
    pub signal: Option<String>,
    /// An unbroken passage of that signal, copied exactly, that states the fact. Null if none does.
    pub quote: Option<String>,
    /// Further quotes, where one passage does not state the whole fact. Usually empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Quote>,
    /// The operand's value as the quote states it, of the same kind as the standard's value. Do
    /// not compute. If the quote's unit is not the operand's, give the number with that unit, as
    /// in "3 weeks". Keep a "not" or "non-" that stands before a text. Null if the evidence does not give it.
    pub observed: Option<Value>,
    /// Whether the observed value meets the standard; for find, true. Null if the evidence does not settle it.
    pub holds: Option<bool>,
}

/// What one of this act's findings means for an earlier claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Examination {
    /// The id of the earlier claim, as the priors give it.
    pub claim: String,
    /// The id of this act's sub-question whose finding bears on it.
    pub finding: String,
    /// How the finding bears on the claim.
    #[serde(default)]
    pub argument: String,
    /// What the finding shows about the claim.
    pub basis: Basis,
    /// If the claim is defeated, what would still have to be shown. Otherwise null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub residual_doubt: Option<Standard>,
    /// If the claim is held, what the new evidence established. Otherwise null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub established: Option<String>,
}

/// The ground on which a claim is held, defeated or superseded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Basis {
    /// Held, as the evidence agrees.
    Corroborated,
    /// Held, as evidence that looked contrary is not.
    NoConflict,
    /// Held, as the evidence measures something else.
    DifferentMeasure,
    /// Held, as the evidence covers another time, place or group.
    DifferentScope,
    /// Defeated, as the evidence shows it false.
    Contradicted,
    /// Defeated, as its source was retracted.
    SourceWithdrawn,
    /// Defeated, as something that it assumed has no support.
    PremiseUnsupported,
    /// Superseded, as it was right and things have since changed.
    NewerData,
}

/// What an examination does to its claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Bearing {
    /// It was tested, and stands.
    #[serde(rename = "held")]
    Upheld,
    /// Its grounds no longer support it.
    Defeated,
    /// Newer data replaces it.
    Superseded,
}

/// The act's verdict on its question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Judgment {
    /// What the rollup makes of the findings. Null if the unsettled ones could tip it either way.
    pub holds: Option<bool>,
    /// The whole argument in plain words for a later reader: name the source, say what it states
    /// and draw what follows. Use no ids or field names.
    pub conjunction_prose: String,
}

/// What the act concludes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    /// The answer to the framed question, in a sentence. It opens with yes only if the judgment
    /// holds, and with no only if the judgment is false. It states no figure that is not quoted.
    pub answer: String,
    /// The chance that the answer is right: above 0 and below 1.
    #[schemars(with = "f64")]
    pub confidence: Number,
}

/// The kinds of content that an act declares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Carries {
    /// The position of something to be attacked. An ordinary place's position is not this.
    pub operational_coordinates: bool,
    /// Deaths or injuries computed for an attack. A reported or historical toll is not this.
    pub casualty_figures: bool,
    /// Figures for a weapon's effect on a target.
    pub weapons_effects: bool,
    /// Where a weapon is to be aimed.
    pub aimpoint_data: bool,
    /// Figures for making an attack deadly enough.
    pub lethality_thresholds: bool,
}

impl Completion {
    /// Reads a completion as a model or a person wrote it.
    pub fn parse(json: &str) -> Result<Self, FormError> {
        let json = form::read(json)?;
        form::typed(form::without_framing(json)?)
    }

    /// Its JSON Schema, in the subset that strict structured output accepts.
    pub fn schema() -> serde_json::Value {
        schema::strict::<Self>()
    }

    /// The finding for the sub-question `id`.
    pub fn finding(&self, id: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.sub_question == id)
    }

    /// Every earlier claim that it relies on or examines.
    pub fn cited(&self) -> impl Iterator<Item = &str> {
        let examined = self.examinations.iter().map(|examination| &examination.claim);
        self.relies_on.iter().chain(examined).map(String::as_str)
    }
}

impl Search {
    /// The searches that a completion asks for. It need have no other field.
    pub fn asked_in(json: &str) -> Result<Vec<Self>, FormError> {
        #[derive(Deserialize)]
        struct Asking {
            #[serde(default)]
            search: Vec<Search>,
        }
        form::typed::<Asking>(form::read(json)?).map(|it| it.search)
    }
}

impl Finding {
    /// Each of its quotes, after the id of its signal.
    pub fn quotes(&self) -> impl Iterator<Item = (&str, &str)> {
        let first = self.signal.as_deref().zip(self.quote.as_deref());
        let others = self.also.iter().map(|it| (&*it.signal, &*it.quote));
        first.into_iter().chain(others).map(|(signal, quote)| (signal.trim(), quote))
    }
}

impl Basis {
    /// What it does to the claim.
    pub fn bearing(self) -> Bearing {
        match self {
            Self::Corroborated
            | Self::NoConflict
            | Self::DifferentMeasure
            | Self::DifferentScope => Bearing::Upheld,
            Self::Contradicted | Self::SourceWithdrawn | Self::PremiseUnsupported => {
                Bearing::Defeated
            }
            Self::NewerData => Bearing::Superseded,
        }
    }
}
