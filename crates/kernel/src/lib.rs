//! The kernel runs the flow of an action, and is the ledger's only writer:
//!
//! ```text
//! parse -> look -> gate -> seal verdict -> snapshot -> run confined -> seal receipt
//! ```
//!
//! It keeps no state of its own. Sessions, holds, nonces and spent verdicts are read from the
//! ledger, inside the transaction that acts on them.

mod activity;
mod aftermath;
mod agent;
mod audit;
mod authorship;
mod conceal;
pub mod custody;
mod disk;
pub mod dossier;
pub mod drift;
mod epoch;
mod erase;
mod error;
mod execute;
mod gather;
mod governance;
mod graph;
mod health;
mod history;
mod hold;
mod host;
pub mod inbox;
mod irreversible;
mod journal;
mod judge;
mod machine;
mod mask;
mod memory;
pub mod observe;
mod operator;
pub mod organ;
mod parallel;
pub mod passkey;
mod policy;
mod preview;
mod prompt_code;
mod query;
mod reason;
mod receipt;
mod records;
mod recover;
pub mod relay;
pub mod report;
mod roster;
mod scan;
mod selection;
mod session;
mod settings;
pub mod signin;
mod standing;
mod status;
pub mod think;
pub mod timeline;
mod undo;
pub mod witness;

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use assize_ledger::Ledger;
use assize_record::Hash;
use assize_workspace::Site;

pub use agent::Agent;
pub use assize_ledger::Sealed;
pub use assize_remote::ModelSettings;
pub use assize_sandbox::{Cancel, Started, Streams, catch_interrupts, enter_if_supervisor};
pub use assize_workspace::look::committed;
pub use audit::{Audit, Mismatch, Source};
pub use erase::{Erasure, Quote};
pub use error::{Error, Result};
pub use execute::{Done, Order, Scope};
pub use graph::{
    AgentScore, Argument, ArgumentClaim, Consequence, Edge, Fall, Graph, Impact, Remembered, Why,
};
pub use health::{Health, folder_in_store, path_in_store, site_of};
pub use history::{Filter, Line, Story};
pub use hold::{Hold, HoldState, Review};
pub use host::{Answer, HostCall, HostResult, Reach};
pub use journal::Filed;
pub use judge::{Decision, Proposal};
pub use memory::{
    Happening, Inspection, Kept, Life, MemoryAudit, MemoryReview, Metabolized, Petitioned,
    Recalled, Recollection, Seeking, Wording,
};
pub use operator::{SHORTEST_PASSPHRASE, Signer};
pub use preview::Preview;
pub use reason::{
    ActDecision, ActReview, Briefing, Conclusion, Earlier, LazyEncoder, Progress, Situation,
    Watcher,
};
pub use records::Entrust;
pub use roster::Operator;
pub use selection::Selection;
pub use session::{Opening, SessionState, Ticket};
pub use status::{SessionSummary, Status};
pub use undo::{Foreign, Named, UndoPlan};

use machine::Machine;

/// One handle on an Assize home. Any number may be open at once, in any number of processes.
pub struct Kernel {
    ledger: Ledger,
    machine: Machine,
    /// The way to the server that has the ledger, in remote mode.
    client: Option<Arc<relay::Client>>,
    verified: Mutex<Verified>,
}

/// Signed entries that a handle has already read and checked, so that a server does not do so for
/// each request. Whether a later entry has overruled one is still asked of the ledger each time.
#[derive(Default)]
struct Verified {
    /// The agents' names, by the hashes of their tokens.
    agents: HashMap<Hash, String>,
    /// The `seq` of the last constitution that an operator adopted, and its text.
    adopted: Option<(u64, String)>,
}

/// Who proposes, and from where.
#[derive(Clone, Debug)]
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

impl Caller {
    /// The session's `constitutional_chain_id`, before it rests on any act.
    pub(crate) fn chain_id(&self) -> String {
        format!("chain:{}", self.session)
    }
}

impl Kernel {
    /// Opens the home that this process's environment names, and creates it on first use.
    pub fn open() -> Result<Self> {
        Self::on(Machine::of_this_process()?)
    }

    fn on(mut machine: Machine) -> Result<Self> {
        let client = relay::Client::of(&machine)?.map(Arc::new);
        machine.name = client.as_ref().map(|client| client.machine.clone());
        let ledger = match client.clone() {
            Some(client) => Ledger::elsewhere(client),
            None => Ledger::open_at(&machine.store, machine.database.as_deref())?,
        };
        machine.store = machine.store.canonicalize().map_err(Error::io(&machine.store))?;
        Ok(Self { ledger, machine, client, verified: Mutex::default() })
    }

    fn verified(&self) -> MutexGuard<'_, Verified> {
        self.verified.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where the state lives.
    pub fn store(&self) -> &Path {
        &self.machine.store
    }

    /// The user's home.
    pub fn home(&self) -> &Path {
        &self.machine.home
    }

    /// The ledger, to read and to prove.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }
}

/// Sets up what nearly every verdict needs. A process that lives for one verdict can have another
/// thread do that, while it opens the ledger.
pub fn warm_up() {
    assize_effects::warm_up();
    assize_gate::warm_up();
}

/// Reads a small text file that a person may have saved: a policy, settings, a part of an act.
pub fn read_text(path: &Path) -> Result<String> {
    let (mut bytes, limit) = (Vec::new(), assize_record::limits::RECORD_BYTES);
    let file = std::fs::File::open(path).map_err(Error::io(path))?;
    file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
    let bad = |fault: &dyn std::fmt::Display| Error::Input(format!("{}: {fault}", path.display()));
    if bytes.len() > limit {
        return Err(bad(&format!("it is over the limit of {limit} bytes")));
    }
    assize_evidence::decode(&bytes).map_err(|error| bad(&error))
}

/// A path as the ledger spells it.
fn spell(path: &Path) -> Result<String> {
    let not_text = || Error::Input(format!("the path {} is not UTF-8; rename it", path.display()));
    path.to_str().map(str::to_owned).ok_or_else(not_text)
}

/// The workspace, or the folder where there is none.
fn root(site: &Site) -> Result<String> {
    spell(site.workspace.as_ref().unwrap_or(&site.cwd))
}
