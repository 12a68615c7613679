//! What has happened: `status`, `log`, `show` and `reports`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use assize_audit::agent_reports::{Letter, Mail, flush_reports, mark_mail_read, operator_mail};
use assize_audit::failures::{Failure, Failures};
use assize_audit::status::{SessionSummary, Status};
use assize_kernel::{Filter, Line, Story};
use assize_record::body::Notice;
use assize_record::upkeep::what_became_of;
use assize_record::{ChangeKind, Timestamp, text};
use assize_runner::{LostCopy, Runner};
use serde_json::json;

use super::graph;
use crate::console::{Console, Result, cwd};
use crate::render;

/// How many sessions are listed, of the newest, and how many lines of any other kind.
const SHOWN_SESSIONS: usize = 20;
const SHOWN: usize = 10;
/// Bytes of a command or a prompt in one line.
const TITLE_BYTES: usize = 70;

pub fn status(console: &Console, since: Timestamp, all: bool) -> Result {
    let status = assize_audit::status::status(&mut Runner::open()?, &cwd()?, since, all)?;
    console.result(&status, || status_lines(&status))
}

/// The first of `items`, each in its lines, and where the `rest` are.
fn folded(items: impl ExactSizeIterator<Item = Vec<String>>, rest: &str) -> Vec<String> {
    let more = items.len().saturating_sub(SHOWN);
    items
        .take(SHOWN)
        .flatten()
        .chain((more > 0).then(|| format!("  and {more} more: see `{rest}`")))
        .collect()
}

fn status_lines(status: &Status) -> Vec<String> {
    let place = if status.all { "All workspaces" } else { &status.workspace };
    let mut lines = vec![format!("{place} since {}", render::time(status.since))];
    if let Some(stop) = &status.stop {
        lines.push(format!("All work is stopped until `assize resume`. {}", stop.body.note));
    }
    if let Some(Notice { workspace, text, .. }) = status.alarm.as_ref().map(|it| &it.body) {
        let place = if status.all { format!("in {workspace}") } else { "here".into() };
        lines.push(format!("Changes {place} are held until `assize resume`: {text}"));
    }
    lines.extend(
        status
            .alert_fault
            .iter()
            .map(|fault| format!("The last alert did not reach you: {fault}.")),
    );
    let notices =
        status.notices.iter().map(|it| vec![format!("  {} {}", it.id.short(), it.body.text)]);
    let holds =
        status.holds.iter().map(|it| vec![format!("  {}: {}", render::hold(it), it.summary)]);
    let running = status.running.iter().map(|one| format!("{} {}", one.id.short(), one.summary));
    let sections = render::sections([
        ("Lost (each copy is kept until you bring it back, or `assize dismiss ID`):", lost(status)),
        ("Waiting for you (`assize holds --review`):", folded(holds, "assize holds")),
        (
            "Reported to you (`assize reports`):",
            folded(headlines(&status.reports).into_iter().map(|it| vec![it]), "assize reports"),
        ),
        ("Failed (`assize show ID` has all the output):", failed(status)),
        ("Notices:", folded(notices, "assize status --json")),
        ("Under way:", render::indent(running)),
        ("Sessions (undo one with `assize undo --session ID`):", sessions(status)),
        ("Net changes:", net_changes(status)),
    ]);
    let none = "Nothing has happened here since then. `--since 7d` looks further back, and \
                `assize doctor` checks that your agent is guarded.";
    [lines, render::list(sections, none)].concat()
}

/// For all workspaces, only how many each has.
fn net_changes(status: &Status) -> Vec<String> {
    if !status.all {
        // A new folder stands for what is in it.
        let new = status.changes.iter().filter(|it| it.kind == ChangeKind::Created);
        let (new, mut changes) = (
            HashSet::<&Path>::from_iter(new.map(|it| Path::new(&it.path))),
            status.changes.clone(),
        );
        changes.retain(|it| !Path::new(&it.path).ancestors().skip(1).any(|up| new.contains(up)));
        let is_cut = status.more_changes || changes.len() > render::SHOWN_CHANGES;
        let rest = is_cut.then(|| "  `assize diff --since TIME` shows them all".into());
        return [render::changes(&changes, changes.len() as u64), Vec::from_iter(rest)].concat();
    }
    let mut counts = BTreeMap::<&str, usize>::new();
    for change in &status.changes {
        let tops = status.sessions.iter().map(|it| it.workspace.as_str());
        let top =
            tops.filter(|top| Path::new(&change.path).starts_with(top)).max_by_key(|top| top.len());
        *counts.entry(top.unwrap_or("other folders")).or_default() += 1;
    }
    let least = if status.more_changes { "at least " } else { "" };
    counts.into_iter().map(|(top, count)| format!("  {least}{count} in {top}")).collect()
}

/// The words that name a workspace, where the digest covers more than that.
fn place_in(status: &Status, workspace: &str) -> String {
    if status.all { format!(" in {workspace}") } else { String::new() }
}

fn failed(status: &Status) -> Vec<String> {
    let Failures { failed, failures } = &status.failures;
    let one = |Failure { id, time, summary, workspace, ending, error, times, .. }: &Failure| {
        let times = if *times > 1 { format!(", {times} times") } else { String::new() };
        let (summary, place) = (text::clip(summary, TITLE_BYTES), place_in(status, workspace));
        let heading = format!(
            "  {} {}  `{summary}`{place}: {ending}{times}",
            id.short(),
            render::time(*time)
        );
        [vec![heading], render::indent(error.lines().flat_map(render::quoted))].concat()
    };
    let others = failures - failed.iter().map(|it| it.times).sum::<u64>();
    let others = (others > 0).then(|| {
        format!(
            "  {} that passed later, or came earlier: see `assize log --failed`",
            render::count(others, "failure")
        )
    });
    [folded(failed.iter().map(one), "assize log --failed"), Vec::from_iter(others)].concat()
}

fn lost(status: &Status) -> Vec<String> {
    let lines =
        |LostCopy { id, workspace, name, fate, parts, time, author, command, kept }: &LostCopy| {
            let by = author.as_ref().map(|it| format!("`{}`", text::clip(&it.summary, 60)));
            let by = by.unwrap_or_else(|| "something that no hook saw".into());
            let place = place_in(status, workspace);
            let what = what_became_of(&format!("{name}{place}"), *fate, parts);
            let what = format!("  {} {}  {what} by {by}", id.short(), render::time(*time));
            let none = "    Its copy is gone from the store, so it cannot be brought back.";
            [what, if *kept { format!("    To bring it back: {command}") } else { none.into() }]
        };
    let elsewhere = (status.lost_elsewhere > 0).then(|| {
        format!("  {} in other workspaces: see `assize status --all`", status.lost_elsewhere)
    });
    status.lost.iter().flat_map(lines).chain(elsewhere).collect()
}

fn sessions(status: &Status) -> Vec<String> {
    // Each `assize run` is a session, and a few would crowd out an agent's.
    let is_idle = |it: &SessionSummary| it.changed == 0 && it.verdicts.values().sum::<u64>() == 1;
    let (idle, busy): (Vec<_>, Vec<_>) =
        status.sessions.iter().partition(|it| it.agent == "local" && is_idle(it));
    let earlier = busy.len().saturating_sub(SHOWN_SESSIONS);
    let mut lines = Vec::from_iter((earlier > 0).then(|| format!("  {earlier} earlier, then:")));
    lines.extend(
        busy.into_iter().skip(earlier).map(|it| session(it, &place_in(status, &it.workspace))),
    );
    if !idle.is_empty() {
        let commands = render::count(idle.len(), "single command");
        lines.push(format!("  {commands} that changed nothing: see `assize log`"));
    }
    lines
}

fn session(session: &SessionSummary, place: &str) -> String {
    let verdicts: Vec<String> =
        session.verdicts.iter().map(|(verdict, n)| format!("{n} {verdict}")).collect();
    let title = session.title.as_ref().map(|it| format!("\"{}\"", text::clip(it, TITLE_BYTES)));
    let title = title.unwrap_or_else(|| text::clip(&session.first, 50).into());
    let tests = if session.tests_failed { "; its last test run failed" } else { "" };
    let SessionSummary { id, agent, changed, more_changes, .. } = session;
    let changed = match (changed, more_changes) {
        (_, false) => changed.to_string(),
        (0, true) => "an unknown number".into(),
        (_, true) => format!("at least {changed}"),
    };
    let (last, verdicts) = (render::time(session.last), verdicts.join(", "));
    format!("  {id}  {last}  {agent}{place}  {verdicts}; {changed} changed{tests}  {title}")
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
        let text = if name.starts_with("std") { text::without_colours(&text) } else { text };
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
    /// Print nothing, and stay until each alert and report that waits is sent
    #[arg(long, conflicts_with_all = ["all", "read"])]
    deliver: bool,
}

pub fn reports(console: &Console, options: Reports) -> Result {
    let mut runner = Runner::open()?;
    if options.deliver {
        assize_runner::deliver_alerts(runner.kernel())?;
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
