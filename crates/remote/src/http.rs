//! What every outbound client has in common.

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
