//! What pages are built from. Whatever an agent may have written goes through [`line`] or [`block`].

mod diff;
mod frame;

use std::borrow::Borrow;

use assize_audit::timeline::{ActionOutcome, Moment};
use assize_record::{
    Action, Change, ChangeKind, Ending, Ground, Needs, Reason, Standing, Step, Timestamp, Verdict,
    text, unplaced,
};
use jiff::tz::TimeZone;
use maud::{Markup, html};
use url::form_urlencoded;

pub use crate::render::count;
pub use diff::{diff, files_in};
pub use frame::{Chrome, Page, shell};

/// Text on one line, with each character that would not show, or would move others, spelled out.
pub fn line(text: &str) -> Markup {
    html! { bdi { (spelled(text, &[])) } }
}

/// The same, but line feeds and tabs stay.
pub fn block(text: &str) -> Markup {
    spelled(text, &['\n', '\t'])
}

fn spelled(text: &str, kept: &[char]) -> Markup {
    let hidden = |c: char| text::is_hidden(c) && !kept.contains(&c);
    html! {
        @for run in text.split_inclusive(hidden) {
            @match run.chars().next_back().filter(|last| hidden(*last)) {
                Some(last) => {
                    (run.trim_end_matches(last))
                    span.unseen title="An invisible character" { (last.escape_default()) }
                }
                None => (run),
            }
        }
    }
}

/// One of the kernel's sentences, with what it puts between backticks set as code.
pub fn prose(text: &str) -> Markup {
    html! {
        span.prose {
            @for (at, part) in text.split('`').enumerate() {
                @if at % 2 == 1 { code { (block(part)) } } @else { (block(part)) }
            }
        }
    }
}

pub fn time(time: Timestamp) -> Markup {
    clock(time, "%-d %b, %H:%M")
}

fn clock(time: Timestamp, format: &str) -> Markup {
    let local = time.to_zoned_datetime(TimeZone::system());
    html! {
        time datetime=(time) title=(local.strftime("%Y-%m-%d %H:%M:%S %Z")) { (local.strftime(format)) }
    }
}

/// An address with a query.
pub fn href<'a, V: AsRef<str>>(
    path: &str,
    pairs: impl IntoIterator<Item = impl Borrow<(&'a str, V)>>,
) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

/// The link to a list's next page. `here` is the address of its first.
pub fn older(here: &str, next: Option<u64>, label: &str) -> Markup {
    let joint = if here.contains('?') { '&' } else { '?' };
    html! {
        @if let Some(next) = next {
            p.more { a.button rel="next" href={ (here) (joint) "before=" (next) } { (label) } }
        }
    }
}

/// What a page says in place of a list that has nothing in it.
pub fn empty(title: &str, how: Markup) -> Markup {
    html! { div.card.empty { strong { (title) } p { (how) } } }
}

pub fn hidden(name: &str, value: impl ToString) -> Markup {
    html! { input type="hidden" name=(name) value=(value.to_string()); }
}

pub fn badge(tone: &str, label: &str) -> Markup {
    html! { span.badge.(tone) { (label) } }
}

pub fn verdict(verdict: Verdict) -> Markup {
    let (tone, meaning) = match verdict {
        Verdict::Seal => ("good", "Go ahead"),
        Verdict::Sabar => ("info", "Not yet, and the agent can mend it"),
        Verdict::Hold => ("warn", "A person must decide"),
        Verdict::Void => ("bad", "Never"),
    };
    html! { span.badge.(tone) title=(meaning) { (verdict) } }
}

/// The colour and the word for how an act or a claim stands.
pub fn tone(standing: Standing, undermined: bool) -> (&'static str, &'static str) {
    match standing {
        Standing::Defeated => ("bad", "defeated"),
        Standing::Superseded => ("quiet", "superseded"),
        Standing::Stale => ("bad", "stale"),
        _ if undermined => ("warn", "undermined"),
        Standing::Supported => ("good", "supported"),
        Standing::Reinstated => ("info", "reinstated"),
    }
}

pub fn standing(standing: Standing, undermined: bool) -> Markup {
    let (tone, word) = tone(standing, undermined);
    badge(tone, word)
}

/// A link to an act or a claim, in the graph.
pub fn claim(id: &str) -> Markup {
    html! { a.id href=(href("/graph", [("claim", id)])) { (line(&Ground::short(id))) } }
}

pub fn agent(name: &str) -> Markup {
    let path = String::from_iter(form_urlencoded::byte_serialize(name.as_bytes()));
    html! { a.agent href={ "/agents/" (path.replace('+', "%20")) } { (line(name)) } }
}

/// A workspace by its last name, with its whole path at hand.
pub fn workspace(path: &str) -> Markup {
    let name = path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(path);
    html! { a href=(href("/timeline", [("workspace", path)])) title=(text::line(path)) { (line(name)) } }
}

/// The name by which JSON knows one of a set of values, as words.
pub fn word(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_lowercase().replace(['_', '-'], " ")
}

/// The button that undoes an action or a session, once the person has seen what that would do.
pub fn undo(field: &str, id: impl ToString, label: &str) -> Markup {
    html! { form method="post" action="/api/undo" { (hidden(field, id)) button { (label) } } }
}

/// The same, for changes in `place`. Only a client can undo its own, since it has the snapshots.
pub fn undo_in(place: &str, field: &str, id: impl ToString) -> Markup {
    match unplaced(place).0 {
        Some(machine) => html! {
            span.meta title={ "Run `assize undo` on " (text::line(machine)) } { "undo on its client" }
        },
        None => undo(field, id, "Undo…"),
    }
}

pub fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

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
            @let needs = Needs { shell: Default::default(), ..action.needs.clone() };
            @if needs != Needs::default() {
                (part(html! { "It also asks the sandbox for" }, Some(&serde_json::json!(needs).to_string())))
            }
            @if needs != action.needs {
                details { summary { "Its shell's settings" } pre.exact { (block(&serde_json::json!(action.needs.shell).to_string())) } }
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
            @for Change { path, kind, foreseen, rows } in changes.iter().take(CHANGES) {
                li {
                    @let tone = match kind {
                        ChangeKind::Created => "good",
                        ChangeKind::Modified => "info",
                        ChangeKind::Deleted => "bad",
                    };
                    (badge(tone, &word(kind))) code { (line(path)) }
                    @if let Some([old, new]) = rows { span.meta { (old) " → " (new) " rows" } }
                    @if !foreseen { span.meta title="The action did not name it, so someone else may have made this change" { "observed" } }
                }
            }
            @if more > 0 { li.meta { "and " (more) " more" } }
        }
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

fn moment(
    Moment { line: entry, agent: by, workspace: place, outcome, running }: &Moment,
) -> Markup {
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
                    @if *running { (badge("info", "running")) }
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
