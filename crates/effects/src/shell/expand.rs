//! Word expansion: braces, tildes, parameters, substitutions, splitting and wildcards.

use assize_record::{Kind, Verb, secrets};

use crate::disk::{self, Made, PATH_BYTES};
use crate::syntax::{Parameter, Part, Word, is_name, is_name_char};
use crate::value::{self, ALL, ANY, NAME, Value};
use crate::walk::Walk;
use crate::wildcard;

/// Words that the braces of one word may give.
const BRACES: usize = 1024;
/// In a pattern, these stand for braces, commas and tildes that were written bare.
const OPEN: char = '\u{e010}';
const COMMA: char = '\u{e011}';
const CLOSE: char = '\u{e012}';
const TILDE: char = '\u{e013}';

/// The words that one written word gives, as patterns in which quoted text is escaped.
#[derive(Default)]
struct Fields {
    done: Vec<Value>,
    current: Option<Value>,
}

impl Fields {
    fn add(&mut self, value: &Value) {
        self.current.get_or_insert_default().push(value);
    }

    fn quoted(&mut self, value: &Value) {
        self.add(&value.with(wildcard::escape(&value.text)));
    }

    fn end(&mut self) {
        self.done.extend(self.current.take());
    }

    fn split(&mut self, value: &Value, separators: &str) {
        for (index, piece) in value.text.split(|c| separators.contains(c)).enumerate() {
            if index > 0 {
                self.end();
            }
            if !piece.is_empty() {
                self.add(&value.with(piece.replace('\\', "\\\\").replace('(', "\\(")));
            }
        }
    }
}

impl Walk<'_> {
    /// The arguments that `word` gives.
    pub fn expand(&mut self, word: &Word) -> Vec<Value> {
        let mut fields = Fields::default();
        let mut hollow = false;
        let separators = self.scalar("IFS").map_or_else(|| " \t\n".into(), |it| it.text);
        for (index, part) in word.parts.iter().enumerate() {
            let values = self.temp_folder(word, index).unwrap_or_else(|| self.part(part));
            let quoted = match part {
                Part::Bare(text) => {
                    let marked = |c| match c {
                        '{' => OPEN,
                        ',' => COMMA,
                        '}' => CLOSE,
                        '~' if fields.current.is_none() || word.assigns().is_some() => TILDE,
                        c => c,
                    };
                    fields.add(&text.chars().map(marked).collect::<String>().into());
                    continue;
                }
                Part::Parameter { quoted, .. } | Part::Output { quoted, .. } => *quoted,
                _ => true,
            };
            if matches!(part, Part::Parameter { parameter, .. } if parameter.operator.is_empty()) {
                hollow |= values.iter().all(|value| value.text.is_empty() || value.hollow);
            }
            for (index, value) in values.iter().enumerate() {
                if index > 0 {
                    fields.end();
                }
                if quoted { fields.quoted(value) } else { fields.split(value, &separators) }
            }
        }
        fields.end();
        let mut arguments = Vec::new();
        for mut field in fields.done {
            // An empty variable changes a path's meaning only if something is joined to it.
            field.hollow = hollow && word.parts.len() > 1;
            if field.hollow || !field.is_known() {
                field.source = Some(word.source.clone());
            }
            for pattern in braces(&field.text) {
                if !self.spend(1 + pattern.len() / 256) {
                    return arguments;
                }
                let pattern = self.tildes(&pattern);
                let mut names =
                    if wildcard::is_pattern(&pattern) { self.glob(&pattern) } else { Vec::new() };
                if names.is_empty() {
                    names.push(wildcard::literal(&pattern));
                }
                arguments.extend(names.into_iter().map(|name| field.with(name)));
            }
        }
        arguments
    }

    /// The one value that `word` gives where nothing is split, as in an assignment.
    pub fn expand_whole(&mut self, word: &Word) -> Value {
        let mut whole = Value::default();
        for (index, part) in word.parts.iter().enumerate() {
            let values = self.temp_folder(word, index).unwrap_or_else(|| self.part(part));
            let mut value = Value::join(&values, " ");
            match part {
                Part::Bare(text) if index == 0 => {
                    value.text =
                        wildcard::literal(&self.tildes(&text.replace('~', &TILDE.to_string())));
                }
                Part::Parameter { parameter, .. } if parameter.operator.is_empty() => {
                    value.hollow |= value.text.is_empty();
                }
                _ => {}
            }
            whole.push(&value);
        }
        self.spend(1 + whole.text.len() / 256);
        whole
    }

    /// What the part at `index` gives, if it is an unset `$TMPDIR` before a plain name. Then
    /// `$TMPDIR/build` is `/build`. If that is not there it can lose nothing, and the word is taken
    /// as it was meant, since the shell that runs it may have the variable.
    fn temp_folder(&mut self, word: &Word, index: usize) -> Option<Vec<Value>> {
        let [Part::Parameter { parameter, .. }, Part::Bare(path) | Part::Quoted(path), more @ ..] =
            word.parts.get(index..)?
        else {
            return None;
        };
        let name = &parameter.name;
        let is_plain = parameter.operator.is_empty() && parameter.prefix.is_none();
        if name != "TMPDIR" || !is_plain || self.variable(name).is_some() || self.remote.is_some() {
            return None;
        }
        let top = path.strip_prefix('/')?.split('/').next()?;
        let is_safe = top.starts_with(is_name_char)
            && more.is_empty()
            && !path.contains("..")
            && !top.contains(['*', '?', '[', '{'])
            && self.disk.kind(&disk::join("/", top)) == Kind::Absent;
        Some(vec![if is_safe { "/tmp" } else { "" }.into()])
    }

    /// Replaces a bare tilde at the start of `pattern` or after its first `=`.
    fn tildes(&self, pattern: &str) -> String {
        let replaced = pattern.split_once(TILDE).and_then(|(before, after)| {
            let (user, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
            let home = match user {
                _ if !before.is_empty() && !before.strip_suffix('=').is_some_and(is_name) => {
                    return None;
                }
                "" => self.scalar("HOME")?.text,
                "+" => self.folder().text,
                "root" => "/root".into(),
                _ if user == disk::name(self.context.home) => self.context.home.into(),
                _ => ANY.into(),
            };
            Some(format!("{before}{}{rest}", wildcard::escape(&home)))
        });
        replaced.as_deref().unwrap_or(pattern).replace(TILDE, "~")
    }

    /// The names that `pattern` matches from any folder that the shell may be in.
    pub fn glob(&mut self, pattern: &str) -> Vec<String> {
        if pattern.contains(ANY) || pattern.len() > PATH_BYTES {
            return Vec::new();
        }
        // All that a root or a home holds is that root or home.
        if let Some(above) = pattern.strip_suffix('*').map(wildcard::literal)
            && (above.is_empty() || above.ends_with('/'))
            && self.holds_home(&format!("{above}."))
        {
            return vec![format!("{above}{ALL}")];
        }
        let mut names = Vec::new();
        for folder in self.scope.folders.clone() {
            if value::is_known(&folder) || pattern.starts_with('/') {
                names.extend(self.disk.glob(&folder, pattern));
            }
        }
        names.sort();
        names.dedup();
        self.spend(names.len() + pattern.len() / 8);
        names
    }

    fn part(&mut self, part: &Part) -> Vec<Value> {
        match part {
            Part::Bare(text) | Part::Quoted(text) => vec![text.as_str().into()],
            Part::Parameter { parameter, quoted } => {
                let values = self.parameter(parameter);
                self.spend(values.iter().map(|value| 1 + value.text.len() / 256).sum());
                if *quoted && parameter.name == "*" {
                    vec![Value::join(&values, " ")]
                } else {
                    values
                }
            }
            Part::Output { script, .. } => {
                let output = self.capture(|walk| walk.subshell(|walk| walk.substitute(script)));
                vec![output.with(output.text.trim_end_matches('\n').replace('\0', ""))]
            }
            Part::Process { script, is_fed } => {
                let input = self.input.clone();
                if *is_fed {
                    self.input = Some(self.stdin().with(ANY).into());
                }
                let output = self.capture(|walk| walk.subshell(|walk| walk.script(script)));
                self.input = input;
                let path = format!("/dev/fd/{}", 63 + self.prints);
                self.disk.make(&path, Made::File(output));
                vec![path.into()]
            }
            Part::Arithmetic(parts) => {
                let values: Vec<Value> = parts.iter().flat_map(|part| self.part(part)).collect();
                self.arithmetic(&Value::join(&values, "").text);
                vec![NAME.to_string().into()]
            }
            Part::Array(words) => words.iter().flat_map(|word| self.expand(word)).collect(),
        }
    }

    /// Forgets the variables that a sum may assign.
    pub fn arithmetic(&mut self, sum: &str) {
        let assigns = ["=", "++", "--"].iter().any(|operator| sum.contains(operator));
        let mut runs = sum.contains(ANY) || hides_code(sum);
        for name in sum.split(|c| !is_name_char(c)).filter(|name| is_name(name)) {
            if !self.spend(1) {
                return;
            }
            // A variable's text is evaluated in turn.
            let is_number = |it: Value| it.text.chars().all(|c| c.is_ascii_digit() || c == NAME);
            runs |= !self.scalar(name).is_none_or(is_number);
            if assigns {
                self.bind(name, vec![NAME.to_string().into()]);
            }
        }
        if runs {
            self.named(Verb::Execute, "arithmetic");
        }
    }

    fn parameter(&mut self, parameter: &Parameter) -> Vec<Value> {
        let Parameter { prefix, name, index, operator, operand } = parameter;
        let index = index.as_ref().map(|index| self.expand_whole(index).text);
        let operand = self.expand_whole(operand);
        index.iter().for_each(|index| self.arithmetic(index));
        if secrets::is_secret_name(name) && self.inherits(name) {
            self.named(Verb::Execute, &format!("a command that is given ${name}"));
        }
        let values = self.variable(name).map(|values| match index.as_deref() {
            Some("[@]" | "[*]") => values,
            None if name == "@" || name == "*" => values,
            None => vec![values.into_iter().next().unwrap_or_default()],
            Some(index) => {
                let place = index.trim_matches(['[', ']']).parse().ok();
                vec![
                    place
                        .and_then(|it: usize| values.get(it).cloned())
                        .unwrap_or_else(Value::unknown),
                ]
            }
        });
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
                    self.bind(name, vec![operand.clone()]);
                }
                vec![operand]
            }
            (None, "+") if unset => vec![Value::default()],
            (None, "-" | "=") if !doubtful => values,
            (None, "+") if !doubtful => vec![operand],
            (None, "#" | "##" | "%" | "%%" | "/" | "//") => {
                self.spend(values.len() * (1 + operand.text.len()));
                let edit = |it: &Value| {
                    it.with(edited(&it.text, operator, &operand.text).unwrap_or(ANY.into()))
                };
                values.iter().map(edit).collect()
            }
            (_, operator) => {
                // `${x@P}` and `${!x}` can run what the variable holds.
                if prefix.is_some() || (operator == "other" && operand.text.starts_with('@')) {
                    self.named(Verb::Execute, name);
                } else if operand.text.starts_with(':') {
                    self.arithmetic(&operand.text);
                }
                vec![Value::join(&values, "").with(ANY)]
            }
        }
    }
}

/// Whether `text` holds an index with a substitution, which bash runs if it takes it as a name.
pub fn hides_code(text: &str) -> bool {
    text.split_once('[').is_some_and(|(_, index)| index.contains("$(") || index.contains('`'))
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

/// The words that the marked braces in `pattern` give. Too many give one unknown word.
fn braces(pattern: &str) -> Vec<String> {
    let (mut pending, mut done) = (vec![pattern.to_owned()], Vec::new());
    let mut bytes = 0;
    while let Some(word) = pending.pop() {
        bytes += word.len();
        // The first closing brace and the last opening one before it are an innermost pair.
        let pair = word.split_once(CLOSE).map(|(head, tail)| (head.rsplit_once(OPEN), head, tail));
        match pair {
            None => done.push(word.replace(OPEN, "{").replace(COMMA, ",")),
            Some(_) if bytes > 256 * BRACES || done.len() + pending.len() > BRACES => {
                let (start, _) = pattern.split_once(OPEN).unwrap_or_default();
                return vec![format!("{start}{ANY}")];
            }
            Some((None, head, tail)) => pending.push(format!("{head}}}{tail}")),
            Some((Some((before, inside)), _, tail)) => {
                let choices = match sequence(inside) {
                    Some(choices) => choices,
                    None if inside.contains(COMMA) => {
                        inside.split(COMMA).map(String::from).collect()
                    }
                    None => vec![format!("{{{inside}}}")],
                };
                if choices.len() * word.len() > 256 * BRACES {
                    return vec![ANY.into()];
                }
                pending
                    .extend(choices.iter().rev().map(|choice| format!("{before}{choice}{tail}")));
            }
        }
    }
    done
}

/// The members of `1..5` or `a..e`. A long or stepped one is some name.
fn sequence(inside: &str) -> Option<Vec<String>> {
    let (first, last) = inside.split_once("..").filter(|_| !inside.contains([COMMA, '/']))?;
    if let (Ok(from), Ok(to)) = (first.parse::<u32>(), last.parse::<u32>())
        && from.abs_diff(to) < 128
    {
        let width = if first.starts_with('0') { first.len().min(16) } else { 0 };
        return Some((from.min(to)..=from.max(to)).map(|it| format!("{it:0width$}")).collect());
    }
    if let (&[from], &[to]) = (first.as_bytes(), last.as_bytes()) {
        return Some((from.min(to)..=from.max(to)).map(|it| char::from(it).into()).collect());
    }
    first.parse::<i64>().is_ok().then(|| vec![NAME.into()])
}
