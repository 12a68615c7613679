//! The line to a supervisor: one order goes down it, and reports come back, each a line of JSON.

use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use assize_record::shell::Shell;
use assize_record::{Enforced, Network, Step};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::reach::Reach;
use super::{Cancel, Env, Rehearsal, os};

/// The name under which this program is a supervisor. It leaves out "assize", so that
/// `pkill -f assize` spares the process that cleans up.
pub(super) const SUPERVISOR: &str = "forge-warden";
/// How often a wait looks up to see whether it was interrupted.
const GLANCE: Duration = Duration::from_millis(50);
/// How long a supervisor gets to end its processes.
const CLOSING: Duration = Duration::from_secs(10);
/// Room for the three standard streams.
const ROOM: usize = rustix::cmsg_space!(ScmRights(3));

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Step(Task),
    Rehearse(Plan),
}

/// One step, and how to run it.
#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    pub step: Step,
    pub shell: Shell,
    pub cwd: PathBuf,
    pub env: Env,
    pub sandbox: Option<Sandbox>,
    /// The supervisor keeps time too, since its caller may be suspended.
    pub time: Option<Duration>,
    /// The file to hold a shared lock on, until no process of the step is left.
    pub lock: Option<PathBuf>,
}

/// What a step is confined to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sandbox {
    pub reach: Reach,
    pub network: Network,
    pub signal: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// The step could not be confined or started.
    Failed(String),
    Began(Enforced),
    Ended(i32),
    Swept(Sweep),
    Rehearsed(Option<Rehearsal>),
}

/// A supervisor's last word.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sweep {
    /// No process of the step is left.
    pub clean: bool,
    pub refused: Vec<Refusal>,
}

/// Something that a supervisor refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Refusal {
    Address(SocketAddr),
    Socket(PathBuf),
}

/// The caller's end. Dropping it ends the supervisor and all that it runs.
#[derive(Debug)]
pub(super) struct Line {
    supervisor: Child,
    socket: BufReader<UnixStream>,
    heard: Vec<u8>,
}

impl Line {
    /// Starts a supervisor. `streams` are the step's output, error and, if it has one, input.
    pub fn open(order: &Order, streams: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(GLANCE))?;
        ours.set_write_timeout(Some(CLOSING))?;
        let supervisor = Command::new(os::own_program()?)
            .arg0(SUPERVISOR)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let line = Self { supervisor, socket: BufReader::new(ours), heard: Vec::new() };

        let mut room = [MaybeUninit::uninit(); ROOM];
        let mut carried = SendAncillaryBuffer::new(&mut room);
        if !streams.is_empty() {
            carried.push(SendAncillaryMessage::ScmRights(streams));
        }
        sendmsg(line.socket.get_ref(), &[IoSlice::new(b" ")], &mut carried, SendFlags::empty())?;
        say(line.socket.get_ref(), order)?;
        Ok(line)
    }

    /// The next report. None at the deadline, on an interrupt, or if the supervisor is gone.
    pub fn hear(&mut self, deadline: Instant, cancel: &Cancel) -> Option<Report> {
        self.hear_while(|| Instant::now() < deadline && cancel.signal().is_none())
    }

    fn hear_while(&mut self, patient: impl Fn() -> bool) -> Option<Report> {
        while let Err(error) = self.socket.read_until(b'\n', &mut self.heard) {
            if error.kind() != ErrorKind::WouldBlock || !patient() {
                return None;
            }
        }
        serde_json::from_slice(&std::mem::take(&mut self.heard)).ok()
    }

    /// Tells the supervisor to end everything.
    pub fn hang_up(&self) {
        // This fails only if the supervisor has gone already.
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
    }

    /// Hangs up, and waits until the supervisor is done.
    pub fn close(&mut self) -> Sweep {
        self.hang_up();
        let deadline = Instant::now() + CLOSING;
        while let Some(report) = self.hear_while(|| Instant::now() < deadline) {
            if let Report::Swept(sweep) = report {
                return sweep;
            }
        }
        Sweep::default()
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.close();
        let _ = self.supervisor.kill().and_then(|()| self.supervisor.wait());
    }
}

/// The supervisor's end: its order, and the streams that came with it.
pub(super) fn receive(socket: &UnixStream) -> io::Result<(Order, Vec<OwnedFd>)> {
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut carried = RecvAncillaryBuffer::new(&mut room);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut carried, RecvFlags::empty())?;
    let streams = match carried.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(streams)) => streams.collect(),
        _ => Vec::new(),
    };
    let mut order = String::new();
    BufReader::new(socket).read_line(&mut order)?;
    Ok((serde_json::from_str(&order)?, streams))
}

pub(super) fn say(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut text = serde_json::to_vec(message)?;
    text.push(b'\n');
    socket.write_all(&text)
}
