//! What has happened: `status`, `log`, `show` and `reports`.

use assize_audit::agent_reports::{Letter, Mail, flush_reports, mark_mail_read, operator_mail};
use assize_audit::status::{SessionSummary, Status};
use assize_kernel::{Filter, Line, Story};
use assize_record::upkeep::what_became_of;
use assize_record::{Timestamp, text};
use assize_runner::{LostCopy, Runner};
use serde_json::json;

use super::graph;
use crate::console::{Console, Result, cwd};
use crate::render;

/// How many sessions are listed, of the newest.
const SHOWN_SESSIONS: usize = 20;

pub fn status(console: &Console, since: Timestamp) -> Result {
    let status = assize_audit::status::status(&mut Runner::open()?, &cwd()?, since)?;
    console.result(&status, || status_lines(&status))
}

fn status_lines(status: &Status) -> Vec<String> {
    let mut lines = vec![format!("{} since {}", status.workspace, render::time(status.since))];
    if let Some(stop) = &status.stop {
        lines.push(format!("All work is stopped until `assize resume`. {}", stop.body.note));
    }
    if let Some(alarm) = &status.alarm {
        lines.push(format!("Changes here are held until `assize resume`: {}", alarm.body.text));
    }
    let mut changes = render::changes(&status.changes, status.changes.len() as u64);
    changes
        .extend(status.more_changes.then(|| "  and more: see `assize diff --since TIME`".into()));
    let notices =
        status.notices.iter().map(|notice| format!("  {} {}", notice.id.short(), notice.body.text));
    let holds =
        status.holds.iter().map(|hold| format!("  {}: {}", render::hold(hold), hold.summary));
    let running = status.running.iter().map(|one| format!("{} {}", one.id.short(), one.summary));
    let sections = render::sections([
        ("Lost (each copy is kept until you bring it back, or `assize dismiss ID`):", lost(status)),
        ("Sessions (undo one with `assize undo --session ID`):", sessions(&status.sessions)),
        ("Net changes:", changes),
        ("Under way:", render::indent(running)),
        ("Notices:", notices.collect()),
        ("Waiting for you (`assize holds`):", holds.collect()),
        ("Reported to you (`assize reports`):", headlines(&status.reports)),
    ]);
    let none = "Nothing has happened here since then. `--since 7d` looks further back, and \
                `assize doctor` checks that your agent is guarded.";
    [lines, render::list(sections, none)].concat()
}

fn lost(status: &Status) -> Vec<String> {
    let lines =
        |LostCopy { id, workspace, name, fate, parts, time, author, command, kept }: &LostCopy| {
            let by = author.as_ref().map(|it| format!("`{}`", text::clip(&it.summary, 60)));
            let by = by.unwrap_or_else(|| "something that no hook saw".into());
            let place = if *workspace == status.workspace {
                String::new()
            } else {
                format!(" in {workspace}")
            };
            let what = what_became_of(&format!("{name}{place}"), *fate, parts);
            let what = format!("  {} {}  {what} by {by}", id.short(), render::time(*time));
            let none = "    Its copy is gone from the store, so it cannot be brought back.";
            [what, if *kept { format!("    To bring it back: {command}") } else { none.into() }]
        };
    status.lost.iter().flat_map(lines).collect()
}

fn sessions(all: &[SessionSummary]) -> Vec<String> {
    // Each `assize run` is a session, and a few would crowd out an agent's.
    let is_idle = |it: &SessionSummary| it.changed == 0 && it.verdicts.values().sum::<u64>() == 1;
    let (idle, busy): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| it.agent == "local" && is_idle(it));
    let earlier = busy.len().saturating_sub(SHOWN_SESSIONS);
    let mut lines = Vec::from_iter((earlier > 0).then(|| format!("  {earlier} earlier, then:")));
    lines.extend(busy.into_iter().skip(earlier).map(session));
    if !idle.is_empty() {
        let commands = render::count(idle.len(), "single command");
        lines.push(format!("  {commands} that changed nothing: see `assize log`"));
    }
    lines
}

fn session(session: &SessionSummary) -> String {
    let verdicts: Vec<String> =
        session.verdicts.iter().map(|(verdict, n)| format!("{n} {verdict}")).collect();
    let first = assize_record::text::clip(&session.first, 50);
    let SessionSummary { id, agent, changed, .. } = session;
    let (last, verdicts) = (render::time(session.last), verdicts.join(", "));
    format!("  {id}  {last}  {agent}  {verdicts}; {changed} changed  {first}")
}

pub fn log(console: &Console, filter: Filter<'_>, limit: usize) -> Result {
    let entries = Runner::open()?.kernel().log(filter, limit)?;
    console.result(&json!({ "entries": entries }), || {
        render::list(entries.iter().map(line), "No entry fits. `assize log` alone lists all kinds.")
    })
}

pub fn show(console: &Console, id: &str) -> Result {
    let story = Runner::open()?.kernel().show(id)?;
    console.result(&story, || tell(&story))
}

fn line(line: &Line) -> String {
    let kind = line.verdict.map_or_else(|| line.kind.clone(), |verdict| verdict.to_string());
    let (id, time) = (line.id.short(), render::time(line.time));
    format!("{id}  {time}  {kind:<12} {}", text::clip(&line.summary, 120)).trim_end().to_owned()
}

/// An entry in full, with the rest of its action or act.
pub fn tell(story: &Story) -> Vec<String> {
    let mut lines = vec![line(&story.line)];
    if let Some(act) = &story.act {
        let flag = graph::undermined(story.undermined);
        lines.extend(story.standing.map(|standing| format!("Standing: {standing}{flag}")));
        return [lines, render::act(&act.body)].concat();
    }
    let mut attachments = story.attachments.clone();
    if let Some(verdict) = &story.judgment {
        let (judgment, case) = (&verdict.body, &verdict.body.case);
        let (agent, session) = (&case.agent, &case.session);
        lines.push(format!("Proposed by {agent} in {}, session {session}", case.folder()));
        lines
            .extend(case.reported_by.as_ref().map(|it| format!("Its facts were reported by {it}")));
        lines.push(format!("  purpose: {}", judgment.purpose));
        let action = attachments.remove("action").and_then(|text| serde_json::from_str(&text).ok());
        lines.extend(action.iter().flat_map(render::action));
        lines.push("Effects:".into());
        lines.extend(render::indent(case.effects.iter().map(|seen| seen.effect.to_string())));
        let (id, constitution) = (verdict.id.short(), judgment.constitution.short());
        lines
            .push(format!("Verdict: {} {id}, under constitution {constitution}", judgment.verdict));
        lines.extend(render::reasons(&judgment.reasons));
        lines.extend(
            case.grounds.iter().map(|it| format!("  as judged: because of {}", graph::ground(it))),
        );
    } else if story.receipts.is_empty() {
        lines.extend(render::quoted(&format!("{:#}", story.body)));
    }
    lines.extend(story.related.iter().map(line));
    lines.extend(story.receipts.iter().flat_map(|receipt| render::receipt(&receipt.body)));
    for (name, text) in attachments {
        lines.push(format!("{name}:"));
        lines.extend(render::quoted(&text));
    }
    lines
}

#[derive(clap::Args)]
pub struct Reports {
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

pub fn reports(console: &Console, options: Reports) -> Result {
    let mut runner = Runner::open()?;
    if options.deliver {
        return assize_mcp::deliver(runner.kernel_mut());
    }
    flush_reports(runner.kernel_mut())?;
    let mail = operator_mail(runner.kernel_mut(), options.all)?;
    console.result(&mail, || mail_lines(&mail, options.read))?;
    if let (true, Some(last)) = (options.read, mail.messages.last()) {
        mark_mail_read(runner.kernel_mut(), &last.id.to_string())?;
    }
    Ok(())
}

fn mail_lines(mail: &Mail, marks: bool) -> Vec<String> {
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
    [vec![headline(letter)], render::indent(texts.flat_map(|text| render::quoted(text)))].concat()
}

fn headline(Letter { report_id, kind, sender, sender_standing, subject, .. }: &Letter) -> String {
    format!("  {} {kind} from {sender} ({sender_standing}): {subject}", report_id.short())
}

/// One line for each report in `mail`.
pub fn headlines(mail: &Mail) -> Vec<String> {
    let sent = mail.messages.iter().flat_map(|message| &message.reports);
    sent.chain(&mail.waiting).map(headline).collect()
}
