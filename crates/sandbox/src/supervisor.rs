//! The supervisor: the process that runs one step, and outlives everything that the step starts.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use assize_record::shell::Shell;
use assize_record::{Enforced, Step, lock};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, setsid, wait};
use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};

use crate::attempt::{Judge, KeepsClosed, MakeJudge};
use crate::masking::Masking;
use crate::plan::Briefing;
use crate::plan::Plan;
use crate::protocol::{self, Cleanup, Order, Report, SUPERVISOR, Task};
use crate::reach::Sandbox;
use crate::{Cancel, Rehearsal, Streams, changes, files, host_shell, os, patch};

/// How long processes get to tidy up, such as git its locks, before they are killed.
const GRACE: Duration = Duration::from_secs(1);
/// How long to go on killing.
const KILLING: Duration = Duration::from_secs(5);
/// The system's shell comes before one that an action could have put on `PATH`.
const SHELL_FOLDERS: &[&str] = &["/bin", "/usr/bin"];
const COMMIT: &str = r#"git add -A && git commit --cleanup=whitespace -m "$1""#;

/// If this process was started as a supervisor, serves as one and never returns. Call it before
/// anything else.
pub fn enter_if_supervisor(make_judge: MakeJudge) {
    if env::args_os().next().is_some_and(|name| name == SUPERVISOR) {
        process::exit(i32::from(serve(make_judge).is_err()));
    }
}

/// Closes all that this process was started with, but for its standard streams. Call it before
/// anything is opened.
pub fn close_inherited_descriptors() {
    drop(os::inherited_descriptors());
}

/// Has every program that links the calling crate serve as its own supervisor, with this
/// [`MakeJudge`](crate::MakeJudge). That includes test binaries, which have no `main` of their own.
#[macro_export]
macro_rules! supervise_before_main {
    ($make_judge:expr) => {
        // SAFETY: the C runtime calls each function in this section once, before `main`, and the
        // standard library may be used there.
        #[cfg(target_os = "linux")]
        #[allow(unsafe_code, reason = "only a link section runs code before `main`")]
        #[used]
        #[unsafe(link_section = ".init_array")]
        static BEFORE_MAIN: extern "C" fn() = {
            extern "C" fn enter() {
                $crate::enter_if_supervisor($make_judge);
            }
            enter
        };
    };
}

fn serve(make_judge: MakeJudge) -> io::Result<()> {
    let inherited = os::inherited_descriptors();
    let socket = Arc::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let judge_of = |briefing: Option<Briefing>, sandbox: Option<&Sandbox>| match briefing {
        Some(it) => make_judge(it.terms, sandbox.is_some()).map(Some).map_err(io::Error::other),
        None => Ok(sandbox.map(|it| Arc::new(KeepsClosed(it.reach.clone())) as Arc<dyn Judge>)),
    };
    let served = protocol::receive(&socket).and_then(|(order, streams)| {
        // Only a closed line ends a supervisor. A handler, unlike ignoring, is not passed on to a step.
        for signal in [SIGPIPE, SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::default())?;
        }
        os::become_supervisor()?;
        if !matches!(order, Order::Shell(_)) {
            // Away from the terminal, no step can prompt or type there.
            setsid()?;
            os::keep_descriptors_from_children();
        }
        match order {
            Order::Step(mut task) => {
                let judge = judge_of(task.judge.take(), task.sandbox.as_ref())?;
                supervise(task, judge, streams, &socket).map(Report::CleanedUp)
            }
            Order::Rehearse(plan) => rehearse(&plan, &socket).map(Report::Rehearsed),
            Order::Shell(mut shell) => {
                let judge = judge_of(shell.judge.take(), shell.sandbox.as_ref())?;
                let judge = judge.ok_or_else(|| io::Error::other("the shell has no judge"))?;
                host_shell::supervise(&shell, &judge, (streams, inherited), &socket)?;
                Ok(Report::CleanedUp(Cleanup::default()))
            }
        }
    });
    protocol::say(&socket, &served.unwrap_or_else(|error| Report::Failed(error.to_string())))
}

/// Returns when the caller hangs up or dies, or the socket's time runs out.
fn await_hang_up(mut socket: &UnixStream) {
    let _ = socket.read_exact(&mut [0]);
}

fn rehearse(plan: &Plan, socket: &Arc<UnixStream>) -> io::Result<Option<Rehearsal>> {
    let Some(layers) = os::overlay(&plan.reach()) else { return Ok(None) };
    let socket = Arc::clone(socket);
    thread::Builder::new().spawn(move || {
        await_hang_up(&socket);
        process::exit(1)
    })?;
    let mut outcome = plan.perform(Streams::default(), &Cancel::default())?;
    outcome.started.clear();
    outcome.enforced.by.push("overlay".into());
    let (changes, diff) = changes::between(&layers, plan)?;
    Ok(Some(Rehearsal { outcome, changes, diff }))
}

fn supervise(
    task: Task,
    judge: Option<Arc<dyn Judge>>,
    mut streams: Vec<OwnedFd>,
    socket: &Arc<UnixStream>,
) -> io::Result<Cleanup> {
    // A step begins only once its caller has heard so, and so never with neither holding a lock.
    let shared = task.lock.as_ref().map(File::open).transpose()?;
    shared.as_ref().map(File::lock_shared).transpose()?;
    let cwd = &task.cwd;
    env::set_current_dir(cwd)
        .map_err(|error| io::Error::other(format!("cannot enter {}: {error}", cwd.display())))?;
    socket.set_read_timeout(task.time.map(|time| time + GRACE))?;
    let confinement = task.sandbox.as_ref().zip(judge.clone());
    let confinement = confinement.map(|(it, judge)| os::Confinement::build(it, &task.env, judge));
    let confinement = confinement.transpose()?;
    let running = Arc::new(RunningStep {
        task,
        confinement,
        masking: Masking::begin(judge.as_ref(), &mut streams)?.into(),
        of_masks: OnceLock::new(),
        socket: Arc::clone(socket),
        leader: OnceLock::new(),
    });
    let worker = Arc::clone(&running);
    let work = thread::Builder::new().spawn(move || worker.work(streams))?;

    await_hang_up(socket);
    let since = Instant::now();
    let mut asked = false;
    while !work.is_finished() && since.elapsed() < KILLING {
        thread::sleep(Duration::from_millis(2));
        match running.leader.get() {
            Some(leader) if since.elapsed() > GRACE => os::signal_all(*leader, Signal::KILL),
            Some(leader) if !asked => {
                os::signal_all(*leader, Signal::TERM);
                asked = true;
            }
            _ => {}
        }
    }
    let refused = running.confinement.as_ref().map(os::Confinement::close).unwrap_or_default();
    let told = judge.as_ref().and_then(|judge| judge.report());
    let told =
        told.into_iter().chain(running.of_masks.get().cloned()).reduce(|all, it| all + "\n" + &it);
    judge.inspect(|judge| judge.end());
    Ok(Cleanup { clean: os::ADOPTS_ORPHANS && work.is_finished(), refused, told })
}

/// One step under way, as the supervisor's threads share it.
struct RunningStep {
    task: Task,
    confinement: Option<os::Confinement>,
    masking: Mutex<Masking>,
    /// What the agent is told of the masks in its output.
    of_masks: OnceLock<String>,
    socket: Arc<UnixStream>,
    /// The step's shell, which leads a process group.
    leader: OnceLock<Pid>,
}

impl RunningStep {
    /// Runs the step, and returns when no process of it is left.
    fn work(&self, streams: Vec<OwnedFd>) {
        // Confinement binds a thread for good, so the step begins on one that is then thrown away.
        let begun = thread::scope(|scope| {
            let confined = thread::Builder::new().spawn_scoped(scope, || self.begin(streams))?;
            confined.join().unwrap_or_else(|_| Err(io::Error::other("the step panicked")))
        });
        if let Err(error) = begun {
            self.report(&Report::Failed(error.to_string()));
        }
        loop {
            match wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) if Some(&pid) == self.leader.get() => {
                    let by_signal = || 128 + status.terminating_signal().unwrap_or(0);
                    self.report(&Report::Ended(status.exit_status().unwrap_or_else(by_signal)));
                }
                Ok(_) | Err(Errno::INTR) => {}
                Err(_) => break,
            }
        }
        if let Some(leader) = self.leader.get() {
            os::await_orphans(*leader);
        }
        self.settle();
    }

    fn begin(&self, streams: Vec<OwnedFd>) -> io::Result<()> {
        let mut streams = streams.into_iter().map(File::from);
        let (Some(mut stdout), Some(mut stderr)) = (streams.next(), streams.next()) else {
            return Err(io::Error::other("the step's streams did not arrive"));
        };
        let enforced =
            self.confinement.as_ref().map_or(Ok(Enforced::default()), os::Confinement::enter)?;
        protocol::say(&self.socket, &Report::Began(enforced))?;
        let done = match &self.task.step {
            Step::Run(command) | Step::Start(command) => {
                return self.shell(&self.task.shell, &[command], streams.next(), stdout, stderr);
            }
            Step::Commit { message } => {
                let words = [COMMIT, "commit", message];
                return self.shell(&Shell::default(), &words, None, stdout, stderr);
            }
            Step::Read { path } => files::read(path, &mut stdout),
            Step::Write { path, content } => files::write(path, content.as_bytes()),
            Step::Replace { path, old, new, all } => files::replace(path, old, new, *all),
            Step::Patch(diff) => patch::apply(diff),
            Step::Call { .. } | Step::Undo(_) => Err("the forge does not run this step".into()),
        };
        if let Err(cause) = &done {
            let _ = writeln!(stderr, "assize: {cause}");
        }
        self.report(&Report::Ended(done.is_err().into()));
        Ok(())
    }

    fn shell(
        &self,
        shell: &Shell,
        words: &[&str],
        stdin: Option<File>,
        out: File,
        err: File,
    ) -> io::Result<()> {
        let name = shell.name.program();
        let mut paths = SHELL_FOLDERS.iter().map(|folder| Path::new(folder).join(name));
        let child = Command::new(paths.find(|path| path.exists()).unwrap_or_else(|| name.into()))
            .arg0(name)
            .args(shell.arguments())
            .args(["-c", "--"])
            .args(words)
            .env_clear()
            .envs(&self.task.env)
            .stdin(stdin.map_or_else(Stdio::null, Stdio::from))
            .stdout(out)
            .stderr(err)
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start {name}: {error}")))?;
        self.leader.get_or_init(|| Pid::from_child(&child));
        Ok(())
    }

    fn settle(&self) {
        lock(&self.masking).settle().into_iter().for_each(|told| drop(self.of_masks.set(told)));
    }

    /// Reports the step's end, once its output has been passed on.
    fn report(&self, report: &Report) {
        self.settle();
        // A caller that has gone is noticed by the thread that waits on the line.
        let _ = protocol::say(&self.socket, report);
    }
}
