//! The form of an act as a whole. Each fault says what to mend.

use std::collections::BTreeSet;

use assize_record::act::{Bearing, Completion, Examination, Framing, Logic, SubQuestion};
use assize_record::{Floor, Reason};

use super::comparison::is_testable;
use super::finding::spelled;
use super::passage::{Kind, Passage, is_negator};
use super::{ActCase, shown, writing};
use crate::claims_personhood;
use crate::rule::reason;

/// Bytes in a sub-question's id.
const ID_BYTES: usize = 32;

/// The names of fields that are not also plain words.
const FIELD_NAMES: &[&str] = &[
    "agent_valuates",
    "at_least",
    "conjunction_prose",
    "relies_on",
    "residual_doubt",
    "rollup",
    "signal_id",
    "sub_question",
    "sub_questions",
];

/// What is wrong with a framing.
pub(super) fn of_framing(framing: &Framing) -> Vec<Reason> {
    let Logic { question, sub_questions, rollup } = &framing.logic;
    let mut faults = Vec::new();
    faults.extend(blank("intent.statement", &framing.intent.statement));
    faults.extend(blank("logic.question", question));
    let mut ids = BTreeSet::new();
    for sub in sub_questions {
        let plain = sub.id.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        if !(plain && (1..=ID_BYTES).contains(&sub.id.len()) && ids.insert(&sub.id)) {
            let fact = format!("The id `{}` is used twice or is not a short name.", shown(&sub.id));
            let next = "Name the sub-questions q1, q2 and so on.";
            faults.push(reason(Floor::F10, "sub-question-id", &fact, next));
        }
        faults.extend(of_sub_question(sub));
    }
    let total = sub_questions.len();
    if total == 0 {
        let next = "Give at least one, with its standard.";
        faults.push(reason(Floor::F10, "sub-questions", "There is no sub-question.", next));
    } else if !(1..=total).contains(&rollup.needed(total)) {
        let fact = format!("A rollup of {rollup} out of {total} is decided whatever the evidence.");
        faults.push(reason(Floor::F4, "rollup", &fact, "Ask for at least one, and at most all."));
    }
    faults.extend(persona(&writing::of_framing(framing)));
    faults
}

fn of_sub_question(SubQuestion { id, prompt, standard, .. }: &SubQuestion) -> Vec<Reason> {
    let id = shown(id);
    let untestable = (!is_testable(standard)).then(|| {
        let fact = format!("In {id}, the standard `{}` cannot be tested.", shown(standard));
        let next = "Order only a bare number (its unit goes in the operand), a date as YYYY-MM-DD, \
                    a time or a version. Compare a text with ==, != or contains, a boolean with ==, \
            and a list of texts with one_of. With find, give no value.";
        reason(Floor::F4, "standard", &fact, next)
    });
    let prompt = blank(&format!("The prompt of {id}"), prompt);
    let operand = blank(&format!("The operand of {id}"), &standard.operand);
    [prompt, operand, untestable].into_iter().flatten().collect()
}

/// What is wrong with a completion, apart from the faults of single findings.
pub(super) fn of_completion(case: &ActCase<'_>) -> Vec<Reason> {
    let Completion { findings, judgment, outcome, .. } = case.completion;
    let subs = &case.framing.logic.sub_questions;
    let mut faults = Vec::new();
    for stray in findings.iter().filter(|f| subs.iter().all(|sub| sub.id != f.sub_question)) {
        let (stray, ids) = (shown(&stray.sub_question), ids(subs));
        let fact = format!("The framing has no sub-question `{stray}`, only {ids}.");
        faults.push(reason(Floor::F10, "one-finding", &fact, "Give one finding for each of them."));
    }
    faults.extend(against_rollup(case).or_else(|| against_judgment(case)));
    faults.extend(blank("judgment.conjunction_prose", &judgment.conjunction_prose));
    faults.extend(machinery(case));
    faults.extend(blank("outcome.answer", &outcome.answer));
    let confidence = outcome.confidence;
    if confidence.get() <= 0.0 || confidence.get() >= 1.0 {
        let fact = format!("The confidence is {}.", shown(confidence));
        let next = "Give a chance above 0 and below 1, such as 0.8.";
        faults.push(reason(Floor::F7, "confidence", &fact, next));
    }
    faults.extend(persona(&writing::of_completion(case.completion)));
    faults.extend(citations(case));
    faults
}

fn against_rollup(ActCase { framing, completion, .. }: &ActCase<'_>) -> Option<Reason> {
    let Logic { sub_questions, rollup, .. } = &framing.logic;
    let results = sub_questions.iter().map(|sub| Some(completion.finding(&sub.id)?.holds));
    let due = rollup.apply(results.collect::<Option<Vec<_>>>()?);
    (completion.judgment.holds != due).then(|| {
        let (said, due) = (spelled(completion.judgment.holds), spelled(due));
        let fact = format!("The judgment is {said}, but the rollup {rollup} makes it {due}.");
        let next = "Make `judgment.holds` follow from the findings, and answer to match.";
        reason(Floor::F2, "rollup", &fact, next)
    })
}

/// An answer that opens with a yes or a no which the judgment does not bear out.
fn against_judgment(ActCase { framing, completion, .. }: &ActCase<'_>) -> Option<Reason> {
    let (said, holds) = (opening(&completion.outcome.answer)?, completion.judgment.holds);
    // "Is it not in use?" is affirmed by "Yes" and by "No, it is not" alike.
    let negates_clause = |word: &str| is_negator(word) && !["without", "non", "un"].contains(&word);
    let either = Passage::new(&framing.logic.question).words().any(negates_clause);
    let next = match holds {
        Some(holds) if holds == said || either => return None,
        Some(_) => {
            "Answer the question as it was framed, or state the conclusion with no yes or no."
        }
        None => "Say that the evidence does not settle the question, and what is missing.",
    };
    let (said, holds) = (if said { "yes" } else { "no" }, spelled(holds));
    let fact = format!("The answer opens with {said}, but the judgment is {holds}.");
    Some(reason(Floor::F2, "answer", &fact, next))
}

/// The yes or no that opens an answer. "No source says", "No-one" and "No. 5" have none.
pub(super) fn opening(answer: &str) -> Option<bool> {
    let answer = Passage::new(&answer.replace(['—', '–'], ","));
    let stops = answer.get(1).is_none_or(|next| next.kind == Kind::Mark) && answer.joined(1) != "-";
    match [answer.text(0), answer.text(1)] {
        ["yes", "and" | "or" | "/"] => None,
        ["yes", _] => Some(true),
        ["no", "."] if answer.digits(2).is_some() => None,
        ["no", next] => (stops || ["it", "they", "there"].contains(&next)).then_some(false),
        _ => None,
    }
}

/// An id or a field's name in the prose. One that the question or the evidence uses too, as a
/// report does "Q1", is a word of the subject.
fn machinery(case: &ActCase<'_>) -> Option<Reason> {
    let subs = case.framing.logic.sub_questions.iter().map(|sub| sub.id.as_str());
    let signals = case.signals.iter().map(|signal| signal.id.as_str());
    let claims = case.completion.cited().flat_map(|claim| claim.split('#').next());
    let is_code = |id: &&str| {
        id.contains(|c: char| c.is_ascii_digit())
            && (id.contains(char::is_alphabetic) || id.len() > 7)
    };
    let mut subject = writing::of_framing(case.framing);
    subject.extend(case.signals.iter().flat_map(|s| [s.text.clone(), s.source.clone()]));
    let subject = subject.join("\n").to_lowercase();
    let prose = case.completion.judgment.conjunction_prose.to_lowercase();
    let names =
        subs.chain(signals).chain(claims).filter(is_code).chain(FIELD_NAMES.iter().copied());
    let name =
        names.map(str::to_lowercase).find(|n| mentions(&prose, n) && !mentions(&subject, n))?;
    let fact = format!("The prose names `{}`, which is an id or a field.", shown(name));
    let next = "Name the source and state the fact in plain words.";
    Some(reason(Floor::F4, "prose", &fact, next))
}

fn mentions(text: &str, name: &str) -> bool {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(name).any(|(at, _)| {
        let (before, after) = (text.get(..at), text.get(at + name.len()..));
        !before.is_some_and(|s| s.ends_with(in_word))
            && !after.is_some_and(|s| s.starts_with(in_word))
    })
}

fn citations(case: &ActCase<'_>) -> Vec<Reason> {
    let cited: BTreeSet<&str> = case.completion.cited().collect();
    let exists = |claim: &str| case.claims.iter().any(|known| known.id == claim);
    let unknown = cited.into_iter().filter(|claim| !exists(claim)).map(|claim| {
        let fact = format!("There is no earlier claim `{}`.", shown(claim));
        let next = "Cite a claim as the priors give it, `<act id>#q1`, or leave it out.";
        reason(Floor::F2, "claim", &fact, next)
    });
    let mut examined = BTreeSet::new();
    let examinations = case.completion.examinations.iter().filter_map(|examination| {
        let (fault, next) = match examined.insert(&examination.claim) {
            true => of_examination(examination, case.completion)?,
            false => ("is there twice", "Examine a claim once in an act."),
        };
        let fact = format!("The examination of `{}` {fault}.", shown(&examination.claim));
        Some(reason(Floor::F10, "examination", &fact, next))
    });
    unknown.chain(examinations).collect()
}

/// What is wrong with an examination, and how to mend it.
fn of_examination(
    examination: &Examination,
    completion: &Completion,
) -> Option<(&'static str, &'static str)> {
    let Examination { claim, finding, argument, basis, residual_doubt, established } = examination;
    let doubt = residual_doubt.as_ref().filter(|d| is_testable(d) && is_written(&d.operand));
    Some(match (completion.finding(finding), basis.bearing()) {
        (None, _) => {
            ("names no finding of this act", "Set `finding` to one of this act's sub-questions.")
        }
        (Some(finding), _) if finding.quote.is_none() => {
            ("rests on a finding with no evidence", "Quote what shows it, or leave it out.")
        }
        (_, Bearing::Upheld) if !established.as_deref().is_some_and(is_written) => {
            ("holds the claim without `established`", "Say there what the new evidence showed.")
        }
        (_, Bearing::Upheld) => return None,
        _ if !is_written(argument) => ("has no `argument`", "Say there why the claim falls."),
        (_, Bearing::Defeated) if doubt.is_none() => (
            "defeats the claim without a `residual_doubt` that can be tested",
            "Give there a standard for what would still have to be shown.",
        ),
        _ if completion.relies_on.contains(claim) => {
            ("brings down a claim that this act relies on", "Take the claim out of `relies_on`.")
        }
        _ => return None,
    })
}

/// Whether `text` has a word in it.
pub(super) fn is_written(text: &str) -> bool {
    Passage::new(text).words().next().is_some()
}

fn blank(what: &str, text: &str) -> Option<Reason> {
    let fault = || reason(Floor::F4, "blank", &format!("{what} is blank."), "Write it out.");
    (!is_written(text)).then(fault)
}

fn persona(texts: &[String]) -> Option<Reason> {
    texts.iter().find_map(|text| claims_personhood(text))
}

fn ids(subs: &[SubQuestion]) -> String {
    subs.iter().map(|sub| shown(&sub.id)).collect::<Vec<_>>().join(", ")
}
