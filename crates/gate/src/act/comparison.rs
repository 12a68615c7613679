//! The arithmetic of one finding: an observed value against its standard.

use std::cmp::Ordering;

use assize_record::act::{Number, Op, Standard, Value};

use super::clock::{self, Time};
use super::dates::{self, Date};
use super::numbers::{self, Figure};
use super::passage::{Kind, Passage, Span, within};
use super::structure::is_written;
use super::versions::{self, Version};

/// An observed value, read as the kind of thing that its standard compares.
pub(super) enum Observed {
    Number(Number),
    Date(Date),
    Time(Time),
    Version(Version),
    Text(Passage),
    Truth,
}

/// An observed value and what it makes of the standard.
pub(super) struct Comparison {
    pub observed: Observed,
    /// `None` if the value is too coarse to tell, as a year is against one of its days.
    pub holds: Option<bool>,
}

/// Whether any value could be compared with `standard`.
pub(super) fn is_testable(standard: &Standard) -> bool {
    match (standard.op, &standard.value) {
        (Op::Find, value) => return !matches!(value, Value::Options(_) | Value::Bool(_)),
        (Op::OneOf, Value::Options(options)) => {
            return !options.is_empty() && options.iter().all(|it| is_written(it));
        }
        _ => {}
    }
    let blank =
        matches!(&standard.value, Value::Text(text) if Passage::new(text).core().is_empty());
    !blank && compare(standard, &standard.value).is_some()
}

/// Whether an observed value is known to meet a standard.
pub fn meets(standard: &Standard, observed: &Value) -> bool {
    compare(standard, observed).is_some_and(|comparison| comparison.holds == Some(true))
}

/// Compares as the first kind that both values can be read as, if there is one.
pub(super) fn compare(standard: &Standard, observed: &Value) -> Option<Comparison> {
    let Standard { operand, op, value } = standard;
    let same_as = |value: Value| {
        compare(&Standard { operand: operand.clone(), op: Op::Equal, value }, observed)
    };
    match (op, value) {
        (Op::Find, _) => return as_found(operand, observed),
        (Op::OneOf, Value::Options(options)) => {
            let mut each = options.iter().filter_map(|it| same_as(Value::Text(it.clone())));
            let other = || Some(Comparison { holds: Some(false), ..as_found(operand, observed)? });
            return each.find(|it| it.holds == Some(true)).or_else(other);
        }
        (Op::OneOf, _) => return None,
        _ => {}
    }
    let (operand, no_unit) = (Passage::new(operand), Passage::new(""));
    let ordered = |observed, order: Option<Ordering>| {
        Some(Comparison { observed, holds: order.map(|order| satisfies(*op, order)) })
    };
    if *op == Op::Contains {
        let (seen, wanted) = (text(observed)?, text(value)?);
        let holds = Some(!seen.affirms(&wanted).is_empty());
        return Some(Comparison { observed: Observed::Text(seen), holds });
    }
    let numbers = |seen: Option<Number>| {
        let (seen, wanted) = (seen?, number(value, &no_unit, false)?);
        ordered(Observed::Number(seen), seen.partial_cmp(&wanted))
    };
    let dates = || {
        let seen = date(observed)?;
        let order = seen.order(&date(value)?);
        ordered(Observed::Date(seen), order)
    };
    let times = || {
        let (seen, wanted) = (clock::read(&text(observed)?)?, clock::read(&text(value)?)?);
        ordered(Observed::Time(seen), Some(seen.cmp(&wanted)))
    };
    let versions = || {
        let (seen, wanted) = (Version::read(&text(observed)?)?, Version::read(&text(value)?)?);
        let order = seen.cmp(&wanted);
        ordered(Observed::Version(seen), Some(order))
    };
    let others = || {
        let equal = |observed, same: bool| {
            let holds = Some(same == (*op == Op::Equal));
            matches!(op, Op::Equal | Op::Unequal).then_some(Comparison { observed, holds })
        };
        if let (Some(seen), Some(wanted)) = (truth(observed), truth(value)) {
            return equal(Observed::Truth, seen == wanted);
        }
        let Value::Text(wanted) = value else { return None };
        let seen = text(observed)?;
        let same = seen.core() == Passage::new(wanted).core();
        equal(Observed::Text(seen), same)
    };
    // "14.10" is a decimal too, and then the smaller of it and "14.9".
    let is_dotted = matches!(value, Value::Text(text) if text.contains('.'));
    let says_version = operand.words().any(|word| word.split('_').any(|part| part == "version"));
    if says_version && is_dotted {
        return versions().or_else(dates).or_else(others);
    }
    let with_unit = || numbers(number(observed, &operand, true));
    let bare = numbers(number(observed, &operand, false));
    bare.or_else(dates).or_else(times).or_else(versions).or_else(with_unit).or_else(others)
}

/// A value that no standard gives a kind. A text must stand as it is written, unless it is a date.
fn as_found(operand: &str, observed: &Value) -> Option<Comparison> {
    let observed = match observed {
        Value::Number(_) => Observed::Number(number(observed, &Passage::new(operand), false)?),
        Value::Text(written) if is_written(written) => {
            let date = date(observed).filter(|it| !it.is_year()).map(Observed::Date);
            date.unwrap_or_else(|| Observed::Text(Passage::new(written)))
        }
        _ => return None,
    };
    Some(Comparison { observed, holds: Some(true) })
}

/// Whether two observed values are the same thing.
pub(super) fn is_same(operand: &str, one: &Value, other: &Value) -> bool {
    let standard = Standard { operand: operand.into(), op: Op::Equal, value: one.clone() };
    one == other || meets(&standard, other)
}

impl Observed {
    /// Whether it stands in the part of `signal` that was quoted. `figures` are the signal's, so
    /// that a quote's edge cannot change what a number means.
    pub fn stands_in(&self, signal: &Passage, figures: &[Figure], quoted: &Span) -> bool {
        let states_date = |date: &Date| {
            let mut stated = quoted.clone().flat_map(|start| dates::at(signal, start));
            stated.any(|(span, stated)| {
                within(&span, quoted) && date.covers(&stated) && !cuts_year(figures, &span, &stated)
            })
        };
        match self {
            Self::Number(number) => {
                figures.iter().any(|f| within(&f.span, quoted) && f.values.contains(number))
                    || number.whole().is_some_and(|year| states_date(&Date::year(year)))
            }
            Self::Date(date) => states_date(date),
            Self::Time(time) => (quoted.clone().filter_map(|start| clock::at(signal, start)))
                .any(|(span, stated)| within(&span, quoted) && stated == *time),
            Self::Version(version) => (quoted.clone().filter_map(|at| versions::at(signal, at)))
                .any(|(span, stated)| within(&span, quoted) && stated == *version),
            Self::Text(text) => places(text, signal, figures, quoted).next().is_some(),
            Self::Truth => true,
        }
    }

    /// Whether it is a text that lacks the standard's own, which stands beside it in the quote.
    pub fn passes_over(
        &self,
        standard: &Standard,
        signal: &Passage,
        figures: &[Figure],
        quoted: &Span,
    ) -> bool {
        let (Self::Text(seen), Some(wanted)) = (self, text(&standard.value)) else { return false };
        standard.op != Op::Find
            && seen.find(&wanted).is_empty()
            && places(&wanted, signal, figures, quoted).next().is_some()
    }
}

/// Where the quoted part of `signal` has `text`, whole and not denied.
fn places(
    text: &Passage,
    signal: &Passage,
    figures: &[Figure],
    quoted: &Span,
) -> impl Iterator<Item = Span> {
    let spans = signal.affirms(text).into_iter();
    spans.filter(move |span| within(span, quoted) && !numbers::cuts(figures, span))
}

/// Whether a date is only some digits of a longer number, as the year 200 is of "1,200".
fn cuts_year(figures: &[Figure], span: &Span, date: &Date) -> bool {
    date.is_year() && !figures.iter().any(|figure| figure.span == *span)
}

fn satisfies(op: Op, order: Ordering) -> bool {
    match op {
        Op::Less => order.is_lt(),
        Op::AtMost => order.is_le(),
        Op::Equal | Op::Contains | Op::Find | Op::OneOf => order.is_eq(),
        Op::Unequal => order.is_ne(),
        Op::AtLeast => order.is_ge(),
        Op::More => order.is_gt(),
    }
}

/// The number that `value` is, such as 5, "$1,200" or "45%", or with `unit` also "2 days".
fn number(value: &Value, operand: &Passage, unit: bool) -> Option<Number> {
    let text = match value {
        Value::Number(number) => return Some(*number),
        Value::Text(text) => Passage::new(text),
        _ => return None,
    };
    let figures = numbers::figures(&text, operand);
    let figure = figures.iter().max_by_key(|figure| figure.span.len())?;
    let is_aside = |at: usize| match text.get(at).map(|token| token.kind) {
        Some(Kind::Mark) => unit || "$€£¥₹%+".contains(text.text(at)),
        _ => unit && at > figure.span.start && text.digits(at).is_none(),
    };
    let alone = (0..text.len()).all(|at| figure.span.contains(&at) || is_aside(at));
    // "2.5m" may be metres or millions.
    let suffix = text.joined(figure.span.end);
    let is_letter = suffix.len() == 1 && suffix.contains(char::is_alphabetic);
    figure.values.first().copied().filter(|_| alone && (figure.values.len() == 1 || !is_letter))
}

fn date(value: &Value) -> Option<Date> {
    match value {
        Value::Number(number) => number.whole().filter(|year| year.abs() < 10_000).map(Date::year),
        Value::Text(text) => Date::read(&Passage::new(text)),
        _ => None,
    }
}

pub(super) fn truth(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(truth) => Some(*truth),
        Value::Text(text) => match Passage::new(text).core().as_slice() {
            ["true" | "yes"] => Some(true),
            ["false" | "no"] => Some(false),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn text(value: &Value) -> Option<Passage> {
    match value {
        Value::Text(text) => Some(Passage::new(text)),
        Value::Number(number) => Some(Passage::new(&number.to_string())),
        _ => None,
    }
}
