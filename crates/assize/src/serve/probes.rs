//! What a supervisor and a monitor ask. They need no token, so the answers hold only counts.

use assize_kernel::{HoldState, Kernel};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use super::{Node, unavailable};

pub const PATHS: [&str; 3] = ["/healthz", "/readyz", "/metrics"];
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes(node: Node) -> Router {
    let [alive, readiness, counts] = PATHS;
    Router::new()
        .route(alive, get(async || Json(json!({ "status": "ok" }))))
        .route(readiness, get(ready))
        .route(counts, get(metrics))
        .with_state(node)
}

async fn ready(State(node): State<Node>) -> Response {
    match node.kernel(Kernel::check_ready).await {
        Ok(_) => Json(json!({ "status": "ready" })).into_response(),
        Err(error) => unavailable(&error),
    }
}

async fn metrics(State(node): State<Node>) -> Response {
    let read = node.kernel(|kernel| {
        let waiting =
            kernel.holds()?.iter().filter(|hold| hold.state == HoldState::Waiting).count();
        Ok((kernel.ledger().reader().size()?, waiting))
    });
    // The counters matter most when the database is down.
    if let Ok((entries, waiting)) = read.await {
        node.metrics().set_ledger(entries, waiting);
    }
    ([(CONTENT_TYPE, OPEN_METRICS)], node.metrics().text()).into_response()
}
