//! Upkeep: what protects a workspace, and the snapshot store's size.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use assize_record::{Enforced, Uncovered};
use assize_snapshot::Collected;
use assize_workspace::Site;
use assize_workspace::look::readable;
use serde::Serialize;

use crate::machine::Machine;
use crate::{Error, Kernel, Result, spell};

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
    /// Whether an operator has stopped all work.
    pub stopped: bool,
}

/// The workspace and git's folder at `cwd`. It opens no store, so that hooks can be removed when
/// that is broken.
pub fn site_of(cwd: &Path, home: &Path) -> Result<Site> {
    let no_store = Path::new("/dev/null");
    Site::discover(cwd, home, no_store, &Default::default()).map_err(Error::io(cwd))
}

/// A private folder in the store, for a door's own files. It opens no ledger.
pub fn folder_in_store(name: &str) -> Result<PathBuf> {
    Machine::of_this_process()?.folder(name)
}

/// Where that folder is or would be. It makes nothing.
pub fn path_in_store(name: &str) -> Result<PathBuf> {
    Ok(Machine::of_this_process()?.store.join(name))
}

impl Kernel {
    /// Takes a snapshot of the workspace at `cwd`, and tries the sandbox on it.
    pub fn health(&self, cwd: &Path) -> Result<Health> {
        let site = self.machine.site(cwd)?;
        let snapshot = self.snapshots(&self.constitution_at(&site)?)?.take(&site, &[], None)?;
        let confinement = assize_sandbox::probe(&site, &self.machine.env);
        Ok(Health {
            workspace: site.workspace.as_deref().map(spell).transpose()?,
            confinement: confinement.map_err(|error| error.to_string()),
            unreadable: site.workspace.as_deref().and_then(|top| readable(top).err()),
            uncovered: snapshot.uncovered,
            stopped: self.journal().stop()?.is_some(),
        })
    }

    /// Checks that the ledger would take an entry now. Returns how many it has.
    pub fn check_ready(&mut self) -> Result<u64> {
        self.base_constitution()?;
        self.ledger.write(|tx| Ok(tx.reader().size()?))
    }

    /// Frees what snapshots no longer need.
    pub fn collect(&self) -> Result<Collected> {
        Ok(self.snapshots(&self.base_constitution()?)?.collect(SystemTime::now())?)
    }
}
