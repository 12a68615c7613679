//! The resident process: a runner that stays between calls, with the rules parsed, the stores open
//! and the workspaces watched.
//!
//! It is only ever quicker. A `client` that gets no whole reply does the work itself, and all that the
//! `server` has acknowledged is on the disk. Each `address` stands for one binary, one home and one
//! kind of process, so that the server can do nothing that its client could not.

mod address;
mod client;
mod server;
mod stores;

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use assize_snapshot::{Budget, Snapshot};
use assize_workspace::Site;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::client::{NoReply, answer, snapshot};
pub use self::server::enter_if_resident;
use crate::event::HostReply;

/// The first argument of a resident process. Its address follows.
const ARGUMENT: &str = "--resident";

/// The one request of a connection. A client lends its event, and the server owns it.
#[derive(Serialize, Deserialize)]
enum Request<E> {
    Event { event: E, env: BTreeMap<String, String>, time: Duration },
    Snapshot { site: Box<Site>, outside: Vec<PathBuf>, budget: Budget, time: Option<Duration> },
}

/// What the server says. Each is one line of JSON.
#[derive(Serialize, Deserialize)]
enum Message {
    /// It is at work on the request.
    Accepted,
    /// Asks for the call's `masks_in` of this folder.
    MasksIn(PathBuf),
    Event(Result<HostReply, String>),
    Snapshot(Snapshot),
}

fn send(socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    { socket }.write_all(&line)
}

fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    socket.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
