//! Confinement on macOS, by Seatbelt. Each item is explained at its twin in `linux`.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use assize_record::{Enforced, Network};
use nono::{AccessMode, CapabilitySet, IpcMode};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use crate::attempt::Judge;
use crate::changes::Layer;
use crate::reach::{Env, Reach, Refusal, Sandbox};
use crate::seatbelt;

/// Seatbelt asks nobody.
pub const TRACES: bool = false;
pub(crate) const ADOPTS_ORPHANS: bool = false;
pub(crate) const DENIED: &[&str] = &["operation not permitted", "eperm"];

pub(crate) fn available() -> bool {
    nono::Sandbox::is_supported()
}

pub(crate) fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(crate) fn become_supervisor() -> io::Result<()> {
    Ok(())
}

pub(crate) fn keep_descriptors_from_children() {}

pub(crate) fn inherited_descriptors() -> Vec<OwnedFd> {
    Vec::new()
}

/// The allocator does that by itself.
pub fn release_memory() {}

pub(crate) fn signal_all(leader: Pid, signal: Signal) {
    let _ = kill_process_group(leader, signal);
}

/// What the shell left in the background is not the supervisor's child, but is still in its group.
pub(crate) fn await_orphans(leader: Pid) {
    while test_kill_process_group(leader).is_ok() {
        thread::sleep(Duration::from_millis(20));
    }
}

/// The system has no overlay, so nothing is rehearsed.
pub(crate) fn overlay(_: &Reach) -> Option<Vec<Layer>> {
    None
}

/// A sandbox that is ready to be entered.
pub(crate) struct Confinement {
    profile: CapabilitySet,
    network: Network,
    judge: Arc<dyn Judge>,
}

impl Confinement {
    pub fn build(sandbox: &Sandbox, env: &Env, judge: Arc<dyn Judge>) -> io::Result<Self> {
        sandbox.reach.caches.make();
        let mut profile = CapabilitySet::new().block_network().set_ipc_mode(IpcMode::Full);
        if sandbox.network != Network::Open {
            profile = profile.block_dns();
        }
        if sandbox.signal {
            profile = profile.allow_signals();
        }
        let mut profile = profile.allow_path("/", AccessMode::Read).map_err(io::Error::other)?;
        for rule in seatbelt::rules(sandbox, env)? {
            profile.add_platform_rule(rule).map_err(io::Error::other)?;
        }
        Ok(Self { profile, network: sandbox.network, judge })
    }

    /// Confines the whole supervisor. It goes on with the streams that it has, and can still signal
    /// the step, which is in the same sandbox.
    pub fn enter(&self) -> io::Result<Enforced> {
        nono::Sandbox::apply_auto(&self.profile).map_err(io::Error::other)?;
        let by = vec!["seatbelt".into()];
        let enforced = Enforced { by, files: true, network: self.network, ..Enforced::default() };
        self.judge.begin(&enforced, false);
        Ok(enforced)
    }

    /// Seatbelt tells only the system's log what it refused.
    pub fn close(&self) -> Vec<Refusal> {
        Vec::new()
    }
}
