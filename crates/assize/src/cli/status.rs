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
    let earlier = status.sessions.len().saturating_sub(SHOWN_SESSIONS);
    let sessions = status.sessions.iter().skip(earlier).map(session);
    let sessions =
        (earlier > 0).then(|| format!("  {earlier} earlier, then:")).into_iter().chain(sessions);
    let mut changes = render::changes(&status.changes, status.changes.len() as u64);
    changes.extend(status.more_changes.then(|| "  and more: see `assize diff --since`".into()));
    let notices =
        status.notices.iter().map(|notice| format!("  {} {}", notice.id.short(), notice.body.text));
    let holds =
        status.holds.iter().map(|hold| format!("  {}: {}", render::hold(hold), hold.summary));
    let sections: [(&str, Vec<String>); 6] = [
        ("Sessions (undo one with `assize undo --session ID`):", sessions.collect()),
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
    ];
    if sections.iter().all(|(_, section)| section.is_empty()) {
        lines.push("Nothing has happened here. Try `assize run 'echo hello > hello.txt'`.".into());
    }
    for (heading, section) in sections.into_iter().filter(|(_, section)| !section.is_empty()) {
        lines.push(heading.into());
        lines.extend(section);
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
