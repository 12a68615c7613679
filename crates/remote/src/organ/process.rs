//! A server's processes, which end when ours ends, however it does.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Waits for its input to close. The server's closes too, and it has a moment to leave by itself.
const WATCH: &str = "trap '' TERM; read -r _; sleep 1; kill -s TERM 0; sleep 2; kill -s KILL 0";

/// The process that `command` starts in `cwd`, with `env` and no other variable.
pub fn process(command: &[String], cwd: &Path, env: &BTreeMap<String, String>) -> Command {
    let mut process = Command::new(command.first().map_or("", String::as_str));
    process.args(command.iter().skip(1)).current_dir(cwd).env_clear().envs(env);
    process
}

/// A server's process. It ends, with its descendants, when this is dropped.
pub struct Process {
    /// The process itself.
    pub child: Child,
    pub(super) _group: ProcessGroup,
}

/// A process group that ends when this is dropped, or when this process is killed.
///
/// The watcher leads the group, so the group's number cannot pass to another meanwhile.
pub(super) struct ProcessGroup(Option<Child>);

impl ProcessGroup {
    /// A group for what `command` will start, and all that that starts in turn.
    pub fn around(command: &mut Command) -> io::Result<Self> {
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", WATCH]).current_dir("/").env_clear().process_group(0);
        watcher.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let watcher =
            watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.process_group(watcher.id().cast_signed());
        Ok(Self(Some(watcher)))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(mut watcher) = self.0.take() {
            drop(watcher.stdin.take());
            // With no thread to reap it, it lingers only as an entry in the process table.
            std::thread::Builder::new().spawn(move || watcher.wait()).ok();
        }
    }
}
