//! The inbox: what waits, what needs a look, and what was done. Also the stop switch.

use assize_audit::agent_reports::{Letter, Mail, mark_mail_read, operator_mail};
use assize_audit::failures::Failure;
use assize_kernel::{Filed, is_distant};
use assize_reason::graph::Fall;
use assize_record::Timestamp;
use assize_record::body::Notice;
use assize_runner::{Database, LostCopy, Runner, databases_last_seen};
use jiff::SignedDuration;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{graph, hold};
use crate::inbox::{Inbox, Stint, Work, inbox};
use crate::portal::error::{ApiError, Result};
use crate::portal::html::*;
use crate::portal::route::{ApiCall, Nothing, Reply, Route, Signing};

const USUAL_HOURS: u16 = 24;
const PERIODS: [(u16, &str); 3] = [(12, "12 hours"), (USUAL_HOURS, "24 hours"), (168, "7 days")];
/// Items of one list that show before it is unfolded.
const UNFOLDED: usize = 6;
/// Paths of one session that are named.
const PATHS: usize = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Period {
    /// How many hours to sum up. By default 24.
    hours: Option<u16>,
    /// The `next` of the page before, for older holds.
    before: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct InboxView {
    #[serde(flatten)]
    inbox: Inbox,
    /// Agents' unread reports, coalesced into messages.
    reports: Mail,
    /// Each workspace that has databases on servers, and those as they were last looked at.
    databases: Vec<(String, Vec<Database>)>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Note {
    /// What agents are told.
    #[serde(default)]
    pub note: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resuming {
    /// The inbox's `seen`. If a stop or an alarm has come since, nothing is resumed.
    seen: u64,
}

#[derive(Serialize, JsonSchema)]
struct Pulse {
    entries: u64,
}

pub fn routes() -> Vec<Route> {
    let pulse = |runner: &mut Runner, _: &ApiCall, _: &Nothing| {
        Ok(Pulse { entries: runner.journal().size()? })
    };
    let read = "Mark a message, and all before it, as read";
    vec![
        Route::view("/", "What waits, and what was done", load, page),
        Route::data("/pulse", "The size of the ledger, to tell whether anything is new", pulse),
        Route::command("/stop", "Stop all work", |runner, _, Note { note }| {
            runner.kernel_mut().stop(&note)?;
            Ok(Reply::new("Stopped. Every new action is refused.").page("/"))
        }),
        Route::signed("/resume", "Lift the stop and the alarms", resume),
        Route::command("/grants/{id}/revoke", "End a grant", |runner, call, Nothing {}| {
            runner.kernel_mut().revoke(&call.id)?;
            Ok(Reply::new("The grant is revoked."))
        }),
        Route::command(
            "/losses/{id}/dismiss",
            "Say that a loss was seen",
            |runner, call, Nothing {}| {
                runner.dismiss(std::slice::from_ref(&call.id))?;
                Ok(Reply::new("Dismissed. Its copy now expires as any other does."))
            },
        ),
        Route::command("/reports/{id}/read", read, mark_read),
    ]
}

fn load(runner: &mut Runner, _: &ApiCall, period: &Period) -> Result<InboxView> {
    let hours = SignedDuration::from_hours(period.hours.unwrap_or(USUAL_HOURS).into());
    let since = Timestamp::now().checked_sub(hours).map_err(ApiError::input)?;
    Ok(InboxView {
        databases: databases_last_seen(runner.machine()),
        reports: operator_mail(runner.kernel_mut(), false)?,
        inbox: inbox(runner, since, period.before)?,
    })
}

fn mark_read(runner: &mut Runner, call: &ApiCall, _: Nothing) -> Result<Reply> {
    mark_mail_read(runner.kernel_mut(), &call.id)?;
    Ok(Reply::new("Marked as read."))
}

fn resume(by: Signing<'_>, Resuming { seen }: Resuming) -> Result<Reply> {
    by.runner.kernel_mut().resume(by.signer, Some(seen))?;
    Ok(Reply::new("Work goes on."))
}

fn page(InboxView { inbox, reports, databases }: &InboxView, period: &Period) -> Page {
    let hours = period.hours.unwrap_or(USUAL_HOURS);
    let here = href("/", period.hours.map(|hours| ("hours", hours.to_string())));
    let letters =
        reports.waiting.len() + reports.messages.iter().map(|it| it.reports.len()).sum::<usize>();
    let to_look_at = inbox.fallen.len() + inbox.notices.len() + letters;
    let body = html! {
        (halt(inbox))
        @if let Some(fault) = &inbox.alert_fault { p.notice.warn { "The last alert did not reach you: " (prose(fault)) "." } }
        (figures(inbox))
        @if !inbox.lost.is_empty() {
            section #lost {
                h2 { "Lost" }
                (folded("lost", &inbox.lost, |all| html! { @for one in all { (lost(one)) } }))
                @if inbox.more_lost > 0 { p.meta { (prose(&format!("And {} older ones, which `assize status --all` lists.", inbox.more_lost))) } }
            }
        }
        section #waiting {
            h2 { "Waiting for you" }
            @for view in &inbox.waiting { (hold::card(view)) }
            @if inbox.waiting.is_empty() {
                (empty(if inbox.next.is_some() { "Nothing waits among the latest holds" } else { "Nothing waits for you" },
                    html! { "What would destroy something appears here as soon as an agent proposes it." }))
            }
            (older(&here, inbox.next, "Older holds"))
        }
        @if !inbox.failures.failed.is_empty() {
            section #failed {
                h2 { "Failed, and not passed since" }
                (folded("failed", &inbox.failures.failed, |all| html! { ol.card.rows { @for one in all { (failure(one)) } } }))
            }
        }
        @if to_look_at > 0 || reports.webhook_fault.is_some() {
            section #look {
                h2 { "Worth a look" }
                @for fallen in &inbox.fallen { (fall(fallen)) }
                (mail(reports))
                @for one in &inbox.notices { div.card { (notice(one)) } }
            }
        }
        @if !inbox.running.is_empty() {
            section #running {
                h2 { "Under way" }
                ul.card.rows { @for one in &inbox.running { li { a.headline.mono href={ "/entries/" (one.id) } { (line(&one.summary)) } } } }
            }
        }
        section #done { h2 { "What was done" } (work(&inbox.work, inbox.running.is_empty())) }
        (standing_answers(inbox))
        @if !databases.is_empty() {
            section #databases {
                h2 { "Databases" }
                ul.card.rows { @for (place, all) in databases { @for one in all { (database(place, one)) } } }
            }
        }
    };
    let tools = html! {
        nav.tabs aria-label="Period" {
            @for (choice, label) in PERIODS {
                a href={ "/?hours=" (choice) } aria-current=[(choice == hours).then_some("true")] { (label) }
            }
        }
    };
    let lead = html! { "Since " (time(inbox.since)) ", in all workspaces." };
    Page { lead, tools, live: Some("ledger"), ..Page::new("Inbox", body) }
}

/// The stop and the alarms that are in force, and the way out of them.
fn halt(inbox: &Inbox) -> Markup {
    html! {
        @if inbox.stop.is_some() || !inbox.alarms.is_empty() {
            article #halt.notice.bad.spread {
                div.grow data-shown {
                    @if let Some(stop) = &inbox.stop {
                        p { strong { "All work is stopped" } " since " (time(stop.time)) ". " (line(&stop.body.note)) }
                    }
                    @for alarm in &inbox.alarms { strong { "Changes are held in one workspace" } (notice(alarm)) }
                }
                form method="post" action="/api/resume" data-sign="Resume all work" {
                    input type="hidden" name="seen" value=(inbox.seen) data-json;
                    button { "Resume" }
                }
            }
        }
    }
}

/// The first of `items`, and the rest behind their number.
fn folded<T>(name: &str, items: &[T], list: impl Fn(&[T]) -> Markup) -> Markup {
    let (first, rest) = items.split_at(items.len().min(UNFOLDED));
    html! {
        (list(first))
        @if !rest.is_empty() { details.rest id={ "more-" (name) } { summary { (rest.len()) " more" } (list(rest)) } }
    }
}

fn failure(
    Failure { id, time: when, summary, workspace: place, ending, error, times, .. }: &Failure,
) -> Markup {
    html! {
        li {
            a.headline.mono href={ "/entries/" (id) } { (line(&assize_record::text::clip(summary, 200))) }
            div.meta { span.failed { (ending) } @if *times > 1 { span { (times) " times" } } span { (workspace(place)) } (time(*when)) }
            @if !error.is_empty() { pre.error { (block(error)) } }
        }
    }
}

fn figures(Inbox { lost, more_lost, waiting, next, failures, work, since, .. }: &Inbox) -> Markup {
    let during = |what: &'static str| {
        href("/timeline", [(what, "true".into()), ("since", since.to_string())])
    };
    let figures = [
        ("#lost".into(), (lost.len() + more_lost) as u64, false, "lost", true),
        ("#waiting".into(), waiting.len() as u64, next.is_some(), "waiting for you", true),
        (during("failed"), failures.failures, false, "failed", false),
        (during("changed"), work.changing, work.partial, "actions with changes", false),
    ];
    html! {
        div.figures {
            @for (href, number, more, label, urgent) in figures {
                a.card.urgent[urgent && number > 0] href=(href) { strong { (number) @if more { "+" } } (label) }
            }
        }
    }
}

fn fall(Filed { time: when, body: Fall { question, by, impact }, .. }: &Filed<Fall>) -> Markup {
    let ground = &impact.ground;
    html! {
        article.card {
            div.meta { (standing(ground.standing, false)) span { "A claim of " (agent(&ground.author)) @match by { Some(by) => { " fell after an act of " (agent(by)) } None => " is no longer borne out by its source", } } (time(*when)) }
            h3 { a href=(href("/graph", [("claim", &ground.id)])) { (line(question)) } }
            (graph::consequences(impact, 5))
        }
    }
}

fn lost(
    LostCopy { id, workspace: place, name, fate, parts, time: when, author, command, .. }: &LostCopy,
) -> Markup {
    html! {
        article.card {
            div.spread {
                p.grow {
                    code { (line(name)) } @if parts.is_empty() { " was " (fate) } @else { " lost " (line(&parts.join(", "))) } " by "
                    @if let Some(author) = author { a href={ "/entries/" (author.id) } { (line(&author.summary)) } }
                    @else { "something that no hook saw" }
                }
                form method="post" action={ "/api/losses/" (id) "/dismiss" } { button { "Dismiss" } }
            }
            p { "To bring it back: " code { (line(command)) } }
            div.meta { span { (workspace(place)) } (time(*when)) }
        }
    }
}

fn database(place: &str, Database { name, source, cause, is_fault, .. }: &Database) -> Markup {
    html! {
        li {
            @match cause {
                None => (badge("good", "kept")),
                Some(_) => (badge(if *is_fault { "bad" } else { "quiet" }, "not kept")),
            }
            " " code { (line(name)) }
            @if let Some(cause) = cause { p { (prose(cause)) } }
            div.meta { span { (workspace(place)) } span { "from " (prose(source)) } }
        }
    }
}

fn notice(Filed { time: when, body, .. }: &Filed<Notice>) -> Markup {
    html! {
        p { (prose(&body.text)) }
        div.meta {
            span { (workspace(&body.workspace)) } (time(*when))
            @if let Some(action) = body.action { span { a href={ "/entries/" (action) } { "See the action" } } }
        }
    }
}

fn mail(mail: &Mail) -> Markup {
    html! {
        @if let Some(fault) = &mail.webhook_fault { p.notice.warn { "The webhook does not have the last message: " (line(fault)) } }
        @for message in mail.messages.iter().rev() {
            article.card.rows {
                div.spread {
                    span.meta.grow { (count(message.reports.len(), "report")) ", in the agents' own words" @if message.more { ". The timeline has earlier ones" } }
                    form method="post" action={ "/api/reports/" (message.id) "/read" } { button { "Mark as read" } }
                }
                @for one in &message.reports { (letter(one)) }
            }
        }
        @if let (Some(due), false) = (mail.due, mail.waiting.is_empty()) {
            article.card.rows {
                div.meta { span { "Gathering for the next message, at " (time(due)) } }
                @for one in &mail.waiting { (letter(one)) }
            }
        }
    }
}

fn letter(letter: &Letter) -> Markup {
    html! {
        div {
            div.meta {
                (badge("info", &word(&letter.kind))) span { (line(&letter.sender)) " (" (word(&letter.sender_standing)) ")" }
                span { "self-reported" } (time(letter.time))
            }
            h3 { (line(&letter.subject)) }
            @if letter.body != letter.subject && !letter.body.is_empty() { p.said { (block(&letter.body)) } }
            @if !letter.evidence.is_empty() { p.said.meta { (block(&letter.evidence)) } }
        }
    }
}

fn work(work: &Work, is_idle: bool) -> Markup {
    html! {
        @if work.sessions.is_empty() && !is_idle {
            (empty("Nothing has changed yet", html! { "What an action changes shows once it ends." }))
        } @else if work.sessions.is_empty() && work.actions > 0 {
            (empty("Nothing was changed", html! { (count(work.actions, "action")) " ran. " a href="/timeline" { "See the timeline." } }))
        } @else if work.sessions.is_empty() {
            (empty("No agent has worked in this time", prose("Put one behind Assize with `assize install claude`, or try `assize run 'touch hello'` in a project.")))
        } @else {
            (folded("sessions", &work.sessions, |all| html! { ol.card.rows { @for one in all { (stint(one)) } } }))
            p.more { @if work.partial { "There were more than can be summed up here. " } a href="/timeline" { "See the timeline" } }
        }
    }
}

fn stint(stint: &Stint) -> Markup {
    let page = if is_distant(stint.workspace.as_ref()) { "/timeline" } else { "/changes" };
    let changes = href(page, [("session", &stint.session)]);
    let single = stint.actions == 1;
    let title = stint.title.as_ref().unwrap_or(if single { &stint.last } else { &stint.purpose });
    let more = stint.paths.len().saturating_sub(PATHS) as u64 + stint.unlisted;
    html! {
        li.spread {
            div.grow {
                a.headline.mono[single && stint.title.is_none()] href=(changes) { (line(&assize_record::text::clip(title, 200))) }
                div.meta {
                    span { (agent(&stint.agent)) } span { (workspace(&stint.workspace)) }
                    @if !single { span { (count(stint.actions, "action")) } }
                    (time(stint.time))
                    @if stint.tests_failed { (badge("bad", "its last test run failed")) }
                }
                ul.paths {
                    @for path in stint.paths.iter().take(PATHS) { li { (line(path)) } }
                    @if more > 0 { li.rest { "and " (more) " more" } }
                }
            }
            @if stint.undone { (badge("quiet", "undone")) } @else { (undo_in(&stint.workspace, "session", &stint.session)) }
        }
    }
}

/// The answers that still count: approvals, denials and grants.
fn standing_answers(Inbox { answered, grants, .. }: &Inbox) -> Markup {
    html! {
        @if !answered.is_empty() || !grants.is_empty() {
            section {
                h2 { "Already answered" }
                ul.card.rows {
                    @for grant in grants {
                        @let says = &grant.body.says;
                        li.spread {
                            div.grow {
                                (badge("info", "granted")) " Lifts " (line(&says.lifted.to_string()))
                                div.meta {
                                    span { @match &says.workspace { Some(place) => (workspace(place)), None => "everywhere", } }
                                    span { "by " (grant.body.operator) }
                                    span { "until " @match says.expires { Some(end) => (time(end)), None => "it is revoked", } }
                                }
                            }
                            form method="post" action={ "/api/grants/" (grant.id) "/revoke" } { button { "Revoke" } }
                        }
                    }
                    @for held in answered.iter().filter_map(|view| view.hold.as_ref()) {
                        li.spread {
                            a.headline.grow.mono href={ "/holds/" (held.id) } { (line(&held.summary)) }
                            (hold::state(held.state))
                        }
                    }
                }
            }
        }
    }
}
