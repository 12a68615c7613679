//! An action's account: the file in which its supervisors note each path before it changes.
//!
//! It is only added to, one record in one write, so it outlasts a kill. A record is a letter, a text
//! and a NUL. Each supervisor holds a shared lock on it. It goes once they are gone and a receipt
//! holds all that it says.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use assize_kernel::{Machine, remove_if_present};
use assize_record::error::{Error, Result};
use assize_record::{Enforced, Hash, Observed};
use assize_sandbox::Process;
use assize_snapshot::Earlier;
use assize_workspace::Site;
use rustix::buffer::spare_capacity;
use serde::{Deserialize, Serialize};

use super::touch::changed;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Record {
    /// What was at a path that is about to change. It is no JSON, since a path need not be text.
    #[serde(skip)]
    Earlier(Earlier),
    Began {
        enforced: Enforced,
        traced: bool,
        supervisor: u32,
        /// The time of the last change to a file that earlier steps touched.
        at: SystemTime,
    },
    /// A later step changes a path that is noted already, or a call one that was at rest.
    Again(String),
    /// Someone else has changed a file since the command did, so its old state is noted anew.
    Anew(String),
    /// This snapshot has a file as the command has left it.
    Rests(String, Hash),
    /// A snapshot holds this build folder, so the one after the action must.
    KeptBuild(String),
    /// The gate let this through.
    Allowed(Observed),
    /// A person let this through, or it is no change to what governs the agent after all.
    Excused(Observed),
    /// It connected to this server, whose databases are kept.
    Connected(String),
    /// This program worked beyond the sandbox.
    Unconfined(String),
    /// Something may have changed files unseen.
    Unseen,
    /// Its shell ended with this status.
    Failed(i32),
    /// A receipt is being made, so each path is to be noted anew.
    Cut,
    /// A receipt holds all before the last cut.
    Sealed,
}

impl Record {
    fn encode(&self) -> io::Result<Vec<u8>> {
        let Self::Earlier(Earlier { path, source, whole }) = self else {
            return Ok([&b"J"[..], &serde_json::to_vec(self)?, b"\0"].concat());
        };
        let source = source.map(|id| id.to_string()).unwrap_or_default();
        let letter = if *whole { b"W" } else { b"P" };
        Ok([letter, source.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat())
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (letter, text) = bytes.split_first()?;
        if *letter == b'J' {
            return serde_json::from_slice(text).ok();
        }
        let (source, path) = text.split_at(text.iter().position(|byte| *byte == b'/')?);
        let source = (!source.is_empty()).then(|| str::from_utf8(source).ok()?.parse().ok());
        let source = source.map_or(Some(None), |id| id.map(Some))?;
        let path = OsStr::from_bytes(path).into();
        Some(Self::Earlier(Earlier { path, source, whole: *letter == b'W' }))
    }
}

pub(crate) struct Account {
    path: PathBuf,
    /// It is opened once, since another process may remove it as soon as a receipt holds it all.
    file: File,
    /// How many of its bytes [`Self::news`] has given.
    known: u64,
}

/// What an account says of the time since the action's last receipt.
#[derive(Default)]
pub(crate) struct Trace {
    /// The sandbox saw every change.
    pub is_whole: bool,
    pub enforced: Enforced,
    pub states: Vec<Earlier>,
    /// The files that came to rest while it ran on, as it left them.
    pub resting: Vec<Earlier>,
    pub allowed: Vec<Observed>,
    pub excused: Vec<Observed>,
    /// The kept servers that it connected to.
    pub servers: Vec<String>,
    /// The status with which its shell failed.
    pub failure: Option<i32>,
    /// No receipt has been made from it yet.
    pub is_new: bool,
    kept_builds: Vec<String>,
    supervisors: Vec<Process>,
    /// For each step, the time that it found on the files of those before it.
    steps: Vec<SystemTime>,
    /// Each path that it has ever noted, and how many steps had begun when it last did.
    touched: HashMap<PathBuf, usize>,
}

/// The folder of the store with a workspace's accounts.
fn folder(workspace: &str) -> String {
    format!("accounts/{}", Hash::of(workspace).short())
}

impl Account {
    /// Opens an action's account for one of its supervisors.
    pub(super) fn join(machine: &Machine, workspace: &str, action: Hash) -> Result<Self> {
        let path = machine.folder(&folder(workspace))?.join(action.to_string());
        let join = || loop {
            let account = Self::open(&path, true)?;
            account.file.lock_shared()?;
            // It was empty and unlocked, so a hook may have taken it for done.
            if path.exists() {
                return Ok(account);
            }
        };
        join().map_err(Error::io(&path))
    }

    /// An action's account, if it has one.
    pub fn find(machine: &Machine, workspace: &str, action: Hash) -> Result<Option<Self>> {
        let path = machine.store.join(folder(workspace)).join(action.to_string());
        match Self::open(&path, false) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).map_err(Error::io(&path)),
        }
    }

    /// The actions in a workspace that have one.
    pub fn all(machine: &Machine, workspace: &str) -> Vec<Hash> {
        let files =
            fs::read_dir(machine.store.join(folder(workspace))).into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect()
    }

    fn open(path: &Path, create: bool) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(create).open(path)?;
        Ok(Self { path: path.into(), file, known: 0 })
    }

    pub(super) fn add(&self, record: &Record) -> Result<()> {
        record.encode().and_then(|it| (&self.file).write_all(&it)).map_err(Error::io(&self.path))
    }

    /// Makes it last through a power cut.
    pub(super) fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(Error::io(&self.path))
    }

    /// The records that have been added since the last call, by anyone.
    pub(super) fn news(&mut self) -> Result<Vec<Record>> {
        let (records, bytes) = self.records_from(self.known)?;
        self.known += bytes;
        Ok(records)
    }

    /// The whole records from this place on, and their size.
    fn records_from(&self, place: u64) -> Result<(Vec<Record>, u64)> {
        let mut bytes = Vec::new();
        // This runs for each call, so a short read counts as the end.
        while bytes.len() == bytes.capacity() {
            bytes.reserve(1024);
            let at = place + bytes.len() as u64;
            let read = rustix::io::pread(&self.file, spare_capacity(&mut bytes), at);
            read.map_err(|error| Error::io(&self.path)(error.into()))?;
        }
        bytes.truncate(bytes.iter().rposition(|byte| *byte == 0).map_or(0, |at| at + 1));
        let records = bytes.split(|byte| *byte == 0).filter_map(Record::decode).collect();
        Ok((records, bytes.len() as u64))
    }

    /// Gives up a supervisor's share.
    pub(super) fn leave(&self) {
        // Its end does the same.
        let _ = self.file.unlock();
    }

    fn is_supervised(&self) -> bool {
        File::open(&self.path).is_ok_and(|file| file.try_lock().is_err())
    }

    /// Whether its command ran confined, and no process of it is left.
    pub fn has_ended(&self) -> bool {
        // In this order, since a supervisor takes its lock before it writes.
        self.trace().is_ok_and(|trace| trace.enforced.files) && !self.is_supervised()
    }

    /// Keeps others from making a late receipt in this workspace. None if one is at it.
    pub fn claim(&self) -> Option<File> {
        File::open(self.path.parent()?).ok().filter(|folder| folder.try_lock().is_ok())
    }

    /// What no receipt holds yet.
    pub fn trace(&self) -> Result<Trace> {
        self.read(false)
    }

    /// The same for a receipt that is about to be made. What changes from now on is the next one's.
    pub fn cut(&self) -> Result<Trace> {
        self.add(&Record::Cut)?;
        self.read(true)
    }

    fn read(&self, to_last_cut: bool) -> Result<Trace> {
        let mut records = self.records_from(0)?.0;
        let last_cut = |records: &[Record]| records.iter().rposition(|it| *it == Record::Cut);
        if to_last_cut {
            records.truncate(last_cut(&records).unwrap_or(0));
        }
        let sealed = records.iter().rposition(|it| *it == Record::Sealed);
        let from = sealed.and_then(|at| last_cut(records.get(..at)?)).unwrap_or(0);
        let mut trace = Trace { is_new: sealed.is_none(), ..Trace::default() };
        let (mut unconfined, mut saw_all) = (BTreeSet::new(), true);
        for (at, record) in records.into_iter().enumerate() {
            match record {
                Record::Earlier(state) => {
                    trace.touched.insert(state.path.clone(), trace.steps.len());
                    trace.states.extend((at >= from).then_some(state));
                }
                Record::Again(path) => {
                    trace.resting.retain(|it| it.path != Path::new(&path));
                    trace.touched.insert(path.into(), trace.steps.len());
                }
                Record::Anew(path) => trace.states.retain(|it| it.path != Path::new(&path)),
                Record::Rests(path, id) if at >= from => trace.resting.push(Earlier {
                    path: path.into(),
                    source: Some(id),
                    whole: false,
                }),
                // A receipt was begun and not sealed, and later calls no longer outdate them.
                Record::Cut => trace.resting.clear(),
                Record::Began { enforced, traced, supervisor, at } => {
                    trace.steps.push(at);
                    (trace.enforced, saw_all) = (enforced, saw_all && traced);
                    trace.supervisors.push(Process(supervisor));
                }
                Record::Allowed(seen) if at >= from => trace.allowed.push(seen),
                Record::KeptBuild(top) if at >= from => trace.kept_builds.push(top),
                Record::Connected(server) => trace.servers.push(server),
                Record::Excused(seen) => trace.excused.push(seen),
                Record::Unconfined(program) => drop(unconfined.insert(program)),
                Record::Failed(status) => trace.failure = Some(status),
                Record::Unseen => saw_all = false,
                _ => {}
            }
        }
        trace.is_whole = saw_all && !trace.supervisors.is_empty();
        // One supervisor does not see the calls of another.
        trace.resting.retain(|_| trace.is_whole && trace.supervisors.len() == 1);
        trace.enforced.unconfined.extend(unconfined);
        Ok(trace)
    }

    /// Notes that a receipt holds `trace`, up to the snapshot `after`. A file that a process still has
    /// open can change with no further call, so it is noted for the next receipt.
    pub fn seal(&self, trace: &Trace, after: Option<Hash>) -> Result<()> {
        self.add(&Record::Sealed)?;
        if !self.is_supervised() {
            return self.remove_if_done();
        }
        let processes = trace.supervisors.iter().flat_map(|supervisor| supervisor.descendants());
        let open = BTreeSet::from_iter(processes.flat_map(Process::writable_files));
        let mut open =
            open.iter().filter(|path| trace.touched.contains_key(*path) && after.is_some());
        let state = |path: &PathBuf| Earlier { path: path.clone(), source: after, whole: false };
        open.try_for_each(|path| self.add(&Record::Earlier(state(path))))
    }

    /// Does without a receipt for `trace`, whose paths are all as they were.
    pub fn pass_over(&self, trace: &Trace) -> Result<()> {
        if self.is_supervised() && !trace.is_new {
            return Ok(());
        }
        // A record that came meanwhile needs its receipt, and the cut leaves it for that.
        if self.cut()?.states.len() == trace.states.len() { self.seal(trace, None) } else { Ok(()) }
    }

    /// Removes it, unless a supervisor is left, or it says something new.
    pub fn remove_if_done(&self) -> Result<()> {
        let Ok(file) = File::open(&self.path) else { return Ok(()) };
        let is_done = file.try_lock().is_ok() && self.trace()?.is_empty();
        if is_done { remove_if_present(&self.path) } else { Ok(()) }
    }
}

impl Trace {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty() && self.allowed.is_empty()
    }

    /// The fewest paths beyond the workspace that a snapshot must hold, to hold all that changed.
    pub fn outside(&self, site: &Site) -> Vec<String> {
        let tops = outside_tops(site, self.states.iter().map(|state| state.path.as_path()));
        [tops, self.kept_builds.clone()].concat()
    }

    /// Whether the action has ever been about to change `path`.
    pub fn has_touched(&self, path: &Path) -> bool {
        self.touched.contains_key(path)
    }

    /// Whether a file has changed since the last step that touched it was over.
    pub fn is_edited_since(&self, path: &Path) -> bool {
        let next_step = self.touched.get(path).and_then(|begun| self.steps.get(*begun));
        let status = path.symlink_metadata().ok().filter(|status| !status.is_dir());
        next_step.zip(status).is_some_and(|(began, status)| changed(&status) > *began)
    }

    /// The paths, each with the snapshot that has its first state. None if nothing was there.
    pub fn first_states(&self) -> HashMap<&Path, Option<Hash>> {
        self.states.iter().rev().map(|state| (state.path.as_path(), state.source)).collect()
    }
}

/// The topmost of `paths` that lie outside the workspace. A name that is no text is left to its folder.
pub(crate) fn outside_tops<'a>(site: &Site, paths: impl Iterator<Item = &'a Path>) -> Vec<String> {
    let is_own =
        |it: &Path| site.workspace.iter().chain(&site.git_common).any(|top| it.starts_with(top));
    let spelled = paths.filter(|path| !is_own(path));
    let spelled = spelled.filter_map(|path| path.ancestors().find(|it| it.to_str().is_some()));
    let mut tops = Vec::from_iter(BTreeSet::from_iter(spelled));
    tops.dedup_by(|path, top| path.starts_with(top));
    tops.into_iter().filter_map(Path::to_str).map(str::to_owned).collect()
}
