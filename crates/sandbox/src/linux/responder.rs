//! Answers the calls that the filter hands over. One thread takes each call and answers most at
//! once. Another waits for the judge's slow work, so that this holds up nobody else.

use std::os::fd::OwnedFd;
use std::sync::{Mutex, mpsc};
use std::thread;

use assize_record::lock;
use rustix::io::Errno;
use rustix::process::geteuid;

use super::calls::{Reader, Unreadable};
use super::processes;
use super::sockets::{self, Sockets};
use super::sys::Syscall;
use crate::attempt::{Attempt, Judge};

/// Returns when no confined thread is left. Should it end sooner, the listener closes, and the
/// kernel refuses the watched calls.
pub(super) fn serve(
    listener: &OwnedFd,
    mut reader: Reader,
    sockets: &Mutex<Sockets>,
    judge: &dyn Judge,
) {
    let (to_judge, waiting) = mpsc::channel::<(Syscall<'_>, Attempt)>();
    thread::scope(|scope| {
        let decide = move || {
            for (call, attempt) in waiting {
                // Another call may have settled the same path meanwhile.
                let allowed =
                    judge.allows_at_once(&attempt) || judge.allows(&attempt, call.process);
                call.answer(if allowed { Ok(()) } else { Err(Errno::ACCESS) });
            }
        };
        // Taking a snapshot needs a deep stack. Without this thread, slow calls are refused.
        let _ = thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, decide);
        while let Some(call) = Syscall::next(listener) {
            let attempt = match call.number {
                libc::SYS_kill => processes::check_kill(&call).map(|()| None),
                libc::SYS_connect | libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => {
                    lock(sockets).attempt(&call)
                }
                libc::SYS_bind => sockets::file_named(&call)
                    .map_or(Ok(None), |path| reader.bind(&call, &path))
                    .or_else(|fault| unread(&call, fault, judge)),
                _ => reader.attempt(&call).or_else(|fault| unread(&call, fault, judge)),
            };
            match attempt {
                Ok(Some(attempt)) if !judge.allows_at_once(&attempt) => {
                    if let Err(mpsc::SendError((call, _))) = to_judge.send((call, attempt)) {
                        call.answer(Err(Errno::ACCESS));
                    }
                }
                settled => call.answer(settled.map(drop)),
            }
        }
        drop(to_judge);
    });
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
