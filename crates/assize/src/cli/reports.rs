//! `assize reports`.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use assize_kernel::Kernel;
use assize_kernel::report::{Letter, Mail};
use assize_record::Timestamp;

use crate::cli::{Console, Result, render};

/// The file in the store that a courier locks, so that there is only one.
const COURIER_LOCK: &str = "courier.lock";
/// How often a courier looks whether anything is left, and for how long it tries at most.
const COURIER_POLL: Duration = Duration::from_secs(15);
const COURIER_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(clap::Args)]
pub struct Options {
    /// List the messages that you have read, too
    #[arg(long)]
    all: bool,
    /// Mark the messages as read
    #[arg(long)]
    read: bool,
    /// Print nothing, and stay until the webhook has had all that waits
    #[arg(long, conflicts_with_all = ["all", "read"])]
    deliver: bool,
}

pub fn reports(console: &Console, options: Options) -> Result<ExitCode> {
    let mut kernel = Kernel::open()?;
    if options.deliver {
        return deliver(&mut kernel).map(|()| ExitCode::SUCCESS);
    }
    kernel.flush_reports()?;
    let mail = kernel.operator_mail(options.all)?;
    console.result(&mail, || lines(&mail, options.read))?;
    if let (true, Some(last)) = (options.read, mail.messages.last()) {
        kernel.mark_mail_read(&last.id.to_string())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn lines(mail: &Mail, marks: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for message in &mail.messages {
        let (id, read) = (message.id.short(), if message.read { ", read" } else { "" });
        lines
            .push(format!("Message {id} of {}{read} (SELF_REPORTED):", render::time(message.time)));
        lines.extend(message.more.then(|| "  Earlier ones are in `assize log`.".into()));
        lines.extend(message.reports.iter().flat_map(letter));
    }
    if let Some(due) = mail.due {
        lines.push(format!("For the message of {} (SELF_REPORTED):", render::time(due)));
        lines.extend(mail.waiting.iter().flat_map(letter));
    }
    if lines.is_empty() {
        lines.push("No agent has a decision for you, or is blocked.".into());
    }
    lines.extend(mail.webhook_fault.iter().map(|fault| format!("Not posted yet: {fault}.")));
    if !marks && mail.messages.iter().any(|message| !message.read) {
        lines.push("Mark them as read with `assize reports --read`.".into());
    }
    lines
}

fn letter(letter: &Letter) -> Vec<String> {
    let texts = [&letter.body, &letter.evidence].into_iter().filter(|text| !text.is_empty());
    [headline(letter)]
        .into_iter()
        .chain(render::indent(texts.flat_map(|text| render::quoted(text))))
        .collect()
}

fn headline(Letter { report_id, kind, sender, sender_standing, subject, .. }: &Letter) -> String {
    format!("  {} {kind} from {sender} ({sender_standing}): {subject}", report_id.short())
}

/// One line for each report in `mail`.
pub fn headlines(mail: &Mail) -> Vec<String> {
    let sent = mail.messages.iter().flat_map(|message| &message.reports);
    sent.chain(&mail.waiting).map(headline).collect()
}

/// Starts `assize reports --deliver`, unless one is at work. It outlasts this process. If it
/// cannot start, the reports still wait in the ledger for the next flush.
pub fn send_courier(store: &Path) {
    let start = || {
        courier_lock(store).ok()??;
        let mut courier = Command::new(std::env::current_exe().ok()?);
        courier.args(["reports", "--deliver"]).env("ASSIZE_HOME", store).current_dir("/");
        courier.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        courier.process_group(0).spawn().ok()
    };
    if let Some(mut courier) = start() {
        std::thread::spawn(move || courier.wait());
    }
}

/// The lock, unless another process has it.
fn courier_lock(store: &Path) -> Result<Option<File>> {
    let lock = File::create(store.join(COURIER_LOCK))?;
    Ok(lock.try_lock().is_ok().then_some(lock))
}

fn deliver(kernel: &mut Kernel) -> Result {
    let (began, mut lock) = (Instant::now(), None);
    while began.elapsed() < COURIER_LIFE && kernel.has_webhook()? {
        // It leaves only after a look without the lock, since a report that was filed while it held
        // the lock started no other courier.
        let Some(due) = kernel.flush_reports()?.due else {
            match lock.take() {
                Some(_) => continue,
                None => break,
            }
        };
        lock = lock.map_or_else(|| courier_lock(kernel.store()), |held| Ok(Some(held)))?;
        if lock.is_none() {
            break;
        }
        let wait = Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default();
        std::thread::sleep(wait.min(COURIER_POLL));
    }
    Ok(())
}
