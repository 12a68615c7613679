//! The two directions of the proxy, and what its threads share. Each direction passes a line on as it
//! came, and notes what the gate needs.

use std::collections::HashMap;
use std::io::{self, BufRead, PipeWriter, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Sender, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use assize_record::{limits, lock};
use assize_runner::{Passed, Proxied, Runner};
use serde_json::Value;
use serde_json::value::RawValue;

use super::message;
use super::message::{Address, ClientCall, Envelope, Message};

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

/// Bytes in one line from a server, which may hold a whole media file.
const REPLY_BYTES: usize = 16 * limits::MESSAGE_BYTES;
/// How long a server has to stop a cancelled call, before the receipt is sealed.
const STOPPING: Duration = Duration::from_secs(2);
/// How many calls may wait for their client to repeat them.
const MOST_PAUSED: usize = 16;

/// The lines of `input`. One over the `limit` is skipped, and stands as `None`.
fn lines(mut input: impl BufRead, limit: usize) -> impl Iterator<Item = Option<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = input.by_ref().take(limit as u64 + 1).read_until(b'\n', &mut line).ok()?;
        if line.pop_if(|last| *last == b'\n').is_none() && read > limit {
            return input.skip_until(b'\n').ok().map(|_| None);
        }
        (read > 0).then_some(Some(line))
    })
}

pub fn from_client(link: &Arc<Link>, input: impl BufRead, calls: &SyncSender<ClientCall>) {
    for line in lines(input, limits::MESSAGE_BYTES) {
        let Some(mut line) = line else {
            let fault = format!("it is over the limit of {} bytes", limits::MESSAGE_BYTES);
            tell(message::refused(&Value::Null, &fault).to_string());
            continue;
        };
        // JSON takes a carriage return for a space, and some servers for the end of a message.
        line.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b' ');
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        match Message::read(line) {
            _ if line.is_empty() => {}
            Err(answer) => tell(answer.to_string()),
            Ok(Message::Others(messages)) => {
                messages.iter().for_each(|message| note(link, message));
                link.send(line);
            }
            Ok(Message::Call(call)) => {
                let (key, mut state) = (call.id.to_string(), link.state());
                let fresh = !state.awaited.contains_key(&key);
                state.awaited.entry(key).or_insert(Awaited::Queued);
                drop(state);
                if !fresh {
                    tell(message::refused(&call.id, "its id is in use").to_string());
                } else if calls.send(*call).is_err() {
                    return;
                }
            }
        }
    }
}

fn note(link: &Arc<Link>, Envelope { id, method, params, result, .. }: &Envelope<'_>) {
    let parsed =
        |raw: &Option<&RawValue>| raw.and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok());
    let param = |name| parsed(params)?.get(name).filter(|it| !it.is_null()).cloned();
    match (method.as_deref(), id) {
        (Some("tools/list"), Some(id)) => {
            let page = Awaited::Page(param("cursor").is_none());
            link.state().awaited.entry(id.to_string()).or_insert(page);
        }
        (Some("notifications/cancelled"), _) => {
            param("requestId").into_iter().for_each(|id| cancel(link, id.to_string()));
        }
        (None, _) => parsed(result).iter().for_each(|result| link.state().note_roots(result)),
        _ => {}
    }
}

fn cancel(link: &Arc<Link>, key: String) {
    let mut state = link.state();
    match state.awaited.get_mut(&key) {
        Some(Awaited::Queued) => drop(state.awaited.remove(&key)),
        Some(Awaited::Running(running)) if !running.cancelled => {
            running.cancelled = true;
            let link = Arc::clone(link);
            // A server need not answer what was cancelled.
            thread::spawn(move || {
                thread::sleep(STOPPING);
                let mut state = link.state();
                if matches!(state.awaited.get(&key), Some(Awaited::Running(it)) if it.cancelled) {
                    let running = state.awaited.remove(&key).and_then(Awaited::running);
                    running.into_iter().for_each(|running| link.end(End::Call(running, None)));
                }
            });
        }
        _ => {}
    }
}

pub fn from_server(link: &Link, output: impl BufRead) {
    for line in lines(output, REPLY_BYTES) {
        let Some(line) = line else {
            return warn(&format!("the server sent a line of over {REPLY_BYTES} bytes"));
        };
        let awaited = match serde_json::from_slice(&line) {
            Ok(Address { id: Some(id), method: None }) => link.state().answered(&id.to_string()),
            Ok(Address { id: None, .. }) => {
                link.state().stale |= String::from_utf8_lossy(&line).contains("list_changed");
                None
            }
            _ => None,
        };
        let reply = || serde_json::from_slice::<Value>(&line).unwrap_or_default();
        match awaited {
            Some(Awaited::Own(asker)) => drop(asker.send(reply())),
            Some(Awaited::Running(running)) => {
                let reply = reply();
                if reply.pointer("/result/resultType").is_none_or(|kind| kind != "input_required") {
                    link.end(End::Call(running, Some(line)));
                    continue;
                }
                let (token, mut state) =
                    (reply.pointer("/result/requestState").cloned(), link.state());
                state.paused.push(Paused { running, token });
                if state.paused.len() > MOST_PAUSED {
                    link.end(End::Call(state.paused.remove(0).running, None));
                }
                drop(state);
                tell(line);
            }
            Some(Awaited::Page(first)) => {
                note_page(link, first, &reply());
                tell(line);
            }
            Some(Awaited::Queued) | None => tell(line),
        }
    }
}

/// Has a whole listing sealed before the client can read its end.
fn note_page(link: &Link, first: bool, reply: &Value) {
    let Some(tools) = reply.pointer("/result/tools").and_then(Value::as_array) else { return };
    let mut state = link.state();
    state.shown.retain(|old| !first && tools.iter().all(|new| new.get("name") != old.get("name")));
    state.shown.extend(tools.iter().cloned());
    let shown = state.shown.clone();
    drop(state);
    if reply.pointer("/result/nextCursor").is_none_or(Value::is_null)
        && let Err(error) =
            Runner::open().and_then(|mut runner| runner.note_listing(&link.server, &shown))
    {
        warn(&format!("the server's tools could not be pinned: {error}"));
    }
}

impl State {
    /// What a reply with this id ends. A call that the server was never sent has no reply.
    fn answered(&mut self, key: &str) -> Option<Awaited> {
        let sent = !matches!(self.awaited.get(key)?, Awaited::Queued);
        sent.then(|| self.awaited.remove(key))?
    }

    /// Keeps the folders in a client's answer to `roots/list`, if `result` is one.
    pub fn note_roots(&mut self, result: &Value) {
        let folder =
            |root: &Value| url::Url::parse(root.get("uri")?.as_str()?).ok()?.to_file_path().ok();
        if let Some(roots) = result.get("roots").and_then(Value::as_array) {
            self.roots = roots.iter().filter_map(folder).collect();
        }
    }
}
