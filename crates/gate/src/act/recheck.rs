//! Whether a committed finding still follows from its sources as they are now. It takes no model.

use assize_record::act::{Finding, Signal, SubQuestion, Value};

use super::comparison::{Observed, compare, truth};
use super::finding::Check;
use super::numbers::figures;
use super::passage::{Passage, Span};
use super::reading::Reading;

/// Whether `finding` is sound on `signals`. One that is `bound` must also be of the right row and
/// subject, as it was when it was sealed.
pub fn still_shows(sub: &SubQuestion, finding: &Finding, signals: &[Signal], bound: bool) -> bool {
    Check { sub, signals }.run(std::slice::from_ref(finding)).is_ok()
        && !(bound && Reading::of(sub, finding, signals).is_some_and(|it| it.fault().is_some()))
}

/// Whether a probe's new `output` gives the sealed result. The quote is sought with any numbers in
/// the place of its own, since a run's time and counts differ. The one that was observed must meet
/// the standard as it did. For a statement, the status and each count of zero must be as they were.
pub fn probe_still_shows(
    sub: &SubQuestion,
    finding: &Finding,
    (output, same_status): (&str, bool),
) -> bool {
    let (Some(quote), Some(observed)) = (&finding.quote, &finding.observed) else { return true };
    let Some(then) = compare(&sub.standard, observed) else { return true };
    let (quote, output) = (Passage::new(quote), Passage::new(output));
    let (old, new) = (slots(&quote), slots(&output));
    let firm = |slot: &&Slot<'_>| !matches!(slot, Slot::Word(word) if ".,;:!?".contains(word));
    let (old, new) =
        (Vec::from_iter(old.iter().filter(firm)), Vec::from_iter(new.iter().filter(firm)));
    let numbers = figures(&quote, &Passage::new(&sub.standard.operand));
    let is_observed = |span: &Span| {
        // A unit may follow.
        let alone = |end| then.observed.stands_in(&quote, &numbers, &(span.start..end));
        !matches!(then.observed, Observed::Truth) && (alone(span.end) || alone(span.end + 1))
    };
    let is_statement = truth(&sub.standard.value).is_some();
    let is_zero = |passage: &Passage, span: &Span| passage.written(span) == "0";
    let matches = |(was, is): (&&Slot<'_>, &&Slot<'_>)| match (was, is) {
        (Slot::Word(was), Slot::Word(is)) => was.trim_end_matches('s') == is.trim_end_matches('s'),
        (Slot::Figure(was), Slot::Figure(is)) if is_statement => {
            is_zero(&quote, was) == is_zero(&output, is)
        }
        (Slot::Figure(was), Slot::Figure(is)) if is_observed(was) => {
            let with_unit = format!("{} {}", output.written(is), output.text(is.end));
            let value = Value::Text(output.written(is));
            let converts = !then.observed.stands_in(&quote, &numbers, was);
            let now =
                compare(&sub.standard, &if converts { Value::Text(with_unit) } else { value });
            let is_found = sub.standard.value == Value::Any;
            quote.written(was) == output.written(is)
                || !is_found && now.is_some_and(|it| it.holds == then.holds)
        }
        (Slot::Figure(_), Slot::Figure(_)) => true,
        _ => false,
    };
    let is_text =
        matches!(then.observed, Observed::Text(_) | Observed::Date(_) | Observed::Time(_));
    let all = (0..output.len(), figures(&output, &Passage::new("")));
    (same_status || !is_statement)
        && (!is_text || then.observed.stands_in(&output, &all.1, &all.0))
        && !old.is_empty()
        && new.windows(old.len()).any(|run| old.iter().zip(run).all(matches))
}

enum Slot<'a> {
    Word(&'a str),
    /// Digits, with the points and commas between them.
    Figure(Span),
}

fn slots(passage: &Passage) -> Vec<Slot<'_>> {
    let (mut slots, mut at) = (Vec::new(), 0);
    while at < passage.len() {
        let start = at;
        at += 1;
        if passage.digits(start).is_none() {
            slots.push(Slot::Word(passage.text(start)));
            continue;
        }
        while [".", ","].iter().any(|mark| passage.digits_after(mark, at).is_some()) {
            at += 2;
        }
        slots.push(Slot::Figure(start..at));
    }
    slots
}
