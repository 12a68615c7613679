//! What passes between a caller and a supervisor: one order, then reports, each a line of JSON.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use assize_record::shell::Shell;
use assize_record::{ChangeKind, Ending, Enforced, Step};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::{Deserialize, Serialize};

use crate::output::Capture;
use crate::plan::{Briefing, Plan};
use crate::reach::{Env, Refusal, Sandbox};
use crate::{Cancel, os};

/// The name under which this program is a supervisor. It leaves out "assize", so that
/// `pkill -f assize` spares the process that cleans up.
pub(crate) const SUPERVISOR: &str = "step-supervisor";
/// How often a wait looks up to see whether it was interrupted.
const GLANCE: Duration = Duration::from_millis(50);
/// How long a supervisor gets to end its processes.
const CLOSING: Duration = Duration::from_secs(10);
/// Room for the three standard streams.
const ROOM: usize = rustix::cmsg_space!(ScmRights(3));

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Step(Task),
    Rehearse(Plan),
    Shell(HostShell),
}

/// A host's shell, which runs with the supervisor's own folder and variables.
#[derive(Serialize, Deserialize)]
pub(crate) struct HostShell {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// With none, only its output is masked.
    pub sandbox: Option<Sandbox>,
    pub judge: Option<Briefing>,
}

/// One step, and how to run it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub step: Step,
    pub shell: Shell,
    pub cwd: PathBuf,
    pub env: Env,
    pub sandbox: Option<Sandbox>,
    pub judge: Option<Briefing>,
    /// The supervisor keeps time too, since its caller may be suspended.
    pub time: Option<Duration>,
    /// The file to hold a shared lock on, until no process of the step is left.
    pub lock: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// The step could not be confined or started.
    Failed(String),
    Began(Enforced),
    /// The id of a host's shell.
    Spawned(i32),
    /// What the judge has to tell the agent.
    Told(String),
    Ended(i32),
    /// A host's shell was ended by this signal.
    Signalled(i32),
    CleanedUp(Cleanup),
    Rehearsed(Option<Rehearsal>),
}

/// A supervisor's last word.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Cleanup {
    /// No process of the step is left.
    pub clean: bool,
    pub refused: Vec<Refusal>,
    /// What the judge has to tell the agent.
    pub told: Option<String>,
}

/// What came of an action.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// How the last step that ran ended.
    pub ending: Ending,
    /// The step that failed, counted from 0.
    pub failed_step: Option<usize>,
    /// The start and end of its standard output.
    pub stdout: String,
    /// The start and end of its standard error.
    pub stderr: String,
    /// What the operating system really enforced.
    pub enforced: Enforced,
    /// How to ask for what the sandbox seems to have refused.
    pub hint: Option<String>,
    /// The processes of its `start` steps.
    #[serde(skip)]
    pub started: Vec<Started>,
}

/// The process of a `start` step. It ends, with its descendants, when this is dropped.
#[derive(Debug)]
pub struct Started {
    pub(crate) line: Connection,
    pub(crate) output: Capture,
}

/// What an action would do.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rehearsal {
    /// How it went.
    pub outcome: Outcome,
    /// The files that would change, named as in a receipt. Git's own are one entry, `git:`.
    pub changes: Vec<(String, ChangeKind)>,
    /// The unified diff, bounded, and without the contents of credentials.
    pub diff: String,
}

/// The caller's end. Dropping it ends the supervisor and all that it runs.
#[derive(Debug)]
pub(crate) struct Connection {
    supervisor: Child,
    socket: BufReader<UnixStream>,
    heard: Vec<u8>,
}

/// Starts a supervisor. `streams` are the command's output, error and, if it has one, input.
pub(crate) fn start_supervisor(
    order: &Order,
    streams: &[BorrowedFd<'_>],
    adjust: impl FnOnce(&mut Command),
) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_write_timeout(Some(CLOSING))?;
    let judge = match order {
        Order::Step(Task { judge, .. }) | Order::Shell(HostShell { judge, .. }) => judge.as_ref(),
        Order::Rehearse(_) => None,
    };
    let mut command = Command::new(os::own_program()?);
    command.arg0(SUPERVISOR).args(judge.map(|judge| &judge.label));
    adjust(command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()));
    let supervisor = command.spawn()?;
    drop(command);

    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut carried = SendAncillaryBuffer::new(&mut room);
    if !streams.is_empty() {
        carried.push(SendAncillaryMessage::ScmRights(streams));
    }
    sendmsg(&ours, &[IoSlice::new(b" ")], &mut carried, SendFlags::empty())?;
    say(&ours, order)?;
    Ok((supervisor, ours))
}

impl Connection {
    pub fn open(order: &Order, streams: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let (supervisor, socket) = start_supervisor(order, streams, |_| ())?;
        socket.set_read_timeout(Some(GLANCE))?;
        Ok(Self { supervisor, socket: BufReader::new(socket), heard: Vec::new() })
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
    pub fn close(&mut self) -> Cleanup {
        self.hang_up();
        let deadline = Instant::now() + CLOSING;
        while let Some(report) = self.hear_while(|| Instant::now() < deadline) {
            if let Report::CleanedUp(cleanup) = report {
                return cleanup;
            }
        }
        Cleanup::default()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
        let _ = self.supervisor.kill().and_then(|()| self.supervisor.wait());
    }
}

/// The supervisor's end: its order, and the streams that came with it.
pub(crate) fn receive(socket: &UnixStream) -> io::Result<(Order, Vec<OwnedFd>)> {
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut carried = RecvAncillaryBuffer::new(&mut room);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut carried, RecvFlags::empty())?;
    let streams: Vec<OwnedFd> = match carried.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(streams)) => streams.collect(),
        _ => Vec::new(),
    };
    streams.iter().try_for_each(|stream| fcntl_setfd(stream, FdFlags::CLOEXEC))?;
    let mut order = String::new();
    BufReader::new(socket).read_line(&mut order)?;
    Ok((serde_json::from_str(&order)?, streams))
}

pub(crate) fn say(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut text = serde_json::to_vec(message)?;
    text.push(b'\n');
    socket.write_all(&text)
}
