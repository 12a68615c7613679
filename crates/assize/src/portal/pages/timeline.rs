//! The timeline, and the refusal log, which is one of its filters.

use assize_audit::timeline::{Lately, Moment, TimelineFilter, moment, seen_lately, timeline};
use assize_record::Verdict;
use assize_runner::Runner;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::portal::error::{ApiError, Result};
use crate::portal::html::*;
use crate::portal::route::{ApiCall, Route};

const VIEWS: [(&str, &str); 5] = [
    ("", "All"),
    ("changed", "Changes"),
    ("failed", "Failed"),
    ("refused", "Refusals"),
    ("attested", "Attested"),
];

#[derive(Serialize, JsonSchema)]
struct TimelineView {
    #[serde(flatten)]
    page: assize_kernel::Page<Moment>,
    lately: Lately,
}

pub fn routes() -> Vec<Route> {
    let summary = "Entries, newest first. A page can be empty though `next` is set";
    vec![Route::view("/timeline", summary, load, page)]
}

fn load(runner: &mut Runner, _: &ApiCall, filter: &TimelineFilter) -> Result<TimelineView> {
    let given = |text: &Option<String>| text.as_deref().map(|text| text.trim().to_owned());
    runner.close_interrupted()?;
    let lately = seen_lately(runner.kernel())?;
    let resolved = TimelineFilter {
        agent: given(&filter.agent),
        workspace: given(&filter.workspace).map(|name| place(&name, &lately)).transpose()?,
        ..filter.clone()
    };
    Ok(TimelineView { page: timeline(runner.kernel(), &resolved)?, lately })
}

/// The path of a workspace. Pages show only its last name, so that is what people type.
fn place(name: &str, lately: &Lately) -> Result<String> {
    let name = name.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(name);
    let known = lately.workspaces.iter().map(String::as_str);
    match Vec::from_iter(known.filter(|path| path.rsplit('/').next() == Some(name))).as_slice() {
        [] => Ok(name.into()),
        [path] => Ok((*path).into()),
        paths => {
            Err(ApiError::input(format!("give that workspace's path: {}", paths.join(" or "))))
        }
    }
}

/// A filter's address with `view` in place of its own, from the first page.
fn with_view(filter: &TimelineFilter, view: &str) -> String {
    let fields = json!(filter);
    let kept = fields.as_object().into_iter().flatten().filter_map(|(name, value)| match value {
        Value::String(text) => Some((name.as_str(), text.as_str())),
        _ => None,
    });
    href("/timeline", kept.chain((!view.is_empty()).then_some((view, "true"))))
}

fn views(filter: &TimelineFilter) -> impl Iterator<Item = &'static str> {
    let set = [
        (filter.changed, "changed"),
        (filter.failed, "failed"),
        (filter.refused, "refused"),
        (filter.attested, "attested"),
    ];
    set.into_iter().filter_map(|(set, view)| set.then_some(view))
}

fn page(TimelineView { page, lately }: &TimelineView, filter: &TimelineFilter) -> Page {
    let view = views(filter).next().unwrap_or_default();
    let here =
        views(filter).skip(1).fold(with_view(filter, view), |all, it| format!("{all}&{it}=true"));
    let body = html! {
        (form(filter, lately))
        (moments(&page.items))
        @match (page.items.is_empty(), page.next) {
            (true, Some(_)) => (empty("Nothing so far", html! { "The newest entries hold no match, and there are older ones to search." })),
            (true, None) => (empty("Nothing matches", html! { "Loosen a filter, or " a href="/timeline" { "see everything" } "." })),
            _ => {}
        }
        (older(&here, page.next, "Further back"))
    };
    let tools = html! {
        nav.tabs aria-label="What to list" {
            @for (choice, label) in VIEWS {
                a href=(with_view(filter, choice)) aria-current=[(choice == view).then_some("true")] { (label) }
            }
        }
    };
    let (title, lead) = match view {
        "refused" => ("Refusals", "Every action and act that the gate did not let through."),
        "failed" => ("Failed", "Every action that failed, or whose tests did."),
        "attested" => ("Attested", "The acts that a person read and signed for."),
        _ => ("Timeline", "All that was proposed, decided and done."),
    };
    Page { lead: html! { (lead) }, tools, ..Page::new(title, body) }
}

fn form(filter: &TimelineFilter, lately: &Lately) -> Markup {
    let local = |text: &Option<String>| {
        let time = TimeZone::system().to_datetime(moment(text.as_ref()?).ok()?);
        Some(time.strftime("%Y-%m-%dT%H:%M").to_string())
    };
    let narrowed =
        [&filter.agent, &filter.workspace, &filter.session, &filter.since, &filter.until];
    let narrowed = narrowed.iter().any(|field| field.is_some()) || filter.verdict.is_some();
    html! {
        form.filters action="/timeline" role="search" {
            @for view in views(filter) { (hidden(view, true)) }
            div.joined {
                input type="search" name="text" value=[&filter.text] placeholder="Commands, purposes, paths" aria-label="Text";
                button { "Filter" }
            }
            details open[narrowed] {
                summary { "By agent, workspace, verdict or time" }
                div.fields {
                    label { "Agent" input name="agent" list="agents" value=[&filter.agent]; }
                    label { "Workspace" input name="workspace" list="workspaces" value=[&filter.workspace]; }
                    label { "Session" input name="session" value=[&filter.session]; }
                    label {
                        "Verdict"
                        select name="verdict" {
                            option value="" { "Any" }
                            @for one in [Verdict::Seal, Verdict::Sabar, Verdict::Hold, Verdict::Void] {
                                option selected[filter.verdict == Some(one)] { (one) }
                            }
                        }
                    }
                    label { "From" input type="datetime-local" name="since" value=[local(&filter.since)]; }
                    label { "Until" input type="datetime-local" name="until" value=[local(&filter.until)]; }
                }
            }
            datalist #agents { @for name in &lately.agents { option value=(name) {} } }
            datalist #workspaces { @for path in &lately.workspaces { option value=(path) {} } }
        }
    }
}
