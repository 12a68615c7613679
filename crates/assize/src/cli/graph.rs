//! `why`, `impact` and `graph`.

use assize_kernel::{Argument, Edge, Impact, Kernel, Why};
use assize_record::Ground;

use super::args::Format;
use super::{Console, Result, cwd, diagram, record, render};

pub fn why(console: &Console, subject: &str) -> Result {
    let why = Kernel::open()?.why(&cwd()?, subject)?;
    console.result(&why, || {
        let Why { action, approvals, because, acts, examinations } = &why;
        let mut lines = action.iter().flat_map(record::tell).collect::<Vec<_>>();
        lines.extend(
            approvals.iter().map(|it| format!("Signed in {}: {}", it.id.short(), it.summary)),
        );
        lines.extend(because.is_empty().then(|| "It cites no act.".into()));
        lines.extend(because.iter().map(|it| format!("Rests on {}", ground(it))));
        lines.extend(acts.iter().flat_map(|act| argument(act, examinations)));
        lines
    })
}

pub fn impact(console: &Console, id: &str) -> Result {
    let impact = Kernel::open()?.impact(id)?;
    console.result(&impact, || {
        let Impact { acts, memories, actions, unused_verdicts, .. } = &impact;
        let actions = actions.iter().map(|action| {
            let id = action.id.short();
            let state = match (action.undone, action.changed) {
                (true, _) => "undone".into(),
                (false, 0) => "no change to undo".into(),
                (false, changed) => format!("{changed} changed: assize undo {id}"),
            };
            format!(
                "{id}  {}  {}  {}  ({state})",
                render::time(action.time),
                action.agent,
                action.summary
            )
        });
        let sections = render::sections([
            ("Acts:", render::indent(acts.iter().map(heading))),
            ("Memories:", render::indent(memories.iter().map(|memory| memory.id.short()))),
            ("Actions, newest first:", render::indent(actions)),
            ("Unused verdicts:", render::indent(unused_verdicts.iter().map(|id| id.short()))),
        ]);
        [vec![ground(&impact.ground)], render::list(sections, "Nothing rests on it.")].concat()
    })
}

pub fn graph(console: &Console, format: Format, rebuild: bool) -> Result {
    let kernel = Kernel::open()?;
    if rebuild {
        kernel.rebuild_graph()?;
    }
    let graph = kernel.graph()?;
    let document = match format {
        _ if console.json => String::new(),
        Format::Json => serde_json::to_string_pretty(&graph)? + "\n",
        Format::Dot => diagram::dot(&graph),
        Format::Mermaid => diagram::mermaid(&graph),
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
        for edge in examinations.iter().filter(|edge| edge.to == claim.id) {
            details.push(format!("  {} by {}", diagram::basis(edge), Ground::short(&edge.from)));
            details.extend(render::quoted(diagram::reasoning(edge)));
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
