//! Linux's file watcher.
//!
//! The kernel queues an event before the call that causes it returns, so to empty the queue is to
//! be up to date. Each file has a watch of its own, since that of a folder sees nothing of what is
//! done through a hard link elsewhere. No watch sees a write to a mapped file, so the status of each
//! file that has been opened is read until it is known to be closed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, PipeWriter};
use std::mem::MaybeUninit;
use std::ops::Bound::{Excluded, Included};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::SystemTime;

use assize_record::lock;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::{Errno, retry_on_intr};

use super::writers::inodes_being_written;
use super::{Watch, Watcher};
use crate::system;
use crate::tree::Stamp;

/// The file systems that only this kernel changes: ext, XFS, Btrfs, tmpfs, F2FS, ZFS, bcachefs and
/// overlayfs. A network or FUSE one changes with no event.
const LOCAL: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x0102_1994,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0xca45_1a4e,
    0x794c_7630,
];

/// How long events are left to gather. The queue holds 16,384 by default.
const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
/// With more changed paths than this, a full scan is as quick.
const MOST_CHANGED: usize = 100_000;
/// After this many looks at files that may be open, a search of all processes is the cheaper.
const LOOKS: usize = 4096;

/// A path from the top of the workspace, or an absolute one outside it.
type Key = Arc<[u8]>;

pub(super) struct Inotify {
    table: Arc<Mutex<Table>>,
    /// The thread that keeps the queue short, which ends when the pipe is closed.
    reader: Option<(PipeWriter, JoinHandle<()>)>,
}

struct Table {
    queue: Arc<OwnedFd>,
    /// A mount hides files with no event.
    mounts: File,
    top: PathBuf,
    spare: Arc<AtomicUsize>,
    paths: BTreeMap<Key, Entry>,
    /// The same by watch. A file with several names has one watch.
    names: BTreeSet<(i32, Key)>,
    /// Whether each device has one of the [`LOCAL`] file systems.
    devices: HashMap<u64, bool>,
    changed: BTreeSet<Key>,
    /// The files that may be open, each with how often it was seen to be opened and not closed.
    /// Equal events in a row are merged, so the count is only a hint.
    opened: HashMap<i32, u32>,
    looks: usize,
    is_lost: bool,
}

struct Entry {
    watch: i32,
    file: (u64, u64),
    /// Its change time as the walk found it, or 0 if a later write might leave that as it is.
    seen: i64,
}

impl Inotify {
    /// One for the workspace at `top`, whose watches are taken from those that are `spare`.
    pub fn new(top: &Path, spare: Arc<AtomicUsize>) -> io::Result<Self> {
        let queue = Arc::new(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?);
        let (paths, names, devices, changed, opened, looks, is_lost) = Default::default();
        let table = Arc::new(Mutex::new(Table {
            queue: queue.clone(),
            mounts: File::open("/proc/self/mountinfo")?,
            top: top.into(),
            spare,
            paths,
            names,
            devices,
            changed,
            opened,
            looks,
            is_lost,
        }));
        let ((stopped, stop), shared) = (io::pipe()?, table.clone());
        let reader = std::thread::Builder::new().spawn(move || {
            let mut ends =
                [PollFd::new(&stopped, PollFlags::IN), PollFd::new(&queue, PollFlags::IN)];
            while retry_on_intr(|| poll(&mut ends, None)).is_ok()
                && !is_ready(&stopped, PollFlags::IN, &PAUSE)
                && lock(&shared).drain()
            {}
        })?;
        Ok(Self { table, reader: Some((stop, reader)) })
    }
}

impl Drop for Inotify {
    fn drop(&mut self) {
        if let Some((stop, reader)) = self.reader.take() {
            drop(stop);
            let _ = reader.join();
        }
        let table = lock(&self.table);
        table.spare.fetch_add(table.paths.len(), Relaxed);
    }
}

impl Watcher for Inotify {
    fn changed(&self) -> Option<Vec<PathBuf>> {
        let table = &mut *lock(&self.table);
        table.is_lost |= is_ready(&table.mounts, PollFlags::PRI, &Timespec::default());
        table.drain().then(|| table.look_at_opened())?;
        // Each file that was closed during that look has said so by now.
        let changed = table.drain().then(|| std::mem::take(&mut table.changed))?;
        Some(changed.iter().map(|key| table.path(key)).collect())
    }

    fn watch(&self, path: &Path, status: &Metadata) -> Watch {
        let (stamp, file) = (Stamp::of(status), (status.dev(), status.ino()));
        let is_settled = stamp.was_settled_at(system::nanos(SystemTime::now()));
        let (table, seen) = (&mut *lock(&self.table), if is_settled { stamp.changed } else { 0 });
        let key = table.key(path);
        match table.paths.get_mut(key) {
            Some(entry) if entry.file == file => {
                entry.seen = seen;
                return Watch::Old;
            }
            Some(_) => table.forget(key),
            None => {}
        }
        let Some(watch) = table.add(path, status) else { return Watch::None };
        let key = Key::from(key);
        table.names.insert((watch, key.clone()));
        table.paths.insert(key, Entry { watch, file, seen });
        if status.is_file() {
            // What another user's processes have open cannot be seen, so that user's files stay.
            let user = rustix::process::geteuid();
            let is_hidden = !user.is_root() && user.as_raw() != status.uid();
            table.opened.entry(watch).or_insert(if is_hidden { u32::MAX / 2 } else { 0 });
        }
        Watch::New
    }
}

/// Whether `end` is ready within `time`, or that cannot be told.
fn is_ready(end: &impl AsFd, flags: PollFlags, time: &Timespec) -> bool {
    retry_on_intr(|| poll(&mut [PollFd::new(end, flags)], Some(time))) != Ok(0)
}

impl Table {
    fn key<'p>(&self, path: &'p Path) -> &'p [u8] {
        let path = path.as_os_str().as_bytes();
        match path.strip_prefix(self.top.as_os_str().as_bytes()) {
            Some([b'/', rest @ ..] | rest @ []) => rest,
            _ => path,
        }
    }

    fn path(&self, key: &[u8]) -> PathBuf {
        if key.is_empty() { self.top.clone() } else { self.top.join(OsStr::from_bytes(key)) }
    }

    fn names_of(&self, watch: i32) -> impl Iterator<Item = &Key> {
        let from = self.names.range((watch, Key::default())..);
        from.take_while(move |(its, _)| *its == watch).map(|(_, key)| key)
    }

    fn add(&mut self, path: &Path, status: &Metadata) -> Option<i32> {
        let is_local = match self.devices.get(&status.dev()) {
            Some(is_local) => *is_local,
            // That of a link would be its target's.
            None if status.is_symlink() => false,
            None => {
                let kind = rustix::fs::statfs(path).ok()?.f_type as u32;
                *self.devices.entry(status.dev()).or_insert(LOCAL.contains(&kind))
            }
        };
        let take = || self.spare.try_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok();
        (is_local && !self.is_lost && take()).then_some(())?;
        let own = match status.is_dir() {
            true => WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE,
            false => WatchFlags::MODIFY | WatchFlags::OPEN | WatchFlags::CLOSE,
        };
        let all = WatchFlags::ATTRIB | WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF;
        // With `MASK_ADD`, another file that has just taken the name keeps its own events.
        let flags = own | all | WatchFlags::DONT_FOLLOW | WatchFlags::MASK_ADD;
        let added = inotify::add_watch(&*self.queue, path, flags);
        if added == Err(Errno::NOSPC) {
            // The user has none left. Give ours back, and take at most half as many from now on.
            self.is_lost = true;
            self.spare.store(0, Relaxed);
            let mut stays = false;
            self.paths.retain(|_, _| {
                stays = !stays;
                stays
            });
        }
        self.spare.fetch_add(added.is_err().into(), Relaxed);
        added.ok()
    }

    /// Drops the watches at and below `key`, where other files may be now.
    fn forget(&mut self, key: &[u8]) {
        let [from, to] = [b"/", b"0"].map(|end| [key, end].concat());
        let below = self.paths.range::<[u8], _>((Included(&*from), Excluded(&*to)));
        let own = self.paths.get_key_value(key);
        for key in Vec::from_iter(own.into_iter().chain(below).map(|(key, _)| key.clone())) {
            let Some(Entry { watch, .. }) = self.paths.remove(&key) else { continue };
            self.names.remove(&(watch, key));
            self.spare.fetch_add(1, Relaxed);
            if self.names_of(watch).next().is_none() {
                self.opened.remove(&watch);
                // The kernel has dropped that of a deleted file already.
                let _ = inotify::remove_watch(&*self.queue, watch);
            }
        }
    }

    /// Reads all that is in the queue. False once it has lost track.
    fn drain(&mut self) -> bool {
        let (queue, mut buffer) = (self.queue.clone(), [MaybeUninit::uninit(); 16 << 10]);
        let mut events = inotify::Reader::new(&*queue, &mut buffer);
        // If events come faster than they are read, the queue overflows and that ends it.
        while !self.is_lost {
            match events.next() {
                Ok(event) => {
                    let name = event.file_name().map(|name| name.to_bytes());
                    self.note(event.wd(), event.events(), name);
                }
                Err(Errno::AGAIN) => break,
                Err(error) => self.is_lost = error != Errno::INTR,
            }
        }
        !self.is_lost
    }

    fn note(&mut self, watch: i32, event: ReadFlags, name: Option<&[u8]>) {
        self.is_lost |= event.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT)
            || self.changed.len() > MOST_CHANGED;
        if event.contains(ReadFlags::OPEN) {
            return *self.opened.entry(watch).or_default() += 1;
        }
        if event.intersects(ReadFlags::CLOSE_NOWRITE | ReadFlags::CLOSE_WRITE) {
            self.opened.entry(watch).and_modify(|count| *count = count.saturating_sub(1));
        }
        if event.contains(ReadFlags::CLOSE_NOWRITE) {
            return;
        }
        let in_place = ReadFlags::MODIFY | ReadFlags::ATTRIB | ReadFlags::CLOSE_WRITE;
        for key in Vec::from_iter(self.names_of(watch).cloned()) {
            let key = match name {
                None => key,
                Some(name) if key.is_empty() => name.into(),
                Some(name) => [&key, &b"/"[..], name].concat().into(),
            };
            if !event.intersects(in_place) {
                // The workspace itself has gone.
                self.is_lost |= key.is_empty();
                self.forget(&key);
            }
            self.changed.insert(key);
        }
    }

    /// Notes which of the files that may be open have been written to.
    fn look_at_opened(&mut self) {
        let mut opened = std::mem::take(&mut self.opened);
        self.looks += opened.values().filter(|count| **count == 0).count();
        if self.looks > LOOKS
            && let Some(written) = inodes_being_written()
        {
            let is_written =
                |key| self.paths.get(key).is_some_and(|entry| written.contains(&entry.file.1));
            opened.retain(|watch, count| *count > 0 || self.names_of(*watch).any(is_written));
            opened.shrink_to_fit();
            self.looks = 0;
        }
        opened.retain(|watch, _| self.names_of(*watch).next().is_some());
        let differs = |key: &&Key| {
            let now = self.path(key).symlink_metadata().ok().map(|it| Stamp::of(&it).changed);
            now != self.paths.get(*key).map(|entry| entry.seen)
        };
        let names = opened.keys().flat_map(|watch| self.names_of(*watch));
        let changed = Vec::from_iter(names.filter(differs).cloned());
        self.changed.extend(changed);
        self.opened = opened;
    }
}
