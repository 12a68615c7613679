//! What agents post, before it is parsed: its size, and the cancelling of one MCP message by another.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use assize_mcp::{Bearer, Door};
use assize_reason::graph::fall_notices;
use assize_record::error::Error;
use assize_record::json::has_more_values;
use assize_record::limits::{EFFECTS, MESSAGE_VALUES};
use assize_record::lock;
use assize_runner::Cancel;
use axum::body::Bytes;
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::Value;

use super::{refusal, unavailable};
use crate::node::Node;

/// The header that tells apart clients which share a token, since their requests' ids collide.
/// Nothing is kept under it between requests, so any node takes any value.
const CLIENT: &str = "mcp-session-id";

/// A request by its token, its client and its id.
type Key = (Option<String>, HeaderValue, Value);

#[derive(Clone)]
pub struct Messages {
    door: Door,
    running: Arc<Mutex<HashMap<Key, Cancel>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    id: Value,
    method: String,
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    request_id: Value,
}

/// A call that can be cancelled until this is dropped.
struct Running<'a>(&'a Messages, Key);

impl Messages {
    pub fn new(door: Door) -> Self {
        Self { door, running: Arc::default() }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        lock(&self.0.running).remove(&self.1);
    }
}

pub async fn watch(
    State(messages): State<Messages>,
    Extension(Bearer(token)): Extension<Bearer>,
    mut parts: Parts,
    body: Bytes,
    next: Next,
) -> Response {
    if let Some(refusal) = refuse_crowded(&body, MESSAGE_VALUES) {
        return refusal;
    }
    // What is malformed is answered further on.
    let Head { id, method, params } = serde_json::from_slice(&body).unwrap_or_default();
    let _running = match (method.as_str(), parts.headers.get(CLIENT).cloned()) {
        ("tools/call", Some(client)) => {
            let (key, cancel) = ((token, client, id), messages.door.cancel());
            parts.extensions.insert(cancel.clone());
            lock(&messages.running).insert(key.clone(), cancel);
            Some(Running(&messages, key))
        }
        ("notifications/cancelled", Some(client)) => {
            let key = (token, client, params.request_id);
            lock(&messages.running).get(&key).into_iter().for_each(Cancel::cancel);
            None
        }
        _ => None,
    };
    let mut response = next.run(Request::from_parts(parts, body.into())).await;
    if method == "initialize"
        && let Ok(client) = getrandom::u64()
    {
        response.headers_mut().insert(CLIENT, client.into());
    }
    response
}

/// JSON values in one request: all that an MCP message may declare, and the facts of each effect.
const MOST_VALUES: usize = MESSAGE_VALUES + 40 * EFFECTS;

/// Where clients in remote mode post their facts, and read what is theirs.
pub async fn relay(
    State(node): State<Node>,
    Extension(bearer): Extension<Bearer>,
    Path(name): Path<String>,
    body: Bytes,
) -> Response {
    if let Some(refusal) = refuse_crowded(&body, MOST_VALUES) {
        return refusal;
    }
    match node
        .runner_of(bearer, move |runner| runner.kernel_mut().receive(&name, &body, fall_notices))
        .await
    {
        Ok(answer) => {
            node.metrics().count_verdict_in(&answer);
            Json(answer).into_response()
        }
        Err(Error::Input(fault)) => refusal(StatusCode::BAD_REQUEST, &fault),
        Err(Error::Refused(fault)) => refusal(StatusCode::UNPROCESSABLE_ENTITY, &fault),
        Err(error) => unavailable(&error),
    }
}

/// The answer to a request with more than `limit` JSON values, which must not be parsed.
fn refuse_crowded(body: &[u8], limit: usize) -> Option<Response> {
    let fault = || format!("the request is over the limit of {limit} values; send less");
    has_more_values(body, limit).then(|| refusal(StatusCode::PAYLOAD_TOO_LARGE, &fault()))
}
