//! The graph as DOT and as Mermaid. Agents wrote the labels, so nothing in one is ever syntax.

use assize_kernel::{Argument, Edge, Graph};
use assize_record::{Ground, text};

use super::graph::undermined;

/// Bytes of an agent's text in one line of a label. The JSON has all of it.
const LABEL_BYTES: usize = 160;

/// An examination or a reliance, between two acts.
struct Arrow {
    from: String,
    to: String,
    label: Vec<String>,
    dashed: bool,
}

pub fn dot(graph: &Graph) -> String {
    let label = |lines: &[String]| {
        let escape =
            |line: &str| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
        Vec::from_iter(lines.iter().map(|line| escape(&text::line(line)))).join(r"\n")
    };
    let nodes = graph.nodes.iter().map(|act| {
        let colour = if act.standing.has_fallen() { "red" } else { "black" };
        format!(
            "  {} [label=\"{}\", color={colour}];\n",
            name(&act.id.to_string()),
            label(&caption(act))
        )
    });
    let arrows = arrows(graph).map(|Arrow { from, to, label: lines, dashed }| {
        let style = if dashed { "dashed" } else { "solid" };
        format!("  {from} -> {to} [label=\"{}\", style={style}];\n", label(&lines))
    });
    format!(
        "digraph assize {{\n  node [shape=box];\n{}}}\n",
        String::from_iter(nodes.chain(arrows))
    )
}

pub fn mermaid(graph: &Graph) -> String {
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
    format!(
        "flowchart BT\n  classDef fallen stroke:red\n{}",
        String::from_iter(nodes.chain(arrows))
    )
}

/// An examination's basis, and whether it has lost its force.
pub fn basis(edge: &Edge) -> String {
    let (basis, lapsed) =
        (serde_json::json!(edge.basis), if edge.in_force { "" } else { " (lapsed)" });
    format!("{}{lapsed}", basis.as_str().unwrap_or_default())
}

/// A hold may give only what it established.
pub fn reasoning(edge: &Edge) -> &str {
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
    let examinations = graph.edges.iter().map(move |edge| Arrow {
        from: name(&edge.from),
        to: name(&edge.to),
        label: vec![
            format!("{} {} by {}", claim(&edge.to), basis(edge), claim(&edge.from)),
            text::clip(reasoning(edge), LABEL_BYTES).into(),
        ],
        dashed: false,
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
