//! The account under which the kernel runs: its environment, and the private files in its store.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use assize_record::Hash;
use assize_workspace::Site;
use etcetera::BaseStrategy;

use crate::{Error, Result, relay};

/// The variable that holds the URL of a PostgreSQL ledger.
pub(crate) const DATABASE_VARIABLE: &str = "ASSIZE_DATABASE_URL";
/// The folder of the store that holds its secrets.
pub(crate) const KEYS: &str = "keys";
/// The file there with the secret behind [`Machine::keyed_hash`].
pub(crate) const PEPPER: &str = "pepper";

/// What the kernel knows of the account under which it runs.
pub(crate) struct Machine {
    /// `ASSIZE_HOME`.
    pub store: PathBuf,
    /// The user's home.
    pub home: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The URL of the ledger's database. It is kept out of `env`, so that no command is given it.
    pub database: Option<String>,
    /// Its name in the record, in remote mode.
    pub name: Option<String>,
    /// The agent calls over the network, so it cannot read the store for itself.
    pub served: bool,
}

impl Machine {
    pub fn of_this_process() -> Result<Self> {
        let text = |(name, value): (OsString, OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let mut env: BTreeMap<_, _> = std::env::vars_os().filter_map(text).collect();
        let database = env.remove(DATABASE_VARIABLE).filter(|url| !url.is_empty());
        let platform = etcetera::base_strategy::choose_native_strategy()
            .map_err(|_| Error::Input("there is no home folder; set HOME".into()))?;
        let store = std::env::var_os("ASSIZE_HOME").filter(|path| !path.is_empty());
        let store = store.map_or_else(|| platform.data_dir().join("assize"), PathBuf::from);
        let home = platform.home_dir().to_owned();
        Ok(Self { store, home, env, database, name: None, served: false })
    }

    /// The workspace and the other folders that matter to an action in `cwd`.
    pub fn site(&self, cwd: &Path) -> Result<Site> {
        // A client's workspace is only a name here, under which its memories and receipts are found.
        if relay::is_distant(cwd) {
            let workspace = Some(cwd.into());
            return Ok(Site { cwd: cwd.into(), workspace, ..self.site(Path::new("/"))? });
        }
        Site::discover(cwd, &self.home, &self.store, &self.env).map_err(Error::io(cwd))
    }

    /// A folder in the store that only this account can enter.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.store.join(name);
        make_private_folder(&path).map(|()| path)
    }

    /// Writes a private file, whole and durably, unless it is there already.
    pub fn write_once(&self, folder: &str, name: &str, bytes: &[u8]) -> Result<()> {
        let folder = self.folder(folder)?;
        let path = folder.join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path)?;
            File::open(&folder)?.sync_all()
        };
        match write() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            done => done.map_err(Error::io(&path)),
        }
    }

    /// A hash that only this home can compute, so that no reader of the ledger can guess `text`.
    pub fn keyed_hash(&self, text: &str) -> Result<Hash> {
        Ok(Hash::of_parts(&[&self.pepper()?, &Hash::of(text).0]))
    }

    /// The secret of those hashes, which its first use makes.
    pub fn pepper(&self) -> Result<Vec<u8>> {
        let path = self.store.join(KEYS).join(PEPPER);
        if !path.exists() {
            self.write_once(KEYS, PEPPER, &random()?.0)?;
        }
        fs::read(&path).map_err(Error::io(&path))
    }
}

/// 32 bytes from the system, for a salt, a token or a key. They print as hex.
pub(crate) fn random() -> Result<Hash> {
    let mut bytes = Hash::default();
    getrandom::fill(&mut bytes.0)?;
    Ok(bytes)
}

pub(crate) fn make_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::io(path))
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        done => done.map_err(Error::io(path)),
    }
}
