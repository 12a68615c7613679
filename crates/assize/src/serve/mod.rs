//! `assize serve`: the doors that speak HTTP.

mod admission;
mod monitoring;
mod periodic;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use assize_mcp::{Door, Http};
use assize_remote::server::{is_loopback, origin};
use assize_runner::Pool;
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
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;
use url::Url;

use self::admission::{Admission, Messages, Terms};
use crate::console::{Console, Failure, Result};
use crate::node::Node;

/// How long an action that was ended early has to seal its receipt.
const LAST_RECEIPTS: Duration = Duration::from_secs(15);
/// Room for the deepest policy or command that the limits allow, since an overflow ends the process.
const STACK_BYTES: usize = 64 * 1024 * 1024;
/// Stands for the workspace of a server that has none. It is spelled as a folder on a client's
/// machine, in which the kernel refuses to run or read anything.
const NOWHERE: &str = "nowhere:/";

#[derive(clap::Args)]
pub struct Options {
    /// The address and port; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7417", value_parser = address)]
    listen: SocketAddr,
    /// The address at which people and agents reach it; by default http://localhost:PORT
    #[arg(long, value_parser = origin)]
    url: Option<Url>,
    /// Let agents that call /mcp run commands and read files in this folder. Without it, the
    /// server only judges and records what agents do on their own machines
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    #[command(flatten)]
    terms: Terms,
    /// How long requests may go on after SIGTERM or Ctrl-C. Then running actions are ended
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    grace: u16,
}

pub fn serve(console: &Console, options: Options) -> Result<ExitCode> {
    let Options { listen, url, workspace, terms, grace } = options;
    if terms.allow_local && !(listen.ip().is_loopback() && url.iter().all(is_loopback)) {
        return Err("--allow-local is for loopback only; give each agent a token instead".into());
    }
    let workspace = workspace.as_deref().map(folder).transpose()?;
    let pool = Pool::default();
    let store = pool.lend(|runner| {
        runner.kernel_mut().check_ready().map(|_| runner.machine().store.to_owned())
    })?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.enable_all().thread_stack_size(STACK_BYTES).build()?;
    let listener = runtime.block_on(bind(listen))?;
    let listen = listener.local_addr()?;
    let url = url.map_or_else(|| format!("http://localhost:{}", listen.port()).parse(), Ok)?;
    let _log = monitoring::Log::start()?;
    let _announced = assize_mcp::announce(&store, &url)?;
    let node = Node::new(url.clone(), pool.clone());
    let counting = node.clone();
    let http = Http {
        url,
        on_call: Arc::new(move |tool, result| counting.metrics.count_call(tool, result)),
    };
    let door = Door::new(workspace.clone().unwrap_or(NOWHERE.into()), pool, Some(http));
    let routes = routes(&node, &door, listen, terms);

    let served: Result = runtime.block_on(async {
        // Whoever has read the greeting may signal at once.
        let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        greet(console, &node.url, listen, workspace.as_deref())?;
        periodic::start(&node, &door);
        serve_until(signals, listener, routes, &door, Duration::from_secs(grace.into())).await;
        Ok(())
    });
    runtime.shutdown_timeout(LAST_RECEIPTS);
    door.end_processes()?;
    tracing::info!("stopped");
    served.map(|()| ExitCode::SUCCESS)
}

/// Says where the server is, and what agents can do on this machine.
fn greet(console: &Console, url: &Url, listen: SocketAddr, workspace: Option<&Path>) -> Result {
    console.result(&json!({ "url": url.as_str(), "listen": listen }), || {
        let reach = match workspace {
            Some(folder) => format!("Agents that call it run commands in {}.", folder.display()),
            None => "It runs no agent's commands on this machine without --workspace DIR.".into(),
        };
        vec![format!("The portal is at {url}"), format!("MCP is at {url}mcp"), reach]
    })?;
    tracing::info!(url = url.as_str(), %listen, version = env!("CARGO_PKG_VERSION"), "started");
    if !listen.ip().is_loopback() && url.scheme() == "http" {
        tracing::warn!("tokens cross the network unencrypted; put TLS in front, and set --url");
    }
    Ok(())
}

/// Serves until a signal comes. Requests may then go on for `grace`, or until a further Ctrl-C,
/// before their actions are ended.
async fn serve_until(
    [mut terminated, mut interrupted]: [Signal; 2],
    listener: TcpListener,
    routes: Router,
    door: &Door,
    grace: Duration,
) {
    // With Nagle's algorithm a small answer may be held back. If this fails, that is only slower.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>());
    let server = server.with_graceful_shutdown(async { drop(stopped.await) });
    let mut server = tokio::spawn(server.into_future());
    tokio::select! {
        _ = terminated.recv() => {}
        _ = interrupted.recv() => {}
    }
    tracing::info!("stopping");
    drop(stop);
    let drained = tokio::select! {
        ended = timeout(grace, &mut server) => ended.is_ok(),
        _ = interrupted.recv() => false,
    };
    door.close();
    if !drained && timeout(LAST_RECEIPTS, server).await.is_err() {
        tracing::warn!("some requests were not answered");
    }
}

fn routes(node: &Node, door: &Door, listen: SocketAddr, terms: Terms) -> Router {
    // Sessions live in the ledger, so any node can answer any request.
    let stateless = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(terms.max_body)
        .disable_allowed_hosts();
    let watch = from_fn_with_state(Messages::new(door.clone()), admission::watch);
    let (door, sessions) = (door.clone(), Arc::new(NeverSessionManager::default()));
    let mcp = StreamableHttpService::new(move || Ok(door.clone()), sessions, stateless);
    let agents = Router::new()
        .route_service("/mcp", mcp)
        .route_layer(watch)
        .route("/relay/{request}", post(admission::relay).with_state(node.clone()))
        .layer(DefaultBodyLimit::max(terms.max_body))
        .route_layer(from_fn_with_state(Admission::new(node.clone(), terms), admission::admit));
    let known =
        admission::KnownAs { url: Url::clone(&node.url), by_address: !listen.ip().is_loopback() };
    crate::portal::routes(node.clone())
        .merge(agents)
        .merge(monitoring::routes(node.clone()))
        .layer(from_fn_with_state(known, admission::check_origin))
        .layer(from_fn_with_state(node.clone(), monitoring::record))
}

/// The folder that `--workspace` names, spelled as the kernel spells a session's.
fn folder(path: &Path) -> Result<PathBuf> {
    let fault = |error| format!("{}: {error}; give --workspace a folder", path.display());
    Ok(path.join(".").canonicalize().map_err(fault)?)
}

/// Reads a `--listen` option.
pub fn address(text: &str) -> std::result::Result<SocketAddr, &'static str> {
    let address = text.replacen("localhost:", "127.0.0.1:", 1).parse();
    address.map_err(|_| "give an address and a port, such as 127.0.0.1:7417")
}

/// Listens where a `--listen` option says.
pub async fn bind(listen: SocketAddr) -> Result<TcpListener> {
    let fault = |error| format!("cannot listen on {listen} ({error}); choose another --listen");
    Ok(TcpListener::bind(listen).await.map_err(fault)?)
}

fn refusal(status: StatusCode, fault: &str) -> Response {
    (status, Json(Failure { error: fault })).into_response()
}

/// Tells the operator what is wrong, and a caller who may be a stranger only that something is.
fn unavailable(error: &assize_record::error::Error) -> Response {
    tracing::error!(error = monitoring::cause(error), "the ledger cannot be used");
    let fault = "the server cannot use its ledger; its operator finds the cause in its log";
    refusal(StatusCode::SERVICE_UNAVAILABLE, fault)
}
