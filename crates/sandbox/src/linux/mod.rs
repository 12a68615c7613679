//! Confinement on Linux. A seccomp filter hands the supervisor each call that opens or changes a
//! file, or connects, and a judge decides on it. Only one supervisor can watch a process, so inside
//! another's sandbox Landlock holds fixed rules instead.

mod calls;
mod filter;
mod landing;
mod names;
mod overlay;
mod processes;
mod responder;
mod rules;
mod sockets;
mod sys;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use assize_record::{Enforced, Network, lock};
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Pid, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use crate::attempt::Judge;
use crate::reach::{Env, FIXED_RULES, Refusal, Sandbox};
use calls::Reader;
use filter::Watch;
pub(super) use overlay::overlay;
pub(super) use processes::signal_all;
use sockets::Sockets;
pub use sys::release_memory;
pub(super) use sys::{inherited_descriptors, keep_descriptors_from_children};

/// Whether running code's attempts can be put to a judge.
pub const TRACES: bool = true;
/// Whether a process that loses its parent becomes the supervisor's child.
pub(super) const ADOPTS_ORPHANS: bool = true;
/// How programs print the error with which the sandbox refuses a file, in lower case.
pub(super) const DENIED: &[&str] = &["permission denied", "eacces"];

/// The first Landlock under which a file can be moved to another folder, as every build does.
const OLDEST_LANDLOCK: i32 = 2;
/// The first Landlock that covers truncation.
const TRUNCATION_LANDLOCK: i32 = 3;
/// The first Landlock that covers signals.
const SIGNAL_LANDLOCK: i32 = 6;

/// What root keeps: enough to work with other users' files, and nothing that reaches past the
/// sandbox, such as raw memory, mounts or modules.
const KEPT_POWERS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

pub(super) fn available() -> bool {
    filter::ARCH.is_some() && (sys::landlock_version() >= OLDEST_LANDLOCK || can_supervise())
}

/// Whether this kernel lets a supervisor take its descendants' calls, and read their arguments.
fn can_supervise() -> bool {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let may_trace = match scope.trim() {
        "2" => capabilities(None).is_ok_and(|it| it.effective.contains(CapabilitySet::SYS_PTRACE)),
        scope => scope != "3",
    };
    // In a namespace of process ids that shows its parent's `/proc`, our ids would name others.
    let has_own_proc =
        fs::read_link("/proc/self").is_ok_and(|id| id.as_os_str() == &*getpid().to_string());
    may_trace && has_own_proc && sys::can_listen() && sys::can_read_memory()
}

/// This name holds even after an upgrade has replaced the file.
pub(super) fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub(super) fn become_supervisor() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// There are none left once the supervisor has no child, since it adopts them.
pub(super) fn await_orphans(_leader: Pid) {}

/// A sandbox that is ready for a thread to enter.
pub(super) struct Confinement {
    sandbox: Sandbox,
    sockets: Arc<Mutex<Sockets>>,
    /// Takes the listener, what is enforced, and where to say that the judge is ready.
    to_responder: Sender<(OwnedFd, Enforced, SyncSender<()>)>,
}

impl Confinement {
    pub fn build(sandbox: &Sandbox, env: &Env, judge: Arc<dyn Judge>) -> io::Result<Self> {
        // One of our threads will be in the sandbox, and must not lay our memory open to it.
        if !sandbox.hosted {
            set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        }
        let (reader, sockets) =
            (Reader::new(judge.closed())?, Arc::new(Mutex::new(Sockets::new(sandbox, env))));
        let (to_responder, listeners) = mpsc::channel::<(OwnedFd, Enforced, SyncSender<()>)>();
        let served = Arc::clone(&sockets);
        thread::Builder::new().spawn(move || {
            let Ok((listener, enforced, ready)) = listeners.recv() else { return };
            judge.begin(&enforced, true);
            drop(ready);
            responder::serve(&listener, reader, &served, &*judge);
        })?;
        Ok(Self { sandbox: sandbox.clone(), sockets, to_responder })
    }

    /// Confines this thread, and all that it starts.
    pub fn enter(&self) -> io::Result<Enforced> {
        let Sandbox { hosted, signal, network, .. } = self.sandbox;
        let (version, can_supervise) = (sys::landlock_version(), can_supervise());
        let watch = Watch { network, hosted, signals: !signal && version < SIGNAL_LANDLOCK };
        let mut enforced =
            Enforced { by: vec!["seccomp".into()], files: true, network, ..Enforced::default() };
        let landlock = format!("landlock {version}");
        if !hosted {
            let mut powers = capabilities(None)?;
            powers.effective &= KEPT_POWERS;
            powers.permitted &= KEPT_POWERS;
            powers.inheritable &= KEPT_POWERS;
            set_capabilities(None, powers)?;
        }
        // A host's command keeps what it can of `sudo`: only root may leave this unset.
        if !hosted || !capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN) {
            set_no_new_privs(true)?;
        }
        if !hosted && version >= SIGNAL_LANDLOCK {
            rules::enforce_scopes(signal)?;
            enforced.by.insert(0, landlock.clone());
        }
        let listener = can_supervise.then(|| sys::filter_and_listen(&watch.program()));
        let fault = match listener {
            Some(Ok(listener)) => {
                let (ready, waiting) = mpsc::sync_channel(0);
                self.to_responder
                    .send((listener, enforced.clone(), ready))
                    .map_err(io::Error::other)?;
                let _ = waiting.recv();
                return Ok(enforced);
            }
            Some(Err(Errno::BUSY)) => "another sandbox supervises its system calls already".into(),
            Some(Err(error)) => format!("seccomp was refused: {error}"),
            None => "this system lets no process supervise another's system calls".into(),
        };
        // Fixed rules would stop a host's honest tools, so there we step back to snapshots.
        if hosted || version < OLDEST_LANDLOCK {
            return Err(io::Error::other(fault));
        }
        rules::enforce_files(&self.sandbox.reach)?;
        sys::filter(&watch.program_without_listener(version < TRUNCATION_LANDLOCK))?;
        let network = if network == Network::Open { network } else { Network::Off };
        Ok(Enforced {
            by: vec![landlock, "seccomp".into(), FIXED_RULES.into()],
            network,
            ..enforced
        })
    }

    /// What was refused with no judge.
    pub fn close(&self) -> Vec<Refusal> {
        lock(&self.sockets).refused.take().into_iter().collect()
    }
}
