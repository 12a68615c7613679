//! `assize shell`, which stands in for a host's shell: it finds the hook's verdict, and runs the real
//! shell under it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{self, Command};

use assize_kernel::Machine;
use assize_record::{Action, Step};
use assize_runner::{SERVER_VARIABLE, ShellCall, ShellOutcome, run_shell};

use crate::confine::TEXT;
use crate::entry::Scope;
use crate::host::Host;
use crate::projects::{self, covers};
use crate::shell::variable;
use crate::system::Result;

/// The status that a shell gives for a command that it found and could not run.
const CANNOT_RUN: i32 = 126;

/// What `assize shell` is told.
pub struct ShellOptions {
    /// Which projects are guarded.
    pub scope: Scope,
    /// `ASSIZE_HOME`, which the command itself must not find changed.
    pub store: Option<PathBuf>,
    /// The same for `ASSIZE_SERVER`.
    pub server: Option<String>,
    /// The real shell, and its arguments but for the text.
    pub words: Vec<OsString>,
}

impl ShellOptions {
    /// Reads the words after `shell HOST`, if they are as `install` writes them.
    pub(crate) fn as_installed(words: &[&str]) -> Option<Self> {
        let (scope, mut rest) = Scope::split(words);
        let mut value = |option: &str| {
            let [_, value] = rest.first_chunk().filter(|[name, _]| *name == option)?;
            rest = rest.get(2..)?;
            Some(String::from(*value))
        };
        let (store, server) = (value("--store").map(PathBuf::from), value("--server"));
        let ["--", words @ ..] = rest else { return None };
        let words = Vec::from_iter(words.iter().map(OsString::from));
        (!words.is_empty()).then_some(Self { scope, store, server, words })
    }
}

/// Runs a host's command, and ends the process as its shell ended.
pub fn serve_shell(host: &'static Host, options: ShellOptions) -> ! {
    let tell = |text: &str| writeln!(io::stderr(), "{text}").ok();
    let status = match respond(host, options) {
        Ok((status, told)) => {
            told.as_deref().map(tell);
            if let Some(signal) = status.signal() {
                signal_hook::low_level::emulate_default_handler(signal).ok();
            }
            status.code().unwrap_or(CANNOT_RUN)
        }
        Err(error) => {
            tell(&crate::hook::blocked(&error));
            CANNOT_RUN
        }
    };
    process::exit(status)
}

fn respond(
    host: &'static Host,
    options: ShellOptions,
) -> Result<(process::ExitStatus, Option<String>)> {
    let ShellOptions { scope, store, server, words } = options;
    let (setup, text) =
        (host.shell.as_ref().ok_or("this host has no shell of ours")?, std::env::var_os(TEXT));
    let (text, (program, arguments)) = text
        .zip(words.split_first())
        .ok_or("only the script that `assize install` writes starts this")?;
    let mut shell = Command::new(program);
    shell.args(arguments).arg(&text).env_remove(TEXT);

    let mut machine = Machine::of_this_process()?;
    machine.env.remove(TEXT);
    machine.env.extend(server.map(|server| (SERVER_VARIABLE.into(), server)));
    machine.store = store.unwrap_or(machine.store);
    let text = text.to_string_lossy();
    let command = (setup.command)(&text).unwrap_or_else(|| text.into());
    let cwd = std::env::current_dir().unwrap_or_else(|_| machine.home.clone());
    let action = || {
        let listed = match &scope {
            Scope::Projects(file) => projects::read(file.as_ref()).ok(),
            Scope::User | Scope::Unmarked => None,
        };
        let is_guarded = listed.is_none_or(|listed| covers(&listed, &cwd));
        is_guarded.then(|| host.tools.with_shell(Action::of(Step::Run(command.clone()))))
    };
    let (id, session) = (setup.ids.0.and_then(variable), setup.ids.1.and_then(variable));
    let call = ShellCall {
        host: host.name,
        id,
        session,
        cwd: cwd.clone(),
        command: command.clone(),
        action: &action,
    };
    match run_shell(&machine, &call, &mut shell)? {
        ShellOutcome::Ended(status, told) => Ok((status, told)),
        ShellOutcome::Refused(reason) => {
            Ok((ExitStatusExt::from_raw(CANNOT_RUN << 8), Some(reason)))
        }
        ShellOutcome::Unconfined => {
            Err(format!("cannot start {}: {}", program.display(), shell.exec()).into())
        }
    }
}
