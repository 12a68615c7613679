//! A witness: its folder, and the rules by which it cosigns.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use assize_record::{Hash, Timestamp};
use serde::{Deserialize, Serialize};

use super::cosignature::Secret;
use super::{Algorithm, Cosigner, Endpoint, Submission};
use crate::checkpoint::{Checkpoint, Note, signature_line};
use crate::key::{self, Verifier};
use crate::merkle::Frontier;
use crate::{Error, Sealed, kinds};

const KEY_FILE: &str = "witness.key";

/// A witness of some logs. Threads may share it, and no second process can open its folder.
pub struct Witness {
    secret: Secret,
    /// By the hash of their origin.
    logs: HashMap<Hash, Log>,
    _lock: File,
}

struct Log {
    /// The keys that the witness was told to trust.
    keys: Vec<Verifier>,
    /// The file of its [`Memory`]. The lock makes one step of reading, checking and replacing it.
    file: Mutex<PathBuf>,
}

/// What a witness keeps of a log.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// The newest that it cosigned, with the log's signature and its own.
    checkpoint: String,
    /// The keys that rotations brought in.
    learnt: Vec<String>,
    /// The keys that they put an end to.
    retired: Vec<String>,
}

/// Why a witness does not cosign.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The request breaks the protocol.
    #[error("{0}")]
    Malformed(&'static str),
    /// It was not told of that log.
    #[error("this witness does not know that log; start it with `--log KEY`")]
    UnknownLog,
    /// The log did not sign the checkpoint.
    #[error("the checkpoint has no valid signature by a key that this witness trusts")]
    Untrusted,
    /// It last cosigned this size, which is not the request's old size.
    #[error("this witness last cosigned {0} entries")]
    Stale(u64),
    /// The checkpoint is not shown to extend the last one.
    #[error(
        "{origin} signed {size} entries, which are not shown to extend the {old} cosigned here"
    )]
    Inconsistent {
        /// The log.
        origin: String,
        /// The size that was last cosigned.
        old: u64,
        /// The checkpoint's.
        size: u64,
    },
    /// The witness itself failed.
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Witness {
    /// Opens the witness in `folder`, to serve the logs with these verifier keys. On first use it
    /// makes a key; after that, a `name` or an `algorithm` must be the key's own.
    pub fn open(
        folder: &Path,
        name: Option<&str>,
        algorithm: Option<Algorithm>,
        log_keys: &[String],
    ) -> Result<Self, Error> {
        let folder = &std::path::absolute(folder).map_err(Error::file(folder))?;
        let mut logs = HashMap::new();
        for text in log_keys {
            let key = Verifier::from_argument(text)?;
            let hash = Hash::of(&key.origin);
            let file = Mutex::new(folder.join(format!("{hash}.json")));
            logs.entry(hash).or_insert(Log { keys: Vec::new(), file }).keys.push(key);
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .map_err(Error::file(folder))?;
        let lock = File::open(folder).map_err(Error::file(folder))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(cause) => Error::file(folder)(cause),
            TryLockError::WouldBlock => Error::Invalid(format!(
                "another witness is running in {}; give this one a folder of its own",
                folder.display()
            )),
        })?;
        let secret = secret(folder, name, algorithm)?;
        let cosigner = &secret.cosigner;
        if name.is_some_and(|name| name != cosigner.name())
            || algorithm.is_some_and(|algorithm| algorithm != cosigner.algorithm())
        {
            return Err(Error::Invalid(format!(
                "the witness in {} is {}, with an {:?} key; for another, give another folder",
                folder.display(),
                cosigner.name(),
                cosigner.algorithm()
            )));
        }
        logs.values().try_for_each(|log| log.with_memory(|_, _| Ok::<_, Error>(())))?;
        Ok(Self { secret, logs, _lock: lock })
    }

    /// Its name and public key.
    pub fn cosigner(&self) -> &Cosigner {
        &self.secret.cosigner
    }

    /// The newest checkpoint that it cosigned for the log whose origin has this hash.
    pub fn latest(&self, origin_hash: Hash) -> Result<Option<String>, Error> {
        let Some(log) = self.logs.get(&origin_hash) else { return Ok(None) };
        log.with_memory(|memory, _| Ok(Some(memory.checkpoint).filter(|note| !note.is_empty())))
    }

    /// Answers a request with a signature line. The checkpoint is on disk before this returns.
    pub fn cosign(&self, call: Endpoint, body: &[u8]) -> Result<String, Refusal> {
        let form = "the body is `old SIZE`, up to 63 hashes, a blank line and a checkpoint";
        let request = Submission::parse(call, body).ok_or(Refusal::Malformed(form))?;
        let note = Note::parse(request.checkpoint)
            .ok_or(Refusal::Malformed("the checkpoint is not a well-formed signed note"))?;
        let log = self.logs.get(&Hash::of(note.origin)).ok_or(Refusal::UnknownLog)?;
        log.with_memory(|mut memory, file| {
            for rotation in &request.rotations {
                memory.follow(&log.keys, rotation, note.checkpoint.size);
            }
            let signed = signatures(&note, &memory.trusted(&log.keys)).ok_or(Refusal::Untrusted)?;
            memory.admit(&request, &note)?;
            let unfit = || Error::Invalid("the clock is not set, or the origin is too long".into());
            let cosignature = self.secret.cosign(&note, Timestamp::now()).ok_or_else(unfit)?;
            memory.checkpoint = format!("{}\n{signed}{cosignature}", note.text);
            replace(file, &serde_json::json!(memory).to_string()).map_err(Error::file(file))?;
            Ok(cosignature)
        })
    }
}

impl Log {
    /// The file is read each time, so that what is decided never rests on a write that failed.
    fn with_memory<T, E: From<Error>>(
        &self,
        work: impl FnOnce(Memory, &Path) -> Result<T, E>,
    ) -> Result<T, E> {
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let sound = |text: String| {
            let memory = serde_json::from_str::<Memory>(&text).ok();
            memory.filter(|memory| Note::parse(&memory.checkpoint).is_some())
        };
        let memory = read(&file)?.map(|text| sound(text).ok_or_else(|| damaged(&file)));
        work(memory.transpose()?.unwrap_or_default(), &file)
    }
}

impl Memory {
    fn trusted(&self, given: &[Verifier]) -> Vec<Verifier> {
        let learnt = self.learnt.iter().filter_map(|key| Verifier::parse(key));
        let keys = learnt.filter(|key| !given.contains(key)).chain(given.iter().cloned());
        keys.filter(|key| !self.retired.contains(&key.to_string())).collect()
    }

    /// Takes a rotation that a trusted key signed. Any other is old news or forged.
    fn follow(&mut self, given: &[Verifier], rotation: &str, size: u64) {
        let step = self.trusted(given).into_iter().find_map(|old| {
            let entry = Sealed::open(rotation, &old).ok()?.entry;
            let new = kinds::next_key(&entry, &old).ok().filter(|_| entry.seq < size)?;
            Some((old, new))
        });
        if let Some((old, new)) = step {
            self.retired.push(old.to_string());
            self.learnt.push(new.to_string());
        }
    }

    /// The protocol's checks of consistency, in its order.
    fn admit(&self, request: &Submission<'_>, note: &Note<'_>) -> Result<(), Refusal> {
        let (new, empty) = (note.checkpoint, Checkpoint::of(&Frontier::default()));
        let last = Note::parse(&self.checkpoint).map_or(empty, |last| last.checkpoint);
        if request.old > new.size {
            return Err(Refusal::Malformed("the old size is larger than the checkpoint's"));
        }
        if request.old != last.size {
            return Err(Refusal::Stale(last.size));
        }
        let consistent = match last.size {
            0 => request.proof.is_empty() && (new.size > 0 || new == empty),
            _ => last.leads_to(new, &request.proof),
        };
        let (origin, old, size) = (note.origin.into(), last.size, new.size);
        consistent.then_some(()).ok_or(Refusal::Inconsistent { origin, old, size })
    }
}

/// The signature lines of trusted keys, if there are some and all are valid.
fn signatures(note: &Note<'_>, trusted: &[Verifier]) -> Option<String> {
    let mut lines = String::new();
    for key in trusted {
        let claimed = note.signatures_of(&key.origin, key.id);
        if !claimed.iter().all(|signature| key.verifies(note.text.as_bytes(), signature)) {
            return None;
        }
        lines.extend(claimed.first().map(|first| signature_line(&key.origin, key.id, first)));
    }
    Some(lines).filter(|lines| !lines.is_empty())
}

fn secret(
    folder: &Path,
    name: Option<&str>,
    algorithm: Option<Algorithm>,
) -> Result<Secret, Error> {
    let path = folder.join(KEY_FILE);
    let text = match read(&path)? {
        Some(text) => text,
        None => {
            let unique = format!("assize-witness/{:016x}", u64::from_be_bytes(key::random()?));
            let text = Secret::generate(name.unwrap_or(&unique), algorithm.unwrap_or_default())?;
            replace(&path, &text).map_err(Error::file(&path))?;
            // Only needed if the folder is new, and then its parent can be opened.
            sync_parent(folder).ok();
            text
        }
    };
    Secret::parse(&text).ok_or_else(|| damaged(&path))
}

fn read(path: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(Error::file(path)),
    }
}

/// After a crash the file is the old one or the new one, and after `Ok` the new one.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let pending = path.with_extension("new");
    let mut options = File::options();
    let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&pending)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(&pending, path)?;
    sync_parent(path)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

fn damaged(path: &Path) -> Error {
    Error::Invalid(format!(
        "{} is damaged, and a witness that has forgotten could cosign a fork; start a new witness \
         in another folder",
        path.display()
    ))
}
