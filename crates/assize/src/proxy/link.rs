//! What the proxy's threads share: the two outputs, and the messages that await an answer.

use std::collections::HashMap;
use std::io::{self, PipeWriter, Write};
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Mutex, MutexGuard};

use assize_record::lock;
use assize_runner::{Passed, Proxied};
use serde_json::Value;

use super::message::{self, ClientCall};

pub struct Link {
    pub server: Proxied,
    input: Mutex<Option<PipeWriter>>,
    ends: Sender<End>,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// The requests whose replies concern us, by the text of their id.
    pub awaited: HashMap<String, Awaited>,
    /// Calls for which the server has asked the client for more, and that the client will repeat.
    pub paused: Vec<Paused>,
    /// The tools that the client was last shown, or the pages of them so far.
    pub shown: Vec<Value>,
    /// The server has said that its tools changed.
    pub stale: bool,
    pub roots: Vec<PathBuf>,
}

pub enum Awaited {
    /// A call that has no verdict yet.
    Queued,
    /// A call that the server has.
    Running(Box<Running>),
    /// A page of the client's listing of tools, and whether it is the first.
    Page(bool),
    /// A request of our own, whose reply is not the client's to see.
    Own(Sender<Value>),
}

pub struct Running {
    pub call: ClientCall,
    pub passed: Passed,
    /// The client no longer wants it. The server may still be at work.
    pub cancelled: bool,
}

pub struct Paused {
    pub running: Box<Running>,
    /// The `requestState` that the repeat will carry.
    pub token: Option<Value>,
}

/// Work for the thread that seals receipts.
pub enum End {
    /// A call is over, with the server's reply if there is one. The client gets that afterwards, so
    /// that whatever it has seen can be undone.
    Call(Box<Running>, Option<Vec<u8>>),
    Stop,
}

impl Link {
    pub fn new(server: Proxied, input: PipeWriter, ends: Sender<End>) -> Self {
        Self { server, input: Mutex::new(Some(input)), ends, state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn send(&self, line: &[u8]) {
        self.send_if(line, || true);
    }

    /// Sends `line` to the server if `wanted`. No other line can go between the two.
    pub fn send_if(&self, line: &[u8], wanted: impl FnOnce() -> bool) {
        let mut input = lock(&self.input);
        if let (true, Some(input)) = (wanted(), &mut *input) {
            // A server that has gone is noticed by the thread that reads it.
            input.write_all(&[line, b"\n"].concat()).ok();
        }
    }

    /// Closes the server's input.
    pub fn hang_up(&self) {
        lock(&self.input).take();
    }

    pub fn end(&self, end: End) {
        // The thread that seals receipts stops listening only when the proxy ends.
        self.ends.send(end).ok();
    }

    /// Whether the server has a call whose result the client wants.
    pub fn is_busy(&self) -> bool {
        self.state().awaited.values().any(|it| matches!(it, Awaited::Running(it) if !it.cancelled))
    }

    /// Gives up every request that has no reply.
    pub fn end_all(&self) {
        let State { awaited, paused, .. } = std::mem::take(&mut *self.state());
        for running in awaited.into_values().filter_map(Awaited::running) {
            let fault = "the server gave no answer before it or the proxy ended";
            let reply = message::error(&running.call.id, message::INTERNAL_ERROR, fault);
            let reply = (!running.cancelled).then(|| reply.to_string().into());
            self.end(End::Call(running, reply));
        }
        paused.into_iter().for_each(|it| self.end(End::Call(it.running, None)));
    }
}

impl Awaited {
    pub fn running(self) -> Option<Box<Running>> {
        match self {
            Self::Running(running) => Some(running),
            _ => None,
        }
    }
}

/// Sends one line to the client.
pub fn tell(line: impl AsRef<[u8]>) {
    let mut output = io::stdout().lock();
    // A client that has gone is noticed by the thread that reads it.
    output.write_all(&[line.as_ref(), b"\n"].concat()).and_then(|()| output.flush()).ok();
}

/// Says on standard error, which hosts keep in a log, what went wrong beside the messages.
pub fn warn(fault: &str) {
    crate::console::Console { json: false }.fail(fault);
}
