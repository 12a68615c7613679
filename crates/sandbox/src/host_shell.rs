//! Runs a host's shell confined, and otherwise as the host would have: with the same streams,
//! terminal, process group, signals and status.
//!
//! ```text
//! host -> this process -> supervisor -> shell -> …
//! ```
//!
//! This process stands for the shell, and ends with it. The supervisor must be an ancestor to read
//! the command's calls. It leaves the process group, and stays until the last descendant has ended.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread;

use assize_record::{Allowance, Enforced, Network, lock};
use assize_workspace::Site;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, setsid, wait};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use crate::attempt::Judge;
use crate::masking::Masking;
use crate::os;
use crate::plan::Briefing;
use crate::protocol::{self, HostShell, Order, Report};
use crate::reach::{Env, Reach, Sandbox};

/// How a host's shell ended.
#[derive(Debug)]
pub struct ShellEnd {
    /// Its status.
    pub status: ExitStatus,
    /// What was enforced.
    pub enforced: Enforced,
    /// What the agent is to be told.
    pub told: Option<String>,
}

/// Runs `shell` with this process's streams: confined if it has an `allowance`, and in any case with
/// its output masked. Of `shell`, only the program, its arguments and the changes to its variables
/// count. An error means that it did not begin.
pub fn run_host_shell(
    shell: &Command,
    site: &Site,
    (allowance, env): (Option<&Allowance>, &Env),
    judge: Briefing,
) -> io::Result<ShellEnd> {
    let (input, output, error) = (io::stdin(), io::stdout(), io::stderr());
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    // A terminal sends these to the whole group, so the shell has them already.
    let typed = if input.is_terminal() { &[SIGINT, SIGQUIT][..] } else { &[] };
    let pass_on = move |shell: Pid| {
        thread::spawn(move || {
            let sent = signals.forever().filter(|signal| !typed.contains(signal));
            for signal in sent.filter_map(Signal::from_named_raw) {
                let _ = kill_process(shell, signal);
            }
        });
    };
    let reach =
        allowance.map(|it| if os::TRACES { Reach::default() } else { Reach::new(site, it, env) });
    run(shell, reach, Some(judge), [output.as_fd(), error.as_fd(), input.as_fd()], pass_on)
}

/// Runs a command as a host's would be, with no judge but for what is closed, and no output.
pub(crate) fn try_host_shell(command: &str, site: &Site, env: &Env) -> io::Result<ShellEnd> {
    let (mut shell, null) =
        (Command::new("/bin/sh"), File::options().read(true).write(true).open("/dev/null")?);
    let reach = Reach::new(site, &Allowance::default(), env);
    run(shell.args(["-c", command]), Some(reach), None, [null.as_fd(); 3], drop)
}

fn run(
    shell: &Command,
    reach: Option<Reach>,
    judge: Option<Briefing>,
    streams: [BorrowedFd<'_>; 3],
    spawned: impl FnOnce(Pid),
) -> io::Result<ShellEnd> {
    let words =
        [shell.get_program()].into_iter().chain(shell.get_args()).map(OsString::from).collect();
    let sandbox =
        reach.map(|reach| Sandbox { reach, network: Network::Open, signal: true, hosted: true });
    let order = Order::Shell(HostShell { words, sandbox, judge });
    let (_supervisor, socket) = protocol::start_supervisor(&order, &streams, |supervisor| {
        for (name, value) in shell.get_envs() {
            match value {
                Some(value) => supervisor.env(name, value),
                None => supervisor.env_remove(name),
            };
        }
    })?;
    let lines = BufReader::new(&socket).lines().map_while(Result::ok);
    let mut reports = lines.map_while(|line| serde_json::from_str(&line).ok());
    let enforced = match reports.next() {
        Some(Report::Began(enforced)) => enforced,
        Some(Report::Failed(cause)) => return Err(io::Error::other(cause)),
        _ => return Err(io::Error::other("the supervising process did not answer")),
    };
    let (mut spawned, mut id, mut told) = (Some(spawned), None, None);
    let status = loop {
        match reports.next() {
            Some(Report::Spawned(shell)) => {
                id = Pid::from_raw(shell);
                id.zip(spawned.take()).into_iter().for_each(|(id, spawned)| spawned(id));
            }
            Some(Report::Told(text)) => told = Some(text),
            Some(Report::Ended(status)) => break ExitStatus::from_raw(status << 8),
            Some(Report::Signalled(signal)) => break ExitStatus::from_raw(signal),
            Some(Report::Failed(cause)) if id.is_none() => return Err(io::Error::other(cause)),
            _ => {
                // With nobody to answer, the shell could open no file any more.
                let _ = id.map(|id| kill_process(id, Signal::KILL));
                told =
                    Some("Assize: the command was ended, since its supervisor was killed.".into());
                break ExitStatus::from_raw(SIGKILL);
            }
        }
    };
    Ok(ShellEnd { status, enforced, told })
}

/// The supervisor's side. The shell gets the `streams`, and what else its host passed on.
pub(crate) fn supervise(
    shell: &HostShell,
    judge: &Arc<dyn Judge>,
    (mut streams, inherited): (Vec<OwnedFd>, Vec<OwnedFd>),
    socket: &Arc<UnixStream>,
) -> io::Result<()> {
    let env = Env::from_iter(
        std::env::var(crate::plan::SSH_AGENT).map(|it| (crate::plan::SSH_AGENT.into(), it)),
    );
    let confinement =
        shell.sandbox.as_ref().map(|it| os::Confinement::build(it, &env, Arc::clone(judge)));
    let (confinement, masking) =
        (confinement.transpose()?, Masking::begin(Some(judge), &mut streams)?);
    let begin = || {
        let missing = || io::Error::other("the shell's order is not whole");
        let [output, error, input] = streams.try_into().map_err(|_| missing())?;
        let (program, arguments) = shell.words.split_first().ok_or_else(missing)?;
        let enforced =
            confinement.as_ref().map_or(Ok(Enforced::default()), os::Confinement::enter)?;
        protocol::say(socket, &Report::Began(enforced))?;
        Command::new(program).args(arguments).stdin(input).stdout(output).stderr(error).spawn()
    };
    // Confinement binds a thread for good, so the shell begins on one that is then thrown away.
    let child = thread::scope(|scope| {
        thread::Builder::new()
            .spawn_scoped(scope, begin)?
            .join()
            .map_err(|_| io::Error::other("it panicked"))?
    })?;
    drop(inherited);
    // A host that kills the group must not take the supervisor from a process that has left it.
    let _ = setsid();
    let id = Pid::from_child(&child);
    // From here on the host may be gone, and the command's processes still need their answers.
    let report = |report| drop(protocol::say(socket, &report));
    report(Report::Spawned(id.as_raw_pid()));

    let running = Arc::new(Mutex::new(Some(id)));
    let (watched, line) = (Arc::clone(&running), Arc::clone(socket));
    // What killed the shell's stand-in was meant for the shell.
    let _ = thread::Builder::new().spawn(move || {
        let _ = (&*line).read(&mut [0]);
        lock(&watched).map(|shell| kill_process(shell, Signal::KILL))
    });
    let status =
        std::iter::from_fn(|| reap(WaitOptions::empty()).ok().flatten()).find(|(it, _)| *it == id);
    lock(&running).take();
    if let Some((_, Report::Ended(status @ 1..))) = status {
        judge.note_failure(status);
    }
    let is_alone =
        std::iter::repeat_with(|| reap(WaitOptions::NOHANG)).find(|it| !matches!(it, Ok(Some(_))));
    let is_alone = is_alone.is_some_and(|it| it.is_err());
    let told = masking.settle().into_iter().chain(judge.report());
    told.reduce(|all, it| all + "\n" + &it).into_iter().for_each(|told| report(Report::Told(told)));
    // Before the host hears of the end, so that the receipt finds the account closed.
    if is_alone {
        judge.end();
    }
    report(status.map_or(Report::Signalled(SIGKILL), |(_, end)| end));
    if !is_alone {
        while reap(WaitOptions::empty()).is_ok() {}
        judge.report();
        judge.end();
        masking.settle();
    }
    Ok(())
}

/// A child that has ended, and how. An error means that there is none left.
fn reap(options: WaitOptions) -> Result<Option<(Pid, Report)>, Errno> {
    let ended = rustix::io::retry_on_intr(|| wait(options))?;
    Ok(ended.map(|(id, status)| {
        let by_signal = || Report::Signalled(status.terminating_signal().unwrap_or(SIGKILL));
        (id, status.exit_status().map_or_else(by_signal, Report::Ended))
    }))
}
