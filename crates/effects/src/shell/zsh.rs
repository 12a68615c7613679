//! The commands, hooks and special arrays that only zsh has.

use assize_record::Verb;
use assize_record::shell::ShellOption::ExtendedGlob;

use crate::programs::Invocation;
use crate::syntax::{is_name, is_name_char};
use crate::value::{Value, unescape};
use crate::walk::Walk;

impl Walk<'_> {
    /// Runs the function that zsh calls at this `event`, and those in its array.
    pub fn run_hook(&mut self, event: &str) {
        if !self.scope.shell.is_zsh() || self.functions.is_empty() {
            return;
        }
        let listed = self.variable(&format!("{event}_functions")).unwrap_or_default();
        for name in [event.into()].into_iter().chain(listed) {
            let name: Value = name;
            if self.functions.contains_key(&name.text) || !name.is_known() {
                self.nested(|walk| walk.invoke(&[name]));
            }
        }
    }

    /// The file that `mapfile[FILE]` stands for, if `text` starts so. The whole array is any file.
    pub fn mapped_file(&self, text: &Value) -> Option<Value> {
        let rest = text.text.strip_prefix("mapfile").filter(|_| self.scope.shell.is_zsh())?;
        match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((file, _)) if !file.contains(['$', '`']) => Some(text.with(file)),
            Some(_) => Some(Value::unknown()),
            None => rest.starts_with(['=', '+']).then(Value::unknown),
        }
    }
}

/// `add-zsh-hook EVENT FUNCTION`.
pub fn add_hook(walk: &mut Walk, call: &Invocation) {
    if let [event, function] = call.rest() {
        let name = format!("{}_functions", event.text);
        let listed = walk.variable(&name).unwrap_or_default();
        walk.set(&name, [listed, vec![function.clone()]].concat());
    }
}

/// For a builtin that sets variables in a way that is not followed: forgets each that it names.
pub fn sets_variables(walk: &mut Walk, call: &Invocation) {
    let names = call.words.iter().flat_map(|word| word.text.split(|c| !is_name_char(c)));
    let implied = ["REPLY", "reply"].into_iter().chain(call.args.has("-D").then_some("@"));
    for name in names.filter(|name| is_name(name)).chain(implied) {
        if walk.variable(name).is_some() {
            walk.set(name, vec![Value::unknown()]);
        }
    }
    walk.failed = walk.scope.clone();
}

pub fn print(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    if let Some(format) = args.value("-f") {
        return walk.program(&[&["printf".into(), format.clone()], call.rest()].concat());
    }
    let words = if args.operand(0) == "-" { args.from(1) } else { call.rest() };
    let (between, end) = match (args.has("-N"), args.has("-l")) {
        (true, _) => ("\0", "\0"),
        (_, true) => ("\n", "\n"),
        _ => (" ", "\n"),
    };
    let mut text = Value::join(words, between);
    if !args.has("-r -R") {
        text.text = unescape(&text.text);
    }
    // Its other options sort, filter or lay out, and a prompt can run commands.
    if call.options().any(|it| it.contains(|c| !"-lnNrRuv12".contains(c))) {
        walk.execute();
        text = text.with(crate::value::ANY);
    }
    match args.value("-v") {
        Some(name) => walk.bind(&name.text, vec![text]),
        None => walk.print(text.with(text.text.clone() + if args.has("-n") { "" } else { end })),
    }
}

/// `zf_rm` and its kind, which do what the programs of the same names do.
pub fn file_command(walk: &mut Walk, call: &Invocation) {
    let program = call.name.trim_start_matches("zf_");
    walk.nested(|walk| walk.program(&[&[program.into()], call.words].concat()));
}

/// `zargs -- FILES -- COMMAND`.
pub fn zargs(walk: &mut Walk, call: &Invocation) {
    let is_dashes = |word: &Value| word.text == "--";
    let count =
        call.words.iter().take_while(|it| it.text.starts_with('-') && !is_dashes(it)).count();
    let (options, words) = call.words.split_at(count);
    let words = words.split_first().filter(|(first, _)| is_dashes(first)).map_or(words, |it| it.1);
    // These put the files in place of a mark, or end them with another.
    let is_plain = !options.iter().any(|option| option.text.contains(['i', 'I', 'e']));
    match *words.splitn(2, is_dashes).collect::<Vec<_>>() {
        [files, command] if is_plain && !command.iter().any(is_dashes) => {
            walk.subshell(|walk| walk.invoke(&[command, files].concat()));
        }
        _ => walk.unknown(Verb::Execute, &"what zargs puts together".into()),
    }
}

/// `zmv PATTERN NAME`, `zcp` and `zln`. The new names are not worked out. Only `-f` replaces a file.
pub fn zmv(walk: &mut Walk, call: &Invocation) {
    let [from, .., to] = call.rest() else { return };
    if call.args.has("-n") {
        return;
    }
    if call.args.has("-p -P") {
        return walk.unknown(Verb::Execute, &"the program that zmv is given".into());
    }
    let mut shell = walk.scope.shell.clone();
    shell.options.insert(ExtendedGlob);
    let is_plain = from.is_known() && call.rest().len() == 2 && !call.args.has("-Q");
    let names = is_plain.then(|| walk.matches(&from.text.replace("(**/)", "**/"), &shell));
    let moves = call.args.has("-M") || (call.name == "zmv" && !call.args.has("-C -L"));
    let verb = if moves { Verb::Move } else { Verb::Read };
    match names.flatten() {
        Some(names) => names.into_iter().for_each(|name| drop(walk.touch(verb, &from.with(name)))),
        None => walk.unknown(verb, from),
    }
    walk.unknown(if call.args.has("-f") { Verb::Delete } else { Verb::Write }, to);
}
