//! The ledger in a database, shared by any number of threads, processes and, on PostgreSQL, nodes.

mod anchor;
mod copy;
mod create;
mod database;
mod elsewhere;
mod erase;
mod group;
mod head;
mod home;
mod index;
mod pool;
mod postgres;
mod publish;
mod reader;
mod rotate;
mod sqlite;
mod stored;
#[cfg(test)]
mod tests;
mod tx;
mod verify;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use assize_record::Hash;

pub use self::create::Invitation;
use self::database::Location;
use self::elsewhere::Elsewhere;
pub use self::elsewhere::Source;
use self::group::Queue;
use self::home::Home;
use self::pool::Pool;
pub use self::reader::{Query, Reader};
pub use self::tx::{Draft, Tx};
use crate::Error;
use crate::key::Signer;

/// How long to wait for another process. Hosts run a command whose hook times out, so this must
/// end first.
const PATIENCE: Duration = Duration::from_secs(20);

/// The ledgers that this process has open.
static OPEN: Mutex<Vec<Weak<Store>>> = Mutex::new(Vec::new());

/// A handle on the ledger of a home. The handles of one process share connections and commits.
pub struct Ledger(Backing);

enum Backing {
    Here(Arc<Store>),
    Elsewhere(Elsewhere),
}

struct Store {
    home: Home,
    pool: Pool,
    /// The key that signed the outside checkpoint when that was last read.
    signer: Mutex<Arc<Signer>>,
    queue: Queue,
    node: Option<Hash>,
}

impl Ledger {
    /// Opens the ledger of `home`, and on first use creates both. A ledger whose database or key
    /// has gone is an error, never a reason to start another.
    pub fn open(home: &Path) -> Result<Self, Error> {
        Self::open_at(home, None)
    }

    /// The same, in the PostgreSQL database at `url` if that is given, whatever the home says.
    pub fn open_at(home: &Path, url: Option<&str>) -> Result<Self, Error> {
        let home = Home::new(home)?;
        let location = Location::of(&home, url)?;
        let same =
            |store: &Arc<Store>| store.home == home && store.pool.location.url() == location.url();
        let find = |open: &[Weak<Store>]| open.iter().filter_map(Weak::upgrade).find(same);
        if let Some(store) = find(&locked(&OPEN)) {
            return Ok(Self(Backing::Here(store)));
        }
        let new = Store::open(&home, &location).map_err(|error| advise(&home, &location, error))?;
        let mut open = locked(&OPEN);
        Ok(Self(Backing::Here(find(&open).unwrap_or_else(|| {
            let new = Arc::new(new);
            open.retain(|store| store.strong_count() > 0);
            open.push(Arc::downgrade(&new));
            new
        }))))
    }

    /// Runs `f` as the only writer, and never twice. What it appends is durable when this returns
    /// `Ok`, and is rolled back if `f` fails. A log that was cut or replaced is refused before `f`
    /// runs. After [`Error::Unacknowledged`] the entries may stand or not.
    ///
    /// Writers on other threads may share the commit. `f` sees what they appended, and what it
    /// returns is held back until that is durable too. It must not use another handle to write.
    pub fn write<T, E: From<Error>>(
        &mut self,
        f: impl FnOnce(&mut Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.store()?.write(f)
    }

    /// Reads what is committed.
    pub fn reader(&self) -> Reader<'_> {
        match &self.0 {
            Backing::Here(store) => Reader::new(&store.pool),
            Backing::Elsewhere(elsewhere) => Reader::new(elsewhere),
        }
    }

    /// Where the entries are: a file, or a URL without its password.
    pub fn location(&self) -> String {
        match &self.0 {
            Backing::Here(store) => store.pool.location.name(),
            Backing::Elsewhere(Elsewhere(source)) => source.name(),
        }
    }

    /// What tells this home from others, if the ledger is in a database that they may share.
    pub fn node(&self) -> Option<Hash> {
        self.store().ok()?.node
    }
}

impl Store {
    fn open(home: &Home, location: &Location) -> Result<Self, Error> {
        let signer = match home.signer()? {
            Some(signer) => signer,
            None => create::ledger(home, location)?,
        };
        let pool = Pool::open(location.clone())?;
        let node = || create::check_owner(&pool, location, &signer).and_then(|()| home.node());
        let node = location.url().map(|_| node()).transpose()?;
        let signer = Mutex::new(Arc::new(signer));
        Ok(Self { home: home.clone(), pool, signer, queue: Queue::default(), node })
    }

    fn advise(&self, error: Error) -> Error {
        advise(&self.home, &self.pool.location, error)
    }
}

/// Adds the way to recover to a fault.
fn advise(home: &Home, location: &Location, mut error: Error) -> Error {
    if let Error::Fault { what, .. } = &mut error {
        let (name, home) = (location.name(), home.path().display());
        if what.starts_with(anchor::FILE) {
            *what += ". To recover, put back a copy of it, or have a person run `assize repair`";
            return error;
        }
        let with = if location.url().is_some() { "" } else { ", with ledger.db-wal," };
        *what = format!(
            "{what}. To recover, put back the newest copy of {name}{with} or of the file that was \
             lost, and run `assize verify`; or move {home} aside, keep it as evidence, and run \
             `assize ledger restore BACKUP`"
        );
    }
    error
}

/// No state here is left half changed by a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
