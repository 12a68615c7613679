//! Takes an action's steps through their supervisors, one after another.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use assize_gate::Permit;
use assize_record::{Action, Allowance, Ending, Enforced, Network, Step, text};
use assize_workspace::Site;
use tempfile::NamedTempFile;

use crate::host_shell::try_host_shell;
use crate::output::Capture;
use crate::plan::Briefing;
use crate::plan::{self, Error, Plan};
use crate::protocol::{Connection, Order, Outcome, Rehearsal, Report, Started, Task};
use crate::reach::{Env, Sandbox};
use crate::{Cancel, hint, os};

/// How long a `start` step is watched, so that one that fails at once fails the action.
const STARTUP: Duration = Duration::from_millis(300);
/// How long a rehearsal may take to compare files, after its steps.
const COMPARING: Duration = Duration::from_secs(60);
/// The shell's status for a command that could not be started.
const NOT_STARTED: i32 = 126;

/// How an action is tied to our own standard streams. The default is not at all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Streams {
    /// Pass its output on as it comes.
    pub echo: bool,
    /// Let its `run` steps read our standard input.
    pub stdin: bool,
}

/// The MCP servers on which `call` steps are made. They are the operator's, and are not confined.
pub trait Organs {
    /// The text of a tool's result, or of its failure. It gives up once `over` says so.
    fn call(
        &self,
        organ: &str,
        tool: &str,
        arguments: &serde_json::Value,
        over: &dyn Fn() -> bool,
    ) -> Result<String, String>;
}

/// The caller's part in an action while it runs.
pub struct Oversight<'a> {
    /// How it is tied to the caller's standard streams.
    pub streams: Streams,
    /// Ends it early.
    pub cancel: &'a Cancel,
    /// A file that is locked for as long as a process of the action lives, even if we do not.
    pub lock: &'a Path,
    /// Where its `call` steps are made.
    pub organs: &'a dyn Organs,
    /// Who decides on what its code tries to do.
    pub judge: Briefing,
}

/// Whether the file rules can be enforced on this system.
pub fn available() -> bool {
    os::available()
}

/// Runs the steps in order until one fails. An error means that nothing ran.
pub fn run(
    permit: Permit,
    site: &Site,
    env: &Env,
    Oversight { streams, cancel, lock, organs, judge }: Oversight<'_>,
) -> Result<Outcome, Error> {
    let plan = Plan {
        lock: Some(lock.into()),
        judge: Some(judge),
        ..Plan::new(permit.spend(), site, env)?
    };
    Ok(plan.perform_with(streams, cancel, Some(organs))?)
}

/// Runs the steps on a throwaway copy of the files, with no network. None where the system does
/// not allow that, or a step is a `call`.
pub fn rehearse(permit: Permit, site: &Site, env: &Env) -> Result<Option<Rehearsal>, Error> {
    Ok(Plan::new(permit.spend(), site, env)?.rehearse()?)
}

impl Plan {
    fn sandbox(&self) -> Option<Sandbox> {
        (available() && !self.allowance.unconfined).then(|| {
            let (network, signal) = (self.network, self.allowance.signal);
            Sandbox { reach: self.reach(), network, signal, hosted: false }
        })
    }

    /// Runs steps of which none is a `call`.
    pub(crate) fn perform(&self, streams: Streams, cancel: &Cancel) -> io::Result<Outcome> {
        self.perform_with(streams, cancel, None)
    }

    /// Runs the steps. An error means that none began.
    pub(crate) fn perform_with(
        &self,
        streams: Streams,
        cancel: &Cancel,
        organs: Option<&dyn Organs>,
    ) -> io::Result<Outcome> {
        let mut progress = Progress {
            plan: self,
            organs,
            cancel,
            sandbox: self.sandbox(),
            stdin: streams.stdin,
            deadline: Instant::now() + self.time(),
            output: Capture::new(streams.echo)?,
            enforced: Enforced::default(),
            lines: Vec::new(),
            started: Vec::new(),
        };
        for (index, step) in self.steps.iter().enumerate() {
            let ending = match progress.take(step) {
                Ok(ending) => ending,
                Err(error) if index == 0 => return Err(error),
                Err(error) => {
                    // The earlier steps ran, so their outcome must get through whatever happens.
                    let _ = writeln!(
                        &progress.output.stderr,
                        "assize: cannot start step {}: {error}",
                        index + 1
                    );
                    Ending::Exited(NOT_STARTED)
                }
            };
            if ending != Ending::Exited(0) {
                return Ok(progress.close(ending, Some(index)));
            }
        }
        Ok(progress.close(Ending::Exited(0), None))
    }

    /// Has a supervisor perform the steps over an overlay.
    pub(crate) fn rehearse(mut self) -> io::Result<Option<Rehearsal>> {
        if !available() || self.allowance.unconfined || self.calls() {
            return Ok(None);
        }
        self.network = Network::Off;
        self.allowance.signal = false;
        let deadline = Instant::now() + self.time() + COMPARING;
        let mut line = Connection::open(&Order::Rehearse(self), &[])?;
        match line.hear(deadline, &Cancel::default()) {
            Some(Report::Rehearsed(rehearsal)) => Ok(rehearsal),
            Some(Report::Failed(cause)) => Err(io::Error::other(cause)),
            _ => Err(io::Error::other("the rehearsal was cut short")),
        }
    }
}

/// An action under way.
struct Progress<'a> {
    plan: &'a Plan,
    organs: Option<&'a dyn Organs>,
    cancel: &'a Cancel,
    sandbox: Option<Sandbox>,
    stdin: bool,
    deadline: Instant,
    output: Capture,
    enforced: Enforced,
    /// Kept open, so that what one step leaves in the background can serve the next.
    lines: Vec<Connection>,
    started: Vec<Started>,
}

impl Progress<'_> {
    fn take(&mut self, step: &Step) -> io::Result<Ending> {
        if let Some(ending) = self.cut_short() {
            return Ok(ending);
        }
        if let (Step::Call { organ, tool, arguments }, Some(organs)) = (step, self.organs) {
            let result = organs.call(organ, tool, arguments, &|| self.cut_short().is_some());
            return Ok(self.report(result));
        }
        if !matches!(step, Step::Start(_)) {
            let mut line = self.begin(step, &self.output)?;
            let status = self.follow(&mut line, self.deadline)?;
            self.lines.push(line);
            let unseen = || self.cut_short().unwrap_or(Ending::Unreported);
            return Ok(status.map_or_else(unseen, Ending::Exited));
        }
        let output = Capture::new(false)?;
        let mut started = Started { line: self.begin(step, &output)?, output };
        let status = self.follow(&mut started.line, Instant::now())?;
        let ending = status.map(Ending::Exited).or_else(|| self.cut_short());
        let ending = ending.unwrap_or(Ending::Exited(0));
        let (stdout, stderr) = if ending == Ending::Exited(0) {
            let so_far = started.output.so_far();
            self.started.push(started);
            so_far
        } else {
            self.lines.push(started.line);
            started.output.finish()
        };
        self.output.add(&stdout, &stderr);
        Ok(ending)
    }

    /// Takes a tool's result as the output and the status of its step.
    fn report(&self, result: Result<String, String>) -> Ending {
        let line = |text: &str| format!("{}\n", text.strip_suffix('\n').unwrap_or(text));
        match result {
            Ok(text) => {
                self.output.add(&line(&text), "");
                Ending::Exited(0)
            }
            Err(text) => {
                self.output.add("", &line(&text));
                self.cut_short().unwrap_or(Ending::Exited(1))
            }
        }
    }

    fn begin(&self, step: &Step, output: &Capture) -> io::Result<Connection> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        let task = Task {
            step: step.clone(),
            shell: self.plan.shell.clone(),
            cwd: self.plan.site.cwd.clone(),
            env: plan::environment(self.plan, step),
            judge: self.plan.judge.clone(),
            sandbox: self.sandbox.clone(),
            time: (!matches!(step, Step::Start(_))).then_some(left),
            lock: self.plan.lock.clone(),
        };
        let stdin = io::stdin();
        let mut streams = vec![output.stdout.as_fd(), output.stderr.as_fd()];
        if self.stdin && matches!(step, Step::Run(_)) {
            streams.push(stdin.as_fd());
        }
        Connection::open(&Order::Step(task), &streams)
    }

    /// The step's exit status, if it has one by `until`. Every step gets its start-up time.
    fn follow(&mut self, line: &mut Connection, until: Instant) -> io::Result<Option<i32>> {
        match line.hear(self.deadline, self.cancel) {
            Some(Report::Began(enforced)) => self.enforced = enforced,
            Some(Report::Failed(cause)) => return Err(io::Error::other(cause)),
            _ if self.cut_short().is_some() => return Ok(None),
            _ => return Err(io::Error::other("the supervising process did not answer")),
        }
        match line.hear(until.max(Instant::now() + STARTUP), self.cancel) {
            Some(Report::Ended(status)) => Ok(Some(status)),
            Some(Report::Failed(cause)) => Err(io::Error::other(cause)),
            _ => Ok(None),
        }
    }

    fn cut_short(&self) -> Option<Ending> {
        let by_signal = self.cancel.signal().map(|signal| Ending::Exited(128 + signal));
        by_signal.or((Instant::now() >= self.deadline).then_some(Ending::TimedOut))
    }

    fn close(mut self, ending: Ending, failed_step: Option<usize>) -> Outcome {
        self.lines.iter().for_each(Connection::hang_up);
        let cleanups: Vec<_> = self.lines.iter_mut().map(Connection::close).collect();
        self.enforced.processes =
            self.started.is_empty() && cleanups.iter().all(|cleanup| cleanup.clean);
        if self.plan.calls() {
            self.enforced = Enforced::default();
        }
        let (stdout, stderr) = self.output.finish();
        let Self { enforced, started, .. } = self;
        let mut outcome =
            Outcome { ending, failed_step, stdout, stderr, enforced, hint: None, started };
        let told = cleanups.iter().rev().find_map(|cleanup| cleanup.told.clone());
        // The sandbox has no part in a failed call.
        let failed = failed_step.and_then(|index| self.plan.steps.get(index));
        if failed.is_some_and(|step| !matches!(step, Step::Call { .. }))
            && self.cancel.signal().is_none()
            && told.is_none()
        {
            let refused: Vec<_> =
                cleanups.into_iter().flat_map(|cleanup| cleanup.refused).collect();
            outcome.hint = hint::for_failure(self.plan, self.sandbox.as_ref(), &outcome, &refused);
        }
        outcome.hint = outcome.hint.or(told);
        outcome
    }
}

/// Checks that a command runs and can write in the workspace, and that it can neither read nor write
/// the store. Where nothing can be confined, the result says that nothing is enforced.
pub fn probe(site: &Site, env: &Env) -> Result<Enforced, Error> {
    probe_with(site, |command| {
        let allowance = Allowance { timeout: 30, ..Allowance::default() };
        let plan = Plan::new((Action::of(Step::Run(command)), allowance), site, env)?;
        let outcome = plan.perform(Streams::default(), &Cancel::default())?;
        Ok((outcome.ending == Ending::Exited(0), outcome.enforced))
    })
}

/// The same for a host's shell.
pub fn probe_host_shell(site: &Site, env: &Env) -> Result<Enforced, Error> {
    probe_with(site, |command| {
        let ended =
            try_host_shell(&command, site, env).map_err(|it| Error::Probe(it.to_string()))?;
        Ok((ended.status.success(), ended.enforced))
    })
}

fn probe_with(
    site: &Site,
    attempt: impl Fn(String) -> Result<(bool, Enforced), Error>,
) -> Result<Enforced, Error> {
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
    } else {
        return Ok(enforced);
    };
    Err(Error::Probe(fault.into()))
}
