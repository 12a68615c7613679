//! Reads a system call on files as an attempt. A call that the kernel will refuse anyway, or that
//! changes nothing, is none.

use std::ffi::c_long;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use assize_workspace::paths::{is_named_as_credential, lies_in};
use rustix::fs::{OFlags, RenameFlags};

use super::names::{Found, Names, UNREADABLE, Unreadable};
use super::sys::Syscall;
use crate::attempt::{Attempt, Change, Entry};

/// It has the same number on every architecture.
const FCHMODAT2: c_long = 452;

/// The calls that open a file, each with the index of its flags.
pub(super) const OPENS: &[(c_long, usize)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// The other calls that read or change a file by its name, or change its mode or owner.
pub(super) const OTHERS: &[c_long] = &[
    libc::SYS_openat2,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_unlinkat,
    libc::SYS_symlinkat,
    libc::SYS_linkat,
    libc::SYS_renameat2,
    libc::SYS_truncate,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    #[cfg(not(target_arch = "riscv64"))]
    libc::SYS_renameat,
];

/// The older forms of those.
#[cfg(target_arch = "x86_64")]
pub(super) const OLDER: &[c_long] = &[
    libc::SYS_creat,
    libc::SYS_mkdir,
    libc::SYS_mknod,
    libc::SYS_unlink,
    libc::SYS_rmdir,
    libc::SYS_symlink,
    libc::SYS_link,
    libc::SYS_rename,
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const OLDER: &[c_long] = &[];

/// The calls after which a path may mean something else to a process than to us.
pub(super) const NEW_ROOTS: &[c_long] = &[
    libc::SYS_chroot,
    libc::SYS_pivot_root,
    libc::SYS_mount,
    libc::SYS_move_mount,
    libc::SYS_setns,
];

/// Most reads are below these, and need no look at the disk.
const SYSTEM: &[&str] = &["/usr/", "/lib/", "/lib64/", "/etc/", "/sys/", "/nix/store/"];

const CHANGING: OFlags =
    OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::CREATE).union(OFlags::TRUNC);
const HERE: u64 = libc::AT_FDCWD as u64;
/// Reads the calls of one command.
pub(super) struct Reader {
    closed: Vec<PathBuf>,
    /// Those of [`SYSTEM`] that hold nothing closed.
    open: Vec<&'static str>,
    names: Names,
}

impl Reader {
    pub fn new(closed: Vec<PathBuf>) -> io::Result<Self> {
        let is_open = |folder: &&str| !closed.iter().any(|path| path.starts_with(folder));
        let open = SYSTEM.iter().copied().filter(is_open).collect();
        let closed = closed.iter().map(|path| path.components().collect()).collect();
        Ok(Self { closed, open, names: Names::new()? })
    }

    pub fn attempt(&mut self, call: &Syscall<'_>) -> Found<Attempt> {
        self.names.has_new_root |= NEW_ROOTS.contains(&call.number);
        let at = |folder, path, follow| self.names.named(call, folder, path, follow);
        let opened = |descriptor: u64| self.names.opened(call.process, descriptor as i32);
        let follows = |flags: u64| flags as i32 & libc::AT_SYMLINK_NOFOLLOW == 0;
        let [a, b, c, d, e, _] = call.arguments;
        Ok(match call.number {
            libc::SYS_openat => self.open(call, a, b, c)?,
            libc::SYS_openat2 => {
                let how = call.memory(c, size_of::<u64>()).and_then(|it| it.first_chunk().copied());
                self.open(call, a, b, u64::from_ne_bytes(how.ok_or(UNREADABLE)?))?
            }
            libc::SYS_mkdirat => create(Change::CreateFolder, at(a, b, false)?),
            libc::SYS_mknodat => create(Change::Create, at(a, b, false)?),
            libc::SYS_symlinkat => create(Change::Create, at(b, c, false)?),
            libc::SYS_unlinkat => remove(at(a, b, false)?, c as i32 & libc::AT_REMOVEDIR != 0),
            libc::SYS_linkat => {
                link(at(a, b, e as i32 & libc::AT_SYMLINK_FOLLOW != 0)?, at(c, d, false)?)
            }
            libc::SYS_renameat2 => rename(at(a, b, false)?, at(c, d, false)?, e),
            #[cfg(not(target_arch = "riscv64"))]
            libc::SYS_renameat => rename(at(a, b, false)?, at(c, d, false)?, 0),
            libc::SYS_truncate => write(Change::Write, at(HERE, a, true)?),
            libc::SYS_fchmod => chmod(opened(a)?, b),
            libc::SYS_fchmodat => chmod(at(a, b, true)?, c),
            FCHMODAT2 => chmod(at(a, b, follows(d))?, c),
            libc::SYS_fchown => chown(opened(a)?, b, c),
            libc::SYS_fchownat => chown(at(a, b, follows(e))?, c, d),
            #[cfg(target_arch = "x86_64")]
            older => match older {
                libc::SYS_open => self.open(call, HERE, a, b)?,
                libc::SYS_creat => {
                    self.open(call, HERE, a, (libc::O_CREAT | libc::O_WRONLY) as u64)?
                }
                libc::SYS_mkdir => create(Change::CreateFolder, at(HERE, a, false)?),
                libc::SYS_mknod => create(Change::Create, at(HERE, a, false)?),
                libc::SYS_symlink => create(Change::Create, at(HERE, b, false)?),
                libc::SYS_unlink => remove(at(HERE, a, false)?, false),
                libc::SYS_rmdir => remove(at(HERE, a, false)?, true),
                libc::SYS_link => link(at(HERE, a, false)?, at(HERE, b, false)?),
                libc::SYS_rename => rename(at(HERE, a, false)?, at(HERE, b, false)?, 0),
                libc::SYS_chmod => chmod(at(HERE, a, true)?, b),
                libc::SYS_chown => chown(at(HERE, a, true)?, b, c),
                libc::SYS_lchown => chown(at(HERE, a, false)?, b, c),
                _ => None,
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => None,
        })
    }

    /// The socket file that `bind` would make at `path`.
    pub fn bind(&self, call: &Syscall<'_>, path: &Path) -> Found<Attempt> {
        Ok(create(Change::Create, self.names.entry(call.process.file("cwd").join(path), false)?))
    }

    fn open(&self, call: &Syscall<'_>, folder: u64, path: u64, flags: u64) -> Found<Attempt> {
        let flags = OFlags::from_bits_retain(flags as u32);
        if flags.intersects(OFlags::PATH | OFlags::DIRECTORY) {
            return Ok(None);
        }
        if !flags.intersects(CHANGING) {
            return self.read(call, folder, path).map_err(|_| Unreadable { changes: false });
        }
        let must_be_new = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let follow = !must_be_new && !flags.contains(OFlags::NOFOLLOW);
        let Some(entry) = self.names.named(call, folder, path, follow)? else { return Ok(None) };
        Ok(match entry.status {
            None => create(Change::Create, flags.contains(OFlags::CREATE).then_some(entry)),
            Some(_) if must_be_new => None,
            Some(_) if flags.contains(OFlags::TRUNC) => write(Change::Write, Some(entry)),
            Some(_) if !flags.intersects(OFlags::WRONLY | OFlags::RDWR) => {
                self.is_closed(&entry.path).then_some(Attempt::Read(entry.path))
            }
            Some(_) if flags.contains(OFlags::APPEND) => write(Change::Append, Some(entry)),
            Some(_) => write(Change::Write, Some(entry)),
        })
    }

    fn is_closed(&self, path: &Path) -> bool {
        self.closed.iter().any(|top| lies_in(path, top))
    }

    fn read(&self, call: &Syscall<'_>, folder: u64, address: u64) -> Found<Attempt> {
        let written = call.path(address).ok_or(UNREADABLE)?;
        let bytes = if self.names.has_new_root { b"" } else { written.as_bytes() };
        // Compilers spell their headers with a few `..`, which still stay below the same folder.
        if let Some(rest) =
            self.open.iter().find_map(|folder| bytes.strip_prefix(folder.as_bytes()))
        {
            let step = |depth: usize, part: &[u8]| match part {
                b".." => depth.checked_sub(1),
                b"." | b"" => Some(depth),
                _ => Some(depth + 1),
            };
            if rest.split(|byte| *byte == b'/').try_fold(0, step).is_some() {
                return Ok(None);
            }
        }
        let Some((file, path)) = self.names.file(call, folder, &written)? else { return Ok(None) };
        let is_disk = |path: &Path| {
            lies_in(path, "/dev".as_ref()) && file.metadata().is_ok_and(|it| is_storage(&it))
        };
        let is_watched =
            |path: &PathBuf| self.is_closed(path) || is_disk(path) || is_named_as_credential(path);
        Ok(Some(path).filter(is_watched).map(Attempt::Read))
    }
}

/// Whether a call could change a file, even if it would fail as things are now.
pub(super) fn may_change(call: &Syscall<'_>) -> bool {
    match OPENS.iter().find(|it| it.0 == call.number).and_then(|it| call.arguments.get(it.1)) {
        Some(flags) => OFlags::from_bits_retain(*flags as u32).intersects(CHANGING),
        None => OTHERS.contains(&call.number) || OLDER.contains(&call.number),
    }
}

pub(super) fn makes_symlink(call: c_long) -> bool {
    #[cfg(target_arch = "x86_64")]
    if call == libc::SYS_symlink {
        return true;
    }
    call == libc::SYS_symlinkat
}

/// Whether it is a disk, or the machine's memory.
fn is_storage(status: &Metadata) -> bool {
    let is_memory =
        matches!((libc::major(status.rdev()), libc::minor(status.rdev())), (1, 1 | 2 | 4));
    status.file_type().is_block_device() || (status.file_type().is_char_device() && is_memory)
}

fn change(how: Change, entry: Option<Entry>, fits: impl Fn(&Metadata) -> bool) -> Option<Attempt> {
    entry.filter(|entry| entry.status.as_ref().is_some_and(fits)).map(|it| Attempt::Change(how, it))
}

fn create(how: Change, entry: Option<Entry>) -> Option<Attempt> {
    entry.filter(|entry| entry.status.is_none()).map(|entry| Attempt::Change(how, entry))
}

fn write(how: Change, entry: Option<Entry>) -> Option<Attempt> {
    change(how, entry, |status| status.is_file() || is_storage(status))
}

fn remove(entry: Option<Entry>, as_folder: bool) -> Option<Attempt> {
    change(Change::Remove, entry, |status| status.is_dir() == as_folder)
}

fn chmod(entry: Option<Entry>, mode: u64) -> Option<Attempt> {
    change(Change::Chmod, entry, |status| (status.mode() ^ mode as u32) & 0o7777 != 0)
}

fn chown(entry: Option<Entry>, user: u64, group: u64) -> Option<Attempt> {
    let differs = |new: u64, old: u32| ![u32::MAX, old].contains(&(new as u32));
    change(Change::Chmod, entry, |status| {
        differs(user, status.uid()) || differs(group, status.gid())
    })
}

fn link(from: Option<Entry>, to: Option<Entry>) -> Option<Attempt> {
    let to = to.filter(|to| to.status.is_none())?;
    match from {
        Some(from) => from.status.is_some().then_some(Attempt::Link { from, to }),
        // A file that had no name so far.
        None => Some(Attempt::Change(Change::Create, to)),
    }
}

fn rename(from: Option<Entry>, to: Option<Entry>, flags: u64) -> Option<Attempt> {
    let (from, to, flags) = (from?, to?, RenameFlags::from_bits_retain(flags as u32));
    let (source, swaps) = (from.status.as_ref()?, flags.contains(RenameFlags::EXCHANGE));
    let can_work = match &to.status {
        None => !swaps,
        Some(_) if flags.contains(RenameFlags::NOREPLACE) || from.path == to.path => false,
        Some(target) => swaps || source.is_dir() == target.is_dir(),
    };
    can_work.then_some(Attempt::Rename { from, to, swaps })
}
