//! `status`.

use assize_kernel::{Kernel, SessionSummary, Status};
use assize_record::Timestamp;

use super::{Console, Result, cwd, render};

/// How many sessions are listed, of the newest.
const SHOWN_SESSIONS: usize = 20;

pub fn status(console: &Console, since: Timestamp) -> Result {
    let status = Kernel::open()?.status(&cwd()?, since)?;
    console.result(&status, || lines(&status))
}

fn lines(status: &Status) -> Vec<String> {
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
    let sections = render::sections([
        ("Sessions (undo one with `assize undo --session ID`):", sessions(&status.sessions)),
        ("Net changes:", changes),
        (
            "Under way:",
            render::indent(
                status.running.iter().map(|one| format!("{} {}", one.id.short(), one.summary)),
            ),
        ),
        ("Notices:", notices.collect()),
        ("Waiting for you (`assize holds`):", holds.collect()),
        ("Reported to you (`assize reports`):", super::reports::headlines(&status.reports)),
    ]);
    let none = "Nothing has happened here since then. `--since 7d` looks further back, and \
                `assize doctor` checks that your agent is guarded.";
    [lines, render::list(sections, none)].concat()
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
    format!(
        "  {id}  {}  {agent}  {}; {changed} changed  {first}",
        render::time(session.last),
        verdicts.join(", ")
    )
}
