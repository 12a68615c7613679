//! Lets requests in: only under a name of this server, and each agent by its token and within its
//! limits. Also lets one MCP message cancel another.

use std::collections::HashMap;
use std::future::ready;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use assize_mcp::{Bearer, Door};
use assize_reason::graph::fall_notices;
use assize_record::error::Error;
use assize_record::json::has_more_values;
use assize_record::limits::{EFFECTS, MESSAGE_VALUES};
use assize_record::lock;
use assize_remote::server::is_loopback;
use assize_runner::{Cancel, Runner};
use axum::body::{Bytes, HttpBody};
use axum::extract::{Path, Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::StreamExt;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::{Host, Url};

use super::{refusal, unavailable};
use crate::node::{Node, bearer_token};

/// An agent may use this many seconds' worth of its rate at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::MIN.saturating_add(4);
/// Requests of one agent that are served at once. Its others wait, with their bodies unread.
const AT_ONCE: usize = 32;
/// How long a body that is too large is read and thrown away.
const DISCARDING: Duration = Duration::from_secs(2);

const NO_TOKEN: &str = "F11 Auth: send `Authorization: Bearer TOKEN`; an operator makes a token \
    with `assize agent add NAME`";

/// The agent that a response went to, for the log.
#[derive(Clone)]
pub struct Served(pub String);

// Who is let in, and how much each may ask. (As a doc comment, this would head `serve --help`.)
#[derive(clap::Args, Clone, Copy)]
pub struct Terms {
    /// Let a request with no token act as the agent `local`. With --workspace, every account on this
    /// machine can then run commands as you. Loopback only
    #[arg(long)]
    pub allow_local: bool,
    /// Requests a second for each agent
    #[arg(long, value_name = "N", default_value = "2000")]
    rate: NonZeroU32,
    /// Bytes in one request of an agent
    #[arg(long, value_name = "BYTES", default_value_t = assize_record::limits::MESSAGE_BYTES)]
    pub max_body: usize,
}

#[derive(Clone)]
pub struct Admission {
    node: Node,
    terms: Terms,
    shares: Arc<Mutex<HashMap<String, Arc<Share>>>>,
}

/// What one agent has left.
struct Share {
    rate: DefaultDirectRateLimiter,
    places: Semaphore,
}

impl Admission {
    pub fn new(node: Node, terms: Terms) -> Self {
        Self { node, terms, shares: Arc::default() }
    }

    fn share_of(&self, agent: &str) -> Arc<Share> {
        let rate = self.terms.rate;
        let fresh = || {
            let quota = Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS));
            Arc::new(Share { rate: RateLimiter::direct(quota), places: Semaphore::new(AT_ONCE) })
        };
        lock(&self.shares).entry(agent.into()).or_insert_with(fresh).clone()
    }

    async fn serve(&self, agent: &str, request: Request, next: Next) -> Response {
        let (share, Terms { rate, max_body, .. }) = (self.share_of(agent), self.terms);
        if share.rate.check().is_err() {
            let fault = format!("{agent} is over its limit of {rate} requests a second; slow down");
            let refusal = refusal(StatusCode::TOO_MANY_REQUESTS, &fault);
            return ([(RETRY_AFTER, "1")], refusal).into_response();
        }
        // A body that does not state its size is cut off where it is read.
        if request.body().size_hint().lower() > max_body as u64 {
            let fault = format!("the request is over the limit of {max_body} bytes; send less");
            // Most clients read no answer until they have sent all.
            let discarded = request.into_body().into_data_stream().all(|it| ready(it.is_ok()));
            tokio::time::timeout(DISCARDING, discarded).await.ok();
            return refusal(StatusCode::PAYLOAD_TOO_LARGE, &fault);
        }
        let _place = share.places.acquire().await;
        next.run(request).await
    }
}

pub async fn admit(
    State(admission): State<Admission>,
    mut request: Request,
    next: Next,
) -> Response {
    let bearer = match request.headers().get(AUTHORIZATION).map(bearer_token) {
        Some(Some(token)) => Bearer(Some(token)),
        None if admission.terms.allow_local => Bearer(None),
        _ => return unauthorized(NO_TOKEN),
    };
    let agent =
        match admission.node.runner_of(bearer.clone(), |runner| runner.kernel().agent()).await {
            Ok(agent) => agent,
            Err(Error::Refused(fault)) => return unauthorized(&fault),
            Err(error) => return super::unavailable(&error),
        };
    request.extensions_mut().insert(bearer);
    let mut response = admission.serve(&agent, request, next).await;
    response.extensions_mut().insert(Served(agent));
    response
}

fn unauthorized(fault: &str) -> Response {
    let challenge = [(WWW_AUTHENTICATE, r#"Bearer realm="assize""#)];
    (challenge, refusal(StatusCode::UNAUTHORIZED, fault)).into_response()
}

/// The names by which this server is known.
#[derive(Clone)]
pub struct KnownAs {
    pub url: Url,
    /// It listens beyond loopback, where probes and scrapers call it by its address.
    pub by_address: bool,
}

/// Keeps other sites' pages away from every route: they can make a browser send requests here, and
/// can point a name of their own at this address.
pub async fn check_origin(State(known): State<KnownAs>, request: Request, next: Next) -> Response {
    let mut hosts = request.headers().get_all(HOST).iter();
    let host = hosts.next().filter(|_| hosts.next().is_none());
    let called = host.and_then(|host| host.to_str().ok()).filter(|host| !host.contains(['@', '/']));
    let called = called.and_then(|host| Url::parse(&format!("http://{host}")).ok());
    let Some(called) = called.filter(|called| known.answers_to(called)) else {
        let fault = "this server is not known by that Host; start it with --url set to the \
                     address that you use";
        return refusal(StatusCode::FORBIDDEN, fault);
    };
    let own = |origin: Url| {
        origin.origin() == known.url.origin()
            || (is_loopback(&called) && origin.origin() == called.origin())
    };
    // A page that sends no referrer posts its forms with the origin `null`. No script can set this.
    let vouched = request.headers().get("sec-fetch-site").is_some_and(|site| site == "same-origin");
    let allowed = |origin: &HeaderValue| match origin.to_str().unwrap_or_default() {
        "null" => vouched,
        origin => origin.parse().is_ok_and(own),
    };
    if !request.headers().get_all(ORIGIN).iter().all(allowed) {
        return refusal(StatusCode::FORBIDDEN, "a page of another Origin may not call this server");
    }
    next.run(request).await
}

impl KnownAs {
    fn answers_to(&self, called: &Url) -> bool {
        let address = matches!(called.host(), Some(Host::Ipv4(_) | Host::Ipv6(_)));
        called.host() == self.url.host() || is_loopback(called) || (address && self.by_address)
    }
}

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
    let receive =
        move |runner: &mut Runner| runner.kernel_mut().receive(&name, &body, fall_notices);
    match node.runner_of(bearer, receive).await {
        Ok(answer) => {
            node.metrics.count_verdict_in(&answer);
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
