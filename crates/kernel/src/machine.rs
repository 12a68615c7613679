//! The account under which the kernel runs: its environment, its clock, and the private files and
//! settings in its store.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use assize_record::error::{Error, Result};
use assize_record::{Hash, Timestamp};
use etcetera::BaseStrategy;
use serde::de::DeserializeOwned;

/// The variable that holds the URL of a PostgreSQL ledger.
pub const DATABASE_VARIABLE: &str = "ASSIZE_DATABASE_URL";
/// The folder of the store that holds its secrets.
pub const KEYS: &str = "keys";
/// The tables that `config.toml` may have.
const SETTINGS: &[&str] = &["model", "search", "fetch", "organ", "reports", "witness"];
/// The file there with the secret behind [`Machine::keyed_hash`].
pub(crate) const PEPPER: &str = "pepper";

/// Tells the time. Everything that lapses is measured by it.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

type CredentialFiles = Arc<dyn Fn(&Path) -> Option<Vec<PathBuf>> + Send + Sync>;

/// All that the kernel takes from outside the ledger. Nothing else reads the process's environment
/// or the system's clock.
#[derive(Clone)]
pub struct Machine {
    /// `ASSIZE_HOME`.
    pub store: PathBuf,
    /// The user's home.
    pub home: PathBuf,
    /// The environment.
    pub env: BTreeMap<String, String>,
    /// The URL of the ledger's database. It is kept out of `env`, so that no command is given it.
    pub database: Option<String>,
    /// Its name in the record, in remote mode.
    pub name: Option<String>,
    /// Gives the credential files of a workspace, where they are known without a search.
    pub credential_files: CredentialFiles,
    /// The clock.
    pub clock: Clock,
    /// Is given the holds, losses and alarms of each write, once that is durable.
    pub alert: fn(&Self, &[Hash]),
    /// Checks these acts, and those that they rely on, against their files, and seals what is stale.
    pub recheck: fn(&crate::Kernel, &[Hash]) -> Result<()>,
}

impl Machine {
    /// The machine of a user with this `home`, with no variables and the system's clock.
    pub fn new(store: PathBuf, home: PathBuf) -> Self {
        let clock = Arc::new(Timestamp::now);
        Self {
            store,
            home,
            env: BTreeMap::new(),
            database: None,
            name: None,
            credential_files: Arc::new(|_| None),
            clock,
            alert: |_, _| (),
            recheck: |_, _| Ok(()),
        }
    }

    /// The machine that this process's environment describes.
    pub fn of_this_process() -> Result<Self> {
        // A variable of ours that is not text stays, so that it is refused and not overlooked.
        let text = |(name, value): (OsString, OsString)| {
            let name = name.into_string().ok()?;
            let ours = name.starts_with("ASSIZE_");
            (ours || value.to_str().is_some()).then(|| (name, value.to_string_lossy().into()))
        };
        let mut env: BTreeMap<_, String> = std::env::vars_os().filter_map(text).collect();
        let database = env.remove(DATABASE_VARIABLE).filter(|url| !url.is_empty());
        let platform = etcetera::base_strategy::choose_native_strategy()
            .map_err(|_| Error::Input("there is no home folder; set HOME".into()))?;
        let store = std::env::var_os("ASSIZE_HOME").filter(|path| !path.is_empty());
        let store = store.map_or_else(|| platform.data_dir().join("assize"), PathBuf::from);
        Ok(Self { env, database, ..Self::new(store, platform.home_dir().into()) })
    }

    /// The table `name` of the operator's `config.toml`. That lies in the store, where no agent may
    /// write.
    pub fn settings<T: Default + DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.store.join("config.toml");
        if !path.exists() {
            return Ok(T::default());
        }
        let text = read_text(&path)?;
        let read = || {
            let mut tables = toml::de::DeTable::parse(&text)?.into_inner();
            if let Some(other) =
                tables.keys().find(|key| !SETTINGS.contains(&key.get_ref().as_ref()))
            {
                return Err(serde::de::Error::unknown_field(other.get_ref(), SETTINGS));
            }
            let table = tables.remove(name).map(toml::de::ValueDeserializer::from);
            table.map_or_else(|| Ok(T::default()), T::deserialize)
        };
        read().map_err(|mut error: toml::de::Error| {
            error.set_input(Some(&text));
            Error::Input(format!("{} is not valid, so correct it: {error}", path.display()))
        })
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
    pub(crate) fn pepper(&self) -> Result<Vec<u8>> {
        let path = self.store.join(KEYS).join(PEPPER);
        if !path.exists() {
            self.write_once(KEYS, PEPPER, &random()?.0)?;
        }
        fs::read(&path).map_err(Error::io(&path))
    }
}

/// 32 bytes from the system, for a salt, a token or a key. They print as hex.
pub fn random() -> Result<Hash> {
    let mut bytes = Hash::default();
    getrandom::fill(&mut bytes.0)
        .map_err(|error| Error::Other(format!("the system gave no random bytes: {error}")))?;
    Ok(bytes)
}

/// Makes a folder that only this account can enter, unless it is there.
pub fn make_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::io(path))
}

/// Removes a file, unless it is gone.
pub fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        done => done.map_err(Error::io(path)),
    }
}

/// Reads a small text file that a person may have saved: a policy, settings, a part of an act.
pub fn read_text(path: &Path) -> Result<String> {
    let (mut bytes, limit) = (Vec::new(), assize_record::limits::RECORD_BYTES);
    let file = std::fs::File::open(path).map_err(Error::io(path))?;
    file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
    let bad = |fault: &dyn std::fmt::Display| Error::Input(format!("{}: {fault}", path.display()));
    if bytes.len() > limit {
        return Err(bad(&format!("it is over the limit of {limit} bytes")));
    }
    assize_record::text::decode(&bytes, None).map_err(|error| bad(&error))
}

/// A path as the ledger spells it.
pub fn spell(path: &Path) -> Result<String> {
    let not_text = || Error::Input(format!("the path {} is not UTF-8; rename it", path.display()));
    path.to_str().map(str::to_owned).ok_or_else(not_text)
}
