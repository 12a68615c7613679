//! `cosign`: having witnesses remember the log as it is now.

use std::process::ExitCode;

use assize_kernel::Kernel;
use assize_kernel::witness::{Outcome, Reply};
use serde_json::json;

use super::{Console, Result, status_of};
use crate::json::merged;

pub const NO_WITNESS: &str = "config.toml in this home lists no witness; `assize witness --log KEY` \
                              starts one, and prints the lines to add";

pub fn cosign(console: &Console) -> Result<ExitCode> {
    let gathered = Kernel::open()?.cosign()?;
    if gathered.witnesses.is_empty() {
        return Err(NO_WITNESS.into());
    }
    let ok = gathered.witnesses.iter().all(|reply| matches!(reply.outcome, Outcome::Cosigned(_)));
    let line = |Reply { name, outcome }: &Reply| match outcome {
        Outcome::Cosigned(_) => format!("{name} cosigned {} entries.", gathered.size),
        Outcome::Refused(refusal) => refusal.clone(),
        Outcome::Failed(cause) => format!("{name} did not cosign: {cause}"),
        Outcome::Overtaken => {
            format!("{name} kept getting newer checkpoints from another process. Try again.")
        }
    };
    let result = merged(&gathered, json!({ "ok": ok }));
    console.result(&result, || gathered.witnesses.iter().map(line).collect())?;
    Ok(status_of(ok))
}
