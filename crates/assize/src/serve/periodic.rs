//! What a server does from time to time, with no request.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use assize_kernel::witness::{Outcome, Reply};
use assize_kernel::{Error, Kernel, Result};
use assize_mcp::Door;

use crate::node::Node;

const INTERVAL: Duration = Duration::from_secs(5);

type Task = fn(&Door, &mut Kernel) -> Result<()>;

/// Each works out for itself whether anything is due. Other nodes run them too.
const TASKS: &[(&str, Task)] = &[
    ("processes", Door::reap),
    ("reports", |_, kernel| kernel.flush_reports().map(drop)),
    ("witnesses", |_, kernel| ask_witnesses(kernel)),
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
        if let Err(error) = node.kernel(move |kernel| task(&door, kernel)).await {
            node.metrics().count_failed_task(name);
            tracing::warn!(
                chore = name,
                error = super::monitoring::cause(&error),
                "a chore failed"
            );
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// When this process last asked its witnesses.
static LAST_ASKED: Mutex<Option<Instant>> = Mutex::new(None);

/// Gathers cosignatures, if it is time. It fails unless every witness cosigned.
fn ask_witnesses(kernel: &mut Kernel) -> Result<()> {
    let mut last = assize_record::lock(&LAST_ASKED);
    let interval = kernel.cosign_interval()?;
    if last.is_some_and(|last| last.elapsed() < interval) {
        return Ok(());
    }
    *last = Some(Instant::now());
    let mut failed = Vec::new();
    for Reply { name, outcome } in kernel.cosign()?.witnesses {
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
