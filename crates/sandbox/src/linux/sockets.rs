//! Decides where a step may connect and send.

use std::ffi::OsStr;
use std::fs;
use std::mem::offset_of;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use assize_record::Network;
use assize_workspace::paths;
use rustix::io::Errno;

use super::sys::Syscall;
use crate::attempt::{Attempt, Endpoint};
use crate::plan;
use crate::reach::{Env, Refusal, Sandbox, within};

/// Local services that are as harmless as a server on loopback. Other sockets are open only where
/// the step may write, since many run commands for whoever connects.
const SERVICES: &[&str] = &[
    "/dev/log",
    "/run/nscd",
    "/run/systemd/journal",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/var/lib/sss/pipes",
    "/run/postgresql",
    "/run/mysqld",
    "/var/lib/mysql",
    "/run/redis",
];

/// Sockets, and their folders, that lie in scratch and lead out of the sandbox.
const WAYS_OUT: &[&str] = &[
    "dbus-*",
    "bus",
    ".X11-unix",
    ".ICE-unix",
    "wayland-*",
    "tmux-*",
    "screens",
    "S-*",
    "zellij-*",
    "kitty*",
    "ssh-*",
    "vscode-*",
    "nvim*",
    "emacs*",
];

/// The most messages that the kernel sends in one call.
const MESSAGES: u64 = 1024;

pub(super) struct Sockets {
    sandbox: Sandbox,
    /// The SSH agent, if the step was told of it.
    agent: Option<PathBuf>,
    /// The last refusal, which is the likeliest cause of a failure.
    pub refused: Option<Refusal>,
}

#[derive(Debug, PartialEq)]
enum Address {
    Internet(SocketAddr),
    File(PathBuf),
    Abstract(PathBuf),
    /// The kernel itself, or none.
    Local,
}

impl Sockets {
    pub fn new(sandbox: &Sandbox, env: &Env) -> Self {
        let agent = env.get(plan::SSH_AGENT).and_then(|path| fs::canonicalize(path).ok());
        Self { sandbox: sandbox.clone(), agent, refused: None }
    }

    /// Refuses what the sandbox has no way to, and leaves any other connection to the judge.
    pub fn attempt(&mut self, call: &Syscall<'_>) -> Result<Option<Attempt>, Errno> {
        let unreadable = if self.sandbox.hosted { Ok(None) } else { Err(Errno::ACCESS) };
        let Some(addresses) = addresses(call) else { return unreadable };
        let mut last = None;
        for address in addresses {
            let refusal = match address {
                Address::Internet(address) => {
                    let open = self.sandbox.network == Network::Open
                        || (self.sandbox.network == Network::Loopback && is_loopback(address.ip()));
                    last = Some(Endpoint::Internet(address));
                    (!open).then_some(Refusal::Address(address))
                }
                Address::File(path) => {
                    let Ok(path) = fs::canonicalize(call.process.file("cwd").join(path)) else {
                        continue;
                    };
                    last = Some(Endpoint::File(path.clone()));
                    (!self.is_open(&path)).then_some(Refusal::Socket(path))
                }
                Address::Abstract(name) => leads_out(&name).then_some(Refusal::Socket(name)),
                Address::Local => None,
            };
            match refusal.filter(|_| !self.sandbox.hosted).map(|it| self.refused.insert(it)) {
                Some(Refusal::Address(_)) => return Err(Errno::NETUNREACH),
                Some(Refusal::Socket(_)) => return Err(Errno::ACCESS),
                None => {}
            }
        }
        Ok(last.filter(|_| call.number == libc::SYS_connect).map(Attempt::Connect))
    }

    fn is_open(&self, socket: &Path) -> bool {
        let reach = &self.sandbox.reach;
        if self.sandbox.network == Network::Off {
            // Under an overlay, only the rehearsal's own sockets answer.
            return within(socket, &reach.project);
        }
        let of_gpg = paths::is_named(&["S.gpg-agent*", "S.keyboxd"], socket);
        within(socket, &reach.named)
            || self.agent.as_deref() == Some(socket)
            || (of_gpg && reach.authenticates)
            || paths::is_named(paths::ENGINE_SOCKETS, socket)
            || SERVICES.iter().any(|service| socket.starts_with(service))
            || (reach.write.allows(socket) && !leads_out(socket))
    }
}

/// The path in a `bind`, if it has one.
pub(super) fn file_named(call: &Syscall<'_>) -> Option<PathBuf> {
    match addresses(call)?.pop()? {
        Address::File(path) => Some(path),
        _ => None,
    }
}

fn leads_out(socket: &Path) -> bool {
    socket.ancestors().take(2).any(|part| paths::is_named(WAYS_OUT, part))
}

/// Linux takes the unspecified address for this machine.
fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || address.to_canonical().is_unspecified()
}

/// Every address in a call. None if one cannot be read.
fn addresses(call: &Syscall<'_>) -> Option<Vec<Address>> {
    let connects = call.number == libc::SYS_connect;
    let address = |at: u64, size: u32| {
        if at == 0 || size == 0 {
            return Some(Address::Local);
        }
        parse(&call.memory(at, size_of::<libc::sockaddr_storage>().min(size as usize))?, connects)
    };
    let of_message = |at: u64| {
        let header = call.memory(at, size_of::<libc::msghdr>())?;
        let name = u64::from_ne_bytes(field(&header, offset_of!(libc::msghdr, msg_name))?);
        address(name, u32::from_ne_bytes(field(&header, offset_of!(libc::msghdr, msg_namelen))?))
    };
    let [_, b, c, _, e, f] = call.arguments;
    match call.number {
        libc::SYS_connect | libc::SYS_bind => Some(vec![address(b, c as u32)?]),
        libc::SYS_sendto => Some(vec![address(e, f as u32)?]),
        libc::SYS_sendmsg => Some(vec![of_message(b)?]),
        _ => (0..MESSAGES.min(c))
            .map(|index| of_message(b.checked_add(index * size_of::<libc::mmsghdr>() as u64)?))
            .collect(),
    }
}

fn parse(bytes: &[u8], connects: bool) -> Option<Address> {
    let internet = |ip: IpAddr| {
        Some(Address::Internet(SocketAddr::new(ip, u16::from_be_bytes(field(bytes, 2)?))))
    };
    let path =
        |name: &[u8]| Some(PathBuf::from(OsStr::from_bytes(name.split(|byte| *byte == 0).next()?)));
    match i32::from(u16::from_ne_bytes(field(bytes, 0)?)) {
        // Connecting to no family disconnects, but UDP sends there as if it were IPv4.
        libc::AF_UNSPEC if connects => Some(Address::Local),
        libc::AF_INET | libc::AF_UNSPEC => internet(field::<4>(bytes, 4)?.into()),
        libc::AF_INET6 => internet(field::<16>(bytes, 8)?.into()),
        libc::AF_UNIX => match bytes.get(2..)? {
            [0, name @ ..] => path(name).map(Address::Abstract),
            name => path(name).map(Address::File),
        },
        // With the network off, the filter lets no other kind of socket be made but netlink.
        _ => Some(Address::Local),
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_loopback_in_every_spelling() {
        for address in ["127.0.0.1", "127.8.9.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::"] {
            assert!(is_loopback(address.parse().unwrap()), "{address}");
        }
        for address in ["192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1", "255.255.255.255"] {
            assert!(!is_loopback(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn reads_addresses_as_the_kernel_does() {
        let with = |family: i32, rest: &[u8]| [&(family as u16).to_ne_bytes(), rest].concat();
        let far = Some(Address::Internet("192.0.2.1:53".parse().unwrap()));
        assert_eq!(parse(&with(libc::AF_INET, &[0, 53, 192, 0, 2, 1]), true), far);
        assert_eq!(parse(&with(libc::AF_UNSPEC, &[0, 53, 192, 0, 2, 1]), false), far);
        assert_eq!(parse(&with(libc::AF_UNSPEC, &[]), true), Some(Address::Local));
        assert_eq!(parse(&with(libc::AF_INET6, &[0; 8]), true), None);
        assert_eq!(parse(&with(libc::AF_UNIX, b"a\0b"), true), Some(Address::File("a".into())));
        assert_eq!(parse(&with(libc::AF_UNIX, b"\0b"), true), Some(Address::Abstract("b".into())));
    }
}
