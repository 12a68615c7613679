//! The newest checkpoint, kept outside the database so that a cut tail shows. Its file is also the
//! lock that writers queue on, so it only ever moves forward.

use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::PATIENCE;
use super::home::{self, Home};
use crate::Error;
use crate::checkpoint::{Checkpoint, Note};
use crate::key::Signer;

/// The file is one disk sector, overwritten in place. So a crash leaves the old checkpoint or the
/// new one, with no rename and no fsync, and the old one is still true.
const SECTOR: usize = 512;

/// How a fault in that file begins.
pub(super) const FILE: &str = "ledger.checkpoint";

/// The checkpoint's file, locked.
pub(super) struct Anchor {
    file: File,
    path: PathBuf,
}

impl Anchor {
    pub fn lock(home: &Home) -> Result<Self, Error> {
        Self::lock_within(home, PATIENCE)
    }

    pub fn lock_within(home: &Home, patience: Duration) -> Result<Self, Error> {
        let path = home.anchor();
        let anchor = Self { file: home::open_private(&path)?, path: path.clone() };
        match anchor.file.try_lock() {
            Ok(()) => return Ok(anchor),
            Err(TryLockError::Error(error)) => return Err(Error::file(&path)(error)),
            Err(TryLockError::WouldBlock) => {}
        }
        // `flock` has no time limit, so a thread waits. If it is too late, its drop unlocks.
        let (send, receive) = mpsc::channel();
        let wait = move || drop(send.send(anchor.file.lock().map(|()| anchor)));
        thread::Builder::new().spawn(wait).map_err(Error::file(&path))?;
        let locked = receive.recv_timeout(patience).map_err(|_| Error::Busy(PATIENCE))?;
        locked.map_err(Error::file(&path))
    }

    pub fn is_empty(&self) -> Result<bool, Error> {
        Ok(self.file.metadata().map_err(Error::file(&self.path))?.len() == 0)
    }

    pub fn read(&self, signer: &Signer) -> Result<Checkpoint, Error> {
        let mut bytes = vec![0; SECTOR];
        let read = self.file.read_at(&mut bytes, 0).map_err(Error::file(&self.path))?;
        bytes.truncate(read);
        if bytes.is_empty() {
            return Err(Error::fault(format!("{FILE} is missing, so a cut tail would not show")));
        }
        let note = format!("{}\n", String::from_utf8_lossy(&bytes).trim_end_matches('\n'));
        // Signatures are deterministic, and to make this one again is quicker than to check it.
        let ours = Note::parse(&note).map(|it| it.checkpoint).filter(|it| it.sign(signer) == note);
        ours.map_or_else(|| Checkpoint::open(&note, &signer.verifier), Ok)
            .map_err(|what| Error::fault(format!("{FILE} is damaged: {what}")))
    }

    /// Replaces the checkpoint with `note`, whose entries must be durable already.
    pub fn write(&self, note: &str) -> Result<(), Error> {
        let mut sector = note.as_bytes().to_vec();
        sector.resize(SECTOR.max(note.len()), b'\n');
        self.file.write_all_at(&sector, 0).map_err(Error::file(&self.path))
    }
}

impl Drop for Anchor {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forked shares the file.
        let _ = self.file.unlock();
    }
}

/// Refuses a database of `size` entries that has fewer than were once signed.
pub(super) fn check_size(anchored: Checkpoint, size: u64) -> Result<(), Error> {
    if size >= anchored.size {
        return Ok(());
    }
    let what = format!(
        "{} entries were signed but the database has {size}, so its tail was cut or an old copy \
         was put back",
        anchored.size
    );
    Err(Error::at(size, what))
}
