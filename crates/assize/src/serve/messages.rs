//! MCP messages, before they are parsed: their size, and the cancelling of one by another.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use assize_kernel::Cancel;
use assize_record::limits::MESSAGE_VALUES;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use serde::Deserialize;
use serde_json::Value;

use super::{Bearer, refusal};
use crate::json::is_crowded;
use crate::mcp::Door;

/// Clients that share a token count their requests alike, and this tells them apart. Nothing is
/// kept under it between requests, so any node takes any value.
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

    fn running(&self) -> MutexGuard<'_, HashMap<Key, Cancel>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running().remove(&self.1);
    }
}

pub async fn watch(
    State(messages): State<Messages>,
    Extension(Bearer(token)): Extension<Bearer>,
    mut parts: Parts,
    body: Bytes,
    next: Next,
) -> Response {
    if is_crowded(&body) {
        let fault = format!("the request is over the limit of {MESSAGE_VALUES} values; send less");
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, &fault);
    }
    // What is malformed is answered further on.
    let Head { id, method, params } = serde_json::from_slice(&body).unwrap_or_default();
    let _running = match (method.as_str(), parts.headers.get(CLIENT).cloned()) {
        ("tools/call", Some(client)) => {
            let (key, cancel) = ((token, client, id), messages.door.cancel());
            parts.extensions.insert(cancel.clone());
            messages.running().insert(key.clone(), cancel);
            Some(Running(&messages, key))
        }
        ("notifications/cancelled", Some(client)) => {
            let key = (token, client, params.request_id);
            messages.running().get(&key).into_iter().for_each(Cancel::cancel);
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
