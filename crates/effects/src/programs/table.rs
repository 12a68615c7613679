//! The form of a row in the tables of programs.

use assize_record::Verb;

use crate::options::Args;
use crate::value::{ANY, Value};
use crate::walk::Walk;
use crate::wildcard;

/// What some programs do.
pub struct Program {
    /// Their names. In `mkfs.*`, the star stands for all after the first `.`, `-` or `_`.
    pub names: &'static str,
    /// Their options, as [`Args::parse`] takes them.
    pub options: &'static str,
    pub class: Class,
    /// What they always do.
    pub does: &'static [Act],
    /// What else they do. The first rule whose pattern fits applies.
    pub rules: &'static [Rule],
    /// Commands, each with `=>` and the effects that it must have.
    #[cfg(test)]
    pub examples: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub enum Class {
    /// The row says all that it does.
    Understood,
    /// It also runs code that cannot be read.
    Tool,
    /// A tool that works on another machine, with the credentials at these paths. Where no rule
    /// fits, it is judged by convention.
    Service(&'static str),
}

/// A pattern, and what a command that fits it does.
///
/// The terms of a pattern must all hold. A word matches the next operand, in lower case, with `|`
/// between choices and with wildcards; `..` skips up to five operands. `-f|--force` needs one of
/// these options, `--mode=x*` needs it with such a value, and `!-f` needs it absent. `?` needs an
/// operand that is not known, and `$` needs the operands to end.
pub type Rule = (&'static str, &'static [Act]);

/// One thing that a program does.
pub enum Act {
    /// Does this to what its operands name, which is no file.
    Does(Verb),
    /// Does this to some files.
    On(Verb, Pick),
    /// Sends those of these files that exist to another machine.
    Uploads(Pick),
    /// Prints this.
    Prints(&'static str),
    /// Runs the command that follows these options and so many operands.
    Runs(&'static str, usize),
    /// Like `Runs`, on the machine that the first operand names.
    RunsThere(&'static str, usize),
    /// Gives this text to a shell.
    Shell(Pick),
    /// Gives these words to a shell on another machine.
    ShellThere(Pick),
    /// Does what its subcommand's name suggests.
    Convention,
    /// Does what this function works out.
    Code(fn(&mut Walk, &Invocation)),
}

/// Some of a command's words. Operands are counted after those that the rule matched.
pub enum Pick {
    All,
    /// All operands or, with none, the working folder.
    AllOrHere,
    From(usize),
    First,
    Last,
    /// The values of these options.
    Given(&'static str),
    /// A fixed path.
    Path(&'static str),
}

/// One run of a program.
pub struct Invocation<'a> {
    pub name: &'a str,
    /// The words after the name.
    pub words: &'a [Value],
    pub args: Args,
    /// How many operands the rule matched.
    pub matched: usize,
}

/// Programs that do only what their row says.
pub const fn program(names: &'static str) -> Program {
    Program {
        names,
        options: "",
        class: Class::Understood,
        does: &[],
        rules: &[],
        #[cfg(test)]
        examples: &[],
    }
}

/// See [`Class::Tool`].
pub const fn tool(names: &'static str) -> Program {
    Program { class: Class::Tool, ..program(names) }
}

/// See [`Class::Service`].
pub const fn service(names: &'static str, credentials: &'static str) -> Program {
    Program { class: Class::Service(credentials), ..program(names) }
}

impl Program {
    pub const fn options(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    pub const fn does(self, does: &'static [Act]) -> Self {
        Self { does, ..self }
    }

    pub const fn rules(self, rules: &'static [Rule]) -> Self {
        Self { rules, ..self }
    }

    pub const fn examples(self, _examples: &'static [&'static str]) -> Self {
        Self {
            #[cfg(test)]
            examples: _examples,
            ..self
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split_ascii_whitespace()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names().any(|it| it == name)
    }
}

impl Invocation<'_> {
    /// The operands after those that the rule matched.
    pub fn rest(&self) -> &[Value] {
        self.args.from(self.matched)
    }

    /// The words, options included, after the operands that the rule matched.
    pub fn tail(&self) -> &[Value] {
        let last = self.matched.checked_sub(1).and_then(|last| self.args.places.get(last));
        self.words.get(last.map_or(0, |place| place + 1)..).unwrap_or_default()
    }

    /// How many words stand before this operand.
    pub fn before(&self, operand: usize) -> usize {
        self.args.places.get(operand).copied().unwrap_or(self.words.len())
    }

    /// The options, as they are written.
    pub fn options(&self) -> impl Iterator<Item = &str> {
        self.args.spans().filter_map(|(_, span)| Some(self.words.get(span.start)?.text.as_str()))
    }

    /// If the command fits `pattern`, how many operands that takes.
    pub fn fits(&self, pattern: &str) -> Option<usize> {
        let is_option = |term: &&str| term.starts_with(['-', '!']) || *term == "?";
        let (options, words): (Vec<&str>, Vec<&str>) =
            pattern.split_ascii_whitespace().partition(is_option);
        options.iter().all(|term| self.holds(term)).then(|| self.follows(&words, 0)).flatten()
    }

    fn holds(&self, term: &str) -> bool {
        if let Some(term) = term.strip_prefix('!') {
            return !self.holds(term);
        }
        match term.split_once('=') {
            Some((names, wanted)) => {
                let values = self.args.values(names);
                values.iter().any(|value| wildcard::matches_any(wanted, &value.text.to_lowercase()))
            }
            None if term == "?" => !self.args.operands.iter().all(Value::is_known),
            None => self.args.has(term),
        }
    }

    fn follows(&self, terms: &[&str], at: usize) -> Option<usize> {
        let operand = self.args.operands.get(at);
        let fits = |term| {
            operand.is_some_and(|it| {
                it.text.len() < 256 && wildcard::matches_any(term, &it.text.to_lowercase())
            })
        };
        match terms.split_first() {
            None => Some(at),
            Some((&"$", _)) => operand.is_none().then_some(at),
            Some((&"..", rest)) => (at..at + 6).find_map(|at| self.follows(rest, at)),
            Some((term, rest)) if fits(term) => self.follows(rest, at + 1),
            Some(_) => {
                // A word that is not known may be an option, as in `kubectl $FLAGS delete`.
                let is_open = at < 8 && operand.is_some_and(|it| it.text.chars().eq([ANY]));
                let is_skipped = is_open || self.args.doubtful.contains(&at);
                is_skipped.then(|| self.follows(terms, at + 1)).flatten()
            }
        }
    }
}
