//! `why`, `impact` and `graph`. Agents wrote the labels in DOT and Mermaid, so nothing in one is ever
//! syntax.

use assize_kernel::Asked;
use assize_reason::graph::{
    Argument, Consequence, Edge, Graph, Impact, Why, explain, impact_of, whole_graph,
};
use assize_record::{Ground, text};
use assize_runner::Runner;

use super::args::Format;
use super::history;
use crate::console::{Console, Result, cwd};
use crate::render;

pub fn why(console: &Console, subject: &str) -> Result {
    let why = explain(&Runner::open()?, &cwd()?, subject)?;
    console.result(&why, || {
        let Why { action, approvals, because, acts, examinations, prompt } = &why;
        let mut lines = action.iter().flat_map(history::tell).collect::<Vec<_>>();
        lines.extend(
            approvals.iter().map(|it| format!("Signed in {}: {}", it.id.short(), it.summary)),
        );
        lines.extend(because.is_empty().then(|| "It cites no act.".into()));
        lines.extend(because.iter().map(|it| format!("Rests on {}", ground(it))));
        lines.extend(acts.iter().flat_map(|act| argument(act, examinations)));
        for Asked { id, time, text } in prompt.iter() {
            lines.push(format!("The user had asked, at {} ({}):", render::time(*time), id.short()));
            lines.extend(render::quoted(text));
        }
        lines
    })
}

pub fn impact(console: &Console, id: &str) -> Result {
    let runner = Runner::open()?;
    let impact = impact_of(runner.kernel(), id)?;
    let why = explain(&runner, &cwd()?, &impact.ground.id)?;
    console.result(&impact, || {
        let Impact { acts, memories, actions, unused_verdicts, .. } = &impact;
        let action = |action: &Consequence| {
            let id = action.id.short();
            let state = match (action.undone, action.changed) {
                (true, _) => "undone".into(),
                (false, 0) => "no change to undo".into(),
                (false, changed) => format!("{changed} changed: assize undo {id}"),
            };
            let time = render::time(action.time);
            let commits = String::from_iter(
                action.commits.iter().map(|it| format!("commit {}, ", it.get(..12).unwrap_or(it))),
            );
            format!("{id}  {time}  {}  {}  ({commits}{state})", action.agent, action.summary)
        };
        let actions =
            |sound| render::indent(actions.iter().filter(|it| it.sound == sound).map(action));
        let claims = why.acts.iter().take(1).flat_map(|act| &act.claims);
        let claims = claims.filter(|it| it.id.starts_with(&impact.ground.id));
        let stale = claims
            .filter_map(|it| Some(format!("{}: {}", Ground::short(&it.id), it.stale.as_ref()?)));
        let sections = render::sections([
            ("Acts:", render::indent(acts.iter().map(heading))),
            ("Memories:", render::indent(memories.iter().map(|memory| memory.id.short()))),
            ("Actions on what no longer stands, newest first:", actions(false)),
            ("Actions on what still stands, newest first:", actions(true)),
            ("Unused verdicts:", render::indent(unused_verdicts.iter().map(|id| id.short()))),
        ]);
        [
            vec![ground(&impact.ground)],
            render::indent(stale),
            render::list(sections, "Nothing rests on it."),
        ]
        .concat()
    })
}

pub fn graph(console: &Console, format: Format, rebuild: bool) -> Result {
    let runner = Runner::open()?;
    if rebuild {
        runner.journal().rebuild_graph()?;
    }
    let graph = whole_graph(runner.kernel())?;
    let document = match format {
        _ if console.json => String::new(),
        Format::Json => serde_json::to_string_pretty(&graph)? + "\n",
        Format::Dot => dot(&graph),
        Format::Mermaid => mermaid(&graph),
    };
    console.document(&graph, &document)
}

/// An act or a claim, and how it stands.
pub fn ground(ground: &Ground) -> String {
    let (id, flag) = (Ground::short(&ground.id), undermined(ground.undermined));
    format!("{id} of {}, which is {}{flag}", ground.author, ground.standing)
}

/// What follows the standing of an act that is undermined.
pub fn undermined(is: bool) -> &'static str {
    if is { ", but relies on a fallen claim" } else { "" }
}

fn heading(act: &Argument) -> String {
    let Argument { id, agent, standing, question, .. } = act;
    format!("{} of {agent} ({standing}{}): {question}", id.short(), undermined(act.undermined))
}

fn argument(act: &Argument, examinations: &[Edge]) -> Vec<String> {
    let mut lines = vec![format!("Act {}", heading(act)), format!("  answer: {}", act.answer)];
    lines.extend(act.relies_on.iter().map(|id| format!("  relies on {}", Ground::short(id))));
    for claim in &act.claims {
        let (id, unexamined) =
            (Ground::short(&claim.id), if claim.examined { "" } else { ", unexamined" });
        lines.push(format!("  {id} ({}{unexamined}): {}", claim.standing, claim.standard));
        let mut details =
            claim.quote.iter().flat_map(|quote| render::quoted(quote)).collect::<Vec<_>>();
        details.extend(claim.source.iter().map(|source| format!("  source: {source}")));
        details.extend(claim.stale.iter().map(|why| format!("  stale: {why}")));
        for edge in examinations.iter().filter(|edge| edge.to == claim.id) {
            details.push(format!("  {} by {}", basis(edge), Ground::short(&edge.from)));
            details.extend(render::quoted(reasoning(edge)));
            details.extend(
                edge.residual_doubt.iter().map(|doubt| format!("  residual doubt: {doubt}")),
            );
            details.extend(
                edge.resolved_by.iter().map(|id| format!("  resolved by {}", Ground::short(id))),
            );
        }
        lines.extend(render::indent(details));
    }
    lines
}

/// Bytes of an agent's text in one line of a label. The JSON has all of it.
const LABEL_BYTES: usize = 160;

/// An examination or a reliance, between two acts.
struct Arrow {
    from: String,
    to: String,
    label: Vec<String>,
    dashed: bool,
}

fn dot(graph: &Graph) -> String {
    let label = |lines: &[String]| {
        let escape =
            |line: &str| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
        Vec::from_iter(lines.iter().map(|line| escape(&text::line(line)))).join(r"\n")
    };
    let nodes = graph.nodes.iter().map(|act| {
        let colour = if act.standing.has_fallen() { "red" } else { "black" };
        let name = name(&act.id.to_string());
        format!("  {name} [label=\"{}\", color={colour}];\n", label(&caption(act)))
    });
    let arrows = arrows(graph).map(|Arrow { from, to, label: lines, dashed }| {
        let style = if dashed { "dashed" } else { "solid" };
        format!("  {from} -> {to} [label=\"{}\", style={style}];\n", label(&lines))
    });
    let body = String::from_iter(nodes.chain(arrows));
    format!("digraph assize {{\n  node [shape=box];\n{body}}}\n")
}

fn mermaid(graph: &Graph) -> String {
    let label = |lines: &[String]| {
        let escape = |c: char| match c.is_alphanumeric() || " .,?'-".contains(c) {
            true => c.to_string(),
            false => format!("#{};", u32::from(c)),
        };
        let lines =
            lines.iter().map(|line| String::from_iter(text::line(line).chars().map(escape)));
        Vec::from_iter(lines).join("<br>")
    };
    let nodes = graph.nodes.iter().map(|act| {
        let class = if act.standing.has_fallen() { ":::fallen" } else { "" };
        format!("  {}[\"{}\"]{class}\n", name(&act.id.to_string()), label(&caption(act)))
    });
    let arrows = arrows(graph).map(|Arrow { from, to, label: lines, dashed }| {
        format!("  {from} {}|\"{}\"| {to}\n", if dashed { "-.->" } else { "-->" }, label(&lines))
    });
    let body = String::from_iter(nodes.chain(arrows));
    format!("flowchart BT\n  classDef fallen stroke:red\n{body}")
}

/// An examination's basis, and whether it has lost its force.
fn basis(edge: &Edge) -> String {
    let (basis, lapsed) =
        (serde_json::json!(edge.basis), if edge.in_force { "" } else { " (lapsed)" });
    format!("{}{lapsed}", basis.as_str().unwrap_or_default())
}

/// A hold may give only what it established.
fn reasoning(edge: &Edge) -> &str {
    edge.established.as_deref().filter(|_| edge.argument.is_empty()).unwrap_or(&edge.argument)
}

fn caption(act: &Argument) -> [String; 3] {
    [
        format!("{} {}", act.id.short(), act.agent),
        text::clip(&act.question, LABEL_BYTES).into(),
        format!("{}{}", act.standing, undermined(act.undermined)),
    ]
}

fn arrows(graph: &Graph) -> impl Iterator<Item = Arrow> {
    let claim = |id: &str| id.split_once('#').unwrap_or_default().1.to_owned();
    let examinations = graph.edges.iter().map(move |edge| {
        let what = format!("{} {} by {}", claim(&edge.to), basis(edge), claim(&edge.from));
        let label =
            vec![what, text::clip(reasoning(edge), LABEL_BYTES).into(), render::weights(edge)];
        Arrow { from: name(&edge.from), to: name(&edge.to), label, dashed: false }
    });
    let reliances = graph.nodes.iter().flat_map(move |act| {
        act.relies_on.iter().map(move |id| Arrow {
            from: name(&act.id.to_string()),
            to: name(id),
            label: vec![format!("relies on {}", claim(id))],
            dashed: true,
        })
    });
    examinations.chain(reliances)
}

/// The name of the node for an act, or for a claim's act.
fn name(id: &str) -> String {
    format!("a{}", Ground::parse(id).map(|(act, _)| act).unwrap_or_default().short())
}
