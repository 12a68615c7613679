//! The operator's portal and its JSON API. One table lists the routes: each view is both a page and
//! a JSON document, each command is what a page's form posts to, and the OpenAPI description is
//! made from the same rows.

mod access;
mod error;
mod html;
mod jobs;
mod openapi;
mod pages;
mod route;
mod signing;

use std::sync::Arc;

use assize_kernel::Kernel;
use axum::extract::DefaultBodyLimit;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{any, get};
use axum::{Json, Router};

use self::access::SignIns;
use self::error::ApiError;
use self::route::{Reach, Route};
use crate::node::Node;

/// Bytes in one request. The largest is a draft of the constitution, spelled as JSON.
const BODY_BYTES: usize = 2 * assize_record::limits::RECORD_BYTES;
/// Bytes in a request that anyone may send. Parsed, a request takes many times its size.
const SIGN_IN_BYTES: usize = 64 * 1024;

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

const ASSETS: [(&str, &str, &str); 3] = [
    ("/portal.css", "text/css; charset=utf-8", include_str!("assets/portal.css")),
    ("/portal.js", "text/javascript; charset=utf-8", include_str!("assets/portal.js")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// What all requests to one portal share.
type Portal = Arc<Shared>;

struct Shared {
    node: Node,
    sign_ins: SignIns,
    ceremonies: signing::Ceremonies,
    jobs: jobs::Jobs,
}

fn table() -> Vec<Route> {
    let parts = [pages::routes(), jobs::routes(), signing::routes(), access::routes()];
    parts.into_iter().flatten().chain(openapi::routes()).collect()
}

pub fn routes(node: Node) -> Router {
    let (sign_ins, ceremonies, jobs) = Default::default();
    let portal = Arc::new(Shared { node, sign_ins, ceremonies, jobs });
    let (mut guarded, mut open) = (Router::new(), Router::new());
    for Route { path, reach, handler, page, .. } in table() {
        match reach {
            Reach::Anyone => open = open.route(&path, handler),
            Reach::Operator => guarded = guarded.route(&path, handler),
        }
        if let Some((path, page)) = page {
            guarded = guarded.route(path, page);
        }
    }
    for (path, kind, body) in ASSETS {
        open = open.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], body) }));
    }
    for path in ["/api", "/api/", "/api/{*rest}"] {
        guarded = guarded.route(path, any(|| async { ApiError::missing() }));
    }
    guarded
        .route_layer(from_fn_with_state(portal.clone(), access::guard))
        .merge(open.layer(DefaultBodyLimit::max(SIGN_IN_BYTES)))
        .route("/login", get(access::page))
        .route("/openapi.json", get(|| async { Json(openapi::document()) }))
        .route("/{*rest}", any(|| async { ApiError::missing().page(None) }))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(map_response(protect))
        .with_state(portal)
}

async fn protect(mut response: Response) -> Response {
    let headers = HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

impl Shared {
    /// The one origin at which passkeys work.
    fn origin(&self) -> String {
        self.node.url.origin().ascii_serialization()
    }

    fn rp_id(&self) -> &str {
        self.node.url.host_str().unwrap_or_default()
    }

    /// The ids of the passkeys that work here: an operator's, or everyone's.
    fn passkeys(
        &self,
        kernel: &Kernel,
        operator: Option<&str>,
    ) -> assize_record::error::Result<Vec<String>> {
        let (mut passkeys, origin) = (kernel.passkeys()?, self.origin());
        passkeys
            .retain(|it| it.passkey.origin == origin && operator.is_none_or(|o| it.operator == o));
        Ok(passkeys.iter().map(|passkey| passkey.id().into()).collect())
    }
}
