//! Fetching a page that someone other than the operator named, and which addresses may be fetched.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Instant;

use assize_record::{Hash, text};
use ipnet::IpNet;
use reqwest::blocking::Response;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use url::{Host, Url};

use crate::limits::{PAGE_PASSAGES, REDIRECTS};
use crate::read::{self, Format};
use crate::{Error, Passage, http};

/// The ranges that are not the public internet, after IANA's special-purpose registries.
const NOT_PUBLIC: &[&str] = &[
    "0.0.0.0/8",        // this host
    "10.0.0.0/8",       // private
    "100.64.0.0/10",    // carrier NAT
    "127.0.0.0/8",      // loopback
    "168.63.129.16/32", // Azure's host agent
    "169.254.0.0/16",   // link-local
    "172.16.0.0/12",    // private
    "192.0.0.0/24",     // protocol assignments
    "192.0.2.0/24",     // documentation
    "192.88.99.0/24",   // 6to4 relays
    "192.168.0.0/16",   // private
    "198.18.0.0/15",    // benchmarks
    "198.51.100.0/24",  // documentation
    "203.0.113.0/24",   // documentation
    "224.0.0.0/3",      // multicast, reserved, broadcast
    "::/3",             // all below global unicast: loopback, IPv4-compatible, local NAT64
    "2001::/23",        // protocol assignments, Teredo
    "2001:db8::/32",    // documentation
    "2002::/16",        // 6to4
    "3fff::/20",        // documentation
    "4000::/2",         // unassigned
    "8000::/1",         // unique local, link-local, multicast
];

static RANGES: LazyLock<Vec<IpNet>> =
    LazyLock::new(|| NOT_PUBLIC.iter().filter_map(|range| range.parse().ok()).collect());

/// The public internet, and what the operator added to it.
#[derive(Clone, Debug)]
pub(super) struct Reach(Vec<(Listed, Option<u16>)>);

#[derive(Clone, Debug)]
enum Listed {
    Range(IpNet),
    Name(String),
}

impl Reach {
    pub fn new(allow: &[String]) -> Result<Self, Error> {
        let entry = |text: &String| {
            parse(text).ok_or_else(|| {
                Error::Settings(format!(
                    "`{text}` in [fetch] allow is not a host, a host:port or a range like 10.0.0.0/8"
                ))
            })
        };
        allow.iter().map(entry).collect::<Result<_, _>>().map(Self)
    }

    /// Whether `address`, which `host` resolved to, may be connected to.
    pub fn permits(&self, host: &Host<&str>, address: SocketAddr) -> bool {
        let ip = destination(address.ip());
        let listed = |(listed, port): &(Listed, Option<u16>)| {
            port.is_none_or(|port| port == address.port())
                && match listed {
                    Listed::Range(range) => range.contains(&ip),
                    Listed::Name(name) => *host == Host::Domain(name.as_str()),
                }
        };
        !RANGES.iter().any(|range| range.contains(&ip)) || self.0.iter().any(listed)
    }
}

fn parse(entry: &str) -> Option<(Listed, Option<u16>)> {
    if let Ok(range) = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return Some((Listed::Range(range), None));
    }
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if !entry.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (entry, None),
    };
    let listed = match Host::parse(host).ok()? {
        Host::Domain(name) if name.contains('*') => return None,
        Host::Domain(name) => Listed::Name(name),
        Host::Ipv4(ip) => Listed::Range(IpAddr::from(ip).into()),
        Host::Ipv6(ip) => Listed::Range(IpAddr::from(ip).into()),
    };
    Some((listed, port))
}

/// Where packets for `ip` end up: IPv4-mapped and NAT64 addresses stand for an IPv4 one.
fn destination(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V6(ip) if matches!(ip.segments(), [0x64, 0xff9b, 0, 0, 0, 0, _, _]) => {
            let [.., a, b, c, d] = ip.octets();
            Ipv4Addr::new(a, b, c, d).into()
        }
        _ => ip.to_canonical(),
    }
}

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
    let (document, captured) = (Hash::of(&bytes), read::now());
    let pieces = read::pieces(&bytes, format, charset, &assize_secrets::mask)?;
    let pieces = pieces.into_iter().take(PAGE_PASSAGES);
    Ok(pieces.map(|piece| piece.passage(url.as_str(), document, captured)).collect())
}
