//! Clients of MCP servers, over standard streams or HTTP. Every call blocks.
//!
//! A connection is made on first use and kept for the life of the process.

mod connection;
mod process;
mod wire;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use connection::Connection;
pub use process::{Process, process};
pub use wire::Wire;

/// For how long a server that never answered is left alone, so that it delays one call, not all.
const REST: Duration = Duration::from_secs(30);

static POOL: LazyLock<Mutex<HashMap<Endpoint, Arc<Mutex<Slot>>>>> = LazyLock::new(Mutex::default);

/// How to reach a server.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Endpoint {
    /// A program that is started, and spoken to over its standard streams.
    Stdio {
        /// The program and its arguments.
        command: Vec<String>,
        /// Its working folder.
        cwd: PathBuf,
        /// Its whole environment.
        env: BTreeMap<String, String>,
    },
    /// Streamable HTTP.
    Http {
        /// The address.
        url: String,
        /// What each request carries.
        headers: BTreeMap<String, String>,
    },
}

/// Why a server gave no answer. Each message follows the server's name.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// It took too long.
    #[error("gave no answer in {} seconds", .0.as_secs())]
    Late(Duration),
    /// The caller gave up.
    #[error("was told to stop")]
    Cancelled,
    /// It answered with a protocol error.
    #[error("refused: {0}")]
    Refused(String),
    /// It could not be started or reached, or has gone.
    #[error("cannot be reached: {0}")]
    Unreachable(String),
}

/// A tool's result.
pub struct Reply {
    /// Its text. Content of other kinds is named, not given.
    pub text: String,
    /// The tool says that it failed.
    pub failed: bool,
}

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Open(Arc<Connection>),
    SilentSince(Instant),
}

impl Endpoint {
    /// The definitions of the server's tools, as it gives them now.
    pub fn tools(&self, limit: Duration) -> Result<Vec<Value>, Fault> {
        let list = || self.using(limit, |connection| connection.tools(limit));
        let reused = matches!(*lock(&self.slot()), Slot::Open(_));
        match list() {
            // It may have ended or been restarted since it was last used.
            Err(Fault::Unreachable(_)) if reused => list(),
            listed => listed,
        }
    }

    /// Calls a tool, once. The server is told to stop at `limit`, or when `over` says so.
    pub fn call(
        &self,
        tool: &str,
        arguments: &Value,
        limit: Duration,
        over: &dyn Fn() -> bool,
    ) -> Result<Reply, Fault> {
        self.using(limit, |connection| connection.call(tool, arguments, limit, over))
    }

    fn using<T>(
        &self,
        limit: Duration,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let connection = self.connection(limit)?;
        let done = work(&connection);
        if let Err(Fault::Late(_) | Fault::Unreachable(_)) = done {
            // It closes, and its processes end, once the other calls on it are over.
            let slot = self.slot();
            let mut slot = lock(&slot);
            if matches!(&*slot, Slot::Open(open) if Arc::ptr_eq(open, &connection)) {
                *slot = Slot::Empty;
            }
        }
        done
    }

    fn connection(&self, limit: Duration) -> Result<Arc<Connection>, Fault> {
        let slot = self.slot();
        let mut slot = lock(&slot);
        match &*slot {
            Slot::Open(connection) => return Ok(Arc::clone(connection)),
            Slot::SilentSince(then) if then.elapsed() < REST => return Err(Fault::Late(limit)),
            _ => {}
        }
        let opened = Connection::open(self, limit).map(Arc::new);
        *slot = match &opened {
            Ok(connection) => Slot::Open(Arc::clone(connection)),
            Err(Fault::Late(_)) => Slot::SilentSince(Instant::now()),
            Err(_) => Slot::Empty,
        };
        opened
    }

    fn slot(&self) -> Arc<Mutex<Slot>> {
        Arc::clone(lock(&POOL).entry(self.clone()).or_default())
    }
}

/// The A2A message that hands `task` to another agent, with `details` as its data.
pub fn handoff(context: &str, task: &str, details: Value) -> Value {
    json!({
        "messageId": uuid::Uuid::now_v7().to_string(),
        "contextId": context,
        "role": "ROLE_USER",
        "parts": [{ "text": task }, { "data": details }],
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
