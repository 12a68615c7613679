//! Thinking before doing: drafts, and views of acts and of the graph. Nothing here commits anything
//! that has not gone through the ordinary gate.

mod draft;
mod subject;
mod survey;

use assize_record::Ground;
use assize_record::act::Label;
use serde::Serialize;

use self::draft::DRAFT_PREFIX;
pub use draft::{Lead, Reasoned, judge_open_draft, reason_from, reason_to, start_reasoning};
pub(crate) use draft::{commit_draft, draft_id};
pub(crate) use subject::committed;
pub use subject::{axioms, reflect, verify_act};
pub use survey::{atlas_of_acts, simulate_fall, what_stands, wonder};

/// How many steps one answer lists.
const LISTED_STEPS: usize = 40;

/// What one way of thinking found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Thinking {
    /// The draft, act or claim that it is about.
    pub subject: Option<String>,
    /// The first of its steps.
    pub steps: Vec<Thought>,
    /// How many more there were.
    pub more_steps: Option<usize>,
    /// Whether the arithmetic and the quotes are sound, where they were and could be checked.
    pub ok: Option<bool>,
}

/// One step of thought.
#[derive(Clone, Debug, Serialize)]
pub struct Thought {
    /// What kind of statement it is.
    pub label: Label,
    /// The statement.
    pub text: String,
    /// The sub-question, claim, act or action that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// Where a quote stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// It reports a fault.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fault: bool,
}

/// Whether `id` is spelled as a draft's.
pub fn is_draft(id: &str) -> bool {
    id.trim_start().starts_with(DRAFT_PREFIX)
}

impl Thinking {
    fn of(subject: Option<&str>, mut steps: Vec<Thought>) -> Self {
        let more_steps = steps.len().checked_sub(LISTED_STEPS).filter(|more| *more > 0);
        steps.truncate(LISTED_STEPS);
        Self { subject: subject.map(str::to_owned), steps, more_steps, ok: None }
    }
}

impl Thought {
    fn new(label: Label, text: impl Into<String>) -> Self {
        Self { label, text: text.into(), about: None, source: None, fault: false }
    }

    fn fault(text: impl Into<String>) -> Self {
        Self { fault: true, ..Self::new(Label::Der, text) }
    }

    fn about(self, id: &str) -> Self {
        Self { about: Some(Ground::short(id)), ..self }
    }
}

/// A finding or a judgment, in words.
fn result(holds: Option<bool>) -> &'static str {
    match holds {
        Some(true) => "holds",
        Some(false) => "does not hold",
        None => "is not settled",
    }
}
