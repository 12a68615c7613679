//! Actions, reasons, changes and lists of entries, as pages show them.

use assize_audit::timeline::{ActionOutcome, Moment};
use assize_record::{Action, Change, ChangeKind, Ending, Reason, Step, text};
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::{agent, badge, block, clock, count, line, prose, verdict, word, workspace};

/// Bytes of a diff that a page shows. The API has all of it.
const DIFF_BYTES: usize = 256 * 1024;
/// Changes that are listed before the rest are counted.
const CHANGES: usize = 50;

/// An action in full. Nothing of it is left out, since someone may sign for it.
pub fn action(action: &Action) -> Markup {
    let part = |heading: Markup, text: Option<&str>| {
        html! {
            div.step {
                span.meta { (heading) }
                // The parser drops a line feed that follows the tag, so the text's own is kept.
                @if let Some(text) = text { pre.exact { "\n" (block(text)) } }
            }
        }
    };
    let naming = |verb: &str, name: &str| html! { (verb) " " code.exact { (line(name)) } };
    html! {
        div.action data-shown {
            @for step in &action.steps {
                @match step {
                    // The count tells of lines that blank ones have pushed out of sight.
                    Step::Run(command) => @match command.lines().count() {
                        0 | 1 => pre.exact { "\n" (block(command)) },
                        lines => (part(html! { "Run these " (lines) " lines" }, Some(command))),
                    },
                    Step::Start(command) => (part(html! { "Start, and leave running" }, Some(command))),
                    Step::Read { path } => (part(naming("Read", path), None)),
                    Step::Write { path, content } => (part(naming("Write", path), Some(content))),
                    Step::Replace { path, old, new, all } => {
                        (part(html! { (naming("In", path)) ", replace" @if *all { " every" } }, Some(old)))
                        (part(html! { "with" }, Some(new)))
                    }
                    Step::Patch(patch) => (part(html! { "Apply this patch" }, Some(patch))),
                    Step::Commit { message } => (part(html! { "Commit" }, Some(message))),
                    Step::Call { organ, tool, arguments } => {
                        (part(html! { (naming("Call", tool)) (naming(" of", organ)) }, Some(&format!("{arguments:#}"))))
                    }
                    Step::Undo(id) => (part(naming("Undo", id), None)),
                }
            }
            @if action.needs != Default::default() {
                (part(html! { "It also asks the sandbox for" }, Some(&serde_json::json!(action.needs).to_string())))
            }
        }
    }
}

pub fn reasons(reasons: &[Reason]) -> Markup {
    html! {
        ul.reasons data-shown {
            @for Reason { floor, rule, fact, lost, .. } in reasons {
                li {
                    (line(fact)) " " span.meta title={ "Rule " (rule) } { (floor) }
                    @if !lost.is_empty() {
                        ul.lost aria-label="It would lose" { @for lost in lost { li { (line(lost)) } } }
                    }
                }
            }
        }
    }
}

/// The changes, of which there are `total`.
pub fn changes(changes: &[Change], total: u64) -> Markup {
    let more = total.saturating_sub(changes.len().min(CHANGES) as u64);
    html! {
        ul.changes {
            @for Change { path, kind, foreseen } in changes.iter().take(CHANGES) {
                li {
                    @let tone = match kind {
                        ChangeKind::Created => "good",
                        ChangeKind::Modified => "info",
                        ChangeKind::Deleted => "bad",
                    };
                    (badge(tone, &word(kind))) code { (line(path)) }
                    @if !foreseen { span.meta title="The action did not name it, so someone else may have made this change" { "observed" } }
                }
            }
            @if more > 0 { li.meta { "and " (more) " more" } }
        }
    }
}

pub fn diff(diff: &str) -> Markup {
    let shown = text::clip(diff, DIFF_BYTES);
    let (mut files, mut in_hunk) = (Vec::<(&str, Vec<(&str, &str)>)>::new(), false);
    for row in shown.split_terminator('\n') {
        if let Some(names) = row.strip_prefix("diff --git ") {
            files.push((names.rsplit_once(" b/").map_or(names, |(_, name)| name), Vec::new()));
            in_hunk = false;
            continue;
        }
        let is_header = ["--- ", "+++ ", "index "].iter().any(|start| row.starts_with(start));
        let kind = match row.chars().next() {
            _ if is_header && !in_hunk => continue,
            Some('+') => "added",
            Some('-') => "removed",
            Some(' ') => "same",
            _ => "note",
        };
        in_hunk |= row.starts_with("@@");
        match files.last_mut() {
            Some((_, rows)) => rows.push((kind, row)),
            None => files.push(("", vec![(kind, row)])),
        }
    }
    html! {
        @for (name, rows) in files {
            figure.diff {
                @if !name.is_empty() { figcaption { (line(name)) } }
                pre.exact { @for (kind, row) in rows { span.(kind) { (block(row)) "\n" } } }
            }
        }
        @if diff.len() > DIFF_BYTES { p.meta { (prose("The diff is cut here. `assize diff` prints all of it.")) } }
    }
}

/// Entries, under the days on which they were sealed.
pub fn moments(moments: &[Moment]) -> Markup {
    let zone = TimeZone::system();
    let day = |moment: &Moment| zone.to_datetime(moment.line.time).date();
    html! {
        @for moments in moments.chunk_by(|one, other| day(one) == day(other)) {
            @if let Some(first) = moments.first() { h2.day { (clock(first.line.time, "%A %-d %B %Y")) } }
            ol.card.rows { @for one in moments { (moment(one)) } }
        }
    }
}

fn moment(Moment { line: entry, agent: by, workspace: place, outcome }: &Moment) -> Markup {
    let is_action = outcome.is_some() || entry.kind == "verdict";
    let summary = if entry.summary.is_empty() { &entry.kind } else { &entry.summary };
    html! {
        li.moment {
            (clock(entry.time, "%H:%M"))
            span.kind {
                @match entry.verdict { Some(given) => (verdict(given)), None => (badge("quiet", &entry.kind)) }
            }
            div.grow {
                a.headline.mono[is_action] href={ "/entries/" (entry.id) } { (line(&text::clip(summary, 200))) }
                div.meta {
                    @if let Some(name) = by { span { (agent(name)) } }
                    @if let Some(path) = place { span { (workspace(path)) } }
                    @if let Some(ActionOutcome { ending, changed, undone, .. }) = outcome {
                        @if !matches!(ending, Ending::Exited(0) | Ending::Reported) { span.failed { (ending) } }
                        @if *changed > 0 { span { (count(*changed, "change")) } }
                        @if *undone { span { "undone" } }
                    }
                }
            }
        }
    }
}
