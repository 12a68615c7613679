//! The handle on a home, through which the ledger is read and written.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use assize_ledger::Ledger;
use assize_record::error::{Error, Result};
use assize_record::{Hash, Timestamp, lock};

use crate::journal::{Journal, Tx};
use crate::machine::Machine;

/// One handle on an Assize home. Any number may be open at once, in any number of processes.
pub struct Kernel {
    pub(crate) ledger: Ledger,
    pub(crate) machine: Machine,
    /// The agent calls over the network, so it cannot read the store for itself.
    pub(crate) served: bool,
    /// Where the ledger is a server's, only that can say whose token we have.
    pub(crate) ask_agent: Option<Box<dyn Fn() -> Result<String> + Send>>,
    verified: Mutex<Verified>,
}

/// Signed entries that a handle has already read and checked, so that a server does not do so for
/// each request. Whether a later entry has overruled one is still asked of the ledger each time.
#[derive(Default)]
pub(crate) struct Verified {
    /// The agents' names, by the hashes of their tokens.
    pub agents: HashMap<Hash, String>,
    /// The `seq` of the last constitution that an operator adopted, and its text.
    pub adopted: Option<(u64, String)>,
}

/// Who proposes, and from where.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Caller {
    /// The agent's name.
    pub agent: String,
    /// The session's id.
    pub session: String,
    /// What the session is for.
    pub purpose: String,
    /// The working folder.
    pub cwd: PathBuf,
}

impl Kernel {
    /// Opens the home of `machine`, and creates it on first use.
    pub fn on(machine: Machine) -> Result<Self> {
        Self::with(Ledger::open_at(&machine.store, machine.database.as_deref())?, machine)
    }

    /// A handle that reads a server's ledger, and refuses to write.
    pub fn reading(
        machine: Machine,
        server: Arc<dyn assize_ledger::Source>,
        agent: impl Fn() -> Result<String> + Send + 'static,
    ) -> Result<Self> {
        let kernel = Self::with(Ledger::elsewhere(server), machine)?;
        Ok(Self { ask_agent: Some(Box::new(agent)), ..kernel })
    }

    fn with(ledger: Ledger, mut machine: Machine) -> Result<Self> {
        machine.store = machine.store.canonicalize().map_err(Error::io(&machine.store))?;
        Ok(Self { ledger, machine, served: false, ask_agent: None, verified: Mutex::default() })
    }

    /// Its machine.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The time now.
    pub fn now(&self) -> Timestamp {
        self.journal().now()
    }

    /// The ledger, to read and to prove.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The ledger's entries, with their types.
    pub fn journal(&self) -> Journal<'_> {
        Journal { reader: self.ledger.reader(), machine: &self.machine }
    }

    /// Runs one transaction, and returns once it is durable.
    pub fn write<T>(&mut self, work: impl FnOnce(&mut Tx<'_, '_>) -> Result<T>) -> Result<T> {
        let (machine, urgent) = (&self.machine, &mut Vec::new());
        let result = self.ledger.write(|ledger| work(&mut Tx { ledger, machine, urgent }))?;
        if !urgent.is_empty() {
            (machine.alert)(machine, urgent);
        }
        Ok(result)
    }

    pub(crate) fn verified(&self) -> MutexGuard<'_, Verified> {
        lock(&self.verified)
    }
}
