//! The shell in which a host runs a command. No event names it, so it is picked as the host picks it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use assize_record::shell::ShellName::{self, Bash, Zsh};
use assize_record::shell::{Shell, ShellOption};
use assize_record::{Action, Step};

use super::Host;

/// Where Claude Code looks for a shell that is not on the search path.
const FOLDERS: &str = "/bin:/usr/bin:/usr/local/bin:/opt/homebrew/bin";
/// What Claude Code sets before each command, after the user's own options.
const CLAUDE_OPTIONS: &str =
    "setopt no_extended_glob no_bare_glob_qual no_equals\nshopt -u extglob";

/// `action`, with the shell that `host` runs its commands in.
pub fn with_shell(host: Host, mut action: Action) -> Action {
    if action.steps.iter().any(|step| matches!(step, Step::Run(_) | Step::Start(_))) {
        action.needs.shell = match host {
            Host::Claude => claude(),
            Host::Codex => codex(),
            Host::Cursor => started(variable("SHELL").and_then(|it| name_of(&it)).unwrap_or(Bash)),
            _ => return action,
        };
        if action.steps.iter().any(may_change_folder) {
            add_cd_settings(&mut action.needs.shell, host);
        }
    }
    action
}

fn may_change_folder(step: &Step) -> bool {
    let (Step::Run(command) | Step::Start(command)) = step else { return false };
    command.split(|c: char| !c.is_alphanumeric()).any(|it| matches!(it, "cd" | "pushd" | "chdir"))
}

/// Notes how the user's files change where `cd` goes.
fn add_cd_settings(shell: &mut Shell, host: Host) {
    let snapshot = matches!(host, Host::Claude).then(|| newest_snapshot(shell.name)).flatten();
    let saved = snapshot.and_then(|(_, file)| text_of(&file)).unwrap_or_default();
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

/// Claude Code runs only bash or zsh. It takes zsh unless it is pointed at bash, even on Linux.
fn claude() -> Shell {
    let named = |name| variable(name).and_then(|path| Some((name_of(&path)?, is_program(&path))));
    let name = match (named("CLAUDE_CODE_SHELL"), named("SHELL")) {
        (Some((name, true)), _) | (_, Some((name, true) | (name @ Bash, _))) => name,
        _ if is_program("zsh") => Zsh,
        _ => Bash,
    };
    // It saves the user's options in a snapshot, but only once the first command has been judged.
    let files = start_up_files(name);
    let edited = files.iter().filter_map(|file| modified(file)).max();
    let mut shell = match newest_snapshot(name).filter(|(made, _)| Some(*made) >= edited) {
        // What is indented there belongs to a function.
        Some((_, snapshot)) => configured(name, &[snapshot], |line| line),
        None => configured(name, &files, str::trim_start),
    };
    CLAUDE_OPTIONS.lines().for_each(|line| set_options(&mut shell, line));
    shell
}

/// Codex runs the account's login shell, whatever `SHELL` says.
fn codex() -> Shell {
    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let user = rustix::process::getuid().as_raw().to_string();
    // A Mac, or a directory service, keeps accounts elsewhere, and logging in sets `SHELL` from them.
    let path = login_shell(&accounts, &user).map(String::from).or_else(|| variable("SHELL"));
    let fallback = if cfg!(target_os = "macos") { Zsh } else { Bash };
    let name = path.and_then(|path| name_of(&path)).unwrap_or(fallback);
    // The shell that runs the command is a new one, and reads only `.zshenv`.
    let files = start_up_files(name).into_iter().filter(|file| file.ends_with(".zshenv"));
    configured(name, &files.collect::<Vec<_>>(), str::trim_start)
}

fn login_shell<'a>(accounts: &'a str, user: &str) -> Option<&'a str> {
    accounts.lines().find(|line| line.split(':').nth(2) == Some(user))?.split(':').nth(6)
}

/// The shell as a terminal would start it.
fn started(name: ShellName) -> Shell {
    configured(name, &start_up_files(name), str::trim_start)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn name_of(path: &str) -> Option<ShellName> {
    let file = path.rsplit('/').next()?;
    [Zsh, Bash].into_iter().find(|name| file.contains(name.program()))
}

/// Whether there is a program at this path, or of this name.
fn is_program(path: &str) -> bool {
    let folders = format!("{}:{FOLDERS}", variable("PATH").unwrap_or_default());
    env::split_paths(&folders).any(|folder| folder.join(path).is_file())
}

/// The files that the shell reads at its start in a terminal.
fn start_up_files(name: ShellName) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    match name {
        Bash => [".bash_profile", ".bashrc"].map(|file| home.join(file)).into(),
        Zsh => {
            let folder = variable("ZDOTDIR").map_or(home, PathBuf::from);
            [".zshenv", ".zprofile", ".zshrc"].map(|file| folder.join(file)).into()
        }
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).ok()?.modified().ok()
}

fn newest_snapshot(name: ShellName) -> Option<(SystemTime, PathBuf)> {
    let own = variable("CLAUDE_CONFIG_DIR").map(PathBuf::from);
    let folder = own.or_else(|| Some(env::home_dir()?.join(".claude")))?.join("shell-snapshots");
    let start = format!("snapshot-{}-", name.program());
    let files = fs::read_dir(folder).ok()?.flatten();
    let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(&start));
    files.filter_map(|file| Some((modified(&file.path())?, file.path()))).max()
}

/// The shell with the options that these files set. `command` gives the command on a line.
fn configured(name: ShellName, files: &[PathBuf], command: fn(&str) -> &str) -> Shell {
    let mut shell = Shell::from(name);
    for text in files.iter().filter_map(|file| text_of(file)) {
        text.lines().for_each(|line| set_options(&mut shell, command(line)));
    }
    // A start-up file turns this off for a few lines at most, and it would hide every wildcard.
    shell.options.remove(&ShellOption::NoGlob);
    shell
}

/// Follows `line`, if it starts with a command that sets options.
fn set_options(shell: &mut Shell, line: &str) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_login_shell_is_that_of_the_users_own_account() {
        let accounts =
            "# accounts\nroot:x:0:501::/root:/bin/bash\nada:x:501:20::/home/ada:/bin/zsh\n";
        assert_eq!(login_shell(accounts, "501").and_then(name_of), Some(Zsh));
        assert_eq!(login_shell(accounts, "0").and_then(name_of), Some(Bash));
        assert_eq!(login_shell(accounts, "20"), None);
    }
}
