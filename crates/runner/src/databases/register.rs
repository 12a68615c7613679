//! What is remembered of a workspace's databases. It has passwords, so it lies in a private file, and
//! not in the ledger.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use assize_kernel::Machine;
use assize_record::Hash;
use assize_record::error::{Error, Result};
use assize_snapshot::{Container, Login};
use serde::{Deserialize, Serialize};

use super::Database;

const FOLDER: &str = "databases";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Register {
    workspace: String,
    pub added: Vec<Login>,
    /// By name.
    pub removed: Vec<String>,
    /// The logins that were found and have worked, each with its source.
    pub worked: Vec<(Login, String)>,
    /// The container behind each listening socket, which spares asking its engine again.
    pub containers: Vec<(String, Container)>,
    /// What the last look found.
    pub shown: Vec<Database>,
}

fn file(machine: &Machine, workspace: &str) -> PathBuf {
    machine.store.join(FOLDER).join(Hash::of(workspace).short())
}

impl Register {
    pub fn read(machine: &Machine, workspace: &Path) -> Result<Self> {
        let workspace = workspace.to_string_lossy().into_owned();
        let path = file(machine, &workspace);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Ok(Self { workspace, ..Self::default() })
            }
            bytes => serde_json::from_slice(&bytes.map_err(Error::io(&path))?).map_err(|_| {
                Error::Other(format!(
                    "{} is damaged; delete it, and repeat any `assize db add`",
                    path.display()
                ))
            }),
        }
    }

    pub fn write(&self, machine: &Machine) -> Result<()> {
        let (folder, path) = (machine.folder(FOLDER)?, file(machine, &self.workspace));
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.as_file().sync_all()?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(Error::io(&path))
    }
}

/// Each workspace that has databases, with what the last look there found. It connects to none.
pub fn databases_last_seen(machine: &Machine) -> Vec<(String, Vec<Database>)> {
    let files = fs::read_dir(machine.store.join(FOLDER)).into_iter().flatten().flatten();
    let all =
        files.filter_map(|it| serde_json::from_slice::<Register>(&fs::read(it.path()).ok()?).ok());
    let mut all =
        Vec::from_iter(all.map(|it| (it.workspace, it.shown)).filter(|it| !it.1.is_empty()));
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}
