//! The chore of asking this ledger's witnesses to cosign it.

use std::sync::Mutex;
use std::time::Instant;

use assize_kernel::witness::{Outcome, Reply};
use assize_kernel::{Error, Kernel, Result};

/// When this process last made a round.
static LAST: Mutex<Option<Instant>> = Mutex::new(None);

/// Gathers cosignatures, if it is time. It fails unless every witness cosigned.
pub fn make_round(kernel: &mut Kernel) -> Result<()> {
    let mut last = crate::lock(&LAST);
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
