//! The probes that a supervisor and a monitor ask, and the server's log: one JSON object a line on
//! standard error. The log never holds a header, a query or a body.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use assize_kernel::HoldState;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::admission::Served;
use super::unavailable;
use crate::console::Result;
use crate::node::Node;

/// Lines that may wait for a slow reader. Later ones are dropped, so that no verdict waits.
const BACKLOG: usize = 4096;
const LAST_LINES: Duration = Duration::from_secs(1);

/// Writes the log until it is dropped.
pub struct Log {
    lines: Lines,
    written: Receiver<()>,
}

/// Takes a line with each write. An empty one ends the log.
#[derive(Clone)]
struct Lines(SyncSender<Vec<u8>>);

impl Log {
    pub fn start() -> Result<Self> {
        let ((lines, queue), (done, written)) = (mpsc::sync_channel(BACKLOG), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            for line in queue.iter().take_while(|line: &Vec<u8>| !line.is_empty()) {
                // There is nowhere left to report a closed standard error.
                io::stderr().write_all(&line).ok();
            }
            done.send(())
        })?;
        let (lines, writer) = (Lines(lines.clone()), Lines(lines));
        let format = tracing_subscriber::fmt().json().flatten_event(true).with_target(false);
        // Libraries log the messages that they handle, and those hold tokens.
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
        let subscriber = format.with_writer(move || writer.clone()).finish().with(ours);
        tracing::subscriber::set_global_default(subscriber)?;
        Ok(Self { lines, written })
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.lines.0.try_send(Vec::new()).ok();
        self.written.recv_timeout(LAST_LINES).ok();
    }
}

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.try_send(line.to_vec()).ok();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Counts and logs a request, by the pattern of its route.
pub async fn record(State(node): State<Node>, request: Request, next: Next) -> Response {
    let (began, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let response = next.run(request).await;
    let (status, took) = (response.status(), began.elapsed());
    node.metrics.count_request(route, status.as_u16(), took);
    if !(status.is_success() && PROBES.contains(&route)) {
        let agent = response.extensions().get().map(|Served(agent)| agent.as_str());
        let (method, ms) = (method.as_str(), took.as_micros() as f64 / 1000.0);
        tracing::info!(method, route, status = status.as_u16(), ms, agent, "request");
    }
    response
}

/// An error as the log has it.
pub fn cause(error: &assize_record::error::Error) -> String {
    assize_secrets::mask(&error.to_string())
}

/// They need no token, so the answers hold only counts.
const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes(node: Node) -> Router {
    let [alive, readiness, counts] = PROBES;
    Router::new()
        .route(alive, get(async || Json(json!({ "status": "ok" }))))
        .route(readiness, get(ready))
        .route(counts, get(metrics))
        .with_state(node)
}

async fn ready(State(node): State<Node>) -> Response {
    match node.runner(|runner| runner.kernel_mut().check_ready()).await {
        Ok(_) => Json(json!({ "status": "ready" })).into_response(),
        Err(error) => unavailable(&error),
    }
}

async fn metrics(State(node): State<Node>) -> Response {
    let read = node.runner(|runner| {
        let waiting =
            runner.api.holds()?.iter().filter(|hold| hold.state == HoldState::Waiting).count();
        Ok((runner.kernel().ledger().reader().size()?, waiting))
    });
    // The counters matter most when the database is down.
    if let Ok((entries, waiting)) = read.await {
        node.metrics.set_ledger(entries, waiting);
    }
    ([(CONTENT_TYPE, OPEN_METRICS)], node.metrics.text()).into_response()
}
