//! Fetching a page that someone other than the operator named.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Instant;

use assize_record::{Hash, text};
use reqwest::blocking::Response;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use url::{Host, Url};

use super::address::Reach;
use crate::limits::{PAGE_PASSAGES, REDIRECTS};
use crate::read::{self, Format};
use crate::{Error, Passage, http};

#[derive(Clone)]
pub(super) struct Fetcher {
    pub reach: Reach,
    pub resolve: fn(&str) -> io::Result<Vec<IpAddr>>,
}

pub(super) fn system_resolver(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}

pub(super) fn invalid(cause: url::ParseError) -> Error {
    Error::Refused(format!("the address is not a URL: {cause}"))
}

impl Fetcher {
    pub fn fetch(&self, url: &str, deadline: Instant) -> Result<Vec<Passage>, Error> {
        let mut url = Url::parse(url).map_err(invalid)?;
        for _ in 0..=REDIRECTS {
            url.set_fragment(None);
            let addresses = self.addresses(&url)?;
            // The client is told the checked addresses, so it never asks DNS a second time.
            let client = http::direct(&url)
                .resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses)
                .build()
                .map_err(|error| http::failure(&error))?;
            let response = http::send(client.get(url.clone()), deadline)?;
            let status = response.status();
            match http::header(&response, LOCATION) {
                Some(next) if status.is_redirection() => url = url.join(next).map_err(invalid)?,
                _ if status.is_success() => return passages(&url, response),
                _ => return Err(Error::Network(format!("the server answered {status}"))),
            }
        }
        Err(Error::Network(format!("it redirects more than {REDIRECTS} times")))
    }

    /// The addresses of `url` that may be connected to: at least one.
    pub fn addresses(&self, url: &Url) -> Result<Vec<SocketAddr>, Error> {
        let ("http" | "https", Some(host), Some(port)) =
            (url.scheme(), url.host(), url.port_or_known_default())
        else {
            return Err(Error::Refused("only http and https addresses are fetched".into()));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::Refused("an address with a user or password is not fetched".into()));
        }
        let ips = match host {
            Host::Ipv4(ip) => vec![ip.into()],
            Host::Ipv6(ip) => vec![ip.into()],
            Host::Domain(name) => (self.resolve)(name)
                .map_err(|cause| Error::Network(format!("cannot resolve {name}: {cause}")))?,
        };
        let all = ips.into_iter().map(|ip| SocketAddr::new(ip, port));
        let permitted: Vec<_> = all.filter(|address| self.reach.permits(&host, *address)).collect();
        if permitted.is_empty() {
            return Err(Error::Refused(format!(
                "{host} is not a public address; an operator can add \"{host}:{port}\" to \
                 [fetch] allow in config.toml"
            )));
        }
        Ok(permitted)
    }
}

fn passages(url: &Url, response: Response) -> Result<Vec<Passage>, Error> {
    let content_type = http::header(&response, CONTENT_TYPE).unwrap_or_default().to_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let media = parts.next().unwrap_or_default();
    let charset = parts.find_map(|part| Some(part.strip_prefix("charset=")?.trim_matches('"')));
    let by_name = Format::of_path(Path::new(url.path()));
    // Servers send these types for any file, so its name says more.
    let format = match media {
        "" | "text/plain" => by_name.or(Some(Format::Text)),
        "application/octet-stream" => by_name,
        _ => Format::of_media(media).or(media.starts_with("text/").then_some(Format::Text)),
    };
    let format = format.ok_or_else(|| {
        Error::Unreadable(format!("it is {}, which is not read", text::clip(media, 80)))
    })?;
    let bytes = http::body(response)?;
    let (document, captured) = (Hash::of(&bytes), crate::now());
    let pieces = read::pieces(&bytes, format, charset, &assize_record::secrets::mask)?;
    let pieces = pieces.into_iter().take(PAGE_PASSAGES);
    Ok(pieces.map(|piece| piece.passage(url.as_str(), document, captured)).collect())
}
