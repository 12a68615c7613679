//! One file for each host, with all that is known of it.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod opencode;
mod pi;
mod qwen;

use crate::host::Host;

/// The hosts that Assize can guard.
pub static HOSTS: [&Host; 8] = [
    &claude::CLAUDE,
    &codex::CODEX,
    &gemini::GEMINI,
    &cursor::CURSOR,
    &copilot::COPILOT,
    &opencode::OPENCODE,
    &pi::PI,
    &qwen::QWEN,
];

/// The host of this name.
pub fn host_named(name: &str) -> Option<&'static Host> {
    HOSTS.into_iter().find(|host| host.name == name)
}
