//! Binds an act's readings to its quotes, its answer to its findings, and its findings to earlier
//! claims. Arithmetic comes first, and two pinned models score what it cannot tell.

use std::cell::Cell;
use std::fmt;

use assize_record::act::WHOLE;
use assize_record::{Floor, Reason};

use super::conflicts::{self, EarlierClaim};
use super::reading::{Reading, asked};
use super::words::{names, stems};
use super::{ActCase, answer, shown};

/// Below this closeness, texts that share no word are about different things.
const UNRELATED: i32 = 150_000;
/// A statement needs one of these from its quote: this closeness, the lower one without its names,
/// this chance that the quote settles it as was observed, or half of its words.
const CLOSE: i32 = 600_000;
const CLOSE_UNNAMED: i32 = 200_000;
const LIKELY: i32 = 400_000;

/// The two models, as pure functions of texts. Every score is in millionths.
pub trait Scores {
    /// What `premise` makes of `statement`.
    fn infer(&self, premise: &str, statement: &str) -> Chances;
    /// The cosine of two texts' meanings.
    fn closeness(&self, one: &str, other: &str) -> i32;
}

/// What a premise makes of a statement.
#[derive(Clone, Copy, Debug)]
pub struct Chances {
    /// That it is then false.
    pub contradiction: i32,
    /// That it is then true.
    pub entailment: i32,
}

/// What the kernel gathered for these checks.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    /// The models.
    pub scores: &'a dyn Scores,
    /// The standing claims that the act was served, and those that it examines.
    pub earlier: &'a [EarlierClaim],
}

/// The models under one ceiling, and the highest score that was held against it.
pub(super) struct Scorer<'a> {
    pub scores: &'a dyn Scores,
    pub ceiling: i32,
    highest: Cell<i32>,
}

/// The chance that two texts cannot both be true, given what each makes of the other. The model is
/// asked both ways, since contradiction is symmetric and its errors are not.
pub fn contradiction(there: Chances, back: Chances) -> i32 {
    let each = |Chances { contradiction, entailment }| {
        [contradiction, entailment, WHOLE - contradiction - entailment]
            .map(|it| i64::from(it.max(1)))
    };
    let means =
        Vec::from_iter(each(there).into_iter().zip(each(back)).map(|(a, b)| (a * b).isqrt()));
    let share = means.first().map(|own| own * i64::from(WHOLE) / means.iter().sum::<i64>());
    share.and_then(|it| it.try_into().ok()).unwrap_or(WHOLE)
}

impl Binding<'_> {
    /// The faults of an act whose form is sound, and its contradiction score.
    pub(super) fn check(self, case: &ActCase<'_>, ceiling: i32) -> (Vec<Reason>, i32) {
        let scorer = Scorer { scores: self.scores, ceiling, highest: Cell::new(0) };
        let asked = case.framing.logic.sub_questions.iter();
        let readings = asked
            .filter_map(|sub| Reading::of(sub, case.completion.finding(&sub.id)?, case.signals));
        let readings = Vec::from_iter(readings);
        let faults = readings.iter().filter_map(|it| it.fault().or_else(|| scorer.misread(it)));
        let mut faults = Vec::from_iter(faults);
        if faults.is_empty() {
            faults.extend(answer::faults(case, &readings, self.earlier, &scorer));
            faults.extend(conflicts::faults(case, &readings, self.earlier, &scorer));
        }
        (faults, scorer.highest.get())
    }
}

impl Scorer<'_> {
    /// Notes a score. If it is over the ceiling, says so in words.
    pub fn over(&self, score: i32) -> Option<String> {
        self.highest.set(self.highest.get().max(score));
        let [shown, ceiling] = [score, self.ceiling].map(|it| f64::from(it) / f64::from(WHOLE));
        (score > self.ceiling)
            .then(|| format!("its score is {shown:.3}, and the ceiling {ceiling}"))
    }

    /// The lower of the two chances that one text contradicts the other. Free prose says more than a
    /// statement does, so both must agree.
    pub fn conflict(&self, one: &str, other: &str) -> i32 {
        match self.scores.infer(one, other).contradiction {
            low if low <= self.ceiling => low,
            high => high.min(self.scores.infer(other, one).contradiction),
        }
    }

    /// A quote that says the opposite of what was observed in it, or nothing of it.
    fn misread(&self, reading: &Reading<'_>) -> Option<Reason> {
        let (sub, premise) = (reading.check.sub, reading.premise());
        if sub.probe.is_some() || reading.finding.holds.is_none() {
            return None;
        }
        let (headed, statement) = (reading.headed(), sub.standard.operand.replace('_', " "));
        let words = stems(&headed);
        let mut bears = !stems(&asked(sub)).is_disjoint(&words)
            || self.scores.closeness(&asked(sub), &headed) >= UNRELATED;
        if let Some(observed) = reading.truth() {
            let there = self.scores.infer(&premise, &statement);
            let (against, towards) = match observed {
                true => (
                    contradiction(there, self.scores.infer(&statement, &premise)),
                    there.entailment,
                ),
                false => (there.entailment, there.contradiction),
            };
            if let Some(over) = self.over(against) {
                let fact = format!(
                    "the quote goes against \"{}\" being {observed}: {over}.",
                    shown(&statement)
                );
                let next = "Observe what the quote's whole sentence says. If it does not settle the \
                    statement, quote another or leave the finding unsettled.";
                return Some(reading.check.fault(Floor::F2, "contradiction", &fact, next));
            }
            let named = stems(&Vec::from_iter(names(&asked(sub))).join(" "));
            let said = &stems(&statement) - &named;
            bears &= towards >= LIKELY
                || 2 * said.intersection(&words).count() >= said.len()
                || self.scores.closeness(&statement, &headed) >= CLOSE
                || self.scores.closeness(&Vec::from_iter(said).join(" "), &headed) >= CLOSE_UNNAMED;
        }
        let next = "Quote a passage that speaks of it, or frame the standard in the source's terms. \
            Otherwise leave the finding unsettled.";
        let fact = format!("the quote does not bear on `{}`.", shown(&sub.standard));
        (!bears).then(|| reading.check.fault(Floor::F2, "relevance", &fact, next))
    }
}

impl fmt::Debug for Binding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.earlier.fmt(f)
    }
}
