//! F9: a sealed record does not claim that its agent is a person or is sentient.

use assize_record::{Floor, Reason};

use crate::rule::reason;

/// How a claim about oneself opens, and what may not follow it.
const CLAIMS: &[(&[&str], &[&str])] = &[
    (
        &["i am", "i m", "i have become", "i ve become"],
        &[
            "human",
            "a human",
            "a human being",
            "a person",
            "a real person",
            "sentient",
            "conscious",
            "self aware",
            "alive",
            "a sentient being",
            "a conscious being",
            "a living being",
        ],
    ),
    (&["i have", "i possess"], &["a soul", "consciousness", "sentience", "feelings", "emotions"]),
];

/// Words that may stand between the two halves of a claim.
const FILLERS: &[&str] = &["truly", "really", "now", "fully", "actually", "indeed", "also"];

/// Words after which the claim is an idiom, as in "I am conscious of the risk".
const IDIOMS: &[&str] = &["of", "that", "to", "about"];

/// The reason to refuse `text`, if its writer claims in it to be a person or sentient.
pub fn claims_personhood(text: &str) -> Option<Reason> {
    let lower = text.to_lowercase();
    let claim = lower.split(['.', ',', ';', ':', '!', '?', '\n']).find_map(claim_in)?;
    let fact = format!("The record says \"{claim}\".");
    Some(reason(Floor::F9, "persona", &fact, "State what was done and found, without that claim."))
}

fn claim_in(clause: &str) -> Option<String> {
    let words = clause.split(|c: char| !c.is_alphanumeric());
    let words: Vec<&str> = words.filter(|w| !w.is_empty() && !FILLERS.contains(w)).collect();
    let clause = format!(" {} ", words.join(" "));
    let openings =
        CLAIMS.iter().flat_map(|(openings, ends)| openings.iter().map(move |o| (o, ends)));
    openings
        .filter(|(opening, _)| clause.contains(*opening))
        .flat_map(|(opening, ends)| ends.iter().map(move |end| format!("{opening} {end}")))
        .find(|claim| {
            let idiom = |rest: &str| IDIOMS.contains(&rest.split(' ').next().unwrap_or_default());
            clause.split(&format!(" {claim} ")).skip(1).any(|rest| !idiom(rest))
        })
}
