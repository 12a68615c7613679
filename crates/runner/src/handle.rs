//! The handle through which actions are run.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use assize_gate::Constitution;
use assize_kernel::{AttributeActor, Caller, Hold, Journal, Kernel, Machine, Opening, Ticket};
use assize_record::error::Result;
use assize_record::identity::{ActorClaim, ActorStanding};
use assize_snapshot::{Budget, Snapshot, Store, Watched};
use assize_workspace::Site;

use crate::connection::{KernelApi, connect};
use crate::resident;
use crate::secrets::mask_for_prose;
use crate::site::find_site;

/// Runs actions in any workspace of one machine. It keeps nothing of an action between two calls,
/// and reads no variable of its process, so one can serve many callers for as long as it likes.
pub struct Runner {
    /// Its way to the kernel.
    pub api: Box<dyn KernelApi>,
    scanner: Scanner,
    /// The process for which it acts.
    pub(crate) caller: u32,
    /// Whether it may connect to the databases of a workspace.
    pub(crate) reaches_servers: bool,
}

/// Who finds out what has changed in a workspace.
enum Scanner {
    /// It looks at every file.
    Itself,
    Watcher(Arc<Watched>),
    /// The resident process for this one, if there is any.
    Resident,
}

impl Runner {
    /// For the home that this process's environment names.
    pub fn open() -> Result<Self> {
        Ok(Self { scanner: Scanner::Resident, ..Self::on(Machine::of_this_process()?)? })
    }

    /// For the home of `machine`, which is made on first use.
    pub fn on(machine: Machine) -> Result<Self> {
        let (api, caller) = (connect(machine)?, std::process::id());
        Ok(Self { api, scanner: Scanner::Itself, caller, reaches_servers: true })
    }

    /// The same, but it looks only at what has changed in the workspaces that are `watched`.
    pub(crate) fn watching(machine: Machine, watched: &Arc<Watched>) -> Result<Self> {
        let (scanner, watched) = (Scanner::Watcher(watched.clone()), watched.clone());
        let credential_files = Arc::new(move |top: &Path| watched.credentials(top));
        Ok(Self { scanner, ..Self::on(Machine { credential_files, ..machine })? })
    }

    /// See [`KernelApi::kernel`].
    pub fn kernel(&self) -> &Kernel {
        self.api.kernel()
    }

    /// See [`KernelApi::kernel_mut`].
    pub fn kernel_mut(&mut self) -> &mut Kernel {
        self.api.kernel_mut()
    }

    /// The ledger's entries.
    pub fn journal(&self) -> Journal<'_> {
        self.kernel().journal()
    }

    /// Its machine.
    pub fn machine(&self) -> &Machine {
        self.kernel().machine()
    }

    /// The constitution that applies at `site`.
    pub fn constitution_at(&self, site: &Site) -> Result<Constitution> {
        self.kernel().constitution_in(site.workspace.as_deref())
    }

    /// The same for the folder `cwd`.
    pub fn constitution(&self, cwd: &Path) -> Result<Constitution> {
        self.constitution_at(&find_site(self.machine(), cwd)?)
    }

    /// The snapshots, with the budget of the constitution alone.
    pub fn store(&self) -> Result<Store> {
        self.store_under(&self.kernel().base_constitution()?)
    }

    pub(crate) fn store_under(&self, constitution: &Constitution) -> Result<Store> {
        let set = constitution.snapshots;
        let bytes = |mib: u32| u64::from(mib) << 20;
        let budget = Budget {
            file_bytes: bytes(set.file_mib),
            database_bytes: bytes(set.database_mib),
            snapshot_bytes: bytes(set.snapshot_mib),
            store_bytes: bytes(set.store_mib),
            reserve_bytes: bytes(set.reserve_mib),
            keep: Duration::from_secs(u64::from(set.keep_days) * 24 * 60 * 60),
        };
        let store = Store::open(&self.machine().store.join("snapshots"), budget)?;
        Ok(match &self.scanner {
            Scanner::Watcher(watched) => watched.with_servers(store),
            _ => store,
        })
    }

    /// Opens an MCP session whose actions run in `cwd`.
    pub fn open_session(&mut self, cwd: &Path, opening: Opening) -> Result<Ticket> {
        let (site, mask) = (find_site(self.machine(), cwd)?, mask_for_prose(self.machine(), cwd));
        let constitution = self.constitution_at(&site)?;
        self.kernel_mut().open_session(&site.cwd, &constitution, &mask, opening)
    }

    /// Takes a snapshot of the workspace at `site`, and of the paths `outside` it.
    pub fn snapshot<'a>(
        &self,
        store: &Store,
        site: &Site,
        outside: impl IntoIterator<Item = &'a String>,
        deadline: Option<Instant>,
    ) -> Result<Snapshot> {
        let outside = Vec::from_iter(outside.into_iter().map(PathBuf::from));
        Ok(match &self.scanner {
            Scanner::Itself => store.take(site, &outside, deadline)?,
            Scanner::Watcher(watched) => watched.take(store, site, &outside, deadline)?,
            Scanner::Resident => {
                resident::snapshot(self.machine(), store, (site, &outside), deadline)?
            }
        })
    }

    /// Checks who a call says that it is, and records that. None where it names nobody.
    pub fn attribute(
        &mut self,
        caller: &Caller,
        claim: ActorClaim,
    ) -> Result<Option<ActorStanding>> {
        let Caller { agent, session, .. } = caller.clone();
        self.api.send(AttributeActor { agent, session, claim })
    }

    /// The live holds that its agent may see.
    pub fn own_holds(&self) -> Result<Vec<Hold>> {
        Ok(self.kernel().scope()?.own(self.api.holds()?))
    }
}
