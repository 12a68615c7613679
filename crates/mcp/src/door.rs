//! What the calls to one server share: its runners, and the processes that it started.

use std::path::PathBuf;
use std::sync::Arc;

use assize_record::error::{Error, Result};
use assize_runner::{Background, Cancel, Pool, Runner};
use serde_json::Value;
use url::Url;

/// The server. Sessions live in the ledger, so all that it holds is the processes that it started.
#[derive(Clone)]
pub struct Door {
    /// Where new sessions act.
    pub(crate) cwd: PathBuf,
    pub(crate) pool: Pool,
    /// The HTTP server that it is part of. There each request says who calls.
    pub(crate) http: Option<Http>,
    /// The processes that its sessions have started.
    pub background: Background,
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
    pub fn new(cwd: PathBuf, pool: Pool, http: Option<Http>) -> Self {
        Self { cwd, pool, http, background: Background::default(), closed: Cancel::default() }
    }

    /// What ends one call's action. Closing the door does so too.
    pub fn cancel(&self) -> Cancel {
        self.closed.child()
    }

    /// Ends the actions that are running, so that their receipts are sealed.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Ends every process that a session started.
    pub fn end_processes(&self) -> Result<()> {
        let any = self.background.end_all();
        if any { self.pool.lend(|runner| self.background.settle(runner)) } else { Ok(()) }
    }
}

/// Lends `work`, on a thread that may block, a runner that acts for the `bearer` if there is one.
pub async fn lend_to<T: Send + 'static>(
    pool: Pool,
    bearer: Option<Bearer>,
    work: impl FnOnce(&mut Runner) -> Result<T> + Send + 'static,
) -> Result<T> {
    let present = |runner: &mut Runner| {
        if let Some(Bearer(token)) = bearer {
            runner.kernel_mut().present(token.as_deref());
        }
        work(runner)
    };
    let failed = |panic| Error::Refused(format!("Assize failed, which is no yes: {panic}"));
    tokio::task::spawn_blocking(move || pool.lend(present)).await.map_err(failed)?
}
