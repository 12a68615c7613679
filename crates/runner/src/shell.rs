//! Runs the shell that a host starts for a command, under the verdict that its hook gave.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use assize_kernel::{Caller, Machine, random};
use assize_record::Action;
use assize_record::error::{Error, Result};
use assize_sandbox::{ShellEnd, run_host_shell};

use crate::confine::{Terms, briefing, ticket};
use crate::handle::Runner;
use crate::host::{Answer, HostCall, HostResult};
use crate::site::{find_site, site_of_case};

/// The variable by which a shell knows that it starts inside a command which has its verdict.
pub const MARKER: &str = "ASSIZE_ACTION";

/// How long each snapshot of a command that came with no verdict may take.
const PATIENCE: Duration = Duration::from_secs(15);

/// A command that a host hands to its shell.
pub struct ShellCall<'a> {
    /// The host's name.
    pub host: &'a str,
    /// The host's id for the call, if its shell is told.
    pub id: Option<String>,
    /// The same for the session.
    pub session: Option<String>,
    /// The working folder.
    pub cwd: PathBuf,
    /// The command as the agent wrote it.
    pub command: String,
    /// Its action, should it have to be judged here. None where this folder is not guarded.
    pub action: &'a dyn Fn() -> Option<Action>,
}

/// What became of it.
pub enum ShellOutcome {
    /// Nothing has run, and the shell is to run as it would without us.
    Unconfined,
    /// It was refused, for this reason.
    Refused(String),
    /// It ended, and the agent is to be told this.
    Ended(ExitStatus, Option<String>),
}

/// Runs `shell`, which holds the command of `call`.
pub fn run_shell(
    machine: &Machine,
    call: &ShellCall<'_>,
    shell: &mut Command,
) -> Result<ShellOutcome> {
    let key = ticket::key(call.id.as_deref(), &call.cwd, &call.command);
    shell.env(MARKER, "none");
    // In a host's own sandbox, the hook's snapshots stand in for ours.
    let taken = (!ticket::is_out_of_reach(machine))
        .then(|| ticket::take(machine, &key, call.session.as_deref()));
    match taken.and_then(std::io::Result::ok) {
        None if (call.action)().is_none() => Ok(ShellOutcome::Unconfined),
        None => {
            let site =
                find_site(machine, &call.cwd).or_else(|_| find_site(machine, "/".as_ref()))?;
            let briefing = briefing(machine, site.cwd.clone(), None)?;
            Ok(outcome(run_host_shell(shell, &site, (None, &machine.env), briefing)))
        }
        Some(Some(terms)) => confine(machine, terms, shell),
        Some(None) => (call.action)()
            .map_or(Ok(ShellOutcome::Unconfined), |it| judge_here(machine, call, it, shell)),
    }
}

fn confine(machine: &Machine, terms: Terms, shell: &mut Command) -> Result<ShellOutcome> {
    shell.env(MARKER, terms.id.short());
    let (site, allowance) = (site_of_case(machine, &terms.case)?, terms.allowance.clone());
    let briefing = terms.briefing(machine)?;
    let run = |allowance| run_host_shell(shell, &site, (allowance, &machine.env), briefing.clone());
    // Where it cannot be confined, as under another supervisor, the snapshots and the mask still hold.
    let confined = (!allowance.unconfined).then(|| run(Some(&allowance)).ok()).flatten();
    Ok(outcome(confined.map_or_else(|| run(None), Ok)))
}

fn outcome(ended: std::io::Result<ShellEnd>) -> ShellOutcome {
    ended.map_or(ShellOutcome::Unconfined, |it| ShellOutcome::Ended(it.status, it.told))
}

/// Does the hooks' part too, for a command that came to none.
fn judge_here(
    machine: &Machine,
    call: &ShellCall<'_>,
    action: Action,
    shell: &mut Command,
) -> Result<ShellOutcome> {
    let (mut runner, id) = (Runner::on(machine.clone())?, random()?.to_string());
    let caller = Caller {
        agent: runner.kernel().authenticated_agent()?.unwrap_or_else(|| call.host.into()),
        session: call.session.clone().unwrap_or_else(|| format!("{}-shell", call.host)),
        purpose: format!("work that the user gave to {}", call.host),
        cwd: call.cwd.clone(),
    };
    let in_time = || Instant::now() + PATIENCE;
    let hosted = HostCall {
        action,
        id: Some(id),
        prompting: false,
        deadline: in_time(),
        handover: None,
        masks_in: Arc::new(|_| true),
        masks_reads: false,
    };
    let prepared = runner.prepare_hosted(&caller, &hosted)?;
    let begun = runner.begin_keyed(
        &caller,
        (hosted.key(&caller)?, None),
        false,
        hosted.deadline,
        prepared,
    )?;
    let (status, told) = match (begun.answer, begun.terms) {
        (Answer::Deny(reason) | Answer::Ask(reason), _) => {
            return Ok(ShellOutcome::Refused(reason));
        }
        (_, terms) => match terms.map(|terms| confine(machine, terms, shell)).transpose()? {
            Some(ShellOutcome::Ended(status, told)) => (status, told),
            _ => (shell.status().map_err(Error::io(shell.get_program().as_ref()))?, None),
        },
    };
    let result = HostResult {
        status: status.code().or(status.signal().map(|it| 128 + it)),
        ..HostResult::default()
    };
    let notices = runner.after(&caller, HostCall { deadline: in_time(), ..hosted }, result);
    let notices =
        notices.unwrap_or_else(|error| Some(format!("Assize could not record its end: {error}.")));
    Ok(ShellOutcome::Ended(
        status,
        told.into_iter().chain(notices).reduce(|all, it| all + "\n" + &it),
    ))
}
