//! Confinement on macOS, by Seatbelt. Each item is explained at its twin in `linux`.

use std::path::PathBuf;
use std::time::Duration;
use std::{io, thread};

use assize_record::{Enforced, Network};
use nono::{AccessMode, CapabilitySet, IpcMode};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::changes::Layer;
use super::line::{Refusal, Sandbox};
use super::reach::Reach;
use super::{Env, seatbelt};

pub(super) const ADOPTS_ORPHANS: bool = false;
pub(super) const DENIED: &[&str] = &["operation not permitted", "eperm"];

pub(super) fn available() -> bool {
    nono::Sandbox::is_supported()
}

pub(super) fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(super) fn become_supervisor() -> io::Result<()> {
    Ok(())
}

pub(super) fn signal_all(leader: Pid, signal: Signal) {
    let _ = kill_process_group(leader, signal);
}

/// What the shell left in the background is not the supervisor's child, but is still in its group.
pub(super) fn await_orphans(leader: Pid) {
    while test_kill_process_group(leader).is_ok() {
        thread::sleep(Duration::from_millis(20));
    }
}

/// The system has no overlay, so nothing is rehearsed.
pub(super) fn overlay(_: &Reach) -> Option<Vec<Layer>> {
    None
}

/// A sandbox that is ready to be entered.
pub(super) struct Cell {
    profile: CapabilitySet,
    network: Network,
}

impl Cell {
    pub fn build(sandbox: &Sandbox, env: &Env) -> io::Result<Self> {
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
        Ok(Self { profile, network: sandbox.network })
    }

    /// Confines the whole supervisor. It goes on with the streams that it has, and can still signal
    /// the step, which is in the same sandbox.
    pub fn enter(&self) -> io::Result<Enforced> {
        nono::Sandbox::apply_auto(&self.profile).map_err(io::Error::other)?;
        let by = vec!["seatbelt".into()];
        Ok(Enforced { by, files: true, network: self.network, processes: false })
    }

    /// Seatbelt tells only the system's log what it refused.
    pub fn close(&self) -> Vec<Refusal> {
        Vec::new()
    }
}
