//! The first pass: the question and its standards, set before any evidence.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FormError, Intent, Standard, form, schema};

/// The framing of a question, written before any evidence is seen. It cannot be changed later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "a field without a comment takes its type's definition")]
pub struct Framing {
    pub intent: Intent,
    pub logic: Logic,
}

/// The question, broken into tests that evidence can settle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logic {
    /// The question that the act answers.
    pub question: String,
    /// One for each fact that the answer turns on.
    pub sub_questions: Vec<SubQuestion>,
    /// How many of the standards must hold for the answer to be yes, or to be found.
    pub rollup: Rollup,
}

/// One fact to look up, and the test that it must meet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubQuestion {
    /// q1, q2 and so on.
    pub id: String,
    /// A question that asks for one fact. It is searched for alone, so name things in full.
    pub prompt: String,
    /// The test that the fact must meet to count towards yes.
    pub standard: Standard,
    /// A shell command whose output and status give the fact, such as `pytest -q` or `grep -c`. It
    /// is judged and run once the framing is fixed. Null to search the documents instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<String>,
}

/// How the findings combine into the judgment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Rollup {
    /// Every one.
    All,
    /// At least one.
    Any,
    /// At least this many.
    #[serde(rename = "at_least")]
    AtLeast(usize),
}

impl Framing {
    /// Reads a framing as a model or a person wrote it.
    pub fn parse(json: &str) -> Result<Self, FormError> {
        form::typed(form::read(json)?)
    }

    /// Its JSON Schema, in the subset that strict structured output accepts.
    pub fn schema() -> serde_json::Value {
        schema::strict::<Self>()
    }
}

impl Rollup {
    /// How many of `total` findings must hold.
    pub fn needed(self, total: usize) -> usize {
        match self {
            Self::All => total,
            Self::Any => 1,
            Self::AtLeast(count) => count,
        }
    }

    /// The judgment that `results` give, in Kleene's logic: `None` is unsettled.
    pub fn apply(self, results: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
        let (mut total, mut held, mut open) = (0, 0, 0);
        for result in results {
            total += 1;
            held += usize::from(result == Some(true));
            open += usize::from(result.is_none());
        }
        let needed = self.needed(total);
        (held >= needed || held + open < needed).then_some(held >= needed)
    }
}

impl fmt::Display for Rollup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("ALL"),
            Self::Any => f.write_str("ANY"),
            Self::AtLeast(count) => write!(f, "at least {count}"),
        }
    }
}
