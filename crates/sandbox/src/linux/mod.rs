//! Confinement on Linux. Landlock holds the file rules. A seccomp filter hands the supervisor the few
//! calls that Landlock cannot judge, or would refuse too broadly.

mod broker;
mod filter;
mod overlay;
mod processes;
mod rules;
mod sockets;
mod spares;
mod sys;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use assize_record::{Enforced, Network};
use landlock::RulesetCreated;
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Pid, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::reach::{Env, Refusal, Sandbox};
use broker::Broker;
use filter::Watch;
pub(super) use overlay::overlay;
pub(super) use processes::signal_all;
use sockets::Sockets;
use sys::{Answer, Syscall};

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
    filter::ARCH.is_some() && sys::landlock_version() >= OLDEST_LANDLOCK
}

/// This name holds even after an upgrade has replaced the file.
pub(super) fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub(super) fn become_supervisor() -> io::Result<()> {
    sys::keep_descriptors_from_children();
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// There are none left once the supervisor has no child, since it adopts them.
pub(super) fn await_orphans(_leader: Pid) {}

/// A sandbox that is ready for a thread to enter.
pub(super) struct Confinement {
    rules: RulesetCreated,
    watch: Watch,
    responder: Arc<Mutex<Responder>>,
    to_responder: Sender<OwnedFd>,
}

/// Answers the calls that the filter hands over.
struct Responder {
    broker: Broker,
    sockets: Sockets,
}

impl Confinement {
    pub fn build(sandbox: &Sandbox, env: &Env) -> io::Result<Self> {
        // One of our threads will be in the sandbox, and must not lay our memory open to it.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        let mut rules = rules::build(sandbox)?;
        let broker = Broker::new(&sandbox.reach, env, &mut rules)?;
        let version = sys::landlock_version();
        let watch = Watch {
            network: sandbox.network,
            entries: broker.is_needed(),
            signals: !sandbox.signal && version < SIGNAL_LANDLOCK,
            truncation: version < TRUNCATION_LANDLOCK,
        };
        let responder =
            Arc::new(Mutex::new(Responder { broker, sockets: Sockets::new(sandbox, env) }));
        let (to_responder, listeners) = mpsc::channel();
        let served = Arc::clone(&responder);
        // Should this thread end, the listener closes, and the kernel refuses the watched calls.
        thread::Builder::new().spawn(move || {
            let Ok(listener) = listeners.recv() else { return };
            while let Some(call) = Syscall::next(&listener) {
                let answer = lock(&served).answer(&call);
                call.answer(answer);
            }
        })?;
        Ok(Self { rules, watch, responder, to_responder })
    }

    /// Confines this thread, and all that it starts.
    pub fn enter(&self) -> io::Result<Enforced> {
        let mut powers = capabilities(None)?;
        powers.effective &= KEPT_POWERS;
        powers.permitted &= KEPT_POWERS;
        powers.inheritable &= KEPT_POWERS;
        set_capabilities(None, powers)?;
        rules::enforce(self.rules.try_clone()?)?;

        let mut network = self.watch.network;
        match sys::filter_and_listen(&self.watch.program()) {
            Ok(listener) => self.to_responder.send(listener).map_err(io::Error::other)?,
            // Only one process can listen, and an outer sandbox does. So we are stricter instead.
            Err(Errno::BUSY) => {
                sys::filter(&self.watch.program_without_listener())?;
                network = if network == Network::Open { network } else { Network::Off };
            }
            Err(error) => return Err(io::Error::other(format!("seccomp was refused: {error}"))),
        }
        let by = vec![format!("landlock {}", sys::landlock_version()), "seccomp".into()];
        Ok(Enforced { by, files: true, network, processes: false })
    }

    /// Tidies up, and tells what was refused.
    pub fn close(&self) -> Vec<Refusal> {
        let mut responder = lock(&self.responder);
        responder.broker.tidy();
        responder.sockets.refused.take().into_iter().collect()
    }
}

impl Responder {
    fn answer(&mut self, call: &Syscall<'_>) -> Answer {
        match call.number {
            libc::SYS_connect | libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => {
                self.sockets.answer(call)
            }
            libc::SYS_kill => processes::answer_kill(call),
            // What the broker does not take on is left to Landlock.
            _ => self.broker.answer(call).unwrap_or(Answer::Proceed),
        }
    }
}

fn lock(responder: &Mutex<Responder>) -> MutexGuard<'_, Responder> {
    responder.lock().unwrap_or_else(PoisonError::into_inner)
}
