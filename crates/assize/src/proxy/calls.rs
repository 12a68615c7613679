//! A call's way through the proxy: its verdict before the server has it, and its receipt after.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use assize_runner::{Crossing, HostResult, Passed, ProxiedCall, Runner};
use serde_json::{Value, json};

use super::link::{Awaited, End, Link, Running, tell, warn};
use super::message::ClientCall;
use crate::console::Result;

/// How long a server has for one page of its tools, and how many pages it may have.
const LISTING: Duration = Duration::from_secs(60);
const PAGES: usize = 100;
/// The status in the receipt of a call that was cancelled, as after Ctrl-C.
const CANCELLED: i32 = 130;

struct Judge<'a> {
    runner: Runner,
    link: &'a Link,
    /// The server's tools as we last asked for them.
    listed: Vec<Value>,
    /// How many requests of our own there have been.
    asked: u64,
}

/// Judges calls until the client has left.
pub fn judge(runner: Runner, link: &Link, calls: &Receiver<ClientCall>) {
    let mut judge = Judge { runner, link, listed: Vec::new(), asked: 0 };
    for call in calls {
        let refusal = match judge.resumed(&call).map_or_else(|| judge.cross(&call), Ok) {
            Ok(Crossing::Pass(passed)) => {
                pass(link, call, *passed);
                continue;
            }
            Ok(Crossing::Refuse(refusal)) => refusal,
            Err(error) => assize_hosts::blocked(&error),
        };
        let wanted = link.state().awaited.remove(&call.id.to_string()).is_some();
        if wanted {
            tell(call.refusal(&refusal).to_string());
        }
    }
}

/// Gives the server a call, unless the client has cancelled it meanwhile.
fn pass(link: &Link, mut call: ClientCall, passed: Passed) {
    let (key, line) = (call.id.to_string(), std::mem::take(&mut call.line));
    link.send_if(&line, || {
        let mut state = link.state();
        let wanted = matches!(state.awaited.get(&key), Some(Awaited::Queued));
        let running = Box::new(Running { call, passed, cancelled: !wanted });
        match wanted {
            true => drop(state.awaited.insert(key, Awaited::Running(running))),
            false => link.end(End::Call(running, None)),
        }
        wanted
    });
}

impl Judge<'_> {
    /// A server can pause a call to ask for input, and the client then sends the call again with it.
    /// If `call` is such a repeat, this is the verdict that it already has, while that holds.
    fn resumed(&mut self, call: &ClientCall) -> Option<Crossing> {
        let (inputs, token) = (call.params.get("inputResponses"), call.params.get("requestState"));
        inputs.or(token)?;
        let mut state = self.link.state();
        let answers = inputs.and_then(Value::as_object).into_iter().flat_map(|it| it.values());
        let roots = state.roots.clone();
        answers.for_each(|answer| state.note_roots(answer));
        let at = state.paused.iter().position(|paused| {
            let first = &paused.running.call;
            (first.reads, &first.tool, &first.arguments, paused.token.as_ref())
                == (call.reads, &call.tool, &call.arguments, token)
        })?;
        let running = state.paused.remove(at).running;
        // With other roots, its paths may name other files.
        let moved = state.roots != roots;
        drop(state);
        if moved || !matches!(self.runner.may_resume(&running.passed), Ok(true)) {
            // Its receipt must come before the repeat's start, or it takes in that one's changes.
            if let Err(error) = self.runner.passed(running.passed, result_of(None, false)) {
                warn(&format!("a paused call's receipt could not be sealed: {error}"));
            }
            return None;
        }
        Some(Crossing::Pass(Box::new(running.passed)))
    }

    fn cross(&mut self, call: &ClientCall) -> Result<Crossing> {
        // The tools are listed afresh for each call, unless the server is busy with another: one that
        // does a single thing at a time would not answer until that is over.
        let stale = || std::mem::take(&mut self.link.state().stale);
        if !call.reads && (stale() || self.listed.is_empty() || !self.link.is_busy()) {
            self.listed.clear();
            self.listed = self.list(call)?;
        }
        let state = self.link.state();
        let named = |tool: &&Value| tool.get("name").is_some_and(|name| *name == call.tool);
        let (shown, roots) = (state.shown.iter().find(named).cloned(), state.roots.clone());
        drop(state);
        let ClientCall { tool, arguments, .. } = call;
        let (listed, shown, roots) = (&self.listed, shown.as_ref(), &roots);
        let call = ProxiedCall { tool, reads: call.reads, arguments, listed, shown, roots };
        Ok(self.runner.cross(&self.link.server, &call)?)
    }

    /// Asks the server for its tools, since it may change one without a word.
    fn list(&mut self, like: &ClientCall) -> Result<Vec<Value>> {
        let revision = Some(like.revision()).filter(|meta| !meta.is_empty());
        let (mut tools, mut cursor) = (Vec::new(), None);
        for _ in 0..PAGES {
            let given = [("_meta", revision.clone().map(Value::from)), ("cursor", cursor)];
            let params =
                Value::from_iter(given.into_iter().filter_map(|(key, it)| Some((key, it?))));
            let reply = self.ask("tools/list", &params)?;
            let page =
                reply.pointer("/result/tools").and_then(Value::as_array).ok_or_else(|| {
                    let fault = reply.pointer("/error/message").and_then(Value::as_str);
                    let fault = fault.unwrap_or("no list came");
                    format!("the server did not list its tools ({fault})")
                })?;
            tools.extend(page.iter().cloned());
            cursor = reply.pointer("/result/nextCursor").filter(|it| !it.is_null()).cloned();
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(format!("the server lists its tools in more than {PAGES} pages").into())
    }

    fn ask(&mut self, method: &str, params: &Value) -> Result<Value> {
        self.asked += 1;
        let id = json!(format!("assize-{}-{}", std::process::id(), self.asked));
        let (asker, reply) = mpsc::channel();
        self.link.state().awaited.insert(id.to_string(), Awaited::Own(asker));
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.link.send(request.to_string().as_bytes());
        Ok(reply
            .recv_timeout(LISTING)
            .map_err(|_| format!("the server did not answer {method}"))?)
    }
}

/// Seals the receipts of calls that are over, and gives the client their results.
pub fn seal(mut runner: Runner, ends: &Receiver<End>) {
    while let Ok(End::Call(running, line)) = ends.recv() {
        let reply = line.as_ref().and_then(|line| serde_json::from_slice::<Value>(line).ok());
        let result = result_of(reply.as_ref(), running.cancelled);
        let notice = runner.passed(running.passed, result).unwrap_or_else(|error| {
            let fault = format!("this call was made, and its receipt could not be sealed: {error}");
            warn(&fault);
            Some(format!("Assize: {fault}"))
        });
        let amended = notice.zip(reply).and_then(|(text, mut reply)| {
            let content = reply.pointer_mut("/result/content")?.as_array_mut()?;
            content.push(json!({ "type": "text", "text": text }));
            Some(reply.to_string().into_bytes())
        });
        amended.or(line).into_iter().for_each(tell);
    }
}

fn result_of(reply: Option<&Value>, cancelled: bool) -> HostResult {
    let field = |path| reply?.pointer(path);
    let blocks = field("/result/content").and_then(Value::as_array).into_iter().flatten();
    let texts = blocks.map(|block| block.get("text")).chain([field("/error/message")]);
    let text = Vec::from_iter(texts.flatten().filter_map(Value::as_str)).join("\n");
    let succeeded = field("/result").is_some() && field("/result/isError") != Some(&json!(true));
    match succeeded {
        true => HostResult { status: Some(0), stdout: text, ..HostResult::default() },
        false => {
            let status = if cancelled { Some(CANCELLED) } else { reply.map(|_| 1) };
            HostResult { status, stderr: text, ..HostResult::default() }
        }
    }
}
