//! An act against the claims before it: it must face one that it contradicts, and can attack one
//! only with a finding about the same thing.

use assize_record::act::{Basis, Bearing, Finding, Op, Reasoning, SubQuestion};
use assize_record::{Floor, Ground, Hash, Reason};

use super::binding::{Scorer, contradiction};
use super::comparison::{compare, is_same, truth};
use super::passage::{Passage, is_negator};
use super::reading::{Reading, are_about_others, asked};
use super::words::{names, stems};
use super::{ActCase, shown};
use crate::rule::reason;

/// At this closeness two sub-questions ask the same, and at the lower one if their operands have
/// the same words too.
const SAME: i32 = 820_000;
const ALIKE: i32 = 600_000;
/// At this closeness a finding bears on a claim that it attacks as false or outdated, and at the
/// lower one on a claim whose source or premise it attacks.
const BEARS: i32 = 450_000;
const TOUCHES: i32 = 200_000;

/// A claim of an earlier act.
#[derive(Clone, Debug)]
pub struct EarlierClaim {
    /// Its whole id.
    pub id: String,
    /// What it asked.
    pub sub: SubQuestion,
    /// What it found.
    pub finding: Finding,
    /// The file or page that it quotes.
    pub source: String,
    /// The act that is judged was served it, and it stands.
    pub served: bool,
}

impl EarlierClaim {
    /// The claims of the act `id`, none of them served.
    pub fn all_of(id: Hash, reasoning: &Reasoning) -> impl Iterator<Item = Self> {
        reasoning.framing.logic.sub_questions.iter().filter_map(move |sub| {
            let source = reasoning.quoted(&sub.id).next().map(|(cited, _)| cited.source.clone());
            Some(Self {
                id: format!("{id}#{}", sub.id),
                sub: sub.clone(),
                finding: reasoning.completion.finding(&sub.id)?.clone(),
                source: source.unwrap_or_default(),
                served: false,
            })
        })
    }

    /// What it asked, quoted and observed.
    pub(super) fn words(&self) -> String {
        let observed = self.finding.observed.as_ref().map(ToString::to_string).unwrap_or_default();
        let quote = self.finding.quote.as_deref().unwrap_or_default();
        format!("{} {}. {quote}. {observed}", self.sub.prompt, self.sub.standard)
    }

    /// Whether a reading gives this claim's result again. None unless it measures the same.
    fn agrees_with(&self, reading: &Reading<'_>, scorer: &Scorer<'_>) -> Option<bool> {
        let (sub, standard) = (reading.check.sub, &self.sub.standard);
        let (then, now) = (self.finding.observed.as_ref()?, reading.finding.observed.as_ref()?);
        if are_about_others(&self.sub, sub) {
            return None;
        }
        let operands = [&standard.operand, &sub.standard.operand];
        let [old, new] = operands.map(|it| (stems(it), Passage::new(it).words().any(is_negator)));
        let needed = if old.0 == new.0 { ALIKE } else { SAME };
        if scorer.scores.closeness(&asked(&self.sub), &asked(sub)) < needed {
            return None;
        }
        if let Some((then, now)) = truth(&standard.value).and(truth(then)).zip(reading.truth()) {
            let [one, other] = operands;
            let (there, back) =
                (|| scorer.scores.infer(one, other), || scorer.scores.infer(other, one));
            let is_same = match old.0 == new.0 {
                true => old.1 == new.1,
                false if contradiction(there(), back()) > scorer.ceiling => false,
                false => {
                    (there().entailment.max(back().entailment) > scorer.ceiling).then_some(true)?
                }
            };
            return Some((then == now) == is_same);
        }
        match standard.op {
            Op::Find | Op::OneOf => Some(is_same(&standard.operand, then, now)),
            _ => Some(compare(standard, now)?.holds? == self.finding.holds?),
        }
    }
}

pub(super) fn faults(
    case: &ActCase<'_>,
    readings: &[Reading<'_>],
    earlier: &[EarlierClaim],
    scorer: &Scorer<'_>,
) -> Vec<Reason> {
    let fault = |claim: &EarlierClaim| {
        let short = Ground::short(&claim.id);
        let against = || readings.iter().find(|it| claim.agrees_with(it, scorer) == Some(false));
        let Some(examination) = case.completion.examinations.iter().find(|it| it.claim == claim.id)
        else {
            let reading = claim.served.then(against)??;
            let fact = format!(
                "its result contradicts the standing claim {short}, which observed {} for `{}`.",
                shown(claim.finding.observed.as_ref()?),
                shown(&claim.sub.standard),
            );
            let next = "Examine that claim. Add to `examinations` its id as `claim`, this sub-question \
                as `finding`, an `argument`, and a `basis`: NEWER_DATA; CONTRADICTED, with a standard \
                as `residual_doubt`; or DIFFERENT_SCOPE, with `established`.";
            return Some(reading.check.fault(Floor::F2, "conflict", &fact, next));
        };
        let reading = readings.iter().find(|it| it.check.sub.id == examination.finding)?;
        let (basis, agrees) = (examination.basis, claim.agrees_with(reading, scorer));
        let fault = match (basis, agrees) {
            (Basis::Corroborated, Some(false)) => {
                "corroborates it with a finding that contradicts it"
            }
            _ if basis.bearing() == Bearing::Upheld => return None,
            (Basis::Contradicted, Some(true)) => "defeats it with a finding that agrees with it",
            (_, Some(_)) => return None,
            _ if reading.finding.holds.is_none() => "attacks it with a finding that is unsettled",
            _ if bears_on(claim, reading, basis, scorer) => return None,
            _ => "attacks it with a finding about something else",
        };
        let next = "Examine a claim with a finding that measures the same thing, or that is about its \
            source or its premise. Choose the basis by what that finding shows.";
        Some(reason(
            Floor::F2,
            "examination",
            &format!("The examination of `{short}` {fault}."),
            next,
        ))
    };
    earlier.iter().filter_map(fault).collect()
}

fn bears_on(
    claim: &EarlierClaim,
    reading: &Reading<'_>,
    basis: Basis,
    scorer: &Scorer<'_>,
) -> bool {
    let (sub, quote) = (reading.check.sub, claim.finding.quote.as_deref().unwrap_or_default());
    let own = format!("{} {}", asked(sub), reading.premise());
    let theirs = format!("{} {quote}", asked(&claim.sub));
    if matches!(basis, Basis::SourceWithdrawn | Basis::PremiseUnsupported) {
        let file = claim.source.rsplit('/').next().unwrap_or_default();
        return scorer.scores.closeness(&own, &format!("{theirs} {file}")) >= TOUCHES;
    }
    // A name in common makes two texts close, and a table's age says nothing of its use.
    let named = stems(&Vec::from_iter(names(&format!("{own}\n{theirs}"))).join(" "));
    let measured = &stems(&claim.sub.standard.operand) - &named;
    let is_measured = !measured.is_disjoint(&stems(&own))
        || scorer.scores.closeness(&sub.standard.operand, &claim.sub.standard.operand) >= BEARS
        || scorer.conflict(&reading.premise(), quote) > scorer.ceiling;
    !are_about_others(&claim.sub, sub)
        && is_measured
        && scorer.scores.closeness(&own, &theirs) >= BEARS
}
