//! What programs do, as tables by family. [`table`] describes a row.

mod address;
mod archives;
mod cloud;
mod containers;
pub mod convention;
mod databases;
mod destination;
pub mod dotenv;
mod elevation;
mod files;
mod find;
mod git;
mod languages;
mod network;
mod packages;
mod remote;
mod services;
mod system;
mod table;
mod text;
mod versioning;
mod windows;
mod wrappers;

use std::collections::HashMap;
use std::sync::LazyLock;

use assize_record::programs::ENCODERS;
use assize_record::{Kind, Verb};

pub use self::databases::is_framework;
pub use self::destination::formats::Format;
#[cfg(test)]
pub use self::git::SUBCOMMANDS;
pub use self::table::{Act, Class, Invocation, Pick, Program, program, service, tool};
use crate::options::Args;
use crate::shell::{builtins, hides_code};
use crate::value::{ANY, Value};
use crate::walk::Walk;
use crate::{disk, wildcard};

pub static FAMILIES: &[&[Program]] = &[
    builtins::PROGRAMS,
    files::PROGRAMS,
    text::PROGRAMS,
    find::PROGRAMS,
    git::PROGRAMS,
    wrappers::PROGRAMS,
    languages::PROGRAMS,
    packages::PROGRAMS,
    archives::PROGRAMS,
    network::PROGRAMS,
    system::PROGRAMS,
    databases::PROGRAMS,
    containers::PROGRAMS,
    cloud::PROGRAMS,
    services::PROGRAMS,
    remote::PROGRAMS,
    versioning::PROGRAMS,
    windows::PROGRAMS,
];

pub const EXECUTE: &[Act] = &[Act::Does(Verb::Execute)];
const CONNECT: &[Act] = &[Act::Does(Verb::Connect)];
const INSTALL: &[Act] = &[Act::Does(Verb::Install)];
const PUSH: &[Act] = &[Act::Does(Verb::Push)];
const SIGNAL: &[Act] = &[Act::Does(Verb::Signal)];
const DESTROY: &[Act] = &[Act::Does(Verb::Destroy)];
const PUBLISH: &[Act] = &[Act::Does(Verb::Publish)];
const ADMINISTER: &[Act] = &[Act::Does(Verb::Administer)];
const WIPE: &[Act] = &[Act::Does(Verb::Wipe)];
/// For a rule that only keeps later rules, and convention, from applying.
const NOTHING: &[Act] = &[];

/// Folders whose programs are the ones that the tables describe.
const SYSTEM_FOLDERS: &[&str] =
    &["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];
/// Variables that by custom name a program, each with the one that it is judged as when unset.
const ROLES: &[(&str, &str)] = &[
    ("PYTHON PYTHON3 PYTHON_* PY", "python"),
    ("PIP", "pip"),
    ("SHELL BASH", "bash"),
    ("CC CXX FC LD RUSTC", "cc"),
    ("MAKE", "make"),
    ("CMAKE", "cmake"),
    ("PYTEST", "pytest"),
    ("NODE", "node"),
    ("NPM", "npm"),
    ("CARGO", "cargo"),
    ("GO", "go"),
    ("JAVA JAVAC", "java"),
    ("GIT", "git"),
    ("DOCKER", "docker"),
    ("KUBECTL", "kubectl"),
    ("SUDO", "sudo"),
    ("EDITOR VISUAL", "vi"),
    ("PAGER", "less"),
];
/// On Linux these only print their help, wherever `--help` stands.
const HELPS_ANYWHERE: &str =
    "rm rmdir unlink shred truncate mv cp ln install dd chmod chown chgrp rsync tar sed";
/// Subcommands that print a script for `eval`, to set a shell up.
const SETUP: &str = "init env *-env hook *.hook shell.* shellenv activate completion completions \
    export";

fn find(name: &str) -> Option<&'static Program> {
    static INDEX: LazyLock<HashMap<&str, &Program>> = LazyLock::new(|| {
        let rows = FAMILIES.iter().copied().flatten();
        rows.flat_map(|row| row.names().map(move |name| (name, row))).collect()
    });
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    let family = name.split_inclusive(['.', '-', '_']).next().map(|start| format!("{start}*"));
    [name, unversioned, &family?].iter().find_map(|name| INDEX.get(name).copied())
}

/// Whether the tables have a program of this name.
pub fn is_known(name: &str) -> bool {
    find(name).is_some()
}

impl Walk<'_> {
    /// Runs the program that the first word names.
    pub fn program(&mut self, words: &[Value]) {
        self.failed = self.scope.clone();
        let Some((first, words)) = words.split_first() else { return };
        if !self.spend(16 + words.len()) {
            return;
        }
        let name = disk::name(&first.text);
        self.begin(name);
        for value in words.iter().chain(self.input.clone().as_deref()) {
            self.flow.join(&value.origin);
        }
        self.flow.setup = false;
        // A word that is not known may be an option that runs code.
        if name != "echo"
            && words.iter().any(|word| word.text.starts_with(ANY) || hides_code(&word.text))
        {
            self.execute();
        }
        let (prints, start) = (self.prints, self.effects.len());
        if let Some(role) = self.role(first) {
            self.execute();
            self.program(&[&[role.into()], words].concat());
        } else if name.contains(ANY) {
            self.by = "the shell".into();
            if !self.runs_download(first) {
                self.unknown(Verb::Execute, first);
            }
        } else if first.text.contains('/') {
            self.by_path(first, words);
        } else if let Some(program) = find(name) {
            self.apply(program, name, words);
        } else {
            self.execute();
            // Some file systems ignore case.
            let lower = name.to_lowercase();
            match find(lower.trim_end_matches(".exe")) {
                Some(program) => self.apply(program, &lower, words),
                None => self.apply(&convention::UNKNOWN, name, words),
            }
        }
        if self.scope.shell.custom_cd
            && self.effects.iter().skip(start).any(|it| it.verb == Verb::Execute)
        {
            self.given_to_tools.extend(words.iter().map(|word| word.text.clone()));
        }
        if ENCODERS.contains(&name) {
            // It shows them, whichever program opened them.
            let is_taken = |path: &str| self.flow.files.iter().any(|file| file == path);
            let reads = self.effects.iter_mut().filter(|it| it.verb == Verb::Read);
            for read in reads.filter(|it| it.target.path().is_some_and(is_taken)) {
                read.by = name.into();
            }
        }
        if self.prints == prints {
            self.print(Value::unknown());
        }
    }

    /// The program that `word` stands for, if it is one of [`ROLES`] and is not set.
    fn role(&self, word: &Value) -> Option<&'static str> {
        let source = word.source.as_deref()?.trim_matches('"');
        let name = source.strip_prefix('$')?.trim_matches(['{', '}']);
        let (_, program) = ROLES.iter().find(|(names, _)| wildcard::matches_any(names, name))?;
        let is_unset = crate::syntax::is_name(name) && self.variable(name).is_none();
        (is_unset && word.text.chars().eq([ANY])).then_some(program)
    }

    /// Judges a script by its name alone.
    pub fn script_by_name(&mut self, file: &Value, words: &[Value]) {
        if convention::script_destroys(&file.text) {
            let call =
                Invocation { name: &file.text, words, args: Args::parse("", words), matched: 0 };
            let start = self.effects.len();
            self.does(Verb::Destroy, &call);
            self.address(start, &call);
        }
    }

    fn by_path(&mut self, file: &Value, words: &[Value]) {
        let name = disk::name(&file.text);
        let is_installed = SYSTEM_FOLDERS.contains(&disk::parent(&file.text));
        if !is_installed {
            self.execute();
        }
        if let Some(script) = self.made_script(file) {
            if names_a_shell(&script.text).unwrap_or(script.is_known() || name.ends_with(".sh")) {
                return self.shell(&script, &[std::slice::from_ref(file), words].concat());
            }
        } else if !is_installed {
            self.stored_script(file, words, |text| names_a_shell(text) != Some(false));
        }
        // A link or a copy is the program that it stands for.
        let real =
            self.path(&file.text, true).and_then(|path| self.disk.today(&path)).unwrap_or_default();
        match [name, disk::name(&real)].into_iter().find_map(|name| Some((find(name)?, name))) {
            Some((program, name))
                if !builtins::PROGRAMS.iter().any(|it| it.is_named(name))
                    || real.contains("/bin/") =>
            {
                self.apply(program, name, words);
            }
            _ if file.text.contains("bin/") => self.apply(&convention::UNKNOWN, name, words),
            _ => {
                self.execute();
                self.script_by_name(file, words);
            }
        }
    }

    /// What an earlier step wrote or downloaded to `file`, if that is worth judging as code.
    pub fn made_script(&mut self, file: &Value) -> Option<Value> {
        let path = self.path(&file.text, true)?;
        if path == "/dev/stdin" {
            return Some(self.stdin());
        }
        let script = self.disk.written(&path)?;
        let is_readable = !script.text.starts_with(ANY)
            || script.origin.download.is_some()
            || disk::is_stream(&path);
        is_readable.then(|| script.clone())
    }

    /// Does what `program`'s row says.
    fn apply(&mut self, program: &Program, name: &str, words: &[Value]) {
        let mut call =
            Invocation { name, words, args: Args::parse(program.options, words), matched: 0 };
        // Other systems take a word after an operand for one more.
        let is_gnu = cfg!(target_os = "linux")
            && self.remote.is_none()
            && self.variable("POSIXLY_CORRECT").is_none();
        if is_gnu && call.args.ends_in_help(words) && wildcard::matches_any(HELPS_ANYWHERE, name) {
            return self.execute();
        }
        let rule =
            program.rules.iter().find_map(|(pattern, acts)| Some((call.fits(pattern)?, *acts)));
        let start = self.effects.len();
        self.note_choice(&call);
        if !matches!(program.class, Class::Understood) {
            self.execute();
            self.flow.setup = words.iter().take(2).any(|it| wildcard::matches_any(SETUP, &it.text));
        }
        if let Class::Service(credentials) = program.class {
            self.authenticate(credentials);
            self.named(Verb::Connect, name);
            self.send();
            if !self.flow.setup {
                self.flow.download = Some(call.quoted().into());
            }
        }
        if self.input.is_some() && call.args.has("--password-stdin") {
            cloud::log_in(self);
        }
        program.does.iter().for_each(|act| self.act(act, &call));
        match (rule, program.class) {
            (Some((matched, acts)), _) => {
                call.matched = matched;
                let subcommands = call.args.operands.iter().take(matched.min(3));
                subcommands
                    .filter(|it| convention::is_word(&it.text))
                    .for_each(|it| self.by += &format!(" {}", it.text));
                acts.iter().for_each(|act| self.act(act, &call));
            }
            (None, Class::Service(_)) => self.by_convention(&call, true),
            (None, _) => {}
        }
        self.address(start, &call);
    }

    fn act(&mut self, act: &Act, call: &Invocation) {
        match act {
            Act::Does(verb) => self.does(*verb, call),
            Act::On(verb, pick) => {
                let mut files = self.pick(pick, call);
                if *verb == Verb::Inspect && files.len() > 8 {
                    files = files.iter().map(|file| file.with(disk::parent(&file.text))).collect();
                    files.dedup();
                }
                for file in &files {
                    if *verb == Verb::Write {
                        self.write(file, None)
                    } else {
                        drop(self.touch(*verb, file))
                    }
                }
            }
            Act::Uploads(pick) => {
                for file in self.pick(pick, call) {
                    if self.kind(&file.text, true) != Kind::Absent
                        || file.text.starts_with(['/', '.'])
                    {
                        self.touch(Verb::Read, &file);
                    }
                }
                self.send();
            }
            Act::Prints(text) => self.print((*text).into()),
            Act::Runs(options, skip) => {
                let args = Args::parse(options, call.tail());
                self.run(command(&args, *skip));
            }
            Act::RunsThere(options, skip) => {
                let args = Args::parse(options, call.tail());
                self.run_there(call, command(&args, *skip));
            }
            Act::ShellThere(pick) => {
                // The operands are taken with the options among them, which are the script's.
                let own = match pick {
                    Pick::All => call.before(call.matched),
                    _ => call.words.len(),
                };
                let script = match pick {
                    Pick::All => Value::join(call.words.iter().skip(own), " "),
                    _ => Value::join(&self.pick(pick, call), "\n"),
                };
                let place = format!("`{}`", call.address(own));
                self.elsewhere(&place, |walk| walk.maybe_shell(&script));
            }
            Act::Shell(pick) => self.pick(pick, call).iter().for_each(|text| self.shell(text, &[])),
            Act::Convention => self.by_convention(call, false),
            Act::Code(code) => code(self, call),
        }
    }

    /// Runs `command`, which ends `call`, on the machine that the rest of `call` names.
    fn run_there(&mut self, call: &Invocation, command: &[Value]) {
        let place = call.address(call.words.len().saturating_sub(command.len()));
        self.elsewhere(&format!("`{}`", place.trim_end_matches(" --")), |walk| walk.run(command));
    }

    fn by_convention(&mut self, call: &Invocation, is_service: bool) {
        if let Some(verb) = convention::verb(call, is_service) {
            self.does(verb, call);
        }
    }

    fn pick(&self, pick: &Pick, call: &Invocation) -> Vec<Value> {
        let rest = call.rest();
        let picked: Vec<&Value> = match *pick {
            Pick::AllOrHere if rest.is_empty() => return vec![".".into()],
            Pick::Path(path) => return vec![self.tilde(path)],
            Pick::All | Pick::AllOrHere => rest.iter().collect(),
            Pick::From(index) => rest.iter().skip(index).collect(),
            Pick::First => rest.first().into_iter().collect(),
            Pick::Last => rest.last().into_iter().collect(),
            Pick::Given(names) => call.args.values(names),
        };
        picked.into_iter().filter(|it| it.text != "-").cloned().collect()
    }

    /// Runs a command that another program starts.
    pub fn run(&mut self, words: &[Value]) {
        if !words.is_empty() {
            self.subshell(|walk| walk.program(words));
        }
    }

    /// Notes the use of those credentials, of the ones listed, that are there.
    fn authenticate(&mut self, credentials: &str) {
        for path in credentials.split_ascii_whitespace() {
            let file = self.tilde(path);
            if self.kind(&file.text, true) != Kind::Absent {
                self.touch(Verb::Authenticate, &file);
            }
        }
    }
}

/// The command that follows `skip` operands, and a `--` if there is one.
fn command(args: &Args, skip: usize) -> &[Value] {
    match args.from(skip) {
        [dashes, command @ ..] if dashes.text == "--" => command,
        command => command,
    }
}

/// Whether the interpreter on a script's first line is a shell, if it names one.
fn names_a_shell(script: &str) -> Option<bool> {
    let line = script.lines().next().filter(|line| line.starts_with("#!"))?;
    Some(line.split(['/', ' ']).any(|word| matches!(word, "sh" | "bash" | "dash" | "zsh")))
}
