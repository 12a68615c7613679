//! The ledger's files, and their creation on first use.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use assize_record::Timestamp;
use serde_json::json;

use super::anchor::Anchor;
use super::{Draft, Reader, Tx, database};
use crate::checkpoint::Checkpoint;
use crate::key::Signer;
use crate::merkle::Frontier;
use crate::{Error, kinds};

/// The folder that holds a ledger.
pub(super) struct Home(PathBuf);

impl Home {
    pub fn new(path: &Path) -> Result<Self, Error> {
        // Absolute, so that a change of folder cannot move it and SQLite cannot take it for a URI.
        std::path::absolute(path).map(Self).map_err(Error::file(path))
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("ledger.db")
    }

    pub fn wal(&self) -> PathBuf {
        self.0.join("ledger.db-wal")
    }

    pub fn anchor(&self) -> PathBuf {
        self.0.join("ledger.checkpoint")
    }

    pub fn key(&self) -> PathBuf {
        self.0.join("keys/ledger.key")
    }

    /// The ledger's key, or none before the ledger is complete.
    pub fn signer(&self) -> Result<Option<Signer>, Error> {
        read_key(&self.key()).map_err(|error| self.advise(error))
    }

    /// Creates the ledger, or finishes what a dead process began. The key gets its name last, so
    /// once it has that name, any other file that is missing was lost.
    pub fn create(&self) -> Result<Signer, Error> {
        let keys = self.0.join("keys");
        DirBuilder::new().recursive(true).mode(0o700).create(&keys).map_err(Error::file(&keys))?;
        let anchor = Anchor::lock(self)?;
        if let Some(signer) = self.signer()? {
            return Ok(signer);
        }
        let pending = keys.join("ledger.key.new");
        let signer = match read_key(&pending) {
            Ok(Some(signer)) => signer,
            _ if self.database().exists() || !anchor.is_empty()? => {
                return Err(self.advise(Error::fault("keys/ledger.key is missing")));
            }
            _ => write_new_key(&pending)?,
        };
        sync(&keys)?;
        anchor.write(&self.write_genesis(&signer)?.sign(&signer))?;
        sync(&self.anchor())?;
        sync(&self.0)?;
        fs::rename(&pending, self.key()).map_err(Error::file(&pending))?;
        sync(&keys)?;
        // Only needed if the home is new, and then its parent can be opened.
        let _ = self.0.parent().map(sync);
        Ok(signer)
    }

    /// Adds the way to recover to a fault of this store.
    pub fn advise(&self, mut error: Error) -> Error {
        if let Error::Fault { what, .. } = &mut error {
            *what = format!(
                "{what}. To recover, put back the newest copy of {}, with ledger.db-wal; or move \
                 that folder aside, keep it as evidence, and a new ledger starts",
                self.0.display()
            );
        }
        error
    }

    fn write_genesis(&self, signer: &Signer) -> Result<Checkpoint, Error> {
        let db = database::create(self, |db| {
            let genesis = Draft {
                time: Timestamp::now(),
                kind: kinds::GENESIS.into(),
                chain: "kernel".into(),
                tags: Vec::new(),
                body: json!({"key": signer.verifier.to_string()}),
                attachments: Vec::new(),
            };
            Tx::new(db, signer, Frontier::default()).seal(genesis).map(drop)
        })?;
        Ok(Checkpoint::of(&Reader::new(&db).tree(0..1)?))
    }
}

fn read_key(path: &Path) -> Result<Option<Signer>, Error> {
    match fs::read(path) {
        Ok(bytes) => Signer::parse(String::from_utf8_lossy(&bytes).trim())
            .map(Some)
            .ok_or_else(|| Error::fault("keys/ledger.key does not hold a key")),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::file(path)(error)),
    }
}

fn write_new_key(path: &Path) -> Result<Signer, Error> {
    let signer = Signer::generate()?;
    let mut file = open_private(path)?;
    file.set_len(0)
        .and_then(|()| writeln!(file, "{}", signer.secret()))
        .and_then(|()| file.sync_all())
        .map_err(Error::file(path))?;
    Ok(signer)
}

pub(super) fn sync(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).map_err(Error::file(path))
}

/// Opens a file to read and write. A new one is its owner's alone.
pub(super) fn open_private(path: &Path) -> Result<File, Error> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600).open(path).map_err(Error::file(path))
}
