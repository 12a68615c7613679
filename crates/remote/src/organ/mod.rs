//! Clients of MCP servers, over standard streams or HTTP. Every call blocks.
//!
//! A connection is made on first use and kept for the life of the process.

mod wire;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::pin::pin;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use assize_record::{limits, lock};
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::{self, Attempt, Policy};
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
};
use rmcp::service::{
    ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService,
    ServiceError,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use self::wire::ProcessGroup;
use crate::http;
use crate::http::cause;

pub use wire::{Process, Wire, process};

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

/// How often a wait looks up to see whether it is still wanted.
const GLANCE: Duration = Duration::from_millis(50);
/// Pages in one listing of tools.
const PAGES: usize = 100;
/// Bytes of a server's last words that are shown.
const LAST_WORDS: u64 = 400;

/// It has a thread of its own, since a server may speak between calls.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    last_words: Arc<Mutex<String>>,
    _group: Option<ProcessGroup>,
}

impl Connection {
    /// Greets the server in the older way first, since some end at a request that they do not know.
    pub fn open(endpoint: &Endpoint, limit: Duration) -> Result<Self, Fault> {
        let stateless =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let greet = async {
            match Self::greet(endpoint, ClientLifecycleMode::Initialize).await {
                Err(fault) => Self::greet(endpoint, stateless).await.map_err(|_| fault),
                connected => connected,
            }
        };
        wait(greet, limit, &|| false)?
    }

    async fn greet(endpoint: &Endpoint, lifecycle: ClientLifecycleMode) -> Result<Self, Fault> {
        let us = Implementation::new("assize", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let last_words = Arc::default();
        let (service, group) = match endpoint {
            Endpoint::Stdio { command, cwd, env } => {
                let program = command.first().map_or("", String::as_str);
                let child = process(command, cwd, env);
                let (transport, group) = start(child, Arc::clone(&last_words))
                    .map_err(|error| Fault::Unreachable(format!("{program}: {error}")))?;
                (client.serve_with_lifecycle(transport, lifecycle).await, Some(group))
            }
            Endpoint::Http { url, headers } => {
                let (web, config) = http_config(url, headers)?;
                let transport = StreamableHttpClientTransport::with_client(web, config);
                (client.serve_with_lifecycle(transport, lifecycle).await, None)
            }
        };
        let service = match service {
            Ok(service) => service,
            Err(error) => {
                // Its last words come by another pipe.
                tokio::time::sleep(GLANCE).await;
                return Err(unreachable(&error, &last_words));
            }
        };
        // A kept listing would hide a change to a tool.
        service.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self { service, last_words, _group: group })
    }

    pub fn tools(&self, limit: Duration) -> Result<Vec<Value>, Fault> {
        let listing =
            wait(self.service.peer().list_all_tools_with_max_pages(PAGES), limit, &|| false)?;
        let tools = listing.map_err(|error| self.fault(error))?.items;
        Ok(tools.iter().map(|tool| json!(tool)).collect())
    }

    pub fn call(
        &self,
        tool: &str,
        arguments: &Value,
        limit: Duration,
        over: &dyn Fn() -> bool,
    ) -> Result<Reply, Fault> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let result = wait(self.service.call_tool(request), limit, over)?;
        let result = result.map_err(|error| self.fault(error))?;
        let mut parts = Vec::from_iter(result.content.iter().map(|block| text_of(&json!(block))));
        if parts.is_empty() {
            parts.extend(result.structured_content.as_ref().map(Value::to_string));
        }
        Ok(Reply { text: parts.join("\n"), failed: result.is_error == Some(true) })
    }

    fn fault(&self, error: ServiceError) -> Fault {
        match error {
            ServiceError::McpError(error) => Fault::Refused(error.message.into()),
            error => unreachable(&error, &self.last_words),
        }
    }
}

/// Starts a server, and keeps the last line of its standard error.
fn start(
    mut command: Command,
    last_words: Arc<Mutex<String>>,
) -> io::Result<(TokioChildProcess, ProcessGroup)> {
    let (group, (said, stderr)) = (ProcessGroup::around(&mut command)?, io::pipe()?);
    std::thread::Builder::new().spawn(move || {
        let (mut said, mut line) = (BufReader::new(said), Vec::new());
        while said.by_ref().take(LAST_WORDS).read_until(b'\n', &mut line).is_ok_and(|n| n > 0) {
            if !line.trim_ascii().is_empty() {
                *lock(&last_words) = String::from_utf8_lossy(line.trim_ascii()).into();
            }
            line.clear();
        }
    })?;
    let builder = TokioChildProcess::builder(tokio::process::Command::from(command));
    let builder = builder.process_tree_cleanup(false).max_line_length(limits::MESSAGE_BYTES);
    Ok((builder.stderr(stderr).spawn()?.0, group))
}

/// Waits for `work`. Dropping it early tells the server to stop.
fn wait<T>(
    work: impl Future<Output = T>,
    limit: Duration,
    over: &dyn Fn() -> bool,
) -> Result<T, Fault> {
    let runtime = RUNTIME.as_ref().map_err(|error| Fault::Unreachable(error.to_string()))?;
    runtime.block_on(async {
        let (mut work, began) = (pin!(work), Instant::now());
        loop {
            match tokio::time::timeout(GLANCE, &mut work).await {
                Ok(done) => return Ok(done),
                Err(_) if over() => return Err(Fault::Cancelled),
                Err(_) if began.elapsed() >= limit => return Err(Fault::Late(limit)),
                Err(_) => {}
            }
        }
    })
}

fn http_config(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<(reqwest::Client, StreamableHttpClientTransportConfig), Fault> {
    let address = http::parse(url)
        .ok_or_else(|| Fault::Unreachable("its address is no http or https URL".into()))?;
    // As in the transport's own client: a connection that is used again can stall.
    let web =
        http::client(&address).pool_max_idle_per_host(0).redirect(Policy::custom(within_origin));
    let web = web.build().map_err(|error| Fault::Unreachable(cause(&error)))?;
    let header = |(name, value): (&String, &String)| {
        let header = name.parse().ok().zip(value.parse().ok());
        header.ok_or_else(|| Fault::Unreachable(format!("its header `{name}` is not valid")))
    };
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(
            headers.iter().map(header).collect::<Result<HashMap<HeaderName, HeaderValue>, _>>()?,
        )
        .max_sse_event_size(limits::MESSAGE_BYTES)
        .max_json_response_size(limits::MESSAGE_BYTES);
    Ok((web, config))
}

/// Servers commonly send `/mcp` on to `/mcp/`, which keeps both the post and its headers at home.
fn within_origin(attempt: Attempt<'_>) -> redirect::Action {
    let keeps_post = matches!(attempt.status().as_u16(), 307 | 308);
    match attempt.previous() {
        [first] | [first, _] if keeps_post && first.origin() == attempt.url().origin() => {
            attempt.follow()
        }
        _ => attempt.stop(),
    }
}

fn unreachable(error: &dyn std::error::Error, last_words: &Mutex<String>) -> Fault {
    let cause = cause(error);
    Fault::Unreachable(match lock(last_words).as_str() {
        "" => cause,
        words => format!("{cause}; it last said: {words}"),
    })
}

fn text_of(block: &Value) -> String {
    let field = |path: &str| block.pointer(path).and_then(Value::as_str);
    let named = || {
        let what = ["/uri", "/resource/uri", "/mimeType"].into_iter().find_map(field);
        format!("[{}: {}]", field("/type").unwrap_or_default(), what.unwrap_or_default())
    };
    field("/text").or(field("/resource/text")).map_or_else(named, str::to_owned)
}
