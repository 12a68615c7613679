//! Makes, moves and removes entries for a step, in folders that Landlock cannot open to it.
//!
//! A right to a folder holds for all beneath it. So there is no rule for "this one name in the
//! home", or for "`/tmp`, but not the store in it". The broker carries out such calls itself, on
//! its own copy of the path. It only ever adds to Landlock: what it leaves is judged there.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString, c_long};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use landlock::RulesetCreated;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags};
use rustix::fs::{fchmod, mkdirat, open, openat, renameat_with, statat, symlinkat, unlinkat};
use rustix::io::Errno;

use super::spares::{Demand, Spares};
use super::sys::{Answer, Syscall};
use crate::plan;
use crate::reach::{Env, Reach};

/// The calls that open a file, each with the index of its flags.
pub(super) const OPENS: &[(c_long, usize)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// The other calls that the broker may take on.
pub(super) const CALLS: &[c_long] = &[
    libc::SYS_mkdirat,
    libc::SYS_unlinkat,
    libc::SYS_symlinkat,
    libc::SYS_renameat2,
    #[cfg(not(target_arch = "riscv64"))]
    libc::SYS_renameat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
];

const FOR_SPLIT_FOLDER: Demand = Demand { files: 32, folders: 8 };
const FOR_NAMED_PATH: Demand = Demand { files: 8, folders: 2 };
const HERE: u64 = libc::AT_FDCWD as u64;

pub(super) struct Broker {
    reach: Reach,
    spares: Spares,
    needed: bool,
    /// Files that the step made beside a named path, and so may move and remove.
    beside: BTreeSet<PathBuf>,
}

/// A name in a folder that we hold open, so that no link can be swapped in after the check.
struct Entry {
    folder: OwnedFd,
    folder_path: PathBuf,
    name: OsString,
    path: PathBuf,
    /// It was written with a slash at the end.
    must_be_folder: bool,
}

impl Broker {
    pub fn new(reach: &Reach, env: &Env, rules: &mut RulesetCreated) -> io::Result<Self> {
        let split = reach.write.split().into_iter().map(|folder| (folder, FOR_SPLIT_FOLDER));
        let above_named = reach.named.iter().filter_map(|path| path.parent());
        let above_named = above_named.filter(|folder| !reach.write.allows_all(folder));
        let demands: Vec<_> = split
            .chain(above_named.map(|folder| (folder, FOR_NAMED_PATH)))
            .filter_map(|(at, demand)| Some((at.ancestors().find(|up| up.is_dir())?, demand)))
            .collect();
        let needed = !demands.is_empty();
        let spares = Spares::new(demands.into_iter(), &plan::temp_folder(env), rules)?;
        Ok(Self { reach: reach.clone(), spares, needed, beside: BTreeSet::new() })
    }

    pub fn is_needed(&self) -> bool {
        self.needed
    }

    /// Removes the unused spares, and temporary files that never became a named path.
    pub fn tidy(&mut self) {
        self.spares = Spares::default();
        for path in self.beside.iter().filter(|path| !self.is_companion(path)) {
            let _ = fs::remove_file(path);
        }
    }

    pub fn answer(&mut self, call: &Syscall<'_>) -> Option<Answer> {
        let at = |folder, path| Entry::find(call, folder, path);
        let [a, b, c, d, e, _] = call.arguments;
        match call.number {
            libc::SYS_openat => self.create(call, &at(a, b)?, c, d),
            libc::SYS_mkdirat => self.make_folder(call, &at(a, b)?, c),
            libc::SYS_unlinkat => self.remove(&at(a, b)?, c),
            libc::SYS_symlinkat => self.link(&call.path(a)?, &at(b, c)?),
            libc::SYS_renameat2 => self.rename(&at(a, b)?, &at(c, d)?, e),
            #[cfg(not(target_arch = "riscv64"))]
            libc::SYS_renameat => self.rename(&at(a, b)?, &at(c, d)?, 0),
            #[cfg(target_arch = "x86_64")]
            older => match older {
                libc::SYS_open => self.create(call, &at(HERE, a)?, b, c),
                libc::SYS_creat => self.create(call, &at(HERE, a)?, libc::O_WRONLY as u64, b),
                libc::SYS_mkdir => self.make_folder(call, &at(HERE, a)?, b),
                libc::SYS_unlink => self.remove(&at(HERE, a)?, 0),
                libc::SYS_rmdir => self.remove(&at(HERE, a)?, libc::AT_REMOVEDIR as u64),
                libc::SYS_symlink => self.link(&call.path(a)?, &at(HERE, b)?),
                libc::SYS_rename => self.rename(&at(HERE, a)?, &at(HERE, b)?, 0),
                _ => None,
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => None,
        }
    }

    fn create(
        &mut self,
        call: &Syscall<'_>,
        entry: &Entry,
        flags: u64,
        mode: u64,
    ) -> Option<Answer> {
        let flags = OFlags::from_bits_retain(flags as u32);
        let no_file = entry.must_be_folder || flags.intersects(OFlags::PATH | OFlags::DIRECTORY);
        if self.is_granted(entry) || no_file || entry.kind().is_some() {
            return None;
        }
        if !self.may_change(entry) {
            // An editor saves through a file beside the real one, which `mkstemp` opens so.
            let temporary = flags.contains(OFlags::RDWR | OFlags::EXCL)
                && self.reach.named.iter().any(|named| named.parent() == entry.path.parent());
            self.admit_beside(entry, temporary)?;
        }
        let mode = masked(call, mode)?;
        let opened = if self.place_spare(entry, false) {
            let existing = (flags - OFlags::CREATE - OFlags::EXCL) | OFlags::NOFOLLOW;
            openat(&entry.folder, &entry.name, existing | OFlags::CLOEXEC, Mode::empty())
        } else {
            let new = flags | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            openat(&entry.folder, &entry.name, new, mode)
        };
        Some(match opened.and_then(|file| freshen(file, mode)) {
            Ok(file) => Answer::Opened(file, flags.contains(OFlags::CLOEXEC)),
            Err(error) => Answer::Failed(error),
        })
    }

    fn make_folder(&mut self, call: &Syscall<'_>, entry: &Entry, mode: u64) -> Option<Answer> {
        let on_the_way = self.reach.named.iter().any(|named| named.starts_with(&entry.path));
        let whole = self.may_change(entry);
        let allowed = whole || on_the_way || self.reach.write.allows(&entry.path);
        if self.is_granted(entry) || !allowed || entry.kind().is_some() {
            return None;
        }
        let mode = masked(call, mode)?;
        let placed = whole && self.place_spare(entry, true);
        let made = if placed { Ok(()) } else { mkdirat(&entry.folder, &entry.name, Mode::RWXU) };
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = made.and_then(|()| openat(&entry.folder, &entry.name, flags, Mode::empty()));
        done(opened.and_then(|folder| freshen(folder, mode)).map(drop))
    }

    fn remove(&mut self, entry: &Entry, flags: u64) -> Option<Answer> {
        let flags = AtFlags::from_bits_retain(flags as u32);
        let fits = !entry.must_be_folder || flags.contains(AtFlags::REMOVEDIR);
        if self.is_granted(entry) || !self.may_change(entry) || !fits {
            return None;
        }
        done(unlinkat(&entry.folder, &entry.name, flags))
    }

    fn link(&mut self, target: &OsStr, entry: &Entry) -> Option<Answer> {
        if self.is_granted(entry) || !self.may_change(entry) || entry.must_be_folder {
            return None;
        }
        done(symlinkat(target, &entry.folder, &entry.name))
    }

    fn rename(&mut self, from: &Entry, to: &Entry, flags: u64) -> Option<Answer> {
        let flags = RenameFlags::from_bits_retain(flags as u32);
        let is_folder = from.kind()?.is_dir();
        // Under another name, what may not be read might be.
        let movable = self.may_change(from) && self.reach.read.allows_all(&from.path);
        let fits = is_folder || !(from.must_be_folder || to.must_be_folder);
        let plain = RenameFlags::NOREPLACE.contains(flags);
        if (self.is_granted(from) && self.is_granted(to)) || !movable || !fits || !plain {
            return None;
        }
        if !self.may_change(to) {
            self.admit_beside(to, false)?;
        }
        if self.is_granted(from) {
            // It would leave its rule behind. On this error, tools copy instead.
            return Some(Answer::Failed(Errno::XDEV));
        }
        done(renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags))
    }

    /// Whether Landlock allows it without us.
    fn is_granted(&self, entry: &Entry) -> bool {
        self.reach.write.allows_all(&entry.folder_path)
    }

    fn may_change(&self, entry: &Entry) -> bool {
        let Reach { write, named, .. } = &self.reach;
        let in_reach = write.allows(&entry.folder_path) || named.contains(&entry.path);
        (in_reach && write.allows_all(&entry.path)) || self.beside.contains(&entry.path)
    }

    /// Lets the step have a new name beside a named path, if it is temporary or a companion.
    fn admit_beside(&mut self, entry: &Entry, temporary: bool) -> Option<()> {
        let is_closed = self.reach.write.marked(false).any(|path| path.starts_with(&entry.path));
        let admitted = (temporary || self.is_companion(&entry.path)) && !is_closed;
        (admitted && entry.kind().is_none()).then(|| self.beside.insert(entry.path.clone()))?;
        Some(())
    }

    /// Whether `path` is a named path with an ending, as backups, locks and journals are.
    fn is_companion(&self, path: &Path) -> bool {
        self.reach.named.iter().any(|named| {
            let ending = path.as_os_str().as_bytes().strip_prefix(named.as_os_str().as_bytes());
            path.parent() == named.parent()
                && matches!(ending, Some([b'.' | b'~', ..] | b"-journal" | b"-wal" | b"-shm"))
        })
    }

    /// With no spare left the entry is still made, but the step cannot open it again.
    fn place_spare(&mut self, entry: &Entry, is_folder: bool) -> bool {
        self.spares.take(&entry.folder_path, is_folder).is_some_and(|spare| {
            renameat_with(CWD, spare, &entry.folder, &entry.name, RenameFlags::NOREPLACE).is_ok()
        })
    }
}

impl Entry {
    /// The entry that the caller means by the path at `address`, relative to its descriptor `base`.
    fn find(call: &Syscall<'_>, base: u64, address: u64) -> Option<Self> {
        let written = call.path(address)?;
        let last = written.as_bytes().rsplit(|byte| *byte == b'/').find(|part| !part.is_empty())?;
        let name = Path::new(&written).file_name().filter(|name| name.as_bytes() == last)?;
        let base = match base as i32 {
            libc::AT_FDCWD => call.proc("cwd"),
            descriptor => call.proc(&format!("fd/{descriptor}")),
        };
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = open(base.join(Path::new(&written).parent()?), flags, Mode::empty()).ok()?;
        let folder_path = fs::read_link(format!("/proc/self/fd/{}", folder.as_raw_fd())).ok()?;
        Some(Self {
            path: folder_path.join(name),
            name: name.to_owned(),
            must_be_folder: written.as_bytes().ends_with(b"/"),
            folder,
            folder_path,
        })
    }

    fn kind(&self) -> Option<FileType> {
        let found = statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some(FileType::from_raw_mode(found.st_mode))
    }
}

/// `mode` less the caller's umask.
fn masked(call: &Syscall<'_>, mode: u64) -> Option<Mode> {
    let status = fs::read(call.proc("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let umask = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
    Some(Mode::from_raw_mode(mode as u32 & 0o1777 & !u32::from_str_radix(umask.trim(), 8).ok()?))
}

/// Makes a spare look as if the caller had just created it.
fn freshen(file: OwnedFd, mode: Mode) -> Result<OwnedFd, Errno> {
    fchmod(&file, mode)?;
    let file = fs::File::from(file);
    file.set_modified(SystemTime::now()).map_err(|_| Errno::IO)?;
    Ok(file.into())
}

fn done(result: Result<(), Errno>) -> Option<Answer> {
    Some(result.map_or_else(Answer::Failed, |()| Answer::Done))
}
