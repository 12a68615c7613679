//! An attempt, as what it does to each path.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use assize_record::{Effect, Target, Verb};
use assize_sandbox::{Attempt, Change, Entry};
use rustix::fs::{Access, access};
use rustix::process::geteuid;

#[derive(Clone, Copy)]
pub(super) struct Touch<'a> {
    pub verb: Verb,
    pub path: &'a Path,
    /// What is there now.
    pub status: Option<&'a Metadata>,
    /// All that is below it is touched too.
    pub whole: bool,
    pub way: Way<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Way<'a> {
    Directly(Change),
    /// It goes to another name.
    Leaves,
    /// This takes its name.
    Replaced(&'a Entry),
    /// It gets a second name, through which it can be written.
    Linked,
}

/// None for an attempt that changes no file.
pub(super) fn touches(attempt: &Attempt) -> Vec<Touch<'_>> {
    fn touch<'a>(verb: Verb, entry: &'a Entry, whole: bool, way: Way<'a>) -> Touch<'a> {
        Touch { verb, path: &entry.path, status: entry.status.as_ref(), whole, way }
    }
    let is_folder = |entry: &Entry| entry.status.as_ref().is_some_and(Metadata::is_dir);
    match attempt {
        Attempt::Read(_) | Attempt::Connect(_) => Vec::new(),
        Attempt::Change(change, entry) => {
            let verb = match change {
                Change::Remove => Verb::Delete,
                Change::Chmod => Verb::Chmod,
                _ => Verb::Write,
            };
            vec![touch(verb, entry, false, Way::Directly(*change))]
        }
        Attempt::Rename { from, to, swaps } => {
            let whole = is_folder(from) || is_folder(to);
            let (verb, way) =
                if *swaps { (Verb::Move, Way::Leaves) } else { (Verb::Write, Way::Replaced(from)) };
            vec![touch(Verb::Move, from, whole, Way::Leaves), touch(verb, to, whole, way)]
        }
        Attempt::Link { from, to } => {
            // Git links its objects, which nobody writes to.
            let is_writable = from.status.as_ref().is_some_and(|it| it.mode() & 0o222 != 0);
            let source = is_writable.then(|| touch(Verb::Write, from, false, Way::Linked));
            let name = touch(Verb::Write, to, false, Way::Directly(Change::Create));
            source.into_iter().chain([name]).collect()
        }
    }
}

/// When anything about a file last changed.
pub(super) fn changed(status: &Metadata) -> SystemTime {
    let whole = |number: i64| u64::try_from(number).unwrap_or(0);
    let (seconds, nanos) = (whole(status.ctime()), whole(status.ctime_nsec()));
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds) + Duration::from_nanos(nanos)
}

/// When it was made or, where the file system does not say, written.
pub(super) fn born(status: &Metadata) -> SystemTime {
    status.created().or_else(|_| status.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
}

pub(super) fn effect(verb: Verb, path: &Path, by: &str) -> Effect {
    let target = Target::Path(path.to_string_lossy().into());
    Effect { verb, target, by: by.into(), address: None }
}

impl Touch<'_> {
    pub fn is(&self, change: Change) -> bool {
        matches!(self.way, Way::Directly(own) if own == change)
    }

    pub fn is_folder(&self) -> bool {
        self.status.is_some_and(Metadata::is_dir)
    }

    /// Whether it does away with what the path holds.
    pub fn destroys(&self) -> bool {
        let replaces = matches!(self.way, Way::Replaced(_)) && self.status.is_some();
        replaces || self.is(Change::Write) || self.is(Change::Remove)
    }

    /// The file, if it has other names under which this shows too.
    pub fn shared_file(&self) -> Option<&Metadata> {
        let is_in_place =
            [Change::Write, Change::Append, Change::Chmod].into_iter().any(|it| self.is(it));
        self.status.filter(|it| is_in_place && it.is_file() && it.nlink() > 1)
    }

    /// Whether the kernel will refuse it, since it is another user's.
    pub fn is_forbidden(&self) -> bool {
        let is_foreign =
            |path: &Path| path.metadata().is_ok_and(|it| it.uid() != geteuid().as_raw());
        let is_closed = |path: &Path| is_foreign(path) && access(path, Access::WRITE_OK).is_err();
        match self.way {
            Way::Directly(Change::Write | Change::Append) => is_closed(self.path),
            Way::Directly(Change::Chmod) | Way::Linked => false,
            _ => self.path.parent().is_some_and(is_closed),
        }
    }

    /// Whether it removes a folder that is not empty, which fails.
    pub fn is_futile(&self) -> bool {
        let is_full = || self.path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        self.is_folder() && self.destroys() && is_full()
    }
}
