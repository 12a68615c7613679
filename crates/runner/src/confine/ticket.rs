//! A ticket hands a hook's verdict to the shell that the host then starts. It works once.
//!
//! Its name is the call's key, the session's, and the verdict's id.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_kernel::Machine;
use assize_record::Hash;
use assize_record::error::{Error, Result};
use assize_workspace::links::real_path;
use rustix::fs::{Access, access};

use super::Terms;

/// No host lets one tool call run for this long.
pub(crate) const LONGEST_HOST_CALL: i64 = 60 * 60;
const FOLDER: &str = "tickets";

/// What both a hook and the shell know of a call: the id, where its host gives that to both, or else
/// its folder and its text.
pub(crate) fn key(id: Option<&str>, cwd: &Path, command: &str) -> String {
    let cwd = real_path(cwd).unwrap_or_else(|_| cwd.into());
    let text = || Hash::of(format!("{}\0{}", cwd.display(), command.trim()));
    format!("{}-", id.map_or_else(text, Hash::of))
}

fn session_mark(session: &str) -> String {
    format!("-{}-", Hash::of(session).short())
}

/// Makes their folder. A shell that cannot write there knows that it is in another sandbox.
pub fn prepare_tickets(machine: &Machine) -> Result<PathBuf> {
    machine.folder(FOLDER)
}

pub(crate) fn issue_ticket(machine: &Machine, id: Option<&str>, terms: &Terms) -> Result<()> {
    let [assize_record::Step::Run(command)] = terms.action.steps.as_slice() else { return Ok(()) };
    let key = key(id, terms.case.cwd.as_ref(), command);
    let name = format!("{key}{}{}", session_mark(&terms.case.session), terms.id.short());
    let path = prepare_tickets(machine)?.join(name);
    // Where no shell takes them, one long turn would pile them up.
    if terms.id.0.first() < Some(&8) {
        drop_tickets(machine, None);
    }
    fs::write(&path, serde_json::to_vec(terms)?).map_err(Error::io(&path))
}

/// Each ticket's path and name, and how old it is.
fn all(machine: &Machine) -> impl Iterator<Item = (PathBuf, String, impl Fn() -> Duration)> {
    let files = fs::read_dir(machine.store.join(FOLDER)).into_iter().flatten().flatten();
    files.map(|file| {
        let (path, name) = (file.path(), file.file_name().to_string_lossy().into());
        let age = move || file.metadata().ok()?.modified().ok()?.elapsed().ok();
        (path, name, move || age().unwrap_or_default())
    })
}

fn has_lapsed(age: Duration) -> bool {
    age.as_secs() > LONGEST_HOST_CALL.unsigned_abs()
}

/// Removes those that have lapsed, and those of a session whose turn is over.
pub(crate) fn drop_tickets(machine: &Machine, session: Option<&str>) {
    let mark = session.map(session_mark);
    for (path, name, age) in all(machine) {
        if mark.as_ref().is_some_and(|mark| name.contains(mark)) || has_lapsed(age()) {
            // A shell may have been quicker.
            fs::remove_file(path).ok();
        }
    }
}

/// Whether no shell has taken the ticket of this verdict.
pub(crate) fn is_ticket_left(machine: &Machine, verdict: Hash) -> bool {
    all(machine).any(|(_, name, _)| name.ends_with(&verdict.short()))
}

/// Whether the store is closed to this process, as in a host's own sandbox.
pub(crate) fn is_out_of_reach(machine: &Machine) -> bool {
    let fault = access(machine.store.join(FOLDER), Access::WRITE_OK).map_err(io::Error::from);
    fault.is_err_and(|fault| fault.kind() != io::ErrorKind::NotFound)
}

/// Takes the newest ticket with this key. Where the session is known, it must be that one's.
pub(crate) fn take(
    machine: &Machine,
    key: &str,
    session: Option<&str>,
) -> io::Result<Option<Terms>> {
    let start = format!("{key}{}", session.map(session_mark).unwrap_or_default());
    let fitting = all(machine).filter(|(_, name, _)| name.starts_with(&start));
    let mut fitting = Vec::from_iter(fitting.map(|(path, _, age)| (age(), path)));
    fitting.sort();
    for (_, path) in fitting.into_iter().filter(|(age, _)| !has_lapsed(*age)) {
        match fs::read(&path).and_then(|bytes| fs::remove_file(&path).map(|()| bytes)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            taken => return Ok(serde_json::from_slice(&taken?).ok()),
        }
    }
    Ok(None)
}
