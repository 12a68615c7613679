//! The user's shell, as its start-up files set it up. No event names it, so each host's file picks it
//! as the host does.

use std::path::{Path, PathBuf};
use std::{env, fs};

use assize_record::shell::ShellName::{self, Bash, Zsh};
use assize_record::shell::{Shell, ShellOption};
use assize_record::{Action, Step};

/// Notes how the user's files change where `cd` goes, if `action` may use it.
/// `saved` gives the file, if any, in which the host has saved their functions.
pub fn add_cd_settings(
    shell: &mut Shell,
    action: &Action,
    saved: impl FnOnce() -> Option<PathBuf>,
) {
    let may_change_folder = |step: &Step| {
        let (Step::Run(command) | Step::Start(command)) = step else { return false };
        command
            .split(|c: char| !c.is_alphanumeric())
            .any(|it| matches!(it, "cd" | "pushd" | "chdir"))
    };
    if !action.steps.iter().any(may_change_folder) {
        return;
    }
    let saved = saved().and_then(|file| text_of(&file)).unwrap_or_default();
    shell.custom_cd = saved.lines().any(redefines_cd) || variable("BASH_FUNC_cd%%").is_some();
    for text in start_up_files(shell.name).iter().filter_map(|file| text_of(file)) {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        for command in lines.flat_map(|line| line.split([';', '&', '|'])) {
            // What a file loads may do anything to `cd`.
            let mut words = command.split_whitespace();
            shell.custom_cd |= redefines_cd(command)
                || words.any(|word| matches!(word, "source" | "." | "\\." | "eval"));
            add_cdpath(shell, command);
        }
    }
}

/// Whether `command` makes a function or an alias of `cd`.
fn redefines_cd(command: &str) -> bool {
    let command = command.trim_start();
    let declared =
        ["function ", "alias -- ", "alias "].iter().find_map(|it| command.strip_prefix(it));
    let named = declared.unwrap_or(command);
    let rest = ["cd", "pushd"].iter().find_map(|name| named.strip_prefix(name));
    rest.is_some_and(|rest| {
        rest.trim_start().starts_with("()")
            || (declared.is_some() && !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
    })
}

/// Follows `command`, if it assigns to `CDPATH` or `cdpath`.
fn add_cdpath(shell: &mut Shell, command: &str) {
    let assigned = ["CDPATH=", "CDPATH+=", "cdpath=", "cdpath+="].iter();
    let Some((_, list)) = assigned.filter_map(|it| command.split_once(it)).next() else { return };
    let list = list.split(" #").next().unwrap_or(list).replace(['"', '\''], "");
    let list = list.replace("${HOME}", "~").replace("$HOME", "~");
    let folders = list.split([':', ' ', '(', ')']).filter(|it| !it.is_empty());
    let (plain, other): (Vec<_>, Vec<_>) = folders.partition(|it| !it.contains(['$', '`', '*']));
    shell.cdpath =
        shell.cdpath.iter().cloned().chain(plain.into_iter().map(String::from)).collect();
    shell.custom_cd |= !other.is_empty() || list.contains('(') != list.contains(')');
}

fn text_of(file: &Path) -> Option<String> {
    let bytes = file.is_file().then(|| fs::read(file).ok())??;
    Some(String::from_utf8_lossy(&bytes).into())
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn name_of(path: &str) -> Option<ShellName> {
    let file = path.rsplit('/').next()?;
    [Zsh, Bash].into_iter().find(|name| file.contains(name.program()))
}

/// The files that the shell reads at its start in a terminal.
pub fn start_up_files(name: ShellName) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    match name {
        Bash => [".bash_profile", ".bashrc"].map(|file| home.join(file)).into(),
        Zsh => {
            let folder = variable("ZDOTDIR").map_or(home, PathBuf::from);
            [".zshenv", ".zprofile", ".zshrc"].map(|file| folder.join(file)).into()
        }
    }
}

/// The shell with the options that these files set. `command` gives the command on a line.
pub fn configured(name: ShellName, files: &[PathBuf], command: fn(&str) -> &str) -> Shell {
    let mut shell = Shell::from(name);
    for text in files.iter().filter_map(|file| text_of(file)) {
        text.lines().for_each(|line| set_options(&mut shell, command(line)));
    }
    // A start-up file turns this off for a few lines at most, and it would hide every wildcard.
    shell.options.remove(&ShellOption::NoGlob);
    shell
}

/// Follows `line`, if it starts with a command that sets options.
pub fn set_options(shell: &mut Shell, line: &str) {
    let commands: &[(&str, bool)] = match shell.name {
        Bash => &[("shopt -s ", true), ("shopt -qs ", true), ("shopt -u ", false)],
        Zsh => &[("setopt ", true), ("unsetopt ", false), ("set -o ", true), ("set +o ", false)],
    };
    let found = commands.iter().find_map(|(start, on)| Some((line.strip_prefix(start)?, *on)));
    let Some((names, on)) = found else { return };
    let names = names.split(['#', ';', '&', '|']).next().unwrap_or_default();
    // A function that starts with `setopt localoptions` changes nothing that lasts.
    if !names.to_lowercase().contains("local") {
        for name in names.split_whitespace() {
            shell.set(name, on);
        }
    }
}
