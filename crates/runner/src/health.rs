//! Upkeep: what protects a workspace, and the snapshot store's size.

use std::path::Path;
use std::time::SystemTime;

use assize_kernel::spell;
use assize_record::error::Result;
use assize_record::{Enforced, Uncovered};
use assize_snapshot::Collected;
use assize_workspace::look::readable;
use serde::Serialize;

use crate::confine::prepare_tickets;
use crate::databases::Database;
use crate::handle::Runner;
use crate::site::find_site;

/// What was found on trying the protections in one workspace.
#[derive(Clone, Debug, Serialize)]
pub struct Health {
    /// The workspace. None where the folder is a home or a root.
    pub workspace: Option<String>,
    /// What the sandbox enforced there, or why it could not.
    pub confinement: Result<Enforced, String>,
    /// Why its git repository cannot be read, if it cannot.
    pub unreadable: Option<String>,
    /// What a snapshot, just taken, does not hold in full.
    pub uncovered: Vec<Uncovered>,
    /// Its databases on servers.
    pub databases: Vec<Database>,
    /// Whether an operator has stopped all work.
    pub stopped: bool,
}

impl Runner {
    /// Takes a snapshot of the workspace at `cwd`, and tries the sandbox on it.
    pub fn health(&self, cwd: &Path) -> Result<Health> {
        let site = find_site(self.machine(), cwd)?;
        let store = self.store_under(&self.constitution_at(&site)?)?;
        let databases = self.keep_databases(&store, &site, None)?.shown;
        let snapshot = self.snapshot(&store, &site, [], None)?;
        let confinement = assize_sandbox::probe(&site, &self.machine().env);
        Ok(Health {
            workspace: site.workspace.as_deref().map(spell).transpose()?,
            confinement: confinement.map_err(|error| error.to_string()),
            unreadable: site.workspace.as_deref().and_then(|top| readable(top).err()),
            uncovered: snapshot.uncovered,
            databases,
            stopped: self.journal().stop()?.is_some(),
        })
    }

    /// Tries the sandbox as a host's shell would have it at `cwd`.
    pub fn try_shell(&self, cwd: &Path) -> Result<Enforced> {
        let (machine, site) = (self.machine(), find_site(self.machine(), cwd)?);
        prepare_tickets(machine)?;
        Ok(assize_sandbox::probe_host_shell(&site, &machine.env)?)
    }

    /// Frees what snapshots no longer need.
    pub fn collect(&self) -> Result<Collected> {
        Ok(self.store()?.collect(SystemTime::now())?)
    }
}
