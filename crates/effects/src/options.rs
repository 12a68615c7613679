//! The one option parser.
//!
//! A program's options are written as `"-f|--force -n|--lines= --color?"`. An entry ends in `=` if
//! it takes a value, and in `?` if it takes one only when that is attached. A first entry of `+`
//! ends the options at the first operand. Listed long options may be abbreviated or undone with
//! `--no-`. Options that are not listed are kept as switches.

use std::ops::Range;

use crate::value::Value;

/// A parsed command line.
#[derive(Clone, Default)]
pub struct Args {
    flags: Vec<Flag>,
    pub operands: Vec<Value>,
    /// For each operand, its place among the words.
    pub places: Vec<usize>,
    /// The operands that follow an unlisted option, and so may be its value.
    pub doubtful: Vec<usize>,
    /// How many operands stand before `--`.
    pub dashes: Option<usize>,
}

#[derive(Clone)]
struct Flag {
    /// Every spelling, with bars between.
    names: String,
    value: Option<Value>,
    /// The places of its words.
    span: Range<usize>,
}

impl Args {
    pub fn parse(options: &str, words: &[Value]) -> Self {
        let mut args = Self::default();
        let count = words.len();
        let mut words = words.iter().enumerate();
        let (mut ended, mut after_unlisted) = (false, false);
        while let Some((place, word)) = words.next() {
            if ended || !word.text.starts_with('-') || word.text == "-" {
                if std::mem::take(&mut after_unlisted) && args.doubtful.len() < 8 {
                    args.doubtful.push(args.operands.len());
                }
                args.operands.push(word.clone());
                args.places.push(place);
                ended |= options.starts_with('+');
            } else if word.text == "--" {
                (ended, after_unlisted, args.dashes) = (true, false, Some(args.operands.len()));
            } else {
                after_unlisted =
                    !args.option(options, word, || words.next().map(|(_, it)| it.clone()));
                let new = args.flags.iter_mut().rev().take_while(|flag| flag.span.is_empty());
                new.for_each(|flag| flag.span = place..count - words.len());
            }
        }
        args
    }

    /// Takes one word of options, and tells whether the next word is surely not its value.
    fn option(
        &mut self,
        options: &str,
        word: &Value,
        next: impl FnOnce() -> Option<Value>,
    ) -> bool {
        let (name, attached) = match word.text.split_once('=') {
            Some((name, value)) => (name, Some(word.with(value))),
            None => (word.text.as_str(), None),
        };
        if name.starts_with("--") || (name.len() > 2 && exact(options, name).is_some()) {
            let entry = exact(options, name).or_else(|| abbreviated(options, name));
            let undone =
                name.strip_prefix("--no-").and_then(|it| exact(options, &format!("--{it}")));
            if let (None, Some(undone)) = (entry, undone) {
                self.flags.retain(|flag| flag.names != names(undone));
            }
            let clear = entry.is_some() || attached.is_some();
            let takes = entry.is_some_and(|entry| entry.ends_with('='));
            let value = attached.or_else(|| takes.then(next).flatten());
            self.flags.push(Flag { names: entry.map_or(name, names).into(), value, span: 0..0 });
            return clear;
        }
        let mut letters = word.text.chars();
        letters.next();
        let mut listed = true;
        for _ in 0..32 {
            let Some(letter) = letters.next().filter(|&letter| letter != '=') else { break };
            let name = format!("-{letter}");
            let entry = exact(options, &name);
            listed = entry.is_some();
            let names = entry.map_or(name.as_str(), names).into();
            if let Some(entry) = entry.filter(|entry| entry.ends_with(['=', '?'])) {
                let value = match letters.as_str() {
                    "" => entry.ends_with('=').then(next).flatten(),
                    rest => Some(word.with(rest.strip_prefix('=').unwrap_or(rest))),
                };
                self.flags.push(Flag { names, value, span: 0..0 });
                break;
            }
            self.flags.push(Flag { names, value: None, span: 0..0 });
        }
        listed
    }

    fn matching(&self, wanted: &str) -> impl Iterator<Item = &Flag> {
        let is_wanted = move |name: &str| wanted.split([' ', '|']).any(|it| it == name);
        self.flags.iter().filter(move |flag| flag.names.split('|').any(is_wanted))
    }

    /// Each option's spellings, and the places of its words.
    pub fn spans(&self) -> impl Iterator<Item = (&str, &Range<usize>)> {
        self.flags.iter().map(|flag| (flag.names.as_str(), &flag.span))
    }

    /// The same, with each option's value between the two.
    pub fn flags(&self) -> impl Iterator<Item = (&str, Option<&Value>, &Range<usize>)> {
        self.flags.iter().map(|flag| (flag.names.as_str(), flag.value.as_ref(), &flag.span))
    }

    /// Whether one of the `wanted` options is given, and not as `=false`.
    pub fn has(&self, wanted: &str) -> bool {
        let off = |value: &Value| matches!(&*value.text.to_lowercase(), "false" | "none" | "0");
        self.matching(wanted).any(|flag| !flag.value.as_ref().is_some_and(off))
    }

    /// Whether the last of `words` is the option `--help`. A word that is not known could be `--`.
    pub fn ends_in_help(&self, words: &[Value]) -> bool {
        words.last().is_some_and(|it| it.text == "--help")
            && self.has("--help")
            && words.iter().all(Value::is_known)
    }

    pub fn values(&self, wanted: &str) -> Vec<&Value> {
        self.matching(wanted).filter_map(|flag| flag.value.as_ref()).collect()
    }

    /// The last value given.
    pub fn value(&self, wanted: &str) -> Option<&Value> {
        self.values(wanted).pop()
    }

    /// The text of an operand, or nothing.
    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |operand| &operand.text)
    }

    /// The operands from `index` on.
    pub fn from(&self, index: usize) -> &[Value] {
        self.operands.get(index..).unwrap_or_default()
    }
}

fn names(entry: &str) -> &str {
    entry.trim_end_matches(['=', '?'])
}

fn exact<'a>(options: &'a str, name: &str) -> Option<&'a str> {
    options.split_ascii_whitespace().find(|entry| names(entry).split('|').any(|it| it == name))
}

fn abbreviated<'a>(options: &'a str, start: &str) -> Option<&'a str> {
    options.split_ascii_whitespace().find(|entry| {
        // `--env` is more likely an unlisted option than short for `--env-file`.
        let extends = |rest: &str| !rest.starts_with('-') || !entry.ends_with('=');
        start.len() > 2
            && names(entry).split('|').any(|name| name.strip_prefix(start).is_some_and(extends))
    })
}
