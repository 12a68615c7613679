//! Answers a hook. `route` lets through all events but those of a project that is not guarded, each
//! once, and `answer` puts one to the kernel.
//!
//! A host runs the call anyway if its hook crashes or is late. So before a call, every way in which
//! this process can end gives either a verdict or a block.

use std::io::{self, Read, Write};
use std::panic::catch_unwind;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use assize_kernel::Machine;
use assize_record::limits::MESSAGE_BYTES;
use assize_record::{Step, lock, text};
use assize_runner::{
    ABOUT_MASKS, Answer, EventKind, Handover, HostCall, HostEvent, HostReply, Reach,
};
use serde_json::Value;
use signal_hook::consts::SIGABRT;
use signal_hook::flag::register_conditional_shutdown;

use crate::doctor::takes_our_shell;
use crate::entry::{BLOCK, Scope, TIMEOUT, WARN};
use crate::event::{Event, Moment, Tools};
use crate::host::{Host, Override};
use crate::hosts::host_named;
use crate::marks::{Mark, Output, may_be_called_twice, once};
use crate::projects::{self, Project, covers, surroundings};
use crate::stand_in::{ShellOptions, serve_shell};
use crate::system::{Result, named};

/// The event's name and moment, once they are known. The main thread and the watchdog race to
/// answer, and the one that takes this lock keeps it until the process ends.
static SUBJECT: Mutex<Option<(String, Moment)>> = Mutex::new(None);

/// If this process is a hook or a shell, with the words that `install` writes, serves as that and never
/// returns. These start for each tool call, and so are spared the parser of the command line.
pub fn enter_if_hook_or_shell() {
    let words = Vec::from_iter(std::env::args_os().skip(1));
    let texts: Option<Vec<_>> = words.iter().map(|word| word.to_str()).collect();
    let Some([command, host, options @ ..]) = texts.as_deref() else { return };
    match (*command, host_named(host), Scope::split(options)) {
        ("hook", Some(host), (scope, [])) => route(host, &scope, TIMEOUT),
        ("shell", Some(host), _) if let Some(options) = ShellOptions::as_installed(options) => {
            serve_shell(host, options)
        }
        _ => {}
    }
}

/// Answers the event on standard input for an entry of this `scope`, and ends the process.
/// Whatever is in doubt is judged.
pub fn route(host: &'static Host, scope: &Scope, seconds: u16) -> ! {
    let started_in = host.hooks.started_in.and_then(named);
    let mut starts = Vec::from_iter(started_in.into_iter().chain(std::env::current_dir()));
    starts.dedup();
    let folders: Vec<_> = starts.iter().flat_map(|start| surroundings(start)).collect();
    let listed = match scope {
        Scope::Projects(file) => projects::read(Path::new(file)).ok(),
        Scope::User | Scope::Unmarked => None,
    };
    let guarded = listed.as_ref().is_none_or(|listed| {
        listed.iter().any(|project| project.holds(&folders))
            || starts.iter().any(|start| listed.iter().any(|project| project.lies_in(start)))
    });
    let twice = may_be_called_twice(host, scope, starts.first(), &folders);
    if guarded && !twice {
        answer(host, Duration::from_secs(seconds.into()));
    }

    let respond = || -> Result<i32> {
        let mut event = Vec::new();
        io::stdin().take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut event)?;
        let elsewhere = listed.as_ref().filter(|_| !guarded).and_then(|listed| {
            Event::read(&event[..]).ok().filter(|event| !enters(host, listed, event))
        });
        let judge = || judge(host, seconds, &event);
        let answer = match elsewhere {
            Some(event) => pass(host, &event),
            None if twice => once(&event, *scope == Scope::Unmarked, judge)?,
            None => judge()?,
        };
        io::stdout().write_all(answer.stdout.as_bytes())?;
        io::stdout().flush()?;
        io::stderr().write_all(answer.stderr.as_bytes())?;
        Ok(answer.status)
    };
    process::exit(respond().unwrap_or_else(|error| {
        // There is nowhere left to report a closed standard error.
        writeln!(io::stderr(), "{}", blocked(&error)).ok();
        BLOCK.into()
    }))
}

/// Whether this event of a session that started elsewhere concerns a listed project. A call's end
/// follows its start, since by then the folder or the paths may be others.
fn enters(host: &Host, listed: &[Project], event: &Event) -> bool {
    let (session, id) = (event.session().unwrap_or_default().as_bytes(), id_of(host, event));
    let call = id.as_deref().unwrap_or(event.input());
    let marks = [Mark::named(&[session]), Mark::named(&[session, call.as_bytes()])];
    let works_there = || event.folders().any(|folder| covers(listed, folder));
    let reaches = |reach: Reach| {
        let mut named = reach.named.iter().map(|path| surroundings(path));
        named.any(|around| listed.iter().any(|project| project.holds(&around)))
            || reach.changed.iter().any(|path| listed.iter().any(|project| project.lies_in(path)))
    };
    match (moment_of(host, event).ok().flatten(), &marks) {
        (Some(Moment::Before), _) => {
            let enters = works_there() || reach_of(host, event).is_some_and(reaches);
            marks.iter().filter(|_| enters).for_each(Mark::set);
            enters
        }
        // With no id a call is known by its input, which a host may have rewritten.
        (Some(Moment::After), [_, call]) => call.take() || (id.is_none() && works_there()),
        (Some(Moment::TurnEnd), [session, _]) => session.is_set(),
        // Its snapshot is of the folder in which the session works.
        (Some(Moment::TurnStart) | None, _) => works_there(),
    }
}

/// The output that leaves a call to its host.
fn pass(host: &Host, event: &Event) -> Output {
    let is_before = matches!(moment_of(host, event), Ok(Some(Moment::Before)));
    let reply = (host.hooks.before)("", Answer::Silent).filter(|_| is_before);
    Output {
        stdout: reply.map(|reply| format!("{reply}\n")).unwrap_or_default(),
        ..Output::default()
    }
}

/// Has the hook answer an event that this process has already taken from standard input.
fn judge(host: &'static Host, seconds: u16, event: &[u8]) -> Result<Output> {
    let mut child = Command::new(std::env::current_exe()?)
        .args(["hook", host.name, "--routed", "--timeout", &seconds.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // If it ends before it has read all, its answer says why.
    child.stdin.take().map(|mut input| input.write_all(event));
    let output = child.wait_with_output()?;
    Ok(Output {
        status: output.status.code().ok_or("it crashed")?,
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    })
}

/// Answers the event on standard input within the host's `timeout`, and ends the process.
pub fn answer(host: &'static Host, timeout: Duration) -> ! {
    // The kernel cuts its looking and copying short, and has the rest of the time to seal.
    let deadline = Instant::now() + timeout / 2;
    let watched = || {
        thread::Builder::new().spawn(move || {
            thread::sleep(timeout * 9 / 10);
            conclude(host, Err(lateness().into()))
        })?;
        respond(host, deadline)
    };
    let outcome = catch_unwind(watched).unwrap_or_else(|_| Err("it crashed".into()));
    conclude(host, outcome)
}

fn lateness() -> String {
    match std::env::var(assize_runner::SERVER_VARIABLE) {
        Ok(server) => format!("it ran out of time, and the server at {server} may be slow"),
        Err(_) => "it ran out of time".into(),
    }
}

/// A stack overflow or a failed allocation says so on standard error, and then aborts.
fn exit_on_abort(status: u8) -> io::Result<signal_hook::SigId> {
    register_conditional_shutdown(SIGABRT, status.into(), Arc::new(true.into()))
}

fn respond(host: &'static Host, deadline: Instant) -> Result<Option<Value>> {
    let blocking = exit_on_abort(BLOCK)?;
    let event = Event::read(io::stdin())?;
    let name = &event.hook_event_name;
    let Some(moment) = moment_of(host, &event)? else { return Ok(None) };
    *lock(&SUBJECT) = Some((name.clone(), moment));
    if moment != Moment::Before {
        exit_on_abort(WARN)?;
        signal_hook::low_level::unregister(blocking);
    }
    let (hooks, tools) = (&host.hooks, tools_of(host, &event));
    let mut caller = event.caller(tools.host)?;
    let is_of_turn = matches!(moment, Moment::TurnStart | Moment::TurnEnd);
    let tool = if is_of_turn { None } else { (hooks.call)(&event, tools, &caller.cwd)? };
    let gone_on = (hooks.ends_inline_commands_of)(&event, tool.is_some());
    let after = |text: String| (hooks.after)(name, &text);
    let silence = || (hooks.before)(name, Answer::Silent).filter(|_| moment == Moment::Before);
    if tool.is_none() && gone_on.is_none() && !is_of_turn {
        return Ok(silence());
    }
    let leaves_sandbox = tool.as_ref().is_some_and(|tool| tool.leaves_sandbox);
    let context = (hooks.context)(&event);
    let kind = match (moment, tool) {
        (Moment::TurnStart, _) => EventKind::TurnStart(event.prompt()),
        (Moment::TurnEnd, _) => EventKind::TurnEnd,
        (_, None) => EventKind::Other,
        (_, Some(tool)) => {
            caller.cwd.extend(tool.folder);
            let by = |it: &Override| it.ids.0.map_or(Handover::ByText, |_| Handover::ById);
            let call = HostCall {
                action: tools.with_shell(tool.action),
                id: id_of(host, &event),
                prompting: context.prompting,
                deadline,
                handover: host.shell.as_ref().map(by),
                masks_in: Arc::new(move |cwd| takes_our_shell(host, cwd).unwrap_or(false)),
                masks_reads: tools.masks_reads,
            };
            if moment == Moment::After {
                // Other tools' results repeat the file, which the snapshots hold already.
                let result = match call.action.steps.as_slice() {
                    [Step::Run(_)] => event.shell_result(tools),
                    _ => event.tool_result(),
                };
                EventKind::After(call, result, event.response())
            } else {
                let batch = context.inline_command_of.map(String::from);
                EventKind::Before { call, batch, may_repeat: context.may_repeat }
            }
        }
    };
    let reported = HostEvent { caller, ends_batch_of: gone_on.map(String::from), kind };
    Ok(match reported.answer(deadline)? {
        // `allow` skips the host's own question, so it is left unsaid where the user wants that asked.
        HostReply::Answer(Answer::Allow) if leaves_sandbox || !context.takes_allow => silence(),
        HostReply::Answer(answer) => (hooks.before)(name, answer),
        HostReply::Told(told) if moment == Moment::After => told.and_then(after),
        HostReply::Told(_) => silence(),
        HostReply::Masked(masked, told) => {
            let told = told.unwrap_or_else(|error| Some(unrecorded(name, &error)));
            let text = told.iter().fold(ABOUT_MASKS.to_owned(), |all, it| all + "\n" + it);
            (hooks.replace)(&event, masked, &text).or_else(|| told.and_then(after))
        }
    })
}

/// Prints the reply, or reports the failure in the way that fits the event, and exits.
fn conclude(host: &'static Host, outcome: Result<Option<Value>>) -> ! {
    let subject = lock(&SUBJECT);
    let printed = match (outcome, &*subject) {
        (Ok(reply), _) => print(reply),
        (Err(error), Some((name, Moment::Before))) => {
            print((host.hooks.before)(name, Answer::Deny(blocked(&error))))
        }
        (Err(error), _) => Err(error),
    };
    let Err(error) = printed else { process::exit(0) };
    let (status, report) = match &*subject {
        None | Some((_, Moment::Before)) => (BLOCK, blocked(&error)),
        Some((name, _)) => (WARN, unrecorded(name, &error)),
    };
    // There is nowhere left to report a closed standard error.
    writeln!(io::stderr(), "{report}").ok();
    process::exit(status.into())
}

fn unrecorded(event: &str, error: &impl ToString) -> String {
    format!(
        "Assize could not record {event}: {}. Run `assize doctor`.",
        text::line(&error.to_string())
    )
}

fn print(reply: Option<Value>) -> Result {
    Ok(reply.map_or(Ok(()), |reply| writeln!(io::stdout(), "{reply}"))?)
}

/// What an agent is told of a call that got no verdict.
pub fn blocked(error: &impl ToString) -> String {
    format!(
        "Assize could not judge this call, so it is blocked: {}. If that is not yours to mend, ask \
         the user to run `assize doctor`.",
        text::line(&error.to_string())
    )
}

/// None for an event that does not concern Assize.
fn moment_of(host: &Host, event: &Event) -> Result<Option<Moment>> {
    let name = &event.hook_event_name;
    let mut known = host.hooks.events.iter().chain(host.hooks.other_events);
    match known.find(|(known, _)| known == name) {
        _ if (host.hooks.context)(event).ignored => Ok(None),
        Some((_, moment)) => Ok(Some(*moment)),
        None if event.tool_name.is_none() && event.command.is_none() => Ok(None),
        None => Err(format!("`assize hook {}` does not answer {name}", host.name).into()),
    }
}

/// The tools of the program that sent `event`, which may be one that borrows the host's hooks.
fn tools_of<'a>(host: &'a Host, event: &Event) -> &'a Tools {
    host.borrower.filter(|it| (it.sent)(event)).map_or(&host.tools, |it| &it.host.tools)
}

/// The host's id for the event's call.
fn id_of(host: &Host, event: &Event) -> Option<String> {
    (host.hooks.context)(event).first_id.or(event.tool_use_id.as_ref()).cloned()
}

/// Where the event's call reaches. None if it touches nothing, or cannot be read.
fn reach_of(host: &Host, event: &Event) -> Option<Reach> {
    let tools = tools_of(host, event);
    let mut cwd = event.caller(tools.host).ok()?.cwd;
    let tool = (host.hooks.call)(event, tools, &cwd).ok()??;
    cwd.extend(tool.folder);
    let mut reach =
        Reach::of(&Machine::of_this_process().ok()?, &tools.with_shell(tool.action), &cwd).ok()?;
    reach.named.insert(cwd);
    Some(reach)
}
