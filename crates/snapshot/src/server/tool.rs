//! Runs a server's own tools, from this machine or from the server's container.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use assize_record::text;
use serde::{Deserialize, Serialize};

use super::{Fault, Server};
use crate::system::is_past;

/// A container on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Container {
    /// The client of its engine, such as `docker`.
    pub client: PathBuf,
    /// The variables by which that finds the engine.
    pub env: Vec<(String, String)>,
    /// Its id.
    pub id: String,
    /// The port on which its server listens inside it.
    pub port: u16,
}

/// One place where a tool may be.
#[derive(Clone)]
pub(super) enum Tool {
    Here(PathBuf),
    Inside(Container, &'static str),
}

/// Each tool of one of these names: in the server's folders, in `more`, and in its container.
pub(super) fn find(server: &Server, names: &[&'static str], more: &[PathBuf]) -> Vec<Tool> {
    let folders = server.folders.iter().chain(more);
    let here = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    let inside = server.container.iter().flat_map(|it| names.iter().map(move |name| (it, *name)));
    let inside = inside.map(|(container, name)| Tool::Inside(container.clone(), name));
    here.filter(|path| path.is_file()).map(Tool::Here).chain(inside).collect()
}

/// The first of `tools` that `works`. Otherwise what the first one said, or that there is none.
pub(super) fn first_that<T>(
    tools: &[Tool],
    name: &str,
    mut works: impl FnMut(&Tool) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let mut first = None;
    for tool in tools {
        match works(tool) {
            Err(Fault::Said(cause)) => drop(first.get_or_insert(cause)),
            done => return done,
        }
    }
    Err(Fault::Said(first.unwrap_or_else(|| format!("`{name}` is not on the PATH; install it"))))
}

impl Tool {
    /// A command with only these variables, so that no setting leads it to another server. Their
    /// values stand on no command line.
    pub fn command(&self, server: &Server, variables: &[(&str, &str)]) -> Command {
        let mut command = Command::new(match self {
            Self::Here(path) => path,
            Self::Inside(container, _) => &container.client,
        });
        let path = std::env::join_paths(&server.folders).unwrap_or_default();
        command.env_clear().env("PATH", path).envs(variables.iter().copied());
        if let Self::Inside(Container { env, id, .. }, name) = self {
            command.envs(env.iter().cloned()).args(["exec", "-i"]);
            command.args(variables.iter().flat_map(|(name, _)| ["-e", name])).args([id, *name]);
        }
        command
    }

    /// The host and the port at which it finds the server.
    pub fn address(&self, server: &Server) -> (String, u16) {
        match self {
            Self::Here(_) => (server.login.host.clone(), server.login.port),
            Self::Inside(container, _) => ("127.0.0.1".into(), container.port),
        }
    }
}

/// Runs `command` into the file `output`, and gives that back at its start.
pub(super) fn run(
    command: &mut Command,
    (input, mut output): (Option<File>, File),
    deadline: Option<Instant>,
) -> Result<File, Fault> {
    let mut errors = tempfile::tempfile()?;
    // In a group of its own, it finishes a restore whatever becomes of us.
    command.process_group(0).stdin(input.map_or_else(Stdio::null, Stdio::from));
    let mut child = command.stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
    let began = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if is_past(deadline) => {
                child.kill().and_then(|()| child.wait())?;
                return Err(Fault::OutOfTime);
            }
            None => std::thread::sleep((began.elapsed() / 16).min(Duration::from_millis(50))),
        }
    };
    if status.success() {
        return Ok(output.rewind().map(|()| output)?);
    }
    let mut said = Vec::new();
    errors.rewind().and_then(|()| errors.read_to_end(&mut said))?;
    let said = String::from_utf8_lossy(&said);
    // A client repeats the statement that failed, with its rows, before it gives the cause.
    let is_cause =
        |line: &&str| line.to_lowercase().contains("error") && !line.starts_with("INSERT");
    let cause = Vec::from_iter(said.lines().filter(is_cause).take(2)).join(" ");
    let cause = if cause.is_empty() { said.lines().last().unwrap_or("it failed") } else { &cause };
    Err(Fault::Said(text::clip(cause, 300).into()))
}

pub(super) fn text_of(command: &mut Command, deadline: Option<Instant>) -> Result<String, Fault> {
    Ok(io::read_to_string(run(command, (None, tempfile::tempfile()?), deadline)?)?)
}

/// What a command prints, if it succeeds within `patience`.
pub fn output_of(command: &mut Command, patience: Duration) -> Option<String> {
    text_of(command, Some(Instant::now() + patience)).ok()
}
