//! Which resident process may serve a caller.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use assize_kernel::Machine;
use assize_record::Hash;

/// The folder of the store with the sockets. Only its user can enter it, and no confined command
/// can put anything there.
pub(super) const FOLDER: &str = "resident";
/// With the value `off`, each call does its own work.
const SWITCH: &str = "ASSIZE_RESIDENT";

/// How the variables begin that libraries read from their process, and not from a `Machine`. The
/// resident process has its callers' values of these, and no others.
const PROCESS_VARIABLES: &[&str] = &[
    "HOME=",
    "ASSIZE_HOME=",
    "ASSIZE_DATABASE_URL=",
    "TMPDIR=",
    "SQLITE_TMPDIR=",
    "XDG_CONFIG_HOME=",
    "XDG_DATA_HOME=",
    "GIT_",
    "SSL_",
    "LD_",
    "FAKETIME",
    "ALL_PROXY=",
    "HTTP_PROXY=",
    "HTTPS_PROXY=",
    "NO_PROXY=",
];

/// Those among them that only git's own programs read. Hosts and terminals differ in these.
const OF_OTHER_PROGRAMS: &[&str] =
    &["GIT_EDITOR=", "GIT_PAGER=", "GIT_ASKPASS=", "GIT_TERMINAL_PROMPT=", "GIT_SSH"];

/// The limits that a new process would have too. That of open files need only be the usual or more.
const LIMITS: &[&str] = &["Max cpu time", "Max file size", "Max data size", "Max address space"];
const OPEN_FILES: (&str, u64) = ("Max open files", 1024);
/// The lines of a process's status that say what it may do.
const RIGHTS: &[&str] = &["Umask", "Uid", "Gid", "Groups", "CapEff", "Seccomp", "Seccomp_filters"];
/// A process that is traced or may be under Landlock has bounds that its status does not show.
const UNSET: &[&str] = &["TracerPid", "NoNewPrivs"];
const VIEWS: &[&str] = &["ns/mnt", "ns/net", "ns/pid", "ns/user", "root"];

pub(super) struct Address {
    pub name: String,
    pub folder: PathBuf,
    pub program: PathBuf,
    /// The other name by which this program was called, or else the same.
    pub called: PathBuf,
    pub variables: Vec<(OsString, OsString)>,
    pub rights: Hash,
}

impl Address {
    /// That of the resident process for this one. None if it is to have none.
    pub fn of_this_process(machine: &Machine) -> Option<Self> {
        let is_on = machine.env.get(SWITCH).is_none_or(|value| value != "off");
        // The resident process works in another folder.
        (is_on && machine.store.is_absolute() && machine.home.is_absolute()).then_some(())?;
        let (rights, program) = (rights_of("self")?, std::env::current_exe().ok()?);
        let called = std::env::args_os().next().map(PathBuf::from).filter(|it| it.is_absolute());
        let called = called.unwrap_or_else(|| program.clone());
        let mut variables = Vec::from_iter(std::env::vars_os().filter(|it| is_of_process(&it.0)));
        variables.sort();
        let binary = version(&fs::metadata("/proc/self/exe").ok()?);
        let all = format!("{rights} {program:?} {binary:?} {called:?} {variables:?}");
        let (name, folder) = (Hash::of(all).to_string(), machine.store.join(FOLDER));
        Some(Self { name: name.get(..32)?.into(), folder, program, called, variables, rights })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    /// How many resident processes of this home have other addresses. It removes what any that was
    /// killed has left.
    pub fn others(&self) -> u32 {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        let mut count = 0;
        for path in files.filter(|it| it.extension().is_some() && *it != self.lock()) {
            let Ok(file) = File::open(&path) else { continue };
            match file.try_lock() {
                Ok(()) => drop([path.with_extension(""), path].map(fs::remove_file)),
                Err(_) => count += 1,
            }
        }
        count
    }

    /// The file that its process keeps locked.
    pub fn lock(&self) -> PathBuf {
        self.socket().with_extension("lock")
    }

    /// Binds or connects. A socket's path may have only about 100 bytes, so this gives a short one.
    pub fn with_socket<T>(&self, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
        let folder = File::open(&self.folder)?;
        let status = folder.metadata()?;
        if status.uid() != rustix::process::geteuid().as_raw() || status.mode() & 0o077 != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        open(format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), self.name).into())
    }
}

fn is_of_process(name: &OsStr) -> bool {
    let name = [&name.as_bytes().to_ascii_uppercase()[..], b"="].concat();
    let is_in = |table: &[&str]| table.iter().any(|start| name.starts_with(start.as_bytes()));
    is_in(PROCESS_VARIABLES) && !is_in(OF_OTHER_PROGRAMS)
}

/// What differs once a file has been replaced or written to. The inode comes first.
pub(super) fn version(status: &Metadata) -> (u64, u64, i64, i64) {
    (status.ino(), status.len(), status.mtime(), status.mtime_nsec())
}

/// A digest of what a process may do and see: its user, its filters of system calls, its limits and
/// its namespaces. Each sandbox changes one of them. None if that cannot be told, as without Linux.
pub(super) fn rights_of(process: &str) -> Option<Hash> {
    let folder = Path::new("/proc").join(process);
    // These files have no size to ask for.
    let read = |name: &str| {
        let (file, mut text) = (File::open(folder.join(name)).ok()?, Vec::with_capacity(4096));
        file.take(1 << 20).read_to_end(&mut text).ok().map(|_| text)
    };
    let (status, limits) = (read("status")?, String::from_utf8(read("limits")?).ok()?);
    let files = limits.split_once(OPEN_FILES.0)?.1.split_whitespace().next()?.parse::<u64>();
    files.ok().filter(|files| *files >= OPEN_FILES.1)?;
    let limits = limits.lines().filter(|line| LIMITS.iter().any(|name| line.starts_with(name)));
    let (status, mut all) =
        (String::from_utf8_lossy(&status), String::from_iter(limits).into_bytes());
    let mut found = 0;
    for (name, value) in status.lines().filter_map(|line| line.split_once(":\t")) {
        if RIGHTS.contains(&name) || UNSET.contains(&name) && value == "0" {
            all.extend([value, "\n"].concat().bytes());
            found += 1;
        }
    }
    for view in VIEWS {
        all.extend(fs::read_link(folder.join(view)).ok()?.as_os_str().as_bytes());
    }
    all.extend(read("attr/current").unwrap_or_default());
    (found == RIGHTS.len() + UNSET.len()).then(|| Hash::of(all))
}
