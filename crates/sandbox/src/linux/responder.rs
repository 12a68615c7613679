//! Answers the calls that the filter hands over. One thread takes each call and answers most at
//! once. Another waits for the judge's slow work, so that this holds up nobody else.

use std::os::fd::OwnedFd;
use std::sync::{Mutex, mpsc};
use std::thread;

use assize_record::lock;
use rustix::io::Errno;
use rustix::process::geteuid;

use super::calls::{self, Reader};
use super::landing::Landing;
use super::names::Unreadable;
use super::processes;
use super::sockets::{self, Sockets};
use super::sys::Syscall;
use crate::attempt::{Attempt, Entry, Judge};

/// How often a call is judged anew whose paths keep changing.
const RETRIES: usize = 8;

/// After this many changes in a row, a thread is taken to work alone.
const ALONE: u32 = 64;

/// Whoever reads a call keeps this until the call is answered.
struct State {
    reader: Reader,
    landing: Option<Landing>,
    /// How many changes in a row one thread has made.
    streak: u32,
}

/// Returns when no confined thread is left. Should it end sooner, the listener closes, and the
/// kernel refuses the watched calls.
pub(super) fn serve(
    listener: &OwnedFd,
    reader: Reader,
    sockets: &Mutex<Sockets>,
    judge: &dyn Judge,
) {
    let state = &Mutex::new(State { reader, landing: None, streak: 0 });
    let read_now = |reader: &mut Reader, call: &Syscall<'_>| match call.number {
        libc::SYS_kill => processes::check_kill(call).map(|()| None),
        libc::SYS_connect | libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => {
            lock(sockets).attempt(call)
        }
        libc::SYS_bind => sockets::file_named(call)
            .map_or(Ok(None), |path| reader.bind(call, &path))
            .or_else(|fault| unread(call, fault, judge)),
        _ => reader.attempt(call).or_else(|fault| unread(call, fault, judge)),
    };
    let read = |state: &mut State, call: &Syscall<'_>| {
        let last = state.landing.take_if(|it| it.redirects || calls::may_change(call));
        if let Some(last) = last.filter(|it| it.thread != call.process) {
            last.wait();
            state.streak = 0;
        }
        read_now(&mut state.reader, call)
    };
    let decide = |call: Syscall<'_>, mut attempt: Attempt| {
        for _ in 0..RETRIES {
            // Another call may have settled the same path meanwhile.
            if !judge.allows_at_once(&attempt, call.process)
                && !judge.allows(&attempt, call.process)
            {
                break;
            }
            // That took time, in which other calls may have changed what this one means.
            let mut state = lock(state);
            match read(&mut state, &call) {
                Ok(Some(now)) if !now.is_same_as(&attempt) => attempt = now,
                now => return let_through(&mut state, call, now),
            }
        }
        call.answer(Err(Errno::ACCESS));
    };
    let (to_judge, waiting) = mpsc::channel();
    thread::scope(|scope| {
        let decide_all =
            move || waiting.into_iter().for_each(|(call, attempt)| decide(call, attempt));
        // Taking a snapshot needs a deep stack. Without this thread, slow calls are refused.
        let _ = thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, decide_all);
        while let Some(call) = Syscall::next(listener) {
            let mut state = lock(state);
            match read(&mut state, &call) {
                Ok(Some(attempt)) if !judge.allows_at_once(&attempt, call.process) => {
                    if let Err(mpsc::SendError((call, _))) = to_judge.send((call, attempt)) {
                        call.answer(Err(Errno::ACCESS));
                    }
                }
                settled => let_through(&mut state, call, settled),
            }
        }
        drop(to_judge);
    });
}

/// Answers a call, and notes a change as the one that the next must wait for.
fn let_through(state: &mut State, call: Syscall<'_>, attempt: Result<Option<Attempt>, Errno>) {
    let leads_on = |entry: &Entry| entry.status.as_ref().is_some_and(|it| !it.is_file());
    if let Ok(attempt) = &attempt
        && calls::may_change(&call)
    {
        let redirects = calls::makes_symlink(call.number)
            || matches!(attempt, Some(Attempt::Rename { from, .. } | Attempt::Link { from, .. }) if leads_on(from));
        state.streak = state.streak.saturating_add(1);
        state.landing = Some(Landing::of(&call, redirects, state.streak < ALONE));
    }
    call.answer(attempt.map(drop));
}

/// A change that cannot be read is refused. But root in a container may not look into a process that
/// has become another user, such as a database server, and the modes of files confine that one.
fn unread(
    call: &Syscall<'_>,
    fault: Unreadable,
    judge: &dyn Judge,
) -> Result<Option<Attempt>, Errno> {
    let is_other_user = || {
        let status = std::fs::read_to_string(call.process.file("status")).unwrap_or_default();
        let users = status.lines().find_map(|line| line.strip_prefix("Uid:")).unwrap_or_default();
        users.split_whitespace().any(|user| user.parse() != Ok(geteuid().as_raw()))
    };
    match fault.changes {
        false => Ok(None),
        true if is_other_user() => {
            judge.note_unseen();
            Ok(None)
        }
        true => Err(Errno::ACCESS),
    }
}
