//! The graph, a claim's neighbourhood, and what rests on that claim.

use assize_reason::graph::{Graph, Impact, glance_at_impact, graph_page, neighbourhood};
use assize_record::act::Bearing;
use assize_record::{Ground, Standing, text};
use assize_runner::Runner;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{act, picture};
use crate::portal::error::Result;
use crate::portal::html::*;
use crate::portal::route::{ApiCall, Route};

/// Acts and actions of an impact that are listed.
const LISTED: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Focus {
    /// An act, or a claim as `ACT#q1`, for its neighbourhood and impact.
    claim: Option<String>,
    /// The `next` of the page before.
    before: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct GraphView {
    #[serde(flatten)]
    graph: Graph,
    /// The `before` of the next page.
    next: Option<u64>,
    /// The acts, memories and actions that rest on `claim`.
    impact: Option<Impact>,
}

pub fn routes() -> Vec<Route> {
    vec![Route::view("/graph", "The newest acts, or a claim's neighbourhood", load, page)]
}

fn load(runner: &mut Runner, _: &ApiCall, focus: &Focus) -> Result<GraphView> {
    let Some(claim) = &focus.claim else {
        let (graph, next) = graph_page(runner.kernel(), focus.before)?;
        return Ok(GraphView { graph, next, impact: None });
    };
    Ok(GraphView {
        graph: neighbourhood(runner.kernel(), claim)?,
        next: None,
        impact: Some(glance_at_impact(runner.kernel(), claim)?),
    })
}

fn page(GraphView { graph, next, impact }: &GraphView, _: &Focus) -> Page {
    let focus = impact.as_ref().and_then(|impact| impact.ground.act());
    let legend =
        [Standing::Supported, Standing::Reinstated, Standing::Superseded, Standing::Defeated];
    let drawn = html! {
        figure.card.picture {
            div.scroll tabindex="0" role="group" aria-label="The graph" { (picture::draw(graph, focus)) }
            figcaption.legend {
                @for one in legend { (standing(one, false)) }
                (standing(Standing::Supported, true))
                span.meta { "An arrow points to the act that is cited. A dashed one is reliance." }
            }
        }
    };
    let own = graph.nodes.iter().find(|node| Some(node.id) == focus);
    let (Some(impact), Some(own)) = (impact, own) else {
        let body = html! {
            @if graph.nodes.is_empty() {
                (empty("No act has been committed", html! { "Give Assize documents with " code { "assize ingest PATH" } ", then " a href="/ask" { "ask a question" } "." }))
            } @else { (drawn) (older("/graph", *next, "Earlier acts")) }
        };
        let lead = html! { "What agents concluded, and how it stands now. Open an act to see what rests on it." };
        return Page { lead, ..Page::new("Graph", body) };
    };
    let ground = &impact.ground;
    let body = html! {
        (drawn)
        section {
            h2 { "Its claims" }
            ul.card.rows {
                @for it in &own.claims {
                    li.spread aria-current=[(it.id == ground.id).then_some("true")] {
                        div.grow {
                            a.headline.mono href=(href("/graph", [("claim", &it.id)])) { (line(&it.standard.to_string())) }
                            @if let Some(quote) = &it.quote { div.meta { q { (line(quote)) } } }
                        }
                        (act::result(it.holds)) (standing(it.standing, false))
                    }
                }
            }
        }
        section { h2 { "Impact" } div.card { (consequences(impact, LISTED)) } }
        section { h2 { "Examinations" } (examinations(graph, &ground.id)) }
    };
    let lead = html! {
        (standing(ground.standing, ground.undermined)) " "
        @if ground.id.contains('#') { "The claim " } @else { "The act " } (claim(&ground.id)) " of " (agent(&ground.author)) "."
    };
    let tools = html! { a.button href={ "/entries/" (own.id) } { "Read the act" } };
    Page { lead, tools, ..Page::new(&own.question, body) }
}

/// What rests on a claim, with at most `listed` of each kind, and a way to undo each action.
pub fn consequences(
    Impact { ground, acts, memories, actions, unused_verdicts, partial }: &Impact,
    listed: usize,
) -> Markup {
    let acts = Vec::from_iter(acts.iter().filter(|act| Some(act.id) != ground.act()));
    let counts = [
        (actions.len(), "action"),
        (acts.len(), "other act"),
        (memories.len(), "memory record"),
        (unused_verdicts.len(), "unused verdict"),
    ];
    let counts = counts.into_iter().filter(|(number, _)| *number > 0);
    let counts = Vec::from_iter(counts.map(|(number, noun)| count(number, noun)));
    html! {
        @if counts.is_empty() && !partial { p.meta { "Nothing rests on it." } } @else {
            p.meta {
                @if !counts.is_empty() { span { "Resting on it: " (counts.join(", ")) "." } }
                @if *partial { span { "There may be more. " code { "assize impact " (line(&Ground::short(&ground.id))) } " lists it all." } }
            }
            ul.inset {
                @for action in actions.iter().take(listed) {
                    li.spread {
                        div.grow {
                            a.headline.mono href={ "/entries/" (action.id) } { (line(&action.summary)) }
                            div.meta { span { (agent(&action.agent)) } span { (count(action.changed, "change")) } (time(action.time)) }
                        }
                        @if action.undone { (badge("quiet", "undone")) } @else if action.changed > 0 { (undo_in(&action.workspace, "action", action.id)) }
                    }
                }
                @for it in acts.iter().take(listed) {
                    li.spread {
                        a.grow href={ "/entries/" (it.id) } { (line(&text::clip(&it.question, 200))) }
                        (standing(it.standing, it.undermined))
                    }
                }
            }
        }
    }
}

/// The examinations that an act or a claim makes or undergoes.
pub fn examinations(graph: &Graph, id: &str) -> Markup {
    let is_own =
        |claim: &str| claim == id || claim.split_once('#').is_some_and(|(act, _)| act == id);
    let edges =
        Vec::from_iter(graph.edges.iter().filter(|edge| is_own(&edge.from) || is_own(&edge.to)));
    if edges.is_empty() {
        return empty(
            "Not examined",
            html! { "No later act has tested it, and it tests no other." },
        );
    }
    html! {
        ul.card.rows {
            @for edge in edges {
                li {
                    div.meta {
                        (badge(bearing(edge.bearing), &word(&edge.basis)))
                        span { (claim(&edge.from)) " examines " (claim(&edge.to)) }
                        @if !edge.in_force { span { "lapsed, as its own finding fell" } }
                    }
                    @for words in edge.established.iter().chain([&edge.argument]).filter(|it| !it.is_empty()) { p.said { (block(words)) } }
                    @if let Some(doubt) = &edge.residual_doubt {
                        p.meta {
                            span { "Still to be shown: " code { (line(&doubt.to_string())) } }
                            @for by in &edge.resolved_by { span { "shown by " (claim(by)) } }
                        }
                    }
                }
            }
        }
    }
}

/// The colour of an examination.
pub fn bearing(bearing: Bearing) -> &'static str {
    match bearing {
        Bearing::Upheld => "good",
        Bearing::Defeated => "bad",
        Bearing::Superseded => "quiet",
    }
}
