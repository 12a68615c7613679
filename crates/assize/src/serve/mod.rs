//! `assize serve`: the doors that speak HTTP.

mod admission;
mod beacon;
mod chores;
mod log;
mod messages;
mod metrics;
mod node;
mod origin;
mod pool;
mod probes;
mod relay;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use assize_kernel::relay::is_loopback;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use url::Url;

pub use admission::Bearer;
use admission::{Admission, Terms};
pub use beacon::running;
use messages::Messages;
pub use node::Node;
pub use pool::{Pool, blocking};

use crate::cli::{Console, Result};
use crate::mcp::Door;

/// How long an action that was ended early has to seal its receipt.
const LAST_RECEIPTS: Duration = Duration::from_secs(15);
/// Room for the deepest policy or command that the limits allow, since an overflow ends the process.
const STACK_BYTES: usize = 64 * 1024 * 1024;
/// The workspace of a server that has none. Like a client's, it is only a name.
const NOWHERE: &str = "nowhere:/";

#[derive(clap::Args)]
pub struct Options {
    /// The address and port; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7417", value_parser = address)]
    listen: SocketAddr,
    /// The address at which people and agents reach it; by default http://localhost:PORT
    #[arg(long, value_parser = assize_kernel::relay::origin)]
    url: Option<Url>,
    /// Run and read nothing on this machine for any agent: only judge and record for clients
    #[arg(long)]
    no_workspace: bool,
    #[command(flatten)]
    terms: Terms,
    /// How long requests may go on after SIGTERM or Ctrl-C. Then running actions are ended
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    grace: u16,
}

pub fn serve(console: &Console, options: Options) -> Result<ExitCode> {
    let Options { listen, url, no_workspace, terms, grace } = options;
    if terms.allow_local && !(listen.ip().is_loopback() && url.iter().all(is_loopback)) {
        return Err("--allow-local is for loopback only; give each agent a token instead".into());
    }
    let pool = Pool::default();
    let store = pool.lend(|kernel| kernel.check_ready().map(|_| kernel.store().to_owned()))?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.enable_all().thread_stack_size(STACK_BYTES).build()?;
    let listener = runtime
        .block_on(TcpListener::bind(listen))
        .map_err(|error| format!("cannot listen on {listen} ({error}); choose another --listen"))?;
    let listen = listener.local_addr()?;
    let url = url.map_or_else(|| format!("http://localhost:{}", listen.port()).parse(), Ok)?;
    let _log = log::Log::start()?;
    let _beacon = beacon::announce(&store, &url)?;
    let cwd = if no_workspace { NOWHERE.into() } else { crate::cli::cwd()? };
    let reach = match no_workspace {
        true => "No agent runs or reads anything on this machine.".into(),
        false => {
            format!("Agents run commands in {}, unless --no-workspace is given.", cwd.display())
        }
    };
    let node = Node::new(url, pool);
    let door = Door::new(cwd, Some(node.clone()));
    let routes = routes(&node, &door, listen, terms);

    let served: Result = runtime.block_on(async {
        let mut terminated = signal(SignalKind::terminate())?;
        let mut interrupted = signal(SignalKind::interrupt())?;
        let url = node.url().as_str();
        console.result(&json!({ "url": url, "listen": listen }), || {
            vec![format!("The portal is at {url}"), format!("MCP is at {url}mcp"), reach]
        })?;
        tracing::info!(url, %listen, version = env!("CARGO_PKG_VERSION"), "started");
        if !listen.ip().is_loopback() && node.url().scheme() == "http" {
            tracing::warn!("tokens cross the network unencrypted; put TLS in front, and set --url");
        }
        chores::start(&node, &door);

        // Without it a small answer may wait for the client's acknowledgment. It still arrives.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let server =
            axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>());
        let server = server.with_graceful_shutdown(async { drop(stopped.await) });
        let mut server = tokio::spawn(server.into_future());
        tokio::select! {
            _ = terminated.recv() => {}
            _ = interrupted.recv() => {}
        }
        tracing::info!("stopping");
        drop(stop);
        let drained = tokio::select! {
            ended = timeout(Duration::from_secs(grace.into()), &mut server) => ended.is_ok(),
            _ = interrupted.recv() => false,
        };
        door.close();
        if !drained && timeout(LAST_RECEIPTS, server).await.is_err() {
            tracing::warn!("some requests were not answered");
        }
        Ok(())
    });
    runtime.shutdown_timeout(LAST_RECEIPTS);
    door.end_processes()?;
    tracing::info!("stopped");
    served.map(|()| ExitCode::SUCCESS)
}

fn routes(node: &Node, door: &Door, listen: SocketAddr, terms: Terms) -> Router {
    // Sessions live in the ledger, so any node can answer any request.
    let stateless = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(terms.max_body)
        .disable_allowed_hosts();
    let watch = from_fn_with_state(Messages::new(door.clone()), messages::watch);
    let (door, sessions) = (door.clone(), Arc::new(NeverSessionManager::default()));
    let mcp = StreamableHttpService::new(move || Ok(door.clone()), sessions, stateless);
    let agents = Router::new()
        .route_service("/mcp", mcp)
        .route_layer(watch)
        .route("/relay/{request}", post(relay::receive).with_state(node.clone()))
        .layer(DefaultBodyLimit::max(terms.max_body))
        .route_layer(from_fn_with_state(Admission::new(node.clone(), terms), admission::admit));
    let known = origin::Known { url: node.url().clone(), by_address: !listen.ip().is_loopback() };
    crate::portal::routes(node.clone())
        .merge(agents)
        .merge(probes::routes(node.clone()))
        .layer(from_fn_with_state(known, origin::check))
        .layer(from_fn_with_state(node.clone(), log::record))
}

fn address(text: &str) -> std::result::Result<SocketAddr, &'static str> {
    let address = text.replacen("localhost:", "127.0.0.1:", 1).parse();
    address.map_err(|_| "give an address and a port, such as 127.0.0.1:7417")
}

fn refusal(status: StatusCode, fault: &str) -> Response {
    (status, Json(json!({ "error": fault }))).into_response()
}

/// Tells the operator what is wrong, and a caller who may be a stranger only that something is.
fn unavailable(error: &assize_kernel::Error) -> Response {
    tracing::error!(error = log::cause(error), "the ledger cannot be used");
    let fault = "the server cannot use its ledger; its operator finds the cause in its log";
    refusal(StatusCode::SERVICE_UNAVAILABLE, fault)
}
