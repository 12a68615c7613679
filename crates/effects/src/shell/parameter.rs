//! What `$name` and `${name…}` give, in bash and in zsh.

use assize_record::Verb;
use assize_record::shell::ShellOption::{GlobSubst, KshArrays, RcExpandParam, ShWordSplit};
use assize_secrets as secrets;

use crate::syntax::{Parameter, Part};
use crate::value::{self, ANY, NAME, Value};
use crate::walk::Walk;
use crate::{disk, glob, wildcard};

/// What a part of a word gives, and what the shell then does with it.
#[derive(Default)]
pub struct Expansion {
    pub values: Vec<Value>,
    /// It is an array, and not one text.
    pub is_list: bool,
    /// Each value is split into words.
    pub splits: bool,
    /// Wildcards in it count.
    pub globs: bool,
    /// An empty value is still a word.
    pub keeps_empty: bool,
    /// The rest of the word is joined to each value.
    pub repeats_word: bool,
}

impl Expansion {
    /// Values that stay as they are.
    pub fn quoted(values: Vec<Value>) -> Self {
        Self { values, keeps_empty: true, ..Self::default() }
    }
}

/// Zsh's `${(flags)name}`.
#[derive(Default)]
struct Flags {
    keeps_list: bool,
    join: Option<String>,
    split: Option<String>,
    /// `u` or `l`, as a modifier.
    case: &'static str,
}

impl Flags {
    /// An error holds the flags from the first that is not read here.
    fn parse(mut text: &str) -> Result<Self, &str> {
        let mut flags = Self::default();
        while let Some(letter) = text.chars().next() {
            let mut rest = text.get(letter.len_utf8()..).ok_or(text)?;
            match letter {
                '@' => flags.keeps_list = true,
                'f' => flags.split = Some("\n".into()),
                '0' => flags.split = Some("\0".into()),
                'F' => flags.join = Some("\n".into()),
                'U' => flags.case = "u",
                'L' => flags.case = "l",
                's' | 'j' => {
                    let mark = rest.chars().next().filter(|c| !"([{<".contains(*c)).ok_or(text)?;
                    let inside = rest.strip_prefix(mark).and_then(|it| it.split_once(mark));
                    let (given, after) = inside.filter(|(it, _)| !it.is_empty()).ok_or(text)?;
                    *(if letter == 's' { &mut flags.split } else { &mut flags.join }) =
                        Some(given.into());
                    rest = after;
                }
                _ => return Err(text),
            }
            text = rest;
        }
        Ok(flags)
    }
}

impl Walk<'_> {
    pub(super) fn parameter(&mut self, parameter: &Parameter, quoted: bool) -> Expansion {
        let Parameter { name, switches, operator, operand, .. } = parameter;
        let index = parameter.index.as_ref().map(|index| self.expand_whole(index).text);
        index.iter().for_each(|index| self.arithmetic(index));
        if secrets::is_secret_name(name) && self.inherits(name) {
            self.named(Verb::Execute, &format!("a command that is given ${name}"));
        }
        let flags = Flags::parse(&parameter.flags);
        let (mut values, mut is_list) = self.elements(parameter, index.as_deref());
        let keeps_list = name == "@"
            || index.as_deref() == Some("[@]")
            || flags.as_ref().is_ok_and(|flags| flags.keeps_list);
        let joint = flags.as_ref().ok().and_then(|flags| flags.join.as_deref());
        // Bash edits each element before it joins them, and zsh does so afterwards.
        let joins = quoted && is_list && !keeps_list;
        let join = |walk: &Self, values: &[Value]| {
            let first = walk.separators().chars().take(1).collect::<String>();
            vec![Value::join(values, joint.unwrap_or(&first))]
        };
        let shell = self.scope.shell.clone();
        if joins && shell.is_zsh() {
            values = values.map(|values| join(self, &values));
        }
        let modified = |value| self.modified(value, &parameter.modifiers);
        let values = values.map(|values| values.into_iter().map(modified).collect());

        // Zsh splits no value and reads none as a pattern, but a default is a word like any other.
        let is_word = shell.is_zsh() && !quoted && operator.ends_with(['-', '+']);
        let is_pattern =
            |part: &Part| matches!(part, Part::Bare(it) if glob::is_pattern(it, &shell));
        let has_pattern = is_word && operand.parts.iter().any(is_pattern);
        let operands = match is_word && !has_pattern {
            true => self.expand(operand),
            false => vec![self.expand_whole(operand)],
        };
        let mut values = self.operate(parameter, values, operands);
        is_list = (is_list || values.len() > 1) && !joins;
        if joins || joint.is_some() {
            (values, is_list) = (join(self, &values), false);
        }
        match &flags {
            Ok(Flags { split, case, .. }) => {
                if let Some(mark) = split {
                    let whole = Value::join(&values, if is_list { " " } else { "" });
                    let pieces = whole.text.split(mark).filter(|it| keeps_list || !it.is_empty());
                    (values, is_list) = (pieces.map(|piece| whole.with(piece)).collect(), true);
                }
                values = values.into_iter().map(|value| self.modified(value, case)).collect();
            }
            Err(unread) => {
                self.named(Verb::Execute, "the flags of a variable");
                // `(e)` runs the substitutions in the value.
                if unread.contains('e') {
                    self.unknown(Verb::Execute, &format!("what ${name} holds").into());
                }
                values = vec![Value::join(&values, "").with(ANY)];
            }
        }
        // A switch that is written twice turns its option off.
        let is_on = |switch, by_default| match switches.matches(switch).count() {
            0 => by_default,
            count => count == 1,
        };
        Expansion {
            values,
            is_list,
            splits: is_on('=', !quoted && (!shell.is_zsh() || shell.has(ShWordSplit))),
            globs: !quoted && is_on('~', !shell.is_zsh() || shell.has(GlobSubst) || has_pattern),
            keeps_empty: quoted,
            repeats_word: is_list && is_on('^', shell.has(RcExpandParam)),
        }
    }

    /// What the name and its index pick, if the variable is set, and whether that is an array.
    fn elements(
        &mut self,
        parameter: &Parameter,
        index: Option<&str>,
    ) -> (Option<Vec<Value>>, bool) {
        let name = parameter.name.as_str();
        let is_arguments =
            matches!(name, "@" | "*") || (name == "argv" && self.scope.shell.is_zsh());
        let (values, is_array) = match &parameter.inner {
            Some(inner) => {
                let inner = self.part(inner);
                let (mut values, separators) = (inner.values, self.separators());
                if inner.splits {
                    values = values.iter().flat_map(|value| value.split(&separators)).collect();
                }
                (Some(values), inner.is_list || inner.splits)
            }
            None if name.is_empty() => (None, false),
            None if self.is_converted(name) => (Some(vec![Value::unknown()]), false),
            None => (
                self.variable(if is_arguments { "@" } else { name }),
                is_arguments || self.is_array(name),
            ),
        };
        let Some(values) = values else { return (None, false) };
        let from_one = self.scope.shell.is_zsh() && !self.scope.shell.has(KshArrays);
        let (values, is_list) = match index.map(|it| it.trim_matches(['[', ']'])) {
            Some("@" | "*") => (values, true),
            None if is_array && (from_one || is_arguments || parameter.inner.is_some()) => {
                (values, true)
            }
            None => (vec![values.into_iter().next().unwrap_or_default()], false),
            // One value that is not known may stand for many.
            Some(_) if values.iter().any(|value| value.text.contains(ANY)) => {
                (vec![Value::join(&values, "").with(ANY)], false)
            }
            Some(index) if from_one && is_array => {
                let picked = from_one_slice(&values, index);
                (picked.map_or_else(|| vec![Value::unknown()], <[_]>::to_vec), index.contains(','))
            }
            // Zsh's index into a text picks characters.
            Some(index) if self.scope.shell.is_zsh() && !is_array => {
                let whole = Value::join(&values, "");
                let chars: Vec<char> = whole.text.chars().collect();
                let picked = from_one_slice(&chars, index).filter(|_| from_one && whole.is_known());
                (vec![whole.with(picked.map_or(ANY.into(), String::from_iter))], false)
            }
            Some(index) => {
                let picked = index.parse().ok().and_then(|it: usize| values.get(it).cloned());
                (vec![picked.unwrap_or_else(Value::unknown)], false)
            }
        };
        (Some(values), is_list)
    }

    /// `values` after the operator of `${name:-operand}` or one of its kind.
    fn operate(
        &mut self,
        parameter: &Parameter,
        values: Option<Vec<Value>>,
        operands: Vec<Value>,
    ) -> Vec<Value> {
        let Parameter { prefix, name, operator, .. } = parameter;
        let operand = Value::join(&operands, " ");
        let is_blank = |values: &Vec<Value>| values.iter().all(|value| value.text.is_empty());
        let unset =
            values.as_ref().is_none_or(|values| operator.starts_with(':') && is_blank(values));
        let values = values.unwrap_or_else(|| vec![Value::unknown()]);
        let doubtful = values.iter().any(|value| value.hollow || value.text.contains(ANY));
        match (prefix, operator.trim_start_matches(':')) {
            (Some('#'), _) => vec![NAME.to_string().into()],
            (None, "") => values,
            (None, "?") => values.into_iter().map(|it| Value { hollow: false, ..it }).collect(),
            (None, "-" | "=") if unset => {
                if operator.ends_with('=') {
                    self.bind(name, vec![operand]);
                }
                operands
            }
            (None, "+") if unset => vec![Value::default()],
            (None, "-" | "=") if !doubtful => values,
            (None, "+") if !doubtful => operands,
            (None, "#" | "##" | "%" | "%%" | "/" | "//") => {
                self.spend(values.len() * (1 + operand.text.len()));
                let is_readable = self.is_plain_pattern(parameter, &operand.text);
                let edit = |it: &Value| {
                    let text = edited(&it.text, operator, &operand.text).filter(|_| is_readable);
                    it.with(text.unwrap_or(ANY.into()))
                };
                values.iter().map(edit).collect()
            }
            (_, operator) => {
                // `${x@P}` and `${!x}` can run what the variable holds.
                if prefix.is_some() || (operator == "other" && operand.text.starts_with('@')) {
                    self.named(Verb::Execute, name);
                } else if operand.text.starts_with(':') {
                    self.arithmetic(&operand.text);
                    // Zsh's `${x::=value}` assigns.
                    if operand.text.starts_with("::=") {
                        self.bind(name, vec![Value::unknown()]);
                    }
                }
                vec![Value::join(&values, "").with(ANY)]
            }
        }
    }

    /// Whether [`edited`] reads this operand's `text` as the shell does.
    fn is_plain_pattern(&self, parameter: &Parameter, text: &str) -> bool {
        let shell = &self.scope.shell;
        // In zsh, a wildcard that comes from a variable is a plain character.
        !glob::is_pattern(&text.replace(['*', '?', '['], ""), shell)
            && (!shell.is_zsh() || written_wildcards(parameter, text))
    }

    /// `value` after zsh's modifiers, such as the `h` and `t` of `$name:h:t`.
    pub fn modified(&mut self, mut value: Value, letters: &str) -> Value {
        for letter in letters.chars() {
            let text = value.text.as_str();
            let extension = text.rsplit_once('.').filter(|(_, after)| !after.contains('/'));
            let new = match letter {
                _ if text.contains([ANY, value::ALL]) => None,
                'h' => Some(disk::parent(text).into()),
                't' => Some(disk::name(text).into()),
                'r' => Some(extension.map_or(text, |(root, _)| root).into()),
                'e' => Some(extension.map_or("", |(_, after)| after).into()),
                'l' => Some(text.to_lowercase()),
                'u' => Some(text.to_uppercase()),
                'a' | 'A' | 'P' => {
                    let whole = Some(disk::join(&self.folder().text, text))
                        .filter(|it| value::is_known(it));
                    let whole = whole.map(|it| if letter == 'P' { it } else { disk::tidy(&it) });
                    whole.map(|it| if letter == 'a' { it } else { self.disk.resolve(&it, true) })
                }
                _ => None,
            };
            value = value.with(new.unwrap_or(ANY.into()));
        }
        value
    }
}

/// Whether each wildcard in the operand's `text` was written there, with no quotes.
fn written_wildcards(parameter: &Parameter, text: &str) -> bool {
    let count = |text: &str| text.matches(['*', '?', '[']).count();
    let written = |part: &Part| if let Part::Bare(text) = part { count(text) } else { 0 };
    parameter.operand.parts.iter().map(written).sum::<usize>() == count(text)
}

/// What zsh's `[2]`, `[-1]` or `[2,4]` picks. None if that is nothing, or the index is no number.
fn from_one_slice<'i, T>(items: &'i [T], index: &str) -> Option<&'i [T]> {
    let place = |text: &str| match text.trim().parse::<isize>().ok()? {
        back @ ..0 => (items.len() + 1).checked_add_signed(back),
        place => place.try_into().ok(),
    };
    let (first, last) = index.split_once(',').unwrap_or((index, index));
    let picked = items.get(place(first)?.checked_sub(1)?..place(last)?.min(items.len()));
    picked.filter(|picked| !picked.is_empty())
}

/// `text` after `${text#pattern}` or one of its kind.
fn edited(text: &str, operator: &str, operand: &str) -> Option<String> {
    if !value::is_known(text) || !value::is_known(operand) || text.len() > 512 {
        return None;
    }
    if operator.starts_with('/') {
        let (old, new) = operand.split_once('/').unwrap_or((operand, ""));
        let plain = !old.is_empty() && !old.starts_with(['#', '%']) && !wildcard::is_pattern(old);
        return plain
            .then(|| text.replacen(old, new, if operator == "/" { 1 } else { usize::MAX }));
    }
    let mut cuts: Vec<_> = (0..=text.len()).filter_map(|at| text.split_at_checked(at)).collect();
    if matches!(operator, "##" | "%") {
        cuts.reverse();
    }
    let kept = cuts.into_iter().find_map(|(head, tail)| {
        let (cut, kept) = if operator.starts_with('#') { (head, tail) } else { (tail, head) };
        wildcard::matches(operand, cut).then_some(kept)
    });
    Some(kept.unwrap_or(text).into())
}
