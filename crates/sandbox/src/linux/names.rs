//! Finds the files that a confined process means by its paths and descriptors.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use assize_workspace::links::open_direct;
use assize_workspace::paths::parts;
use rustix::fs::{Mode, OFlags, open, readlinkat};
use rustix::io::Errno;
use rustix::path::DecInt;

use super::sys::Syscall;
use crate::Process;
use crate::attempt::Entry;

/// Names that mean something else in each process, and what they are in its folder in `/proc`.
const OWN_NAMES: &[(&str, &str)] = &[
    ("/proc/self/", ""),
    ("/proc/thread-self/", ""),
    ("/dev/fd/", "fd/"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

/// As many links as Linux follows.
const LINKS: usize = 40;

/// The call's arguments, or what they name, could not be read.
pub(super) struct Unreadable {
    /// Whether it could change something.
    pub changes: bool,
}

pub(super) type Found<T> = Result<Option<T>, Unreadable>;

pub(super) const UNREADABLE: Unreadable = Unreadable { changes: true };

/// Finds those of one command.
pub(super) struct Names {
    own_files: OwnedFd,
    /// The last caller, and its folder of descriptors.
    callers_files: RefCell<Option<(Process, OwnedFd)>>,
    /// The last folder in which a name was found to be free.
    last_folder: RefCell<Vec<u8>>,
    /// One of its processes has made a call after which a path may mean something else to it.
    pub has_new_root: bool,
}

impl Names {
    pub fn new() -> io::Result<Self> {
        let own_files = open("/proc/self/fd", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let (callers_files, last_folder) = Default::default();
        Ok(Self { own_files, callers_files, last_folder, has_new_root: false })
    }

    /// The file that `written` leads to, relative to the caller's descriptor `folder`, and its path.
    pub fn file(&self, call: &Syscall<'_>, folder: u64, written: &OsStr) -> Found<(File, PathBuf)> {
        if let Some((path, file)) = self.direct(call, folder, written) {
            return Ok(file.map(|file| (file, path)));
        }
        let spelled = self.spelled(call, folder, written);
        let Some(file) = pin(&spelled, OFlags::empty())? else { return Ok(None) };
        Ok(self.name_of(&file)?.map(|path| (file, path)))
    }

    /// The entry that the caller names at `address`, relative to its descriptor `folder`.
    pub fn named(
        &self,
        call: &Syscall<'_>,
        folder: u64,
        address: u64,
        follow: bool,
    ) -> Found<Entry> {
        let written = call.path(address).ok_or(UNREADABLE)?;
        match self.direct(call, folder, &written) {
            Some((path, Some(file))) => {
                Ok(Some(Entry { path, status: Some(file.metadata().map_err(|_| UNREADABLE)?) }))
            }
            Some((path, None)) if self.has_folder(&path) => Ok(Some(Entry { path, status: None })),
            _ => self.entry(self.spelled(call, folder, &written), follow),
        }
    }

    /// The entry that `process` has open.
    pub fn opened(&self, process: Process, descriptor: i32) -> Found<Entry> {
        let named = self.name_in(process, descriptor);
        match named.and_then(|path| Some((path.symlink_metadata().ok()?, path))) {
            Some((status, path)) => Ok(Some(Entry { path, status: Some(status) })),
            None => self.followed(&process.file(&format!("fd/{descriptor}"))),
        }
    }

    /// The whole path, and what is there, where it leads through no link. Most do not, and then no
    /// more is needed to know it.
    fn direct(
        &self,
        call: &Syscall<'_>,
        folder: u64,
        written: &OsStr,
    ) -> Option<(PathBuf, Option<File>)> {
        let bytes = written.as_bytes();
        let mut path = match bytes {
            _ if self.has_new_root => return None,
            [] | [b'.'] | [.., b'/'] | [.., b'/', b'.'] => return None,
            [b'/', ..] => PathBuf::from("/"),
            _ => self.name_in(call.process, folder as i32)?,
        };
        path.reserve(bytes.len() + 1);
        let names = parts(written.as_ref()).filter(|part| !matches!(part, [] | [b'.']));
        path.extend(names.map(OsStr::from_bytes));
        match open_direct(&path) {
            Ok(file) => Some((path, Some(file.into()))),
            Err(Errno::NOENT) => Some((path, None)),
            Err(_) => None,
        }
    }

    /// Whether the folder of `path` is there. If it has just gone, a call is judged that will fail.
    fn has_folder(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_bytes();
        let folder = bytes.get(..=memchr::memrchr(b'/', bytes).unwrap_or(0)).unwrap_or_default();
        let is_there = *self.last_folder.borrow() == folder
            || open_direct(OsStr::from_bytes(folder).as_ref()).is_ok();
        is_there.then(|| folder.clone_into(&mut self.last_folder.borrow_mut())).is_some()
    }

    /// The path of what `process` has open, or of its working folder, if that still has its name.
    fn name_in(&self, process: Process, descriptor: i32) -> Option<PathBuf> {
        (!self.has_new_root).then_some(())?;
        let known = &mut *self.callers_files.borrow_mut();
        let files = match known.take().filter(|it| it.0 == process) {
            Some((_, files)) => files,
            None => open(process.file("fd"), OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?,
        };
        let room = Vec::with_capacity(512);
        let name = match descriptor {
            libc::AT_FDCWD => readlinkat(&files, c"../cwd", room),
            _ => readlinkat(&files, DecInt::new(descriptor), room),
        };
        // After an error it is opened anew, since another process may have that number by now.
        let name = name.ok()?.into_bytes();
        *known = Some((process, files));
        let has_it = name.starts_with(b"/") && !name.ends_with(b" (deleted)");
        has_it.then(|| OsString::from_vec(name).into())
    }

    /// A path by which we reach what the caller means by `written`, relative to its descriptor `folder`.
    fn spelled(&self, call: &Syscall<'_>, folder: u64, written: &OsStr) -> PathBuf {
        let written = written.as_bytes();
        let own = |(name, own): &(&str, &str)| {
            Some((written.strip_prefix(name.as_bytes())?, String::from(*own)))
        };
        let (rest, start) = match OWN_NAMES.iter().find_map(own) {
            Some(own) => own,
            None if written.starts_with(b"/") && !self.has_new_root => {
                return OsStr::from_bytes(written).into();
            }
            None if written.starts_with(b"/") => (written, "root".into()),
            None if folder as i32 == libc::AT_FDCWD => (written, "cwd/".into()),
            // With no path, the descriptor itself is meant.
            None if written.is_empty() => (written, format!("fd/{}", folder as i32)),
            None => (written, format!("fd/{}/", folder as i32)),
        };
        let mut path = call.process.file(&start).into_os_string();
        path.push(OsStr::from_bytes(rest));
        path.into()
    }

    /// The entry at `spelled`. None if its folder is missing, or it has no name on the disk.
    pub fn entry(&self, mut spelled: PathBuf, follow: bool) -> Found<Entry> {
        for _ in 0..LINKS {
            let mut parts = spelled.as_os_str().as_bytes().rsplit(|byte| *byte == b'/');
            let ends_in_name = parts.find(|part| !part.is_empty()).is_some_and(|it| it != b".");
            let (Some(folder), Some(name), true) =
                (spelled.parent(), spelled.file_name(), ends_in_name)
            else {
                return self.followed(&spelled);
            };
            let Some(folder) = pin(folder, OFlags::DIRECTORY)? else { return Ok(None) };
            let Some(folder) = self.name_of(&folder)? else { return Ok(None) };
            let path = folder.join(name);
            let status = match fs::symlink_metadata(&path) {
                Ok(status) => status,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return Ok(Some(Entry { path, status: None }));
                }
                // The caller holds the folder open, below one that cannot be entered any more.
                Err(_) => {
                    return pin(&spelled, OFlags::NOFOLLOW)?.map_or(Ok(None), |_| Err(UNREADABLE));
                }
            };
            let in_proc = path.starts_with("/proc");
            if !status.is_symlink() || !(follow || in_proc) {
                return Ok(Some(Entry { path, status: Some(status) }));
            }
            if in_proc {
                return self.followed(&path);
            }
            spelled = folder.join(fs::read_link(&path).map_err(|_| UNREADABLE)?);
            if OWN_NAMES.iter().any(|(name, _)| spelled.starts_with(name)) {
                break;
            }
        }
        Ok(None)
    }

    /// What `spelled` leads to, through all links.
    fn followed(&self, spelled: &Path) -> Found<Entry> {
        let Some(file) = pin(spelled, OFlags::empty())? else { return Ok(None) };
        let status = Some(file.metadata().map_err(|_| UNREADABLE)?).filter(|it| it.nlink() > 0);
        let path = self.name_of(&file)?.filter(|_| status.is_some());
        Ok(path.map(|path| Entry { path, status }))
    }

    /// None for a pipe, and for what only a mount of the caller's own shows.
    fn name_of(&self, file: &File) -> Found<PathBuf> {
        let name = readlinkat(&self.own_files, DecInt::from_fd(file), Vec::with_capacity(512));
        let path = PathBuf::from(OsString::from_vec(name.map_err(|_| UNREADABLE)?.into_bytes()));
        let identity = |status: io::Result<Metadata>| status.ok().map(|it| (it.dev(), it.ino()));
        let is_ours = !self.has_new_root || identity(file.metadata()) == identity(path.metadata());
        Ok((path.is_absolute() && is_ours).then_some(path))
    }
}

/// Holds what is at `path`, without opening it. None where the caller will fail to find it too.
fn pin(path: &Path, flags: OFlags) -> Found<File> {
    match open(path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
        Ok(file) => Ok(Some(file.into())),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS) => Ok(None),
        Err(Errno::NAMETOOLONG) if path.iter().any(|part| part.len() > 255) => Ok(None),
        Err(_) => Err(UNREADABLE),
    }
}
