//! A server's processes, which end when ours ends, and a server as two streams of lines, for a caller
//! that passes on another client's messages.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use rmcp::model::{ClientJsonRpcMessage, ErrorCode};
use rmcp::service::RoleClient;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Receiver};
use tokio::task::JoinSet;

use super::http_config;
use crate::http::cause;

/// The lines to and from a server.
pub struct Wire {
    /// What it reads. Closing this asks it to leave.
    pub input: PipeWriter,
    /// What it writes, which ends when it has left.
    pub output: PipeReader,
    /// Its process, if it was started here.
    pub process: Option<Process>,
}

impl Wire {
    /// Starts a server. Its standard error is ours.
    pub fn start(mut command: Command) -> io::Result<Self> {
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        let _group = ProcessGroup::around(&mut command)?;
        let child = command.stdin(stdin).stdout(stdout).spawn()?;
        Ok(Self { input, output, process: Some(Process { child, _group }) })
    }

    /// Carries the lines to a server over streamable HTTP.
    pub fn http(url: &str, headers: &BTreeMap<String, String>) -> io::Result<Self> {
        let (web, config) = http_config(url, headers).map_err(io::Error::other)?;
        let ((sent, input), (output, replies)) = (io::pipe()?, io::pipe()?);
        let (sender, lines) = mpsc::channel(1);
        thread::Builder::new().spawn(move || {
            let mut lines = BufReader::new(sent).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.blocking_send(line))
        })?;
        // With one thread, messages are sent in the order in which they came.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let carried = async {
            carry(StreamableHttpClientTransport::with_client(web, config), lines, replies).await
        };
        thread::Builder::new().spawn(move || runtime.block_on(carried))?;
        Ok(Self { input, output, process: None })
    }
}

/// Goes on until the server leaves, or the lines have ended and each request has its answer.
async fn carry(
    mut server: impl Transport<RoleClient>,
    mut lines: Receiver<String>,
    mut replies: PipeWriter,
) -> io::Result<()> {
    let (mut sending, mut unanswered, mut more) = (JoinSet::new(), HashSet::new(), true);
    while more || !unanswered.is_empty() {
        let reply = tokio::select! {
            biased;
            Some(Ok(failure)) = sending.join_next() => failure,
            reply = server.receive() => match reply {
                Some(reply) => Some(json!(reply)),
                None => break,
            },
            line = lines.recv(), if more => {
                more = line.is_some();
                let Some(line) = line else { continue };
                let message: Value = serde_json::from_str(&line).unwrap_or_default();
                let id = message.get("method").and(message.get("id")).cloned();
                unanswered.extend(id.clone());
                match serde_json::from_value::<ClientJsonRpcMessage>(message) {
                    Ok(message) => {
                        let sent = server.send(message);
                        sending.spawn(async { failure(id, &sent.await.err()?) });
                        None
                    }
                    Err(error) => failure(id, &error),
                }
            }
        };
        if let Some(reply) = reply {
            if let (Some(id), None) = (reply.get("id"), reply.get("method")) {
                unanswered.remove(id);
            }
            writeln!(replies, "{reply}")?;
        }
    }
    server.close().await.map_err(io::Error::other)?;
    let failures = sending.join_all().await;
    failures.into_iter().flatten().try_for_each(|reply| writeln!(replies, "{reply}"))
}

/// The answer to a request that did not get through.
fn failure(id: Option<Value>, error: &dyn std::error::Error) -> Option<Value> {
    let message = format!("Assize: this did not reach the server: {}", cause(error));
    let error = json!({ "code": ErrorCode::INTERNAL_ERROR, "message": message });
    Some(json!({ "jsonrpc": "2.0", "id": id?, "error": error }))
}

/// Waits for its input to close. The server's closes too, and it has a moment to leave by itself.
const WATCH: &str = "trap '' TERM; read -r _; sleep 1; kill -s TERM 0; sleep 2; kill -s KILL 0";

/// The process that `command` starts in `cwd`, with `env` and no other variable.
pub fn process(command: &[String], cwd: &Path, env: &BTreeMap<String, String>) -> Command {
    let mut process = Command::new(command.first().map_or("", String::as_str));
    process.args(command.iter().skip(1)).current_dir(cwd).env_clear().envs(env);
    process
}

/// A server's process. It ends, with its descendants, when this is dropped.
pub struct Process {
    /// The process itself.
    pub child: Child,
    pub(super) _group: ProcessGroup,
}

/// A process group that ends when this is dropped, or when this process is killed.
///
/// The watcher leads the group, so the group's number cannot pass to another meanwhile.
pub(super) struct ProcessGroup(Option<Child>);

impl ProcessGroup {
    /// A group for what `command` will start, and all that that starts in turn.
    pub fn around(command: &mut Command) -> io::Result<Self> {
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", WATCH]).current_dir("/").env_clear().process_group(0);
        watcher.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let watcher =
            watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.process_group(watcher.id().cast_signed());
        Ok(Self(Some(watcher)))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(mut watcher) = self.0.take() {
            drop(watcher.stdin.take());
            // With no thread to reap it, it lingers only as an entry in the process table.
            std::thread::Builder::new().spawn(move || watcher.wait()).ok();
        }
    }
}
