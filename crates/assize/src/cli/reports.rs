//! `assize reports`.

use assize_kernel::Kernel;
use assize_kernel::report::{Letter, Mail};

use super::{Console, Result, courier, render};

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

pub fn reports(console: &Console, options: Options) -> Result {
    let mut kernel = Kernel::open()?;
    if options.deliver {
        return courier::deliver(&mut kernel);
    }
    kernel.flush_reports()?;
    let mail = kernel.operator_mail(options.all)?;
    console.result(&mail, || lines(&mail, options.read))?;
    if let (true, Some(last)) = (options.read, mail.messages.last()) {
        kernel.mark_mail_read(&last.id.to_string())?;
    }
    Ok(())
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
