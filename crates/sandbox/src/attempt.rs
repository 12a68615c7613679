//! What running code tries to do, and who decides on it.

use std::fs::Metadata;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use assize_record::Enforced;
use assize_secrets::Mask;

use crate::Process;
use crate::reach::Reach;

/// A system call that has not happened yet. Paths are absolute, and lead through no link.
#[derive(Debug)]
pub enum Attempt {
    /// Reads a file among [`Judge::closed`], or one that is named like a credential.
    Read(PathBuf),
    /// Changes one entry.
    Change(Change, Entry),
    /// Gives an entry another name, in place of whatever has that. With `swaps`, they trade names.
    #[expect(missing_docs, reason = "the variant describes its fields")]
    Rename { from: Entry, to: Entry, swaps: bool },
    /// Gives a file a second name.
    #[expect(missing_docs, reason = "the variant describes its fields")]
    Link { from: Entry, to: Entry },
    /// Connects to a server.
    Connect(Endpoint),
}

/// What happens to one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A file, link, pipe or socket is made.
    Create,
    /// A folder is made.
    CreateFolder,
    /// A file is opened to be written over, or is cut short.
    Write,
    /// A file is opened to be added to.
    Append,
    /// Its mode or its owner changes.
    Chmod,
    /// It is deleted. A folder only goes if it is empty.
    Remove,
}

/// A name in a folder.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its path.
    pub path: PathBuf,
    /// What has that name now, if anything.
    pub status: Option<Metadata>,
}

#[cfg(target_os = "linux")]
impl Entry {
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let file = |it: &Self| it.status.as_ref().map(std::os::unix::fs::MetadataExt::ino);
        self.path == other.path && file(self) == file(other)
    }
}

#[cfg(target_os = "linux")]
impl Attempt {
    /// Whether a second reading of its call found the same files.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Read(one), Self::Read(other)) => one == other,
            (Self::Change(how, one), Self::Change(way, other)) => {
                how == way && one.is_same_as(other)
            }
            (Self::Rename { from, to, .. }, Self::Rename { from: source, to: target, .. })
            | (Self::Link { from, to }, Self::Link { from: source, to: target }) => {
                from.is_same_as(source) && to.is_same_as(target)
            }
            (Self::Connect(one), Self::Connect(other)) => one == other,
            _ => false,
        }
    }
}

/// Where a server listens.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint {
    /// An address and a port.
    Internet(SocketAddr),
    /// A Unix socket.
    File(PathBuf),
}

/// Decides on the attempts of one confined command. It lives in that command's supervisor.
pub trait Judge: Send + Sync {
    /// The files and folders that may be read only with its leave.
    fn closed(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether an attempt can go on with no slow work. All calls wait for this, one after another.
    fn allows_at_once(&self, _attempt: &Attempt, _process: Process) -> bool {
        false
    }

    /// Decides on any other attempt. Only the caller and other slow attempts wait for this.
    fn allows(&self, _attempt: &Attempt, _process: Process) -> bool {
        false
    }

    /// Whether the command's output is masked.
    fn masks(&self) -> bool {
        false
    }

    /// The mask for what it prints now. The first call may be slow.
    fn mask(&self) -> Arc<Mask> {
        Arc::default()
    }

    /// The command is about to begin. It is `traced` if its attempts will come here.
    fn begin(&self, _enforced: &Enforced, _traced: bool) {}

    /// A change went on that could not be read.
    fn note_unseen(&self) {}

    /// What the agent is to be told of the refusals so far.
    fn report(&self) -> Option<String> {
        None
    }

    /// A host's shell has failed with this status, of which not every host tells.
    fn note_failure(&self, _status: i32) {}

    /// No process of the command is left.
    fn end(&self) {}
}

/// Makes a judge from what the supervisor's caller sent for it, given whether the command is confined.
/// If not, the judge is asked only for its mask.
pub type MakeJudge = fn(serde_json::Value, bool) -> Result<Arc<dyn Judge>, String>;

/// The judge of a rehearsal or a probe, where nothing can be lost. It only keeps the store and the
/// credentials closed.
pub(crate) struct KeepsClosed(pub Reach);

impl Judge for KeepsClosed {
    fn closed(&self) -> Vec<PathBuf> {
        self.0.read.marked(false).map(PathBuf::from).collect()
    }

    fn allows_at_once(&self, attempt: &Attempt, _: Process) -> bool {
        let Reach { read, write, .. } = &self.0;
        let is_open = |entry: &Entry| read.allows_all(&entry.path) || write.allows_all(&entry.path);
        match attempt {
            Attempt::Read(path) => read.allows(path),
            Attempt::Change(Change::CreateFolder, entry) => read.allows(&entry.path),
            Attempt::Change(_, entry) => is_open(entry),
            Attempt::Rename { from, to, .. } | Attempt::Link { from, to } => {
                is_open(from) && is_open(to)
            }
            Attempt::Connect(_) => true,
        }
    }
}
