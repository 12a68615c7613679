//! What a server does from time to time, with no request.

use std::time::Duration;

use assize_kernel::{Kernel, Result};

use super::Node;
use crate::mcp::Door;

const INTERVAL: Duration = Duration::from_secs(5);

type Chore = fn(&Door, &mut Kernel) -> Result<()>;

/// Each works out for itself whether anything is due. Other nodes run them too.
const CHORES: &[(&str, Chore)] = &[
    ("processes", Door::reap),
    ("reports", |_, kernel| kernel.flush_reports().map(drop)),
    ("witnesses", |_, kernel| super::rounds::make_round(kernel)),
];

/// Starts each on its own, so that a slow one holds up no other.
pub fn start(node: &Node, door: &Door) {
    for &(name, chore) in CHORES {
        tokio::spawn(repeat(node.clone(), door.clone(), name, chore));
    }
}

async fn repeat(node: Node, door: Door, name: &'static str, chore: Chore) {
    loop {
        let door = door.clone();
        if let Err(error) = node.kernel(move |kernel| chore(&door, kernel)).await {
            node.metrics().count_failed_chore(name);
            tracing::warn!(chore = name, error = super::log::cause(&error), "a chore failed");
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
