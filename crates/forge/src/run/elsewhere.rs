//! Systems on which nothing can be confined yet.

use std::io;
use std::path::PathBuf;

use assize_record::Enforced;
use rustix::process::{Pid, Signal, kill_process_group};

use super::Env;
use super::changes::Layer;
use super::line::{Refusal, Sandbox};
use super::reach::Reach;

pub(super) const ADOPTS_ORPHANS: bool = false;

pub(super) fn available() -> bool {
    false
}

pub(super) fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(super) fn become_warden() -> io::Result<()> {
    Ok(())
}

pub(super) fn signal_all(leader: Pid, signal: Signal) {
    let _ = kill_process_group(leader, signal);
}

pub(super) fn overlay(_: &Reach) -> Option<Vec<Layer>> {
    None
}

pub(super) enum Cell {}

impl Cell {
    pub fn build(_: &Sandbox, _: &Env) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn enter(&self) -> io::Result<Enforced> {
        match *self {}
    }

    pub fn close(&self) -> Vec<Refusal> {
        match *self {}
    }
}
