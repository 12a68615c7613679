//! SQLite databases, which are kept as one unit with their `-wal`, `-shm` and `-journal` files.
//!
//! A snapshot holds a database's *image*: its pages as of the last commit, wherever they lay. So a
//! checkpoint is no change. `capture` makes an image and `restore` writes one back. `open` keeps
//! track of the databases that a server has open.

mod capture;
mod open;
mod restore;
mod rows;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

pub(crate) use self::capture::{Image, Scratch, capture, create, recover, write_image};
pub(crate) use self::open::{PARTS, is_as_found, is_nameless, is_same_file};
pub(crate) use self::restore::rewrite;
pub(crate) use self::rows::{Counts, count_rows, row_counts};
use crate::system::{self, Opened};
use crate::tree::{Counters, Node, Stamp, UNREAD};

pub(crate) const WAL: &str = "-wal";
pub(crate) const SHM: &str = "-shm";
const JOURNAL: &str = "-journal";
/// What SQLite adds to a database's name for each of its side files.
pub(crate) const SIDES: [&str; 3] = [WAL, SHM, JOURNAL];
/// The side files without which the database may not be whole. The other is only an index.
pub(crate) const LOGS: [&str; 2] = [WAL, JOURNAL];

const COUNTERS: [usize; 4] = [24, 40, 92, 96];

/// The first bytes of a database.
#[derive(Clone, Copy)]
pub(crate) struct Header(pub [u8; 100]);

/// How many pages of the database that begins with `start` hold rows, and not its schema or nothing.
pub(crate) fn used_pages(start: &[u8]) -> u64 {
    let header = Header(start.first_chunk().copied().unwrap_or([0; 100]));
    let [all, free] = [28, 36].map(|at| u64::from(u32::from_be_bytes(header.word(at))));
    all.saturating_sub(free + 1)
}

impl Header {
    fn read(file: &File) -> io::Result<Option<Self>> {
        let mut header = Self([0; 100]);
        match file.read_exact_at(&mut header.0, 0) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            read => read.map(|()| Some(header).filter(Self::is_valid)),
        }
    }

    pub fn is_valid(&self) -> bool {
        let size = self.page_size();
        self.0.starts_with(b"SQLite format 3\0") && size >= 512 && size.is_power_of_two()
    }

    fn word(&self, at: usize) -> [u8; 4] {
        self.0.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default()
    }

    fn page_size(&self) -> u32 {
        match u32::from_be_bytes(self.word(16)) >> 16 {
            1 => 65536,
            size => size,
        }
    }

    /// The size that it says its file has.
    fn bytes(&self) -> u64 {
        u64::from(u32::from_be_bytes(self.word(28))) * u64::from(self.page_size())
    }

    fn is_wal(&self) -> bool {
        self.0[19] == 2
    }

    fn counters(&self) -> Counters {
        COUNTERS.map(|at| self.word(at))
    }
}

/// The name or path of one of a database's side files.
pub(crate) fn side(database: impl AsRef<OsStr>, suffix: &str) -> PathBuf {
    let mut name = database.as_ref().to_owned();
    name.push(suffix);
    name.into()
}

/// The database that a file of this name or path would be a side file of.
pub(crate) fn owner(name: &(impl AsRef<OsStr> + ?Sized)) -> Option<&Path> {
    let name = name.as_ref().as_bytes();
    let stem = SIDES.iter().find_map(|suffix| name.strip_suffix(suffix.as_bytes()))?;
    stem.last().is_some_and(|last| *last != b'/').then(|| Path::new(OsStr::from_bytes(stem)))
}

/// Whether a file of `size` bytes is a database, by its header.
pub(crate) fn is_database(file: &File, size: u64) -> bool {
    size >= 512 && Header::read(file).is_ok_and(|header| header.is_some())
}

pub(crate) fn is_at(path: &Path) -> bool {
    system::open_file(path).is_ok_and(|(file, status)| is_database(&file, status.len()))
}

/// Whether `path` is a database that its main file alone does not hold.
pub(crate) fn has_log(path: &Path) -> bool {
    // A journal that is kept between transactions begins with zeros.
    let is_used = |(file, _): (Opened, _)| {
        let mut first = [0];
        file.read_exact_at(&mut first, 0).is_ok() && first != [0]
    };
    LOGS.iter().any(|log| system::open_file(&side(path, log)).is_ok_and(is_used)) && is_at(path)
}

/// The unread node of a database, with a stamp that moves with its logs too.
pub(crate) fn status(path: &Path) -> io::Result<Node> {
    // The logs come first, since a checkpoint moves commits out of them into the main file.
    let logs = LOGS.map(|log| fs::symlink_metadata(side(path, log)).ok());
    let node = Node::new(UNREAD, &fs::symlink_metadata(path)?);
    let logs = logs.iter().flatten().filter(|log| log.is_file()).map(Stamp::of);
    Ok(Node { stamp: logs.fold(node.stamp, Stamp::with_log), ..node })
}

/// Which of a database's files other processes have locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// None. A connection in rollback mode holds no lock while it is idle.
    Idle,
    /// Both: it is open in WAL mode, and another connection can join in.
    Served,
    /// The main file: in a rollback transaction, in exclusive mode, or with its side files deleted.
    Locked,
    /// The `-shm` file: the side files are those of another database, which had this name.
    Foreign,
}

/// A database on the disk. It must be dropped after any [`system::keep_locks`] that it is used in.
pub(crate) struct Files<'a> {
    path: &'a Path,
    main: Opened,
    inode: u64,
    header: Header,
    shm: Option<Opened>,
}

impl<'a> Files<'a> {
    /// Fails with `InvalidData` if it is no database.
    pub fn open(path: &'a Path) -> io::Result<Self> {
        let (main, status) = system::open_file(path)?;
        let header = Header::read(&main)?.ok_or(io::ErrorKind::InvalidData)?;
        let shm = system::open_file(&side(path, SHM)).ok().map(|(file, _)| file);
        Ok(Self { path, main, inode: status.ino(), header, shm })
    }

    pub fn usage(&self) -> Use {
        let shm = || self.shm.as_ref().is_some_and(|shm| system::locker(shm).is_some());
        match (shm(), system::locker(&self.main).is_some()) {
            (true, true) if side(self.path, WAL).is_file() => Use::Served,
            (_, true) => Use::Locked,
            // Asked again, since a connection may have closed between the two questions.
            (true, false) if shm() => Use::Foreign,
            (_, false) => Use::Idle,
        }
    }

    /// SQLite uses a `-wal` file that it finds, whatever the header says.
    pub fn is_wal(&self) -> bool {
        self.header.is_wal() || side(self.path, WAL).exists()
    }

    /// Whether SQLite, given the path, would open this file, and no pipe or link beside it.
    fn is_safe_to_connect(&self) -> bool {
        let is_odd = |suffix: &&str| {
            fs::symlink_metadata(side(self.path, suffix)).is_ok_and(|status| !status.is_file())
        };
        !SIDES.iter().any(is_odd)
            && fs::symlink_metadata(self.path).is_ok_and(|status| status.ino() == self.inode)
    }
}

/// Another process that has the file at `path` open, as a message names it.
pub(crate) fn user_of(path: &Path) -> Option<String> {
    let (file, status) = system::open_file(path).ok()?;
    system::locker(&file).or_else(|| system::opener(path, status.ino()))
}

/// A connection that waits for no lock.
fn connect(path: &Path, access: OpenFlags) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NOFOLLOW)?;
    db.busy_timeout(Duration::ZERO)?;
    // Only pages are read and written, so a damaged schema need not stand in the way.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    Ok(db)
}

/// Reads the schema cookie, for which SQLite first locks the database and recovers it.
fn cookie(db: &Connection) -> rusqlite::Result<i32> {
    db.query_row("PRAGMA schema_version", [], |row| row.get(0))
}
