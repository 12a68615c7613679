//! Git's reftable format, which gix does not have. `Documentation/technical/reftable` in git's
//! sources describes it.
//!
//! Refs and reflogs lie in a stack of tables that never change. A later table overrides an earlier
//! one, and `tables.list` gives their order. Reflogs go in and out as the lines of an ordinary
//! repository's log files, so that callers need know only one form.

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};

use self::read::Table;
pub use self::write::Update;

/// The folder of the stack, in a git folder.
pub const FOLDER: &str = "reftable";
/// The file in it that names the tables, oldest first.
pub const LIST: &str = "tables.list";
/// What the file `HEAD` holds in place of a branch, to keep older versions of git out.
pub const PLACEHOLDER: &[u8] = b"ref: refs/heads/.invalid";

/// How often a stack is read again because a table went while it was being read.
pub const TRIES: usize = 8;

/// What a ref points at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// An object and, if that is a tag, what it leads to.
    Id(ObjectId, Option<ObjectId>),
    /// Another ref.
    Symbolic(BString),
}

/// A ref as it was last written.
#[derive(Clone, Debug)]
pub struct Record {
    /// What it points at.
    pub value: Value,
    /// The number of the transaction that wrote it.
    pub update: u64,
}

/// Reflog lines by ref and transaction. None deletes the line of an earlier table.
type Lines = BTreeMap<(BString, u64), Option<Vec<u8>>>;

/// The tables of one git folder, oldest first. Each method gives None if a table is damaged.
pub struct Stack {
    tables: Vec<(BString, Table)>,
}

impl Stack {
    /// Reads the stack of the git folder `git` from the disk.
    pub fn open(git: &Path) -> io::Result<Self> {
        let folder = git.join(FOLDER);
        let read = |name: &OsStr| {
            let path = folder.join(name);
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("{}: {error}", path.display()))
            };
            fs::read(&path).map(Some).map_err(named)
        };
        let mut loaded = Self::load(read);
        // Git deletes the tables that it has merged, once the list no longer names them.
        for _ in 1..TRIES {
            if loaded.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
                loaded = Self::load(read);
            }
        }
        loaded?.ok_or_else(|| damaged(git))
    }

    /// Reads a stack through `read`, which gives the file of a name in the stack's folder.
    pub fn load<E>(read: impl Fn(&OsStr) -> Result<Option<Vec<u8>>, E>) -> Result<Option<Self>, E> {
        let Some(list) = read(LIST.as_ref())? else { return Ok(None) };
        let mut tables = Vec::new();
        for name in list.lines().filter(|name| !name.is_empty()) {
            let bytes = if name.contains(&b'/') { None } else { read(OsStr::from_bytes(name))? };
            let Some(table) = bytes.and_then(Table::new) else { return Ok(None) };
            tables.push((name.into(), table));
        }
        // There is always a table, since there is always a `HEAD`.
        let Some((_, first)) = tables.first() else { return Ok(None) };
        let one_hash = tables.iter().all(|(_, table)| table.hash == first.hash);
        Ok(one_hash.then_some(Self { tables }))
    }

    /// Every ref.
    pub fn refs(&self) -> Option<BTreeMap<BString, Record>> {
        let mut refs = BTreeMap::new();
        for (_, table) in &self.tables {
            for (name, record) in table.refs(None)? {
                match record {
                    Some(record) => refs.insert(name, record),
                    None => refs.remove(&name),
                };
            }
        }
        Some(refs)
    }

    /// The ref with this full name, if there is one.
    pub fn find(&self, name: &[u8]) -> Option<Option<Record>> {
        for (_, table) in self.tables.iter().rev() {
            if let Some((_, record)) = table.refs(Some(name))?.pop() {
                return Some(record);
            }
        }
        Some(None)
    }

    /// The reflog of one ref, oldest line first.
    pub fn log(&self, name: &[u8]) -> Option<Vec<u8>> {
        Some(self.lines(0, Some(name))?.into_values().flatten().flatten().collect())
    }

    /// The refs whose reflogs are shorter in `later`.
    pub fn logs_cut_in(&self, later: &Self) -> Option<Vec<BString>> {
        // Most lines lie in the oldest tables, which both stacks usually share.
        let pairs = self.tables.iter().zip(&later.tables);
        let shared = pairs.take_while(|((a, old), (b, new))| a == b && old == new).count();
        let (old, new) = (self.lines(shared, None)?, later.lines(shared, None)?);
        let dropped = old.iter().filter(|(key, line)| line.is_some() && new.get(key) != Some(line));
        let deleted = new.iter().filter(|(key, line)| line.is_none() && !old.contains_key(key));
        let names: BTreeSet<_> = dropped.chain(deleted).map(|((name, _), _)| name).collect();
        if names.is_empty() {
            return Some(Vec::new());
        }
        let (old, new) = (self.logs()?, later.logs()?);
        let shrank = |name: &&BString| {
            new.get(*name).map_or(0, Vec::len) < old.get(*name).map_or(0, Vec::len)
        };
        Some(names.into_iter().filter(shrank).cloned().collect())
    }

    /// Every reflog.
    pub fn logs(&self) -> Option<BTreeMap<BString, Vec<u8>>> {
        let mut logs = BTreeMap::<_, Vec<u8>>::new();
        for ((name, _), line) in self.lines(0, None)? {
            if let Some(line) = line {
                logs.entry(name).or_default().extend(line);
            }
        }
        Some(logs)
    }

    /// What all but the first `skipped` tables say of the reflog of one ref, or of all.
    fn lines(&self, skipped: usize, only: Option<&[u8]>) -> Option<Lines> {
        let mut lines = Lines::new();
        for (_, table) in self.tables.iter().skip(skipped) {
            table.add_lines(only, &mut lines)?;
        }
        Some(lines)
    }
}

/// The error for a stack in the git folder `git` that does not parse.
pub fn damaged(git: &Path) -> io::Error {
    let folder = git.join(FOLDER);
    let message = format!("the refs in {} are damaged, or of a newer version", folder.display());
    io::Error::new(io::ErrorKind::InvalidData, message)
}
