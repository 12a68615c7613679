//! One rule: a Cedar `forbid` policy, what it means, and its examples.

use std::sync::OnceLock;

use assize_record::{Floor, Reason, Verdict};
use cedar_policy_core::ast::Request;
use serde::Deserialize;

use crate::Error;
use crate::compiled::Condition;
use crate::view::{Subject, View};

/// A rule of the constitution.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Its name.
    pub id: String,
    /// The floor that it serves.
    pub floor: Floor,
    /// The verdict when it fires.
    pub verdict: Verdict,
    /// How many operators must sign to lift its hold.
    #[serde(default = "one")]
    pub approvals: usize,
    verbs: Vec<Subject>,
    pub(crate) when: Option<String>,
    /// What it says when it fires, with blanks such as `{by}` and `{target}`.
    pub fact: String,
    next: String,
    fires: Vec<View>,
    spares: Vec<View>,
    #[serde(skip)]
    compiled: OnceLock<Result<Condition, String>>,
}

fn one() -> usize {
    1
}

impl Rule {
    /// Whether the rule is about this view's verb. Only then need it be compiled.
    pub(crate) fn concerns(&self, view: &View) -> bool {
        view.verb.is_some_and(|verb| self.verbs.contains(&verb))
    }

    /// Whether it fires. An error in its condition is returned, and is a refusal.
    pub(crate) fn fires(&self, request: &Request) -> Result<bool, String> {
        let Some(when) = &self.when else { return Ok(true) };
        let compiled = || Condition::compile(when).map_err(|error| error.to_string());
        self.compiled.get_or_init(compiled).as_ref()?.holds(request)
    }

    /// What it says when it fires, with these values in its blanks.
    pub(crate) fn reason(&self, blanks: &[(&str, &str)]) -> Reason {
        reason(self.floor, &self.id, &fill(&self.fact, blanks), &self.next)
    }

    pub(crate) fn unevaluated(&self, error: &str) -> Reason {
        let fact = format!("The rule `{}` cannot be evaluated: {error}.", self.id);
        reason(self.floor, &self.id, &fact, "Ask the user to run `assize policy test`.")
    }

    pub(crate) fn is_about_acts(&self) -> bool {
        self.verbs.iter().any(|verb| matches!(verb, Subject::Citation(_)))
    }

    pub(crate) fn check_form(&self) -> Result<(), Error> {
        let fault = if self.verdict == Verdict::Seal {
            "has the verdict SEAL, but a rule can only forbid: use SABAR, HOLD or VOID"
        } else if self.approvals == 0 {
            "asks for 0 approvals; a hold takes at least 1"
        } else if self.verdict == Verdict::Hold && self.is_about_acts() {
            "is about an act's citations, which no approval lifts: use SABAR or VOID"
        } else if self.when.as_deref().is_some_and(is_too_deep) {
            "has a `when` of over 8,192 bytes or 128 brackets; split it into several rules"
        } else if self.verbs.is_empty() {
            "names no verb"
        } else if self.fires.is_empty() || self.spares.is_empty() {
            "needs at least one example in `fires` and one in `spares`"
        } else {
            return Ok(());
        };
        Err(self.fault(fault))
    }

    pub(crate) fn check_examples(&self) -> Result<usize, Error> {
        for (list, examples, wanted) in
            [("fires", &self.fires, true), ("spares", &self.spares, false)]
        {
            for (number, example) in (1..).zip(examples) {
                let mut view = example.clone();
                view.verb = view.verb.or(self.verbs.first().copied());
                let request = view.request().map_err(|error| self.fault(error.to_string()))?;
                let fired = self.fires(&request);
                let fired = fired.map_err(|error| self.fault(format!("has an error: {error}")))?;
                if (fired && self.concerns(&view)) != wanted {
                    return Err(self.fault(format!("fails example {number} in `{list}`")));
                }
            }
        }
        Ok(self.fires.len() + self.spares.len())
    }

    pub(crate) fn fault(&self, fault: impl Into<String>) -> Error {
        Error::Rule { id: self.id.clone(), fault: fault.into() }
    }
}

/// Cedar's parser recurses with no bound, and a server reads the policies of its clients.
fn is_too_deep(when: &str) -> bool {
    when.len() > 8192 || when.matches(['(', '[', '{']).count() > 128
}

pub(crate) fn reason(floor: Floor, rule: &str, fact: &str, next: &str) -> Reason {
    Reason { floor, rule: rule.into(), fact: fact.into(), lost: Vec::new(), next: next.into() }
}

/// Fills in a template. A value is never searched for further blanks.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let Some(((blank, value), rest)) = values.split_first() else { return template.into() };
    template.split(blank).map(|part| fill(part, rest)).collect::<Vec<_>>().join(value)
}
