//! Work, coherence and RAI, in integer millionths, and the floors that they must reach.

use std::collections::BTreeSet;

use assize_record::act::{Framing, Metrics, SubQuestion, WHOLE};
use assize_record::{Floor, Reason};

use super::ActCase;
use super::finding::Reach;
use super::passage::Passage;
use super::structure::is_written;
use crate::Acts;
use crate::rule::reason;

/// The number of sub-questions at which work is whole.
const FULL_WORK: usize = 4;

/// The two texts whose cosine is the coherence: what the act sets out to decide, and what it asks.
/// The question is in neither, or it could vouch for an intent or sub-questions that stray.
pub fn coherence_texts(Framing { intent, logic }: &Framing) -> (String, String) {
    let prompts: Vec<_> = logic.sub_questions.iter().map(|sub| sub.prompt.as_str()).collect();
    (intent.statement.clone(), prompts.join(" "))
}

impl Acts {
    pub(super) fn measure(
        &self,
        case: &ActCase<'_>,
        findings: &[Result<Reach, Reason>],
    ) -> Metrics {
        let ActCase { framing, completion, .. } = case;
        let subs = &framing.logic.sub_questions;
        let answered = subs.iter().filter(|sub| completion.finding(&sub.id).is_some()).count();
        let texts = [&completion.judgment.conjunction_prose, &completion.outcome.answer];
        let written = texts.iter().filter(|text| is_written(text)).count();
        let reaches = || findings.iter().map(|finding| finding.as_ref().ok());
        let reaching = |reach| reaches().filter(|found| *found >= Some(&reach)).count();
        let settled = reaches().zip(subs).map(|(reach, sub)| {
            completion.finding(&sub.id).filter(|_| reach == Some(&Reach::Settled))?.holds
        });
        let judged = !subs.is_empty() && framing.logic.rollup.apply(settled).is_some();

        let completeness = share(answered + written, subs.len() + texts.len());
        let grounding = share(reaching(Reach::Quoted), subs.len());
        let resolution = share(reaching(Reach::Settled) + usize::from(judged), subs.len() + 1);
        let parts = [completeness, grounding, resolution, case.coherence.clamp(0, WHOLE)];
        let rai = i32::try_from(self.rai_weights.sum_of(parts) / i64::from(WHOLE)).unwrap_or(0);
        Metrics { completeness, grounding, resolution, rai, ..of_framing(framing, case.coherence) }
    }

    pub(super) fn framing_floors(&self, metrics: &Metrics) -> Vec<Reason> {
        let work = "State the intent and the question in full, and give distinct sub-questions, \
                    each a real question with a standard that can be tested.";
        let coherence =
            "Name the subject in the intent's statement, and ask sub-questions about it.";
        let work = below("work", metrics.work, self.work_floor, work);
        let coherence = below("coherence", metrics.coherence, self.coherence_floor, coherence);
        work.into_iter().chain(coherence).collect()
    }

    pub(super) fn rai_floor(&self, metrics: &Metrics) -> Option<Reason> {
        let next = "Give each sub-question a finding, settled by a quote where the signals allow.";
        below("RAI", metrics.rai, self.rai_floor, next)
    }
}

/// The metrics that a framing has on its own.
pub(super) fn of_framing(framing: &Framing, coherence: i32) -> Metrics {
    let work = share(distinct_tests(framing).min(FULL_WORK), FULL_WORK);
    Metrics { work, coherence, ..Metrics::default() }
}

/// Counts the sub-questions that do work. Length counts for nothing, nor does one that repeats or
/// pads another, nor a further one that shares no word with the rest of the act.
fn distinct_tests(Framing { intent, logic }: &Framing) -> usize {
    if !is_phrase(&intent.statement) || !is_phrase(&logic.question) {
        return 0;
    }
    // A faulty standard has a reason of its own, which a lack of work would only obscure.
    let is_test = |sub: &&SubQuestion| is_phrase(&sub.prompt);
    let mut subject = content(&format!("{} {}", intent.statement, logic.question));
    let mut counted: Vec<BTreeSet<String>> = Vec::new();
    for words in logic.sub_questions.iter().filter(is_test).map(|sub| content(&sub.prompt)) {
        let repeats = counted.iter().any(|seen| seen.is_subset(&words) || words.is_subset(seen));
        if counted.is_empty() || !(repeats || words.is_disjoint(&subject)) {
            subject.extend(words.iter().cloned());
            counted.push(words);
        }
    }
    counted.len()
}

/// Whether `text` has two different words, and names something.
fn is_phrase(text: &str) -> bool {
    let passage = Passage::new(text);
    passage.words().collect::<BTreeSet<_>>().len() > 1 && !passage.content().is_empty()
}

fn content(text: &str) -> BTreeSet<String> {
    Passage::new(text).content().into_iter().map(Into::into).collect()
}

fn share(part: usize, whole: usize) -> i32 {
    let millionths = (part as u64 * u64::from(WHOLE.unsigned_abs())).checked_div(whole as u64);
    millionths.and_then(|millionths| millionths.try_into().ok()).unwrap_or(0)
}

fn below(metric: &str, value: i32, floor: i32, next: &str) -> Option<Reason> {
    (value < floor).then(|| {
        let [value, floor] = [value, floor].map(|n| f64::from(n) / f64::from(WHOLE));
        let fact = format!("The act's {metric} is {value}, below the floor of {floor}.");
        reason(Floor::F8, &metric.to_lowercase(), &fact, next)
    })
}
