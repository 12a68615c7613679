//! Whether a quote is read for what it says: about this subject, from this row, and as this number.
//! It takes no model.

use assize_record::act::{Finding, Signal, SubQuestion, Value};
use assize_record::{Floor, Reason};

use super::comparison::{Observed, compare, text, truth};
use super::finding::{Check, Located};
use super::passage::{Passage, Span, is_listed, is_negator};
use super::versions::{self, Version};
use super::words::*;
use super::{numbers, shown};

/// With these, a version or a year is one end of a range, and so speaks for others too.
const RANGES: &str = "since from until through later newer earlier older above below before after \
    between least minimum onwards + > < ≥ ≤";
/// With these, a question asks for the whole and not the part.
const WHOLES: &str = "total overall altogether there size";
/// Words with which an operand says that a command ends well.
const SUCCESSES: &str = "pass passed succeed succeeds success successful green compile build";

/// A finding's quotes, each in the sentences around it.
pub(super) struct Reading<'a> {
    pub check: Check<'a>,
    pub finding: &'a Finding,
    quotes: Vec<InContext<'a>>,
}

struct InContext<'a> {
    signal: &'a Signal,
    sentences: Vec<&'a str>,
}

/// What tells one row of a table from the next.
enum Key {
    Version(Version),
    Year(String),
}

impl<'a> Reading<'a> {
    /// None if the finding quotes nothing, or a quote is not in its signal.
    pub fn of(sub: &'a SubQuestion, finding: &'a Finding, signals: &'a [Signal]) -> Option<Self> {
        let (check, asked) = (Check { sub, signals }, Passage::new(&asked(sub)));
        let in_context = |Located { cited, text, spans, .. }: Located<'a>| {
            // Words that stand twice are taken where they answer best.
            let shared = |around: &Vec<&str>| {
                Passage::new(&around.join(" ")).content().intersection(&asked.content()).count()
            };
            let places = spans.iter().rev().map(|span| sentences_at(text, span));
            InContext { signal: cited, sentences: places.max_by_key(shared).unwrap_or_default() }
        };
        let quotes = Vec::from_iter(check.locate_all(finding).ok()?.into_iter().map(in_context));
        (!quotes.is_empty()).then_some(Self { check, finding, quotes })
    }

    /// The sentences that it quotes, whole.
    pub fn premise(&self) -> String {
        let sentences = self.quotes.iter().flat_map(|it| &it.sentences).map(|it| it.trim());
        Vec::from_iter(sentences).join(" ")
    }

    /// The same under their headings.
    pub fn headed(&self) -> String {
        let headings = self.quotes.iter().map(|it| it.signal.origin.heading.clone());
        Vec::from_iter(headings.chain([self.premise()])).join("\n").trim().into()
    }

    /// Whether it is the only finding that its act's signals are for.
    pub fn is_alone(&self) -> bool {
        self.check.signals.iter().all(|it| it.sub_question == self.check.sub.id)
    }

    /// What it observed, if its standard is a statement.
    pub fn truth(&self) -> Option<bool> {
        truth(&self.check.sub.standard.value).and(truth(self.finding.observed.as_ref()?))
    }

    /// Its first fault.
    pub fn fault(&self) -> Option<Reason> {
        let observed = self.finding.observed.as_ref()?;
        if self.check.sub.probe.is_some() {
            return self.against_probe().or_else(|| self.of_whole(observed));
        }
        // That something else is so can show a statement to be false.
        if self.truth() == Some(false) {
            return None;
        }
        let other = self.of_other_subject(observed).or_else(|| self.of_other_row(observed));
        other.or_else(|| self.of_whole(observed))
    }

    fn refuse(&self, rule: &str, fact: &str, next: &str) -> Option<Reason> {
        Some(self.check.fault(Floor::F2, rule, fact, next))
    }

    fn against_probe(&self) -> Option<Reason> {
        let sub = self.check.sub;
        let own =
            |it: &InContext<'_>| it.signal.origin.ran.filter(|_| it.signal.sub_question == sub.id);
        let Some(ran) = self.quotes.first().and_then(own) else {
            let next = "Quote the probe's own signal. If it did not run, the finding is unsettled.";
            return self.refuse("probe", "the quote is not from its probe.", next);
        };
        let operand = &sub.standard.operand;
        let of_success =
            has_stem(operand, SUCCESSES) && !Passage::new(operand).words().any(is_negator);
        if of_success && self.truth() == Some(true) && ran.status != 0 {
            let fact =
                format!("it observes true, but its probe failed with status {}.", ran.status);
            return self.refuse("probe", &fact, "Report what the probe showed.");
        }
        None
    }

    fn of_other_subject(&self, observed: &Value) -> Option<Reason> {
        let (sub, premise) = (self.check.sub, self.premise());
        let place = |signal: &Signal| format!("{} {}", signal.origin.heading, signal.source);
        let whole = |signal: &Signal| format!("{}\n{}", signal.text, place(signal));
        let context = Vec::from_iter(self.quotes.iter().map(|it| whole(it.signal))).join("\n");
        let served = || self.check.signals.iter();
        let is_title = |word: &str| served().any(|signal| mentions(&title_of(signal), word));

        let named = names(&format!("{}\n{}", sub.prompt, sub.standard.operand));
        let mut wanted = &named | &asked_about(&sub.prompt);
        wanted.retain(|name| !written(&asked(sub)).windows(2).any(|it| is_compared(it, name)));
        let missing = Vec::from_iter(wanted.iter().filter(|name| !mentions(&premise, name)));
        // A statement names many things, and a sentence that bears it out may leave some unsaid.
        if missing.is_empty() || (self.truth().is_some() && missing.len() < wanted.len()) {
            return None;
        }
        let unnamed = Vec::from_iter(missing.iter().filter(|name| !mentions(&context, name)));

        let known = stems(&format!("{} {} {observed}", asked(sub), sub.standard.value));
        let is_rival = |word: &&str| {
            let lower = word.to_lowercase();
            let is_name = is_coded(word)
                || word.starts_with(char::is_lowercase)
                    && premise.starts_with(*word)
                    && premise.ends_with('.')
                || served().any(|signal| names(&signal.text).contains(&lower))
                || is_title(word);
            let by_place =
                self.truth().is_none() && (has_any(&premise, "than") || !unnamed.is_empty());
            !stems(word).is_subset(&known) && (is_name || by_place)
        };
        let subjects = self.quotes.iter().flat_map(|it| &it.sentences).flat_map(|it| subjects(it));
        let elsewhere = |name: &&&String| {
            (named.contains(**name) || is_title(name))
                && served().any(|it| mentions(&whole(it), name))
        };
        let fact = match (
            Vec::from_iter(subjects).into_iter().find(is_rival),
            unnamed.into_iter().find(elsewhere),
        ) {
            (Some(rival), _) => {
                format!("the quote speaks of {}, not of {}.", shown(rival), shown(missing.first()?))
            }
            (None, Some(name)) => {
                format!("the quote's passage and source do not name {}, as others do.", shown(name))
            }
            (None, None) => return None,
        };
        let next = "Quote a passage about the thing that is asked for, or add a quote under `also` \
            that ties the two. If there is none, the finding is unsettled.";
        self.refuse("subject", &fact, next)
    }

    fn of_other_row(&self, observed: &Value) -> Option<Reason> {
        let (sub, premise) = (self.check.sub, self.premise());
        if has_any(&asked(sub), RANGES) || has_any(&premise, RANGES) {
            return None;
        }
        let values = Vec::from_iter(
            [observed, &sub.standard.value].into_iter().filter_map(text).flat_map(|it| keys(&it)),
        );
        let (own, value) = (Passage::new(&asked(sub)), compare(&sub.standard, observed)?.observed);
        let is_value = |key: &Key| values.iter().any(|(_, it)| it.covers(key));
        let wanted = Vec::from_iter(keys(&own).into_iter().filter(|(_, key)| !is_value(key)));
        let is_wanted = |key: &Key| wanted.iter().any(|(_, it)| it.covers(key));
        let is_alike = |key: &Key| wanted.iter().any(|(_, it)| it.is_like(key));

        let (mut rival, mut is_met) = (None, false);
        for InContext { signal, sentences } in &self.quotes {
            let heading = Passage::new(&signal.origin.heading);
            for sentence in sentences.iter().map(|it| Passage::new(it)) {
                let mut found = keys(&sentence);
                found.retain(|(_, key)| is_alike(key) && (is_wanted(key) || !is_value(key)));
                let mut above = keys(&heading);
                above.retain(|(_, key)| is_alike(key));
                let figures = numbers::figures(&sentence, &Passage::new(&sub.standard.operand));
                let stands = |end: &usize| value.stands_in(&sentence, &figures, &(0..*end));
                let Some(end) = (1..=sentence.len()).find(stands) else {
                    // Another quote may name the row.
                    is_met |= self.quotes.len() > 1 && found.iter().any(|(_, key)| is_wanted(key));
                    continue;
                };
                // A value belongs to the key before it. A statement has no place, so any will do.
                let before = found.iter().rfind(|(span, _)| span.end < end).or(found.first());
                let owners = found.iter().filter(|it| {
                    matches!(value, Observed::Truth) || before.is_some_and(|own| own.0 == it.0)
                });
                is_met |= owners.chain(&above).any(|(_, key)| is_wanted(key));
                let named = before.map(|(span, _)| sentence.written(span));
                rival = rival.or(named).or(above.last().map(|(span, _)| heading.written(span)));
            }
        }
        let (rival, asked) = (rival.filter(|_| !is_met)?, own.written(&wanted.first()?.0));
        let fact = format!(
            "the quote is about {}, and the sub-question about {}.",
            shown(rival),
            shown(asked)
        );
        self.refuse(
            "row",
            &fact,
            "Quote the row or section that is asked for, or leave the finding unsettled.",
        )
    }

    /// In "9 of the 26", whether the whole is taken for the part or the part for the whole.
    fn of_whole(&self, observed: &Value) -> Option<Reason> {
        let sub = self.check.sub;
        let Observed::Number(number) = compare(&sub.standard, observed)?.observed else {
            return None;
        };
        let quoted = Passage::new(&self.premise());
        let figures = numbers::figures(&quoted, &Passage::new(&sub.standard.operand));
        let places = figures.iter().filter(|it| it.values.contains(&number)).count();
        let last = written(&sub.prompt).pop().unwrap_or_default();
        let wants_whole =
            has_any(&asked(sub), WHOLES) || is_listed("have contain hold run all", last);
        let (part, whole) = figures.iter().zip(figures.iter().skip(1)).find(|(part, whole)| {
            let between =
                Vec::from_iter((part.span.end..whole.span.start).map(|at| quoted.text(at)));
            let joint = between
                .strip_suffix(&["the"])
                .or(between.strip_suffix(&["its"]))
                .unwrap_or(&between);
            let is_share = matches!(joint, ["of"] | ["out", "of"] | [_, "out", "of"] | ["/"])
                && part.values.first() < whole.values.first();
            let taken = if wants_whole { part } else { whole };
            is_share && places == 1 && taken.values.contains(&number)
        })?;
        // "How many failures are there in total?" asks for the part all the same.
        let counted = stems(&format!("total number count {}", quoted.text(whole.span.end)));
        if wants_whole && !stems(&sub.standard.operand).is_subset(&counted) {
            return None;
        }
        let (part, whole) = (quoted.written(&part.span), quoted.written(&whole.span));
        let role = if wants_whole { "part" } else { "whole" };
        let fact = format!("the observed {number} is the {role} in \"{part} of {whole}\".");
        let next = "Give the number that the sub-question asks for. To ask for the whole, frame it \
            with \"total\" in the operand.";
        self.refuse("observed", &fact, next)
    }
}

impl Key {
    fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Version(own), Self::Version(other)) => own.covers(other),
            (Self::Year(own), Self::Year(other)) => own == other,
            _ => false,
        }
    }
}

/// All that a sub-question says it is about.
pub(super) fn asked(sub: &SubQuestion) -> String {
    format!("{} {}", sub.prompt, sub.standard.operand)
}

/// Whether two sub-questions name different things, versions or years of one kind.
pub(super) fn are_about_others(one: &SubQuestion, other: &SubQuestion) -> bool {
    let lacks = |one: &SubQuestion, other: &SubQuestion| {
        let theirs = keys(&Passage::new(&asked(other)));
        let is_theirs = |key: &Key| theirs.iter().any(|(_, it)| it.covers(key));
        names(&one.prompt).iter().any(|name| !mentions(&asked(other), name))
            || keys(&Passage::new(&asked(one))).iter().any(|(_, key)| !is_theirs(key))
    };
    lacks(one, other) && lacks(other, one)
}

fn is_compared(pair: &[&str], name: &str) -> bool {
    matches!(pair, ["than" | "over" | "to" | "with" | "versus" | "vs", word] if word.to_lowercase() == name)
}

/// What a signal's document is called: its first heading, its file and that file's folder.
fn title_of(signal: &Signal) -> String {
    let heading = signal.origin.heading.split(" > ").next().filter(|it| !it.contains(' '));
    let path = signal.source.rsplit('/').take(2).filter(|_| signal.source.starts_with('/'));
    Vec::from_iter(heading.into_iter().chain(path)).join(" ")
}

/// The sentences of `text` that a span of its tokens touches.
fn sentences_at<'a>(text: &'a str, span: &Span) -> Vec<&'a str> {
    let mut end = 0;
    let touches = |sentence: &&str| {
        let start = end;
        end += Passage::new(sentence).len();
        start < span.end && span.start < end
    };
    sentences(text).into_iter().filter(touches).collect()
}

/// The dotted versions and the years in a passage.
fn keys(passage: &Passage) -> Vec<(Span, Key)> {
    let key = |at| match versions::at(passage, at)? {
        (span, version) if span.len() > 1 => Some((span, Key::Version(version))),
        (span, _) => {
            let is_year = |it: &&str| it.len() == 4 && ("1900".."2100").contains(it);
            Some((span, Key::Year(passage.digits(at).filter(is_year)?.into())))
        }
    };
    (0..passage.len()).filter_map(key).collect()
}
