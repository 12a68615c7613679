//! What the calls to one server share: its kernels, and the processes that it started.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use assize_kernel::{Cancel, Error, Kernel, Result};
use assize_record::lock;
use serde_json::Value;
use url::Url;

use crate::background::Background;

/// How many kernels are kept open while nobody uses them.
const MOST_IDLE: usize = 16;

/// The server. Sessions live in the ledger, so all that it holds is the processes that it started.
#[derive(Clone)]
pub struct Door {
    /// Where new sessions act.
    pub(crate) cwd: PathBuf,
    pub(crate) kernels: Pool,
    /// The HTTP server that it is part of. There each request says who calls.
    pub(crate) http: Option<Http>,
    pub(crate) background: Background,
    /// Cancelled once the client has gone, or the server stops.
    pub(crate) closed: Cancel,
}

/// The HTTP server that a door is part of.
#[derive(Clone)]
pub struct Http {
    /// Where people and agents reach it.
    pub url: Url,
    /// Hears of each call of a tool, with its result unless it was refused.
    pub on_call: Arc<OnCall>,
}

type OnCall = dyn Fn(&str, Option<&Value>) + Send + Sync;

/// The token with which a request was let in. With none, it acts as `local`.
#[derive(Clone)]
pub struct Bearer(pub Option<String>);

impl Door {
    /// A door whose sessions act in `cwd`.
    pub fn new(cwd: PathBuf, kernels: Pool, http: Option<Http>) -> Self {
        Self { cwd, kernels, http, background: Background::default(), closed: Cancel::default() }
    }

    /// What ends one call's action. Closing the door does so too.
    pub fn cancel(&self) -> Cancel {
        self.closed.child()
    }

    /// Ends the actions that are running, so that their receipts are sealed.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Ends the processes of sessions that have lapsed, even if no further call comes.
    pub fn reap(&self, kernel: &mut Kernel) -> Result<()> {
        if self.background.has_lapsed(kernel)? { self.background.settle(kernel) } else { Ok(()) }
    }

    /// Ends every process that a session started.
    pub fn end_processes(&self) -> Result<()> {
        let any = self.background.end_all();
        if any { self.kernels.lend(|kernel| self.background.settle(kernel)) } else { Ok(()) }
    }
}

/// Kernels that are lent to one caller at a time.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Kernel>>>);

impl Pool {
    /// Lends `work` a kernel.
    pub fn lend<T>(&self, work: impl FnOnce(&mut Kernel) -> Result<T>) -> Result<T> {
        let idle = lock(&self.0).pop();
        let mut kernel = idle.map_or_else(Kernel::open, Ok)?;
        let result = work(&mut kernel);
        let mut idle = lock(&self.0);
        match result {
            // The ledger may have been moved, which only a newly opened kernel finds.
            Err(Error::Ledger(_)) => idle.clear(),
            _ if idle.len() < MOST_IDLE => idle.push(kernel),
            _ => {}
        }
        result
    }

    /// The same, on a thread that may block, with a kernel that acts for the `bearer` if there is one.
    pub async fn lend_to<T: Send + 'static>(
        self,
        bearer: Option<Bearer>,
        work: impl FnOnce(&mut Kernel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let present = |kernel: &mut Kernel| {
            if let Some(Bearer(token)) = bearer {
                kernel.present(token.as_deref());
            }
            work(kernel)
        };
        let failed = |panic| Error::Refused(format!("Assize failed, which is no yes: {panic}"));
        tokio::task::spawn_blocking(move || self.lend(present)).await.map_err(failed)?
    }
}
