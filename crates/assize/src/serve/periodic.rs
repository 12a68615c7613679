//! What a server does from time to time, with no request.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use assize_audit::agent_reports::flush_reports;
use assize_audit::witness::{Outcome, Reply, cosign, cosign_interval};
use assize_mcp::Door;
use assize_record::error::{Error, Result};
use assize_runner::Runner;

use super::monitoring::cause;
use crate::node::Node;

const INTERVAL: Duration = Duration::from_secs(5);

type Task = fn(&Door, &mut Runner) -> Result<()>;

/// Each works out for itself whether anything is due. Other nodes run them too.
const TASKS: &[(&str, Task)] = &[
    ("processes", |door, runner| door.background.reap(runner)),
    ("reports", |_, runner| flush_reports(runner.kernel_mut()).map(drop)),
    ("witnesses", |_, runner| ask_witnesses(runner)),
];

/// Starts each on its own, so that a slow one holds up no other.
pub fn start(node: &Node, door: &Door) {
    for &(name, task) in TASKS {
        tokio::spawn(repeat(node.clone(), door.clone(), name, task));
    }
}

async fn repeat(node: Node, door: Door, name: &'static str, task: Task) {
    loop {
        let door = door.clone();
        if let Err(error) = node.runner(move |runner| task(&door, runner)).await {
            node.metrics.count_failed_task(name);
            tracing::warn!(chore = name, error = cause(&error), "a chore failed");
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// When this process last asked its witnesses.
static LAST_ASKED: Mutex<Option<Instant>> = Mutex::new(None);

/// Gathers cosignatures, if it is time. It fails unless every witness cosigned.
fn ask_witnesses(runner: &mut Runner) -> Result<()> {
    let mut last = assize_record::lock(&LAST_ASKED);
    let interval = cosign_interval(runner.kernel())?;
    if last.is_some_and(|last| last.elapsed() < interval) {
        return Ok(());
    }
    *last = Some(Instant::now());
    let mut failed = Vec::new();
    for Reply { name, outcome } in cosign(runner.kernel_mut())?.witnesses {
        match outcome {
            Outcome::Cosigned(_) | Outcome::Overtaken => {}
            Outcome::Refused(refusal) => {
                tracing::error!(witness = name, "{refusal}");
                failed.push(format!("{name} refuses"));
            }
            Outcome::Failed(cause) => failed.push(format!("{name}: {cause}")),
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(Error::Peer(failed.join("; "))) }
}
