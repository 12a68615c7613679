//! What every outbound client has in common.

use std::time::Duration;

use assize_record::error::{Error, Result};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, blocking};
use url::{Host, Url};

/// Whether `url` names this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// `text`, if it is an http or https URL.
pub(crate) fn parse(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// A client for `url`. It follows no redirect, which would take a key along or lose a post.
pub(crate) fn client(url: &Url) -> ClientBuilder {
    let client = Client::builder().redirect(Policy::none());
    // A proxy cannot reach this machine's loopback, and would see what is sent there in the clear.
    let client = if is_loopback(url) { client.no_proxy() } else { client };
    // Plain HTTP must work on a system with no certificates.
    if url.scheme() == "https" { client } else { client.tls_certs_only([]) }
}

/// The same, for a caller with no runtime.
pub(crate) fn blocking(url: &Url) -> reqwest::Result<blocking::Client> {
    blocking::ClientBuilder::from(client(url)).build()
}

/// The deepest cause of a failure. The outer ones only repeat the URL, which may be a secret.
pub(crate) fn cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Does `work` on each of `items`, on a thread of its own, so that servers that are down cost one
/// wait between them.
pub fn side_by_side<T: Send, U: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> U + Sync,
) -> Result<Vec<U>> {
    let failed = || Error::Peer("a thread that asks another server failed; try again".into());
    let work = &work;
    std::thread::scope(|scope| {
        let spawn = |item| std::thread::Builder::new().spawn_scoped(scope, move || work(item));
        let threads: Vec<_> = items.into_iter().map(spawn).collect();
        threads
            .into_iter()
            .map(|it| it.ok().and_then(|it| it.join().ok()).ok_or_else(failed))
            .collect()
    })
}

/// The time for one post, from the first byte to the answer's status.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
