//! The hook door. A host runs the call anyway if its hook crashes or is late. So before a call,
//! every way in which this process can end gives either a verdict or a block.

mod event;
mod host;
mod origin;
mod reply;
mod shell;
mod tools;

use std::io::{self, Write};
use std::panic::catch_unwind;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{process, thread};

use assize_kernel::{Answer, HostCall, HostResult, Kernel};
use assize_record::{Step, text};
use serde_json::Value;
use signal_hook::consts::SIGABRT;
use signal_hook::flag::register_conditional_shutdown;

use crate::cli::Result;
use crate::lock;
use crate::wording::blocked;
use event::Event;
pub use host::{Host, Moment};
pub use origin::Origin;
pub use tools::SERVER;

/// The seconds that `install` has a host wait for the hook.
pub const TIMEOUT: u16 = 30;

/// The exit status on which every host blocks the call, given a reason on standard error. It must
/// not be used at a turn's end, where it would send the agent back to work, for ever.
pub const BLOCK: u8 = 2;

/// The exit status that every host reports, and then goes on.
pub const WARN: u8 = 1;

/// The event's name and moment, once they are known. The main thread and the watchdog race to
/// answer, and the one that takes this lock keeps it until the process ends.
static SUBJECT: Mutex<Option<(String, Moment)>> = Mutex::new(None);

/// Answers the event on standard input within the host's `timeout`, and ends the process.
pub fn answer(host: Host, timeout: Duration) -> ! {
    // The kernel cuts its looking and copying short, and has the rest of the time to seal.
    let deadline = Instant::now() + timeout / 2;
    let watched = || {
        thread::Builder::new().spawn(move || {
            assize_kernel::warm_up();
            thread::sleep(timeout * 9 / 10);
            conclude(host, Err(lateness().into()))
        })?;
        respond(host, deadline)
    };
    let outcome = catch_unwind(watched).unwrap_or_else(|_| Err("it crashed".into()));
    conclude(host, outcome)
}

fn lateness() -> String {
    match std::env::var(assize_kernel::relay::SERVER_VARIABLE) {
        Ok(server) => format!("it ran out of time, and the server at {server} may be slow"),
        Err(_) => "it ran out of time".into(),
    }
}

/// A stack overflow or a failed allocation says so on standard error, and then aborts.
fn exit_on_abort(status: u8) -> io::Result<signal_hook::SigId> {
    register_conditional_shutdown(SIGABRT, status.into(), Arc::new(true.into()))
}

fn respond(host: Host, deadline: Instant) -> Result<Option<Value>> {
    let blocking = exit_on_abort(BLOCK)?;
    let event = Event::read(io::stdin())?;
    let name = &event.hook_event_name;
    let Some(moment) = event.moment(host)? else { return Ok(None) };
    *lock(&SUBJECT) = Some((name.clone(), moment));
    if moment != Moment::Before {
        exit_on_abort(WARN)?;
        signal_hook::low_level::unregister(blocking);
    }
    let mut caller = event.caller(host)?;
    let tool = if moment == Moment::TurnEnd { None } else { event.call(host, &caller.cwd)? };
    let gone_on = event.ends_inline_commands_of(host, tool.is_some());
    let silence = || reply::before(host, name, Answer::Silent).filter(|_| moment == Moment::Before);
    if tool.is_none() && gone_on.is_none() && moment != Moment::TurnEnd {
        return Ok(silence());
    }
    let mut kernel = Kernel::open()?;
    let notices = gone_on.map(|subagent| kernel.end_batch(&caller, subagent, deadline));
    let notices = notices.transpose()?.flatten();
    if moment == Moment::TurnEnd {
        kernel.end_turn(&caller, deadline)?;
    }
    let Some(tool) = tool else {
        let notices = notices.filter(|_| moment == Moment::After && name != host::SUBAGENT_START);
        return Ok(notices.map(|text| reply::after(host, name, &text)).or_else(silence));
    };
    caller.cwd.extend(tool.folder);
    let (id, prompting) = (event.id(), event.prompting(host));
    // Copilot borrows Claude Code's hooks, but not its shell.
    let borrowed = event.tools(host).host != host.name();
    let action = if borrowed { tool.action } else { shell::with_shell(host, tool.action) };
    let call = HostCall { action, id, prompting, deadline };
    caller.agent = kernel.authenticated_agent()?.unwrap_or(caller.agent);
    if moment == Moment::After {
        // Other tools' results repeat the file, which the snapshots hold already.
        let result = match call.action.steps.as_slice() {
            [Step::Run(_)] => event.shell_result(host),
            _ => HostResult::default(),
        };
        return Ok(kernel
            .after(&caller, call, result)?
            .map(|text| reply::after(host, name, &text)));
    }
    let answer = match event.inline_command_of() {
        Some(subagent) => kernel.before_in_batch(&caller, call, subagent)?,
        None if event.may_repeat() => kernel.before_again(&caller, call)?,
        None => kernel.before(&caller, call)?,
    };
    // `allow` skips the host's own question, so it is left unsaid where the user wants that asked.
    let answer = match answer {
        Answer::Allow if tool.leaves_sandbox || !event.takes_allow(host) => Answer::Silent,
        answer => answer,
    };
    Ok(reply::before(host, name, answer))
}

/// Prints the reply, or reports the failure in the way that fits the event, and exits.
fn conclude(host: Host, outcome: Result<Option<Value>>) -> ! {
    let subject = lock(&SUBJECT);
    let printed = match (outcome, &*subject) {
        (Ok(reply), _) => print(reply),
        (Err(error), Some((name, Moment::Before))) => {
            print(reply::before(host, name, Answer::Deny(blocked(&error))))
        }
        (Err(error), _) => Err(error),
    };
    let Err(error) = printed else { process::exit(0) };
    let (status, report) = match &*subject {
        None | Some((_, Moment::Before)) => (BLOCK, blocked(&error)),
        Some((name, _)) => {
            let cause = text::line(&error.to_string()).into_owned();
            (WARN, format!("Assize could not record {name}: {cause}. Run `assize doctor`."))
        }
    };
    // There is nowhere left to report a closed standard error.
    writeln!(io::stderr(), "{report}").ok();
    process::exit(status.into())
}

fn print(reply: Option<Value>) -> Result {
    Ok(reply.map_or(Ok(()), |reply| writeln!(io::stdout(), "{reply}"))?)
}
