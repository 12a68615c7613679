//! Ends a server's processes when ours ends, however it does.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Waits for its input to close. The server's closes too, and it has a moment to leave by itself.
const WATCH: &str = "trap '' TERM; read -r _; sleep 1; kill -s TERM 0; sleep 2; kill -s KILL 0";

/// A process group that ends when this is dropped, or when this process is killed.
///
/// The watcher leads the group, so the group's number cannot pass to another meanwhile.
pub(super) struct Tether(Option<Child>);

impl Tether {
    /// Ties what `command` will start, and all that that starts in turn.
    pub fn tie(command: &mut Command) -> io::Result<Self> {
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", WATCH]).current_dir("/").env_clear().process_group(0);
        watcher.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let watcher =
            watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.process_group(watcher.id().cast_signed());
        Ok(Self(Some(watcher)))
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        if let Some(mut watcher) = self.0.take() {
            drop(watcher.stdin.take());
            // With no thread to reap it, it lingers only as an entry in the process table.
            std::thread::Builder::new().spawn(move || watcher.wait()).ok();
        }
    }
}
