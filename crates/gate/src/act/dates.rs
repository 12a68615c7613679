//! The dates that a passage states, to the year, the month, the day or the second.

use std::cmp::Ordering;

use assize_record::Timestamp;

use super::clock;
use super::numbers::before_christ;
use super::passage::{Passage, Span};

/// Each month and the most days that it has.
const MONTHS: &[(&str, i64)] = &[
    ("january", 31),
    ("february", 29),
    ("march", 31),
    ("april", 30),
    ("may", 31),
    ("june", 30),
    ("july", 31),
    ("august", 31),
    ("september", 30),
    ("october", 31),
    ("november", 30),
    ("december", 31),
];

/// The usual ways to write a date: `Y`ear, `M`onth and `D`ay in digits, a month's `N`ame, a `y`ear
/// in two digits and a `T`ime. A space allows any `FILLERS`.
/// Both orders of "03/04/2021" are read, since either may be meant.
const SHAPES: &[&str] = &[
    "Y-M-D",
    "Y/M/D",
    "Y.M.D",
    "Y年M月D日",
    "D/M/Y",
    "M/D/Y",
    "D.M.Y",
    "D-M-Y",
    "M-D-Y",
    "N D Y",
    "D N Y",
    "Y-N-D",
    "D-N-y",
    "Y-M-D T",
    "N D T Y",
    "N D Y T",
    "D N Y T",
    "Y-M",
    "M/Y",
    "N Y",
    "Y",
];

/// What may stand between the parts of a date with a named month.
const FILLERS: &[&str] = &[",", ".", "-", "/", "st", "nd", "rd", "th", "of", "ad", "at", "t"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Date {
    /// A year (negative before the common era), then perhaps a month, a day and a time.
    parts: Vec<i64>,
    /// The time's zone, if it is stated, in minutes east of UTC.
    zone: Option<i64>,
}

impl Date {
    pub fn year(year: i64) -> Self {
        Self { parts: vec![year], zone: None }
    }

    /// The date that the whole of `passage` is, unless it can be read in two ways.
    pub fn read(passage: &Passage) -> Option<Self> {
        let sign = usize::from(passage.text(0) == "-");
        let start = sign + usize::from(passage.text(0) == "ad");
        let rest =
            |end| (end..passage.len()).all(|at| ["ad", "ce", "."].contains(&passage.text(at)));
        let mut whole = at(passage, start).filter(|(span, _)| rest(span.end)).map(|(_, date)| date);
        let mut date = whole.next()?;
        if whole.any(|other| other != date) {
            return None;
        }
        date.parts.iter_mut().take(sign).for_each(|year| *year = -*year);
        Some(date)
    }

    pub fn is_year(&self) -> bool {
        self.parts.len() == 1
    }

    /// Whether `other` is this date, or a part of it.
    pub fn covers(&self, other: &Self) -> bool {
        let same_zone = self.zone.unwrap_or(0) == other.zone.unwrap_or(0);
        other.parts.starts_with(&self.parts) && (self.parts.len() <= 3 || same_zone)
    }

    /// Its order to `standard`, at the standard's precision. `None` if it is too coarse to tell.
    pub fn order(&self, standard: &Self) -> Option<Ordering> {
        if let (Some(own), Some(other)) = (self.instant(), standard.instant()) {
            return Some(own.cmp(&other));
        }
        let mut orders = self.parts.iter().zip(&standard.parts).map(|(a, b)| a.cmp(b));
        let differing = orders.find(|order| order.is_ne());
        differing.or_else(|| self.parts.starts_with(&standard.parts).then_some(Ordering::Equal))
    }

    /// The second since 1970, if it has a time and a zone.
    fn instant(&self) -> Option<i64> {
        let [year, month, day, hour, minute, second] = self.parts.as_slice() else { return None };
        let midnight: Timestamp =
            format!("{year:04}-{month:02}-{day:02}T00:00:00Z").parse().ok()?;
        Some(midnight.as_second() + (hour * 60 + minute - self.zone?) * 60 + second)
    }
}

/// Every date that starts at `start`, and its span.
pub(super) fn at(passage: &Passage, start: usize) -> impl Iterator<Item = (Span, Date)> {
    SHAPES.iter().filter_map(move |shape| fit(shape, passage, start))
}

fn fit(shape: &str, passage: &Passage, start: usize) -> Option<(Span, Date)> {
    let (mut year, mut month, mut day, mut at) = (None, None, None, start);
    let mut time = None;
    for part in shape.chars() {
        let number = |most: usize| passage.digits(at).filter(|d| d.len() <= most)?.parse().ok();
        match part {
            ' ' => {
                at += (at..at + 3).take_while(|at| FILLERS.contains(&passage.text(*at))).count();
                continue;
            }
            'Y' => {
                let digits: i64 = number(4)?;
                let era = before_christ(passage, at + 1);
                // In "March 4" and "3/4/21" the last number is no year to rely on.
                let beside = [at.saturating_sub(1), at + 1].map(|at| passage.text(at));
                let marked = era.is_some() || beside.contains(&"ad") || beside.contains(&"ce");
                if passage.text(at).len() < 3 && !marked {
                    return None;
                }
                year = Some(if era.is_some() { -digits } else { digits });
                at = era.map_or(at, |end| end - 1);
            }
            'y' => {
                // As POSIX reads it: 69 is 1969, and 68 is 2068.
                let digits: i64 = number(2).filter(|_| passage.text(at).len() == 2)?;
                year = Some(digits + if digits < 69 { 2000 } else { 1900 });
            }
            'T' => {
                let (span, read) = clock::at(passage, at)?;
                (time, at) = (Some(read), span.end - 1);
            }
            'M' => month = Some(number(2)?),
            'D' => day = Some(number(2)?),
            'N' => month = Some(named_month(passage.text(at))?),
            mark if passage.joined(at).chars().eq([mark]) => {}
            _ => return None,
        }
        at += 1;
    }
    let (_, days) = MONTHS.get(usize::try_from(month.unwrap_or(1) - 1).ok()?)?;
    let parts =
        [year, month, day].into_iter().flatten().chain(time.into_iter().flatten()).collect();
    let (zone, end) = time.and_then(|_| clock::zone(passage, at)).unzip();
    (1..=*days)
        .contains(&day.unwrap_or(1))
        .then_some((start..end.unwrap_or(at), Date { parts, zone }))
}

fn named_month(word: &str) -> Option<i64> {
    let short = word.len() == 3 || word == "sept";
    let names = |name: &str| name == word || (short && name.starts_with(word));
    MONTHS.iter().zip(1..).find(|((name, _), _)| names(name)).map(|(_, month)| month)
}
