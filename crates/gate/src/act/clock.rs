//! Times of day, and the zones that follow them.

use super::passage::{Passage, Span};

/// The hour, the minute and the second.
pub(super) type Time = [i64; 3];

/// The time that the whole of `passage` is.
pub(super) fn read(passage: &Passage) -> Option<Time> {
    at(passage, 0).filter(|(span, _)| span.end == passage.core().len()).map(|(_, time)| time)
}

/// The time that starts at `start`, such as "17:30", "08:15:00.250" or "5 pm", and its span.
pub(super) fn at(passage: &Passage, start: usize) -> Option<(Span, Time)> {
    // The "15:00" of "08:15:00" is no time.
    if start > 1 && passage.digits(start - 2).and(passage.digits_after(":", start - 1)).is_some() {
        return None;
    }
    let hour: i64 = passage.digits(start).filter(|digits| digits.len() <= 2)?.parse().ok()?;
    let minute = sixtieths(passage, start + 1);
    let second = minute.and_then(|_| sixtieths(passage, start + 3));
    let fraction = second.and_then(|_| passage.digits_after(".", start + 5));
    let end = start + 1 + 2 * (minute.iter().len() + second.iter().len() + fraction.iter().len());
    let (hour, end) = match [0, 1, 2].map(|n| passage.text(end + n)) {
        ["am", ..] if hour <= 12 => (hour % 12, end + 1),
        ["pm", ..] if hour <= 12 => (hour % 12 + 12, end + 1),
        ["a", ".", "m"] if hour <= 12 => (hour % 12, end + 3),
        ["p", ".", "m"] if hour <= 12 => (hour % 12 + 12, end + 3),
        _ if minute.is_some() && hour <= 24 => (hour, end),
        _ => return None,
    };
    Some((start..end, [hour, minute.unwrap_or(0), second.unwrap_or(0)]))
}

/// The zone at `at`, such as "Z", "GMT" or "+02:00", in minutes east of UTC, and where it ends.
pub(super) fn zone(passage: &Passage, at: usize) -> Option<(i64, usize)> {
    let named = ["z", "utc", "gmt"].contains(&passage.text(at));
    let sign = at + usize::from(named);
    let offset = || {
        let east =
            [("+", 1), ("-", -1)].into_iter().find(|(mark, _)| *mark == passage.text(sign))?.1;
        let digits = passage.digits(sign + 1).filter(|_| passage.touching(sign + 1).is_some())?;
        let number: i64 = digits.parse().ok()?;
        let (hours, minutes, end) = match (digits.len(), sixtieths(passage, sign + 2)) {
            (4, _) => (number / 100, number % 100, sign + 2),
            (_, Some(minutes)) => (number, minutes, sign + 4),
            _ => (number, 0, sign + 2),
        };
        (hours <= 14).then(|| (east * (hours * 60 + minutes), end))
    };
    offset().or(named.then_some((0, sign)))
}

/// The minutes or seconds after a colon at `at`.
fn sixtieths(passage: &Passage, at: usize) -> Option<i64> {
    let digits = passage.digits_after(":", at).filter(|digits| digits.len() == 2)?;
    digits.parse().ok().filter(|count| *count < 60)
}
