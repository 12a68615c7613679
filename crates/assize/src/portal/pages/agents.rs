//! Agents: commissioning and revoking them, and each one's chain and calibration.

use assize_audit::timeline::{Moment, TimelineFilter, agent_page, timeline};

use assize_reason::graph::{AgentScore, agent_scores};
use assize_runner::Runner;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::portal::error::Result;
use crate::portal::html::*;
use crate::portal::route::{ApiCall, Cursor, Nothing, Reply, Route, Signing};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Naming {
    /// Its name, which is never given again: a-z, 0-9 and . _ -
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct AgentView {
    name: String,
    /// Its commission and Brier score, if it has either.
    agent: Option<AgentScore>,
    #[serde(flatten)]
    chain: assize_kernel::Page<Moment>,
}

#[derive(Serialize, JsonSchema)]
struct Commissioned {
    name: String,
    /// Its token, which is never shown again.
    token: String,
}

pub fn routes() -> Vec<Route> {
    let all =
        |runner: &mut Runner, _: &ApiCall, at: &Cursor| Ok(agent_page(runner.kernel(), at.before)?);
    vec![
        Route::view("/agents", "The agents", all, list),
        Route::signed("/agents", "Commission an agent", commission),
        Route::view("/agents/{name}", "An agent's calibration and chain", load, page),
        Route::command("/agents/{name}/revoke", "End an agent's token, for good", revoke),
    ]
}

fn revoke(runner: &mut Runner, ApiCall { id: name, .. }: &ApiCall, _: Nothing) -> Result<Reply> {
    runner.kernel_mut().dismiss(name)?;
    Ok(Reply::new(format!("The token of {name} no longer works. Its record stays.")))
}

fn commission(by: Signing<'_>, Naming { name }: Naming) -> Result<Reply<Commissioned>> {
    let token = by.runner.kernel_mut().commission(by.signer, &name)?;
    Ok(Reply::new(format!("Commissioned {name}.")).with(Commissioned { name, token }))
}

fn load(runner: &mut Runner, ApiCall { id: name, .. }: &ApiCall, at: &Cursor) -> Result<AgentView> {
    let filter = TimelineFilter {
        chain: Some(format!("agent:{name}")),
        before: at.before,
        ..TimelineFilter::default()
    };
    let agent = agent_scores(runner.kernel())?.into_iter().find(|agent| agent.name == *name);
    Ok(AgentView { name: name.clone(), agent, chain: timeline(runner.kernel(), &filter)? })
}

fn list(agents: &assize_kernel::Page<AgentScore>, _: &Cursor) -> Page {
    let body = html! {
        article.card {
            h3 { "Commission an agent" }
            p.meta { "It gets a name that is never given again, and a token that is shown once." }
            form.joined method="post" action="/api/agents" data-sign="Commission this agent" {
                input name="name" required pattern="[a-z0-9][a-z0-9._\\-]*" maxlength="64" placeholder="night-builder" aria-label="Name"
                    title="Lower-case letters, digits and . _ -" autocomplete="off" autocapitalize="none";
                button.primary { "Commission" }
            }
        }
        @if agents.items.is_empty() {
            (empty("No agent yet", prose("Commission one above, or put a local one behind Assize with `assize install claude`.")))
        } @else {
            ul.card.rows {
                @for one in &agents.items {
                    li.spread { div.grow { span.headline { (agent(&one.name)) } div.meta { (particulars(Some(one))) } } (status(Some(one))) }
                }
            }
        }
        (older("/agents", agents.next, "More agents"))
    };
    Page {
        lead: html! { "Who proposes, and how well their confidence has held up." },
        ..Page::new("Agents", body)
    }
}

fn page(AgentView { name, agent: score, chain }: &AgentView, _: &Cursor) -> Page {
    let body = html! {
        div.card {
            div.meta { (status(score.as_ref())) (particulars(score.as_ref())) }
            p.meta { "A Brier score of 0 is perfect, and always saying 50% scores 0.25. A statement is scored once a later act has held or defeated it." }
        }
        (moments(&chain.items))
        @if chain.items.is_empty() { (empty("Nothing on its chain here", html! { "Its sessions, actions and acts appear once it works." })) }
        (older("", chain.next, "Further back"))
    };
    let active = score.iter().flat_map(|it| &it.commission).any(|it| it.revoked.is_none());
    let tools = html! {
        a.button href=(href("/timeline", [("agent", name.as_str()), ("refused", "true")])) { "Its refusals" }
        @if active {
            form method="post" action={ "/api/agents/" (name) "/revoke" } data-confirm={ "Revoke " (name) ", for good?" } { button.danger { "Revoke" } }
        }
    };
    Page { lead: html! { "Its own hash chain, newest first." }, tools, ..Page::new(name, body) }
}

fn status(agent: Option<&AgentScore>) -> Markup {
    match agent.and_then(|agent| agent.commission.as_ref()).map(|it| it.revoked) {
        Some(None) => badge("good", "active"),
        Some(Some(_)) => badge("bad", "revoked"),
        None => badge("quiet", "no token"),
    }
}

fn particulars(agent: Option<&AgentScore>) -> Markup {
    html! {
        @if let Some(it) = agent.and_then(|agent| agent.commission.as_ref()) {
            span { "commissioned by " (it.commissioned_by) ", " (time(it.since)) }
            @if let Some(revoked) = it.revoked { span { "revoked " (time(revoked)) } }
        }
        @match agent.and_then(|it| Some((it.calibration.brier?, it.calibration.scored))) {
            Some((brier, scored)) => span { "Brier score " strong { (format!("{brier:.3}")) } " over " (count(scored, "statement")) },
            None => span { "not yet scored" },
        }
    }
}
