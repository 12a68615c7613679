//! One file for each host, with all that is known of it.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;

use crate::host::Host;

/// The hosts that have hooks of their own.
pub static HOSTS: [&Host; 4] = [&claude::CLAUDE, &codex::CODEX, &gemini::GEMINI, &cursor::CURSOR];

/// The host of this name.
pub fn host_named(name: &str) -> Option<&'static Host> {
    HOSTS.into_iter().find(|host| host.name == name)
}
