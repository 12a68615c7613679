//! The ledger's files.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use assize_record::Hash;

use super::anchor::Anchor;
use crate::Error;
use crate::checkpoint::Checkpoint;
use crate::key::{self, Signer};

const KEY: &str = "keys/ledger.key";
/// The key of a ledger that is not yet complete.
const FIRST_KEY: &str = "keys/ledger.key.new";
/// The key that a rotation names, until the outside checkpoint is signed with it.
const NEXT_KEY: &str = "keys/ledger.key.next";
/// What the nodes of one database share, to derive the next key.
const NODE_SECRET: &str = "keys/ledger.nodes";
/// What tells this home from the other nodes.
const NODE: &str = "node";
const URL: &str = "database.url";
/// What `verify` found. While it is there, nothing is written.
const FINDING: &str = "ledger.fault";

/// The folder that holds a ledger.
#[derive(Clone, PartialEq)]
pub(super) struct Home(PathBuf);

impl Home {
    pub fn new(path: &Path) -> Result<Self, Error> {
        // Absolute, so that a change of folder cannot move it and SQLite cannot take it for a URI.
        std::path::absolute(path).map(Self).map_err(Error::file(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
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

    /// Makes its folders, for its owner alone.
    pub fn make(&self) -> Result<(), Error> {
        let keys = self.0.join("keys");
        DirBuilder::new().recursive(true).mode(0o700).create(&keys).map_err(Error::file(&keys))
    }

    /// The ledger's key, or none before the ledger is complete.
    pub fn signer(&self) -> Result<Option<Signer>, Error> {
        self.key(KEY)
    }

    /// The key with which a process began to make the ledger.
    pub fn begun(&self) -> Option<Signer> {
        self.key(FIRST_KEY).ok()?
    }

    pub fn begin(&self, signer: &Signer) -> Result<(), Error> {
        self.put(FIRST_KEY, &signer.secret())
    }

    pub fn abandon(&self) -> Result<(), Error> {
        self.remove(FIRST_KEY)
    }

    /// The key gets its name last, so once it has that name, any other file that is missing was lost.
    pub fn complete(&self) -> Result<(), Error> {
        sync(&self.anchor())?;
        sync(&self.0)?;
        self.rename(FIRST_KEY, KEY)?;
        // Only needed if the home is new, and then its parent can be opened.
        let _ = self.0.parent().map(sync);
        Ok(())
    }

    /// The key that is to come next.
    pub fn staged(&self) -> Option<Signer> {
        self.key(NEXT_KEY).ok()?
    }

    pub fn stage(&self, next: &Signer) -> Result<(), Error> {
        self.put(NEXT_KEY, &next.secret())
    }

    /// Puts the staged key, which has signed the outside checkpoint, in the old one's place.
    pub fn promote(&self) -> Result<(), Error> {
        sync(&self.anchor())?;
        self.rename(NEXT_KEY, KEY)
    }

    /// The outside checkpoint and its key, if that is here. It finishes a change of keys.
    pub fn signer_of(&self, anchor: &Anchor) -> Result<Option<(Checkpoint, Signer)>, Error> {
        let opens = |signer: Signer| Some((anchor.read(&signer).ok()?, signer));
        if let Some(found) = self.signer()?.and_then(opens) {
            return Ok(Some(found));
        }
        self.staged().and_then(opens).map(|found| self.promote().map(|()| found)).transpose()
    }

    /// Whether its ledger is, or was, in PostgreSQL.
    pub fn is_node(&self) -> bool {
        self.0.join(NODE_SECRET).exists()
    }

    pub fn node_secret(&self) -> Result<Option<Hash>, Error> {
        self.hash(NODE_SECRET)
    }

    /// The secret, which the first node makes.
    pub fn make_node_secret(&self, _locked: &Anchor) -> Result<Hash, Error> {
        self.random_once(NODE_SECRET)
    }

    /// This node's id, which is made on first use.
    pub fn node(&self) -> Result<Hash, Error> {
        self.hash(NODE)?
            .map_or_else(|| Anchor::lock(self).and_then(|_locked| self.random_once(NODE)), Ok)
    }

    pub fn set_node_secret(&self, secret: Hash) -> Result<(), Error> {
        self.put(NODE_SECRET, &secret.to_string())
    }

    pub fn has_url(&self) -> bool {
        self.0.join(URL).exists()
    }

    pub fn url(&self) -> Result<Option<String>, Error> {
        self.text(URL)
    }

    pub fn set_url(&self, url: &str) -> Result<(), Error> {
        self.put(URL, url)
    }

    pub fn finding(&self) -> Result<Option<String>, Error> {
        self.text(FINDING)
    }

    pub fn set_finding(&self, finding: Option<&str>) -> Result<(), Error> {
        match finding {
            Some(finding) => self.put(FINDING, finding),
            None if self.0.join(FINDING).exists() => self.remove(FINDING),
            None => Ok(()),
        }
    }

    fn random_once(&self, name: &str) -> Result<Hash, Error> {
        if let Some(hash) = self.hash(name)? {
            return Ok(hash);
        }
        let hash = Hash(key::random()?);
        self.put(name, &hash.to_string()).map(|()| hash)
    }

    fn hash(&self, name: &str) -> Result<Option<Hash>, Error> {
        self.text(name)?.map(|text| text.parse().map_err(|_| ruined(name))).transpose()
    }

    fn key(&self, name: &str) -> Result<Option<Signer>, Error> {
        self.text(name)?.map(|text| Signer::parse(&text).ok_or_else(|| ruined(name))).transpose()
    }

    fn text(&self, name: &str) -> Result<Option<String>, Error> {
        let path = self.0.join(name);
        let bytes = found(fs::read(&path), &path)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
    }

    /// Writes a private file of one line, whole and durably. The caller has locked the checkpoint.
    fn put(&self, name: &str, line: &str) -> Result<(), Error> {
        let partial = format!("{name}.partial");
        let path = self.0.join(&partial);
        let mut file = open_private(&path)?;
        file.set_len(0)
            .and_then(|()| writeln!(file, "{line}"))
            .and_then(|()| file.sync_all())
            .map_err(Error::file(&path))?;
        self.rename(&partial, name)
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), Error> {
        let to = self.0.join(to);
        fs::rename(self.0.join(from), &to).map_err(Error::file(&to))?;
        to.parent().map_or(Ok(()), sync)
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        let path = self.0.join(name);
        found(fs::remove_file(&path), &path).map(drop)
    }
}

fn ruined(name: &str) -> Error {
    Error::fault(format!("{name} does not hold a key"))
}

/// What was done to the file at `path`, or none if there is no such file.
pub(super) fn found<T>(done: io::Result<T>, path: &Path) -> Result<Option<T>, Error> {
    match done {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        done => done.map(Some).map_err(Error::file(path)),
    }
}

pub(super) fn sync(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).map_err(Error::file(path))
}

/// Opens a file to read and write. A new one is its owner's alone.
pub(super) fn open_private(path: &Path) -> Result<File, Error> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600).open(path).map_err(Error::file(path))
}
