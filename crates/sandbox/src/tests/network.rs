use std::io::Read;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};

use assize_record::Network;
use rustix::net::{SendAncillaryBuffer, SendFlags, sendmsg_addr};

use super::*;

/// Runs the calling test again inside `bench`, with `target` to aim at.
fn inside(bench: &mut Bench, target: &str) -> Outcome {
    bench.env.insert("TARGET".into(), target.into());
    bench.run_this_test()
}

#[test]
fn loopback_is_open() {
    let Some(bench) = Bench::confined() else { return };
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let outcome = bench.run(&format!("echo hello > /dev/tcp/127.0.0.1/{port}"));
    assert_eq!((outcome.failed_step, outcome.enforced.network), (None, Network::Loopback));
    let mut heard = String::new();
    server.accept().unwrap().0.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "hello\n");
}

#[test]
fn a_socket_that_leads_out_must_be_asked_for() {
    if let Ok(target) = std::env::var("TARGET") {
        return drop(UnixStream::connect(target).unwrap());
    }
    let Some(mut bench) = Bench::confined() else { return };
    bench.allowance.network = true;
    for (name, open) in [("work/db.sock", true), ("tmux-0", false), ("home/any", false)] {
        let (path, _server) = (bench.name(name), UnixListener::bind(bench.at(name)).unwrap());
        let outcome = inside(&mut bench, &path);
        assert_eq!(outcome.failed_step.is_none(), open, "{outcome:#?}");
        assert!(open || outcome.hint.unwrap().contains(&format!("--write {path}")));
        bench.allowance.write = vec![path.clone()];
        assert_eq!(inside(&mut bench, &path).failed_step, None);
    }
}

#[test]
#[ignore = "needs unshare, ip and user namespaces"]
fn other_addresses_are_closed() {
    const OURS: &str = "192.0.2.1";
    if let Ok(target) = std::env::var("TARGET") {
        let (socket, to) = (UdpSocket::bind("0.0.0.0:0").unwrap(), target.parse().unwrap());
        let (message, mut none) = ([std::io::IoSlice::new(b"a")], SendAncillaryBuffer::default());
        let sent = [
            socket.send_to(b"a", to).is_ok(),
            sendmsg_addr(&socket, &to, &message, &mut none, SendFlags::empty()).is_ok(),
            socket.connect::<std::net::SocketAddr>(to).is_ok(),
        ];
        return assert!(sent.contains(&true));
    }
    // The address is given to a network namespace that holds nothing but this test.
    let set_up = format!(r#"ip link set lo up && ip address add {OURS} dev lo && exec "$@""#);
    if let Some(mut again) = apart(&["unshare", "-rn", "sh", "-c", &set_up, "sh"]) {
        return assert!(again.arg("--ignored").status().unwrap().success());
    }
    let mut bench = Bench::new();
    let (tcp, udp) = (TcpListener::bind((OURS, 0)).unwrap(), UdpSocket::bind((OURS, 0)).unwrap());
    let connect = format!(": > /dev/tcp/{OURS}/{}", tcp.local_addr().unwrap().port());
    let udp = udp.local_addr().unwrap().to_string();
    assert!(bench.fails(&connect).contains("assize run --net"));
    assert!(inside(&mut bench, &udp).hint.unwrap().contains(&udp));
    bench.allowance.network = true;
    bench.passes(&connect);
    assert_eq!(inside(&mut bench, &udp).failed_step, None);
}
