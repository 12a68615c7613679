//! Which addresses may be fetched. It opens no connection.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::Host;

use crate::Error;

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
