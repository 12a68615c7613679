//! The commands and the code that a tool is given, in the shapes that servers take them in.

use assize_record::text::quote;
use serde_json::Value as Json;

use crate::inline::Language::{self, JavaScript, Perl, Python};
use crate::programs::convention::{has, split};
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// Arguments that hold a program, or as a list a program and its words.
const PROGRAMS: [&str; 5] = ["command", "cmd", "argv", "executable", "program"];
/// Arguments that hold only its words.
const WORDS: [&str; 2] = ["args", "arguments"];
/// Programs after which a tool is named that takes only the words, as `run_gcloud_command` does.
const CLIENTS: &str = "git gh kubectl helm docker gcloud aws az terraform npm cargo";
/// Arguments of a tool such as `git_push`, each with the value at which it is that option.
const GIT_OPTIONS: [(&str, &str, &str); 2] =
    [("force", "true", "--force"), ("mode", "\"hard\"", "--hard")];
/// Arguments that name another machine, and words of a tool's name that say it works on one.
const MACHINES: [&str; 3] = ["host", "container", "pod"];
const DISTANT: &str = "ssh container pod pods";
/// Arguments that name the folder to run in, by the last word of their name.
const FOLDERS: &str = "cwd workdir directory dir";
/// Languages by a word of the argument `language` or of the tool's name. None is the shell's.
const LANGUAGES: &[(&str, Option<Language>)] = &[
    ("bash sh shell shellscript zsh", None),
    ("javascript js typescript ts node nodejs deno", Some(JavaScript)),
    ("perl ruby php", Some(Perl)),
];

/// How a tool runs what it is given.
pub struct CommandTool<'a> {
    /// A whole command, where its program and its words come apart.
    pub line: Option<String>,
    /// The argument in which that command's program is named.
    key: Option<&'static str>,
    machine: Option<&'a str>,
    folder: Option<&'a str>,
    language: Option<Language>,
}

impl<'a> CommandTool<'a> {
    /// That of the tool whose `name` has these words, on this `server`.
    pub fn of(name: &[String], server: &'a str, arguments: &'a Json) -> Self {
        let text = |key: &str| arguments.get(key)?.as_str();
        let program =
            PROGRAMS.into_iter().find_map(|key| Some((key, command(arguments.get(key)?)?)));
        let words = WORDS.into_iter().find_map(|key| spelled(arguments.get(key)?));
        let client = name.iter().find(|word| matches_any(CLIENTS, word));
        let line = match (&program, words) {
            (Some((_, program)), Some(words)) => Some(format!("{program} {words}")),
            (Some((_, program)), None) => Some(program.clone()),
            (None, Some(words)) => client.map(|client| format!("{client} {words}")),
            (None, None) => git(name, arguments),
        };
        let is_folder = |key: &str| split(key).last().is_some_and(|it| matches_any(FOLDERS, it));
        let mut keys = arguments.as_object().into_iter().flat_map(|fields| fields.keys());
        let said = text("language").map_or_else(|| name.into(), split);
        let language = LANGUAGES.iter().find(|(names, _)| has(&said, names));
        Self {
            line,
            key: program.map(|(key, _)| key),
            machine: MACHINES.into_iter().find_map(text).or(has(name, DISTANT).then_some(server)),
            folder: keys.find_map(|key| text(key).filter(|_| is_folder(key))),
            language: language.map_or(Some(Python), |(_, language)| *language),
        }
    }

    /// Whether the argument `key` is part of the line.
    pub fn has_read(&self, key: &str) -> bool {
        self.key == Some(key)
    }
}

/// A text as it stands, or a list of words as a shell would be given them.
fn spelled(given: &Json) -> Option<String> {
    let Json::Array(items) = given else { return given.as_str().map(Into::into) };
    Some(Vec::from_iter(items.iter().filter_map(Json::as_str).map(quote)).join(" "))
}

/// The same, unless it is a list of whole commands, or of anything but words.
fn command(given: &Json) -> Option<String> {
    let is_word = |first: &Json| first.as_str().is_some_and(|word| !word.contains(' '));
    spelled(given).filter(|_| given.get(0).is_none_or(is_word))
}

/// The command behind a tool such as `git_reset`, if an argument makes it a forceful one.
fn git(name: &[String], arguments: &Json) -> Option<String> {
    let is_given = |(key, value, _): &&(&str, &str, &str)| {
        arguments.get(key).map(Json::to_string).as_deref() == Some(value)
    };
    let (.., option) = GIT_OPTIONS.iter().find(is_given)?;
    matches!(name, [program, _] if program == "git").then(|| format!("{} {option}", name.join(" ")))
}

impl Walk<'_> {
    pub(super) fn tool_script(&mut self, runner: &CommandTool<'_>, text: &str) {
        self.at_runner(runner, |walk| walk.maybe_shell(&text.into()));
    }

    pub(super) fn tool_code(&mut self, runner: &CommandTool<'_>, text: &str) {
        match runner.language {
            Some(language) => self.at_runner(runner, |walk| walk.inline(language, text)),
            None => self.tool_script(runner, text),
        }
    }

    fn at_runner(&mut self, runner: &CommandTool<'_>, run: impl FnOnce(&mut Self)) {
        match runner.machine {
            Some(machine) => self.elsewhere(machine, run),
            None => self.subshell(|walk| {
                runner.folder.into_iter().for_each(|folder| walk.enter(&walk.tilde(folder)));
                run(walk);
            }),
        }
    }
}
