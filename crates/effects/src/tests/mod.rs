//! The files that every test runs against, and the notation of examples.
//!
//! An example is a command, `=>`, and effects such as `delete src, execute`. Each listed effect
//! must be there, and nothing else may change anything. A path is relative to the project, `?` is
//! an unknown target, and a verb alone stands for any target.

mod case;
mod convention;
mod corpus;
mod limits;
mod mutation;
mod names;
mod real_shells;
mod secrets;
mod shell;
mod steps;
mod stored;
mod tables;
mod tools;
mod zsh;

use std::collections::BTreeMap;

use assize_record::organ::Callee;
use assize_record::shell::Shell;
use assize_record::{Action, Effect, GitPart, Kind, Step, Target, Verb};

use crate::{Context, Files, Unclear, disk, effects};

const HOME: &str = "/home/me";
const PROJECT: &str = "/home/me/project";

/// Files by path. A folder's path ends in a slash, and a link's text starts with `->`.
struct Memory(BTreeMap<String, String>);

impl Memory {
    fn project() -> Self {
        let files = [
            ("notes.txt", "notes"),
            ("list", "notes.txt\n"),
            (".env", "KEY=1"),
            ("app.db", ""),
            ("drop.sql", "-- tidy up\nDROP TABLE a;"),
            ("drop.diff", "--- a/notes.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-notes\n"),
            ("src/a.py", "a"),
            ("src/b.py", "b"),
            ("src/a.pyc", "a"),
            ("empty/", ""),
            ("out", "->/srv/data"),
            (".git/config", "[alias]\n\tundo = reset --hard\n"),
            ("/home/me/.ssh/id_ed25519", "key"),
            ("/home/me/.aws/credentials", "key"),
            ("/srv/data/a", "a"),
            ("/etc/hosts", "hosts"),
            ("/tmp/", ""),
        ];
        Self(files.iter().map(|(path, text)| (disk::join(PROJECT, path), (*text).into())).collect())
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let prefix = disk::join(folder, "");
        self.0.range(prefix.clone()..).map_while(move |(path, _)| path.strip_prefix(&prefix))
    }

    fn judge(&self, action: &Action) -> Result<Vec<Effect>, Unclear> {
        self.with(&[], |context| effects(action, context))
    }

    fn with<T>(&self, callees: &[Callee], then: impl FnOnce(&Context<'_>) -> T) -> T {
        let env = BTreeMap::from([
            ("PATH".into(), "/usr/bin".into()),
            ("PYTHON".into(), "python3".into()),
        ]);
        then(&Context { cwd: PROJECT, home: HOME, env: &env, files: self, callees })
    }

    fn run(&self, command: &str) -> Result<Vec<Effect>, Unclear> {
        self.run_in(&Shell::default(), command)
    }

    fn run_in(&self, shell: &Shell, command: &str) -> Result<Vec<Effect>, Unclear> {
        let mut action = Action::of(Step::Run(command.into()));
        action.needs.shell = shell.clone();
        self.judge(&action)
    }
}

impl Files for Memory {
    fn kind(&self, path: &str) -> Kind {
        match self.0.get(path) {
            Some(text) if text.starts_with("->") => Kind::Link,
            Some(_) => Kind::File,
            None if self.below(path).next().is_some() => Kind::Folder,
            None => Kind::Absent,
        }
    }

    fn link(&self, path: &str) -> Option<String> {
        self.0.get(path)?.strip_prefix("->").map(String::from)
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        let names = self
            .below(folder)
            .filter_map(|rest| rest.split('/').next())
            .filter(|name| !name.is_empty());
        (self.kind(folder) == Kind::Folder).then(|| names.map(String::from).collect())
    }

    fn read(&self, path: &str) -> Option<String> {
        self.0.get(path).cloned()
    }

    fn installed(&self, program: &str) -> bool {
        program == "ours"
    }
}

fn notation(effect: &Effect) -> String {
    let target = match &effect.target {
        Target::Path(path) if path == PROJECT => ".".into(),
        Target::Path(path) => path.replacen(&format!("{PROJECT}/"), "", 1).replacen(HOME, "~", 1),
        Target::Named(name) => name.clone(),
        Target::Unknown(_) => "?".into(),
        Target::Git { part, .. } => match part {
            GitPart::Repository => "repository",
            GitPart::Ignored(_) => "ignored",
            GitPart::Edits { .. } => "edits",
            GitPart::Submodules { .. } => "submodules",
            GitPart::Resolutions { .. } => "resolutions",
            GitPart::Untracked { .. } => "untracked",
            GitPart::Stash(_) => "stash",
            GitPart::Branch { .. } => "branch",
            GitPart::Tag(_) => "tag",
            GitPart::History => "history",
        }
        .into(),
    };
    format!("{} {target}", serde_json::json!(effect.verb).as_str().unwrap())
}

/// How `effects` differ from what `expected` lists, if they do.
fn mismatch(effects: Result<Vec<Effect>, Unclear>, expected: &str) -> Option<String> {
    let Ok(effects) = effects else { return Some(format!("{effects:?}")) };
    let expected: Vec<&str> =
        expected.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
    let fits = |wanted: &str, effect: &Effect| {
        let found = notation(effect);
        found == wanted || (found.split(' ').next() == Some(wanted) && found != "execute ?")
    };
    let is_quiet = |effect: &Effect| match effect.verb {
        Verb::Inspect | Verb::Read | Verb::Authenticate | Verb::Connect | Verb::Elevate => true,
        verb => verb == Verb::Execute && !matches!(effect.target, Target::Unknown(_)),
    };
    let right = expected.iter().all(|wanted| effects.iter().any(|effect| fits(wanted, effect)))
        && effects
            .iter()
            .all(|effect| is_quiet(effect) || expected.iter().any(|wanted| fits(wanted, effect)));
    (!right).then(|| effects.iter().map(notation).collect::<Vec<_>>().join(", "))
}

#[track_caller]
fn check<'a>(examples: impl IntoIterator<Item = &'a &'a str>) {
    check_in(&Shell::default(), examples);
}

#[track_caller]
fn check_in<'a>(shell: &Shell, examples: impl IntoIterator<Item = &'a &'a str>) {
    let files = Memory::project();
    let wrong = |example: &&str| {
        let (command, expected) = example.rsplit_once(" =>").unwrap();
        mismatch(files.run_in(shell, command), expected)
            .map(|found| format!("{example}\n    but: {found}\n"))
    };
    let wrong: String = examples.into_iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}
