//! A process that posts agents' reports to the webhook where no server is running.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use assize_audit::agent_reports::{flush_reports, has_webhook};
use assize_kernel::Kernel;
use assize_record::Timestamp;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The file in the store that the process locks, so that there is only one.
const LOCK: &str = "courier.lock";
/// How often it looks whether anything is left, and for how long it tries at most.
const POLL: Duration = Duration::from_secs(15);
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// Starts `assize reports --deliver`, unless one is at work. It outlasts this process. If it
/// cannot start, the reports still wait in the ledger for the next flush.
pub fn start(store: &Path) {
    let spawn = || {
        try_lock(store).ok()??;
        let mut process = Command::new(std::env::current_exe().ok()?);
        process.args(["reports", "--deliver"]).env("ASSIZE_HOME", store).current_dir("/");
        process.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        process.process_group(0).spawn().ok()
    };
    if let Some(mut process) = spawn() {
        std::thread::spawn(move || process.wait());
    }
}

/// The lock, unless another process has it.
fn try_lock(store: &Path) -> Result<Option<File>> {
    let lock = File::create(store.join(LOCK))?;
    Ok(lock.try_lock().is_ok().then_some(lock))
}

/// Posts each message when it is due, until none waits.
pub fn deliver(kernel: &mut Kernel) -> Result {
    let (began, mut lock) = (Instant::now(), None);
    while began.elapsed() < LIFE && has_webhook(kernel)? {
        // A report that is filed while this holds the lock starts no other. So before it
        // leaves, it lets go of the lock and looks once more.
        let Some(due) = flush_reports(kernel)?.due else {
            match lock.take() {
                Some(_) => continue,
                None => break,
            }
        };
        lock = lock.map_or_else(|| try_lock(&kernel.machine().store), |held| Ok(Some(held)))?;
        if lock.is_none() {
            break;
        }
        let wait = Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default();
        std::thread::sleep(wait.min(POLL));
    }
    Ok(())
}
