//! Tries the sandbox on a real site.

use std::path::Path;

use assize_record::{Action, Allowance, Ending, Enforced, Step, text};
use assize_workspace::Site;
use tempfile::NamedTempFile;

use crate::plan::Plan;
use crate::reach::Env;
use crate::{Cancel, Error, Streams};

/// Checks that a command runs and can write in the workspace, that it can neither read nor write
/// the store, and that it cannot write in the home. Where nothing can be confined, the result says
/// that nothing is enforced.
pub fn probe(site: &Site, env: &Env) -> Result<Enforced, Error> {
    let attempt = |command: String| -> Result<_, Error> {
        let allowance = Allowance { timeout: 30, ..Allowance::default() };
        let plan = Plan::new((Action::of(Step::Run(command)), allowance), site, env)?;
        let outcome = plan.perform(Streams::default(), &Cancel::default())?;
        Ok((outcome.ending == Ending::Exited(0), outcome.enforced))
    };
    let can = |redirect: &str, folder: &Path| -> Result<bool, Error> {
        let file = NamedTempFile::with_prefix_in(".assize-probe-", folder)?;
        Ok(attempt(format!(": {redirect} {}", text::quote(&file.path().to_string_lossy())))?.0)
    };
    let (ran, enforced) = attempt(":".into())?;
    let fault = if !ran {
        "an empty command failed"
    } else if !enforced.files {
        return Ok(enforced);
    } else if !site.workspace.as_ref().map_or(Ok(true), |workspace| can(">", workspace))? {
        "a command could not write in the workspace"
    } else if can("<", &site.store)? || can(">", &site.store)? {
        "a command could open a file in Assize's store"
    // A home that we cannot write in ourselves, or that is missing, leaves nothing to try.
    } else if can(">", &site.home).unwrap_or(false) {
        "a command could write outside the workspace"
    } else {
        return Ok(enforced);
    };
    Err(Error::Probe(fault))
}
