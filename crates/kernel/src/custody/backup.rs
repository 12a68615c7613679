//! Backups. One is itself a home, with its ledger in SQLite wherever the original's is.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use assize_ledger::{Ledger, Verified};
use assize_record::error::{Error, Result};
use rusqlite::{Connection, OpenFlags};

use crate::handle::Kernel;
use crate::machine::{make_private_folder, spell};

/// How the paths start that a backup leaves out: the ledger, which copies itself, and whatever is
/// made or fetched again, or belongs to running processes.
const LEFT_OUT: [&str; 9] = [
    "ledger.",
    "keys/ledger.",
    URL,
    "graph",
    "memory",
    "encoder",
    "running",
    "servers",
    "snapshots/journals/",
];
const URL: &str = "database.url";
/// How the files end that SQLite keeps beside a database.
const BESIDE: [&str; 3] = [".db-wal", ".db-shm", ".db-journal"];
/// How long to wait for a database that another process has locked.
const PATIENCE: Duration = Duration::from_secs(60);

impl Kernel {
    /// Copies the home, while others work in it, to a new or empty folder.
    pub fn back_up(&self, to: &Path) -> Result<Verified> {
        fill(to, &self.machine.store, |partial| {
            // The ledger comes first, so that each snapshot which it names is there to be copied.
            let verified = self.ledger.copy_to(partial)?;
            copy_folder(&self.machine.store, partial, "", &|name, from, to| {
                let left_out = LEFT_OUT.iter().any(|start| name.starts_with(start));
                match from {
                    _ if left_out || BESIDE.iter().any(|end| name.ends_with(end)) => Ok(()),
                    _ if name.ends_with(".db") => copy_database(from, to),
                    _ => copy_file(from, to),
                }
            })?;
            Ok(verified)
        })
    }

    /// Makes the home at `store`, which must be new or empty, from a backup that verifies.
    pub fn restore(store: &Path, from: &Path) -> Result<Verified> {
        if !["ledger.db", "keys/ledger.key"].iter().all(|name| from.join(name).is_file()) {
            let help = "give a folder that `assize ledger backup` made";
            return Err(Error::Input(format!("{} is not a backup; {help}", from.display())));
        }
        let from = from.canonicalize().map_err(Error::io(from))?;
        fill(store, &from, |partial| {
            let copy = |name: &str, from: &Path, to: &Path| match name {
                URL => Ok(()),
                _ => copy_file(from, to),
            };
            copy_folder(&from, partial, "", &copy)?;
            let check = || Ledger::open(partial)?.verify(&mut |_, _| {});
            check().map_err(|error| {
                let fault = error.to_string();
                let (fault, _) = fault.split_once(". To recover").unwrap_or((&fault, ""));
                Error::Refused(format!("that backup does not verify ({fault}); try another"))
            })
        })
    }
}

/// Has `make` fill a scratch folder inside `target`, and only then gives the files their places.
fn fill<T>(target: &Path, source: &Path, make: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let io = || Error::io(target);
    make_private_folder(target)?;
    let refuse = |fault| Err(Error::Input(format!("{} {fault}", target.display())));
    if fs::read_dir(target).map_err(io())?.next().is_some() {
        return refuse("is not empty; move it aside, or use another folder");
    }
    if target.canonicalize().map_err(io())?.starts_with(source) {
        fs::remove_dir(target).map_err(io())?;
        return refuse("lies inside what is to be copied; use another folder");
    }
    let partial = tempfile::Builder::new().prefix("partial").tempdir_in(target).map_err(io())?;
    let made = make(partial.path())?;
    let names = fs::read_dir(partial.path()).map_err(io())?.map(|file| Ok(file?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>().map_err(io())?;
    // With its database first and its keys last, a home that is half there is refused.
    names.sort_by_key(|name| (name != "ledger.db", name == "keys"));
    for name in names {
        fs::rename(partial.path().join(&name), target.join(&name)).map_err(io())?;
    }
    sync(target).map(|()| made)
}

/// Has `copy` copy each file, which it is given with its path from the top.
fn copy_folder(
    from: &Path,
    to: &Path,
    above: &str,
    copy: &dyn Fn(&str, &Path, &Path) -> Result<()>,
) -> Result<()> {
    make_private_folder(to)?;
    for file in fs::read_dir(from).map_err(Error::io(from))? {
        let file = file.map_err(Error::io(from))?;
        let (path, to) = (file.path(), to.join(file.file_name()));
        let name = format!("{above}{}", file.file_name().display());
        let copied = match (path.is_dir(), path.is_file()) {
            (true, _) => copy_folder(&path, &to, &format!("{name}/"), copy),
            (_, true) => copy(&name, &path, &to),
            _ => Ok(()),
        };
        match copied {
            // A live home removes what it no longer needs.
            Err(Error::Io { source, .. })
                if source.kind() == ErrorKind::NotFound && !path.exists() => {}
            copied => copied?,
        }
    }
    sync(to)
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let mut input = File::open(from).map_err(Error::io(from))?;
    let mut copy = || {
        let mut output = private_file(to)?;
        io::copy(&mut input, &mut output)?;
        // Snapshots know a large file by its time too.
        output.set_modified(input.metadata()?.modified()?)?;
        output.sync_all()
    };
    copy().map_err(Error::io(to))
}

/// Copies one state of a database that others may be writing.
fn copy_database(from: &Path, to: &Path) -> Result<()> {
    private_file(to).map_err(Error::io(to))?;
    let target = spell(&std::path::absolute(to).map_err(Error::io(to))?)?;
    let copy = || {
        let db = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        db.busy_timeout(PATIENCE)?;
        let mode: String = db.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
        db.execute("VACUUM INTO ?", [&target])?;
        Connection::open(&target)?.pragma_update(None, "journal_mode", mode)
    };
    copy().map_err(|error| Error::io(from)(io::Error::other(error)))?;
    sync(to)
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(Error::io(path))
}
