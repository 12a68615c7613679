//! Keeps other sites' pages away from every route: they can make a browser send requests here, and
//! can point a name of their own at this address.

use assize_kernel::relay::is_loopback;
use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use url::{Host, Url};

use super::refusal;

/// The names by which this server is known.
#[derive(Clone)]
pub struct Known {
    pub url: Url,
    /// It listens beyond loopback, where probes and scrapers call it by its address.
    pub by_address: bool,
}

pub async fn check(State(known): State<Known>, request: Request, next: Next) -> Response {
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

impl Known {
    fn answers_to(&self, called: &Url) -> bool {
        let address = matches!(called.host(), Some(Host::Ipv4(_) | Host::Ipv6(_)));
        called.host() == self.url.host() || is_loopback(called) || (address && self.by_address)
    }
}
