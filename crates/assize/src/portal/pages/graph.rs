//! The graph, a claim's neighbourhood, and what rests on that claim.

use std::collections::{BTreeMap, HashMap};

use assize_reason::graph::{Argument, Graph, Impact, glance_at_impact, graph_page, neighbourhood};
use assize_record::act::Bearing;
use assize_record::{Ground, Hash, Standing, text};
use assize_runner::Runner;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::act;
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
    let legend = [
        Standing::Supported,
        Standing::Reinstated,
        Standing::Superseded,
        Standing::Stale,
        Standing::Defeated,
    ];
    let drawn = html! {
        figure.card.picture {
            div.scroll tabindex="0" role="group" aria-label="The graph" { (draw(graph, focus)) }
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
                            @if let Some(why) = &it.stale { div.meta { (line(why)) } }
                        }
                        @if !it.standing.has_fallen() { (act::result(it.holds)) } (standing(it.standing, false))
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
            @for (sound, title) in [(false, "On what no longer stands"), (true, "On what still stands")] {
                @let actions = Vec::from_iter(actions.iter().filter(|it| it.sound == sound).take(listed));
                @let acts = Vec::from_iter(acts.iter().filter(|it| (it.standing.has_fallen() || it.undermined) != sound).take(listed));
                @let memories = Vec::from_iter(memories.iter().filter(|it| it.sound == sound).take(listed));
                @if actions.len() + acts.len() + memories.len() > 0 {
                    h4 { (title) }
                    ul.inset data-stay aria-label=(title) {
                        @for action in actions {
                            li.spread {
                                div.grow {
                                    a.headline.mono href={ "/entries/" (action.id) } { (line(&action.summary)) }
                                    div.meta { span { (agent(&action.agent)) } span { (count(action.changed, "change")) } (time(action.time)) @for commit in &action.commits { span { "commit " code { (commit.get(..12).unwrap_or(commit)) } } } }
                                }
                                @if action.undone { (badge("quiet", "undone")) } @else if action.changed > 0 { (undo_in(&action.workspace, "action", action.id)) }
                            }
                        }
                        @for it in acts {
                            li.spread {
                                a.grow href={ "/entries/" (it.id) } { (line(&text::clip(&it.question, 200))) }
                                (standing(it.standing, it.undermined))
                            }
                        }
                        @for it in memories {
                            li.spread {
                                a.grow href={ "/entries/" (it.id) } { "Memory " code { (it.id.short()) } }
                                @if !sound { (badge("quiet", "not served")) }
                            }
                        }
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
                        span { (crate::render::weights(edge)) }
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

/// The size of an act, and the distance from one to the next.
const WIDTH: usize = 232;
const HEIGHT: usize = 84;
const COLUMN: usize = WIDTH + 76;
const ROW: usize = HEIGHT + 28;
const MARGIN: usize = 14;
/// Acts in a row of those that are not connected.
const ABREAST: usize = 3;
/// Columns of text in a line of a question, which has two.
const LETTERS: usize = 30;
/// Room for the answer, beside the standing.
const ANSWER_BYTES: usize = 22;

/// A citation, between two places in the list of acts.
struct Arrow {
    from: usize,
    to: usize,
    tone: &'static str,
    style: &'static str,
    label: String,
}

/// A graph as SVG. An act stands to the right of all that it cites. Acts that are connected stay
/// together, and the others fill rows below them.
fn draw(graph: &Graph, focus: Option<Hash>) -> Markup {
    let arrows = arrows(graph);
    let cells = lay_out(graph.nodes.len(), &arrows);
    let corner = |at: usize| {
        let (column, row) = cells.get(at).copied().unwrap_or_default();
        (MARGIN + column * COLUMN, MARGIN + row * ROW)
    };
    let corners = || (0..cells.len()).map(corner);
    let width = corners().map(|(x, _)| x + WIDTH + MARGIN).max().unwrap_or_default();
    let height = corners().map(|(_, y)| y + HEIGHT + 2 * MARGIN).max().unwrap_or_default();
    html! {
        svg.graph width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
            @for arrow in &arrows {
                g.arrow.(arrow.tone).(arrow.style) {
                    title { (arrow.label) }
                    (curve(corner(arrow.from), corner(arrow.to), if arrow.style == "relies" { 14 } else { 0 }))
                }
            }
            @for (at, act) in graph.nodes.iter().enumerate() { (node(act, corner(at), focus == Some(act.id))) }
        }
    }
}

fn arrows(graph: &Graph) -> Vec<Arrow> {
    let places: HashMap<Hash, usize> =
        graph.nodes.iter().enumerate().map(|(at, act)| (act.id, at)).collect();
    let place = |id: &str| places.get(&Ground::parse(id)?.0).copied();
    let examinations = graph.edges.iter().filter_map(|edge| {
        let (tone, style) =
            (bearing(edge.bearing), if edge.in_force { "examines" } else { "lapsed" });
        let (from, to) = (place(&edge.from)?, place(&edge.to)?);
        Some(Arrow { from, to, tone, style, label: word(&edge.basis) })
    });
    let reliances = graph.nodes.iter().enumerate().flat_map(|(from, act)| {
        let relies =
            move |to| Arrow { from, to, tone: "quiet", style: "relies", label: "relies on".into() };
        act.relies_on.iter().filter_map(|id| place(id)).map(relies)
    });
    let mut arrows = Vec::from_iter(examinations.chain(reliances));
    arrows.sort_by_key(|arrow| (arrow.from, arrow.to, arrow.style, arrow.tone));
    arrows.dedup_by_key(|arrow| (arrow.from, arrow.to, arrow.style, arrow.tone));
    arrows
}

/// The column and row of each of `acts`, which come oldest first, as `arrows` do.
fn lay_out(acts: usize, arrows: &[Arrow]) -> Vec<(usize, usize)> {
    // A group is known by its newest act.
    let (mut groups, mut columns) = (Vec::from_iter(0..acts), HashMap::new());
    for &Arrow { from, to, .. } in arrows {
        let joined = groups.get(to).copied();
        groups.iter_mut().filter(|group| Some(**group) == joined).for_each(|group| *group = from);
        let beyond = columns.get(&to).map_or(1, |column| column + 1);
        let column: &mut usize = columns.entry(from).or_default();
        *column = beyond.max(*column);
    }
    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    groups.iter().enumerate().for_each(|(act, group)| members.entry(*group).or_default().push(act));
    let (connected, alone): (Vec<_>, Vec<_>) =
        members.into_values().rev().partition(|it| it.len() > 1);

    let (mut cells, mut top) = (BTreeMap::<usize, (usize, usize)>::new(), 0);
    for group in connected {
        for act in group {
            // The first free row from that of the highest act that it cites.
            let cited = arrows.iter().filter(|arrow| arrow.from == act);
            let mut row =
                cited.filter_map(|arrow| Some(cells.get(&arrow.to)?.1)).min().unwrap_or(top);
            let column = columns.get(&act).copied().unwrap_or_default();
            while cells.values().any(|taken| *taken == (column, row)) {
                row += 1;
            }
            cells.insert(act, (column, row));
        }
        top = cells.values().map(|(_, row)| row + 1).max().unwrap_or_default();
    }
    let rest = alone.into_iter().flatten().enumerate();
    cells.extend(rest.map(|(at, act)| (act, (at % ABREAST, top + at / ABREAST))));
    cells.into_values().collect()
}

/// From the left of one act to the right of another. Past a column it runs between two rows.
fn curve((x1, y1): (usize, usize), (x2, y2): (usize, usize), drop: usize) -> Markup {
    let (gap, lane) = (COLUMN - WIDTH, y1 + usize::midpoint(HEIGHT, ROW));
    // One from a lower row arrives lower, so that arrows to one act do not cross.
    let arrival = if y1 > y2 { HEIGHT * 2 / 3 } else { HEIGHT / 3 };
    let (x2, y1, y2) = (x2 + WIDTH, y1 + HEIGHT / 3 + drop, y2 + arrival + drop);
    let bend = |(x1, y1): (usize, usize), (x2, y2): (usize, usize)| {
        let middle = x1.midpoint(x2);
        format!("C{middle} {y1} {middle} {y2} {x2} {y2}")
    };
    let way = match x1 > x2 + gap {
        true => {
            let (enters, leaves) = ((x1 - gap, lane), (x2 + gap, lane));
            format!("{}H{}{}", bend((x1, y1), enters), leaves.0, bend(leaves, (x2 + 8, y2)))
        }
        false => bend((x1, y1), (x2 + 8, y2)),
    };
    html! {
        path d={ "M" (x1) " " (y1) (way) } {}
        path.head d={ "M" (x2 + 1) " " (y2) "l9 -4.5v9z" } {}
    }
}

fn node(act: &Argument, (x, y): (usize, usize), focused: bool) -> Markup {
    let ((tone, standing), question) =
        (tone(act.standing, act.undermined), text::line(&act.question));
    let answer = text::line(&act.answer);
    let (first, rest) = fit(&question);
    let (second, rest) = fit(rest);
    html! {
        a.node.(tone).focused[focused] href=(href("/graph", [("claim", act.id.to_string())])) aria-label={ (question) " " (answer) " (" (standing) ")" } {
            title { (question) "\n" (answer) "\nAn act of " (text::line(&act.agent)) }
            // A nested picture clips what does not fit.
            rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="10" {}
            svg x=(x + 14) y=(y) width=(WIDTH - 22) height=(HEIGHT) {
                text y="26" { (first) }
                text y="44" { (second) @if !rest.is_empty() { "…" } }
                text.small y="68" { tspan.word { (standing) } " · " (text::clip(&answer, ANSWER_BYTES)) }
            }
        }
    }
}

/// As many words of `text` as fit on a line, and the rest.
fn fit(text: &str) -> (&str, &str) {
    let mut used = 0;
    let mut letters = text.char_indices().skip_while(|(_, letter)| {
        // Letters from the East Asian scripts on are about twice as wide.
        used += if *letter < '\u{2e80}' { 1 } else { 2 };
        used <= LETTERS
    });
    let Some((end, _)) = letters.next() else { return (text, "") };
    let (line, rest) = text.split_at(text.split_at(end).0.rfind(' ').unwrap_or(end));
    (line, rest.trim_start())
}
