//! Whether the answer and the prose say what the findings show, and no more.

use assize_record::act::{Completion, Logic, Number, Op, Value};
use assize_record::{Floor, Reason};

use super::binding::Scorer;
use super::comparison::{compare, text};
use super::conflicts::EarlierClaim;
use super::finding::spelled;
use super::numbers::{Figure, figures};
use super::passage::{Passage, is_listed, is_negator, within};
use super::reading::Reading;
use super::structure::opening;
use super::words::*;
use super::{ActCase, dates, shown, units};
use crate::rule::reason;

/// With one of these, a figure is a bound and not the value.
const BOUNDS: &str = "than under over below above within least most limit threshold exceeds exceed \
    before after since newer older later earlier shorter longer less more fewer maximum minimum \
    required requires meets met target budget allowed up < > ≤ ≥";
/// With one of these, an answer says that it is no answer.
const DOUBTS: &str = "unknown unsettled unclear uncertain undetermined insufficient inconclusive \
    unverified unconfirmed unanswered missing";
/// The same after a negator, or after "nothing".
const KNOWING: &str = "settle say said tell told know known determine find found evidence source \
    document state show shown confirm establish answer enough clear mention verify information record \
    decide give given";
/// A question with one of these has several parts, so a clause that repeats it may answer only one.
const PARTS: &str = "and or without unless if while but except";
/// Words that end one clause and open the next.
const JOINTS: &str = "so therefore thus hence because since but that which means";
/// A found text of more words than this may be put in other words.
const QUOTED_WORDS: usize = 2;

pub(super) fn faults(
    case: &ActCase<'_>,
    readings: &[Reading<'_>],
    earlier: &[EarlierClaim],
    scorer: &Scorer<'_>,
) -> Vec<Reason> {
    let Completion { judgment, outcome, .. } = case.completion;
    let (logic, answer, prose) =
        (&case.framing.logic, &*outcome.answer, &*judgment.conjunction_prose);
    let mut known = vec![logic.question.clone(), case.framing.intent.statement.clone()];
    for sub in &logic.sub_questions {
        known.extend([sub.prompt.clone(), sub.standard.to_string()]);
        known.extend(sub.probe.clone());
    }
    known.extend(readings.iter().flat_map(|it| it.finding.observed.as_ref().map(Value::to_string)));
    known.extend(readings.iter().map(Reading::headed));
    let mut served = Vec::from_iter(earlier.iter().map(EarlierClaim::words));
    for it in case.signals {
        let times = it.origin.modified.into_iter().chain([it.captured]);
        served.extend(
            [format!("{} {}", it.source, it.place)]
                .into_iter()
                .chain(times.map(|it| it.to_string())),
        );
    }
    let for_answer = unquoted(answer, &known, &served, logic).map(|figure| ("answer", figure));
    served.extend(case.signals.iter().map(|it| it.text.clone()));
    let stray = for_answer.or_else(|| Some(("prose", unquoted(prose, &known, &served, logic)?)));
    let stray = stray.map(|(part, figure)| {
        let fact = format!("The {part} states {}, which no finding quotes.", shown(figure));
        reason(Floor::F2, part, &fact, "State only figures that you quote, or quote this one too.")
    });

    let fault = stray
        .or_else(|| readings.iter().find_map(|it| other_value(answer, it)))
        .or_else(|| overconfident(case))
        .or_else(|| against_question("answer", answer, case, scorer))
        .or_else(|| against_question("prose", prose, case, scorer))
        .or_else(|| against_quote(answer, readings, scorer));
    Vec::from_iter(fault)
}

/// The figures of `passage` that state an amount. "No", "one" and "second" seldom do.
fn amounts(passage: &Passage) -> Vec<Figure> {
    let mut found = figures(passage, &Passage::new(""));
    let spans = Vec::from_iter(found.iter().map(|it| it.span.clone()));
    found.retain(|Figure { span, values }| {
        let in_digits = span.clone().any(|at| passage.digits(at).is_some());
        let is_ordinal =
            passage.text(span.start) == "third" || passage.text(span.start).ends_with("th");
        (in_digits || !is_ordinal && values.iter().any(|it| it.get() > 2.0))
            && !spans
                .iter()
                .any(|other| other != span && other.start < span.end && span.start < other.end)
    });
    found
}

/// The first figure of `said` that is not `known`, does not follow from two that are, and is not
/// `served` either.
fn unquoted(said: &str, known: &[String], served: &[String], logic: &Logic) -> Option<String> {
    let said = Passage::new(said);
    let [known, served] = [known, served].map(|texts| Passage::new(&texts.join(" ; ")));
    let days = |passage: &Passage| {
        Vec::from_iter((0..passage.len()).flat_map(|at| dates::at(passage, at)))
    };
    let (said_days, known_days) = (days(&said), [&known, &served].map(days));
    let is_stray = |Figure { span, values }: &Figure| {
        let written = Passage::new(&said.written(span));
        let unit = Passage::new(&format!("in {}", said.text(span.end)));
        let all = |passage| {
            let each = [figures(passage, &Passage::new("")), figures(passage, &unit)];
            Vec::from_iter(each.into_iter().flatten().flat_map(|it| it.values).map(Number::get))
        };
        let (base, others) = (all(&known), all(&served));
        let is_counted = |value: f64| {
            !units::is_unit(said.text(span.end))
                && value.fract() == 0.0
                && value <= logic.sub_questions.len() as f64
        };
        let is_known = |value: &Number| {
            let value = value.get().abs();
            let near = |other: f64| (other.abs() - value).abs() <= value * 0.01;
            let is_share = ["%", "percent"].contains(&said.text(span.end));
            let is_ratio = ["x", "×", "times"].contains(&said.text(span.end));
            let follows = |(a, b): (f64, f64)| {
                (is_share
                    && [a / b, 1.0 - a / b]
                        .iter()
                        .any(|it| ((it * 100.0).abs() - value).abs() <= 1.0))
                    || (is_ratio && near(a / b))
                    || (!is_share
                        && !is_ratio
                        && a != b
                        && [a + b, a - b].iter().any(|it| (it.abs() - value).abs() < 1e-9))
            };
            let pairs = base.iter().flat_map(|a| base.iter().map(move |b| (*a, *b)));
            is_counted(value)
                || base
                    .iter()
                    .chain(&others)
                    .any(|it| it.abs() == value || value >= 10_000.0 && near(*it))
                || pairs.into_iter().any(follows)
        };
        let is_dated = said_days.iter().any(|(place, day)| {
            within(span, place) && known_days.iter().flatten().any(|(_, it)| day.covers(it))
        });
        let is_written =
            values.is_empty() && [&known, &served].iter().any(|it| !it.find(&written).is_empty());
        !(is_dated || is_written || values.iter().any(is_known))
    };
    amounts(&said).into_iter().find(is_stray).map(|it| said.written(&it.span))
}

/// An answer that gives its standard's value as the one that was found, or leaves a found one out.
fn other_value(answer: &str, reading: &Reading<'_>) -> Option<Reason> {
    let (standard, observed) = (&reading.check.sub.standard, reading.finding.observed.as_ref()?);
    let said = Passage::new(answer);
    let mut numbers = figures(&said, &Passage::new(&standard.operand));
    // "No." answers the question, and is no zero.
    numbers.retain(|it| it.span.start > 0 || opening(answer).is_none());
    let states = |value: &Value| {
        let read = compare(standard, value).filter(|_| !matches!(value, Value::Bool(_)));
        read.is_some_and(|it| it.observed.stands_in(&said, &numbers, &(0..said.len())))
            || text(value).is_some_and(|it| !said.find(&it).is_empty())
            || matches!(value, Value::Text(it) if written(answer).contains(&&*format!("v{it}")))
    };
    let fault = match standard.op {
        _ if states(observed) || reading.truth().is_some() => return None,
        Op::Find | Op::OneOf => {
            let is_brief = written(&observed.to_string()).len() <= QUOTED_WORDS;
            (is_brief && reading.is_alone() && reading.finding.holds == Some(true))
                .then_some("leaves out")?
        }
        _ => {
            let is_bound = has_any(answer, BOUNDS) || said.words().skip(1).any(is_negator);
            let is_asked = text(&standard.value)
                .is_some_and(|it| !Passage::new(&reading.premise()).find(&it).is_empty());
            let is_figure = !amounts(&text(&standard.value)?).is_empty();
            (is_figure && states(&standard.value) && !is_bound && !is_asked)
                .then_some("gives the standard's value in place of")?
        }
    };
    let fact = format!("The answer {fault} the observed {}.", shown(observed));
    Some(reason(Floor::F2, "answer", &fact, "Answer with the value that the evidence states."))
}

/// A confident answer to a question that the evidence leaves open.
fn overconfident(ActCase { completion, .. }: &ActCase<'_>) -> Option<Reason> {
    let (outcome, said) = (&completion.outcome, Passage::new(&completion.outcome.answer));
    let mut from_denial =
        said.words().skip_while(|it| !is_negator(it) && !is_listed("nothing none unable", it));
    let admits_it = has_any(&outcome.answer, DOUBTS)
        || from_denial.by_ref().take(6).any(|word| has_stem(word, KNOWING));
    (completion.judgment.holds.is_none() && !admits_it && outcome.confidence.get() > 0.5).then(
        || {
            let fact = format!(
                "The answer has the confidence {}, and no quote settles it.",
                outcome.confidence
            );
            let next = "Say that the evidence does not settle the question, and what is missing.";
            reason(Floor::F7, "unsettled", &fact, next)
        },
    )
}

/// A text that answers a yes-or-no question otherwise than the judgment does.
fn against_question(
    part: &str,
    said: &str,
    case: &ActCase<'_>,
    scorer: &Scorer<'_>,
) -> Option<Reason> {
    let (question, holds) = (&case.framing.logic.question, case.completion.judgment.holds?);
    let (first, statement) = question.trim().trim_end_matches('?').split_once(' ')?;
    let is_negative = Passage::new(statement).words().any(|it| is_negator(it) && it != "without");
    if !is_listed(AUXILIARIES, &first.to_lowercase()) || is_negative {
        return None;
    }
    let is_denial = Passage::new(said).words().any(is_negator);
    let repeats =
        clauses(said).into_iter().filter_map(|clause| answers(&clause, statement)).next_back();
    let why = match repeats.or_else(|| opening(said).filter(|_| part == "prose")) {
        Some(says) if says != holds => format!("it says {}", if says { "yes" } else { "no" }),
        Some(_) => return None,
        // The model cannot compare numbers, and a bare "Yes." gives it nothing to read.
        None if statement.contains(|c: char| c.is_ascii_digit()) || stems(said).len() < 2 => {
            return None;
        }
        // It also takes texts about different things for a contradiction.
        None if !is_denial && stems(said).is_disjoint(&stems(statement)) => return None,
        None if holds => scorer.over(scorer.conflict(said, statement))?,
        None if has_any(statement, PARTS) || is_denial => return None,
        None => scorer.over(scorer.scores.infer(said, statement).entailment)?,
    };
    let fact =
        format!("The {part} goes against the judgment, which is {}: {why}.", spelled(Some(holds)));
    Some(reason(Floor::F2, part, &fact, "Say plainly what follows from the findings."))
}

fn clauses(text: &str) -> Vec<String> {
    let parts = sentences(text).into_iter().flat_map(|it| it.split([',', ';', ':']));
    let split = |part: &str| {
        let words = written(part);
        let clauses = words.split(|it| is_listed(JOINTS, &it.to_lowercase()));
        Vec::from_iter(clauses.map(|clause| clause.join(" ").to_lowercase()))
    };
    parts.flat_map(split).collect()
}

/// The yes or no of a clause that repeats the question's own words, and adds none.
fn answers(clause: &str, statement: &str) -> Option<bool> {
    let asked = stems_in_order(statement);
    let mut denials = Passage::new(clause).words().filter(|it| is_negator(it)).count();
    let mut said = stems(clause);
    said.retain(|it| !is_listed("must still ma safel indeed", it) || asked.contains(it));
    for word in said.clone() {
        if let Some(plain) = word.strip_prefix("un").filter(|it| asked.iter().any(|own| own == it))
        {
            said.remove(&word);
            said.insert(plain.into());
            denials += 1;
        }
    }
    let is_of_it = has_any(clause.split(' ').next()?, "it they") && said.contains(asked.last()?);
    let is_whole = asked.iter().rev().take(2).all(|it| said.contains(it));
    let is_plain = !has_any(clause, "whether if when unless would") && !has_any(statement, PARTS);
    (is_plain && said.iter().all(|it| asked.contains(it)) && (is_of_it || is_whole))
        .then_some(denials % 2 == 0)
}

/// An answer that retells its one quote, and tells it otherwise.
fn against_quote(answer: &str, readings: &[Reading<'_>], scorer: &Scorer<'_>) -> Option<Reason> {
    let [reading] = readings else { return None };
    let answer = answer
        .split_once([',', '.'])
        .filter(|_| opening(answer).is_some())
        .map_or(answer, |it| it.1);
    let (premise, said) = (reading.premise(), stems(answer));
    let retells = said.len() > 1 && 2 * said.intersection(&stems(&premise)).count() >= said.len();
    if !retells || reading.check.sub.probe.is_some() || has_any(answer, BOUNDS) {
        return None;
    }
    let over = scorer.over(scorer.conflict(&premise, answer.trim()))?;
    let fact = format!("The answer goes against the quote: {over}.");
    Some(reason(Floor::F2, "answer", &fact, "Answer with what the quote says."))
}
