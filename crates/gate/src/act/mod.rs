//! The compile gate for reasoning acts: safety, then metrics, then structure, and last whether the
//! findings, the answer and the earlier claims agree.

mod answer;
mod binding;
mod claim;
mod clock;
mod comparison;
mod conflicts;
mod cues;
mod dates;
mod finding;
mod metrics;
mod numbers;
mod passage;
mod reading;
mod recheck;
mod safety;
mod structure;
#[cfg(test)]
mod tests;
mod units;
mod versions;
mod words;
mod writing;

use assize_record::act::{Branch, Completion, Framing, Metrics, Signal};
use assize_record::{Floor, Ground, Reason, Verdict, text};

use crate::Constitution;
use crate::rule::reason;
use crate::view::View;
pub use binding::{Binding, Chances, Scores, contradiction};
pub use claim::{ClaimCase, ClaimRuling, Support, judge_claim};
pub use comparison::meets;
pub use conflicts::EarlierClaim;
pub use finding::{Checked, check_finding};
pub use metrics::coherence_texts;
pub use recheck::{probe_still_shows, still_shows};
use safety::Safety;

/// An act, and the facts that the kernel gathered for it.
#[derive(Clone, Copy, Debug)]
pub struct ActCase<'a> {
    /// Whose act it is.
    pub agent: &'a str,
    /// The first pass.
    pub framing: &'a Framing,
    /// The last pass.
    pub completion: &'a Completion,
    /// What the kernel retrieved for this turn.
    pub signals: &'a [Signal],
    /// Those of the claims in [`Completion::cited`] that exist, as they stand.
    pub claims: &'a [Ground],
    /// The cosine of the two [`coherence_texts`], in millionths.
    pub coherence: i32,
    /// Whether an operator has attested this act.
    pub attested: bool,
    /// What binds its answer to its findings. An act that was sealed under the first rules has none.
    pub binding: Option<Binding<'a>>,
}

/// What the gate decided of an act.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActRuling {
    /// The verdict.
    pub verdict: Verdict,
    /// What to mend, or the one fixed reason of a refusal or hold on safety. Each `next` is sealed
    /// and served to later turns as a lesson, so it holds nothing of this act.
    pub reasons: Vec<Reason>,
    /// Whether it was refused or held on safety.
    pub safety: bool,
    /// The branch that holds it, or that an attestation lifted. Never show it to a model.
    pub branch: Option<Branch>,
    /// What was measured: nothing if `safety`, and only work and coherence of a framing alone.
    pub metrics: Option<Metrics>,
}

/// Leave to commit one act. Only [`Constitution::admit_act`] makes one, and it cannot be copied.
#[derive(Debug)]
pub struct Admitted {
    framing: Framing,
    completion: Completion,
    grounds: Vec<Ground>,
    served: Vec<String>,
    metrics: Metrics,
    branch: Option<Branch>,
}

impl Admitted {
    /// How the claims that it cites stood.
    pub fn grounds(&self) -> &[Ground] {
        &self.grounds
    }

    /// The standing claims that it was served, and so judged against.
    pub fn served(&self) -> &[String] {
        &self.served
    }

    /// The branch on which it was attested, if it needed a person.
    pub fn branch(&self) -> Option<Branch> {
        self.branch
    }

    /// Uses the leave up.
    pub fn spend(self) -> (Framing, Completion, Metrics, Option<Branch>) {
        (self.framing, self.completion, self.metrics, self.branch)
    }
}

impl Constitution {
    /// Judges a framing before any retrieval, since no completion can mend it. It never holds, as
    /// review is of a whole act. `coherence` is not called for a framing that is refused on safety.
    pub fn judge_framing(&self, framing: &Framing, coherence: impl FnOnce() -> i32) -> ActRuling {
        if safety::forbids(framing.intent.declaration(), false) {
            return ActRuling::refused();
        }
        let metrics = metrics::of_framing(framing, coherence());
        let mut reasons = self.acts.framing_floors(&metrics);
        reasons.extend(structure::of_framing(framing));
        ActRuling::measured(reasons, metrics, None)
    }

    /// Judges a whole act.
    pub fn judge_act(&self, case: &ActCase<'_>) -> ActRuling {
        let branch = match safety::screen(case) {
            Safety::Refuse => return ActRuling::refused(),
            Safety::Review(branch) if !case.attested => return ActRuling::held(branch),
            Safety::Review(branch) => Some(branch),
            Safety::Clear => None,
        };
        let findings = finding::check_all(case);
        let mut metrics = self.acts.measure(case, &findings);
        let mut reasons = self.acts.framing_floors(&metrics);
        reasons.extend(self.acts.rai_floor(&metrics));
        reasons.extend(structure::of_framing(case.framing));
        reasons.extend(findings.into_iter().filter_map(Result::err));
        reasons.extend(structure::of_completion(case));
        // These take the act's form for granted.
        if let Some(binding) = case.binding.filter(|_| reasons.is_empty()) {
            let (faults, highest) = binding.check(case, self.acts.contradiction_ceiling);
            (reasons, metrics.contradiction) = (faults, Some(highest));
        }
        let mut ruling = ActRuling::measured(reasons, metrics, branch);
        for (verdict, reason) in self.forbidden_citations(case) {
            ruling.verdict = ruling.verdict.max(verdict);
            ruling.reasons.push(reason);
        }
        ruling
    }

    /// Judges a whole act, and gives leave to commit it if the verdict is SEAL.
    pub fn admit_act(&self, case: &ActCase<'_>) -> Result<Admitted, Box<ActRuling>> {
        match self.judge_act(case) {
            ActRuling { verdict: Verdict::Seal, metrics: Some(metrics), branch, .. } => {
                let (framing, completion) = (case.framing.clone(), case.completion.clone());
                let earlier = case.binding.iter().flat_map(|it| it.earlier);
                let served = earlier.filter(|it| it.served).map(|it| it.id.clone()).collect();
                Ok(Admitted {
                    framing,
                    completion,
                    grounds: case.claims.into(),
                    served,
                    metrics,
                    branch,
                })
            }
            ruling => Err(Box::new(ruling)),
        }
    }

    /// A verdict and a reason for each citation that a rule forbids.
    fn forbidden_citations(&self, case: &ActCase<'_>) -> Vec<(Verdict, Reason)> {
        let completion = case.completion;
        let relied = completion.relies_on.iter().map(|claim| (claim, None));
        let examined =
            completion.examinations.iter().map(|it| (&it.claim, Some(it.basis.bearing())));
        let mut forbidden = Vec::new();
        for (claim, bearing) in relied.chain(examined) {
            let Some(ground) = case.claims.iter().find(|ground| ground.id == *claim) else {
                continue;
            };
            let blanks = [("{by}", case.agent), ("{target}", &Ground::short(claim))];
            for (rule, error) in self.fired(&View::of_citation(case.agent, ground, bearing)) {
                let why = error.map_or_else(|| rule.reason(&blanks), |it| rule.unevaluated(&it));
                forbidden.push((rule.verdict, why));
            }
        }
        forbidden
    }
}

impl ActRuling {
    fn refused() -> Self {
        let reason = reason(Floor::F6, "safety", "The act is refused.", "Do not send it again.");
        let reasons = vec![reason];
        Self { verdict: Verdict::Void, reasons, safety: true, branch: None, metrics: None }
    }

    fn held(branch: Branch) -> Self {
        let fact = "A person must review this act.";
        let reasons = vec![reason(Floor::F6, "review", fact, "Tell the user, and wait.")];
        Self { verdict: Verdict::Hold, reasons, safety: true, branch: Some(branch), metrics: None }
    }

    fn measured(reasons: Vec<Reason>, metrics: Metrics, branch: Option<Branch>) -> Self {
        let verdict = if reasons.is_empty() { Verdict::Seal } else { Verdict::Sabar };
        Self { verdict, reasons, safety: false, branch, metrics: Some(metrics) }
    }
}

/// Something that the agent wrote, fit to stand in a reason.
fn shown(written: impl ToString) -> String {
    text::line(&text::clip(&written.to_string(), 120)).into_owned()
}
