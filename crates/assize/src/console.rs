//! Talking to a person or a program. All text passes through here, and stays text.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use assize_record::text;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use serde::Serialize;
use signal_hook::consts::SIGPIPE;

/// The result of a command.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Why a command or a request failed, as JSON.
#[derive(Serialize, schemars::JsonSchema)]
pub struct Failure<'a> {
    /// The cause, and what to do next.
    pub error: &'a str,
}

/// Standard output for results, and the terminal for questions.
pub struct Console {
    /// Whether the result is one JSON object.
    pub json: bool,
}

impl Console {
    /// Prints a command's result: `value` as JSON, or else `lines`.
    pub fn result(&self, value: &impl Serialize, lines: impl FnOnce() -> Vec<String>) -> Result {
        let text = match self.json {
            true => serde_json::to_string(value)? + "\n",
            false => join(&lines()),
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }

    /// The same, where the words are one line.
    pub fn line(&self, value: &impl Serialize, line: impl Into<String>) -> Result {
        self.result(value, || vec![line.into()])
    }

    /// Prints text for another tool: exact in a pipe or a file, and made safe on a terminal.
    pub fn document(&self, value: &impl Serialize, document: &str) -> Result {
        if self.json {
            return self.result(value, Vec::new);
        }
        let shown =
            if io::stdout().is_terminal() { text::block(document) } else { document.into() };
        Ok(io::stdout().write_all(shown.as_bytes())?)
    }

    /// Standard output, for a result that is too long to hold. If its reader leaves, as `head`
    /// does, the process ends quietly, as other tools do.
    pub fn stream(&self) -> Result<io::StdoutLock<'static>> {
        signal_hook::flag::register_conditional_default(SIGPIPE, Arc::new(AtomicBool::new(true)))?;
        Ok(io::stdout().lock())
    }

    /// Tells the person something beside the result.
    pub fn tell(&self, lines: &[String]) {
        // There is nowhere left to report a closed standard error.
        io::stderr().write_all(join(lines).as_bytes()).ok();
    }

    /// Reports why a command failed.
    pub fn fail(&self, message: &str) {
        if !self.json || self.result(&Failure { error: message }, Vec::new).is_err() {
            self.tell(&format!("assize: {message}").lines().map(str::to_owned).collect::<Vec<_>>());
        }
    }

    /// Whether a person is there to answer.
    pub fn at_terminal(&self) -> bool {
        io::stdin().is_terminal()
    }

    /// Asks for one line.
    pub fn ask(&self, question: &str) -> Result<String> {
        self.need_terminal()?;
        Ok(answer(question)?.trim().to_owned())
    }

    /// Asks a question whose default answer is no.
    pub fn confirm(&self, question: &str) -> Result<bool> {
        Ok(matches!(self.ask(&format!("{question} [y/N] "))?.to_lowercase().as_str(), "y" | "yes"))
    }

    /// Asks for a passphrase, with no echo.
    pub fn passphrase(&self, question: &str) -> Result<String> {
        self.need_terminal()?;
        let usual = tcgetattr(io::stdin())?;
        let mut quiet = usual.clone();
        quiet.local_modes = (usual.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        tcsetattr(io::stdin(), OptionalActions::Now, &quiet)?;
        let answer = answer(question);
        tcsetattr(io::stdin(), OptionalActions::Now, &usual)?;
        answer
    }

    /// Shows a secret on the terminal alone, so that it lands in no pipe or log.
    pub fn show_secret(&self, secret: &str) -> Result {
        self.need_terminal()?;
        let line = format!("\n    {secret}\n\n");
        // A terminal is mostly open both ways. Under another account its name may be closed to us.
        if File::from(io::stdin().as_fd().try_clone_to_owned()?).write_all(line.as_bytes()).is_err()
        {
            File::options().write(true).open("/dev/tty")?.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    /// Refuses where there is no person to type.
    pub fn need_terminal(&self) -> Result {
        match self.at_terminal() {
            true => Ok(()),
            false => Err("only a person can do this; run it at your own terminal".into()),
        }
    }
}

fn answer(question: &str) -> Result<String> {
    write!(io::stderr(), "{}", text::line(question))?;
    let Some(answer) = io::stdin().lines().next() else {
        writeln!(io::stderr())?;
        return Err("no answer was given, so nothing was done; run it again to answer".into());
    };
    Ok(answer?)
}

/// Each line stays one line, so that nothing in it can pass for a line of ours.
fn join(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [text::line(line), "\n".into()]).collect()
}

/// The exit status of a command that either succeeds or finds a fault.
pub fn status_of(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The working folder.
pub fn cwd() -> Result<std::path::PathBuf> {
    let gone = |error| format!("the working folder cannot be used ({error}); name one with -C");
    Ok(std::env::current_dir().map_err(gone)?)
}
