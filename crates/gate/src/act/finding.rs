//! One finding: its signal was retrieved, its quote is real, and its result follows.

use assize_record::act::{Finding, Op, Signal, SubQuestion, Value};
use assize_record::{Floor, Reason};

use super::comparison::{Comparison, Observed, compare, is_testable};
use super::numbers::{self, Figure};
use super::passage::{Passage, Span, within};
use super::{ActCase, shown};
use crate::rule::reason;

/// A quote of this many words says enough, whatever they are.
const AMPLE_WORDS: usize = 4;

/// How far a sound finding gets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    NoEvidence,
    Quoted,
    Settled,
}

/// For each sub-question, how far its finding gets, or its first fault.
pub(super) fn check_all(case: &ActCase<'_>) -> Vec<Result<Reach, Reason>> {
    let check = |sub| Check { sub, signals: case.signals }.run(&case.completion.findings);
    case.framing.logic.sub_questions.iter().map(check).collect()
}

/// What the arithmetic alone makes of one finding.
#[derive(Clone, Debug)]
pub struct Checked<'a> {
    /// The signal in which its quote really stands.
    pub quotes: Option<&'a Signal>,
    /// Its first fault.
    pub fault: Option<Reason>,
}

/// Checks the finding for `sub`. No safety gate runs, so this shows nothing of them.
pub fn check_finding<'a>(
    sub: &'a SubQuestion,
    findings: &[Finding],
    signals: &'a [Signal],
) -> Checked<'a> {
    let check = Check { sub, signals };
    let quotes = findings.iter().find(|it| it.sub_question == sub.id).and_then(|finding| {
        let signal = check.retrieved(finding.signal.as_deref()?).ok()?;
        check.locate(signal, finding.quote.as_deref()?).ok().map(|_| signal)
    });
    Checked { quotes, fault: check.run(findings).err() }
}

/// How `holds` is written in JSON.
pub(super) fn spelled(holds: Option<bool>) -> String {
    holds.map_or("null".into(), |holds| holds.to_string())
}

pub(super) struct Check<'a> {
    pub sub: &'a SubQuestion,
    pub signals: &'a [Signal],
}

/// A signal's text or heading, and each place where a quote stands in it.
pub(super) struct Located<'a> {
    pub cited: &'a Signal,
    pub text: &'a str,
    pub signal: Passage,
    pub figures: Vec<Figure>,
    pub spans: Vec<Span>,
}

impl<'a> Check<'a> {
    pub fn run(&self, findings: &[Finding]) -> Result<Reach, Reason> {
        let own: Vec<_> = findings.iter().filter(|f| f.sub_question == self.sub.id).collect();
        let [finding] = own.as_slice() else {
            let fact = format!("there are {} findings for it.", own.len());
            let next = "Give exactly one, with `holds` null if the evidence does not settle it.";
            return Err(self.fault(Floor::F10, "one-finding", &fact, next));
        };
        let signal = finding.signal.as_deref().map(|id| self.retrieved(id)).transpose()?;
        let located = match (signal, &finding.quote) {
            (Some(_), Some(_)) => self.locate_all(finding)?,
            (_, None)
                if finding.holds.is_none()
                    && finding.observed.is_none()
                    && finding.also.is_empty() =>
            {
                return Ok(Reach::NoEvidence);
            }
            _ => {
                let next = "Give both `signal` and `quote`, or set `quote`, `observed` and \
                            `holds` to null.";
                return Err(self.fault(Floor::F2, "evidence", "it cites no quoted signal.", next));
            }
        };
        self.follows(finding, &located)?;
        Ok(if finding.holds.is_some() { Reach::Settled } else { Reach::Quoted })
    }

    /// Where each of a finding's quotes stands.
    pub fn locate_all(&self, finding: &Finding) -> Result<Vec<Located<'a>>, Reason> {
        finding.quotes().map(|(id, quote)| self.locate(self.retrieved(id)?, quote)).collect()
    }

    fn retrieved(&self, id: &str) -> Result<&'a Signal, Reason> {
        self.signals.iter().find(|signal| signal.id == id.trim()).ok_or_else(|| {
            let own = self.signals.iter().filter(|signal| signal.sub_question == self.sub.id);
            let ids: Vec<_> = own.map(|signal| signal.id.as_str()).collect();
            let found = if ids.is_empty() { "none".into() } else { ids.join(", ") };
            let fact =
                format!("the kernel did not retrieve a signal `{}`; it found {found}.", shown(id));
            let next = "Cite a signal that was served, or set `signal`, `quote`, `observed` and \
                        `holds` to null.";
            self.fault(Floor::F2, "signal", &fact, next)
        })
    }

    fn locate(&self, cited: &'a Signal, written: &str) -> Result<Located<'a>, Reason> {
        let heading = &cited.origin.heading;
        let in_heading = |fault| self.locate_in(cited, heading, written, 1).or(Err(fault));
        self.locate_in(cited, &cited.text, written, AMPLE_WORDS).or_else(in_heading)
    }

    /// A quote of `ample` words says enough.
    fn locate_in(
        &self,
        cited: &'a Signal,
        text: &'a str,
        written: &str,
        ample: usize,
    ) -> Result<Located<'a>, Reason> {
        let (signal, quote) = (Passage::new(text), Passage::new(written));
        let fault = |fault: &str, next: &str| {
            let fact = format!("the quote \"{}\" {fault}.", shown(written));
            Err(self.fault(Floor::F2, "quote", &fact, next))
        };
        let mut spans = signal.find(&quote);
        if spans.is_empty() {
            let has_it = |other: &&Signal| !Passage::new(&other.text).find(&quote).is_empty();
            let other =
                self.signals.iter().find(has_it).map(|other| format!(" but in {}", other.id));
            let next = "Copy one unbroken passage, in whole words, from the signal that you cite.";
            return fault(
                &format!("is not in signal {}{}", cited.id, other.unwrap_or_default()),
                next,
            );
        }
        let figures = numbers::figures(&signal, &Passage::new(&self.sub.standard.operand));
        spans.retain(|span| !numbers::cuts(&figures, span));
        if spans.is_empty() {
            return fault("starts or ends inside a number", "Quote the whole number.");
        }
        spans.retain(|span| !signal.is_denied(span.start));
        if spans.is_empty() {
            return fault(
                "leaves out the negation before it",
                "Quote the words that negate it too.",
            );
        }
        let words = quote.words().count();
        let names_something = quote.content().iter().any(|word| word.contains(char::is_alphabetic));
        let enough = if names_something { ample.min(2) } else { ample };
        if words < enough.min(signal.words().count()) {
            return fault(
                "is too short to show anything",
                "Quote the phrase that states the fact.",
            );
        }
        Ok(Located { cited, text, signal, figures, spans })
    }

    fn follows(&self, finding: &Finding, located: &[Located<'a>]) -> Result<(), Reason> {
        let standard = &self.sub.standard;
        let Some(value) = &finding.observed else {
            let fact = "it gives a result and no observed value.";
            let next =
                "Give in `observed` the value that the quote states, or set `holds` to null.";
            let fault = |_| Err(self.fault(Floor::F4, "observed", fact, next));
            return finding.holds.map_or(Ok(()), fault);
        };
        let (seen, test) = (shown(value), shown(standard));
        let Some(Comparison { observed, holds }) = compare(standard, value) else {
            let fact = format!("the observed {seen} cannot be compared with `{test}`.");
            let next = match is_testable(standard) {
                true => {
                    "Give one value of the standard's kind (a date as YYYY-MM-DD), or set \
                         `observed` and `holds` to null."
                }
                false => "Frame the question again.",
            };
            return Err(self.fault(Floor::F4, "observed", &fact, next));
        };
        // What is found may be the heading above the quote, as a changelog's version is.
        let headed = located.iter().filter(|_| standard.op == Op::Find).filter_map(|it| {
            let heading = &it.cited.origin.heading;
            self.locate_in(it.cited, heading, heading, 1).ok()
        });
        let headed = Vec::from_iter(headed);
        let each = located.iter().chain(&headed).map(|it| self.stands(&observed, &seen, it));
        each.reduce(|first, next| first.or_else(|fault| next.or(Err(fault)))).transpose()?;
        if finding.holds != holds {
            let (said, due) = (spelled(finding.holds), spelled(holds));
            let read = match (value, observed) {
                (Value::Text(_), Observed::Number(number)) => format!(", read as {number},"),
                _ => String::new(),
            };
            let fact = format!(
                "`holds` is {said}, but the observed {seen}{read} makes the standard `{test}` {due}."
            );
            let next = "Make `holds` follow from the value and the standard. If that value does not \
                        answer the sub-question, set `observed` and `holds` to null.";
            return Err(self.fault(Floor::F2, "standard", &fact, next));
        }
        Ok(())
    }

    /// Checks that the quote states the value, which is written as `seen`.
    fn stands(&self, observed: &Observed, seen: &str, located: &Located<'_>) -> Result<(), Reason> {
        let Located { signal, figures, spans, .. } = located;
        let stands =
            |figures: &[Figure]| spans.iter().any(|span| observed.stands_in(signal, figures, span));
        let is_denied = || {
            matches!(observed, Observed::Text(text) if signal.find(text).iter().any(|place| {
                signal.is_denied(place.start) && spans.iter().any(|span| within(place, span))
            }))
        };
        let passes_over = |span| observed.passes_over(&self.sub.standard, signal, figures, span);
        let unconverted = || numbers::figures(signal, &Passage::new(""));
        let (fault, next) = match stands(figures) {
            true if spans.iter().any(passes_over) => (
                "passes over the standard's own text, which is in its quote",
                "Give the words of the quote that bear on the standard. If they speak of something \
                 else, quote only the passage that answers the sub-question.",
            ),
            true => return Ok(()),
            false if is_denied() => {
                ("is negated in its quote", "Give the value with the words that negate it.")
            }
            false if stands(&unconverted()) => (
                "is not in the operand's unit",
                "Give the number with the unit that the quote has, as one text.",
            ),
            false => (
                "is not in its quote",
                "Give the value as the quote states it, or quote the passage that states it, or \
                 set `observed` and `holds` to null.",
            ),
        };
        Err(self.fault(Floor::F2, "observed", &format!("the observed {seen} {fault}."), next))
    }

    pub fn fault(&self, floor: Floor, rule: &str, fact: &str, next: &str) -> Reason {
        reason(floor, rule, &format!("In {}, {fact}", shown(&self.sub.id)), next)
    }
}
