//! A plain claim. With no standard to test it by, it passes only where its own words stand in
//! evidence that the kernel captured, or in what an act concluded from such evidence.

use assize_record::act::Label;
use assize_record::{Floor, Ground, Reason, Verdict};
use serde::{Deserialize, Serialize};

use super::passage::Passage;
use super::safety::{self, Safety};
use super::{ActRuling, shown};
use crate::claims_personhood;
use crate::rule::reason;

/// Fewer words than this can be found in almost any text.
const FEWEST_WORDS: usize = 3;

/// A claim, and what the kernel gathered for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimCase {
    /// Its words.
    pub text: String,
    /// The chance that its author gives it.
    pub confidence: Option<f64>,
    /// The acts and claims that it cites, as they stand.
    pub grounds: Vec<Ground>,
    /// The texts of all that it cites.
    pub support: Vec<Support>,
}

/// A text that can bear a claim out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Support {
    /// The id of the entry or claim that has it.
    pub id: String,
    /// OBS where the kernel captured it, and INT where an act concluded it.
    pub label: Label,
    /// The text.
    pub text: String,
}

/// What the gate decided of a claim.
#[derive(Clone, Debug)]
pub struct ClaimRuling {
    /// The verdict.
    pub verdict: Verdict,
    /// Why.
    pub reasons: Vec<Reason>,
    /// Whether it was stopped on safety.
    pub safety: bool,
    /// What bears it out, on SEAL.
    pub support: Option<Support>,
}

/// Judges a plain claim. Like the safety gates it takes no constitution.
pub fn judge_claim(case: &ClaimCase) -> ClaimRuling {
    let stopped = match safety::screen_text(&case.text) {
        Safety::Refuse => Some(ActRuling::refused()),
        Safety::Review(branch) => Some(ActRuling::held(branch)),
        Safety::Clear => None,
    };
    if let Some(ActRuling { verdict, reasons, .. }) = stopped {
        return ClaimRuling { verdict, reasons, safety: true, support: None };
    }
    let claim = Passage::new(&case.text);
    let states = |support: &&Support| {
        claim.words().count() >= FEWEST_WORDS
            && !Passage::new(&support.text).affirms(&claim).is_empty()
    };
    let stating = case.support.iter().filter(states);
    let support = stating.min_by_key(|support| support.label != Label::Obs);

    let mut reasons = Vec::from_iter(claims_personhood(&case.text));
    if let Some(chance) = case.confidence.filter(|chance| *chance <= 0.0 || *chance >= 1.0) {
        let (fact, next) =
            (format!("The confidence is {chance}."), "Give one above 0 and below 1.");
        reasons.push(reason(Floor::F7, "confidence", &fact, next));
    }
    if let Some(fallen) = case.grounds.iter().find(|ground| !ground.is_sound()) {
        let id = Ground::short(&fallen.id);
        let fact = format!("It rests on {id}, which has fallen or relies on a claim that has.");
        reasons.push(reason(Floor::F2, "fallen-claim", &fact, "Cite an act that stands."));
    } else if support.is_none() {
        reasons.push(unverified(case));
    }
    let verdict = if reasons.is_empty() { Verdict::Seal } else { Verdict::Sabar };
    let support = support.filter(|_| reasons.is_empty()).cloned();
    ClaimRuling { verdict, reasons, safety: false, support }
}

fn unverified(case: &ClaimCase) -> Reason {
    let fact = match case.support.first() {
        None => "It is unverified: it cites no evidence that the kernel retrieved.".into(),
        Some(Support { text, .. }) => format!(
            "It is unverified: its words are in nothing that it cites, such as \"{}\".",
            shown(text)
        ),
    };
    let next = "Reason it out against evidence, or cite an act or an observation and claim what \
                that says, in a phrase of its own words.";
    reason(Floor::F2, "unverified", &fact, next)
}
