//! A person at a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::project::Ran;

/// Runs `command` on a terminal. All that it shows there comes back as `stdout`.
pub fn converse(command: &mut Command, answers: &[&str]) -> Ran {
    let mut answers = answers.iter();
    respond(command, |_| answers.next().map(ToString::to_string))
}

/// The same, where `answer` is given each question. Its `None` ends the input.
pub fn respond(command: &mut Command, mut answer: impl FnMut(&str) -> Option<String>) -> Ran {
    let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    // macOS takes this flag only afterwards.
    fcntl_setfd(&ours, FdFlags::CLOEXEC).unwrap();
    grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
    let name = ptsname(&ours, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let end = || Stdio::from(rustix::fs::open(&name, flags, Mode::empty()).unwrap());
    let mut child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    // The command keeps its ends open, and reading stops only when all are closed.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());

    let (mut terminal, mut shown) = (File::from(ours), Vec::new());
    let mut buffer = [0; 4096];
    while let Ok(read @ 1..) = terminal.read(&mut buffer) {
        shown.extend(&buffer[..read]);
        if shown.ends_with(b": ") || shown.ends_with(b"] ") {
            let answer = answer(String::from_utf8_lossy(&shown).lines().last().unwrap());
            let answer = answer.map_or_else(|| "\u{4}".into(), |answer| answer + "\n");
            terminal.write_all(answer.as_bytes()).unwrap();
        }
    }
    let stdout = String::from_utf8_lossy(&shown).replace("\r\n", "\n");
    Ran { status: child.wait().unwrap().code().unwrap_or(-1), stdout, stderr: String::new() }
}
