//! Asks the resident process, and starts it if there is none.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use assize_kernel::Machine;
use assize_record::error::{Error, Result};
use assize_sandbox::Process;
use assize_snapshot::{Snapshot, Store};
use assize_workspace::Site;

use super::address::{Address, FOLDER};
use super::{ARGUMENT, Message, Request, receive, send};
use crate::event::{EventKind, HostEvent, HostReply};

/// How long the resident process may take to accept a request. It may have been suspended.
const PATIENCE: Duration = Duration::from_secs(2);
/// A scan that takes this long is worth a resident process.
const SLOW_SCAN: Duration = Duration::from_millis(30);

/// Why the caller must do the work itself.
#[derive(PartialEq)]
pub(crate) enum NoReply {
    NotAccepted,
    /// The resident process may have done any part of it, as a hook that was killed may have.
    Interrupted,
}

/// The resident process's reply to `event`.
pub(crate) fn answer(
    machine: &Machine,
    event: &HostEvent,
    deadline: Instant,
) -> Result<Result<HostReply>, NoReply> {
    let reach =
        |it: Address| connect(&it).or_else(|| start(machine, &it).ok().and_then(|()| connect(&it)));
    let socket = Address::of_this_process(machine).and_then(reach).ok_or(NoReply::NotAccepted)?;
    let time = deadline.saturating_duration_since(Instant::now());
    let messages = ask(&socket, &Request::Event { event, env: machine.env.clone(), time });
    let mut messages = messages.ok_or(NoReply::NotAccepted)?;
    loop {
        match (receive(&mut messages), &event.kind) {
            (Ok(Message::Event(reply)), _) => return Ok(reply.map_err(Error::Other)),
            (Ok(Message::MasksIn(folder)), EventKind::Before { call, .. })
                if send(&socket, &(call.masks_in)(&folder)).is_ok() => {}
            _ => return Err(NoReply::Interrupted),
        }
    }
}

/// Has the resident process take a snapshot if there is one, and otherwise takes it here.
pub(crate) fn snapshot(
    machine: &Machine,
    store: &Store,
    (site, outside): (&Site, &[PathBuf]),
    deadline: Option<Instant>,
) -> Result<Snapshot> {
    // The resident process can show no progress, and a workspace's first is no quicker there.
    let is_shown = tracing::enabled!(target: "progress", tracing::Level::TRACE);
    let is_known = |top| {
        let found = store.timeline().and_then(|timeline| timeline.workspace_of(top));
        found.is_ok_and(|found| found.as_deref() == Some(top))
    };
    let address = site.workspace.as_deref().filter(|top| !is_shown && is_known(top));
    let address = address.and_then(|_| Address::of_this_process(machine));
    let (socket, began) = (address.as_ref().and_then(connect), Instant::now());
    if let Some(socket) = &socket {
        let (site, outside, budget) = (site.clone().into(), outside.into(), store.budget().clone());
        let time = deadline.map(|end| end.saturating_duration_since(began));
        let messages = ask(socket, &Request::Snapshot { site, outside, budget, time });
        if let Some(Ok(Message::Snapshot(snapshot))) = messages.map(|mut it| receive(&mut it)) {
            return Ok(snapshot);
        }
    }
    let snapshot = store.take(site, outside, deadline)?;
    let is_slow = socket.is_none() && began.elapsed() > SLOW_SCAN;
    if let Some(address) = address.filter(|it| is_slow && it.others() == 0) {
        // With none, the next is as slow.
        start(machine, &address).ok();
    }
    Ok(snapshot)
}

fn connect(address: &Address) -> Option<UnixStream> {
    address.with_socket(UnixStream::connect).ok()
}

/// Sends `request`, and gives the further messages once it is accepted.
fn ask<'s>(
    socket: &'s UnixStream,
    request: &Request<&HostEvent>,
) -> Option<BufReader<&'s UnixStream>> {
    socket.set_write_timeout(Some(PATIENCE)).and(socket.set_read_timeout(Some(PATIENCE))).ok()?;
    send(socket, request).ok()?;
    let mut messages = BufReader::new(socket);
    let Message::Accepted = receive(&mut messages).ok()? else { return None };
    socket.set_read_timeout(None).ok().map(|()| messages)
}

/// The socket listens when this returns. The new process gets it, and a lock that keeps any other
/// from starting until it has ended.
fn start(machine: &Machine, address: &Address) -> io::Result<()> {
    // A supervisor would take it for a process of its command.
    if Process(std::process::id()).supervised_as().is_some() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    machine.folder(FOLDER).map_err(io::Error::other)?;
    let lock = File::create(address.lock())?;
    lock.try_lock()?;
    // One that was killed has left its socket.
    fs::remove_file(address.socket()).ok();
    let listener = OwnedFd::from(address.with_socket(UnixListener::bind)?);
    let mut command = Command::new(&address.program);
    command.arg0(&address.called).args([ARGUMENT, &address.name]).current_dir("/");
    command.env_clear().envs(address.variables.iter().cloned());
    let mut process = command.stdin(listener).stdout(lock).stderr(Stdio::null()).spawn()?;
    std::thread::Builder::new().spawn(move || process.wait()).map(drop)
}
