//! The numbers that a passage states, in digits or in English words.

use assize_record::act::Number;

use super::passage::{Kind, Passage, Span, is_negator};
use super::units::{self, Units};

/// The words for 0 to 19, each cardinal before its ordinal.
const SMALL: &str = "zero zeroth one first two second three third four fourth five fifth six \
    sixth seven seventh eight eighth nine ninth ten tenth eleven eleventh twelve twelfth thirteen \
    thirteenth fourteen fourteenth fifteen fifteenth sixteen sixteenth seventeen seventeenth \
    eighteen eighteenth nineteen nineteenth";

/// The same for 20 to 90.
const TENS: &str = "twenty twentieth thirty thirtieth forty fortieth fifty fiftieth sixty \
    sixtieth seventy seventieth eighty eightieth ninety ninetieth";

/// Words that are a number on their own.
const LONE: &[(&[&str], &str)] = &[
    (&["no", "none", "nil", "nought", "nothing", "nobody", "never", "neither"], "0"),
    (&["half"], "0.5"),
    (&["once", "single"], "1"),
    (&["twice", "both", "pair"], "2"),
    (&["thrice"], "3"),
];

/// After these, "no" is not a count.
const NOT_A_COUNT: &[&str] = &["more", "less", "fewer", "later", "earlier", "longer", "doubt", ","];

/// After a negator, these make a count of none, as in "not read by any query".
const ANY: &[&str] = &["any", "anyone", "anybody", "anything"];

/// Powers of ten: the word, its plural and its short forms.
const SCALES: &[(&[&str], u32)] = &[
    (&["hundred", "hundreds"], 2),
    (&["thousand", "thousands", "k"], 3),
    (&["lakh", "lakhs"], 5),
    (&["million", "millions", "m", "mn"], 6),
    (&["crore", "crores"], 7),
    (&["billion", "billions", "b", "bn"], 9),
    (&["trillion", "trillions", "tn"], 12),
];

const PERCENT: &[&str] = &["%", "percent", "percentage", "pct", "cent"];
const CURRENCIES: &[&str] = &["$", "€", "£", "¥", "₹"];
/// Letters that may touch a number's left. After others, as in "sha256", digits are part of a name.
const PREFIXES: &[&str] = &["usd", "eur", "gbp", "rm", "rs", "v", "x", "t"];
/// Marks that may touch a minus sign's left. After others, as in "10-20", it is a hyphen.
const BEFORE_MINUS: &str = "([{:=,;<>~≈|/$€£¥₹";

/// A number where it stands.
#[derive(Debug)]
pub(super) struct Figure {
    pub span: Span,
    /// What it can mean, the plainest first. Empty for digits that are no number, as in "1.2.3".
    pub values: Vec<Number>,
}

/// Every figure in `passage`. `unit` says what is measured: "2.5 million" is 2.5 only in millions,
/// and "3 weeks" is 21 in days.
pub(super) fn figures(passage: &Passage, unit: &Passage) -> Vec<Figure> {
    let reader = Reader { passage, unit };
    let (mut found, mut at) = (Vec::new(), 0);
    while at < passage.len() {
        let Some(figure) = reader.figure(at) else {
            at += 1;
            continue;
        };
        found.extend(reader.other_readings(&figure.span));
        at = figure.span.end;
        found.push(figure);
    }
    let units = Units::of(unit, |word| small(word).is_some() || word.parse::<u64>().is_ok());
    for Figure { span, values } in &mut found {
        let at = span.end + usize::from(passage.joined(span.end) == "-");
        if let Some(converted) = units.convert(values, passage.text(at)) {
            (span.end, *values) = (at + 1, converted);
        }
    }
    found
}

/// Whether `span` takes only a part of a figure, as "200" does of "1,200".
pub(super) fn cuts(figures: &[Figure], span: &Span) -> bool {
    [span.start, span.end].into_iter().any(|edge| {
        let spans = || figures.iter().map(|figure| &figure.span);
        spans().any(|span| span.start < edge && edge < span.end)
            && !spans().any(|span| span.start == edge || span.end == edge)
    })
}

/// Where the era ends, if "BC" or "BCE" stands at `at`.
pub(super) fn before_christ(passage: &Passage, at: usize) -> Option<usize> {
    match [0, 1, 2].map(|n| passage.text(at + n)) {
        ["bc" | "bce", ..] => Some(at + 1),
        ["b", ".", "c"] if passage.joined(at + 4) == "e" => Some(at + 5),
        ["b", ".", "c"] => Some(at + 3),
        _ => None,
    }
}

struct Reader<'a> {
    passage: &'a Passage,
    unit: &'a Passage,
}

impl Reader<'_> {
    fn figure(&self, start: usize) -> Option<Figure> {
        let (sign, at) = self.sign(start);
        if let Some(fraction) = self.fraction(start) {
            return Some(fraction);
        }
        let (mut decimal, mut end) = self.numeral(at).or_else(|| self.spelled(at))?;
        if [0, 1, 2].map(|n| self.passage.text(end + n)) == ["and", "a", "half"] {
            (decimal, end) = (format!("{decimal}.5"), end + 3);
        }
        let (mut decimals, end) = self.with_suffix(&format!("{sign}{decimal}"), end);
        if self.is_bracketed_sum(&(start..end)) {
            decimals = decimals.into_iter().flat_map(|sum| [format!("-{sum}"), sum]).collect();
        }
        Some(figure(start..end, &decimals))
    }

    /// Whether `span` may be a loss as accounts write it: "($1,200)" or "(1,200)", but not "(3)".
    fn is_bracketed_sum(&self, span: &Span) -> bool {
        let p = self.passage;
        let before = [2, 1].map(|n| span.start.checked_sub(n).map_or("", |at| p.text(at)));
        p.text(span.end) == ")"
            && match before {
                [sign, "("] => CURRENCIES.contains(&sign) || p.joined(span.start + 1) == ",",
                ["(", sign] => CURRENCIES.contains(&sign),
                _ => false,
            }
    }

    /// Words such as "two thirds", which may be rounded to two places or more.
    fn fraction(&self, start: usize) -> Option<Figure> {
        let p = self.passage;
        let count = if p.text(start) == "a" { 1 } else { small(p.text(start))? };
        let hyphen = p.joined(start + 1) == "-";
        let at = start + 1 + usize::from(hyphen);
        let name = if count == 1 { p.text(at) } else { p.text(at).strip_suffix('s')? };
        let ordinal = small(name).filter(|_| name == "third" || name.ends_with("th"));
        let parts = if name == "quarter" { 4 } else { ordinal.filter(|parts| *parts > 2)? };
        // "A third attempt" and "for three quarters" are no fractions.
        let plain = (count > 1 && name != "quarter") || hyphen || p.text(at + 1) == "of";
        let share = count as f64 / parts as f64;
        let rounded: Vec<_> = (2..=15).rev().map(|places| format!("{share:.places$}")).collect();
        plain.then(|| figure(start..at + 1, &rounded))
    }

    /// The sign at `at`, and where the digits start.
    fn sign(&self, at: usize) -> (&'static str, usize) {
        let p = self.passage;
        let free = p.touching(at).is_none_or(|left| BEFORE_MINUS.contains(&left.text));
        match p.text(at) {
            "minus" | "negative" => ("-", at + 1),
            "-" if free && CURRENCIES.contains(&p.joined(at + 1)) => ("-", at + 2),
            "-" if free && !p.joined(at + 1).is_empty() => ("-", at + 1),
            _ => ("", at),
        }
    }

    /// A number in digits, as a decimal, and where it ends.
    fn numeral(&self, at: usize) -> Option<(String, usize)> {
        let p = self.passage;
        let left = p.touching(at);
        if p.text(at) == "." && left.is_none_or(|left| left.kind == Kind::Mark && left.text != ".")
        {
            let fraction = p.digits(at + 1).filter(|_| p.touching(at + 1).is_some())?;
            return Some((format!("0.{fraction}"), at + 2));
        }
        let (mut decimal, mut end) = (p.digits(at)?.to_owned(), at + 1);
        if left.is_some_and(|left| left.kind == Kind::Letters && !PREFIXES.contains(&&*left.text)) {
            return None;
        }
        let leads_groups = decimal.len() <= 3 && !decimal.starts_with('0');
        while let Some(group) = p.digits_after(",", end).filter(|g| leads_groups && g.len() == 3) {
            decimal += group;
            end += 2;
        }
        while let Some(fraction) = p.digits_after(".", end) {
            decimal += &format!(".{fraction}");
            end += 2;
        }
        if let Some(power) = p.digits_after("e", end) {
            return Some((format!("{decimal}e{power}"), end + 2));
        }
        let signed = |sign| Some((sign, p.digits_after(sign, end + 1)?));
        match signed("-").or_else(|| signed("+")).filter(|_| p.joined(end) == "e") {
            Some((sign, power)) => Some((format!("{decimal}e{sign}{power}"), end + 3)),
            None => Some((decimal, end)),
        }
    }

    /// A number in words, as a decimal, and where it ends.
    fn spelled(&self, at: usize) -> Option<(String, usize)> {
        let p = self.passage;
        match [0, 1, 2].map(|n| p.text(at + n)) {
            ["no", "one", _] | ["not", "one" | "once" | "any", _] => Some(("0".into(), at + 2)),
            ["no", next, _] if NOT_A_COUNT.contains(&next) => None,
            ["no", ".", _] if p.digits(at + 2).is_some() => None,
            ["half", "a", "dozen"] => Some(("6".into(), at + 3)),
            ["half", "a" | "an", next] if scale(next).is_some() || units::is_period(next) => {
                Some(("0.5".into(), at + 2))
            }
            ["a" | "an", next, _] if units::is_period(next) => Some(("1".into(), at + 1)),
            [word, ..] if is_negator(word) && self.any_follows(at) => Some(("0".into(), at + 1)),
            [word, ..] => match LONE.iter().find(|(words, _)| words.contains(&word)) {
                Some((_, decimal)) => Some(((*decimal).into(), at + 1)),
                None => self.compound(at),
            },
        }
    }

    /// Whether "any" comes soon after `at`, in the same clause.
    fn any_follows(&self, at: usize) -> bool {
        let p = self.passage;
        let in_clause = |at: &usize| {
            p.get(*at).is_some_and(|token| token.kind == Kind::Letters)
                && !["and", "but"].contains(&p.text(*at))
        };
        let is_any = |at| ANY.contains(&p.text(at)) && !NOT_A_COUNT.contains(&p.text(at + 1));
        (at + 1..at + 6).take_while(in_clause).any(is_any)
    }

    /// Words such as "two hundred and twenty-one". A last scale is left for `with_suffix`.
    fn compound(&self, start: usize) -> Option<(String, usize)> {
        let p = self.passage;
        // `room` is what a following word must stay below to belong to the same number.
        let (mut total, mut group, mut room, mut largest) = (0_u64, 0_u64, 100, u32::MAX);
        let mut end = start;
        loop {
            let link = p.joined(end) == "-" || (p.text(end) == "and" && room == 100);
            let at = end + usize::from(link && end > start);
            let word = p.text(at);
            match (small(word), scale(word)) {
                (Some(value), _) if value < room && (end == start || word != "second") => {
                    group += value;
                    room = if value >= 20 { 10 } else { 0 };
                }
                (_, Some(2)) if group < 100 && p.text(end) != "and" => {
                    (group, room) = (group.max(1) * 100, 100);
                }
                (_, Some(power @ 3..)) if power < largest && p.text(end) != "and" => {
                    let next = p.text(at + 1 + usize::from(p.text(at + 1) == "and"));
                    if total == 0 && end > start && small(next).is_none() {
                        break;
                    }
                    total += group.max(1) * 10_u64.pow(power);
                    (group, room, largest) = (0, 100, power);
                }
                _ if word == "dozen" && group < 100 => (group, room) = (group.max(1) * 12, 0),
                _ => break,
            }
            end = at + 1;
        }
        (end > start).then(|| ((total + group).to_string(), end))
    }

    /// What `decimal` can mean, given what follows it at `at`, and where that ends.
    fn with_suffix(&self, decimal: &str, at: usize) -> (Vec<String>, usize) {
        let p = self.passage;
        let word = p.text(at);
        let either = |first: String, second: String, both: bool| {
            [first].into_iter().chain(both.then_some(second)).collect()
        };
        if let Some(end) = before_christ(p, at) {
            let counts_back = self.unit.names(&["bc", "bce"]);
            return (either(format!("-{decimal}"), decimal.into(), counts_back), end);
        }
        if let Some((words, power)) = SCALES.iter().find(|(words, _)| words.contains(&word)) {
            let scaled = format!("{decimal}e{power}");
            return match word.len() {
                // A lone letter may be a unit, as in "5 m".
                1 => (either(decimal.into(), scaled, p.touching(at).is_some()), at),
                _ if self.unit.names(words) => (vec![decimal.into(), scaled], at + 1),
                _ => (vec![scaled], at + 1),
            };
        }
        let percent = matches!([word, p.text(at + 1)], ["%" | "percent", _] | ["per", "cent"]);
        (either(decimal.into(), format!("{decimal}e-2"), percent && !self.unit.names(PERCENT)), at)
    }

    /// What else the digits at `span` may be, where the notation leaves it open.
    fn other_readings(&self, span: &Span) -> Vec<Figure> {
        let p = self.passage;
        let Some(first) = p.digits(span.start) else { return Vec::new() };
        let in_row = p.touching(span.start).is_some_and(|left| left.text == ",")
            || (p.joined(span.end) == "," && !p.joined(span.end + 1).is_empty());
        let mut readings = Vec::new();
        if in_row {
            // In a row of CSV, each comma may part two cells.
            let cells = span.clone().filter(|at| *at == span.start || p.text(at - 1) == ",");
            for start in cells {
                let end = (start..span.end).find(|at| p.text(*at) == ",").unwrap_or(span.end);
                readings.push(figure(start..end, &[(start..end).map(|at| p.text(at)).collect()]));
            }
        }
        // Thousands parted by points, as in "1.234,56". "1.234" alone is a decimal.
        let groups = (span.start + 1..span.end).step_by(2).map(|at| p.digits_after(".", at));
        let groups: Option<Vec<_>> = groups.map(|group| group.filter(|g| g.len() == 3)).collect();
        let fraction = p.digits_after(",", span.end);
        if let Some(groups) =
            groups.filter(|g| first.len() <= 3 && g.len() + fraction.iter().len() > 1)
        {
            let decimal = format!("{first}{}.{}", groups.concat(), fraction.unwrap_or("0"));
            readings.push(figure(span.start..span.end + 2 * fraction.iter().len(), &[decimal]));
        }
        if span.len() == 1 {
            if let Some(fraction) = fraction {
                readings.push(figure(span.start..span.end + 2, &[format!("{first}.{fraction}")]));
            }
            // Thousands parted by spaces. No exact number has more than five such groups.
            let groups = (span.end..span.end + 5).map_while(|at| p.digits(at));
            let groups: Vec<_> = groups.take_while(|group| group.len() == 3).collect();
            if first.len() <= 3 && !groups.is_empty() {
                let whole = format!("{first}{}", groups.concat());
                readings.push(figure(span.start..span.end + groups.len(), &[whole]));
            }
        }
        readings
    }
}

fn figure(span: Span, decimals: &[String]) -> Figure {
    Figure { span, values: decimals.iter().filter_map(|decimal| decimal.parse().ok()).collect() }
}

fn small(word: &str) -> Option<u64> {
    let place = |words: &str| words.split(' ').position(|w| w == word).map(|at| at as u64 / 2);
    place(SMALL).or_else(|| Some((place(TENS)? + 2) * 10))
}

fn scale(word: &str) -> Option<u32> {
    SCALES.iter().find(|(words, _)| words.first() == Some(&word)).map(|(_, power)| *power)
}
