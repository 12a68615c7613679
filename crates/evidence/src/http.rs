//! What every request has in common.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Instant;

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder, Response};
use reqwest::header::{AsHeaderName, CONTENT_ENCODING};
use reqwest::redirect::Policy;
use reqwest::{NoProxy, Proxy};
use url::Url;

use crate::Error;
use crate::limits::PAGE_BYTES;

/// A client for `url` alone: it uses no proxy and follows no redirect.
pub(crate) fn direct(url: &Url) -> ClientBuilder {
    // Plain HTTP must work on a system with no certificates, and is quicker without them.
    if url.scheme() == "https" { client() } else { client().tls_certs_only([]) }
}

/// Like [`direct`], for any URL.
pub(crate) fn client() -> ClientBuilder {
    let agent = concat!("assize/", env!("CARGO_PKG_VERSION"));
    Client::builder().user_agent(agent).no_proxy().redirect(Policy::none())
}

/// The proxy that the environment names for an address that the operator chose.
pub(crate) fn proxy(url: &Url, env: &BTreeMap<String, String>) -> Result<Option<Proxy>, Error> {
    let variable = |name: &str| {
        let names = [name.to_owned(), name.to_uppercase()];
        names.iter().filter_map(|name| env.get(name)).find(|value| !value.is_empty())
    };
    let address = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"));
    let exempt = variable("no_proxy").and_then(|hosts| NoProxy::from_string(hosts));
    let proxy = address.map(Proxy::all).transpose();
    let proxy =
        proxy.map_err(|_| Error::Network("the proxy variable holds no valid URL".into()))?;
    Ok(proxy.map(|proxy| proxy.no_proxy(exempt)))
}

/// Sends a request whose answer, body included, must be there by `deadline`.
pub(crate) fn send(request: RequestBuilder, deadline: Instant) -> Result<Response, Error> {
    let left = deadline.checked_duration_since(Instant::now()).ok_or_else(late)?;
    request.timeout(left).send().map_err(|error| failure(&error))
}

/// The body of an answer. The bound is on what is read, whatever the headers claim.
pub(crate) fn body(response: Response) -> Result<Vec<u8>, Error> {
    if header(&response, CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return Err(Error::Network("the answer is compressed in a way not asked for".into()));
    }
    let mut bytes = Vec::new();
    response.take(PAGE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| failure(&error))?;
    if bytes.len() as u64 > PAGE_BYTES {
        return Err(Error::Network(format!("the answer is larger than {} MiB", PAGE_BYTES >> 20)));
    }
    Ok(bytes)
}

pub(crate) fn header(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The deepest cause of a failure. The outer ones repeat the URL, which may hold a key.
pub(crate) fn failure(error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let text = cause.to_string();
    Error::Network(text.split(" for url ").next().unwrap_or_default().into())
}

pub(crate) fn late() -> Error {
    Error::Network("operation timed out".into())
}
