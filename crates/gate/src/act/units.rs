//! The units of time and of data, so that "3 weeks" is never read as 3 days.

use assize_record::act::Number;

use super::passage::Passage;

/// Units that convert into one another: the names of each, and its size.
type Family = &'static [(&'static str, u64)];

const DAY: u64 = 86_400_000;
const MONTH: &str = "month months";
const YEAR: &str = "year years yr yrs";

const CALENDAR: Family = &[(MONTH, 1), (YEAR, 12)];

const TIME: Family = &[
    ("millisecond milliseconds ms", 1),
    ("second seconds sec secs s", 1000),
    ("minute minutes min mins", 60_000),
    ("hour hours hr hrs h", 3_600_000),
    ("day days d", DAY),
    ("week weeks wk wks", 7 * DAY),
    ("fortnight fortnights", 14 * DAY),
    (MONTH, 30 * DAY),
    (YEAR, 365 * DAY),
];

const DATA: Family = &[
    ("byte bytes", 1),
    ("kilobyte kilobytes kb", 1000),
    ("megabyte megabytes mb", 1000_u64.pow(2)),
    ("gigabyte gigabytes gb", 1000_u64.pow(3)),
    ("terabyte terabytes tb", 1000_u64.pow(4)),
    ("petabyte petabytes pb", 1000_u64.pow(5)),
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
    ("tib", 1 << 40),
];

/// The first that has both units converts, so a year is twelve months exactly.
const FAMILIES: &[Family] = &[CALENDAR, TIME, DATA];

/// After these, a unit in an operand is a period, as in "errors in recent weeks".
const BEFORE_PERIOD: &[&str] = &["per", "/", "last", "past", "next", "recent", "few"];

/// The units in which an operand is measured.
pub(super) struct Units<'a>(Vec<&'a str>);

impl<'a> Units<'a> {
    /// Finds "days" in "age in days" and "days idle", but not in "queries in 30 days" or "per day".
    pub fn of(operand: &'a Passage, is_count: impl Fn(&str) -> bool) -> Self {
        let words = || operand.core().into_iter().flat_map(|token| token.split('_'));
        let measures = |(before, word): &(&str, &str)| {
            let plural = word.len() > 1 && word.ends_with('s');
            let counted = BEFORE_PERIOD.contains(before) || is_count(before);
            FAMILIES.iter().any(|family| size(family, word).is_some())
                && (["in", "("].contains(before)
                    || (!counted && (plural || size(DATA, word).is_some())))
        };
        let pairs = [""].into_iter().chain(words()).zip(words());
        Self(pairs.filter(measures).map(|(_, word)| word).collect())
    }

    /// `values` of `unit` in the operand's unit, to 15 digits. `None` if there is nothing to convert.
    pub fn convert(&self, values: &[Number], unit: &str) -> Option<Vec<Number>> {
        let sizes = |own: &&str| {
            FAMILIES.iter().find_map(|family| Some((size(family, unit)?, size(family, own)?)))
        };
        let sizes: Vec<_> = self.0.iter().filter_map(sizes).collect();
        let (from, to) = sizes.first().filter(|_| sizes.iter().all(|(from, to)| from != to))?;
        let convert = |value: &Number| {
            format!("{:.14e}", value.get() * *from as f64 / *to as f64).parse().ok()
        };
        Some(values.iter().filter_map(convert).collect())
    }
}

/// Whether "a" or "an" before `word` counts one of it. "A second" is more often another one.
pub(super) fn is_period(word: &str) -> bool {
    word.len() > 2 && word != "second" && size(TIME, word).is_some()
}

/// Whether `word` is a unit of time or of data.
pub(super) fn is_unit(word: &str) -> bool {
    FAMILIES.iter().any(|family| size(family, word).is_some())
}

fn size(family: Family, word: &str) -> Option<u64> {
    family
        .iter()
        .find(|(names, _)| names.split(' ').any(|name| name == word))
        .map(|(_, size)| *size)
}
