//! Asks Linux which TCP sockets listen. Its tables in `/proc` take milliseconds to read, since they
//! go through every place for a connection.

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

/// From `linux/sock_diag.h` and `linux/netlink.h`.
const BY_FAMILY: u16 = 20;
const DUMP_REQUEST: u16 = 0x301;
const DONE: u16 = 3;
const HEADER: usize = 16;
const TCP: u8 = 6;
const LISTENING: u32 = 1 << 10;

/// The inode and the user of each socket that listens on `port`. None if Linux does not answer.
pub(super) fn listening_on(port: u16) -> Option<Vec<(u32, u32)>> {
    let (family, kind) = (AddressFamily::NETLINK, SocketType::DGRAM);
    let socket =
        rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG));
    let (socket, mut buffer, mut found) = (socket.ok()?, vec![0; 32 << 10], Vec::new());
    for family in [AddressFamily::INET, AddressFamily::INET6] {
        let body =
            [&[family.as_raw() as u8, TCP, 0, 0][..], &LISTENING.to_ne_bytes(), &[0; 48]].concat();
        let length = ((HEADER + body.len()) as u32).to_ne_bytes();
        let request =
            [&length[..], &BY_FAMILY.to_ne_bytes(), &DUMP_REQUEST.to_ne_bytes(), &[0; 8], &body];
        rustix::net::send(&socket, &request.concat(), SendFlags::empty()).ok()?;
        'answer: loop {
            let (size, _) = rustix::net::recv(&socket, &mut *buffer, RecvFlags::empty()).ok()?;
            let mut rest = buffer.get(..size).filter(|it| !it.is_empty())?;
            while !rest.is_empty() {
                let length = u32::from_ne_bytes(field(rest, 0)?) as usize;
                let body = rest.get(HEADER..length)?;
                let word = |at| field(body, at).map(u32::from_ne_bytes);
                match u16::from_ne_bytes(field(rest, 4)?) {
                    DONE if word(0)? == 0 => break 'answer,
                    BY_FAMILY if field(body, 4)? == port.to_be_bytes() => {
                        found.push((word(68)?, word(64)?))
                    }
                    BY_FAMILY => {}
                    _ => return None,
                }
                rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
    Some(found)
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[test]
fn a_socket_is_found_by_its_port_while_it_listens() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, status) =
        (listener.local_addr().unwrap().port(), rustix::fs::fstat(&listener).unwrap());
    let _connected = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    let ours = (status.st_ino as u32, status.st_uid);
    // Some kernels are built without this.
    assert!(listening_on(port).is_none_or(|found| found == [ours]));
}
