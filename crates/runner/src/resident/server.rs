//! The resident process itself. Its threads take turns at the socket, and the first one ends it.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use assize_kernel::Machine;
use assize_snapshot::{Store, Watched};

use super::address::{Address, rights_of, version};
use super::stores::Stores;
use super::{ARGUMENT, Message, Request, receive, send};
use crate::event::{EventKind, HostEvent};
use crate::handle::Runner;

/// It ends after this long with no call.
const IDLE: Duration = Duration::from_secs(30 * 60);
/// How long it waits for a client to say something.
const PATIENCE: Duration = Duration::from_secs(30);
/// A call that took this long may have needed much memory.
const LONG_CALL: Duration = Duration::from_millis(100);
/// How many threads stay to wait for calls.
const WAITING: usize = 2;
/// As much as a walk's own threads have. Only what is used counts as memory.
const STACK_BYTES: usize = 32 << 20;

struct Server {
    address: Address,
    /// All but the variables, which each caller brings.
    machine: Machine,
    listener: UnixListener,
    waiting: AtomicUsize,
    watched: Arc<Watched>,
    stores: Stores,
}

/// If this process was started as the resident one, serves as that and never returns.
pub fn enter_if_resident() {
    let mut words = std::env::args_os().skip(1);
    if words.next().is_some_and(|word| word == ARGUMENT) {
        process::exit(i32::from(
            serve(&words.next().unwrap_or_default().to_string_lossy()).is_none(),
        ));
    }
}

fn serve(name: &str) -> Option<()> {
    // A host waits until each pipe that it gave its hook is closed.
    assize_sandbox::close_inherited_descriptors();
    let machine = Machine::of_this_process().ok()?;
    // It differs if an upgrade came between.
    let address = Address::of_this_process(&machine).filter(|it| it.name == name)?;
    rustix::process::setsid().ok()?;
    let server = Arc::new(Server {
        listener: io::stdin().as_fd().try_clone_to_owned().ok()?.into(),
        stores: Stores::new(&machine.store),
        waiting: AtomicUsize::new(0),
        watched: Watched::beside(address.others()).into(),
        address,
        machine,
    });
    let (socket, program) = (server.address.socket(), &server.address.program);
    let versions = || [&socket, program].map(|path| Some(version(&path.metadata().ok()?)));
    let first = versions();
    first.iter().all(Option::is_some).then_some(())?;
    server.add_thread().ok()?;
    let calls = server.stores.keep_until(IDLE, [&socket, program], || versions() != first);
    if versions().first() == first.first() {
        fs::remove_file(&socket).and(fs::remove_file(server.address.lock())).ok();
    }
    // No call is under way, and none can begin. Whoever has connected does its own work.
    std::mem::forget(calls);
    Some(())
}

impl Server {
    fn add_thread(self: &Arc<Self>) -> io::Result<()> {
        let server = self.clone();
        self.waiting.fetch_add(1, SeqCst);
        let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || server.work());
        self.waiting.fetch_sub(spawned.is_err().into(), SeqCst);
        spawned.map(drop)
    }

    fn work(self: Arc<Self>) {
        loop {
            // A process that can take no call must make way for one that can.
            let Ok((socket, _)) = self.listener.accept() else { process::exit(1) };
            if self.waiting.fetch_sub(1, SeqCst) == 1 {
                // With no further thread, the next caller waits a little or does its own work.
                self.add_thread().ok();
            }
            // After a panic, the caller meets the same fault in its own process, and reports it.
            catch_unwind(AssertUnwindSafe(|| self.answer(socket))).ok();
            assize_workspace::close_repository();
            if self
                .waiting
                .try_update(SeqCst, SeqCst, |it| (it < WAITING).then_some(it + 1))
                .is_err()
            {
                return;
            }
        }
    }

    /// With no reply, the caller does the work itself.
    fn answer(&self, socket: UnixStream) -> Option<()> {
        let caller = peer(&socket)?;
        (rights_of(&caller.to_string())? == self.address.rights).then_some(())?;
        socket
            .set_read_timeout(Some(PATIENCE))
            .and(socket.set_write_timeout(Some(PATIENCE)))
            .ok()?;
        let socket = Arc::new(socket);
        let request: Request<HostEvent> = receive(&mut BufReader::new(&*socket)).ok()?;
        let (call, now) = (self.stores.begin_call(), Instant::now());
        // This fails if the caller has given up.
        send(&socket, &Message::Accepted).ok()?;
        let reply = match request {
            Request::Event { mut event, env, time } => {
                if let EventKind::Before { call, .. } | EventKind::After(call, ..) = &mut event.kind
                {
                    let socket = socket.clone();
                    call.deadline = now + time;
                    call.masks_in = Arc::new(move |folder| {
                        let asked = send(&socket, &Message::MasksIn(folder.into()));
                        asked.and_then(|()| receive(&mut BufReader::new(&*socket))).unwrap_or(false)
                    });
                }
                let machine = Machine { env, ..self.machine.clone() };
                let answered = Runner::watching(machine, &self.watched).and_then(|mut runner| {
                    runner.caller = caller;
                    call.keep_open(&runner)?;
                    runner.answer(&event, now + time)
                });
                if answered.is_err() {
                    call.close();
                }
                Message::Event(answered.map_err(|error| error.to_string()))
            }
            Request::Snapshot { site, outside, budget, time } => {
                let store = Store::open(&self.machine.store.join("snapshots"), budget).ok()?;
                let deadline = time.map(|time| now + time);
                Message::Snapshot(self.watched.take(&store, &site, &outside, deadline).ok()?)
            }
        };
        let sent = call.end_with(|| send(&socket, &reply).ok());
        if now.elapsed() > LONG_CALL {
            assize_sandbox::release_memory();
        }
        sent
    }
}

/// The process at the other end, if it is this user's.
fn peer(socket: &UnixStream) -> Option<u32> {
    #[cfg(target_os = "linux")]
    return rustix::net::sockopt::socket_peercred(socket)
        .ok()
        .filter(|peer| peer.uid == rustix::process::geteuid())
        .map(|peer| peer.pid.as_raw_pid().unsigned_abs());
    #[cfg(not(target_os = "linux"))]
    Some(socket).and(None)
}
